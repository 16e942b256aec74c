"""JSON as programs really write it, with faults named by their line."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from shiftmap.core.errors import Error
from shiftmap.readers.files.source import Source

_BOM = b"\xef\xbb\xbf"
_NOT_A_NUMBER = re.compile(rb"NaN|Infinity")
_ESCAPE = re.compile(rb"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..))")


class Record(msgspec.Struct, gc=False):
    """The fields of a JSON object that we read. JSON has no cycles for the collector to seek."""


def parse(data: bytes | msgspec.Raw, place: str, kind: Any = Any, *, line: int = 1) -> Any:
    """One JSON value, as `kind`. A typed kind skips what it does not name, without building it."""
    try:
        try:
            return msgspec.json.decode(data, type=kind)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            data = _strict(bytes(data), keep_infinity=kind is Any)
            return msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError as cause:
        raise Error(
            "this JSON does not have the shape that its format should",
            code="malformed_json",
            place=place if line == 1 else f"{place}, line {line}",
            found=str(cause),
            fix="give the file as its tool wrote it, or a table with one object for each row",
        ) from None
    except msgspec.DecodeError as cause:
        bytes(data).decode()  # raises for a file that must be decoded first
        raise _malformed(bytes(data), str(cause), place, line) from None
    except RecursionError:
        raise Error("this JSON is nested too deeply", code="too_large", place=place) from None


def fields(data: bytes | msgspec.Raw, place: str) -> dict[str, msgspec.Raw]:
    """An object's fields, each still unread."""
    found: dict[str, msgspec.Raw] = parse(data, place, dict[str, msgspec.Raw])
    return found


def parse_lines(source: Source, kind: Any = Any) -> Iterator[Any]:
    line = 1
    for block in source.blocks():
        yield from parse_block(block, source.place, kind, line=line)
        line += block.count(b"\n")


def parse_block(block: bytes, place: str, kind: Any = Any, *, line: int = 1) -> list[Any]:
    try:
        return msgspec.json.Decoder(kind).decode_lines(block)
    except (msgspec.DecodeError, RecursionError):
        # Only "\n" ends a line: U+2028 and its kin may stand unescaped inside a string.
        lines = enumerate(block.split(b"\n"), line)
        return [parse(text, place, kind, line=number) for number, text in lines if text.strip()]


def _strict(data: bytes, *, keep_infinity: bool) -> bytes:
    """Python writes NaN, and JavaScript half of a surrogate pair; strict JSON has neither.

    Infinity is kept as text where it can be, since a blank score would pass for a failed call.
    """
    pieces, start, in_string = [], 0, False
    for match in _NOT_A_NUMBER.finditer(data):
        piece = data[start : match.start()]
        in_string ^= piece.replace(b"\\\\", b"").replace(b'\\"', b"").count(b'"') % 2 == 1
        if in_string:
            pieces += [piece, match[0]]
        else:
            text = b'"-Infinity"' if piece.endswith(b"-") else b'"Infinity"'
            is_kept = keep_infinity and match[0] == b"Infinity"
            pieces += [piece.removesuffix(b"-"), text if is_kept else b"null"]
        start = match.end()
    data = b"".join([*pieces, data[start:]]).removeprefix(_BOM)
    if b"\\ud" in data or b"\\uD" in data:
        return _ESCAPE.sub(lambda match: b"\\ufffd" if match[1] else match[0], data)
    return data


def _malformed(data: bytes, cause: str, place: str, line: int) -> Error:
    byte = re.search(r" \(byte (\d+)\)", cause)
    at = int(byte[1]) if byte else len(data.rstrip())
    line += data.count(b"\n", 0, at)
    reason = cause[: byte.start()].removeprefix("JSON is malformed: ") if byte else ""
    return Error(
        f"this is not valid JSON: {reason}" if byte else "the JSON is cut off here",
        code="malformed_json",
        place=f"{place}, line {line}",
        found=" ".join(data[max(at - 60, 0) : at + 20].decode(errors="replace").split()),
        fix="correct it there" if byte else "complete or delete the unfinished record",
    )
