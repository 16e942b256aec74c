"""Recognising other tools' logs by their content, alone or in a folder."""

import re
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.readers.files.source import ByteSource
from shiftmap.readers.formats import Folder, detect_container, open_and_read

if TYPE_CHECKING:
    from shiftmap.readers.logs.log import Log


_PROMPTFOO_HEADER = re.compile(rb'(?:^|[,;\t|] ?|\xbf)"?(?:\[[^\]\n]+\] |\{""raw"")')
_SPANS_IN_A_LIST = re.compile(rb'\W*"resourceSpans"')
_TITLE_LINES = 10
# For each tool, sets of keys that its document, or each of its lines, has and a table has not.
_KEYS = {
    "inspect_ai": [{"eval", "status"}, {"eval", "samples"}],
    "lm_eval": [{"doc_id", "resps", "filtered_resps"}, {"results", "configs", "n-shot"}],
    "opentelemetry": [{"resourceSpans"}],
    "promptfoo": [{"promptIdx", "testIdx", "success"}, {"prompt", "vars", "success"}],
    "pydantic_evals": [{"name", "cases", "failures"}, {"name", "cases", "trace_id"}],
}
# promptfoo's whole documents, whose keys are common enough to be tried last.
_PROMPTFOO_KEYS = [
    {"results", "evalId"},
    {"results", "shareableUrl"},
    {"results", "version", "stats"},
]
_LOG_NAME = re.compile(r".*\.(eval|jsonl?)(\.gz|\.xz|\.zst)?")


def read_logs(source: ByteSource | Folder, policy: Policy) -> list[Run]:
    """Read the runs that a tool logged here, or none if the source is a table."""
    if isinstance(source, Folder):
        logs = _read_folder(source, policy)
    else:
        logs = _read_file(source, _detect_tool(source), policy)
    if not logs:
        return []
    from shiftmap.readers.logs.log import build_log_runs

    return build_log_runs(logs, source.place, policy)


def _read_file(source: ByteSource, tool: str | None, policy: Policy) -> "list[Log]":
    if tool is None:
        return []
    try:
        reader = import_module(f"shiftmap.readers.logs.{tool.removesuffix('_csv')}")
        logs: list[Log] = reader.read(source, policy)
    except UnicodeDecodeError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as cause:
        # No tool promises its format, and much of a log is free-form JSON.
        raise Error(
            f"this looks like a log of {tool}, but not of a version that we can read",
            code="unreadable_file",
            place=source.place,
            found=repr(cause)[:200],
            fix="give the file as the tool wrote it, or export it as a table",
        ) from cause
    return logs


def _read_folder(folder: Folder, policy: Policy) -> "list[Log]":
    def read(opened: object) -> "list[Log]":
        if not isinstance(opened, ByteSource):
            return []
        tool = _detect_tool(opened)
        # lm-eval's totals would only lead to its samples a second time.
        is_totals = tool == "lm_eval" and ".jsonl" not in PurePath(opened.place).suffixes
        return [] if is_totals else _read_file(opened, tool, policy)

    logs: list[Log] = []
    for path in sorted(folder.path.rglob("*"), key=lambda path: (path.name, path)):
        hidden = any(part.startswith(".") for part in path.relative_to(folder.path).parts)
        if path.is_file() and not hidden and _LOG_NAME.fullmatch(path.name):
            logs += open_and_read(path, None, folder.limits, read)
    if not logs:
        raise Error(
            "this folder holds no logs of Inspect, lm-eval, promptfoo or pydantic-evals",
            code="empty_file",
            place=folder.place,
            fix="name the files themselves; lm-eval writes its samples only with --log_samples",
        )
    from shiftmap.readers.logs.inspect_files import combine_attempts

    return combine_attempts(logs)


def _detect_tool(source: ByteSource) -> str | None:
    kind = detect_container(source)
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
        return "opentelemetry" if _SPANS_IN_A_LIST.match(source.head(1 << 10)) else None
    from shiftmap.readers.files.records import find_outer_keys, split_fields

    # A log's ends mostly tell its tool, which spares a pass over all that lies between them.
    if kind == "json" and (tool := _find_tool(find_outer_keys(source))):
        return tool
    top = split_fields(source.first_line() if kind == "jsonl" else source.read(), source.place)
    return _find_tool(set(top))


def _find_tool(top: set[str]) -> str | None:
    tools = (tool for tool, sets in _KEYS.items() if any(keys <= top for keys in sets))
    return next(tools, "promptfoo" if any(keys <= top for keys in _PROMPTFOO_KEYS) else None)
