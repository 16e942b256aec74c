"""Comparing two versions in each field of their JSON answers."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl

from shiftmap.answers.documents import STRING
from shiftmap.answers.kinds.json_fields import (
    ABSENT,
    FieldMistake,
    find_mistakes,
    list_fields,
    parse_documents,
    parse_expected,
)
from shiftmap.answers.rows import make_nulls
from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.inference import SideChecks
from shiftmap.comparison.paired_scores import RunScores
from shiftmap.comparison.structure.base import AnswerParts
from shiftmap.comparison.structure.findings import (
    FieldChange,
    FieldDifference,
    FieldOutcomes,
    describe_test,
    list_linked_fields,
    name_field_facet,
    rank_worst_first,
)
from shiftmap.core.run import Notice
from shiftmap.report.evidence import SIDES, Evidence
from shiftmap.report.wording import excerpt, listing
from shiftmap.stats.paired import ChangeEstimate
from shiftmap.stats.tally import Booleans, Floats, Integers

MOST_FIELDS = 200

# A list's elements can be wrong in several ways at once. The last of these then counts.
_OUTCOMES = ("invented", "wrong", "missing")
_PLAIN_VALUE = rf"(?:{STRING}|-?[0-9][0-9.eE+-]*|true|false|null)"
_LONGEST_PATTERN = 2_000  # past this, the pattern costs more to compile than it saves
_LONGEST_VALUE = 200
_MOST_DIFFERENCES = 20
# Parsed documents take many times the memory of their text, and slow Python's garbage collector.
_PARSED_AT_ONCE = 2_000


@dataclass(frozen=True, eq=False)
class FieldMarks:
    """Where one version's trials go wrong, and which fields each is expected to have."""

    side: RunScores
    shapes: Sequence[frozenset[str]]  # the distinct sets of expected fields
    shape_codes: Integers  # each trial's place in `shapes`
    mistakes: dict[tuple[str, str], list[int]]  # the trials with each field and outcome

    def mark_expected(self, field: str) -> Booleans:
        return np.array([field in shape for shape in self.shapes])[self.shape_codes]

    def code_outcomes(self, field: str) -> Integers:
        """Give each trial 0 if it has the field right, or else its place in `_OUTCOMES` plus 1."""
        codes = np.zeros(self.shape_codes.size, dtype=np.int8)
        for code, outcome in enumerate(_OUTCOMES, 1):
            codes[self.mistakes.get((field, outcome), [])] = code
        return codes

    def share(self, trials: Booleans) -> Floats:
        """Turn marks into numbers, with NaN for a trial that has no score."""
        return np.where(np.isnan(self.side.values), np.nan, trials)


@dataclass(frozen=True, eq=False)
class FieldComparison(AnswerParts):
    """The fields of a comparison whose expected values are JSON documents."""

    @cached_property
    def marks(self) -> list[FieldMarks]:
        return _mark_fields(self.test.scores.sides)

    @cached_property
    def names(self) -> list[str]:
        """Every field, the commonest first. The order favours neither version."""
        uses: Counter[str] = Counter()
        for marks in self.marks:
            trials = np.bincount(marks.shape_codes, minlength=len(marks.shapes)).tolist()
            for shape, count in zip(marks.shapes, trials, strict=True):
                uses.update(dict.fromkeys(shape, count))
            uses.update(
                {key[0]: len(rows) for key, rows in marks.mistakes.items() if key[1] == "invented"}
            )
        return sorted(uses, key=lambda name: (-uses[name], name))

    def list_warnings(self) -> list[Notice]:
        if len(self.names) <= MOST_FIELDS:
            return []
        message = f"Only the {MOST_FIELDS} commonest of {len(self.names):,} fields are tested."
        return [Notice("too_many_fields", message)]

    def check(self) -> SideChecks:
        tested = [part for name in self.names[:MOST_FIELDS] if (part := self._test_field(name))]

        def describe(changes: Sequence[ChangeEstimate]) -> dict[str, Any]:
            fields = [
                FieldChange(**facts, **describe_test(a, b, change, self.test.judge_slice(change)))
                for (_, a, b, facts), change in zip(tested, changes, strict=True)
            ]
            return {"fields": sorted(fields, key=rank_worst_first)}

        return SideChecks([change for change, *_ in tested], describe)

    def list_facets(self, result: ComparisonFindings) -> Iterator[pl.Series]:
        """Say for each unit which way it moved in each of the fields that a report links to."""
        for field in list_linked_fields(result.fields):
            a, b = (
                marks.side.groups.mean(marks.share(marks.code_outcomes(field) == 0))
                for marks in self.marks
            )
            signs = np.sign(np.nan_to_num(self.test.scores.subtract(a, b))).astype(int)
            yield pl.Series(name_field_facet(field), ["regression", None, "improvement"])[signs + 1]

    def list_differences(self, rows: pl.DataFrame) -> Sequence[list[FieldDifference]]:
        outputs = (parse_documents(rows[f"output_{side}"]) for side in SIDES)
        return list(map(_find_differences, parse_expected(rows["expected"]), *outputs))

    def annotate(self, evidence: Evidence, result: ComparisonFindings) -> Evidence:
        def fetch_details(rows: pl.Series) -> pl.DataFrame:
            details = evidence.details(rows)
            notes = [
                pl.lit(f"{label}: ") + _note_mistakes(details, side)
                for label, side in zip(evidence.labels, SIDES, strict=True)
            ]
            note = pl.concat_str(*reversed(notes), "note", separator="\n", ignore_nulls=True)
            return details.with_columns(note=note.replace("", None))

        return replace(super().annotate(evidence, result), details=fetch_details)

    def _test_field(self, field: str) -> tuple[ChangeEstimate, float, float, dict[str, Any]] | None:
        test, scores = self.test, self.test.scores
        sides = [(marks, marks.code_outcomes(field)) for marks in self.marks]
        uses = [
            marks.side.groups.count(marks.mark_expected(field) | (codes > 0))
            for marks, codes in sides
        ]
        among = scores.scored & ((uses[0] > 0) | (uses[1] > 0))
        right = [marks.share(codes == 0) for marks, codes in sides]
        a, b = (side.groups.mean(values) for side, values in zip(scores.sides, right, strict=True))
        even = None
        if scores.even_changes is not None:
            even = np.where(among, np.nan_to_num(scores.subtract_evenly(*right)), np.nan)
        change = test.estimate(np.where(among, scores.subtract(a, b), np.nan), even)
        if change is None:
            return None
        weights = self.weights[among]

        def average(unit_values: Floats) -> float:
            return round(float(np.average(unit_values[among], weights=weights)), 12)

        facts: dict[str, Any] = {"name": field, "items": scores.count_items(among)}
        for name, (marks, codes) in zip(("outcomes_a", "outcomes_b"), sides, strict=True):
            facts[name] = FieldOutcomes(
                **{
                    outcome: average(marks.side.groups.mean(marks.share(codes == code)))
                    if (field, outcome) in marks.mistakes
                    else 0.0
                    for code, outcome in enumerate(_OUTCOMES, 1)
                }
            )
        return change, average(a), average(b), facts


def _mark_fields(sides: Sequence[RunScores]) -> list[FieldMarks]:
    """Walk both versions' trials together, so that expected values they share are read once."""
    shapes: dict[tuple[str, ...], int] = {}
    codes: list[list[Integers]] = [[] for _ in sides]
    mistakes: list[dict[tuple[str, str], list[int]]] = [defaultdict(list) for _ in sides]
    for batches in zip_longest(*(side.run.batches() for side in sides)):
        expected = pl.Series(dtype=pl.String)
        for place, batch in enumerate(batches):
            if batch is None:
                continue
            if not batch["expected"].equals(expected):
                batch_codes = _code_shapes(expected := batch["expected"], shapes)
            start = sum(map(len, codes[place]))
            codes[place].append(batch_codes)
            # An output that passed as a whole has every field right.
            failed = sides[place].values[start : start + batch.height] == 0
            rows = np.flatnonzero(failed & (batch_codes != shapes.get((), -1)))
            for some in _split(rows):
                documents = parse_expected(expected[some]), parse_documents(batch["output"][some])
                for row, wanted, found in zip((start + some).tolist(), *documents, strict=True):
                    for mistake in find_mistakes(wanted, found):
                        mistakes[place][mistake[:2]].append(row)
    distinct = list(map(frozenset, shapes))
    return [
        FieldMarks(side, distinct, np.concatenate(own_codes), own_mistakes)
        for side, own_codes, own_mistakes in zip(sides, codes, mistakes, strict=True)
    ]


def _code_shapes(expected: pl.Series, shapes: dict[tuple[str, ...], int]) -> Integers:
    """Find the number of each document's set of fields in `shapes`, adding any that are new."""

    def code(texts: pl.Series) -> list[int]:
        return [shapes.setdefault(_shape_of(own), len(shapes)) for own in parse_expected(texts)]

    codes = np.full(len(expected), code(expected.head(1))[0])
    for some in _split(np.flatnonzero(~_is_like_first(expected).to_numpy())):
        codes[some] = code(expected[some])
    return codes


def _is_like_first(texts: pl.Series) -> pl.Series:
    """Whether each text differs from the first only in plain values, and so needs no parsing."""
    between = re.split(rf"(?<=\":) ?{_PLAIN_VALUE}", (texts[0] or "")[:_LONGEST_PATTERN])
    pattern = f" ?{_PLAIN_VALUE}".join(map(pl.escape_regex, between))
    return texts.str.contains(rf"\A{pattern}\z").fill_null(False)


def _split(rows: Integers) -> Iterator[Integers]:
    return (rows[start : start + _PARSED_AT_ONCE] for start in range(0, rows.size, _PARSED_AT_ONCE))


def _shape_of(expected: Any) -> tuple[str, ...]:
    """Name a document's fields. A value with no keys, such as a list of numbers, has none."""
    fields = list_fields(expected)
    return () if fields == [""] else tuple(fields)


def _find_differences(expected: Any, *outputs: Any) -> list[FieldDifference]:
    """List the values where two outputs differ and either is wrong, B's mistakes first."""
    # The text of an output with no JSON says more than a list of all that it lacks.
    if ABSENT in outputs or not _shape_of(expected):
        return []
    a, b = ({miss.place: miss for miss in find_mistakes(expected, own)} for own in outputs)
    differing = [mistake for place, mistake in (b | a).items() if a.get(place) != b.get(place)]
    return [
        FieldDifference(
            place=mistake.place,
            expected=_write_value(mistake.expected),
            a=_write_found(a.get(mistake.place), mistake),
            b=_write_found(b.get(mistake.place), mistake),
        )
        for mistake in differing[:_MOST_DIFFERENCES]
    ]


def _write_found(own: FieldMistake | None, either: FieldMistake) -> str | None:
    return _write_value(own.found if own else either.expected)


def _write_value(value: Any) -> str | None:
    if value is ABSENT:
        return None
    return excerpt(json.dumps(value, ensure_ascii=False), _LONGEST_VALUE)


def _note_mistakes(details: pl.DataFrame, side: str) -> pl.Series:
    """Say which values each item's first wrong output got wrong; null if it holds no JSON."""
    values = details[f"values_{side}"]
    rows = (values.list.min() == 0).arg_true()
    outputs = details[f"outputs_{side}"][rows].list.get(values[rows].list.arg_min())
    pairs = zip(parse_expected(details["expected"][rows]), parse_documents(outputs), strict=True)
    notes = [
        listing(list(map(_describe, find_mistakes(expected, found))), _MOST_DIFFERENCES) or None
        if found is not ABSENT and _shape_of(expected)
        else None
        for expected, found in pairs
    ]
    return make_nulls(values).scatter(rows, pl.Series(notes, dtype=pl.String))


def _describe(mistake: FieldMistake) -> str:
    found = _write_value(mistake.found) or "missing"
    return f"{mistake.place} is {found} (expected {_write_value(mistake.expected) or 'none'})"
