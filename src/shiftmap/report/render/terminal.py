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
        lines += _draw_block(block, width)
        previous = block
    return "".join(_paint(line, colour).rstrip() + "\n" for line in lines)


def _paint(line: Line, colour: bool) -> str:
    return "".join(
        f"\x1b[{style}m{text}\x1b[0m" if colour and style and text else text for text, style in line
    )


def _draw_block(block: Block, width: int) -> Iterator[Line]:
    match block:
        case Headline():
            # Left for the terminal to wrap, so that `head -1` gives all of it.
            yield [(_flatten(block.text), f"{_BOLD};{_COLOURS[block.tone]}".rstrip(";"))]
        case Heading():
            yield [(_flatten(block.text), _BOLD)]
        case Note():
            text = _flatten(block.text)
            for line in textwrap.wrap(
                text, width, subsequent_indent=_INDENT, break_on_hyphens=False
            ):
                yield [(line, _COLOURS[block.tone])]
        case Figures():
            yield from _draw_figures(block, width)
        case Table():
            yield from _draw_table(block, width)
        case Verbatim():
            if block.title:
                yield [(_flatten(block.title), _BOLD)]
            # The indent also keeps a line such as "::error::" of a model's from the left edge.
            for line in printable(block.text).split("\n"):
                yield [(_INDENT * bool(block.title) + line, "")]


def _draw_figures(block: Figures, width: int) -> Iterator[Line]:
    rows = [[Cell(figure.label), figure.value] for figure in block.figures]
    widths = _fit_widths(rows, width * 2 // 3)
    start = len(_INDENT) + sum(widths) + 2 * len(_GAP)
    for row, figure in zip(rows, block.figures, strict=True):
        first, *rest = textwrap.wrap(_flatten(figure.detail), max(width - start, 20)) or [""]
        yield [*_draw_row(row, widths, frozenset()), (first, "")]
        yield from ([(" " * start + line, "")] for line in rest)


def _draw_table(table: Table, width: int) -> Iterator[Line]:
    header = [Cell(name) for name in table.columns]
    widths = _fit_widths([header, *table.rows], width)
    if table.title:
        yield [(_flatten(table.title), _BOLD)]
    if any(table.columns):
        yield [(text, _DIM) for text, _ in _draw_row(header, widths, table.right_aligned)]
    for row in table.rows:
        yield _draw_row(row, widths, table.right_aligned)
    if table.footer:
        yield [(_INDENT + _flatten(table.footer), _DIM)]


def _fit_widths(rows: Sequence[Sequence[Cell]], room: int) -> list[int]:
    columns = zip(*rows, strict=True)
    widths = [max(_width_of(_flatten(cell.text)) for cell in column) for column in columns]
    widths = [min(width, room) for width in widths]
    while sum(widths) + len(_GAP) * len(widths) > room and max(widths) > _NARROWEST_COLUMN:
        widths[widths.index(max(widths))] -= 1
    return widths


def _draw_row(cells: Sequence[Cell], widths: Sequence[int], right_aligned: frozenset[int]) -> Line:
    line: Line = [(_INDENT, "")]
    for index, (cell, width) in enumerate(zip(cells, widths, strict=True)):
        text = _flatten(cell.text)
        if _width_of(text) > width:
            text = text[:width]
            while _width_of(text) >= width:
                text = text[:-1]
            text += "…"
        padding = " " * (width - _width_of(text))
        before, after = (padding, "") if index in right_aligned else ("", padding)
        line += [(before, ""), (text, _COLOURS[cell.tone]), (after + _GAP, "")]
    return line


def _flatten(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def _width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
