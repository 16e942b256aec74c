"""Saving a spec without losing a file that is already there."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from shiftmap.api.scenarios import read_spec
from shiftmap.core.errors import Error


@dataclass(frozen=True)
class SpecFile:
    """A file as it was when last read or written."""

    path: Path  # resolved, so that a change of directory or a link cannot make it another file
    text: str

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "SpecFile":
        return cls(Path(path).expanduser().resolve(), read_spec(Path(path)))

    def is_intact(self) -> bool:
        """Tell whether the file on disk still holds this text."""
        try:
            return read_spec(self.path) == self.text
        except Error:
            return False


def save(
    text: str, destination: str | os.PathLike[str], known: SpecFile | None, *, overwrite: bool
) -> SpecFile:
    """Write a spec. Without `overwrite`, only the `known` file is replaced, if it is intact."""
    place = str(destination)
    try:
        path = _resolve_spec_path(place)
        saved = SpecFile(path, text)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(text.encode())
        elif not saved.is_intact():
            if not overwrite:
                _check_ours(path, known, place)
            _replace(path, text)
    except (OSError, ValueError, RuntimeError) as cause:
        reason = getattr(cause, "strerror", None) or cause
        raise Error(f"cannot write it: {reason}", place=place, fix="choose another path") from None
    return saved


def _resolve_spec_path(name: str) -> Path:
    path = Path(name).expanduser()
    if path.suffix.lower() not in (".yaml", ".yml"):
        fix = f"use {path.stem or 'scenario'}.yaml"
        raise Error("a spec's name ends in .yaml", place=name, fix=fix)
    return path.resolve()


def _check_ours(path: Path, known: SpecFile | None, place: str) -> None:
    fix = "save under another name, or replace it with overwrite=True"
    if known is None or known.path != path:
        raise Error("there is a file of this name already", code="exists", place=place, fix=fix)
    if not known.is_intact():
        message = "it has changed on disk since it was opened or saved here"
        raise Error(message, code="exists", place=place, fix=fix)


def _replace(path: Path, text: str) -> None:
    """Replace a file in one step, so that a full disk leaves the old one as it was."""
    path.open("ab").close()  # a rename would get round a read-only file
    unfinished = path.with_name(f".{uuid4().hex}.tmp")
    try:
        unfinished.write_bytes(text.encode())
        shutil.copymode(path, unfinished)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
