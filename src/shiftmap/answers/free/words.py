"""How much of an expected value a sentence holds, word by word."""

import polars as pl

from shiftmap.answers.free.claims import DECISIVE_WORDS
from shiftmap.answers.normalize import apply_nfkc
from shiftmap.answers.numbers.dates import spell_dates
from shiftmap.answers.numbers.words import NUMBER_WORD, spell_in_digits
from shiftmap.answers.prose import drop_accents
from shiftmap.answers.rows import (
    EDGE,
    apply_distinct,
    apply_where,
    contains_each,
    find_first_rows,
    null_as_false,
    rewrite,
    set_null,
    test_where,
)

PASSAGE_BYTES = 300
# Words that tell no two answers apart: English and other articles, prepositions, and titles.
_SMALL_WORDS = (
    "a an the of in on at to for by from with as into and or is are was were be been it its his"
    " her their that which who about around approximately during between de la le el von van der"
    " mr mrs ms dr sir jr president professor st s"
)
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_NUMBERS = {word: str(n) for n, word in enumerate(_ORDINALS.split(), start=1)}
_ANY_NUMBER = rf"[0-9]|^\P{{L}}*$|{NUMBER_WORD}|{'|'.join(_NUMBERS)}"
_SPELLINGS = (
    (r"([0-9]),([0-9]{3})", "$1$2"),
    (rf"([0-9])(?:st|nd|rd|th|:00){EDGE}", "$1"),
    (r"\b((?:1[0-9]|20))([0-9]{2})[-–]([0-9]{2})\b", "$1$2 $1$3"),
)
_TOKEN = r"[0-9]+(?:[.:/][0-9]+)*(?:s\b)?|\p{L}[\p{L}\p{M}0-9]*[+#]*|[,;:()]"
_ENDING = r"^(\p{L}{3,}?)(?:ies|es|s|e|y|ing|ed)$"
# In a sentence a long word counts by its opening. A lone one, such as hydrochloride, does not.
_OPENING_LETTERS = 9
# Text that was copied from a page loses spaces, and keeps the digits of its footnotes.
_GLUED = (
    (r"(\p{Ll}{2})(\p{Lu}|[0-9]{4})", "$1 $2"),
    (r"(\p{Ll}{3}|[”)])[0-9]{1,3}([.,]?(?:\s|$))|[⁰¹²³⁴-⁹]+([.,]|$)", "$1$2$3"),
    (r"((?:\p{Lu}\p{Ll}+|[0-9],| in) (?:1[0-9]|20)[0-9]{2})[1-9]{1,3}(\.?$)", "$1$2"),
)


def may_say(texts: pl.Series, keys: pl.Series) -> pl.Series:
    """Whether each text could share a word with its normalised key, by a cheap test."""
    lower = _fold_beyond_ascii(texts).str.to_lowercase().str.replace_many([".", "'", "’"], [""])
    is_passage = keys.str.len_bytes() > PASSAGE_BYTES  # too many words to look for one by one
    lists = drop_accents(set_null(keys, is_passage)).str.split(" ")
    words = lists.to_frame("word").with_row_index("row")
    words = words.explode("word", empty_as_null=True)
    length = (pl.col("word").str.len_chars().cast(pl.Int32) - 3).clip(3, 9)
    stems = words.select(pl.col("word").str.head(length)).to_series()
    # From several chunks, Polars would copy a text for each word.
    shared = words["row"].filter(contains_each(drop_accents(lower).rechunk()[words["row"]], stems))
    # A number may be written in words or in digits.
    return null_as_false(is_passage | keys.str.contains(_ANY_NUMBER)).scatter(shared, True)


def is_another_word(words: pl.Series, keys: pl.Series) -> pl.Series:
    """Whether each lone, folded word is surely none of the words of its normalised key."""
    keys = drop_accents(keys)
    openings = words.str.head(3)
    held = contains_each(keys, openings)
    opens_alike = test_where(
        held, keys, lambda some: contains_each(" " + some, " " + openings.filter(held))
    )

    def share_stem(alike: pl.Series) -> pl.Series:
        own_keys = keys.filter(opens_alike)
        stems = own_keys.str.split(" ").list.eval(_stem(pl.element()))
        is_shared = pl.select(pl.lit(stems).list.contains(_stem(pl.lit(alike)))).to_series()
        # A short word may be an abbreviation, and a long one the whole key without its spaces.
        return (
            is_shared | (alike.str.len_bytes() < 5) | (own_keys.str.replace_all(" ", "") == alike)
        )

    return ~(test_where(opens_alike, words, share_stem) | keys.str.contains(_ANY_NUMBER))


def _stem(word: pl.Expr) -> pl.Expr:
    return word.str.replace(_ENDING, "$1")


def _fold_beyond_ascii(texts: pl.Series) -> pl.Series:
    return apply_where(texts.str.contains(r"[^\x00-\x7fÀ-ÿ]"), texts, apply_nfkc)


def respell_words(texts: pl.Series) -> pl.Series:
    """Part glued words, drop footnote digits, and write dates and numbers in one way."""
    return spell_in_digits(spell_dates(_fold_beyond_ascii(rewrite(texts, _GLUED))))


def measure_overlap(expected: pl.Series, claims: pl.Series, questions: pl.Series) -> pl.DataFrame:
    """Compare each respelt expected value's words with its claim's. Small words do not count.

    `share` is the part of the words that the claim has, leaving out the question's. `has_last` is
    about the last word. `lacks_decisive` is true where a number or a word such as "not" is
    missing, and `has_rival` where another word of the same sort stands in a missing word's place.
    """
    # A question may be a long document, so it is split only for the first of its claims.
    firsts = find_first_rows(questions)
    questions = set_null(questions, ~firsts.is_first_distinct())
    wanted, said, of_questions = _split_words(expected, claims, questions)
    here, in_question = pl.col("id"), pl.struct(pl.lit(firsts).gather("row").alias("row"), "stem")
    asked = in_question.hash().is_in(of_questions["id"].implode())
    wanted = wanted.with_columns(found=here.is_in(said["id"].implode()), asked=asked)
    said = said.with_columns(other=~here.is_in(wanted["id"].implode()) & ~asked)
    # Meeting every use of a word with every other would take the square of a long text's size.
    outer_uses = _add_neighbours(wanted, "found").filter(
        here.is_first_distinct() | here.is_last_distinct()
    )
    meetings = outer_uses.join(
        _add_neighbours(said, "other").filter(pl.col("sort") != "small"), on="id", suffix="_said"
    )
    clashes = meetings.group_by("row", "id").agg(
        rival=(_is_rival("before") | _is_rival("after")).all()
    )
    rivals = clashes.filter("rival")["row"].implode()

    found, sort = pl.col("found"), pl.col("sort")
    is_own = ~pl.col("asked")
    is_decisive = (sort == "number") | pl.col("word").is_in(DECISIVE_WORDS)
    measured = (
        wanted.filter(sort != "small", (pl.col("word").str.len_chars() > 1) | is_decisive)
        .group_by("row")
        .agg(
            share=found.filter(is_own).mean(),
            has_last=found.last(),
            lacks_decisive=(is_decisive & ~found & is_own).any(),
            is_name=(sort == "name").all(),
            has_number=(sort == "number").any(),
            size=pl.len(),
        )
        .with_columns(has_rival=pl.col("row").is_in(rivals))
    )
    rows = pl.DataFrame({"row": pl.int_range(len(claims), dtype=pl.UInt32, eager=True)})
    return rows.join(measured, on="row", how="left", maintain_order="left").drop("row")


def _split_words(*columns: pl.Series) -> list[pl.DataFrame]:
    """Give a row for each word: its text's `row`, its `sort`, and an `id` for that row and stem."""
    size, texts = len(columns[0]), pl.concat(columns)
    lists = apply_distinct(texts, lambda some: rewrite(some, _SPELLINGS)).str.extract_all(_TOKEN)
    tokens = lists.to_frame("token").with_row_index("place")
    tokens = tokens.explode("token", empty_as_null=True).drop_nulls()
    words = apply_distinct(tokens["token"], _describe_tokens)
    words = words.with_columns(row=tokens["place"] % size)
    words = words.select("row", "word", "stem", "sort", id=pl.struct("row", "stem").hash())
    column_of_word = tokens["place"] // size
    return [words.filter(column_of_word == column) for column in range(len(columns))]


def _describe_tokens(tokens: pl.Series) -> pl.DataFrame:
    token, word = pl.col("token"), pl.col("word")
    words = drop_accents(tokens.str.to_lowercase()).replace(_NUMBERS)
    sort = (
        pl.when(word.is_in(_SMALL_WORDS.split()) | word.str.contains("^[,;:()]"))
        .then(pl.lit("small"))
        .when(word.str.contains("^[0-9]"))
        .then(pl.lit("number"))
        .when(token.str.contains(r"^\p{Lu}"))
        .then(pl.lit("name"))
        .otherwise(pl.lit("plain"))
    )
    stem = pl.col("stem")
    is_latin = stem.str.contains(r"^\p{Latin}+$")
    opening = pl.when(is_latin).then(stem.str.head(_OPENING_LETTERS)).otherwise(stem)
    described = pl.DataFrame({"token": tokens, "word": words}).with_columns(stem=_stem(word))
    return described.select(word, stem=opening, sort=sort)


def _add_neighbours(words: pl.DataFrame, flag: str) -> pl.DataFrame:
    row = pl.col("row")
    return words.with_columns(
        pl.when(row == row.shift(step)).then(pl.col(name).shift(step)).alias(f"{name}_{side}")
        for side, step in (("before", 1), ("after", -1))
        for name in ("word", "sort", flag)
    )


def _is_rival(side: str) -> pl.Expr:
    """Whether the claim's word on this side of a shared word replaces the expected one."""
    missing, given = pl.col(f"word_{side}"), pl.col(f"word_{side}_said")
    sort, given_sort = pl.col(f"sort_{side}"), pl.col(f"sort_{side}_said")
    # W. and Will may stand for William, but 1 does not stand for 14.
    is_short_form = missing.str.starts_with(given.str.head(3))
    is_short_form |= given.str.starts_with(missing.str.head(3))
    is_short_form &= sort != "number"
    # The first word of a text has a capital whether or not it is a name.
    is_alike = (sort == given_sort) | ((sort == "plain") & (given_sort == "name"))
    is_alike |= (sort == "name") & (given_sort == "plain") & (pl.col("sort") == "plain")
    replaced = ~pl.col(f"found_{side}") & pl.col(f"other_{side}") & (sort != "small")
    return (replaced & is_alike & ~is_short_form).fill_null(False)
