"""One table of labels, as rows that name items and versions in the way that the runs do."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import combinations
from operator import and_

import polars as pl

from shiftmap.core.canonical import composed
from shiftmap.core.direction import direction_of, is_called, word_set
from shiftmap.core.errors import Error
from shiftmap.core.run import Notice, Run
from shiftmap.readers.cells import has_grades, read_numbers, trim
from shiftmap.readers.columns import assign_roles, find_name, list_names, normalize_name, split_side
from shiftmap.readers.files.table import ROW, TextTable
from shiftmap.readers.labels.frame import LABELS
from shiftmap.readers.labels.keys import count_sides, follow_scores, holds_keys, unblind

# `trial` is a team's own name for a repeat. The last two are for messages.
_ROWS = pl.Schema({**LABELS, **dict.fromkeys(("trial", "typed", "place"), pl.String())})

_LABEL_NAMES = ("label", "grade", "rating", "verdict")
_PEOPLE = word_set("human humans people reviewer annotator rater expert manual")
_JUDGED = word_set("human score pass passed correct is judgement judgment")
_WINNER_NAMES = ("winner", "preferred", "preference")
_UNLABELLED = ("?", "skip", "skipped", "unsure", "n/a", "na", "nan", "null", "-")
_MORE_MARKS = {
    **dict.fromkeys(("p", "ok", "good", "accept", "👍"), "pass"),
    **dict.fromkeys(("bad", "reject", "👎"), "fail"),
}
_TIES = ("tie", "tied", "t", "draw", "same", "equal", "both", "neither", "none", "=")
_SHEET_WINNERS = {
    **dict.fromkeys(("1", "1.0", "first", "left", "output_1", "output 1"), 0),
    **dict.fromkeys(("2", "2.0", "second", "right", "output_2", "output 2"), 1),
}
_TIE = -1


@dataclass
class LabelTable:
    """A table of labels, and the runs that it is about. Reading it fills the last two fields."""

    table: TextTable
    cells: pl.DataFrame
    runs: Sequence[Run]
    notices: list[Notice] = field(default_factory=list)
    follows_scores: bool = False  # as in `Labels`

    def read(self) -> pl.DataFrame:
        """Give a row for each label that has been filled in."""
        is_sheet = self._find("label_1") or (self._find("key") and holds_keys(self._words("key")))
        is_sheet = is_sheet or (self._find("output_1") and self._find("instructions"))
        parts = self._read_sheet() if is_sheet else [self._read_own()]
        places = self.table.at(0).removesuffix("0") + self.cells[ROW].cast(pl.String)
        parts = [_ROWS.to_frame(), *(part.with_columns(place=places) for part in parts)]
        return pl.concat(parts, how="diagonal_relaxed").cast(_ROWS).drop_nulls(["version", "label"])

    def _read_sheet(self) -> list[pl.DataFrame]:
        keys = self._words("key")
        self._refuse("key", keys.is_null())
        shown, self.follows_scores = self._find_shown_versions(keys), follow_scores(keys)
        if self._find("winner") and not self._find("label_1"):
            chosen = self._read_winners("winner", _SHEET_WINNERS, "1, 2 or tie")
            parts = []
            for a, b in combinations(shown, 2):
                of_a, of_b = shown[a]["side"], shown[b]["side"]
                blank = pl.when(of_a.is_null() | of_b.is_null() | chosen.is_null()).then(None)
                winner = blank.when((chosen == _TIE) | (of_a == of_b)).then(_TIE)
                winners = pl.select(winner.otherwise((chosen == of_b).cast(pl.Int8))).to_series()
                rows = _name_winners(winners, [a, b])
                parts.append(rows.with_columns(shown[a]["item"], typed=self._words("winner")))
            return parts
        names = [f"label_{side + 1}" for side in range(count_sides(keys))]
        columns = {
            "label": pl.concat_list([self._read_grades(name) for name in names]),
            "typed": pl.concat_list([self._words(name) for name in names]),
        }
        at_side = {name: column.list.get("side") for name, column in columns.items()}
        return [
            rows.select("item", "repeat", version=pl.lit(name), **at_side)
            for name, rows in shown.items()
        ]

    def _find_shown_versions(self, keys: pl.Series) -> dict[str, pl.DataFrame]:
        """Unblind a sheet for the runs that it shows. It may show more, or fewer, than all."""
        found = {run.label: unblind(keys, run) for run in self.runs}
        is_unknown = reduce(and_, (rows["item"] == "" for rows in found.values()))
        is_other = pl.col("side").is_null() & (
            pl.col("digest").is_not_null() | (pl.col("side").count() == 0) | is_unknown
        )
        lost = {name: rows.select(is_other).to_series() for name, rows in found.items()}
        shown = {name: rows for name, rows in found.items() if not lost[name].any()}
        if len(shown) >= max(2, min(count_sides(keys), len(found))):
            return shown
        is_lost = min(filter(pl.Series.any, lost.values()), key=pl.Series.sum)
        raise Error(
            f"this sheet was drawn from other outputs: {is_lost.sum():,} of its {len(keys):,}"
            " rows do not match these versions",
            code="other_outputs",
            place=self._place_of(is_lost),
            fix="give the sources that it was drawn from, and leave its key column as it was;"
            " or draw a new sheet with shiftmap label",
        )

    def _read_own(self) -> pl.DataFrame:
        names = [name for name in self.cells.columns if name != ROW]
        roles = assign_roles(names, None, self.table.place)
        fix = "give the columns id, version, label, or else id, winner"
        if not (id_column := roles.get("id")):
            raise self._missing("id", fix)
        version, scorer = roles.get("version"), self.runs[0].info.scorer or ""
        of_scorer = (name for name in names if is_called(name, scorer) or is_called(scorer, name))
        label = self._find_peoples(scorer) or self._find(*_LABEL_NAMES)
        label = label or next(of_scorer, None) or roles.get("score")
        if version and label:
            places = self._match_versions(self._words(version), other_words=())
            self._note_other_versions(version, places)
            labels = {name: self.runs[place].label for name, place in places.items()}
            versions = self._words(version).replace_strict(labels, default=None)
            grades = self._read_grades(label, among=versions.is_not_null())
            self._refuse(version, self._words(version).is_null() & self._words(label).is_not_null())
            typed = self._words(label)
            # Under `hallucinated`, true is no pass: it means what it does among the scores.
            if direction_of(label) and not has_grades(typed):
                typed = grades.cast(pl.String)
            rows = pl.DataFrame({"version": versions, "label": grades, "typed": typed})
        elif label := self._find(*_WINNER_NAMES):
            rows = self._read_own_winners(label).with_columns(typed=self._words(label))
        else:
            raise self._missing("label" if version else "version", fix)
        return rows.with_columns(
            item=self._match_ids(id_column, rows["label"].is_not_null()),
            trial=self._words(repeat) if (repeat := roles.get("repeat")) else None,
        )

    def _find_peoples(self, scorer: str) -> str | None:
        """Find the column whose name says that it is people's, as a scorer's may be beside it."""
        judged = {*_LABEL_NAMES, *_JUDGED, *normalize_name(scorer).split("_")}
        named = {name: set(normalize_name(name).split("_")) for name in self.cells.columns}
        found = [
            name
            for name, words in named.items()
            if words & _PEOPLE and words & judged and words <= _PEOPLE | judged
        ]
        if len(found) > 1:
            raise Error(
                "more than one column could hold the labels",
                code="ambiguous_column",
                place=self.table.place,
                found=list_names(found),
                fix="keep one of them",
            )
        return found[0] if found else None

    def _read_own_winners(self, column: str) -> pl.DataFrame:
        if len(self.runs) > 2:
            raise Error(
                f"a winner is of two versions, and {len(self.runs)} are being compared",
                place=self.table.place,
                fix="choose the two with --a and --b",
            )
        places = self._match_versions(self._words(column), other_words=_TIES)
        names = [run.label for run in self.runs]
        winners = self._read_winners(column, places, f"{', '.join(names)} or tie")
        return _name_winners(winners, names)

    def _match_versions(self, typed: pl.Series, other_words: Sequence[str]) -> dict[str, int]:
        """Find the place among the runs of each version that the table names."""
        places = {}
        names = [name for name in typed.drop_nulls().unique() if name not in other_words]
        for name in names:
            for spell, meant in (
                (str.lower, name),
                (normalize_name, name),
                (str.lower, _as_side(name)),
            ):
                fitting = [
                    place
                    for place, run in enumerate(self.runs)
                    for known in filter(None, (run.label, run.info.version, run.info.target))
                    if spell(known) == spell(meant)
                ]
                if len(set(fitting)) == 1:
                    places[name] = fitting[0]
                    break
        if places or not names or not {"a", "b"}.issuperset(names) or len(self.runs) > 2:
            return places
        a, b = (run.label for run in self.runs)
        message = f"In {self.table.place}, A was taken to be {a}, and B to be {b}."
        self.notices.append(Notice("label_sides", message))
        return {"a": 0, "b": 1}

    def _note_other_versions(self, column: str, places: Mapping[str, int]) -> None:
        is_other = ~self._words(column).is_in(list(places))
        others = trim(self.cells[column]).filter(is_other).unique(maintain_order=True)
        if others.len() and not places:
            raise Error(
                "none of these labels is of a version that is being compared",
                code="unknown_version",
                place=self.table.place,
                found=list_names(others),
                fix=f"call the versions {list_names(run.label for run in self.runs)}",
            )
        if others.len():
            message = f"Labels of other versions were left out: {list_names(others, 10)}."
            self.notices.append(Notice("other_versions", message))

    def _match_ids(self, column: str, is_labelled: pl.Series) -> pl.Series:
        """Find each row's item, also where a spreadsheet has made 7 of 007, or 100000 of 1e5."""
        ids = composed(trim(self.cells[column]).fill_null(""))
        self._refuse(column, is_labelled & (ids == ""))
        known = pl.concat(run.trials["item"] for run in self.runs).unique()
        items = ids.set(~ids.is_in(known.implode()), None)
        if items.has_nulls():
            plain = pl.DataFrame({"item": known, "plain": _as_resaved(known)})
            plain = plain.filter(pl.col("plain").is_unique())
            resaved = _as_resaved(ids).replace_strict(plain["plain"], plain["item"], default=None)
            items = items.fill_null(resaved)
        return items.fill_null(ids)

    def _read_grades(self, name: str, among: pl.Series | None = None) -> pl.Series:
        words = self._words(name).replace(_MORE_MARKS)
        if among is not None:
            words = words.set(~among, None)
        grades, is_unreadable = read_numbers(words, decimal_comma=self.table.decimal_comma)
        self._refuse(name, is_unreadable, "pass, fail or a number")
        return grades

    def _read_winners(self, name: str, sides: Mapping[str, int], allowed: str) -> pl.Series:
        words, meanings = self._words(name), {**dict.fromkeys(_TIES, _TIE), **sides}
        winners = words.replace_strict(meanings, default=None, return_dtype=pl.Int8)
        self._refuse(name, winners.is_null() & words.is_not_null(), allowed)
        return winners

    def _find(self, *names: str) -> str | None:
        return next(filter(None, (find_name(name, self.cells.columns) for name in names)), None)

    def _words(self, name: str) -> pl.Series:
        """Read a column in lower case, with null for a cell that says nothing."""
        if not (column := self._find(name)):
            raise self._missing(name, "keep the sheet's columns under the names that they had")
        words = trim(self.cells[column]).str.to_lowercase()
        return words.set(words.is_in(_UNLABELLED).fill_null(False), None)

    def _refuse(self, name: str, is_wrong: pl.Series, allowed: str | None = None) -> None:
        """Raise for the first of these cells: it is not one of `allowed`, or else it is blank."""
        if not is_wrong.any():
            return
        typed = self.cells[self._find(name) or name].filter(is_wrong)[0] or ""
        raise Error(
            f"cannot read {typed[:60]!r} as the {name}" if allowed else f"the {name} is blank",
            code="unreadable_label",
            place=self._place_of(is_wrong),
            fix=f"write {allowed}, or leave it blank" if allowed else "fill it in or drop the row",
        )

    def _place_of(self, marked: pl.Series) -> str:
        return self.table.at(self.cells[ROW].filter(marked)[0])

    def _missing(self, name: str, fix: str) -> Error:
        return Error(
            f"these labels have no {name} column",
            code="missing_column",
            place=self.table.place,
            found=list_names(name for name in self.cells.columns if name != ROW),
            fix=fix,
        )


def _name_winners(winners: pl.Series, names: Sequence[str]) -> pl.DataFrame:
    """Make rows of winners, which are places among two names or else `_TIE`."""
    a, b = map(pl.lit, names)
    second_won = pl.when(pl.first() == 1)
    return winners.to_frame().select(
        version=second_won.then(b).otherwise(a),
        against=second_won.then(a).otherwise(b),
        label=1 - (pl.first() == _TIE) / 2,
    )


def _as_side(name: str) -> str:
    """Spell `old`, `baseline` and `output_a` as `a`, since a column of that name is version A."""
    base, side = split_side(name)
    return side[1] if side and base in ("", "output") and not re.search(r"\d", name) else name


def _as_resaved(ids: pl.Series) -> pl.Series:
    """Spell ids so that they are equal before and after a spreadsheet has saved them."""
    words = ids.str.strip_prefix("'").str.to_lowercase()
    numbers = words.str.replace(",", ".").cast(pl.Float64, strict=False)
    # A spreadsheet rounds longer numbers, so they could turn into another item's id.
    exact = numbers.set((numbers.abs() >= 1e11).fill_null(False), None)
    return exact.cast(pl.String).fill_null(words)
