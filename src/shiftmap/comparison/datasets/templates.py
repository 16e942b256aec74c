"""`--prompt` and `--system`: text, or a file of it, filled from a dataset's columns."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.readers.files.decode import decode
from shiftmap.readers.tables.columns import find, listed
from shiftmap.readers.tables.datasets import COLUMN_PREFIX

_BRACED = re.compile(r"\\?\{(\{\w+\})\}|\{([^{}\n\"':]+)\}")
# A variable as Jinja, Mustache and promptfoo write it: {{name}}, {{ item.name | trim }}.
_DOUBLE_BRACED = re.compile(r"(?<!\\)\{\{-?\s*([^{}\n\"':|]+?)\s*(?:\|[^{}]*|-)?\}\}")
# Sent as text, a mistyped path would be a whole run of calls paid for and worthless.
_LIKE_A_FILE = re.compile(r"[^\s{}]+\.(?:txt|md|j2|jinja2?|prompt|tmpl|tpl|xml|ya?ml|json)", re.I)


@dataclass(frozen=True)
class Template:
    text: str
    file: str | None = None

    def filled(self, dataset: pl.DataFrame, option: str) -> pl.Expr:
        """`{name}` is a column, `{{name}}` is the text `{name}`, and other braces are text."""
        columns = {
            name.removeprefix(COLUMN_PREFIX): name
            for name in dataset.columns
            if name.startswith(COLUMN_PREFIX)
        }
        if "input" in dataset.columns:
            columns["input"] = "input"  # whatever the file calls it, and taken out of any chat
        self._refuse_double_braces(columns, option)
        parts, start = [], 0
        for match in _BRACED.finditer(self.text):
            escaped, name = match.groups()
            if escaped:
                part = pl.lit(escaped)
            elif column := find(name, columns):
                part = pl.col(columns[column]).fill_null("")
            elif name.strip().isidentifier():
                raise Error(
                    f"the dataset has no column {name!r}",
                    code="missing_column",
                    place=self.file or option,
                    found=listed(columns),
                    fix=f"use one of those, or write {{{{{name}}}}} for the text {{{name}}}",
                )
            else:
                continue
            parts += [pl.lit(self.text[start : match.start()]), part]
            start = match.end()
        return pl.concat_str(*parts, pl.lit(self.text[start:]))

    def _refuse_double_braces(self, columns: dict[str, str], option: str) -> None:
        """Other tools would fill `{{column}}`, and calls that sent it as text would be wasted."""
        # Whoever also writes `{column}` in the same template means the difference.
        singles = re.findall(r"(?<!\{)\{([^{}\n]+)\}", self.text)
        filled = {find(name, columns) for name in singles}
        for match in _DOUBLE_BRACED.finditer(self.text):
            column = find(match[1], columns) or find(match[1].rpartition(".")[2], columns)
            if column and not (column in filled and _BRACED.fullmatch(match[0])):
                raise Error(
                    f"{match[0]} names no column to fill: only single braces do",
                    code="double_braces",
                    place=self.file or option,
                    fix=f"write {{{column}}} for the column's cell, "
                    f"or \\{{{{{column}}}}} for the text {{{column}}}",
                )


def template(given: str | os.PathLike[str]) -> Template:
    text = os.fspath(given)
    if isinstance(given, str) and not os.path.isfile(text) and not _LIKE_A_FILE.fullmatch(text):  # noqa: PTH113
        return Template(text.encode(errors="backslashreplace").decode())
    try:
        content = decode(Path(text).read_bytes(), text)
    except OSError as cause:
        problem = f"cannot read this file: {cause.strerror}"
        raise Error(problem, code="not_found", place=text, fix="check the path") from cause
    # As saved on any system and by any editor, one file is one prompt.
    return Template(content.replace("\r\n", "\n").removesuffix("\n"), text)
