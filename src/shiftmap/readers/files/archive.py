"""Zip files, which hold both workbooks and Inspect's logs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from shiftmap.readers.files.source import Source, damaged

# Inspect packs its members with Zstandard, which zipfile reads from Python 3.14 on.
if sys.version_info >= (3, 14):
    from zipfile import ZipFile
else:
    from backports.zstd.zipfile import ZipFile

__all__ = ["ZipFile", "open_archive", "read_member"]


@contextmanager
def open_archive(source: Source) -> Iterator[ZipFile]:
    with source.open() as file:
        with damaged(source.place):
            archive = ZipFile(file)
        size = sum(member.file_size for member in archive.infolist())
        source.limits.check_bytes(size, source.place, packed=source.size)
        yield archive


def read_member(archive: ZipFile, name: str, place: str) -> bytes:
    """No more than the member's stated size, which is the size that was checked."""
    with damaged(place), archive.open(name) as member:
        return bytes(member.read(archive.getinfo(name).file_size + 1))
