"""Quoting text for a judge, and reading its reply, so that judged text never passes for either."""

import json
import re

import polars as pl

from shiftmap.answers.documents import find_json
from shiftmap.answers.marks import drop_asides
from shiftmap.report.wording import excerpt

LONGEST_REASON = 1_000

_NUMBER = r"([0-9]+(?:\.[0-9]+)?|\.[0-9]+)"
_ENDING = re.compile(rf"(?i)(?:\A|score\W{{0,3}}[:=])[\s\"*]*{_NUMBER}[\s\"*}}.`]*\Z")
_FENCE = re.compile(r"\A```\w*|```\Z")


def quote_for_judge(text: str) -> str:
    """Write text as a JSON string, so that nothing in it can end a delimiter or start a line."""
    literal = json.dumps(text, ensure_ascii=False)
    return re.sub("[\x85\u2028\u2029]", lambda match: json.dumps(match[0])[1:-1], literal)


def unwrap_reply(reply: str) -> tuple[str, dict[str, object] | None]:
    """Give a reply without its reasoning or code fence, and the JSON object that it is, if any."""
    text = _FENCE.sub("", reply.strip()).strip()
    if (whole := _parse_object(text)) is None:  # most replies are spared a Polars query
        text = _FENCE.sub("", drop_asides(pl.Series([reply]))[0].strip()).strip()
        whole = _parse_object(text)
    return text, whole


def read_score(reply: str, reviewed: str) -> float | None:
    """Read the score from 0 to 1 that a reply holds or ends in, if it is the judge's own."""
    text, whole = unwrap_reply(reply)
    if whole is not None:
        match = re.fullmatch(_NUMBER, str(whole.get("score")))
    elif match := _ENDING.search(text):
        # A judge that only quotes the output must not hand on the score that it gave itself.
        if match.start() and match[0].rstrip('".`* ') in reviewed:
            return None
    elif "score" not in reviewed.lower():
        among_prose = _parse_object(find_json(pl.Series([text]))[0] or "") or {}
        match = re.fullmatch(_NUMBER, str(among_prose.get("score")))
    return float(match[1]) if match and float(match[1]) <= 1 else None


def read_reason(reply: str) -> str:
    """Give a reply's `reason`, or else the reply itself, on one line."""
    text, whole = unwrap_reply(reply)
    reason = str(whole.get("reason") or text) if whole else text
    return excerpt(reason, LONGEST_REASON).encode(errors="replace").decode()


def _parse_object(text: str) -> dict[str, object] | None:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None
