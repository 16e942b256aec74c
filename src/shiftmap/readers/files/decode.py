"""The one way that bytes become text."""

from shiftmap.core.errors import Error

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode(data: bytes, place: str) -> str:
    """The text of a file saved as UTF-8, UTF-16 or Windows-1252, without its byte-order mark."""
    from charset_normalizer import from_bytes  # a clean UTF-8 table never comes this way

    # Model output can look like noise in any encoding, so looks decide nothing.
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100)
    best = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if best is None:
        raise Error(
            "this is not text in UTF-8, UTF-16 or Windows-1252",
            code="unreadable_file",
            place=place,
            fix="save it as UTF-8",
        )
    return str(best).removeprefix("\ufeff")
