"""The scorers of an agent's tool calls."""

import json
import re
from collections.abc import Callable, Sequence
from difflib import ndiff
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

# Letters added or dropped. A wrong letter, or two that changed places, is one of each.
_MOST_SLIPS = 2
_CALL_IN_JSON = (
    r'(?s)\A\s*[\[{].*(?:"(?:tool_calls|toolUse|function_?[cC]all)":\s*\[?\s*\{'
    r'|"(?:type|part_kind)":\s*"(?:tool_use|function_call|tool[-_]call)")'
)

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


def _hides_calls(run: Run) -> bool:
    """Tell whether an output that was read as text is JSON with a provider's tool call in it."""
    if "output" not in run.trials.columns:
        return False
    texts = run.trials.filter(pl.col("calls").list.len() == 0) if run.has("calls") else run.trials
    return texts["output"].cast(pl.String).str.contains(_CALL_IN_JSON).any()


def _is_misspelling(typed: str, called: str) -> bool:
    """Tell whether two names differ only by a slip of the keys, by style, or by a namespace."""
    a, b = (
        re.sub(r"[\W_]", "", re.split(r"__|[./:]", name)[-1].casefold()) for name in (typed, called)
    )
    # `set_user` is not `get_user`, nor `search_v1` `search_v2`, nor `db.delete` `files.delete`.
    if a == b:
        return not all(re.search(r"__|[./:]", name) for name in (typed, called))
    if abs(len(a) - len(b)) > _MOST_SLIPS or a[:1] != b[:1]:
        return False
    slips = [step[-1] for step in ndiff(a, b) if step[0] in "+-"]
    return len(slips) <= _MOST_SLIPS and not any(map(str.isdigit, slips))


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
                fix="record the agent's messages and not just their text",
            )
        for run in filter(_hides_calls, runs):
            raise Error(
                f"{self.type} cannot read the tool calls inside the outputs of {run.label}",
                code="no_tool_calls",
                fix='give the list of messages by itself, or as {"messages": [...]}',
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
    strict: bool | None = Field(default=None, description="The names are spelt as they are meant.")

    def score(self, trials: pl.DataFrame, context: ScoringContext) -> pl.Series:
        names = trials["calls"].list.eval(pl.element().struct.field("name"))
        called = pl.DataFrame({tool: names.list.contains(tool) for tool in self.tool})
        count = called.cast(pl.UInt32).sum_horizontal()
        return count == (called.width if self.type == "must_call" else 0)

    def fitted(self, runs: Sequence[Run]) -> Self:
        super().fitted(runs := list(map(with_tools, runs)))
        # A misspelt name would make `never_call` pass for ever.
        lists = (run.trials["tools"].drop_nulls().unique() for run in runs if run.has("tools"))
        offered = {tool["name"] for texts in lists for text in texts for tool in json.loads(text)}
        calls = (run.trials["calls"] for run in runs if run.has("calls"))
        names = (own.explode(empty_as_null=False).struct["name"].drop_nulls() for own in calls)
        known = sorted(offered.union(*(own.unique() for own in names)))
        for tool in (tool for tool in self.tool if tool not in known and not self.strict):
            if offered:
                message = f"{self.type} names the tool {tool!r}, which no item offers"
                raise Error(message, code="invalid_option", fix=suggest_name(tool, known))
            # With no list of tools, one that is never called is also what a good agent gives.
            meant = next((name for name in known if _is_misspelling(tool, name)), None)
            if meant and self.type == "never_call":
                message = f"never_call names {tool!r}, and the tool that was called is {meant!r}"
                fix = "correct the name; or, if they are two tools, give the scorer strict=true"
                raise Error(message, code="invalid_option", fix=fix)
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
