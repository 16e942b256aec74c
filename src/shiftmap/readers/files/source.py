"""Bytes to read: a file, standard input or an upload, unpacked and held to its limits."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path, PurePath
from typing import IO, TYPE_CHECKING, Self

from shiftmap.core.errors import Error
from shiftmap.core.text import decode

if TYPE_CHECKING:
    from zipfile import ZipFile


MB = 1 << 20
HEAD_BYTES = MB
# How much of a large file is parsed at a time.
PART_BYTES = 16 * MB

# Real results pack 5 to 50 times. A file that passes both of these figures was made to.
MOST_EXPANSION = 500
ANY_EXPANSION_BYTES = 256 * MB

_FENCE = b"```"
_RECORDS_PARTED_BY_CR = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{[^\r\n]*\}[ \t]*\r+[ \t]*\{")
_PACKERS = {
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ\x00": "lzma",
    b"\x28\xb5\x2f\xfd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
# Inspect packs its members with Zstandard, which zipfile reads from Python 3.14 on.
_ZIPFILE = "zipfile" if sys.version_info >= (3, 14) else "backports.zstd.zipfile"


@dataclass(frozen=True)
class Limits:
    """How large an input may be."""

    max_bytes: int = 4096 * MB  # of anything held in memory whole, once unpacked
    max_cells: int = 1_000_000_000
    max_columns: int = 10_000
    in_memory_bytes: int = 400 * MB  # a larger table on disk leaves its text there

    def check_bytes(self, size: int, place: str, *, packed: int | None = None) -> None:
        most = self.max_bytes
        if packed is not None:
            most = min(most, max(ANY_EXPANSION_BYTES, MOST_EXPANSION * packed))
        if size > most:
            verb = "holds" if packed is None else "unpacks to"
            raise _too_large(f"this {verb} more than the limit of {most / MB:,.4g} MB", place)

    def check_shape(self, rows: int, columns: int, place: str) -> None:
        if columns > self.max_columns:
            raise _too_large(f"this has more than the limit of {self.max_columns:,} columns", place)
        if rows * columns > self.max_cells:
            raise _too_large(f"this has more than the limit of {self.max_cells:,} cells", place)


DEFAULT_LIMITS = Limits()


@dataclass(frozen=True)
class ByteSource:
    """The bytes of one input, in memory or on disk."""

    place: str  # what messages call it
    content: bytes | Path
    limits: Limits = DEFAULT_LIMITS
    path: Path | None = None  # where it lies, even once its content is unpacked

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @property
    def is_large(self) -> bool:
        return isinstance(self.content, Path) and self.size > self.limits.in_memory_bytes

    def open(self) -> IO[bytes]:
        content = self.content
        return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")

    def head(self, size: int = HEAD_BYTES) -> bytes:
        return self.span(0, size)

    def first_line(self) -> bytes:
        """The first that is not blank."""
        with self.open() as file:
            return next((line for line in file if not line.isspace()), b"")

    def span(self, start: int, size: int) -> bytes:
        with self.open() as file:
            file.seek(start)
            return file.read(size)

    def line_at(self, offset: int) -> int:
        line = 1
        for block in self.blocks():
            line += block.count(b"\n", 0, offset)
            if (offset := offset - len(block)) <= 0:
                break
        return line

    def read(self) -> bytes:
        self.limits.check_bytes(self.size, self.place)
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()

    def blocks(self, start: int = 0, *, size: int = MB // 2, quote: bytes = b"") -> Iterator[bytes]:
        """Whole lines from `start` on, about `size` bytes at a time, never ending inside quotes."""
        with self.open() as file:
            file.seek(start)
            while block := file.read(size):
                pieces = [block]
                quotes = block.count(quote) if quote else 0
                while line := file.readline():
                    pieces.append(line)
                    quotes += line.count(quote) if quote else 0
                    if quotes % 2 == 0:
                        break
                yield b"".join(pieces)

    def as_utf8(self) -> Self:
        return replace(self, content=decode(self.read(), self.place).encode())


def open_source(origin: str | Path | bytes, name: str | None, limits: Limits) -> ByteSource:
    """Open and unpack an input. Bytes are the data itself; a string or a path is sought on disk."""
    if isinstance(origin, bytes):
        source = ByteSource(name or "data", origin, limits)
    elif origin == "-":
        source = ByteSource(name or "stdin", sys.stdin.buffer.read(limits.max_bytes + 1), limits)
    else:
        path = Path(origin).expanduser().absolute()
        with path.open("rb") as file:
            # A pipe, as from the shell's <(...), can be read only once.
            content = path if path.is_file() else file.read(limits.max_bytes + 1)
        source = ByteSource(name or str(origin), content, limits, path)
    if isinstance(source.content, bytes):
        limits.check_bytes(source.size, source.place)
    return undo_pasting(_decompress(source))


def undo_pasting(source: ByteSource) -> ByteSource:
    """Remove the code fence and the CR line ends that come along when a table is copied."""
    if not source.head(16).lstrip().startswith(_FENCE):
        return _with_line_feeds(source)
    inside = source.read().strip().partition(b"\n")[2].removesuffix(_FENCE)
    return replace(source, content=inside)


def stem(place: str) -> str:
    """A file's name without its format and its packing: `v1.2` for `runs/v1.2.csv.gz`."""
    path = PurePath(place)
    if path.suffix.lower() in (".gz", ".xz", ".zst"):
        path = PurePath(path.stem)
    return path.stem if path.suffix[1:].isalpha() else path.name


@contextmanager
def open_archive(source: ByteSource) -> Iterator["ZipFile"]:
    """Open a zip file, such as a workbook or a log of Inspect, if it is within the limits."""
    with source.open() as file:
        with reporting_damage(source.place):
            archive = import_module(_ZIPFILE).ZipFile(file)
        size = sum(member.file_size for member in archive.infolist())
        source.limits.check_bytes(size, source.place, packed=source.size)
        yield archive


def read_member(archive: "ZipFile", name: str, place: str) -> bytes:
    """Read no more of a zip file's member than its stated size, which is what was checked."""
    with reporting_damage(place), archive.open(name) as member:
        return bytes(member.read(archive.getinfo(name).file_size + 1))


@contextmanager
def reporting_damage(place: str) -> Iterator[None]:
    """Turn whatever a binary format's library raises for a broken file into our error."""
    try:
        yield
    except Error:
        raise
    except Exception as cause:
        raise Error(
            "this file is damaged or cut off",
            code="unreadable_file",
            place=place,
            found=str(cause).partition("\n")[0][:200],
            fix="save or copy it again",
        ) from cause


def _too_large(message: str, place: str) -> Error:
    return Error(
        message,
        code="too_large",
        place=place,
        fix="use fewer rows or columns, or give shiftmap compare an unpacked CSV or JSONL file",
    )


def _with_line_feeds(source: ByteSource) -> ByteSource:
    """Turn JSONL's CR line ends into LF. JSON allows no bare CR in a string, so no text changes."""
    if not _RECORDS_PARTED_BY_CR.match(source.head()):
        return source
    return replace(source, content=source.read().replace(b"\r", b"\n"))


def _decompress(source: ByteSource) -> ByteSource:
    start = source.head(8)
    packer = next((name for magic, name in _PACKERS.items() if start.startswith(magic)), None)
    if packer is None:
        return source
    plain = io.BytesIO()
    with (
        reporting_damage(source.place),
        source.open() as packed,
        import_module(packer).open(packed) as file,
    ):
        while block := file.read(4 * MB):
            plain.write(block)
            source.limits.check_bytes(plain.tell(), source.place, packed=source.size)
    unpacked = replace(source, content=plain.getvalue())
    # Polars would unpack a second layer itself, past every limit.
    if unpacked.head(8).startswith(tuple(_PACKERS)):
        raise Error("this is compressed twice", place=source.place, fix="unpack it first")
    return unpacked
