"""Finding the date in a version's name."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3])
}
_YEAR = r"(?P<year>20\d\d)"
_MONTH_NAME = rf"(?<![a-z])(?P<month>{'|'.join(_MONTH_NUMBERS)})"
_TIME = (
    r"(?:[t _-](?P<hour>\d\d?)[:_-]?(?P<minute>\d\d)(?:[:_-]?(?P<second>\d\d)(?:\.\d+)?)?"
    r"(?: ?(?P<half>[ap]m)|z|(?P<zone>[+-]\d\d)[:-]?\d\d)?)?"
)
_FORMS = [
    re.compile(rf"(?<!\d){form}(?!\d)")
    for form in (
        rf"{_YEAR}[-_./](?P<month>\d\d?)[-_./](?P<day>\d\d?){_TIME}",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d){_TIME}",
        rf"(?P<one>\d\d?)[-_./](?P<other>\d\d?)[-_./]{_YEAR}{_TIME}",
        rf"(?P<day>\d\d?)[-_ ]?{_MONTH_NAME}[-_, ]*{_YEAR}{_TIME}",
        rf"{_MONTH_NAME}[-_ ]?(?:(?P<day>\d\d?)[-_, ]+)?{_YEAR}{_TIME}",
    )
]

# A date when read day first, and when read month first. Either is None if there is no such day.
Readings = tuple[datetime | None, datetime | None]


def split_date(name: str) -> tuple[str, Readings]:
    """Part a lower-case name into the rest of its text and the readings of its date."""
    for form in _FORMS:
        if match := form.search(name):
            parts = {key: text for key, text in match.groupdict().items() if text}
            one, other = parts.get("one", parts.get("day", "1")), parts.get("other")
            if other:
                readings = _make_date(parts, one, other), _make_date(parts, other, one)
            else:
                readings = (_make_date(parts, one, parts["month"]),) * 2
            if any(readings):
                return f"{name[: match.start()]} {name[match.end() :]}", readings
    return name, (None, None)


def _make_date(parts: dict[str, str], day: str, month: str) -> datetime | None:
    hour, minute, second, zone = (
        int(parts.get(key, 0)) for key in ("hour", "minute", "second", "zone")
    )
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    with suppress(ValueError):
        midnight = datetime(int(parts["year"]), _MONTH_NUMBERS.get(month) or int(month), int(day))
        return midnight + timedelta(hours=hour - zone, minutes=minute, seconds=second)
    return None
