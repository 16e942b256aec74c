"""Which of a version's trials use each tool and argument, and which get each wrong."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from shiftmap.answers.calls.assignment import ToolCall
from shiftmap.answers.calls.expected import mark_expected_calls
from shiftmap.answers.calls.matching import CallRules
from shiftmap.answers.calls.scoring import parse_trials
from shiftmap.comparison.paired_scores import PairedScores, RunScores
from shiftmap.core.schema import CALL_MISTAKES, Flag
from shiftmap.stats.tally import Booleans, Integers

# "used": the tool is called, or the argument given. "wrong": the tool is called too often or too
# seldom, or the argument is wrong. "needless": the tool is called where it is not expected at all.
_Fact = Literal["used", "wrong", "needless"]
_Key = tuple[_Fact, str, str | None]  # with a tool, and perhaps one of its arguments

_DEFAULT, _STRICT = CallRules(), CallRules(strict=True)
_TOO_FEW = (Flag.NO_CALL, Flag.MISSING_CALL, Flag.WRONG_TOOL)
_TOO_MANY = (Flag.NEEDLESS_CALL, Flag.EXTRA_CALL, Flag.WRONG_TOOL)
_NO_ROWS = np.zeros(0, dtype=np.intp)
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@dataclass(frozen=True, eq=False)
class ToolMarks:
    """The trials of which each fact holds. It is sparse, so that many tools cost little."""

    rows: dict[_Key, Integers]
    expects_calls: Booleans  # the trials that were scored against expected calls

    def find(self, fact: _Fact, tool: str, argument: str | None = None) -> Integers:
        return self.rows.get((fact, tool, argument), _NO_ROWS)

    def mark(self, fact: _Fact, tool: str, argument: str | None = None) -> Booleans:
        marked = np.zeros(self.expects_calls.size, dtype=bool)
        marked[self.find(fact, tool, argument)] = True
        return marked


def mark_tools(scores: PairedScores) -> list[ToolMarks]:
    """Mark the trials of both versions, whose runs have the column `calls`."""
    # A stored run does not say how it was scored, but its flags do.
    answers = scores.b.run.info.answers
    is_matched = bool(answers and "calls" in answers.kinds)
    is_matched |= any(side.flagged(*CALL_MISTAKES).any() for side in scores.sides)
    marks = []
    for side in scores.sides:
        rows, expects = _find_uses(side.run.trials["calls"]), np.zeros_like(side.failed)
        if is_matched and not side.run.trials.is_empty():
            expected = pl.concat(batch["expected"] for batch in side.run.batches()).cast(pl.String)
            expects = mark_expected_calls(expected).to_numpy() & ~np.isnan(side.values)
            rows |= _find_mistakes(side, expected, np.flatnonzero(expects & (side.values == 0)))
        marks.append(ToolMarks(rows, expects))
    return marks


def _find_uses(calls: pl.Series) -> dict[_Key, Integers]:
    flat = calls.to_frame().with_row_index("row").explode("calls", empty_as_null=False)
    flat = flat.unnest("calls")
    flat = flat.with_columns(flat["arguments"].set(flat["is_broken"], "{}"))
    # Calls have many values and few sets of keys, so rows are gathered by those sets.
    shapes: dict[tuple[str, ...], int] = {}
    texts = flat["arguments"].to_list()
    codes = [shapes.setdefault(tuple(keys), len(shapes)) for keys in map(_decode_keys, texts)]
    groups = flat.group_by("name", pl.Series("shape", codes, pl.UInt32)).agg("row")
    every_row = groups["row"].explode(empty_as_null=False).to_numpy()
    members = np.split(every_row, groups["row"].list.len().cum_sum().to_numpy()[:-1])
    keys_of, found = list(shapes), defaultdict[_Key, list[Integers]](list)
    for tool, shape, rows in zip(groups["name"], groups["shape"], members, strict=False):
        for argument in (None, *keys_of[shape]):
            found["used", tool, argument].append(rows)
    return {key: np.concatenate(parts) for key, parts in found.items()}


def _find_mistakes(side: RunScores, expected: pl.Series, rows: Integers) -> dict[_Key, Integers]:
    trials = pl.DataFrame([expected[rows], side.run.trials["calls"][rows]])
    # The flag tells whether the scorer minds calls that are missing, or extra.
    minds = (side.flagged(*flags)[rows].tolist() for flags in (_TOO_FEW, _TOO_MANY))
    found = defaultdict(list)
    for row, (wanted, made), *own in zip(rows.tolist(), parse_trials(trials), *minds, strict=True):
        for key in _list_facts(wanted or [], made, *own):
            found[key].append(row)
    return {key: np.array(own) for key, own in found.items()}


def _list_facts(
    expected: list[ToolCall], made: list[ToolCall], minds_missing: bool, minds_extra: bool
) -> Iterator[_Key]:
    if not any(mistakes := _DEFAULT.find_mistakes(expected, made)):
        mistakes = _STRICT.find_mistakes(expected, made)
    for call in mistakes.missing * minds_missing + mistakes.extra * minds_extra:
        yield "wrong", call.name, None
    for tool in {call.name for call in mistakes.extra} - {call.name for call in expected}:
        yield "needless", tool, None
    for pair in mistakes.wrong:
        yield from (("wrong", pair.made.name, name) for name in pair.names)
