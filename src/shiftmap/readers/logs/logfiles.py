"""Recognising other tools' logs by their content, alone or in a folder."""

import re
from collections.abc import Collection
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.readers.files.source import Source
from shiftmap.readers.formats import Folder, container, reading

if TYPE_CHECKING:
    from shiftmap.readers.logs.log import Log

_PROMPTFOO_HEADER = re.compile(rb'(?:^|[,;\t|] ?|\xbf)"?(?:\[[^\]\n]+\] |\{""raw"")')
_TITLE_LINES = 10
# For each tool, sets of keys that its document, or each of its lines, has and a table has not.
_KEYS = {
    "inspect_ai": [{"eval", "status"}, {"eval", "samples"}],
    "lm_eval": [{"doc_id", "resps", "filtered_resps"}, {"results", "configs", "n-shot"}],
    "promptfoo": [{"promptIdx", "testIdx", "success"}, {"prompt", "vars", "success"}],
    "pydantic_evals": [{"name", "cases", "failures"}, {"name", "cases", "trace_id"}],
}
_LOG_NAME = re.compile(r".*\.(eval|jsonl?)(\.gz|\.xz|\.zst)?")


def read_logs(source: Source | Folder, policy: Policy) -> list[Run]:
    """The runs that a tool logged here, or none if the source is a table."""
    if isinstance(source, Folder):
        logs = _in_folder(source, policy)
    else:
        logs = _in_file(source, _tool(source), policy)
    if not logs:
        return []
    from shiftmap.readers.logs.log import log_runs

    return log_runs(logs, source.place, policy)


def _in_file(source: Source, tool: str | None, policy: Policy) -> "list[Log]":
    if tool is None:
        return []
    try:
        logs: list[Log] = import_module(f"shiftmap.readers.logs.{tool}").read(source, policy)
    except UnicodeDecodeError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as cause:
        # No tool promises its format, and much of a log is free-form JSON.
        raise Error(
            f"this looks like a log of {tool}, but not of a version that we can read",
            code="unreadable_file",
            place=source.place,
            found=repr(cause)[:200],
            fix="give the file as the tool wrote it, or export it as a table",
        ) from cause
    return logs


def _in_folder(folder: Folder, policy: Policy) -> "list[Log]":
    def read(opened: object) -> "list[Log]":
        if not isinstance(opened, Source):
            return []
        tool = _tool(opened)
        # lm-eval's totals would only lead to its samples a second time.
        is_totals = tool == "lm_eval" and ".jsonl" not in PurePath(opened.place).suffixes
        return [] if is_totals else _in_file(opened, tool, policy)

    logs: list[Log] = []
    for path in sorted(folder.path.rglob("*"), key=lambda path: (path.name, path)):
        hidden = any(part.startswith(".") for part in path.relative_to(folder.path).parts)
        if path.is_file() and not hidden and _LOG_NAME.fullmatch(path.name):
            logs += reading(path, None, folder.limits, read)
    if not logs:
        raise Error(
            "this folder holds no logs of Inspect, lm-eval, promptfoo or pydantic-evals",
            code="empty_file",
            place=folder.place,
            fix="name the files themselves; lm-eval writes its samples only with --log_samples",
        )
    from shiftmap.readers.logs.inspect_attempts import combine_attempts

    return combine_attempts(logs)


def _tool(source: Source) -> str | None:
    kind = container(source)
    if kind == "csv":
        first, *others = source.head(1 << 16).split(b"\n")[:_TITLE_LINES]
        headers = [first, *(line for line in others if b"grader reason" in line.lower())]
        return "promptfoo_csv" if any(map(_PROMPTFOO_HEADER.search, headers)) else None
    if kind == "zip":
        # Inspect writes its journal first and its header last. Listing every member takes longer.
        ends = source.head(1 << 10) + source.span(max(source.size - (1 << 16), 0), 1 << 16)
        is_log = b"_journal/start.json" in ends or b"header.json" in ends
        return "inspect_ai" if is_log else None
    if kind == "parquet" or source.head(1 << 10).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"["):
        return None
    from shiftmap.readers.files.jsontext import fields

    top = fields(source.first_line() if kind == "jsonl" else source.read(), source.place)
    return _by_keys(top) or ("promptfoo" if _is_promptfoo(top) else None)


def _by_keys(keys: Collection[str]) -> str | None:
    return next((tool for tool, sets in _KEYS.items() if any(s <= set(keys) for s in sets)), None)


def _is_promptfoo(keys: Collection[str]) -> bool:
    if "results" not in keys:
        return False
    return "evalId" in keys or "shareableUrl" in keys or {"version", "stats"} <= set(keys)
