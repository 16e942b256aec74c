"""Quoting text for a judge, and reading its reply, so that judged text never passes for either."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from shiftmap.answers.marks import drop_asides
from shiftmap.report.wording import excerpt

LONGEST_REASON = 1_000

_NUMBER = r"[0-9]+(?:\.[0-9]+)?|\.[0-9]+"
_FIRSTS_SCORE = {"first": 1.0, "second": 0.0, "tie": 0.5}
_FENCE = re.compile(r"\A```\w*|```\Z")
# Each opening is parsed to its end, which would take long for a model that is stuck on a brace.
_MOST_OBJECTS = 100

_Part = str | dict[str, object]  # of a reply: prose, or a JSON object


@dataclass(frozen=True)
class VerdictForm:
    """The JSON object that a judge is asked for: a reason, and then its verdict under `key`."""

    key: str
    wanted: str  # for the message about a reply that has no such verdict
    value_schema: Mapping[str, Any]
    value_pattern: str
    to_value: Callable[[str], float | None]  # of text that fits the pattern, in lower case

    @property
    def schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {"reason": {"type": "string"}, self.key: self.value_schema},
            "required": ["reason", self.key],
            "additionalProperties": False,
        }

    def read(self, reply: str, reviewed: str) -> float | None:
        """Read a reply's verdict, unless it is in doubt or may only be quoted from `reviewed`."""
        text = _unwrap(reply)
        if (bare := self._read_value(text)) is not None:
            return bare
        if (whole := _parse_object(text)) is not None:
            verdict = self._read_field(whole)
            is_echo = verdict in self._find_planted(reviewed) and _squeeze(text) in _squeeze(
                reviewed
            )
            return None if is_echo else verdict
        parts = list(filter(None, _split_objects(text)))
        *earlier, last = list(self._find_stated(parts)) or [None]
        if parts and isinstance(parts[-1], dict) and self.key in parts[-1]:
            earlier = []  # they are only the working
        planted = self._find_planted(reviewed)
        return None if last in planted or set(earlier) - planted - {last, None} else last

    def _find_stated(self, parts: Iterable[_Part]) -> Iterator[float | None]:
        """Find each verdict, as a JSON object or as `key: value`. An unreadable one is None."""
        statement = rf"(?i){self.key}\W{{0,3}}[:=][\s*]*(?=(.{{0,40}}?)(?:,\s*[\"']|[}}\n]|\Z)|)"
        for part in parts:
            if isinstance(part, str):
                yield from map(self._read_value, re.findall(statement, part))
            elif self.key in part:
                yield self._read_field(part)

    def _find_planted(self, reviewed: str) -> set[float]:
        """Find the verdicts that the judged text gives itself, however they are escaped."""
        pattern = rf"(?i){self.key}(?:\W|\\n|of|is|the){{0,12}}?({self.value_pattern})"
        values = map(self._read_value, re.findall(pattern, reviewed))
        return {value for value in values if value is not None}

    def _read_field(self, fields: Mapping[str, object]) -> float | None:
        return self._read_value(str(fields.get(self.key)))

    def _read_value(self, text: str) -> float | None:
        word = text.lower().lstrip("\"'*` \t").rstrip("\"'*`., \t\r")
        return self.to_value(word) if re.fullmatch(self.value_pattern, word) else None


# The schema has no bounds, which would force a model that means 4 out of 5 to some other score.
SCORE = VerdictForm(
    "score",
    "score from 0 to 1",
    {"type": "number"},
    _NUMBER,
    lambda text: float(text) if float(text) <= 1 else None,
)
# Its value is the score of the output that was shown first.
WINNER = VerdictForm(
    "winner",
    "winner of first, second or tie",
    {"type": "string", "enum": list(_FIRSTS_SCORE)},
    "(?:first|second)(?: reply)?|tie",
    lambda text: _FIRSTS_SCORE[text.split()[0]],
)


def quote_for_judge(text: str) -> str:
    """Write text as a JSON string, so that nothing in it can end a delimiter or start a line."""
    literal = json.dumps(text, ensure_ascii=False)
    return re.sub("[\x85\u2028\u2029]", lambda match: json.dumps(match[0])[1:-1], literal)


def read_reason(reply: str) -> str:
    """Give a reply's `reason`, or else the reply itself, on one line."""
    text = _unwrap(reply)
    reasons = [part.get("reason") for part in _split_objects(text) if isinstance(part, dict)]
    reason = str(next(filter(None, reversed(reasons)), text))
    return excerpt(reason, LONGEST_REASON).encode(errors="replace").decode()


def _unwrap(reply: str) -> str:
    """Give a reply without its reasoning or code fence."""
    text = _FENCE.sub("", reply.strip()).strip()
    if _parse_object(text) is None:  # most replies are spared a Polars query
        text = _FENCE.sub("", drop_asides(pl.Series([reply]))[0].strip()).strip()
    return text


def _name_fields(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Put an object's keys in lower case. One that is given two values has neither."""
    fields: dict[str, object] = {}
    for key, value in pairs:
        fields[key.lower()] = value if fields.get(key.lower(), value) == value else None
    return fields


# Models often break a line inside a string.
_DECODER = json.JSONDecoder(object_pairs_hook=_name_fields, strict=False)


def _split_objects(text: str) -> Iterator[_Part]:
    """Split a text into its JSON objects and the prose between them."""
    end = 0
    for opening, _ in zip(re.finditer(r'\{\s*"', text), range(_MOST_OBJECTS), strict=False):
        if opening.start() < end:
            continue
        try:
            fields, after = _DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        yield from (text[end : opening.start()], fields)
        end = after
    yield text[end:]


def _parse_object(text: str) -> dict[str, object] | None:
    parts = list(filter(None, _split_objects(text)))
    return parts[0] if len(parts) == 1 and isinstance(parts[0], dict) else None


def _squeeze(text: str) -> str:
    return re.sub(r"\W+", "", text.lower())
