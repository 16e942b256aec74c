"""A copy on disk of what the form has not saved, which outlives the page and the kernel."""

import hashlib
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from shiftmap.builder.editing.editor import Editor
from shiftmap.store.location import DEFAULT_PATH, make_folder


class DraftRecovery:
    """Keeps one form's draft, and finds what an earlier form with the same start left unsaved."""

    def __init__(self, editor: Editor) -> None:
        self._editor, self._id = editor, uuid4().hex[:8]
        self._folder = (DEFAULT_PATH.parent / "drafts").resolve()
        self._start = _digest(editor.file.path if editor.file else editor.yaml)
        self._copy: Path | None = None
        self._left: list[Path] = []
        with suppress(OSError):
            found = self._folder.glob(f"*{self._start}*.yaml")
            self._left = sorted(found, key=lambda path: path.stat().st_mtime)

    def describe_offer(self) -> str | None:
        """Say when the latest draft that can be restored was edited, if there is one."""
        with suppress(OSError, IndexError):
            edited = datetime.fromtimestamp(self._left[-1].stat().st_mtime).astimezone()
            return f"{edited:%Y-%m-%d at %H:%M}"
        return None

    def restore(self) -> None:
        self._editor.set_yaml(self._left[-1].read_bytes().decode())
        self.keep()
        self.discard()

    def discard(self) -> None:
        self._left.pop().unlink(missing_ok=True)

    def keep(self) -> None:
        """Bring the copy up to date. There is none of a draft that is saved."""
        editor, stale = self._editor, self._copy
        # Both the cell that started it and `Builder.open` on its file find it by its name.
        keys = dict.fromkeys([self._start, _digest(editor.path.resolve()), self._id])
        with suppress(OSError):  # in a folder that cannot be written, the form still works
            self._copy = None if editor.saved else self._folder / f"{'-'.join(keys)}.yaml"
            if self._copy:
                make_folder(self._folder.parent)
                make_folder(self._folder)
                self._copy.write_bytes(editor.yaml.encode())
            if stale and stale != self._copy:
                stale.unlink()


def _digest(origin: Path | str) -> str:
    return hashlib.sha256(repr(origin).encode()).hexdigest()[:12]
