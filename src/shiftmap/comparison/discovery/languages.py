"""Naming the language of texts. The model takes half a second to load, so ask only on a hint."""

from functools import cache
from typing import Any

import numpy as np
import polars as pl

from shiftmap.comparison.discovery.phrases import InputTokens
from shiftmap.comparison.discovery.shared import GroupRule
from shiftmap.core.direction import word_set
from shiftmap.stats.tally import Booleans

# The model knows more, but takes short texts in these for their rarer relatives.
_CODES_AND_NAMES = (
    "am:Amharic ar:Arabic bg:Bulgarian bn:Bengali ca:Catalan cs:Czech da:Danish de:German"
    " el:Greek en:English es:Spanish et:Estonian fa:Persian fi:Finnish fr:French he:Hebrew"
    " hi:Hindi hr:Croatian hu:Hungarian id:Indonesian it:Italian ja:Japanese ko:Korean"
    " lt:Lithuanian lv:Latvian mr:Marathi nl:Dutch no:Norwegian pl:Polish pt:Portuguese"
    " ro:Romanian ru:Russian sk:Slovak sl:Slovenian sr:Serbian sv:Swedish sw:Swahili ta:Tamil"
    " te:Telugu th:Thai tl:Tagalog tr:Turkish uk:Ukrainian ur:Urdu vi:Vietnamese zh:Chinese"
)
_LANGUAGES = dict(pair.split(":") for pair in _CODES_AND_NAMES.split())
_CHARACTERS_READ = 300
_TEMPLATE_SHARE = 0.95  # a word that this many inputs have is the prompt's
# No other language has these, so they tell English without the model.
_ENGLISH_WORDS = word_set("the and that this these with what which where you from have there")
_LEAST_SPEAKING = 0.7  # the share of a group that must be in its language


def name_languages(texts: pl.Series, least_confidence: float = 0.5) -> pl.Series:
    """Name each text's language, such as "German"; null where that is less than sure."""
    starts = texts.str.head(_CHARACTERS_READ)
    guesses = {text: _load_model().classify(text) for text in starts.drop_nulls().unique()}
    names = {text: code for text, (code, sure) in guesses.items() if sure >= least_confidence}
    return pl.Series([_LANGUAGES.get(names.get(text, "")) for text in starts], dtype=pl.String)


def find_language(
    inputs: pl.Series, tokens: InputTokens, marks: Booleans
) -> tuple[GroupRule, Booleans] | None:
    """Give the rule and the marks of the language that sets some inputs apart, if one does."""
    inside, outside = tokens.words.total(marks), tokens.words.total(~marks)
    is_word = tokens.vocabulary.str.contains(r"^\p{L}").to_numpy()
    in_template = is_word & (inside >= _TEMPLATE_SHARE * marks.sum())
    in_template &= outside >= _TEMPLATE_SHARE * (~marks).sum()
    # Inputs in another language lack the commonest words of the rest.
    commonest = np.argsort(-outside * (is_word & ~in_template), kind="stable")[:10]
    usual = outside[commonest] * marks.sum() / (~marks).sum()
    if usual[inside[commonest] < usual / 5].sum() < max(4, usual.sum() / 3):
        return None
    is_english = tokens.vocabulary.is_in(_ENGLISH_WORDS).to_numpy() & ~in_template
    in_english = np.bincount(tokens.rows, is_english[tokens.codes], tokens.inputs) > 0
    if min(in_english[marks].mean(), in_english[~marks].mean()) > _LEAST_SPEAKING:
        return None
    template = "|".join(map(pl.escape_regex, tokens.vocabulary.filter(in_template)[:300]))

    def name(texts: pl.Series) -> pl.Series:
        own = texts.str.replace_all(rf"(?i)\b(?:{template})\b\W*", "") if template else texts
        return name_languages(own, least_confidence=0)

    names = name(inputs)
    language = names.filter(marks).mode().sort()[0]
    speaks = (names == language).fill_null(False).to_numpy() if language else marks & False
    is_prose = name_languages(inputs.filter(marks & speaks)).count() >= marks.sum() / 4
    if not is_prose or speaks[marks].mean() < _LEAST_SPEAKING or speaks[~marks].mean() > 0.5:
        return None
    description = f"inputs in {language}"
    return GroupRule(description, "language", lambda own: name(own["input"]) == language), speaks


@cache
def _load_model() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    model = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    model.set_languages([*_LANGUAGES, "zxx"])  # the last is for what is no language
    return model
