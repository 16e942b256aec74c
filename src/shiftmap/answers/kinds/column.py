"""Deciding, from a whole column of expected values, what kind of answer is asked for."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import polars as pl

from shiftmap.answers.acceptable import lists_answers
from shiftmap.answers.expected import KIND, read_as_kind, read_expected
from shiftmap.answers.kinds.literal import LITERAL, PYTHON_ONLY
from shiftmap.answers.normalize import normalize
from shiftmap.answers.rows import apply_distinct, patch_rows
from shiftmap.core.errors import Error
from shiftmap.core.run import AnswerColumn

_SAMPLE_ROWS = 5000
# For these kinds an array of strings is the answer, and no list of acceptable answers.
WHOLE_LISTS = ("literal", "json")
_MOST_LABELS = 1000
_FEWEST_ITEMS = 8
# The share of items whose value occurs once estimates the chance that the next item's is new.
_MOST_NEW = 0.2
_NEARLY_ALL = 0.9
_LABEL_SHAPE = r"\A[^\[{\n]{0,80}\z"
# Among free answers, these are names that only look like something stricter: 'Til Dawn', U-571.
_LOOK_ALIKES = ("literal", "identifier")


def survey_column(
    trials: pl.DataFrame,
    kind: str | None = None,
    as_compared: Callable[[pl.Series], pl.Series] = lambda expected: expected,
) -> AnswerColumn:
    """Decide how to read the `expected` values of trials that have an `item` and a `category`.

    `kind` is the user's choice, if any. A large column of varied values is judged from a sample.
    """

    def survey(rows: pl.DataFrame, known: pl.DataFrame | None = None) -> AnswerColumn:
        # Asking one item many times does not make its answer a label.
        items = rows.filter(pl.col("item").is_null() | pl.col("item").is_first_distinct())
        items = items.with_columns(expected=as_compared(items["expected"]))
        return _survey_items(items, kind, known)

    sample = _take_sample(trials)
    column = survey(sample)
    is_closed = column.labels or column.label_of or sample["expected"].n_unique() == 1
    # A sample would miss the rare labels.
    return survey(trials, column.known) if is_closed and sample.height < trials.height else column


def may_be_labels(trials: pl.DataFrame, kind: str | None) -> bool:
    """Whether the column that these trials start could be a closed set, by a cheap test."""
    sample = _take_sample(trials)["expected"]
    return kind == "label" or sample.n_unique() <= len(sample) / 2


def _take_sample(trials: pl.DataFrame) -> pl.DataFrame:
    if trials.height <= 2 * _SAMPLE_ROWS:  # a sample may be followed by the whole
        return trials
    # Steps of the golden ratio cover the column evenly, and keep time with no cycle in it.
    places = pl.int_range(_SAMPLE_ROWS, eager=True) * 0.6180339887498949 % 1 * trials.height
    return trials[places.cast(pl.UInt32).unique().sort()]


def _survey_items(
    items: pl.DataFrame, kind: str | None, known: pl.DataFrame | None
) -> AnswerColumn:
    items = items.filter(pl.col("expected").str.strip_chars() != "")
    if items.is_empty():
        return AnswerColumn()
    column = AnswerColumn(fixed_kind=kind or _find_fixed_kind(items["expected"]))
    values = items.group_by("expected").len().sort("expected")
    standing = acceptable = values["expected"]
    if column.fixed_kind not in WHOLE_LISTS and (several := lists_answers(standing)).any():
        options = standing.filter(several).str.json_decode(pl.List(pl.String))
        # A list of acceptable answers is of its first's kind.
        standing = patch_rows(standing, several, options.list.first)
        acceptable = pl.concat([standing, options.explode(empty_as_null=False)])
    if column.fixed_kind in (None, "label"):
        keys = read_expected(acceptable, known)
        column = replace(column, known=keys.with_columns(expected=acceptable).unique("expected"))
    else:
        keys = read_in_column(standing, column)
    values = values.hstack(keys := keys.head(values.height))
    groups = [values.with_columns(expected=standing)] if kind == "label" else []
    if column.fixed_kind is None:
        groups = list(_find_label_sets(items, values))
    if groups:
        column = _with_labels(column, groups)
        values = values.update(_as_labels(standing, keys, column))
    shares = values.group_by("kind").agg(pl.col("len").sum() / items.height)
    kinds = dict(shares.sort("len", "kind", descending=[True, False]).iter_rows())
    if _is_free_text(kinds):
        kinds["text"] += sum(kinds.pop(name, 0) for name in _LOOK_ALIKES)
    is_closed = set(kinds) <= {"label", "choice", "yes_no"} and values.height > 1
    labels = dict(values.select("expected", "key").drop_nulls().iter_rows()) if is_closed else {}
    return replace(column, kinds=kinds, labels=labels)


def read_in_column(expected: pl.Series, column: AnswerColumn) -> pl.DataFrame:
    """Read expected values as `read_expected` does, but as the kinds that their column has."""
    if column.label_of:
        return apply_distinct(
            expected, lambda some: _as_labels(some, read_expected(some, column.known), column)
        )
    if column.fixed_kind not in (None, "label"):
        return read_as_kind(expected, str(column.fixed_kind))
    keys = read_expected(expected, column.known)
    if not _is_free_text(dict(column.kinds)):
        return keys
    is_name = keys["kind"].is_in(_LOOK_ALIKES)
    return patch_rows(keys, is_name, lambda: read_as_kind(expected.filter(is_name), "text"))


def _as_labels(expected: pl.Series, keys: pl.DataFrame, column: AnswerColumn) -> pl.DataFrame:
    labels = expected.replace_strict(column.label_of, default=None, return_dtype=pl.String)
    known = labels.is_not_null()
    as_labels = keys.with_columns(kind=pl.lit("label", KIND), key=labels)
    return patch_rows(keys, known, lambda: as_labels.filter(known))


def _is_free_text(kinds: dict[str, float]) -> bool:
    return kinds.get("text", 0) > 0.5 and sum(kinds.get(name, 0) for name in _LOOK_ALIKES) < 0.1


def _find_fixed_kind(expected: pl.Series) -> str | None:
    """Among a program's outputs, 2, True and ['a'] are literals too."""
    only_python = expected.str.contains(PYTHON_ONLY).sum()
    if only_python < max(2, 0.05 * len(expected)):
        return None
    return (
        "literal" if expected.str.contains(LITERAL).sum() >= _NEARLY_ALL * len(expected) else None
    )


def _find_label_sets(items: pl.DataFrame, values: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Give the values of the column if they are labels, or else those of each such category."""
    short = values.filter(pl.col("expected").str.contains(_LABEL_SHAPE), pl.col("kind") != "code")
    if short["len"].sum() >= _NEARLY_ALL * items.height and _are_labels(short):
        yield short
    elif items["category"].count() and items["expected"].n_unique() < items.height:
        counted = items.group_by("category", "expected").len()
        repeating = counted.filter(pl.col("len").sum().over("category") >= _FEWEST_ITEMS)
        repeating = repeating.filter(pl.col("len").mean().over("category") >= 1.5)
        with_kinds = repeating.join(short.drop("len"), on="expected").sort("category", "expected")
        for group in with_kinds.partition_by("category"):
            # Elsewhere in a mixed column, "yes" or "B" may be no label.
            if (group["kind"] == "text").all() and _are_labels(group):
                yield group


def _are_labels(values: pl.DataFrame) -> bool:
    """Whether a few short names account for nearly all items. Numbers and choices are not names."""
    counts = values["len"]
    total = int(counts.sum())
    if total < _FEWEST_ITEMS or values.height > _MOST_LABELS or values["key"].n_unique() < 2:
        return False
    is_name = values["kind"].is_in(["text", "identifier"])
    is_name &= values["expected"].str.contains(r"\p{L}")
    # A few that are no names may still be labels, as in yes, no and maybe. More are a mixed column.
    least_share = 0.05 if (~is_name).sum() <= 2 else 0.6
    return bool(
        (counts == 1).sum() <= _MOST_NEW * total
        and 3 * is_name.sum() >= values.height
        and counts.filter(is_name).sum() >= least_share * total
    )


def _with_labels(column: AnswerColumn, groups: list[pl.DataFrame]) -> AnswerColumn:
    """Spell each label in its commonest way. Categories that share a label share their set."""
    values = pl.concat(group.select("expected", "len") for group in groups)
    if values["expected"].n_unique() > _MOST_LABELS * len(groups):
        message = f"there are more than {_MOST_LABELS:,} expected values, too many for labels"
        raise Error(message, code="invalid_option", fix="leave out --answer-kind")
    values = values.sort("len", "expected", descending=[True, False])
    spelling = pl.col("expected").str.strip_chars().first().over("key")
    values = values.with_columns(key=normalize(values["expected"]))
    label_of = dict(values.select("expected", label=spelling).iter_rows())
    sets: list[set[str]] = []
    for group in groups:
        own = {label_of[value] for value in group["expected"]}
        shared = [other for other in sets if other & own]
        sets = [*(other for other in sets if not other & own), own.union(*shared)]
    return replace(column, label_of=label_of, label_sets=[sorted(labels) for labels in sets])
