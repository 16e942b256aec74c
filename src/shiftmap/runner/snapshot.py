"""The files behind a target that is the user's own code, so that a resumed run can check them.

A snapshot holds the project's code, settings and prompts, which covers an app in another process,
and whatever else this process is seen to import or read. What the run writes is left out.
"""

import ipaddress
import os
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from shiftmap.core.target import Target
from shiftmap.targets.python.dependencies import (
    LARGEST_HASHED,
    ask_git,
    find_dependencies,
    hash_bytes,
    hash_file,
    is_code,
    is_log,
    is_own,
    walk_sources,
)
from shiftmap.targets.python.loading import MODULE_PREFIX

# Where the command will write its reports, which it does after the run has ended.
REPORT_PATHS: ContextVar[Sequence[Path]] = ContextVar("REPORT_PATHS", default=())

_SYSTEM_FILE = re.compile(r"^/(?:proc|sys|dev|run|etc/ssl|usr/(?:lib|share))/|/__pycache__/")
_JSON_REPORT = re.compile(rb'\{\s*"schemaVersion": ?1,')
_EMPTY = hash_bytes(b"")

_listeners: list[deque[tuple[str, bool]]] = []
_this_thread = threading.local()
# A module keeps the code that it was imported with, whatever has become of its file.
_imported: dict[Path, tuple[object, str]] = {}


def runs_own_code(target: Target) -> bool:
    """Whether a target is a Python file, or may be an app on this machine or its network."""
    kind = target.info.name.partition(":")[0]
    if kind in ("python", "ollama"):
        return kind == "python" and target.info.fingerprint is not None
    url = target.info.name if kind in ("http", "https") else target.info.settings.get("base_url")
    host = ""
    with suppress(ValueError):
        host = urlsplit(url or "").hostname or ""
        return not ipaddress.ip_address(host).is_global
    return bool(host) and ("." not in host or host.endswith((".localhost", ".local", ".internal")))


class Snapshot:
    """Hashes of the files behind one command's targets."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self._is_needed = any(map(runs_own_code, targets))
        self._entries: list[Path] = [
            entry for target in targets if (entry := getattr(target, "entry", None))
        ]
        self._folder = Path.cwd().resolve()
        self._began = time.time()
        self._opened: deque[tuple[str, bool]] = deque()
        self._seen: set[tuple[str, bool]] = set()
        self._hashes: dict[Path, str] = {}
        self._sizes: dict[Path, int] = {}  # of the files that may turn out to be logs
        self._decisive: set[Path] = set()  # those whose mere appearance is a change
        self._outputs: set[Path] = set()
        self._module_count = 0

    @contextmanager
    def watch(self) -> Iterator[None]:
        """Note the files that this process opens meanwhile."""
        if not self._entries:
            yield
            return
        _install_hook()
        _listeners.append(self._opened)
        try:
            yield
        finally:
            _listeners[:] = [opened for opened in _listeners if opened is not self._opened]

    def take(self, covered: Iterable[Path], outputs: Iterable[Path]) -> None:
        """Hash the project, but for `covered` files, which the run's fingerprint accounts for."""
        if not self._is_needed:
            return
        self._outputs = {path.resolve() for path in (*outputs, *REPORT_PATHS.get())}
        # A metric is loaded as a target is, and mending one is no reason to buy answers again.
        metrics = [path for name, path, _ in _list_modules() if name.startswith(MODULE_PREFIX)]
        skipped = {path.resolve() for path in (*covered, *metrics)}
        self.update()
        for path in (path for entry in self._entries for path in find_dependencies(entry)):
            # A file that is empty, or has no suffix, is likelier a flag than something to read.
            if is_code(path) or (path.suffix and hash_file(path) != _EMPTY):
                self._add(path, decisive=is_code(path))
        for path in _list_local_installs() if self._entries else ():
            self._add(path, decisive=False)
        for root in {
            _find_root(self._folder),
            *(_find_root(path.parent) for path in self._entries),
        }:
            edited = ask_git(root, "diff", "HEAD", "--name-only", "-z").split("\0")
            uncommitted = {root / name for name in edited if name}
            for path in {*walk_sources(root), *uncommitted} - skipped:
                if _is_redirected_to(path):
                    self._outputs.add(path)
                elif is_code(path) or path in uncommitted:
                    if not (is_log(path) or _is_report(path)):
                        self._add(path)
                # An empty text file is what `tee` has just opened for this command.
                elif not _is_report(path) and hash_file(path) != _EMPTY:
                    self._add(path, decisive=False)

    def update(self) -> bool:
        """Add what was imported or opened since the last call, and say whether there was any."""
        before = len(self._hashes), len(self._outputs)
        _this_thread.is_hashing = True
        try:
            if self._entries and len(sys.modules) != self._module_count:
                self._module_count = len(sys.modules)
                self._add_modules()
            while self._opened:
                if (opened := self._opened.popleft()) not in self._seen:
                    self._seen.add(opened)
                    self._add_opened(*opened)
        finally:
            _this_thread.is_hashing = False
        return before != (len(self._hashes), len(self._outputs))

    def finish(self) -> None:
        """Leave out the files that only grew during the run: another process logs to them."""
        self.update()
        for path, size in self._sizes.items():
            with suppress(OSError):
                if size < path.stat().st_size and size <= LARGEST_HASHED:
                    with path.open("rb") as file:
                        if hash_bytes(file.read(size)) == self._hashes[path]:
                            self._outputs.add(path)

    def to_record(self) -> dict[str, Any]:
        files = {path: value for path, value in self._hashes.items() if path not in self._outputs}
        return {
            "files": {self._name(path): value for path, value in files.items()},
            "outputs": sorted(map(self._name, self._outputs)),
            "pythonpath": self._hash_search_path(),
        }

    def list_changes(self, record: Mapping[str, Any]) -> list[str]:
        """Name the files that differ from those of an earlier run's `to_record`."""
        earlier = {self._folder / name: value for name, value in record["files"].items()}
        changed = {path for path, value in earlier.items() if hash_file(path) != value}
        changed |= {path for path in self._decisive - set(earlier) if self._hashes[path]}
        changed -= self._outputs | {self._folder / name for name in record["outputs"]}
        names = sorted(map(self._name, changed))
        return names if record["pythonpath"] == self._hash_search_path() else [*names, "PYTHONPATH"]

    def adopt(self, record: Mapping[str, Any]) -> None:
        """Go on checking what a resumed run loaded earlier, which its next calls may not load."""
        self._outputs |= {self._folder / name for name in record["outputs"]}
        for name in record["files"]:
            self._add(self._folder / name, decisive=False)

    def _add(self, path: Path, *, decisive: bool = True) -> None:
        if path not in self._hashes:
            self._hashes[path] = hash_file(path)
            if not is_code(path):
                with suppress(OSError):
                    self._sizes[path] = path.stat().st_size
        if decisive:
            self._decisive.add(path)

    def _add_modules(self) -> None:
        for name, path, spec in _list_modules():
            if not name.startswith(MODULE_PREFIX):
                if path not in _imported or _imported[path][0] is not spec:
                    _imported[path] = spec, hash_file(path)
                self._hashes.setdefault(path, _imported[path][1])
                self._decisive.add(path)

    def _add_opened(self, name: str, is_written: bool) -> None:
        path = Path(os.path.realpath(name))
        # Hidden folders in the home folder hold caches, and credentials that are renewed.
        is_hidden = str(path).startswith(os.path.expanduser(f"~{os.sep}."))  # noqa: PTH111
        if _SYSTEM_FILE.search(path.as_posix()) or not is_own(path) or is_log(path):
            return
        if is_written:
            if not is_code(path):
                self._outputs.add(path)
        elif not is_hidden or path.is_relative_to(self._folder):
            with suppress(OSError):
                if path not in self._hashes and path.stat().st_mtime > self._began:
                    return  # made during the run, as a subprocess's result is
            self._add(path, decisive=False)
            self._sizes.pop(path, None)

    def _hash_search_path(self) -> str:
        return hash_bytes(os.fsencode(os.environ.get("PYTHONPATH", "") if self._entries else ""))

    def _name(self, path: Path) -> str:
        """Name a file from the working folder, so that another checkout can resume the run."""
        return str(path.relative_to(self._folder) if path.is_relative_to(self._folder) else path)


@cache
def _install_hook() -> None:
    """Python's audit hooks see every `open`, and cannot be removed."""

    def note_open(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not _listeners or getattr(_this_thread, "is_hashing", False):
            return
        with suppress(TypeError, OSError):  # a descriptor has no name
            name = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
            for opened in _listeners:
                opened.append((name, bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))))

    sys.addaudithook(note_open)


def _list_modules() -> Iterator[tuple[str, Path, object]]:
    """List the name, file and spec of each imported module that is the user's own."""
    for name, module in sys.modules.copy().items():
        with suppress(AttributeError):
            members = object.__getattribute__(module, "__dict__")  # wakes no lazy module
            file = members.get("__file__")
            if name != "__main__" and isinstance(file, str) and is_own(file):
                path = Path(file).resolve()
                if is_own(path):
                    yield name, path, members.get("__spec__")


def _list_local_installs() -> Iterator[Path]:
    """List the file of hashes of each package that was installed from a folder or a repository."""
    for folder in sys.path:
        for mark in Path(folder).glob("*.dist-info/direct_url.json"):
            if not mark.parent.name.startswith("shiftmap-"):
                yield mark.with_name("RECORD").resolve()


def _find_root(folder: Path) -> Path:
    return Path(ask_git(folder, "rev-parse", "--show-toplevel") or folder).resolve()


def _is_redirected_to(path: Path) -> bool:
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return True
    return False


def _is_report(path: Path) -> bool:
    """Whether a file is a JSON report, which any shiftmap command may have written."""
    with suppress(OSError):
        if path.suffix == ".json" and path.is_file():
            with path.open("rb") as file:
                return bool(_JSON_REPORT.match(file.read(100)))
    return False
