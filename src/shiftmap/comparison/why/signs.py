"""What an output can show that another lacks, each with its wording."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from shiftmap.answers.documents import is_json
from shiftmap.answers.kinds.cut_off import stops_early
from shiftmap.answers.traits import is_refusal, measure_traits
from shiftmap.comparison.discovery.languages import name_languages
from shiftmap.comparison.discovery.shared import UNSPACED
from shiftmap.core.schema import Flag
from shiftmap.report.wording import excerpt
from shiftmap.stats.tally import Booleans, Integers

_CALL_MISTAKES = {
    Flag.NO_CALL: "calls no tool",
    Flag.NEEDLESS_CALL: "calls a tool when none is wanted",
    Flag.WRONG_TOOL: "calls the wrong tool",
    Flag.MISSING_CALL: "leaves out a call",
    Flag.EXTRA_CALL: "makes an extra call",
    Flag.WRONG_ARGUMENT: "gets an argument wrong",
    Flag.INVALID_ARGUMENTS: "writes arguments that are not valid",
    Flag.WRONG_ORDER: "makes its calls in the wrong order",
}
_OPENS_JSON = r'^\s*(?:```\w*\s*)?(?:\[\s*)?\{\s*"'
_LIST = r"(?m)^[ \t]*(?:[-*•]|[0-9]{1,2}[.)]) +\S.*\n\s*(?:[-*•]|[0-9]{1,2}[.)]) +\S"
# Lengths are far apart at this ratio, unless both are a few words.
_LENGTH_RATIO, _LENGTH_GAP = 2, 30
# A stock phrase opens or closes an output, so the middle of a long one is not searched.
_END_CHARACTERS = 200
_FEWEST_WORDS = 3
# The word before a phrase and the word after it, if they are in the same sentence.
_BESIDE = (r"(?<!\S)\S*[^\s.!?] {}", r"{}(?<![.!?]) \S+")
_MOST_SEARCHED = 100
_WORD = rf"{UNSPACED}|[\p{{L}}\p{{M}}--{UNSPACED}]+"
_UNFAMILIAR_SHARE = 0.6
# A phrase is made longer for as long as it keeps this share of the outputs that have it.
_KEPT_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class OutputSign:
    """Something that outputs do, worded to follow a version's name, and the outputs that do it."""

    action: str
    in_a: Booleans
    in_b: Booleans
    # For an answer: how often each version gives it, in words, and how much more often B does.
    remark: str = ""
    rise: float = 0
    # Any two models differ in style. If the items that held up have this sign too, it is told only
    # where at least this share of the items that had something to lose regressed.
    least_regressed: float = 0.2


def list_failures(a: pl.DataFrame, b: pl.DataFrame, *, has_calls: bool) -> Iterator[OutputSign]:
    """Mark the outputs that give no answer or, for tools, make each mistake."""

    def mark(side: pl.DataFrame) -> dict[str, pl.Series]:
        outputs, flags = side["output"], side["flag"]
        traits = measure_traits(side.select("output", "finish"))
        cut_off = (flags == Flag.CUT_OFF.value) | (side["finish"].cast(pl.String) == "length")
        if has_calls:
            mistakes = {words: flags == flag.value for flag, words in _CALL_MISTAKES.items()}
            # Words that come with a call do not explain what is wrong with it.
            has_no_call = flags.is_null() | (flags == Flag.NO_CALL.value)
            return {
                "gives a blank output": flags == Flag.EMPTY.value,
                "refuses": traits["refused"] & has_no_call,
                "gets cut off": cut_off,
                **mistakes,
            }
        return {
            "gives a blank output": traits["empty"],
            "refuses": traits["refused"],
            "stops before its answer": cut_off | stops_early(outputs, outputs != ""),
        }

    return _pair_up(mark, a, b)


def find_language(a: pl.DataFrame, b: pl.DataFrame, regressed: Integers) -> Iterator[OutputSign]:
    """Find the language that B's regressed outputs are in, if it is not that of A's."""
    asked = a["input"].fill_null(b["input"]).fill_null("")
    if (
        _count_unfamiliar(b["output"][regressed], pl.concat([a["output"], asked]))
        < regressed.size / 5
    ):
        return
    of_b = name_languages(b["output"])
    # One of A's that is too short to tell is taken to be in its input's language, or in English.
    of_a = name_languages(a["output"]).fill_null(name_languages(asked)).fill_null("English")
    for name in of_b.set(of_a == of_b, None)[regressed].drop_nulls().mode().sort().head(1):
        yield replace(make_sign(f"writes in {name}", of_a == name, of_b == name), least_regressed=0)


def _count_unfamiliar(outputs: pl.Series, familiar: pl.Series) -> int:
    """Count the outputs that are mostly new words, as only those are worth a language model."""

    def split(texts: pl.Series) -> pl.Series:
        return texts.str.head(_END_CHARACTERS).str.to_lowercase().str.extract_all(_WORD)

    known = split(familiar).explode(empty_as_null=False).unique().implode()
    words = split(outputs.filter(~is_refusal(outputs)))
    new = words.list.eval(~pl.element().is_in(known)).list.sum()
    return int(((new >= _FEWEST_WORDS) & (new >= _UNFAMILIAR_SHARE * words.list.len())).sum())


def list_forms(a: pl.DataFrame, b: pl.DataFrame) -> Iterator[OutputSign]:
    """Mark the outputs in each format."""

    def mark(side: pl.DataFrame) -> dict[str, pl.Series]:
        outputs = side["output"]
        is_valid = is_json(outputs)
        is_fenced = outputs.str.contains("```", literal=True)
        return {
            "uses a code fence": is_fenced,
            "answers in JSON": is_valid | outputs.str.contains(_OPENS_JSON),
            "writes what is not valid JSON": ~is_valid,
            "leaves out the code fence": ~is_fenced,
            "writes a list": outputs.str.contains(_LIST),
        }

    return _pair_up(mark, a, b)


def list_vague_signs(a: pl.DataFrame, b: pl.DataFrame) -> Iterator[OutputSign]:
    """Mark what other signs would explain better: near misses, unread answers and length."""

    def mark(side: pl.DataFrame) -> dict[str, pl.Series]:
        own, other = (part["output"].str.len_chars() for part in (side, b if side is a else a))
        return {
            "has the right answer in the wrong format": side["flag"] == Flag.NEAR_MISS.value,
            "gives no answer that can be read": side["flag"] == Flag.UNREADABLE.value,
            "writes under half as much": (own * _LENGTH_RATIO < other)
            & (own + _LENGTH_GAP < other),
            "writes over twice as much": (own > other * _LENGTH_RATIO)
            & (own > other + _LENGTH_GAP),
        }

    return _pair_up(mark, a, b)


def _pair_up(
    mark: Callable[[pl.DataFrame], dict[str, pl.Series]], a: pl.DataFrame, b: pl.DataFrame
) -> Iterator[OutputSign]:
    of_a, of_b = mark(a), mark(b)
    return (make_sign(action, of_a[action], of_b[action]) for action in of_b)


def make_sign(action: str, in_a: pl.Series, in_b: pl.Series) -> OutputSign:
    a, b = (marks.fill_null(False).to_numpy() for marks in (in_a, in_b))
    return OutputSign(action, a, b)


def find_stock_phrase(
    a: pl.DataFrame, b: pl.DataFrame, regressed: Integers, others: Integers
) -> Iterator[OutputSign]:
    """Find the words that most set B's regressed outputs apart from A's and from its others."""
    texts = _pick_ends(b, regressed)
    lead = Counter(phrase for text in texts for phrase in _list_phrases(text))
    candidates = [phrase for phrase, times in lead.items() if 2 * times >= len(texts)]
    if not candidates:
        return
    rivals = _pick_ends(a, regressed), _pick_ends(b, others)

    def measure(phrase: str, among: Sequence[str]) -> float:
        return sum(phrase in text for text in among) / max(len(among), 1)

    def weigh(phrase: str) -> float:
        return lead[phrase] / len(texts) - max(measure(phrase, rival) for rival in rivals)

    phrase = max(sorted(candidates), key=weigh)
    least = _KEPT_SHARE * measure(phrase, texts)
    for beside in _BESIDE:
        while True:
            found = map(re.compile(beside.format(re.escape(phrase))).search, texts)
            longer = Counter(match[0] for match in found if match)
            best = max(sorted(longer), key=longer.__getitem__, default=None)
            if best is None or measure(best, texts) < least:
                break
            phrase = best
    pattern = r"\s+".join(map(pl.escape_regex, phrase.split()))
    in_a, in_b = (side["output"].str.contains(pattern) for side in (a, b))
    quoted = "…" * phrase[0].islower() + excerpt(phrase, 80)
    yield replace(make_sign(f'writes "{quoted}"', in_a, in_b), least_regressed=0.8)


def _pick_ends(side: pl.DataFrame, rows: Integers) -> list[str]:
    """Give a few of these outputs with single spaces: of a long one, a line for each end."""

    def pick(text: str) -> list[list[str]]:
        if len(text) <= 2 * _END_CHARACTERS:
            return [text.split()]
        return [text[:_END_CHARACTERS].split()[:-1], text[-_END_CHARACTERS:].split()[1:]]

    return ["\n".join(map(" ".join, pick(text))) for text in side["output"][rows[:_MOST_SEARCHED]]]


def _list_phrases(text: str) -> set[str]:
    return {
        " ".join(words[start : start + _FEWEST_WORDS])
        for words in map(str.split, text.splitlines())
        for start in range(len(words) - _FEWEST_WORDS + 1)
    }
