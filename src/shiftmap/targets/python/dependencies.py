"""Which of the user's files a Python target or scorer depends on, and their hashes.

There are three answers, each wider than the last. `read_local_code` gives the modules under the
file's own folder, which make its fingerprint and travel to a cluster. `find_dependencies` adds
modules elsewhere and the data files that they name. `walk_sources` lists a whole project.
"""

import ast
import hashlib
import os
import re
import stat
import subprocess
import sysconfig
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from shiftmap.targets.python.loading import load_function, split_reference

# A run started from a home folder must not wait for all of it to be read.
MOST_FILES = 2000
MOST_FOLDERS = 2000
# A larger file, such as a model's weights, is known by its size and time.
LARGEST_HASHED = 4_000_000

_CODE = re.compile(
    r"(?:\.(?:py[xi]?|[cm]?[jt]sx?|go|rs|java|kt|scala|rb|php|cs|c|cc|cpp|h|swift|exs?|lua|r|sh|sql"
    r"|ya?ml|toml|ini|cfg|conf|properties|env|j2|jinja2?|prompty?|tmpl|tpl|hbs|mustache|baml)"
    r"|^\.env\..*|^(?:Docker|Model|Make)file)$",
    re.IGNORECASE,
)
# Prompts and settings are kept in these, but so are logs and reports.
_TEXT = re.compile(r"\.(?:txt|md|json[l5c]?|xml|html?|[ct]sv)$", re.IGNORECASE)
_LOG = re.compile(r"\.(?:log(?:\.[\w-]+)?|out|err|pid|pyc)$", re.IGNORECASE)
_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages", "logs"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}
_NOT_OWN = tuple(
    os.path.realpath(folder) + os.sep
    for folder in (sysconfig.get_path("stdlib"), Path(__file__).parents[2])
)
_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]")
_IMPORTERS = {"import_module", "__import__", "run_module"}
_PATH_MAKERS = {"Path", "join", "joinpath", "listdir", "scandir"}
_WRITERS = {"write_text", "write_bytes", "touch", "mkdir", "makedirs", "FileHandler"}


def read_local_code(entry: Path) -> dict[str, bytes]:
    """Read a file and the modules under its folder that it imports, without running any.

    They are keyed by path from that folder. Stored fingerprints rest on exactly this set.
    """
    root = entry.parent
    files: dict[str, bytes] = {}
    waiting = [entry]
    while waiting:
        path = waiting.pop()
        relative = path.relative_to(root)
        if relative.as_posix() in files:
            continue
        source = files[relative.as_posix()] = path.read_bytes()
        for level, dotted in _list_imports(_parse(source)):
            if level <= len(relative.parts):
                start = path.parents[level - 1] if level else root
                waiting += _descend(start, [name for name in dotted.split(".") if name != "*"])
    return files


def digest_code(files: Mapping[str, bytes]) -> str:
    """Hash the files that `read_local_code` gives."""
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()


def digest_function(reference: str) -> str:
    """Hash `FILE.py:FUNCTION` with all that it can reach, to key a cache of its results."""
    load_function(reference)  # it may add to `sys.path`
    entry = split_reference(reference)[0]
    files = read_local_code(entry)
    others = find_dependencies(entry) - {entry.parent / name for name in files}
    # By name, not by path, so that two checkouts of one project agree.
    hashes = sorted(f"{path.name} {hash_file(path)}" for path in others)
    if not hashes:
        return digest_code(files)
    return hashlib.sha256(repr([digest_code(files), hashes]).encode()).hexdigest()


def find_dependencies(entry: Path) -> set[Path]:
    """Find a file, the modules that it imports at any depth, and the files that those name."""
    reached: set[Path] = set()
    waiting = deque([entry])
    while waiting:
        path = waiting.popleft().resolve()
        if path in reached or (reached and not is_own(path)):
            continue
        reached.add(path)
        if path.suffix == ".py":
            with suppress(ValueError, OSError):
                nodes = _parse(path.read_bytes())
                waiting += _find_imports(nodes, path, entry.parent)
                waiting += _find_named_files(nodes, path)
    return reached


def walk_sources(root: Path) -> Iterator[Path]:
    """List the code, settings and text under a folder, the nearest first."""
    folders, files_left = deque([root]), MOST_FILES
    for _ in range(MOST_FOLDERS):
        if not folders or files_left <= 0:
            return
        with suppress(OSError), os.scandir(folders.popleft()) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
            if any(entry.name in _ENVIRONMENT_MARKS for entry in entries):
                continue
            files = []
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    if _CODE.search(entry.name) or _TEXT.search(entry.name):
                        files.append(Path(entry))
                elif not (entry.name.startswith(".") or entry.name in _SKIPPED_FOLDERS):
                    folders.append(Path(entry))
            # One folder of documents must not use up the allowance.
            files = sorted(files, key=is_code, reverse=True)[: MOST_FILES // 4]
            files_left -= len(files)
            yield from files


def is_own(path: str | Path) -> bool:
    """Tell whether a file is the user's: not part of Python, shiftmap or an installed package."""
    return not (str(path).startswith(_NOT_OWN) or _INSTALLED.search(str(path)))


def is_code(path: Path) -> bool:
    """Tell whether a file is of a kind that people write and runs do not."""
    return bool(_CODE.search(path.name))


def is_log(path: Path) -> bool:
    """Tell whether a file is of a kind that runs write and do not read."""
    return not is_code(path) and bool(_LOG.search(path.name))


def hash_file(path: Path) -> str:
    """Hash a file's content. Gives "" where there is no file to read."""
    with suppress(OSError, ValueError):
        status = path.stat()
        if stat.S_ISREG(status.st_mode):
            if status.st_size > LARGEST_HASHED:
                return f"{status.st_size}@{status.st_mtime_ns}"
            return hash_bytes(path.read_bytes())
    return ""


def hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def ask_git(folder: Path, *arguments: str) -> str:
    """Give a git command's output, which is empty without git or a repository."""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", "-C", folder, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=5,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(done.stdout).strip() if done.returncode == 0 else ""


def _parse(source: bytes) -> list[ast.AST]:
    """List the nodes of a module, the module itself first."""
    try:
        return list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []  # loading the function reports it


def _list_imports(nodes: Iterable[ast.AST]) -> Iterator[tuple[int, str]]:
    """List each imported name in full, with the number of dots before it."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            yield from ((node.level, prefix + alias.name) for alias in node.names)


def _find_imports(nodes: list[ast.AST], path: Path, root: Path) -> Iterator[Path]:
    for level, dotted in _list_imports(nodes):
        if not level:
            yield from _find_modules(dotted, root)
        elif level <= len(path.parents):
            yield from _descend(path.parents[level - 1], dotted.split("."))
    for node in nodes:
        if isinstance(node, ast.Call) and _name_of(node.func) in _IMPORTERS and node.args:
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
    """Find the modules along a dotted name under a folder. `*` is all of a package."""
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
                files = [place] if "." in name or text in in_paths else []
            elif ("/" in name or text in in_paths) and os.path.isdir(place):  # noqa: PTH112
                files = [] if place.resolve() in path.parents else list(walk_sources(place))
            else:
                continue
            yield from (file for file in files if not is_log(file))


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
