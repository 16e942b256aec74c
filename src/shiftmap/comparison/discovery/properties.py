"""Groups by a plain property: a column, the expected value, script, code, numbers and size."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from shiftmap.comparison.discovery.findings import GroupKind
from shiftmap.comparison.discovery.shared import GroupFamily, GroupRule
from shiftmap.comparison.sections.words import LONGEST_TEXT
from shiftmap.core.schema import tag_column, tag_names
from shiftmap.report.wording import excerpt
from shiftmap.stats.paired import MIN_DIFFERING_ITEMS
from shiftmap.stats.tally import Booleans

_Property = tuple[str, GroupKind, pl.Expr]

_INPUT = pl.col("input")
_CUTS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98)
_MOST_VALUES, _MOST_SPARED = 100, 5
_SCRIPTS = (
    "Arabic Armenian Bengali Cyrillic Devanagari Ethiopic Georgian Greek Gujarati Gurmukhi Han"
    " Hangul Hebrew Kannada Khmer Lao Malayalam Myanmar Sinhala Tamil Telugu Thai"
)
_CODE = (
    r"```|(?m-u)^\s*(def \w+\(|class \w+[:(]|(from [\w.]+ )?import [\w.]+\s*$|#include\b)"
    r"|\bfunction ?\w*\(|\bSELECT\b(?u:.+)\bFROM\b|\) ?\{\s*$|\);\s*$"
)
_FORMS = {
    "code": _CODE,
    "a web address": "https?://",
    "numbers": "[0-9]",
    "accented letters": r"[À-ÖØ-öø-ɏḀ-ỿ]",
}
# A column that agrees with an outcome on this share of the items that changed is taken for one.
_AGREEMENT = 0.98


def find_property_groups(
    shared: pl.DataFrame, changed: Booleans, outcomes: Sequence[Booleans]
) -> GroupFamily:
    """Make the groups, but none of a column that is a copy of one of the `outcomes`."""
    sources = [
        list(_list_input_properties(shared)),
        list(_list_values(shared, "expected", changed)),
    ]
    sources += [list(_list_values(shared, tag_column(tag), changed)) for tag in tag_names(shared)]
    properties, rows = [], [np.zeros((0, shared.height), dtype=bool)]
    for source in filter(None, sources):
        named = {str(place): holds.fill_null(False) for place, (_, _, holds) in enumerate(source)}
        marks = shared.lazy().select(**named).collect().to_numpy().T
        if source[0][1] == "column" and any(_copies(marks, own, changed) for own in outcomes):
            continue
        is_useful = (marks[:, changed].sum(axis=1) >= MIN_DIFFERING_ITEMS) & ~marks.all(axis=1)
        properties += [source[place] for place in np.flatnonzero(is_useful)]
        rows.append(marks[is_useful])
    return GroupFamily.of(np.vstack(rows), lambda place: GroupRule.of(*properties[place]))


def _copies(marks: Booleans, outcome: Booleans, changed: Booleans) -> bool:
    wrong = (marks != outcome).sum(axis=1)
    return bool(np.minimum(wrong, outcome.size - wrong).min() <= (1 - _AGREEMENT) * changed.sum())


def _list_input_properties(shared: pl.DataFrame) -> Iterator[_Property]:
    for name, pattern in _FORMS.items():
        yield f"inputs with {name}", "form", _INPUT.str.contains(pattern)
    yield "blank inputs", "form", ~_INPUT.str.contains(r"\S")
    yield "inputs with no numbers", "form", ~_INPUT.str.contains("[0-9]")
    foreign = shared["input"].str.extract_all(r"[\u0370-\u1dff\u3040-\ud7ff]{2,8}").list.head(3)
    if letters := foreign.explode(empty_as_null=False).str.join("").item():
        for script in _SCRIPTS.split():
            # Japanese has Han letters too.
            pattern = (
                rf"\p{{{script}}}{{2}}" if script != "Han" else r"[\p{Han}\p{Kana}\p{Hira}]{2}"
            )
            if pl.Series([letters]).str.contains(pattern).item():
                name = "Chinese or Japanese" if script == "Han" else script
                yield f"inputs in {name} script", "script", _INPUT.str.contains(pattern)
    for words, holds in _cut(shared, pl.col("turns")):
        yield f"conversations of {words} turn{'s' * (not words.endswith(' 1'))}", "form", holds
    sizes = {
        "inputs of {} characters": _INPUT.str.len_chars(),
        "inputs with {} numbers": _INPUT.str.count_matches(r"[0-9]+([.,][0-9]+)*"),
    }
    for wording, size in sizes.items():
        for words, holds in _cut(shared, size):
            yield wording.format(words), "size", holds


def _list_values(shared: pl.DataFrame, column: str, changed: Booleans) -> Iterator[_Property]:
    """Group by a column's commonest values or, if it holds many numbers, by cuts."""
    kind: GroupKind = "expected" if column == "expected" else "column"
    name = excerpt(column.partition(":")[2], LONGEST_TEXT)
    lead = "items expecting" if kind == "expected" else f"items whose {name} is"
    cells = pl.nth(shared.get_column_index(column)).str.strip_chars().replace("", None)
    numbers = cells.cast(pl.Float64, strict=False)
    numbers = pl.when(numbers.is_finite()).then(numbers)
    values = shared.select(text=cells, number=numbers)
    for value in _list_commonest(values["text"].filter(changed), _MOST_VALUES):
        if value is not None:
            yield f'{lead} "{excerpt(value, LONGEST_TEXT)}"', kind, cells == value
        elif kind == "column":
            yield f"{lead} blank", kind, cells.is_null()
    if values["text"].n_unique() > 2:  # where all values but one fell, that is one finding
        for value in filter(None, _list_commonest(values["text"], _MOST_SPARED)):
            words = f'anything but "{excerpt(value, LONGEST_TEXT)}"'
            yield f"{lead} {words}", kind, cells.ne_missing(value)
    if values["number"].count() > 0.9 * values["text"].count() and values["number"].n_unique() > 3:
        yield from ((f"{lead} {words}", kind, holds) for words, holds in _cut(shared, numbers))


def _list_commonest(cells: pl.Series, most: int) -> list[str | None]:
    counts = cells.value_counts().filter(pl.col("count") >= MIN_DIFFERING_ITEMS)
    return counts.sort("count", "text", descending=True)["text"].head(most).to_list()


def _cut(shared: pl.DataFrame, size: pl.Expr) -> Iterator[tuple[str, pl.Expr]]:
    """Cut numbers at round values, giving the items below and above each cut."""
    values = shared.select(size).to_series().drop_nulls().to_numpy()
    spread = float(np.subtract(*np.quantile(values, [0.75, 0.25]))) or float(np.ptp(values))
    digits = 1 - int(np.floor(np.log10(spread or 1)))
    for cut in np.unique(np.quantile(values, _CUTS, method="lower").astype(float).round(digits)):
        written = f"{cut:,.15g}" if abs(cut) >= 10_000 else f"{cut:g}"  # a year has no comma
        yield f"at most {written}", size <= cut
        yield f"over {written}", size > cut
