"""A report as structured content that a model can afford to read, with its summary first."""

import json
from typing import Any

from shiftmap.report.blocks import TERMINAL, Headline, Note
from shiftmap.report.report import Report
from shiftmap.report.wording import excerpt

# About 2,000 tokens.
MOST_CHARACTERS = 8_000
# The most entries in a list and characters in an item's text, tried in turn until the whole fits.
_CUTS = ((20, 400), (8, 240), (3, 160), (1, 100))
# In any other list the entries that matter come first. In these, a verdict may stand last.
_KEPT_WHOLE = {"comparisons", "scores", "scorecards", "axes", "assertions", "runs", "warnings"}
_ITEM_TEXT = {"input", "expected", "output", "outputA", "outputB", "answerA", "answerB", "system"}


def digest_report(report: Report, *, in_full: bool = False) -> dict[str, Any]:
    """Give the report's JSON, with long lists and texts cut. `omitted` counts what lists lost."""
    said = (block for block in report.blocks() if isinstance(block, Headline | Note))
    summary = " ".join(block.text for block in said if block.media & TERMINAL)
    whole = digest = report.to_dict()
    omitted: dict[str, int] = {}
    for entries, characters in () if in_full else _CUTS:
        if len(json.dumps(digest, ensure_ascii=False)) + len(summary) <= MOST_CHARACTERS:
            break
        omitted = {}
        digest = _cut(whole, "", entries, characters, omitted)
    digest = {key: value for key, value in digest.items() if key != "summary"}
    head = {"summary": summary or report.render("text").partition("\n")[0]}
    return head | digest | ({"omitted": omitted} if omitted else {})


def shorten_text(text: str, width: int) -> str:
    """Cut the middle out of a long text: the question starts an output, and the answer ends it."""
    return text if len(text) <= width else f"{excerpt(text, width // 2)} {text[-(width // 2) :]}"


def _cut(value: Any, key: str, entries: int, characters: int, omitted: dict[str, int]) -> Any:
    if isinstance(value, dict):
        return {name: _cut(value[name], name, entries, characters, omitted) for name in value}
    if isinstance(value, list):
        is_interval = len(value) == 2 and isinstance(value[0], int | float)
        if len(value) > entries and not is_interval and key not in _KEPT_WHOLE:
            omitted[key] = omitted.get(key, 0) + len(value) - entries
            value = value[:entries]
        return [_cut(entry, key, entries, characters, omitted) for entry in value]
    is_text = isinstance(value, str) and key in _ITEM_TEXT
    return shorten_text(value, characters) if is_text else value
