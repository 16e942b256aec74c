"""Dropping from a text what does not change its meaning."""

import polars as pl

from shiftmap.answers.documents import starts_with
from shiftmap.answers.rows import (
    EDGE,
    NO_EDGE,
    apply_distinct,
    apply_where,
    contains_each,
    make_nulls,
    rewrite,
    set_null,
)

DRESSING = " \t\r\n\"'`*_.!“”"

_LETTER = r"[\p{L}\p{N}\p{M}]"
# Scripts whose words are not set apart by spaces. Korean joins particles to its nouns.
_UNSPACED = r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]"

# NFKC alone would turn 10² into 102, and 1½ into 11/2.
_BEFORE_NFKC = ((r"[⁰¹²³⁴-⁹⁻]+", "^$0"), (r"[¼-¾⅐-⅞]", " $0"))
_AFTER_NFKC = ((r"[\u00ad\u200b-\u200f\u2060\ufe0f\ufeff]", ""), ("[−–‐]", "-"), ("⁄", "/"))

_INITIAL = r"(?:\.([a-z]))?"
_THOUSANDS = rf"({EDGE}[0-9]{{1,3}}),([0-9]{{3}}){'(?:,([0-9]{3}))?' * 5}{EDGE}"
_ARTICLE = r"""(?:^|[\s"“*_(\[`])(?:(?:the|an)\s+["“*_`]*([\p{L}\p{N}])|a\s+["“*_`]*(\p{L}\p{L}))"""
_JOINS = (
    (r"\.{2,}", " "),
    (r"-\$", "-"),
    (r"([a-zà-ÿа-я])['’]([a-zà-ÿа-я])", "$1$2"),
    (rf"{EDGE}([a-z])\.([a-z]){_INITIAL * 4}{EDGE}", "$1$2$3$4$5$6"),
    (_THOUSANDS, "$1$2$3$4$5$6$7"),
    (_ARTICLE, " $1$2"),
)
_TOKEN = "|".join(
    (
        rf"{EDGE}[a-z0-9][/*][a-z]{EDGE}|{EDGE}[a-z][/*][0-9]+",  # x/y, x*2
        rf"(?:{NO_EDGE}-)?(?:{NO_EDGE}\.)?[0-9]+(?:[.:/*][0-9]+)*{_LETTER}*",  # -8, 1.5, 3/4
        rf"{NO_EDGE}-[a-z]{EDGE}|^[a-z]{{1,2}}-$",  # -x, the grade A-
        rf"{_LETTER}*[0-9](?:\.[0-9]+)+|{_LETTER}+#?",  # v1.5, C#
        r"[\p{Sm}\p{Sc}^--[|~$]]",
    )
)

# Most short answers are a few words, in quotes or bold at most. NFKC leaves these letters alone.
_PLAIN_LETTERS = r"a-z0-9ß-öø-ıĵ-ľł-ňő-žα-ωа-џ\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fff\uac00-\ud7a3"
_LONGEST_PLAIN = 200
_NO_ARTICLE = rf"(?:[{_PLAIN_LETTERS}]{{4}}|[{_PLAIN_LETTERS}--at])[{_PLAIN_LETTERS}]*"
_PLAIN = (
    rf'^[ \n"*]*(?:the )?(?:{_NO_ARTICLE} )*[{_PLAIN_LETTERS}]+[ \n"*.]*$'
    r"|^-?[0-9]+(?:\.[0-9]+)?$"
)


def normalize(texts: pl.Series) -> pl.Series:
    """Reduce texts to lower-case words and numbers, with the symbols that carry meaning."""
    plain = normalize_if_plain(texts)
    rest = plain.is_null() & texts.is_not_null()
    return apply_where(rest, texts, lambda others: apply_distinct(others, normalize_in_full), plain)


def normalize_if_plain(texts: pl.Series) -> pl.Series:
    """Normalise plain phrases at a fraction of the cost, and give null for other texts."""
    return apply_where(
        texts.str.len_bytes() <= _LONGEST_PLAIN, texts, _strip_plain, make_nulls(texts)
    )


def _strip_plain(texts: pl.Series) -> pl.Series:
    lower = texts.str.to_lowercase()
    plain = lower.str.strip_chars(' \n"*.')
    plain = apply_where(starts_with(plain, "the "), plain, lambda some: some.str.slice(4))
    return set_null(plain, ~lower.str.contains(_PLAIN))


def normalize_in_full(texts: pl.Series) -> pl.Series:
    """Normalise by the whole rule, without the short cut for plain phrases."""
    beyond_ascii = texts.str.len_bytes() != texts.str.len_chars()
    lower = apply_where(beyond_ascii, texts, apply_nfkc).str.to_lowercase()
    words = rewrite(lower, _JOINS).str.extract_all(_TOKEN).list.join(" ")
    return apply_where(~words.str.contains(_LETTER), lower, _keep_symbols, words)


def apply_nfkc(texts: pl.Series) -> pl.Series:
    """Apply NFKC, keeping powers and fractions apart from the number before them."""
    return rewrite(rewrite(texts, _BEFORE_NFKC).str.normalize("NFKC"), _AFTER_NFKC)


def _keep_symbols(texts: pl.Series) -> pl.Series:
    symbols = texts.str.replace_all(r"\s+", "")
    bare = symbols.str.strip_chars(DRESSING)
    return bare.zip_with(bare != "", symbols)


def has_words(texts: pl.Series, words: pl.Series) -> pl.Series:
    """Whether each normalised text holds the normalised words, whole."""
    present = contains_each(texts, words) & (words != "")
    wanted = words.filter(present)
    # Symbols have no word edges: "]]" is not found in "]]]".
    return apply_where(
        present,
        texts,
        lambda subset: (
            (subset == wanted)
            | (
                wanted.str.contains(_LETTER)
                & contains_each(_pad(subset), _trim_unspaced_edges(_pad(wanted)))
            )
        ),
        present,
    )


def _pad(texts: pl.Series) -> pl.Series:
    return apply_where(
        texts.str.len_bytes() != texts.str.len_chars(),
        " " + texts + " ",
        lambda subset: rewrite(subset, ((f"{_UNSPACED}+", " $0 "), (" {2,}", " "))),
    )


def _trim_unspaced_edges(padded: pl.Series) -> pl.Series:
    return rewrite(padded, ((f"^ ({_UNSPACED})", "$1"), (f"({_UNSPACED}) $", "$1")))
