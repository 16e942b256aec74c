"""The files that make up a Python target: its own, and the neighbours that it imports."""

import ast
import hashlib
from collections.abc import Iterator
from pathlib import Path


def local_files(entry: Path) -> dict[str, bytes]:
    """Their contents by path from the entry's folder, found without running any of them."""
    root = entry.parent
    files: dict[str, bytes] = {}
    waiting = [entry]
    while waiting:
        path = waiting.pop()
        name = path.relative_to(root).as_posix()
        if name not in files:
            files[name] = path.read_bytes()
            waiting += _imported(files[name], path, root)
    return files


def digest(files: dict[str, bytes]) -> str:
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()


def _imported(source: bytes, path: Path, root: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return  # loading the function reports it
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _modules_along(root, alias.name)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(path.relative_to(root).parts):
            start = path.parents[node.level - 1] if node.level else root
            for alias in node.names:
                yield from _modules_along(start, f"{node.module or ''}.{alias.name}".lstrip("."))


def _modules_along(folder: Path, dotted: str) -> Iterator[Path]:
    for part in dotted.split("."):
        yield from filter(Path.is_file, (folder / f"{part}.py", folder / part / "__init__.py"))
        folder /= part
