"""The last step of every reader: one version's rows become a run."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.policy import Policy
from shiftmap.core.run import Provenance, Run
from shiftmap.core.schema import FLAG, TAG_PREFIX, TRIALS, with_missing
from shiftmap.readers.cells import is_blank, null_where
from shiftmap.readers.columns import find, listed

NO_SCORE = "the score is blank"
# The code of the notice that a run's own scores check nothing.
NO_ASSERTIONS = "no_assertions"

# Under this key, a run's settings say where its ids came from, if not from the items' own names.
IDS = "ids"
FROM_INPUT, FROM_POSITION = "input", "position"

_FINISHES = {
    **dict.fromkeys(("stop", "end_turn", "stop_sequence", "tool_calls", "tool_use"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length", "max_output_tokens"), "length"),
    **dict.fromkeys(("content_filter", "safety"), "filtered"),
    "refusal": "refusal",
}


def find_scorer(wanted: str, names: Sequence[str]) -> str | None:
    """By its name or, as for lm-eval's `exact_match,strict-match`, by either part of it."""
    by_part = (name for name in names if find(wanted, name.split(",")))
    return find(wanted, names) or next(by_part, None)


def unknown_scorer(wanted: str, names: Sequence[str], place: str) -> Error:
    return Error(
        f"there are no scores called {wanted!r}",
        code="unknown_scorer",
        place=place,
        found=listed(names) or "no scores at all",
        fix="give --scorer one of these" if names else "leave out --scorer, or use --metric",
    )


def is_pass_fail(columns: Iterable[pl.Series], policy: Policy) -> bool:
    only_marks = (((values == 0) | (values == 1)).all() for values in columns)
    return policy.scale in (None, (0, 1)) and all(only_marks)


def assemble(
    info: Provenance,
    trials: pl.DataFrame,
    scores: Mapping[str, tuple[pl.Series, pl.Series | None]],
    policy: Policy,
    scan: Callable[[pl.DataFrame], pl.LazyFrame] | None = None,
) -> Run:
    """`trials` has item, repeat and what else is known; `scores` has values and pass marks."""
    trials = with_missing(trials, TRIALS, "error").with_columns(variant=pl.lit(""))
    # With a metric to apply, a missing score fails nothing that has an output to score.
    if info.scorer is not None and scores[info.scorer][0].has_nulls():
        unscored = scores[info.scorer][0].is_null()
        if policy.metric is not None and "output" in trials.columns:
            unscored &= is_blank(trials["output"])
        trials = trials.with_columns(
            pl.col("error").fill_null(pl.when(unscored).then(pl.lit(NO_SCORE)))
        )
    failed = trials["error"].is_not_null()
    if "finish" in trials.columns:
        finish = pl.col("finish").str.to_lowercase()
        trials = trials.with_columns(finish.replace_strict(_FINISHES, default=None))
    text = scan(trials) if scan else None
    if text is not None:
        trials = trials.drop(text.collect_schema().names())
    if "output" in trials.columns:
        trials = trials.with_columns(null_where(failed, trials["output"].fill_null("")))
    ordered = [name for name in TRIALS if name in trials.columns]
    ordered += [name for name in trials.columns if name.startswith(TAG_PREFIX)]
    frames = {name: _scores(values, passed, failed) for name, (values, passed) in scores.items()}
    trials = pl.DataFrame([trials[name] for name in ordered])
    return Run(info, trials, frames, text)


def _scores(values: pl.Series, passed: pl.Series | None, failed: pl.Series) -> pl.DataFrame:
    values = null_where(failed, values)
    return values.to_frame("value").with_columns(
        passed=pl.lit(None, pl.Boolean) if passed is None else null_where(values.is_null(), passed),
        answer=pl.lit(None, pl.String),
        flag=pl.lit(None, FLAG),
    )
