"""What every scorer has in common. Each kind is a subclass, in a file of its own in `kinds/`."""

import json
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import polars as pl
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from shiftmap.answers.traits import outputs_of
from shiftmap.core.schema import FLAG, JUDGED_SCORES, SCORES, TEXT, TRIALS, Flag, with_missing

if TYPE_CHECKING:
    from shiftmap.core.run import AnswerColumn, Run
    from shiftmap.scorers.context import ScoringContext

ScoreValue = Annotated[float, Field(ge=-1e15, le=1e15)]
Share = Annotated[float, Field(ge=0, le=1)]
NonNegative = Annotated[FiniteFloat, Field(ge=0)]
# These keys decide what a score means for an evaluation's verdict, and not the score itself.
VERDICT_KEYS = {"name", "threshold", "min_pass_rate"}


def _as_expected_text(given: Any) -> Any:
    """Write several acceptable answers, a JSON value or a truth value as the metrics read them."""
    if isinstance(given, list | tuple):
        given = [part if isinstance(part, str) else json.dumps(part) for part in given]
    return json.dumps(given, ensure_ascii=False) if isinstance(given, list | dict | bool) else given


ExpectedText = Annotated[str | None, BeforeValidator(_as_expected_text)]


class Scorer(BaseModel):
    """One way to score outputs: the metric of a comparison or a run, or an evaluation's assertion.

    A kind declares its `type` and its own keys as fields, and implements `score`.
    """

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    # Free scores follow from the trials alone. They are worked out afresh, on every core. Any
    # others may cost money, so they are made one batch at a time and reused from the store.
    is_free: ClassVar[bool] = True
    # Relative scores hold only against one baseline. They are made of whole runs, and not stored.
    is_relative: ClassVar[bool] = False

    type: str
    name: str = Field(default="", description="By default made from the other keys.")
    threshold: ScoreValue | None = Field(default=None, description="The score that passes.")
    min_pass_rate: Share | None = None

    # What tells one judge or function from another, and whether that pins its scores down.
    _identity: str | None = None
    _is_reusable: bool = True

    def score(self, trials: pl.DataFrame, context: "ScoringContext") -> pl.Series:
        """Give each answered trial a number or a truth value, or null where that fails."""
        raise NotImplementedError

    def score_sides(
        self, sides: Sequence[pl.DataFrame], context: "ScoringContext"
    ) -> list[pl.DataFrame]:
        """Give a frame of `SCORES` for each version's trials, failed calls included.

        A kind that reads answers, or flags them, implements this in place of `score`.
        """
        trials = with_missing(pl.concat(sides, how="diagonal_relaxed"), TRIALS, *TEXT, "latency")
        trials = trials.with_columns(outputs_of(trials))
        rows = trials["output"].is_not_null().arg_true()
        scores = spread(as_scores(self.score(trials[rows], context)), rows, trials.height)
        return split_like(scores, sides)

    def prepared(self, context: "ScoringContext") -> Self:
        """Give this scorer ready for use, and raise if a function or model of its is missing."""
        return self

    def fitted(self, runs: "Sequence[Run]") -> Self:
        """Give this scorer with whatever it decides from whole runs, before they are batched."""
        return self

    def with_needs(self, run: "Run") -> "Run":
        """Add to a run's trials whatever else this scorer reads, before they are batched."""
        return run

    @property
    def answer_column(self) -> "AnswerColumn | None":
        """What a fitted scorer took the expected values to be, if it decides that."""
        return None

    def parts(self) -> "list[Scorer]":
        """List a scorer for each score that this one is known to give."""
        return [self]

    def allow_parts(self, stored_definitions: Iterable[str] = ()) -> None:
        """Let it give several scores, and learn which from the definitions of stored ones."""

    def check_expected(self, expected: pl.Series) -> None:
        """Raise, before any call is paid for, if one of these expected values cannot be used."""

    def default_name(self) -> str:
        return self.type

    @property
    def known_range(self) -> tuple[float, float] | None:
        """The lowest and highest possible score, unless only the scores can tell."""
        return 0, 1

    @property
    def needs_event_loop(self) -> bool:
        return self.uses_judge

    @property
    def uses_judge(self) -> bool:
        return False

    @property
    def pass_mark(self) -> float:
        return sum(self.known_range or (0, 1)) / 2 if self.threshold is None else self.threshold

    @property
    def definition(self) -> str:
        """All that decides a score, as JSON. Stored scores are matched by it, so it must last."""
        keys = self.model_dump(mode="json", by_alias=True, exclude=VERDICT_KEYS, exclude_none=True)
        identity = {"scorer": self._identity} if self._identity else {}
        return json.dumps(keys | identity, sort_keys=True)

    @property
    def is_reusable(self) -> bool:
        """Whether stored scores with this definition can stand in for new ones."""
        return self._is_reusable and not self.is_free

    def identified_as(self, identity: str | None, *, is_reusable: bool = True) -> Self:
        copy = self.model_copy()
        copy._identity, copy._is_reusable = identity, is_reusable
        return copy

    def without_reuse(self) -> Self:
        return self.identified_as(self._identity, is_reusable=False)

    @field_validator("*")
    @classmethod
    def _refuse_half_characters(cls, given: Any) -> Any:
        if isinstance(given, str):
            given.encode()  # half a surrogate pair raises a ValueError
        return given

    @model_validator(mode="after")
    def _name_and_check_threshold(self) -> Self:
        if self.known_range and self.threshold is not None:
            low, high = self.known_range
            if not low <= self.threshold <= high:
                raise ValueError(f"give a threshold from {low:g} to {high:g}")
        object.__setattr__(self, "name", self.name.strip() or " ".join(self.default_name().split()))
        return self


class CustomScorer(Scorer):
    """A scorer whose rule is the user's own, and known here only by its `version` and `scale`."""

    is_free = False

    version: str | None = Field(default=None, description="Change it when the scorer changes.")
    scale: tuple[ScoreValue, ScoreValue] | None = None

    @property
    def known_range(self) -> tuple[float, float] | None:
        return self.scale

    @field_validator("scale")
    @classmethod
    def _refuse_reversed_scale(cls, scale: tuple[float, float] | None) -> Any:
        if scale and scale[0] + 1e-9 >= scale[1]:
            raise ValueError("give the scale's lowest score first")
        return scale


def as_scores(values: pl.Series) -> pl.DataFrame:
    """Turn numbers or truth values into `SCORES`. A null is the scorer's failure."""
    failed = pl.when(pl.col("value").is_null()).then(pl.lit(Flag.SCORER_FAILED.value, FLAG))
    passed = pl.col("value") if values.dtype == pl.Boolean else None
    return (
        values.to_frame("value").with_columns(passed=passed, answer=None, flag=failed).cast(SCORES)
    )


def as_judged(judgements: Sequence[tuple[float | None, str | None]]) -> pl.DataFrame:
    """Turn a judge's values and reasons into `JUDGED_SCORES`. A failure's reason is its error."""
    schema = {name: JUDGED_SCORES[name] for name in ("value", "reason")}
    values, reasons = pl.DataFrame(list(map(tuple, judgements)), schema, orient="row")
    return as_scores(values).with_columns(
        answer=reasons.set(values.is_not_null(), None), reason=reasons.set(values.is_null(), None)
    )


def split_like(scores: pl.DataFrame, sides: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """Split scores that were made for these frames as one."""
    heights = [side.height for side in sides]
    return list(map(scores.slice, accumulate(heights, initial=0), heights))


def spread(scores: pl.DataFrame, rows: pl.Series, height: int) -> pl.DataFrame:
    """Put scores at these row numbers of a frame of this height, and leave the rest null."""
    places = pl.repeat(None, height, dtype=pl.UInt32, eager=True)
    places.scatter(rows, pl.int_range(len(rows), dtype=pl.UInt32, eager=True))
    return scores.select(pl.all().gather(places))
