"""Blocks as terminal text."""

import textwrap
from collections.abc import Iterator, Sequence

from shiftmap.core.text import printable
from shiftmap.report.blocks import (
    Block,
    Cell,
    Figures,
    Heading,
    Headline,
    Note,
    Table,
    Tone,
    Verbatim,
)

_COLOURS: dict[Tone, str] = {"good": "32", "bad": "31", "unknown": "33", "plain": ""}
_BOLD, _DIM = "1", "2"
_INDENT = _GAP = "  "
_NARROWEST_COLUMN = 8

Line = list[tuple[str, str]]  # pieces of text, each with its style


def to_terminal(blocks: Sequence[Block], *, width: int = 100, colour: bool = False) -> str:
    lines: list[Line] = []
    previous: Block | None = None
    for block in blocks:
        if "terminal" not in block.media:
            continue
        runs_on = isinstance(block, Note) and isinstance(previous, Note | Headline)
        if previous and not runs_on and not isinstance(previous, Heading):
            lines.append([])
        lines += _lines(block, width)
        previous = block
    return "".join(_painted(line, colour).rstrip() + "\n" for line in lines)


def _painted(line: Line, colour: bool) -> str:
    return "".join(
        f"\x1b[{style}m{text}\x1b[0m" if colour and style and text else text for text, style in line
    )


def _lines(block: Block, width: int) -> Iterator[Line]:
    match block:
        case Headline():
            # Left for the terminal to wrap, so that `head -1` gives all of it.
            yield [(_one_line(block.text), f"{_BOLD};{_COLOURS[block.tone]}".rstrip(";"))]
        case Heading():
            yield [(_one_line(block.text), _BOLD)]
        case Note():
            text = _one_line(block.text)
            for line in textwrap.wrap(
                text, width, subsequent_indent=_INDENT, break_on_hyphens=False
            ):
                yield [(line, _COLOURS[block.tone])]
        case Figures():
            yield from _figures(block, width)
        case Table():
            yield from _table(block, width)
        case Verbatim():
            if block.title:
                yield [(_one_line(block.title), _BOLD)]
            # The indent also keeps a line such as "::error::" of a model's from the left edge.
            for line in printable(block.text).split("\n"):
                yield [(_INDENT * bool(block.title) + line, "")]


def _figures(block: Figures, width: int) -> Iterator[Line]:
    rows = [[Cell(figure.label), figure.value] for figure in block.figures]
    widths = _widths(rows, width * 2 // 3)
    start = len(_INDENT) + sum(widths) + 2 * len(_GAP)
    for row, figure in zip(rows, block.figures, strict=True):
        first, *rest = textwrap.wrap(_one_line(figure.detail), max(width - start, 20)) or [""]
        yield [*_row(row, widths, frozenset()), (first, "")]
        yield from ([(" " * start + line, "")] for line in rest)


def _table(table: Table, width: int) -> Iterator[Line]:
    header = [Cell(name) for name in table.columns]
    widths = _widths([header, *table.rows], width)
    if table.title:
        yield [(_one_line(table.title), _BOLD)]
    if any(table.columns):
        yield [(text, _DIM) for text, _ in _row(header, widths, table.right_aligned)]
    for row in table.rows:
        yield _row(row, widths, table.right_aligned)
    if table.footer:
        yield [(_INDENT + _one_line(table.footer), _DIM)]


def _widths(rows: Sequence[Sequence[Cell]], room: int) -> list[int]:
    columns = zip(*rows, strict=True)
    widths = [max(_width(_one_line(cell.text)) for cell in column) for column in columns]
    widths = [min(width, room) for width in widths]
    while sum(widths) + len(_GAP) * len(widths) > room and max(widths) > _NARROWEST_COLUMN:
        widths[widths.index(max(widths))] -= 1
    return widths


def _row(cells: Sequence[Cell], widths: Sequence[int], right_aligned: frozenset[int]) -> Line:
    line: Line = [(_INDENT, "")]
    for index, (cell, width) in enumerate(zip(cells, widths, strict=True)):
        text = _one_line(cell.text)
        if _width(text) > width:
            text = text[:width]
            while _width(text) >= width:
                text = text[:-1]
            text += "…"
        padding = " " * (width - _width(text))
        before, after = (padding, "") if index in right_aligned else ("", padding)
        line += [(before, ""), (text, _COLOURS[cell.tone]), (after + _GAP, "")]
    return line


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
