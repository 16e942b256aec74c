"""How numbers are written, in every report."""

import math
import re
import sys
from collections.abc import Sequence
from datetime import datetime
from os.path import commonprefix

# An exact p-value can be far below what a float holds. It is then given as this, never as 0.
SMALLEST_P = sys.float_info.min


def percent(share: float | None, digits: int = 1) -> str:
    """Write a share as a percentage, or "n/a" for None."""
    if share is None:
        return "n/a"
    text = f"{100 * share:.{digits}f}"
    step = 10.0**-digits
    # Rounding must not turn "nearly all" into "all", or "a few" into "none".
    if float(text) == 100 and share < 1 - 1e-12:
        return f">{100 - step:.{digits}f}%"
    if float(text) == 0 and share > 1e-12:
        return f"<{step:.{digits}f}%"
    return f"{text}%"


def signed(value: float, digits: int = 1) -> str:
    """Write a number with its sign, adding digits if these would round a real change to zero."""
    if abs(value) < 1e-12:
        return f"{0:.{digits}f}"
    needed = math.ceil(-math.log10(abs(value)))
    return f"{value:+.{max(digits, needed) if round(value, digits) == 0 else digits}f}"


def points(change: float) -> str:
    """Write a change in a share as signed percentage points."""
    return signed(100 * change)


def number(value: float) -> str:
    """Write three significant digits, without an exponent at everyday sizes."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def p_value(p: float) -> str:
    # Above SMALLEST_P, since a correction multiplies that floor.
    return "p < 1e-300" if p < 1e-300 else f"p = {p:.2g}"


def count(amount: int, noun: str, plural: str | None = None) -> str:
    """Write an amount with its noun, such as "1 item" or "1,200 items"."""
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    if amount == 0 or amount >= 0.1:
        return f"${amount:,.2f}"
    return f"${amount:.{1 - math.floor(math.log10(amount))}f}"


def excerpt(text: str, width: int) -> str:
    """Give the start of a text, on one line."""
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def excerpt_pair(first: str, second: str, width: int) -> list[str]:
    """Shorten two texts to a line each, keeping the places where they first and last differ."""
    lines = [" ".join(text.split()) for text in (first, second)]
    if lines[0] == lines[1]:
        lines = [text.replace("\n", "↵") for text in (first, second)]
    if lines[0] == lines[1] or max(map(len, lines)) <= width:
        return [line if len(line) <= width else line[: width - 1] + "…" for line in lines]
    context = width // 5
    start = max(_count_shared(*lines) - context, 0)
    if start:  # at a word, if the context has the start of one
        start = max(start, lines[0].find(" ", start, start + context) + 1)
    lines = [line[start:] for line in lines]
    end = max(_count_shared(*(line[::-1] for line in lines)) - context, 0)
    kept = ("…" * bool(start) + line[: len(line) - end] + "…" * bool(end) for line in lines)
    half = (width - 1) // 2
    return [line if len(line) <= width else f"{line[:half]}…{line[-half:]}" for line in kept]


def _count_shared(first: str, second: str) -> int:
    return len(commonprefix([first, second]))  # noqa: RUF071


def shorten_names(names: Sequence[str], width: int) -> dict[str, str]:
    """Shorten each name. Those whose starts would read the same show where they differ."""
    distinct = list(dict.fromkeys(names))
    shortened = {name: excerpt(name, width) for name in distinct}
    if len(set(shortened.values())) < len(distinct):
        long = [name for name in distinct if len(name) > width]
        start = _count_shared_words(long, width)
        end = _count_shared_words([name[start:][::-1] for name in long], width)
        for name in long:
            rest = "…" * bool(start) + name[start:]
            rest = rest[:-end] + "…" if end and len(rest) > width else rest
            ends = f"{rest[: width // 2]}…{rest[-((width - 1) // 2) :]}"
            shortened[name] = rest if len(rest) <= width else ends
    is_clear = len(set(shortened.values())) == len(distinct)
    return shortened if is_clear else {name: name for name in distinct}


def _count_shared_words(names: Sequence[str], width: int) -> int:
    """Count the characters before the word in which the names differ, if its start is near."""
    return len(re.sub(rf"[^\W_]{{0,{width // 3}}}$", "", commonprefix(names)))  # noqa: RUF071


def shown_name(label: str, simulated: bool) -> str:
    """Shorten a version's label, and mark it if its model is simulated."""
    label = excerpt(label, 60)
    return f"{label} (simulated)" if simulated and "simulated" not in label else label


def calls_made(calls: int, planned: int | None) -> str:
    return f"{calls:,} of {planned:,}" if planned and planned > calls else f"{calls:,}"


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def listing(names: Sequence[str], most: int = 3) -> str:
    """List the first few names, and count the rest."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
