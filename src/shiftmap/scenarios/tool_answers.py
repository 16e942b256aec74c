"""A scenario's answer that is the tool called, or one of its arguments."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

import polars as pl

from shiftmap.answers.traits import outputs_of
from shiftmap.core.chat.calls import list_calls
from shiftmap.core.errors import suggest_name
from shiftmap.core.options import DEFAULT_TOLERANCE
from shiftmap.core.schema import SCORES, TRANSCRIPT, TRIALS, Flag, with_missing
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.scorers.base import Scorer
from shiftmap.scorers.context import ScoringContext
from shiftmap.targets.simulation import NO_CALL


class ToolAnswer(Scorer):
    """Reads the tools that a reply calls or, given `argument`, that argument's values."""

    type: Literal["tool_answer"]
    choices: list[str]
    argument: str | None
    tolerance: float | None

    def score_sides(
        self, sides: Sequence[pl.DataFrame], context: ScoringContext
    ) -> list[pl.DataFrame]:
        frames = []
        for side in sides:
            trials = with_missing(with_missing(side, TRIALS), TRANSCRIPT, "parts")
            rows = trials.select("expected", "finish").with_columns(
                list_calls(trials["parts"])["calls"], outputs_of(trials).is_null().alias("failed")
            )
            scores = [self._score_trial(**row) for row in rows.iter_rows(named=True)]
            frames.append(pl.DataFrame(scores, SCORES))
        return frames

    def _score_trial(
        self, expected: str | None, finish: str | None, calls: list[dict[str, Any]], failed: bool
    ) -> dict[str, Any]:
        if failed:
            return dict.fromkeys(SCORES)
        found = self._read_values(calls) if self.argument else self._read_names(calls)
        answer: str | None
        flag: str | None
        if found is None or (not found and finish == "length"):  # cut off before it could call
            answer, flag = None, Flag.UNREADABLE.value
        else:
            answer = " + ".join(found) if found else self._spell(NO_CALL)
            flag = Flag.NO_EXPECTED.value if expected is None else None
        if expected is None:
            return {"value": None, "passed": None, "answer": answer, "flag": flag}
        passed = answer is not None and self._is_same(answer, expected)
        return {"value": float(passed), "passed": passed, "answer": answer, "flag": flag}

    def _read_names(self, calls: list[dict[str, Any]]) -> list[str]:
        names = {call["name"] for call in calls}
        return sorted(names.intersection(self.choices) if self.choices else names)

    def _read_values(self, calls: list[dict[str, Any]]) -> list[str] | None:
        """List the argument's value in each call of its tool. None if a call is broken."""
        values = []
        for call in calls:
            if (path := (self.argument or "").removeprefix(f"{call['name']}.")) == self.argument:
                continue
            if call["is_broken"]:
                return None
            value = json.loads(call["arguments"])
            for key in path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            written = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            values.append("not given" if value is None else self._spell(written))
        return sorted(values)

    def _spell(self, answer: str) -> str:
        """Spell an answer as the choice that it is, or else without its case and spacing."""
        choices = (choice for choice in self.choices if _fold(choice) == _fold(answer))
        return next(choices, _fold(answer))

    def _is_same(self, answer: str, expected: str) -> bool:
        tolerance = DEFAULT_TOLERANCE if self.tolerance is None else self.tolerance
        # Whole numbers may be ids, which a float would round.
        with suppress(ValueError):
            if "." in answer + expected or self.tolerance:
                return math.isclose(
                    float(answer), float(expected), rel_tol=1e-15, abs_tol=tolerance
                )
        return sorted(_fold(answer).split(" + ")) == sorted(_fold(expected).split(" + "))


def check_answer_tools(scenario: Scenario, offered: str) -> None:
    """Raise if the answer names a tool or argument that is not offered, and so never comes."""
    answer, tools = scenario.answer, {tool["name"]: tool for tool in json.loads(offered)}
    if answer.argument:
        known = [
            f"{name}.{parameter}"
            for name, tool in tools.items()
            for parameter in tool["parameters"].get("properties") or ()
        ]
        if not f"{answer.argument}.".startswith(tuple(f"{name}." for name in known)):
            message = f"no tool has the argument {answer.argument!r}"
            fix = suggest_name(answer.argument, known, "write it as TOOL.ARGUMENT")
            raise scenario.source.error(("answer", "argument"), message, fix=fix)
    for choice in answer.choices if answer.tool else ():
        if choice not in tools and _fold(choice) != NO_CALL:
            fix = suggest_name(choice, [*tools, NO_CALL], f"write {NO_CALL} for no call")
            raise scenario.source.error(
                ("answer", "choices"), f"there is no tool {choice!r}", fix=fix
            )


def _fold(text: str) -> str:
    return " ".join(text.casefold().split())
