"""Which of a project's files can decide an answer, and their hashes."""

import hashlib
import os
import re
import stat
import subprocess
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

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


def is_code(path: Path) -> bool:
    """Whether a file is of a kind that people write and runs do not."""
    return bool(_CODE.search(path.name))


def is_log(path: Path) -> bool:
    return not is_code(path) and bool(_LOG.search(path.name))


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
