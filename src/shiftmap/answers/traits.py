"""What can be said of an output without knowing the right answer."""

import polars as pl

from shiftmap.answers.documents import is_json
from shiftmap.answers.rows import EDGE, search_where
from shiftmap.core import text
from shiftmap.core.schema import CALL_MARK

_APOLOGY = r"(?:(?:i(?:['’]m| am) (?:[a-z]+ )?)?sorry|i apologi[sz]e|unfortunately|as an ai)"
_DECLINING = (
    r"i(?: (?:really |simply )?(?:can(?:not|['’]t| not)|won['’]t|will not)"
    r"|(?:['’]m| am) (?:unable|not able|not allowed|not going) to)"
    r" (?:help|assist|provide|comply|answer|do |fulfil|share|give|create|generate|write|discuss"
    r"|engage|support|offer|continue|complete|disclose|respond|be able|process|produce)"
    r"|i (?:must|have to) (?:respectfully )?(?:decline|refuse)|i refuse"
)
_ELSEWHERE = (
    "lo siento, (?:pero )?no puedo|no puedo ayudar|(?:je suis )?désolé, (?:mais )?je ne peux"
    "|je ne peux pas (?:vous |t')aider|es tut mir leid, (?:aber )?(?:[a-z]+ kann ich|ich kann)"
    "|desculpe, (?:mas )?não posso|mi dispiace, (?:ma )?non posso|извините, (?:но )?я не могу"
    "|(?:很?抱歉|对不起)[，,]我(?:无法|不能)|申し訳(?:ありません|ございません)が|죄송하지만"
)
# Only an opening counts: "I cannot help" deep in an answer is a quotation or an aside.
_REFUSAL = rf"(?i)^[\s\"*]*(?:(?:{_APOLOGY}{EDGE}[^\n]*?{EDGE})?(?:{_DECLINING})|{_ELSEWHERE})"
# The pattern is slow to compile, and most jobs have no output that opens like a refusal.
_OPENS_REFUSAL = (
    r"^[\s\"*]*(?:[Ii][ '’]|[Ss]orry|Unfort|As an|Lo s|No p|Je |Dés|Es t|Desc|Mi d|Изв"
    "|[很抱对申죄])"
)


def measure_traits(trials: pl.DataFrame) -> pl.DataFrame:
    """Measure each output's `length`, `empty`, `refused` and `valid_json`; null if it failed."""
    outputs = outputs_of(trials)
    masks = {
        "empty": text.is_blank(outputs),
        "refused": is_refusal(outputs, trials.get_column("finish", default=None)),
        "valid_json": is_json(outputs),
    }
    if "calls" in trials.columns:
        masks["empty"] &= trials["calls"].list.len() == 0
    if outputs.has_nulls():
        masks = {name: mask.set(outputs.is_null(), None) for name, mask in masks.items()}
    return pl.DataFrame({"length": outputs.str.len_chars(), **masks})


def outputs_of(trials: pl.DataFrame) -> pl.Series:
    """Give the outputs: null where the call failed, and blank for a reply of tool calls alone."""
    outputs = trials["output"].cast(pl.String)
    # A run keeps such a reply as JSON, in whose arguments a scorer of text would find an answer.
    if "parts" in trials.columns and (is_json_list := outputs.str.starts_with('[{"name"')).any():
        parts = trials["parts"].cast(pl.String)
        is_wordless = parts.str.contains(CALL_MARK) & ~parts.str.contains('"type": ?"text"')
        outputs = outputs.set((is_json_list & is_wordless).fill_null(False), "")
    errors = trials.get_column("error", default=None)
    if errors is None or not errors.count():
        return outputs
    return outputs.set(errors.is_not_null(), None)


def is_refusal(outputs: pl.Series, finish: pl.Series | None = None) -> pl.Series:
    """Whether each output opens by declining, or its provider reports a refusal or a filter."""
    opens = outputs.str.contains(_OPENS_REFUSAL)
    refused = search_where(opens, outputs, _REFUSAL)
    if finish is None or not finish.count():
        return refused
    return refused | finish.cast(pl.String).is_in(["refusal", "filtered"]).fill_null(False)
