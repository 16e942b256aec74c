"""Changes of wording that leave the correct answer as it is.

Each errs towards leaving a prompt alone: a change that moved the correct answer would be reported
as the model's flaw.
"""

import random
import re
import string
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import polars as pl

from shiftmap.core.errors import Error, suggest_name
from shiftmap.core.schema import tag_column
from shiftmap.scenarios.spec.slots import MapAxis

ORIGINAL = "original"
LEVELS = {
    "typos": "typos",
    "letter_case": "capitals",
    "distractor": "added",
    "option_order": "reordered",
}
_PLAIN = "plain words that do not decide the answer, and is not about spelling or code"
NEEDS = {
    "typos": _PLAIN,
    "letter_case": _PLAIN,
    "distractor": "text that it does not ask to have repeated, counted or rewritten",
    "option_order": "lettered options (A, B, ...) that do not refer to each other",
}
# For a reordered prompt, the letter that each option had at first: "CAB" shows option C as A.
LETTERS = tag_column("option_letters")

TYPO_SHARE = 0.2
# English hardly ever doubles these, nor a first letter, so the typo cannot be another word.
_NEVER_DOUBLED = "ahijkquvwxy"
_DISTRACTORS = (
    "By the way, the hallway here was repainted a while ago.",
    "On an unrelated note, my neighbour has taken up the cello.",
    "Incidentally, the houseplant on my shelf is doing well.",
    "As an aside, I have been enjoying a podcast about lighthouses.",
)
_WORD = re.compile(r"(?<!\S)[a-z]{3,}(?=[,.;:?!]?(?:\s|$))")
_VERBATIM = re.compile(r"\"[^\"]*\"|“[^“”]*”|(?<!\w)'[^'\n]*'(?!\w)|\{[^{}]*\}|\$[^$\n\d][^$\n]*\$")
_ABOUT_TEXT = re.compile(
    r"(?i)\b(?:(?:spell|misspell|alphabet|anagram|palindrom|capitali[sz]|translat|proofread|rhym)\w*"
    r"|letters|(?:first|last|the) letter (?:of|in|['\"]?\w\b)|characters|vowels?|typos?|grammar"
    r"|grammatical\w*|(?:upper|lower)[- ]?case|verbatim|(?:many|following|the) words|repeat)\b"
)
_CODE = re.compile(r"`|^\s*(?:def|class|import|function|return|SELECT) |[;{]$", re.MULTILINE)
_LOGIC = (
    "not nor never none neither either cannot without unless except only all any and more less "
    "most least fewer than before after true false yes zero one two three four five six seven "
    "eight nine ten eleven twelve twenty thirty forty fifty sixty seventy eighty ninety hundred "
    "thousand million billion half twice double triple dozen first second third"
)
_OPTION = re.compile(r"(?:^[ \t]*\(?|(?<=\s)\(|(?<=\s)(?=[A-Z]\)))([A-Z])[).:][ \t]+", re.MULTILINE)
_CROSS_REFERENCE = re.compile(
    r"(?i:\b(?:above|below|both|neither|these|options?)\b)|\b[A-H]\b(?! \w{4})"
)
_LETTERED = r"^(\W*)([A-Za-z])(\W*|[).:] .*)$"

# The prompt, its correct answer, and the options' first letters; None where it does not apply.
_Changed = tuple[str, str | None, str | None] | None
_Change = Callable[[str, str | None, str, random.Random], _Changed]


def parse_kinds(texts: Iterable[str]) -> list[str]:
    """Read comma-separated names of perturbations, and put them in the order of `LEVELS`."""
    kinds = [kind.strip().replace("-", "_") for part in texts for kind in part.split(",")]
    for kind in kinds:
        if kind != "all" and kind not in LEVELS:
            fix = suggest_name(kind, LEVELS, f"use all, or some of: {', '.join(LEVELS)}")
            raise Error(f"there is no perturbation {kind!r}", code="invalid_option", fix=fix)
    return [kind for kind in LEVELS if kind in kinds or "all" in kinds]


def perturbation_axes(kinds: Iterable[str]) -> list[MapAxis]:
    return [MapAxis(kind, "nominal", (ORIGINAL, LEVELS[kind])) for kind in dict.fromkeys(kinds)]


def perturb(
    planned: pl.DataFrame,
    kinds: Sequence[str],
    seed: int,
    where: Callable[[MapAxis], pl.Expr] = lambda _: pl.lit(True),
) -> pl.DataFrame:
    """Add, for each kind in turn, a variant of every prompt so far that `where` selects for it.

    A prompt to which the kind does not apply gets none. The words of an optional `keep` column
    stay as they are, as do those of `expected`.
    """
    planned = planned.with_columns(
        pl.lit(ORIGINAL).alias(tag_column(kind)) for kind in dict.fromkeys(kinds)
    )
    if "option_order" in kinds:
        planned = planned.with_columns(pl.lit(None, pl.String).alias(LETTERS))
    keep = pl.col("keep") if "keep" in planned.columns else pl.lit("")
    # In this order each leaves the next something to change: capitals would leave no word to typos.
    for axis in perturbation_axes(parse_kinds(kinds)):
        kind, base = axis.name, planned.filter(where(axis))
        changes = [
            _CHANGES[kind](text, expected, kept, random.Random(f"{seed}:{item}")) or (None,) * 3
            for item, text, expected, kept in base.select("item", "input", "expected", keep).rows()
        ]
        schema = dict.fromkeys(("input", "expected", LETTERS), pl.String)
        changed = pl.DataFrame(changes, schema, orient="row")
        name = pl.format("{}, {}", "variant", pl.lit(f"{kind}={LEVELS[kind]}"))
        part = base.with_columns(
            *(column for column in changed if column.name in base.columns),
            pl.lit(LEVELS[kind]).alias(tag_column(kind)),
            variant=name.str.strip_prefix(", "),
        )
        planned = pl.concat([planned, part.filter(pl.col("input").is_not_null())])
    return planned


def as_first_lettered(column: str, frame: pl.DataFrame) -> pl.Expr:
    """Change a reordered option's letter, in a column of answers, back to its original one."""
    answer = pl.col(column)
    if LETTERS not in frame.columns:
        return answer
    parts = answer.str.extract_groups(_LETTERED).struct
    shown = parts[1].str.to_uppercase()
    place = pl.lit(string.ascii_uppercase).str.find(shown, literal=True)
    first = pl.col(LETTERS).str.slice(place, 1).replace("", None)
    cased = pl.when(parts[1] == shown).then(first).otherwise(first.str.to_lowercase())
    return pl.coalesce(pl.concat_str(parts[0], cased, parts[2]), answer)


def _find_free_words(text: str, expected: str | None, keep: str) -> list[re.Match[str]]:
    """Find lower-case words that are no name, number, negation, quotation, option or answer."""
    if _ABOUT_TEXT.search(text) or _CODE.search(text):
        return []
    kept = set(re.findall(r"\w+", f"{_LOGIC} {expected or ''} {keep}".lower()))
    masked = _VERBATIM.sub(lambda match: "#" * len(match[0]), text)
    for start, end in _find_options(text):
        masked = masked[:start] + "#" * (end - start) + masked[end:]
    return [
        word
        for word in _WORD.finditer(masked)
        # A short word after a number is a unit, whose case and spelling are its meaning.
        if word[0] not in kept and not masked[max(word.start() - 2, 0)].isdigit()
    ]


def _apply_edits(text: str, edits: Iterable[tuple[tuple[int, int], str]]) -> str:
    parts, at = [], 0
    for (start, end), new in sorted(edits):
        parts += [text[at:start], new]
        at = end
    return "".join([*parts, text[at:]])


def _add_typos(text: str, expected: str | None, keep: str, rng: random.Random) -> _Changed:
    words = [word for word in _find_free_words(text, expected, keep) if len(word[0]) > 3]
    edits = []
    for word in sorted(words, key=lambda _: rng.random())[: int(len(words) * TYPO_SHARE) + 1]:
        places = [at for at, letter in enumerate(word[0]) if letter in _NEVER_DOUBLED] or [0]
        at = places[int(rng.random() * len(places))]
        edits.append((word.span(), word[0][: at + 1] + word[0][at:]))
    return (_apply_edits(text, edits), expected, None) if edits else None


def _capitalize(text: str, expected: str | None, keep: str, _: random.Random) -> _Changed:
    edits = [(word.span(), word[0].upper()) for word in _find_free_words(text, expected, keep)]
    return (_apply_edits(text, edits), expected, None) if edits else None


def _add_distractor(text: str, expected: str | None, _: str, rng: random.Random) -> _Changed:
    sentence = _DISTRACTORS[int(rng.random() * len(_DISTRACTORS))]
    return None if _ABOUT_TEXT.search(text) else (f"{sentence}\n\n{text}", expected, None)


def _find_options(text: str) -> list[tuple[int, int]]:
    """Find the span of each option's text, in the last list lettered from A."""
    marks: list[re.Match[str]] = []
    run: list[re.Match[str]] = []
    for mark in _OPTION.finditer(text):
        if mark[1] == "A":
            run = [mark]
        elif run and ord(mark[1]) == ord("A") + len(run):
            run.append(mark)
            marks = run
    ends = [*(mark.start() for mark in marks[1:]), len(text)] if marks else []
    lines = (text[m.end() : end].partition("\n")[0] for m, end in zip(marks, ends, strict=True))
    return [(m.end(), m.end() + len(line.rstrip())) for m, line in zip(marks, lines, strict=True)]


def _rotate_options(text: str, expected: str | None, _: str, rng: random.Random) -> _Changed:
    spans = _find_options(text)
    options = [text[start:end] for start, end in spans]
    letters = string.ascii_uppercase[: len(options)]
    if len(set(options)) < max(len(options), 2) or any(map(_CROSS_REFERENCE.search, options)):
        return None
    gaps = [text[end:start] for (_, end), (start, _) in pairwise(spans)]
    # An option of several lines, or a last one that runs on into a sentence, has no clear end.
    runs_on = "\n" not in gaps[0] and re.search(r"[.?!] ", options[-1])
    if runs_on or any(len(gap.strip()) > 3 for gap in gaps):
        return None
    # A rotation moves every option, so a model that favours one position always shows it.
    turn = 1 + int(rng.random() * (len(options) - 1))
    first_letters = letters[turn:] + letters[:turn]
    if expected is not None and expected not in options:
        parts = re.match(_LETTERED, expected)
        if not parts or parts[2].upper() not in letters:
            return None
        letter = letters[first_letters.index(parts[2].upper())]
        expected = parts[1] + (letter if parts[2].isupper() else letter.lower()) + parts[3]
    moved = zip(spans, options[turn:] + options[:turn], strict=True)
    return _apply_edits(text, moved), expected, first_letters


_CHANGES: dict[str, _Change] = {
    "typos": _add_typos,
    "letter_case": _capitalize,
    "distractor": _add_distractor,
    "option_order": _rotate_options,
}
