"""Loading a user's function from `FILE.py:FUNCTION`, for a target or a metric."""

import hashlib
import sys
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from shiftmap.core.errors import Error

# Starts the name of each module that is loaded from a reference.
MODULE_PREFIX = "_shiftmap_"


def split_reference(reference: str) -> tuple[Path, str]:
    """Split `FILE.py:FUNCTION` into the file's full path and the function's name."""
    file, _, name = reference.removeprefix("python:").rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise Error(f"cannot read {reference!r}", fix="write python:FILE.py:FUNCTION")
    path = Path(file).expanduser()
    if not path.is_file():
        raise Error("there is no such file", code="not_found", place=file, fix="check the path")
    return path.resolve(), name


def load_function(reference: str) -> Callable[..., Any]:
    """Import the file in `FILE.py:FUNCTION`, once for each content, and give the function."""
    path, name = split_reference(reference)
    # Named for its content, so that two functions of one file share it and an edit is seen.
    source = path.read_bytes()
    module_name = f"{MODULE_PREFIX}{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if module_name not in sys.modules:
        _execute(path, source, module_name)
    members = vars(sys.modules[module_name])
    function: object = members.get(name)
    if not callable(function):
        defined = [key for key in members if getattr(members[key], "__module__", "") == module_name]
        raise Error(f"there is no function {name!r}", place=path.name, found=", ".join(defined))
    return function


def _execute(path: Path, source: bytes, module_name: str) -> None:
    spec = spec_from_file_location(module_name, path)
    assert spec is not None
    module = sys.modules[module_name] = module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))  # as for a script, so that it finds its neighbours
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as cause:
        del sys.modules[module_name]
        raise Error(
            f"importing it raised {type(cause).__name__}: {cause}",
            place=path.name,
            fix=f"check that `python {path.name}` runs",
        ) from cause
