"""Where in an output its answer was read, so that a report marks that place and no look-alike.

Readers work on rewritten text and keep no offsets, which would slow every comparison. So for the
outputs that a report shows, a place is put to the reader: it is the one if changing it changes
the answer that is read.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from unicodedata import normalize

import polars as pl

from shiftmap.answers.marks import drop_asides, find_statement, mark_answers
from shiftmap.answers.numbers.canonical import read_last_number
from shiftmap.answers.prose import drop_accents
from shiftmap.answers.reading import read_answers
from shiftmap.answers.rows import drop_checksums, set_null, shorten_answers

# From rows of `input`, `expected` and `output`, to a text for each.
RowsStep = Callable[[pl.DataFrame], pl.Series]


@dataclass(frozen=True)
class OutputReader:
    """How a run's answers were read. By default, as they are with no expected value."""

    read: RowsStep = lambda rows: read_answers(rows["output"], in_full=True)
    # The piece of the output, letter for letter, that holds the answer; null if not known.
    quote: RowsStep = lambda rows: find_statement(mark_answers(drop_asides(rows["output"])))


@dataclass(frozen=True)
class _ShortAnswer:
    """A sort of answer that an output may well write in several places."""

    answer: str  # a pattern for such answers
    written: str  # a pattern for the places that may give one
    fits: pl.Expr  # whether the `word` at a place could have been read as the `answer`
    rival: pl.Expr  # another answer to write there
    skipped: pl.Expr | int = 0  # how many characters of the `output` come before any such place


_WORD, _ANSWER = pl.col("word"), pl.col("answer")
# However a number is written, its last digits stand together. Searching for those is cheap.
_LAST_DIGITS = _ANSWER.str.tail(3).str.split(".").list.last().str.strip_prefix("-")
_BEFORE_DIGITS = pl.col("output").str.splitn(_LAST_DIGITS, 2).struct[0]
_BEFORE_NUMBER = _BEFORE_DIGITS.str.strip_chars_end("0123456789,.{}-−$€£\u00a0\u202f")
_OPPOSITES = {"yes": "No", "no": "Yes", "true": "False", "false": "True"}
_SHORT_ANSWERS = (
    _ShortAnswer(
        r"(?i)\A(?:yes|no|true|false)\z",
        r"(?i)\b(?:yes|no|true|false)\b",
        pl.lit(True),  # "not true" is no
        _WORD.str.to_lowercase().replace(_OPPOSITES),
    ),
    _ShortAnswer(
        r"\A[A-Z]\z",
        r"(?-u:\b)[A-Za-z](?-u:\b)",
        _WORD.str.to_uppercase() == _ANSWER,
        _WORD.replace_strict({"B": "C", "b": "c"}, default=None).fill_null(
            pl.when(_WORD == _ANSWER).then(pl.lit("B")).otherwise(pl.lit("b"))
        ),
    ),
    _ShortAnswer(
        r"\A-?[0-9]*\.?[0-9]+\z",
        r"(?:\B[-−][$€£]?)?(?:[0-9]+(?:(?:,|\{,\}|[\u00a0\u202f])[0-9]{3})*(?:\.[0-9]+)?|\B\.[0-9]+)",
        _WORD.map_batches(read_last_number, pl.String).cast(pl.Float64, strict=False).abs()
        == _ANSWER.cast(pl.Float64, strict=False).abs(),
        _WORD.str.replace("[0-9]", "${0}7") + "7",
        _BEFORE_NUMBER.str.len_chars().clip(1) - 1,  # one is kept, to tell a minus from a hyphen
    ),
)
# An answer stands near an output's start or its end. This bounds the cost of one that loops.
_PLACES_AT_EACH_END = 8
# A longer answer is most of a sentence that gave none, and marking it would say nothing.
_LONGEST_PHRASE = 80
_MOST_DRESSING = len("**The .**")
# A word but for an article, or a character of a script that is written without spaces.
_TOKEN = r"[\u3040-\u9fff]|(?<![^\W\u3040-\u9fff])(?!(?i:an?|the)\s(?!or\s))[^\W\u3040-\u9fff]+"
_PLACE = ("row", "start", "end")


def restore_answers(rows: pl.DataFrame, reader: OutputReader) -> pl.Series:
    """Read again each `answer` that was shortened. If it then differs, keep just its opening."""
    openings = drop_checksums(rows["answer"])
    if (places := (openings != rows["answer"]).arg_true()).is_empty():
        return openings
    whole = reader.read(rows[places])
    is_same = shorten_answers(whole).eq_missing(rows["answer"][places])
    return openings.scatter(places, whole.zip_with(is_same, openings[places]))


def locate_answers(rows: pl.DataFrame, reader: OutputReader) -> pl.Series:
    """Find where each `answer` was read in its `output`, as [start, end) in characters, or null."""
    rows = rows.with_row_index("row")
    left = rows.drop_nulls(["output", "answer"]).filter(_ANSWER.str.strip_chars() != "")
    spans = [pl.DataFrame(schema=dict.fromkeys(_PLACE, pl.UInt32))]
    for step in (_find_whole, _find_by_probing, _find_in_quote, _find_only_mention):
        if left.height:
            spans.append(step(left, reader).select(pl.col(_PLACE).cast(pl.UInt32)))
            left = left.join(spans[-1], "row", how="anti")
    found = pl.concat(spans).select("row", span=pl.concat_list("start", "end"))
    return rows.join(found, "row", how="left", maintain_order="left")["span"]


def _find_whole(rows: pl.DataFrame, _: OutputReader) -> pl.DataFrame:
    """Find the answers that are the whole output, but for an article, quotes or bold."""
    rows = rows.with_columns(bare=pl.col("output").str.strip_chars())
    rows = rows.filter(pl.col("bare").str.len_chars() <= _ANSWER.str.len_chars() + _MOST_DRESSING)
    answers, bare = _fold_all(rows["answer"]), rows["bare"]

    def keep_if_answer(texts: pl.Series) -> pl.Series:
        return set_null(texts, _fold_all(texts) != answers)

    undressed = bare.str.strip_chars('"*').str.strip_suffix(".").str.strip_prefix("The ")
    undressed = set_null(undressed, rows["answer"].str.len_chars() > _LONGEST_PHRASE)
    whole = rows.with_columns(written=keep_if_answer(bare).fill_null(keep_if_answer(undressed)))
    span = _span_of_last(pl.col("output"), pl.col("written"))
    return whole.drop_nulls("written").with_columns(**span)


def _find_by_probing(rows: pl.DataFrame, reader: OutputReader) -> pl.DataFrame:
    places = pl.concat(_list_places(rows, sort) for sort in _SHORT_ANSWERS)

    def probe(some: pl.DataFrame) -> pl.DataFrame:
        if some.is_empty():
            return some
        output = pl.col("output")
        changed = output.str.head("start") + pl.col("rival") + output.str.slice("end")
        asked = some.join(rows, "row", maintain_order="left").with_columns(output=changed)
        return some.filter(reader.read(asked).ne_missing(asked["answer"]))

    # One place needs no test, unless it may be the word "a".
    only = places.join(rows.filter(_ANSWER != "A"), "row", how="semi")
    only = only.filter(pl.col("row").is_unique())
    doubtful = rows.join(places.join(only, "row", how="anti"), "row", how="semi")
    if doubtful.is_empty():
        return only
    # A reader that gives another answer than was scored cannot tell where that was read.
    agreeing = doubtful.filter(reader.read(doubtful).eq_missing(doubtful["answer"]))
    is_last = pl.col("row").is_last_distinct()
    tried = places.join(agreeing, "row", how="semi", maintain_order="left")
    last = probe(tried.filter(is_last))
    earlier = probe(tried.filter(~is_last).join(last, "row", how="anti", maintain_order="left"))
    return pl.concat([last, earlier.filter(is_last), only])


def _list_places(rows: pl.DataFrame, sort: _ShortAnswer) -> pl.DataFrame:
    """List the `start`, `end` and `rival` of each place that could have given its row's answer."""
    # Between the marks that this adds, every second piece is a match.
    searched = pl.col("output").str.slice("skipped").str.replace_all("\0", " ")
    pieces = searched.str.replace_all(sort.written, "\0${0}\0").str.split("\0")
    words = rows.filter(_ANSWER.str.contains(sort.answer)).with_columns(skipped=sort.skipped)
    words = words.select("row", "answer", pl.col("skipped").cast(pl.UInt32), word=pieces)
    words = words.explode("word", empty_as_null=True)
    length, place = _WORD.str.len_chars(), pl.int_range(pl.len()).over("row")
    words = words.with_columns(end=length.cum_sum().over("row") + pl.col("skipped"))
    words = words.filter(place % 2 == 1)
    is_inner = place.is_between(
        _PLACES_AT_EACH_END, pl.len().over("row").cast(pl.Int64) - _PLACES_AT_EACH_END - 1
    )
    words = words.filter(sort.fits).filter(~is_inner)
    return words.select("row", "end", start=pl.col("end") - length, rival=sort.rival)


def _find_in_quote(rows: pl.DataFrame, reader: OutputReader) -> pl.DataFrame:
    output, quote = pl.col("output"), pl.col("quote")
    quoted = rows.with_columns(quote=reader.quote(rows))
    quoted = quoted.filter(quote != "", output.str.contains(quote, literal=True))
    quoted = quoted.with_columns(**_span_of_last(output, quote))
    inner = _find_only_mention(quoted.with_columns(output=quote, offset="start"), reader)
    inner = inner.with_columns(pl.col("start", "end") + pl.col("offset"))
    return pl.concat([inner.select(_PLACE), quoted.select(_PLACE)]).unique("row", keep="first")


def _find_only_mention(rows: pl.DataFrame, _: OutputReader) -> pl.DataFrame:
    brief = rows.filter(_ANSWER.str.len_chars() <= _LONGEST_PHRASE)
    spans = list(map(_find_phrase, brief["output"], brief["answer"]))
    ends = pl.DataFrame(spans, {"start": pl.UInt32, "end": pl.UInt32}, orient="row")
    return brief.with_columns(*ends).drop_nulls("start")


def _find_phrase(text: str, phrase: str) -> tuple[int | None, int | None]:
    """Find a phrase's words if they stand together just once, whatever their case and accents."""
    token = re.compile(_TOKEN if re.search(_TOKEN, phrase) else r"\S")
    words = token.findall(text)
    line, sought = (_fold(f" {' '.join(some)} ") for some in (words, token.findall(phrase)))
    if line.count(sought) != 1 or line.count(" ") != len(words) + 1:
        return None, None
    first = line.count(" ", 0, line.index(sought))
    found = list(islice(token.finditer(text), first, first + sought.count(" ") - 1))
    return found[0].start(), found[-1].end()


def _fold_all(texts: pl.Series) -> pl.Series:
    folded = drop_accents(texts.str.to_lowercase()).str.replace_all("['’]", "")
    return folded.str.replace_all(r"\b[^\w\s]\b", " ")


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return re.sub("[\u0300-\u036f]", "", normalize("NFKD", text).casefold())


def _span_of_last(text: pl.Expr, piece: pl.Expr) -> dict[str, pl.Expr]:
    end = text.str.len_chars() - text.str.split(piece).list.last().str.len_chars()
    return {"start": end - piece.str.len_chars(), "end": end}
