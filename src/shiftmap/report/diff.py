"""How one text differs from another, as lines that start with `-`, `+` or a space."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

_CONTEXT_LINES, _CONTEXT_WORDS = 2, 8
# In a shorter line the change is easy to see, and the whole line is easier to read.
_LONG_LINE = 80
# A passage that keeps a smaller share of its words was rewritten, and pieces would only confuse.
_LEAST_SHARE_KEPT = 0.6
# Matching takes time that grows with the square of this.
_MOST_WORDS = 3000


def diff_texts(old: str, new: str) -> str:
    """Give a unified diff, in which a long line with small changes is split at the changed words.

    Every line of either text gets a prefix, so nothing in a text can pass for a marker.
    """
    before, after = (text.split("\n") if text else [] for text in (old, new))
    lines: list[str] = []
    for hunk in SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT_LINES):
        if lines:
            lines.append(f"@@ line {hunk[0][3] + 1} @@")
        for action, old_start, old_end, start, end in hunk:
            removed, added = before[old_start:old_end], after[start:end]
            if action == "equal":
                lines += [f" {_shorten(line)}" for line in added]
            else:
                lines += _diff_passage(removed, added, start + 1)
    return "\n".join(lines)


def _diff_passage(removed: Sequence[str], added: Sequence[str], line: int) -> Iterator[str]:
    old, new = (" ".join(lines).split() for lines in (removed, added))
    if old and old == new:
        yield f"@@ line {line}: only white space differs @@"
    elif max(map(len, [*removed, *added])) > _LONG_LINE and len(old + new) <= 2 * _MOST_WORDS:
        matcher = SequenceMatcher(None, old, new, autojunk=False)
        if matcher.ratio() >= _LEAST_SHARE_KEPT:
            yield f"@@ line {line}, word by word @@"
            for action, old_start, old_end, start, end in matcher.get_opcodes():
                gone, come = " ".join(old[old_start:old_end]), " ".join(new[start:end])
                if action == "equal":
                    yield f" {_shorten(come)}"
                else:
                    yield from (sign + text for sign, text in (("-", gone), ("+", come)) if text)
            return
    yield from (f"-{text}" for text in removed)
    yield from (f"+{text}" for text in added)


def _shorten(unchanged: str) -> str:
    words = unchanged.split()
    if len(words) <= 3 * _CONTEXT_WORDS:
        return unchanged
    return " ".join([*words[:_CONTEXT_WORDS], "…", *words[-_CONTEXT_WORDS:]])
