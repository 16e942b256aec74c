"""The user's own files that a Python file can reach, found by reading its source."""

import ast
import hashlib
import os
import re
import sysconfig
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from shiftmap.core.functions import load_function, split_reference
from shiftmap.targets.python.local_code import digest, local_files
from shiftmap.targets.python.project_files import hash_file, is_log, walk_sources

_NOT_OWN = tuple(
    os.path.realpath(folder) + os.sep
    for folder in (sysconfig.get_path("stdlib"), Path(__file__).parents[1])
)
_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]")
_IMPORTERS = {"import_module", "__import__", "run_module"}
_PATH_MAKERS = {"Path", "join", "joinpath", "listdir", "scandir"}
_WRITERS = {"write_text", "write_bytes", "touch", "mkdir", "makedirs", "FileHandler"}


def is_own(path: str | Path) -> bool:
    """Whether a file is the user's: not part of Python, shiftmap or an installed package."""
    return not (str(path).startswith(_NOT_OWN) or _INSTALLED.search(str(path)))


def digest_function(reference: str) -> str:
    """Hash `FILE.py:FUNCTION` with all that it can reach, to key a cache of its results."""
    load_function(reference)  # it may add to `sys.path`
    entry = split_reference(reference)[0]
    files = local_files(entry)
    others = find_dependencies(entry) - {entry.parent / name for name in files}
    # By name, not by path, so that two checkouts of one project agree.
    hashes = sorted(f"{path.name} {hash_file(path)}" for path in others)
    if not hashes:
        return digest(files)
    return hashlib.sha256(repr([digest(files), hashes]).encode()).hexdigest()


def find_dependencies(entry: Path) -> set[Path]:
    """Find a file, the modules that it imports at any depth, and the files that those name."""
    found: set[Path] = set()
    waiting = deque([entry])
    while waiting:
        path = waiting.popleft().resolve()
        if path in found or (found and not is_own(path)):
            continue
        found.add(path)
        if path.suffix == ".py":
            with suppress(SyntaxError, ValueError, OSError):  # loading the function reports it
                nodes = list(ast.walk(ast.parse(path.read_bytes())))
                waiting += _find_imports(nodes, path, entry.parent)
                waiting += _find_named_files(nodes, path)
    return found


def _find_imports(nodes: list[ast.AST], path: Path, root: Path) -> Iterator[Path]:
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _find_modules(alias.name, root)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(path.parents):
            for alias in node.names:
                dotted = f"{node.module or ''}.{alias.name}".lstrip(".")
                if node.level:
                    yield from _descend(path.parents[node.level - 1], dotted.split("."))
                else:
                    yield from _find_modules(dotted, root)
        elif isinstance(node, ast.Call) and _name_of(node.func) in _IMPORTERS and node.args:
            first = node.args[0]
            if isinstance(first, ast.Constant) and not str(first.value).startswith("."):
                yield from _find_modules(str(first.value), root)
                continue
            # The name is computed: it may be a neighbour, or any module of a package named here.
            prefixes = {text for text in _list_texts(first) if re.fullmatch(r"\w[\w.]*\.", text)}
            if not prefixes:
                yield from path.parent.glob("*.py")
            for text in prefixes or _list_texts(*nodes):
                yield from _find_modules(f"{text.rstrip('.')}.*", root)


def _find_modules(dotted: str, root: Path) -> Iterator[Path]:
    """Find the modules along a dotted name without running any. `*` is all of a package."""
    top, *rest = dotted.split(".")
    if not top.isidentifier():
        return
    spec = None
    with suppress(ImportError, ValueError):
        spec = find_spec(top)
    if spec is None:  # the function may extend `sys.path` only when it is called
        for folder in (root, root.parent, Path.cwd()):
            yield from _descend(folder, [top, *rest])
        return
    if spec.has_location and spec.origin:
        yield Path(spec.origin)
    for package in spec.submodule_search_locations or ():
        if is_own(package + os.sep):
            yield from _descend(Path(package), rest)


def _descend(folder: Path, parts: list[str]) -> Iterator[Path]:
    for part in parts:
        if part == "*":
            yield from (path for path in walk_sources(folder) if path.suffix == ".py")
        candidates = folder / f"{part}.py", folder / part / "__init__.py"
        yield from filter(os.path.isfile, candidates)
        folder /= part


def _find_named_files(nodes: list[ast.AST], path: Path) -> Iterator[Path]:
    """Find the prompts, rubrics and folders of them that a module names and does not write."""
    in_paths = _list_texts(*filter(_makes_path, nodes))
    bases = {*path.parents[:3], Path.cwd()}
    for text in _list_texts(*nodes) - _find_written(nodes):
        # Of f"prompts/{name}.txt" and "prompts/*.txt", the folder is known.
        name = text.partition("*")[0]
        if len(name) > 255 or not name.isprintable() or not re.search(r"\w", name):
            continue
        for place in {base / name.lstrip("/") for base in bases} | {Path(name).absolute()}:
            if os.path.isfile(place):  # noqa: PTH113
                found = [place] if "." in name or text in in_paths else []
            elif ("/" in name or text in in_paths) and os.path.isdir(place):  # noqa: PTH112
                found = [] if place.resolve() in path.parents else list(walk_sources(place))
            else:
                continue
            yield from (file for file in found if not is_log(file))


def _makes_path(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        is_text_join = isinstance(getattr(node.func, "value", None), ast.Constant)
        return _name_of(node.func) in _PATH_MAKERS and not is_text_join
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)


def _find_written(nodes: list[ast.AST]) -> set[str]:
    """Find the texts in paths that are written to, directly or through a variable."""
    paths: list[ast.AST] = []
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        name = _name_of(call.func)
        modes = [*call.args[:2], *(keyword.value for keyword in call.keywords)]
        opens_to_write = name == "open" and any(
            isinstance(mode, ast.Constant) and re.fullmatch(r"[wax][bt+]*", str(mode.value))
            for mode in modes
        )
        if opens_to_write or name in _WRITERS:
            paths += [call.func] if name.startswith("write_") else [call.func, *call.args[:1]]
    variables = {_name_of(part) for path in paths for part in ast.walk(path)} - {""}
    paths += [
        node.value
        for node in nodes
        if isinstance(node, ast.Assign) and variables.intersection(map(_name_of, node.targets))
    ]
    return _list_texts(*paths)


def _list_texts(*nodes: ast.AST) -> set[str]:
    # A list of all of a module's nodes starts with the module, which holds the others.
    roots = nodes[:1] if nodes and isinstance(nodes[0], ast.Module) else nodes
    return {
        part.value
        for root in roots
        for part in ast.walk(root)
        if isinstance(part, ast.Constant) and isinstance(part.value, str)
    }


def _name_of(node: ast.AST) -> str:
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))
