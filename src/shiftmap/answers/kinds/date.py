"""Dates and times of day."""

import polars as pl

from shiftmap.answers.kinds.base import MatchSettings
from shiftmap.answers.marks import SENTENCE, find_statement, mark_answers
from shiftmap.answers.numbers.dates import DATE, TIME, parse_dates, parse_times
from shiftmap.answers.numbers.quantities import CONCLUDES
from shiftmap.answers.rows import (
    EDGE,
    apply_where,
    contains_each,
    null_as_false,
    patch_rows,
    search_where,
)

_MOMENT = f"{DATE}|{TIME}"
_UNASSERTED = (
    rf"(?:{EDGE}[Nn]ot|n['’]t|rather than|instead of) (?:on |at )?(?:{_MOMENT})"
    rf"|(?:{_MOMENT}),? or (?:maybe |possibly )?(?:on |at )?(?:{_MOMENT})"
)
# That pattern is slow to compile, and each match of it holds one of this.
_MAY_DENY = r"(?:[Nn]ot|n['’]t|than|instead of| or) [^0-9]{0,30}(?:[0-9]|(?i:noon|midnight))"


def match_date(rows: pl.DataFrame, _: MatchSettings) -> pl.DataFrame:
    """Match the date or time that each output gives. It is unsure which, if it gives several."""
    is_time = rows["key"].str.contains(":", literal=True)
    matched = pl.DataFrame({"passed": is_time, "answer": rows["key"], "unsure": is_time})
    matched = matched.with_columns(quote="answer")
    matched = patch_rows(matched, is_time, lambda: _match_moments(rows.filter(is_time), TIME))
    return patch_rows(matched, ~is_time, lambda: _match_moments(rows.filter(~is_time), DATE))


def _match_moments(rows: pl.DataFrame, pattern: str) -> pl.DataFrame:
    texts = mark_answers(rows["output"])
    texts = apply_where(
        texts.str.contains(_MAY_DENY), texts, lambda some: some.str.replace_all(_UNASSERTED, "")
    )
    # The full stop of "Dec. 25" or "25. Mai" ends no sentence.
    texts = texts.str.replace_all(r"([a-z])\. ([0-9]{1,2}\b)|\b([0-9]{1,2})\. ", "$1$3 $2")
    conclusion = (
        texts.str.extract_all(SENTENCE)
        .list.filter(pl.element().str.contains(CONCLUDES) & pl.element().str.contains(pattern))
        .list.last()
    )
    statement = find_statement(texts)
    statement = statement.set(~null_as_false(statement.str.contains("[0-9]")), None)
    statement = statement.fill_null(conclusion).fill_null(texts)
    if pattern == TIME:  # a bare 7 may answer 7 AM
        statement = statement.str.replace(r"\A\s*([0-9]{1,2})\.?\s*\z", "$1:00")
    found = (
        rows.select("key", "other", "input", quote=statement.str.extract_all(pattern))
        .with_row_index("row")
        .explode("quote", empty_as_null=True)
    )
    found = found.hstack((_compare_times if pattern == TIME else _compare_dates)(found))
    # What the question itself gives counts only when the output gives nothing else.
    found = found.with_columns(asked=contains_each(found["input"], found["quote"]))
    found = found.filter(~pl.col("asked") | pl.col("asked").all().over("row"))
    same, maybe = pl.col("same"), pl.col("same") | pl.col("maybe")
    matched = found.group_by("row", maintain_order=True).agg(
        passed=same.first(),
        answer=pl.col("answer").first(),
        unsure=maybe.any() & ~same.first(),
        quote=pl.col("quote").first(),
    )
    # The year alone is less than was asked for, but it is not another date.
    year = rows["key"].str.extract("^[0-9]{4}", 0)
    is_vague = matched["answer"].is_null() & contains_each(statement, year)
    is_vague &= ~search_where(is_vague, rows["output"], _UNASSERTED)
    return matched.drop("row").with_columns(
        answer=year.zip_with(is_vague, matched["answer"]), unsure=matched["unsure"] | is_vague
    )


def _compare_dates(found: pl.DataFrame) -> pl.DataFrame:
    read = parse_dates(found["quote"])
    day_first, month_first = (
        null_as_false(found["input"].str.contains(layout))
        for layout in ("(?i)dd[-/]mm", "(?i)(?:^|[^-/y])mm[-/]dd")
    )

    def settle(date: pl.Series, other: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Take the reading that the question's own format gives."""
        settled = other.fill_null(date).zip_with(day_first, date)
        return settled, other.set(day_first | month_first, None)

    answer, other = settle(read["answer"], read["other"])
    key, other_key = settle(found["key"], found["other"])
    # Two dates that are both ambiguous are taken to be written the same way round.
    alike = other.is_null() == other_key.is_null()
    meets = (answer == key) | (other == key) | (answer == other_key)
    return pl.DataFrame(
        {
            "answer": answer.zip_with(alike | other.is_null(), answer + " or " + other),
            "same": null_as_false(alike & (answer == key)),
            "maybe": null_as_false(~alike & meets),
        }
    )


def _compare_times(found: pl.DataFrame) -> pl.DataFrame:
    read, key = parse_times(found["quote"]), found["key"]
    same = (read["answer"] == key) | (read["other"] == key) | (read["answer"] == found["other"])
    same = null_as_false(same)
    answer = key.zip_with(same, read["answer"])
    return pl.DataFrame({"answer": answer, "same": same, "maybe": same})
