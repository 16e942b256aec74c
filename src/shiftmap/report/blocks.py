"""What a report is made of. Layouts round, compare and word; renderers only draw.

Every string is plain text, whoever wrote it: each renderer escapes it for its own format.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, Literal, TypeVar

# "unknown" is for what could not be decided. A tone is never the only signal: the words say it too.
Tone = Literal["good", "bad", "unknown", "plain"]

# Selects the evidence behind a number: for each facet named, the values that a row may have.
Link = Mapping[str, Sequence[str]]

# Where a block shows: the terminal, which must fit one screen; Markdown; a page.
Medium = Literal["terminal", "document", "page"]
EVERYWHERE: frozenset[Medium] = frozenset({"terminal", "document", "page"})
TERMINAL: frozenset[Medium] = frozenset({"terminal"})
DOCUMENT: frozenset[Medium] = frozenset({"document"})
DETAIL: frozenset[Medium] = frozenset({"document", "page"})
PAGE: frozenset[Medium] = frozenset({"page"})
NOT_PAGE: frozenset[Medium] = frozenset({"terminal", "document"})

_Row = TypeVar("_Row")
_Result = TypeVar("_Result")


@dataclass(frozen=True, kw_only=True)
class _Block:
    media: frozenset[Medium] = EVERYWHERE


@dataclass(frozen=True)
class Cell:
    text: str
    tone: Tone = "plain"
    link: Link | None = None


@dataclass(frozen=True)
class Headline(_Block):
    """The finding in plain words. A report's first block is one."""

    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Heading(_Block):
    text: str


@dataclass(frozen=True)
class Note(_Block):
    text: str
    tone: Tone = "plain"
    link: Link | None = None


@dataclass(frozen=True)
class Figure:
    label: str
    value: Cell
    detail: str = ""


@dataclass(frozen=True)
class Figures(_Block):
    figures: Sequence[Figure]


@dataclass(frozen=True)
class TableColumn(Generic[_Row]):
    """A column for `Table.of`: its heading, and how to make its cell from a row."""

    title: str
    cell: Callable[[_Row], Cell | str]
    numeric: bool = False  # right-aligned
    optional: bool = False  # left out if it is empty in every row shown


@dataclass(frozen=True)
class Table(_Block):
    title: str
    columns: Sequence[str]  # all empty for a table with no header
    rows: Sequence[Sequence[Cell]]
    right_aligned: frozenset[int] = frozenset()
    footer: str = ""
    matrix: bool = False  # counts that cross two questions, which a page draws as tiles
    open_rows: int | None = None  # a page folds away the later rows, but for any with a tone

    @staticmethod
    def of(
        rows: Sequence[_Row],
        columns: Sequence[TableColumn[_Row]],
        limit_by_medium: Mapping[frozenset[Medium], int | None] | None = None,
        *,
        title: str = "",
        footer: str | None = None,
        open_rows: int | None = None,
    ) -> list["Table"]:
        """Make a table of the first rows for each set of media, and none if there are no rows.

        By default one table has every row and shows everywhere. Unless a footer is given, a table
        that is cut short says how many rows it leaves out.
        """
        tables = []
        for media, limit in (limit_by_medium or {EVERYWHERE: None}).items():
            shown = rows[:limit]
            filled = [(column, [_as_cell(column.cell(row)) for row in shown]) for column in columns]
            kept = [
                (column, cells)
                for column, cells in filled
                if not column.optional or any(cell.text for cell in cells)
            ]
            more = f"And {len(rows) - len(shown):,} more." if len(shown) < len(rows) else ""
            table = Table(
                title,
                [column.title for column, _ in kept],
                list(zip(*(cells for _, cells in kept), strict=True)),
                frozenset(place for place, (column, _) in enumerate(kept) if column.numeric),
                more if footer is None else footer,
                open_rows=open_rows,
                media=media,
            )
            tables.append(table)
        return tables if rows else []


def _as_cell(content: Cell | str) -> Cell:
    return Cell(content) if isinstance(content, str) else content


@dataclass(frozen=True)
class Verbatim(_Block):
    """Text whose lines matter: a prompt, an output, a diff, a scorecard's compact form."""

    title: str
    text: str
    diff: bool = False


@dataclass(frozen=True)
class Mark:
    """One drawn value. `text` is its exact reading, for a label or a screen reader."""

    label: str
    value: float
    text: str
    interval: tuple[float, float] | None = None
    tone: Tone = "plain"
    link: Link | None = None
    cells: Sequence[Cell] = ()  # under the chart's `columns`, shown in place of `text`
    places: Sequence[float | None] = ()  # on each of a scatter's `across` axes; None if unknown
    ringed: bool = False


@dataclass(frozen=True)
class Series:
    label: str
    marks: Sequence[Mark]


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    rules: Sequence[tuple[float, str]] = ()  # labelled reference lines, such as the margin
    shaded: tuple[float, float] | None = None  # a stretch to set apart, such as the noise


@dataclass(frozen=True)
class Chart(_Block):
    """Marks against one numeric axis. Marks of different series share a place by their label.

    intervals: a row for each label, with a dot and its interval.
    bars:      upright bars for each label, the series side by side; also a histogram.
    lines:     labels in order along the bottom, a line for each series, intervals as a band.
    heatmap:   a row for each series, a column for each label, shaded by value.
    scatter:   a panel for each `across` axis, with a dot for each mark.
    """

    kind: Literal["intervals", "bars", "lines", "heatmap", "scatter"]
    title: str
    axis: Axis
    series: Sequence[Series]
    caption: str = ""
    columns: Sequence[str] = ()  # for intervals: the heads of each mark's `cells`
    across: Sequence[Axis] = ()
    media: frozenset[Medium] = field(default=PAGE, kw_only=True)


@dataclass(frozen=True)
class Key(_Block):
    """How a page's item browser words the evidence. Without one it shows names and numbers."""

    titles: Mapping[str, str] = field(default_factory=dict)  # of the index's columns
    # The facets shown in each row of the list, and the tones of their values.
    badges: Mapping[str, Mapping[str, Tone]] = field(default_factory=dict)
    scores: Mapping[float, Cell] = field(default_factory=dict)  # such as 1 for "right"
    implied: Sequence[str] = ()  # the columns that an open item need not spell out
    media: frozenset[Medium] = field(default=PAGE, kw_only=True)


RIGHT_OR_WRONG = {1.0: Cell("right", "good"), 0.0: Cell("wrong", "bad")}  # a `Key.scores`

Block = Headline | Heading | Note | Figures | Table | Verbatim | Chart | Key

_Linked = TypeVar("_Linked", Cell, Mark, Note)


def lay_out(
    result: _Result, sections: Iterable[Callable[[_Result], Iterable[Block]]]
) -> list[Block]:
    """Give the blocks of each section in turn. A section with nothing to say yields none."""
    return [block for section in sections for block in section(result)]


def fit_axis(
    title: str,
    values: Sequence[float],
    *,
    unit: str = "",
    rules: Sequence[tuple[float, str]] = (),
) -> Axis:
    """Make an axis with round ticks that holds the values and the rules."""
    held = [*values, *(place for place, _ in rules)]
    low, high = min(held, default=0.0), max(held, default=1.0)
    rough = (high - low or 1) / 5
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    ticks = [(index * step, f"{index * step:g}{unit}") for index in range(first, last + 1)]
    return Axis(title, first * step, last * step, ticks, rules)


def interval_chart(
    title: str,
    changes: Series,
    *,
    axis_title: str,
    margin: float,
    lower_is_better: bool = False,
    caption: str = "",
    columns: Sequence[str] = (),
) -> Chart:
    """Plot changes and their intervals, shading what is worse by more than the margin.

    The margin is a size, in the marks' own units.
    """
    limit = margin if lower_is_better else -margin
    values = [0, limit, *(end for mark in changes.marks for end in mark.interval or ())]
    # Room past the margin and past zero, so that neither rule lies on the plot's edge.
    room = 0.04 * (max(values) - min(values))
    values += [min(0, limit) - room, max(0, limit) + room]
    axis = fit_axis(axis_title, values, rules=[(0.0, "no change"), (limit, "margin")])
    axis = replace(axis, shaded=(limit, axis.high if lower_is_better else axis.low))
    return Chart("intervals", title, axis, [changes], caption, columns)


def narrow_links(block: Block, extra: Link) -> Block:
    """Add `extra` to each of a block's links, for use inside a larger report."""

    def narrow(part: _Linked) -> _Linked:
        return part if part.link is None else replace(part, link={**part.link, **extra})

    def narrow_mark(mark: Mark) -> Mark:
        return replace(narrow(mark), cells=[narrow(cell) for cell in mark.cells])

    match block:
        case Note():
            return narrow(block)
        case Figures():
            figures = [replace(figure, value=narrow(figure.value)) for figure in block.figures]
            return replace(block, figures=figures)
        case Table():
            return replace(block, rows=[[narrow(cell) for cell in row] for row in block.rows])
        case Chart():
            narrowed = [
                replace(series, marks=list(map(narrow_mark, series.marks)))
                for series in block.series
            ]
            return replace(block, series=narrowed)
    return block
