"""Reading an evaluation's prompts from the files that it names."""

import os
import re
from pathlib import Path
from typing import Any

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.readers.files.decode import decode
from shiftmap.readers.tables.datasets import read_dataset

_TEXT_SUFFIXES = (".txt", ".md", ".prompt")
_YAML_SUFFIXES = (".yaml", ".yml")
_FILE_NAME = re.compile(
    r"(?!https?://).+\.(csv|tsv|jsonl?|ndjson|parquet|xlsx?|txt|md|prompt|ya?ml)"
    r"(\.(gz|xz|bz2|zst|zip))?",
    re.IGNORECASE,
)


def read_prompt_files(given: Any, folder: Path = Path(), *, several: bool = False) -> Any:
    """Replace each name of a file with the prompts in it. Anything else is returned as it is.

    Text is a file's name if it ends as one does, and the file exists or the text could hardly be
    a prompt. `several` says that the key was `prompts`: a text file then has one a line.
    """
    is_list = isinstance(given, list | tuple)
    entries = list(given) if is_list else [given]
    paths = [_find_path(entry, folder) for entry in entries]
    if not any(paths):
        return given
    prompts = []
    for entry, path in zip(entries, paths, strict=True):
        is_named = isinstance(entry, os.PathLike) or str(entry).startswith("file://")
        # "Summarise report.csv" is a prompt, and so is "report.csv" in a list of other texts.
        is_bare = all(paths) and (" " not in str(entry).strip() or (several and not is_list))
        if path and os.path.isfile(path):  # noqa: PTH113 - Path's raises for a long name
            prompts += _read_prompts(path, by_line=several and not is_list)
        elif path and (is_named or is_bare):
            raise Error(
                "there is no such file of prompts",
                code="not_found",
                place=str(path),
                fix='correct its name; or, to send this very text, write it as {"input": TEXT}',
            )
        else:
            prompts.append(entry)
    return prompts


def _find_path(entry: object, folder: Path) -> Path | None:
    if isinstance(entry, os.PathLike):
        return folder / Path(entry).expanduser()
    if isinstance(entry, str) and _FILE_NAME.fullmatch(name := entry.strip()):
        return folder / os.path.expanduser(name.removeprefix("file://"))  # noqa: PTH111 - Path's can raise
    return None


def _read_prompts(path: Path, *, by_line: bool) -> list[Any]:
    suffix = path.suffix.lower()
    if suffix in (*_TEXT_SUFFIXES, *_YAML_SUFFIXES):
        try:
            text = decode(path.read_bytes(), str(path))
        except OSError as cause:
            raise Error(f"cannot read: {cause.strerror or cause}", place=str(path)) from cause
        if suffix in _YAML_SUFFIXES:
            from shiftmap.core.yaml_document import load

            listed = load(text, str(path)).data
            return listed if isinstance(listed, list) else [listed]
        texts = text.splitlines() if by_line else [text]
        return [{"input": text.strip()} for text in texts if text.strip()]
    table = read_dataset(path, Policy())
    if "history" in table.columns or "system" in table.columns:
        raise Error(
            "an evaluation's prompts cannot have system prompts or earlier turns of their own",
            code="invalid_spec",
            place=str(path),
            fix="give one `system` in the evaluation, or run the file as a dataset",
        )
    columns = [name for name in ("item", "input", "expected") if name in table.columns]
    return table.select(columns).rename({"item": "id"}).to_dicts()
