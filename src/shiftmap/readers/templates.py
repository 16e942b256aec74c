"""Templates: text whose `{names}` are filled from a dataset's columns or a scenario's variables.

`{{name}}` is the text `{name}`, and braces around anything but a name are text.
"""

import os
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.text import decode
from shiftmap.readers.columns import find_name, list_names
from shiftmap.readers.tables.datasets import COLUMN_PREFIX

_Column = TypeVar("_Column")

_BRACED = re.compile(r"\\?\{(\{\w+\})\}|\{([^{}\n\"':]+)\}")
# A variable as Jinja, Mustache and promptfoo write it: {{name}}, {{ item.name | trim }}.
_DOUBLE_BRACED = re.compile(r"(?<!\\)\{\{-?\s*([^{}\n\"':|]+?)\s*(?:\|[^{}]*|-)?\}\}")
# Sent as text, a mistyped path would be a whole run of calls paid for and worthless.
_LIKE_A_FILE = re.compile(r"[^\s{}]+\.(?:txt|md|j2|jinja2?|prompt|tmpl|tpl|xml|ya?ml|json)", re.I)


class ParsedTemplate(NamedTuple):
    """A template's variables, and the literal text before, between and after them."""

    literals: Sequence[str]
    names: Sequence[str]

    def interleave(
        self, constant: Callable[[str], _Column], values: Sequence[_Column]
    ) -> list[_Column]:
        """List the columns to join: each literal as a `constant`, with each name's `values`."""
        first, *rest = map(constant, self.literals)
        return [first, *(part for pair in zip(values, rest, strict=True) for part in pair)]


def parse_template(
    text: str, placeholder: re.Pattern[str], resolve: Callable[[str], str | None] = str
) -> ParsedTemplate:
    """Split text at its variables.

    The first group of `placeholder` is escaped text, and the second is a name. `resolve` gives the
    variable that a name stands for, or None to leave it as text.
    """
    literals: list[list[str]] = [[]]
    names, start = [], 0
    for match in placeholder.finditer(text):
        literals[-1].append(text[start : match.start()])
        start = match.end()
        if name := match[2] and resolve(match[2]):
            names.append(name)
            literals.append([])
        else:
            literals[-1].append(match[1] or match[0])
    literals[-1].append(text[start:])
    return ParsedTemplate(["".join(pieces) for pieces in literals], names)


@dataclass(frozen=True)
class Template:
    """A template over a dataset's columns, such as `--prompt`, and the file that held it."""

    text: str
    file: str | None = None

    def filled(self, dataset: pl.DataFrame, option: str) -> pl.Expr:
        """Fill in each `{column}` from the dataset. `option` names the template in errors."""
        columns = {
            name.removeprefix(COLUMN_PREFIX): name
            for name in dataset.columns
            if name.startswith(COLUMN_PREFIX)
        }
        if "input" in dataset.columns:
            columns["input"] = "input"  # whatever the file calls it, and taken out of any chat
        parsed = self.parse(columns, option)
        cells = [pl.col(columns[name]).fill_null("") for name in parsed.names]
        return pl.concat_str(parsed.interleave(pl.lit, cells))

    def parse(self, columns: Collection[str], option: str) -> ParsedTemplate:
        """Split the text at the columns that it names, and raise for one that is missing."""
        self._refuse_double_braces(columns, option)

        def find_column(name: str) -> str | None:
            if not (column := find_name(name, columns)) and name.strip().isidentifier():
                raise Error(
                    f"the dataset has no column {name!r}",
                    code="missing_column",
                    place=self.file or option,
                    found=list_names(columns),
                    fix=f"use one of those, or write {{{{{name}}}}} for the text {{{name}}}",
                )
            return column

        return parse_template(self.text, _BRACED, find_column)

    def _refuse_double_braces(self, columns: Collection[str], option: str) -> None:
        """Other tools would fill `{{column}}`, and calls that sent it as text would be wasted."""
        # Whoever also writes `{column}` in the same template means the difference.
        singles = re.findall(r"(?<!\{)\{([^{}\n]+)\}", self.text)
        filled = {find_name(name, columns) for name in singles}
        for match in _DOUBLE_BRACED.finditer(self.text):
            column = find_name(match[1], columns) or find_name(match[1].rpartition(".")[2], columns)
            if column and not (column in filled and _BRACED.fullmatch(match[0])):
                raise Error(
                    f"{match[0]} names no column to fill: only single braces do",
                    code="double_braces",
                    place=self.file or option,
                    fix=f"write {{{column}}} for the column's cell, "
                    f"or \\{{{{{column}}}}} for the text {{{column}}}",
                )


def names_a_file(text: str, folder: Path = Path()) -> bool:
    """Whether text that is given as a template is meant as the path of one."""
    return os.path.isfile(folder / text) or bool(_LIKE_A_FILE.fullmatch(text))  # noqa: PTH113


def read_template(source: str | os.PathLike[str]) -> Template:
    """Read a template from the file that `source` names, or else take it as the text itself."""
    text = os.fspath(source)
    if isinstance(source, str) and not names_a_file(text):
        return Template(text.encode(errors="backslashreplace").decode())
    try:
        content = decode(Path(text).read_bytes(), text)
    except OSError as cause:
        problem = f"cannot read this file: {cause.strerror}"
        raise Error(problem, code="not_found", place=text, fix="check the path") from cause
    # As saved on any system and by any editor, one file is one prompt.
    return Template(content.replace("\r\n", "\n").removesuffix("\n"), text)
