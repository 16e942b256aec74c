"""Dates and times of day, however they are written.

Polars parses them. The dateparser library is loaded only to name a month that is not English.
"""

from functools import lru_cache

import polars as pl

from shiftmap.answers.rows import (
    EDGE,
    apply_where,
    map_texts,
    null_as_false,
    patch_rows,
    replace_matches,
    rewrite,
    search_where,
    test_where,
)

_MONTH = (
    r"(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"[0-3]?[0-9](?:st|nd|rd|th|er|º)?"
_YEAR = "[12][0-9]{3}"
_GAP = r"(?:[.,]{0,2}\s{1,2}|[-/,])"
DAY_AND_MONTH = rf"{_MONTH}{_GAP}(?:the )?{_DAY}|{_DAY}{_GAP}(?:of )?{_MONTH}"
_YEAR_FIRST = rf"{_YEAR}(?:[-/.]|[年년] ?)[01]?[0-9](?:[-/.]|[月월] ?)[0-3]?[0-9]"
_YEAR_LAST = rf"[0-3]?[0-9][-/.][0-3]?[0-9][-/.]{_YEAR}|[0-3]?[0-9]/[0-3]?[0-9]/[0-9]{{2}}"
_FOREIGN = rf"{_DAY}\.?\s(?:de )?\p{{L}}{{3,12}}\.?\s(?:del? )?{_YEAR}"
_ENGLISH_DATE = rf"(?:{DAY_AND_MONTH}){_GAP}{_YEAR}|{_YEAR_FIRST}|{_YEAR_LAST}"
DATE = rf"{EDGE}(?:{_ENGLISH_DATE}|{_FOREIGN})(?:[日일]|T[0-9]|{EDGE})"
_CLOCK = r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9])?"
_HALF = rf"\s?(?i:[ap]\.m\.?|[ap]m{EDGE})"
TIME = (
    rf"{EDGE}(?:(?:{_CLOCK}|[01]?[0-9](?:\.[0-5][0-9])?){_HALF}"
    rf"|(?:{_CLOCK}|(?i:noon|midnight)){EDGE})"
)

_TO_THREE_PARTS = (
    (r"([0-9])(?:st|nd|rd|th|er|º|t[0-9])", "$1"),
    (r"(?:[-/.,\s年月日년월일]|\b(?:of|the|del?)\b)+", " "),
    (rf"\b({_MONTH}) ([0-9]+) ([0-9]+)", "$2 $1 $3"),
    (r"sept\b", "sep"),
    (r" $", ""),
)
# The shape of the three parts, and the format that reads them.
_FORMATS = (
    (r"^[0-9]{4} ", "%Y %m %d"),
    (r"[a-z]", "%d %B %Y"),
    (r"^[0-9]+ [0-9]+ [0-9]{4}$", "%m %d %Y"),
    (r"^[0-9]{1,2} [0-9]+ [0-9]{2}$", "%m %d %y"),
)
_LANGUAGES = ("de", "es", "fr", "it", "pt", "nl", "pl", "ru", "tr", "id", "sv")


def is_date(expected: pl.Series) -> pl.Series:
    """Whether each expected value is one whole date, or one time of day in digits."""
    # The whole pattern is slow to compile, and no date has more spaces than this.
    brief = expected.str.contains("[0-9]") & (expected.str.count_matches(" ", literal=True) <= 5)
    whole = search_where(brief, expected, rf"\A(?:{DATE}|{TIME})\.?\z")
    return test_where(whole, expected, lambda subset: parse_moments(subset)["answer"].is_not_null())


def parse_moments(written: pl.Series) -> pl.DataFrame:
    """Parse texts that are each a date or a time."""
    dates = written.str.extract(DATE, 0)
    is_day = dates.is_not_null()
    return patch_rows(parse_times(written), is_day, lambda: parse_dates(dates.filter(is_day)))


def parse_times(written: pl.Series) -> pl.DataFrame:
    """Parse each match of `TIME` into a 24-hour `answer`, and `other` if it may be after noon."""
    spelt = written.str.to_lowercase().replace({"noon": "12 pm", "midnight": "12 am"})
    clock = spelt.str.extract("[0-9]+(?:[:.][0-9]+)*", 0).str.replace(".", ":", literal=True)
    clock = (clock + ":00:00").str.extract("[0-9]+:[0-9]+:[0-9]+", 0)
    half = spelt.str.extract("[ap]", 0)

    def parse(texts: pl.Series, layout: str) -> pl.Series:
        return texts.str.to_time(layout, strict=False).dt.strftime("%T").str.strip_suffix(":00")

    answer = parse(clock + half + "m", "%I:%M:%S%p").fill_null(parse(clock, "%T"))
    is_open = half.is_null() & clock.str.contains("^(?:[1-9]|1[01]):")
    other = parse(clock + "pm", "%I:%M:%S%p").set(~null_as_false(is_open), None)
    return pl.DataFrame({"answer": answer, "other": other})


def parse_dates(written: pl.Series) -> pl.DataFrame:
    """Parse each match of `DATE` into `answer`, in ISO form, or null where there is no such day.

    Where day and month could be either way round, the day-first reading is in `other`.
    """
    parts = rewrite(written.str.to_lowercase(), _TO_THREE_PARTS)
    foreign = parts.str.contains(r"\p{L}") & ~parts.str.contains(f" {_MONTH} ")
    parts = apply_where(foreign, parts, lambda subset: map_texts(subset, _translate_month))
    text = pl.first()
    swapped = text.str.replace(r"^([0-9]{1,2}) ([0-9]+) ", "$2 $1 ")
    month_first, day_first = (
        parts.to_frame().select(_parse_parts(order)).to_series() for order in (text, swapped)
    )
    # Nobody puts the month first in 01.02.2024.
    dotted = written.str.contains(r"^[0-9]{1,2}\.[0-9]").fill_null(False)
    answer = month_first.set(dotted, None).fill_null(day_first)
    return pl.DataFrame({"answer": answer, "other": day_first.set(day_first == answer, None)})


def _parse_parts(parts: pl.Expr) -> pl.Expr:
    return pl.coalesce(
        pl.when(parts.str.contains(shape)).then(parts).str.to_date(layout, strict=False)
        for shape, layout in _FORMATS
    ).cast(pl.String)


def _translate_month(parts: str) -> str | None:
    words = parts.split()
    month = _look_up_month(words[1]) if len(words) == 3 else None
    return month and f"{words[2]} {month} {words[0]}"


@lru_cache(maxsize=4096)
def _look_up_month(word: str) -> str | None:
    from dateparser import parse

    settings = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    date = parse(f"25 {word} 2000", languages=list(_LANGUAGES), settings=settings)
    return str(date.month) if date else None


def spell_dates(texts: pl.Series) -> pl.Series:
    """Write the dates in each text as "4 June 1998" or "4 June". An ambiguous one is left alone."""

    def spell(written: pl.Series) -> pl.Series:
        has_year = written.str.contains(_ENGLISH_DATE)
        # In a leap year, every day and month exist.
        dates = parse_dates(written.zip_with(has_year, written + " 2000"))
        certain = dates["answer"].set(dates["other"].is_not_null(), None).str.to_date("%F")
        return certain.dt.strftime("%-d %B %Y").zip_with(has_year, certain.dt.strftime("%-d %B"))

    return replace_matches(texts, rf"{EDGE}(?:{_ENGLISH_DATE}|{DAY_AND_MONTH}){EDGE}", spell)
