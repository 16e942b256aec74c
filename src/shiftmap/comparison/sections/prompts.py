"""The section on how the versions' prompts differ."""

from collections.abc import Iterator

from shiftmap.comparison.findings import ComparisonFindings, PromptChange
from shiftmap.core.run import Provenance
from shiftmap.report.blocks import DOCUMENT, PAGE, TERMINAL, Block, Verbatim
from shiftmap.report.diff import diff_texts

_TITLES = {"system": "The system prompt changed", "prompt": "The prompt changed"}
# The most lines and characters: a terminal's report fits a screen, and a comment has a limit.
_ROOM = {TERMINAL: (10, 800), DOCUMENT: (80, 6000), PAGE: (2000, 200_000)}


def find_prompt_changes(a: Provenance, b: Provenance) -> list[PromptChange]:
    """Compare two runs' templates. Results that were made elsewhere have none on record."""
    if a.kind != b.kind or a.kind not in ("dataset", "scenario"):
        return []
    changes = []
    for part, unset in (("system", ""), ("prompt", "{input}")):
        old, new = (getattr(info, part) or unset for info in (a, b))
        if old != new:
            changes.append(PromptChange(part=part, a=old, b=new, diff=diff_texts(old, new)))
    return changes


def show_prompt_changes(result: ComparisonFindings) -> Iterator[Block]:
    for change in result.prompt_changes:
        for media, (lines, characters) in _ROOM.items():
            shown = "\n".join(change.diff[:characters].split("\n")[:lines])
            if shown != change.diff:
                shown += "\n@@ cut short: the JSON report has all of it @@"
            yield Verbatim(_TITLES[change.part], shown, diff=True, media=media)
