"""The scorers of an agent's tool calls."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from shiftmap.answers.calls.matching import CallRules
from shiftmap.answers.calls.scoring import join_calls, score_calls, with_call_columns, write_calls
from shiftmap.answers.rows import shorten_answers
from shiftmap.answers.traits import outputs_of
from shiftmap.core.chat.calls import with_tools
from shiftmap.core.chat.tools import read_tools
from shiftmap.core.errors import Error, suggest_name
from shiftmap.core.run import AnswerColumn, Run
from shiftmap.core.schema import SCORES, TEXT, TRIALS, with_missing
from shiftmap.scorers.base import ExpectedText, Scorer
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.kinds.json_schema import build_validator

_ToolNames = Annotated[
    list[Annotated[str, Field(min_length=1)]],
    BeforeValidator(lambda given: given.replace("|", " ").split() if type(given) is str else given),
    Field(min_length=1),
]


def _list_tools(given: Any) -> Any:
    if (tools := read_tools(given)) is None:
        raise ValueError("give a list of tools, each with a name and parameters")
    return tools


def _list_trials(side: pl.DataFrame) -> pl.DataFrame:
    """Give trials their calls, and an `output` that is null where the model's call failed."""
    trials = with_call_columns(with_missing(side, TRIALS, *TEXT))
    return trials.with_columns(pl.col("expected").cast(pl.String), output=outputs_of(trials))


def _could_show_calls(run: Run) -> bool:
    return run.has("calls") or (run.has("tools") and run.trials["tools"].count() > 0)


class ExpectedCalls(Scorer):
    """Whether the calls are the expected ones. With no keys, this is what `auto` does."""

    type: Literal["tool_calls"]
    expected: ExpectedText = None  # in place of each trial's own
    ordered: bool | None = None
    allow_extra: bool | None = None
    allow_missing: bool | None = None
    strict: bool | None = None

    @model_validator(mode="after")
    def _refuse_allowing_everything(self) -> Self:
        if self.allow_extra and self.allow_missing:
            raise ValueError("give allow_extra or allow_missing, since with both all would pass")
        return self

    @property
    def answer_column(self) -> AnswerColumn:
        return AnswerColumn(kinds={"calls": 1.0})

    def score_sides(
        self, sides: Sequence[pl.DataFrame], context: ScoringContext
    ) -> list[pl.DataFrame]:
        frames = list(map(_list_trials, sides))
        if self.expected is not None:
            frames = [rows.with_columns(expected=pl.lit(self.expected)) for rows in frames]
        rules = (self.ordered, self.allow_extra, self.allow_missing, self.strict)
        return score_calls(frames, CallRules(*map(bool, rules)))

    def check_expected(self, expected: pl.Series) -> None:
        trials = expected.unique().to_frame("expected").with_columns(output=pl.lit(""))
        if self.score_sides([trials], ScoringContext())[0]["value"].has_nulls():
            fix = 'give it `expected` calls, as in [{"name": "refund", "arguments": {"amount": 5}}]'
            raise Error(f"the assertion {self.name!r} cannot be scored", fix=fix)


class CallCheck(Scorer):
    """A scorer that needs no expected value. The answer that it shows is the calls."""

    def fitted(self, runs: Sequence[Run]) -> Self:
        # An agent that returns only its text would pass every check, whatever it called.
        runs = list(map(with_tools, runs))
        is_answered = any(
            run.text or (run.has("output") and run.trials["output"].count()) for run in runs
        )
        if is_answered and not any(map(_could_show_calls, runs)):
            raise Error(
                f"{self.type} has nothing to check: every output is plain text, with no tools",
                code="no_tool_calls",
                fix="record the agent's messages and not just their text, or give its tools",
            )
        return self

    def score_sides(
        self, sides: Sequence[pl.DataFrame], context: ScoringContext
    ) -> list[pl.DataFrame]:
        frames = list(map(_list_trials, sides))
        said = (join_calls(write_calls(rows["calls"])) for rows in frames)
        return [
            scores.with_columns(
                answer=pl.when(pl.col("value").is_not_null()).then(shorten_answers(answers))
            ).cast(SCORES)
            for scores, answers in zip(super().score_sides(frames, context), said, strict=True)
        ]


class ToolUse(CallCheck):
    """Whether every one of some tools is called, or none of them."""

    type: Literal["must_call", "never_call"]
    tool: _ToolNames

    def score(self, trials: pl.DataFrame, context: ScoringContext) -> pl.Series:
        names = trials["calls"].list.eval(pl.element().struct.field("name"))
        called = pl.DataFrame({tool: names.list.contains(tool) for tool in self.tool})
        count = called.cast(pl.UInt32).sum_horizontal()
        return count == (called.width if self.type == "must_call" else 0)

    def fitted(self, runs: Sequence[Run]) -> Self:
        super().fitted(runs := list(map(with_tools, runs)))
        # A misspelt name would make `never_call` pass for ever.
        lists = (run.trials["tools"].drop_nulls().unique() for run in runs if run.has("tools"))
        known = {tool["name"] for texts in lists for text in texts for tool in json.loads(text)}
        for run in runs if known else ():
            if run.has("calls"):
                known.update(run.trials["calls"].explode(empty_as_null=False).struct["name"])
        for tool in self.tool:
            if known and tool not in known:
                message = f"{self.type} names the tool {tool!r}, which no item offers"
                raise Error(message, code="invalid_option", fix=suggest_name(tool, sorted(known)))
        return self

    def default_name(self) -> str:
        return " ".join([self.type, *self.tool])


class StepLimit(CallCheck):
    """Whether the model took no more than so many turns."""

    type: Literal["steps"]
    max: NonNegativeInt

    def score(self, trials: pl.DataFrame, context: ScoringContext) -> pl.Series:
        return trials["steps"] <= self.max


class ValidArguments(CallCheck):
    """Whether every call is of a tool that was offered, with arguments that its schema allows."""

    type: Literal["valid_arguments"]
    tools: Annotated[list[dict[str, Any]], BeforeValidator(_list_tools)] | None = None

    def score(self, trials: pl.DataFrame, context: ScoringContext) -> pl.Series:
        @cache
        def list_schemas(offered: str | None) -> dict[str, str]:
            if (tools := self.tools or json.loads(offered or "null")) is None:
                fix = "add a `tools` column, or give the scorer its `tools`"
                raise Error("valid_arguments needs the tools' schemas", fix=fix)
            return {tool["name"]: json.dumps(tool["parameters"]) for tool in tools}

        @cache
        def build(schema: str) -> Callable[[str], bool | None]:
            return build_validator(json.loads(schema))

        def check(offered: str | None, call: dict[str, Any]) -> bool | None:
            schema = list_schemas(offered).get(call["name"])
            return (
                False if schema is None or call["is_broken"] else build(schema)(call["arguments"])
            )

        found: list[bool | None] = []
        for offered, calls in trials.select("tools", "calls").iter_rows():
            found.append(next((own for call in calls if not (own := check(offered, call))), True))
            if found[-1] is None:  # it ran out of time, as the rest might
                break
        return pl.Series(found + [None] * (trials.height - len(found)), dtype=pl.Boolean)
