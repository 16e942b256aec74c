"""Free short answers: a name or a phrase, which the output may assert in its own words."""

import polars as pl

from shiftmap.answers.free.claims import keep_asserted, split_sentences
from shiftmap.answers.free.variants import find_outcome
from shiftmap.answers.free.words import PASSAGE_BYTES, may_say, measure_overlap, respell_words
from shiftmap.answers.kinds.base import MatchSettings
from shiftmap.answers.kinds.cut_off import stops_early
from shiftmap.answers.marks import SENTENCE, drop_asides, find_statement, has_mark, mark_answers
from shiftmap.answers.normalize import has_words
from shiftmap.answers.prose import drop_accents, fold_text
from shiftmap.answers.rows import (
    apply_distinct,
    apply_together,
    apply_where,
    contains_each,
    make_nulls,
    null_as_false,
    repeat_value,
    search_where,
    set_null,
    test_where,
)

_PREDICATE = r"^.* (?:is|was|are|were) ((?:\S+ ){0,3}\S+)$"
_MONTH = "(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*"
_DATE = rf"^(?:[a-z]+ )?(?:[0-9]+ )?{_MONTH} [0-9]{{4}}$"
# As refund_status, INV-1-B or "spam and ham" are.
_JOINED_TERMS = r"^\W*\w+(?:(?:[-_/]\w+)+| and \w+)\W*$|[a-z]_[a-z]"
_ENDS_IN_PLAIN_WORD = r"^[^,(]* \p{Ll}+\W*$"
_WORD_LIST = r"^(?:[a-z]+,? ){2,}[a-z]+\.?$"
_VERB_OR_LINK = " (?:is|was|are|were|and|or|of|in|to|the|an?) "
_YEAR = r"(?:^| )(?:1[0-9]|20)[0-9]{2}$"
_LONGEST_PHRASE_BYTES = 80
# A sentence cannot give a passage many times its length. Trying each would exhaust the memory.
_MOST_TIMES_LONGER = 10


def match_free_answer(rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    """Judge each output by the best of its sentences, under `WORDING_RULES`."""
    texts, keys = mark_answers(rows["output"]), rows["key"]
    rows = rows.with_columns(output=texts)
    may = may_say(texts, keys)
    passed, unsure = (repeat_value(False, rows.height, pl.Boolean) for _ in range(2))
    quotes = make_nulls(texts)
    if may.any():
        best = _find_best_sentences(rows.filter(may))
        places = may.arg_true()[best["row"]]
        passed.scatter(places, best["outcome"] == "right")
        unsure.scatter(places, best["outcome"] == "unsure")
        quotes = quotes.scatter(places, best["sentence"])
    # An expected value of several sentences, or one that reads like a hedge, is only found whole.
    several = search_where(may & ~passed, rows["expected"], r"[.!?\n]\W*\s\S")
    is_short = texts.str.len_bytes() <= _LONGEST_PHRASE_BYTES
    several |= may & ~passed & is_short & ~texts.str.contains("[?？]")
    passed |= null_as_false(texts.str.strip_chars(' "*.') == rows["expected"])
    stated = apply_where(~passed, quotes.fill_null(texts), _find_given_answer, make_nulls(texts))
    whole, said = apply_together(fold_text, set_null(texts, ~several), stated)
    passed |= test_where(several, whole, lambda some: _is_whole(some, keys.filter(several)))
    has_verb = said.str.contains(" (?:is|was|are|were) ")
    answers = apply_where(has_verb, said, lambda some: some.str.replace(_PREDICATE, "$1"))
    # 007 may be a name, but a marked 25 answers a key that was padded to 025.
    padded = test_where(keys.str.starts_with("0"), texts, has_mark)
    if padded.any():
        passed |= padded & null_as_false(answers.str.zfill(keys.str.len_bytes()) == keys)
    answers = keys.zip_with(passed, answers)
    matched = pl.DataFrame({"passed": passed, "answer": answers, "unsure": unsure & ~passed})
    return matched.with_columns(quote=quotes) if settings.wants_quotes else matched


def find_stated_facts(rows: pl.DataFrame) -> pl.Series:
    """Whether each output asserts its expected number or date, in a column of free answers.

    A fact is stated and then talked about, where a sum ends in its answer. A year may stand in any
    sentence. Other numbers are common enough to count only in the first, and not the question's.
    """
    texts = mark_answers(drop_asides(rows["output"]))
    texts = set_null(texts, has_mark(texts) | texts.str.contains("=", literal=True))
    keys = apply_distinct(rows["expected"], _fold_respelt)
    best = _find_best_sentences(rows.with_columns(output=texts, key=keys))
    stated = repeat_value(False, rows.height, pl.Boolean)
    if best.is_empty():
        return stated
    has_year = best["key"].str.contains(_YEAR)
    said, asked = apply_together(_fold_respelt, best["sentence"], best["input"])
    is_count, is_new = best["opens"] & has_words(said, best["key"]), ~has_words(asked, best["key"])
    stated.scatter(best["row"], (best["outcome"] == "right") & (has_year | is_count) & is_new)
    return stated


def _fold_respelt(texts: pl.Series) -> pl.Series:
    return fold_text(respell_words(texts))


def _is_whole(said: pl.Series, keys: pl.Series) -> pl.Series:
    keys = drop_accents(keys)
    is_long = keys.str.len_bytes() > _LONGEST_PHRASE_BYTES
    return (said == keys) | (is_long & said.str.ends_with(pl.lit(keys)))


def _find_given_answer(texts: pl.Series) -> pl.Series:
    """Find the marked statement, or else the first sentence."""
    marked = find_statement(texts)
    return apply_where(
        search_where(marked.is_null(), texts, r"[\n.!?。]\s*\w"),
        texts,
        lambda long: long.str.extract(SENTENCE, 0),
        marked.fill_null(texts),
    )


def _find_best_sentences(rows: pl.DataFrame) -> pl.DataFrame:
    """Give the `row`, `sentence` and `outcome` of each output that is right or unsure."""
    questions = rows["input"].fill_null("")
    # An expected value may carry marks of its own.
    expected = find_statement(mark_answers(rows["expected"])).fill_null(rows["expected"])
    asked = pl.DataFrame(
        {
            "key": drop_accents(rows["key"]),
            "expected": expected,
            "accepted": rows.get_column("accepted", default=expected).fill_null(expected),
            "input": questions,
            "is_cut_off": stops_early(rows["output"], ~has_mark(rows["output"])),
        }
    )
    sentences = split_sentences(rows["output"])
    sentences = sentences.hstack(asked.rechunk()[sentences["row"]])
    reach = pl.col("sentence").str.len_bytes() * _MOST_TIMES_LONGER
    sentences = sentences.filter(pl.col("expected").str.len_bytes() <= reach.clip(PASSAGE_BYTES))
    sentences = sentences.filter(may_say(sentences["sentence"], sentences["key"]))
    if sentences.is_empty():
        return sentences.with_columns(outcome=pl.lit(""))
    judged = sentences.with_columns(
        outcome=_describe_claims(sentences).select(find_outcome()).to_series()
    )
    best = judged.filter(pl.col("outcome") != "wrong").sort("outcome", maintain_order=True)
    return best.unique("row", keep="first")


def _describe_claims(sentences: pl.DataFrame) -> pl.DataFrame:
    """Measure what `WORDING_RULES` ask about each sentence."""
    sentence, question, key = sentences["sentence"], sentences["input"], sentences["key"]
    claim = keep_asserted(sentence, question, sentences["accepted"])
    expected, respelt, respelt_question = apply_together(
        respell_words, sentences["expected"], claim, question
    )
    wanted, said, asked, unedited, as_claimed = apply_together(
        fold_text, expected, respelt, question, sentence, claim
    )
    is_same = (_drop_spaces(said) == _drop_spaces(wanted)) & ~(said + wanted).str.contains(
        "[0-9] [0-9]"
    )
    is_same |= (unedited == key) & ~sentence.str.ends_with("?")
    has_phrase = has_words(said, wanted) | has_words(said, _drop_spaces(wanted))
    # In the expected value, digits after a word are no footnote.
    exact_only = key.str.contains(r"[a-z]{3}[0-9]")
    as_written = exact_only | (~has_phrase & (respelt != claim))
    has_phrase = apply_where(
        as_written, as_claimed, lambda some: has_words(some, key.filter(as_written)), has_phrase
    )
    rest = said.str.strip_prefix(wanted + " ")
    extends = (rest != said) & ~rest.str.contains(" ") & ~contains_each(asked, rest)
    is_list = sentence.str.contains(_WORD_LIST) & ~sentence.str.contains(_VERB_OR_LINK)
    is_list &= expected.str.contains(_WORD_LIST) & ~expected.str.contains(_VERB_OR_LINK)
    is_other_term = (
        (extends & sentence.str.contains(_ENDS_IN_PLAIN_WORD))
        | (has_phrase & sentence.str.contains(_JOINED_TERMS))
        | is_list
        | (exact_only & ~has_phrase)
        | ((said == asked) & (asked != ""))
    )
    extra_words = _count_words(said) - _count_words(wanted)
    # The first `WORDING_RULES` settle these without counting words.
    settled = null_as_false(has_phrase | is_same | is_other_term | sentences["is_cut_off"])
    compared = (set_null(texts, settled) for texts in (expected, respelt, respelt_question))
    return measure_overlap(*compared).with_columns(
        opens=sentences["opens"],
        is_cut_off=sentences["is_cut_off"],
        has_phrase=has_phrase | is_same,
        is_other_term=is_other_term & ~is_same,
        is_date=wanted.str.contains(_DATE),
        is_bare=extra_words <= 0,
        is_short=extra_words <= 3,
    )


def _count_words(words: pl.Series) -> pl.Series:
    return words.str.count_matches(" ", literal=True).cast(pl.Int32)


def _drop_spaces(words: pl.Series) -> pl.Series:
    return words.str.replace_all(" ", "", literal=True)
