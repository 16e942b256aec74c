"""Paired columns that are named after their versions, as `output_v9` and `output_v10` are."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.readers.baseline import find_baseline, is_version_mark
from shiftmap.readers.files.table import Part, Table
from shiftmap.readers.tables.cells import numbers
from shiftmap.readers.tables.columns import (
    SIDES,
    column_option,
    find,
    is_score,
    listed,
    plain,
    resolve,
    split_side,
    suggests_output,
)

# A column called just `prod` or `Old model` holds that version's results.
_BARE = ("", "model", "version")
_LONGEST_NAME = 100


class SideNames:
    """Gives such columns the names of sides A and B, and remembers why."""

    def __init__(self, table: Table, policy: Policy) -> None:
        self._original = table
        self._policy = policy
        self._renamed: dict[str, str] | None = None
        self.evidence: str | None = None
        self.table = replace(table, parts=self._rename_parts)

    def _rename_parts(self) -> Iterator[Part]:
        for part in self._original.parts():
            if self._renamed is None and part.rows.height:
                self._renamed = self._choose_names(part.rows)
            if self._renamed:
                reread = part.reread and partial(_reread, part.reread, self._renamed)
                yield Part(part.rows.rename(self._renamed, strict=False), reread)
            else:
                yield part

    def _choose_names(self, rows: pl.DataFrame) -> dict[str, str]:
        names = rows.columns[1:]
        by_base = _group_by_base(names)
        base = _find_results(by_base, names)
        if base is None or _are_chosen(by_base[base].values(), self._policy):
            return {}
        pair, place = by_base[base], self._original.place
        is_bare = base in _BARE and not (self._policy.metric or self._policy.columns)
        holds_scores = _are_bare_scores(rows, pair.values()) if is_bare else is_score(base)
        role = "score" if holds_scores else "output"
        fix = " ".join(column_option(role + side) for side in SIDES)
        if len(pair) > 2:
            raise Error(
                "these columns hold more than two versions",
                code="ambiguous_column",
                place=place,
                found=listed(pair.values()),
                fix=f"choose the baseline and the candidate with {fix}",
            )
        position, evidence = find_baseline(list(pair.values()), fix=fix, place=place)
        marks = list(pair)[::-1] if position else list(pair)
        is_read_so = [split_side(pair[mark]) for mark in marks] == [(base, s) for s in SIDES]
        if evidence is None or (is_read_so and base not in _BARE[1:]):
            return {}
        renamed = {
            columns[mark]: (role if own == base and base in _BARE else own) + side
            for own, columns in by_base.items()
            for mark, side in zip(marks, SIDES, strict=True)
            if mark in columns and (own or not base)
        }
        if any(find(name, set(names) - set(renamed)) for name in renamed.values()):
            return {}
        self.evidence = evidence
        return renamed


def _find_results(by_base: Mapping[str, Mapping[str, str]], names: Sequence[str]) -> str | None:
    """The base of the columns that hold several versions' outputs or, failing that, scores."""
    # Beside a plain `output`, `original_output` and `revised_output` are one version's steps.
    roles = resolve(names, None, "")
    if roles.candidates.get("output") or roles.candidates.get("score"):
        return None
    several = [base for base, columns in by_base.items() if len(columns) > 1]
    found = [*filter(suggests_output, several), *filter(is_score, several)]
    if not any(
        suggests_output(name) or is_score(name)
        for name in names
        if name not in roles.of("expected")
    ):
        found += [base for base in several if base in _BARE]
    return next(iter(found), None)


def _are_bare_scores(rows: pl.DataFrame, columns: Collection[str]) -> bool:
    """Whether these hold only numbers, with no expected value that would make those answers."""
    if resolve(rows.columns[1:], None, "").get("expected"):
        return False
    return not any(numbers(rows[name], decimal_comma=None)[1].any() for name in columns)


def _are_chosen(columns: Collection[str], policy: Policy) -> bool:
    """Whether the user has said what these columns are, or which others hold the results."""
    given = policy.columns or {}
    return any(find(name, columns) for name in (*given.values(), *policy.by)) or any(
        split_side(role)[0] in ("output", "score") and name for role, name in given.items()
    )


def _group_by_base(names: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each base such as `output`, the columns of that base under their versions' marks."""
    by_base: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        words = plain(name).split("_") if len(name) < _LONGEST_NAME else []
        cuts = range(len(words))
        splits = [(words[:cut], words[cut:]) for cut in cuts]
        splits += [(words[cut:], words[:cut]) for cut in reversed(cuts[1:])]
        for base, mark in splits:
            text = "_".join(mark)
            # `pass_1_v2` is version 2 of `pass_1`, and `test_score` is no version's.
            starts_well = not mark[0].isdigit() or re.search(r"20\d\d", text)
            if starts_well and text not in ("test", "a", "b") and is_version_mark(text):
                by_base["_".join(base)][text] = name
                break
    return by_base


def _reread(
    reread: Callable[[Sequence[str]], pl.DataFrame], renamed: dict[str, str], names: Sequence[str]
) -> pl.DataFrame:
    originals = {ours: theirs for theirs, ours in renamed.items()}
    return reread([originals.get(name, name) for name in names]).rename(renamed, strict=False)
