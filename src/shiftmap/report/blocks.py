"""What a report is made of. Layouts round, compare and word; renderers only draw.

Every string is plain text, whoever wrote it: each renderer escapes it for its own format.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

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
class Table(_Block):
    title: str
    columns: Sequence[str]  # all empty for a table with no header
    rows: Sequence[Sequence[Cell]]
    right_aligned: frozenset[int] = frozenset()
    footer: str = ""
    matrix: bool = False  # counts that cross two questions, which a page draws as tiles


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
    """

    kind: Literal["intervals", "bars", "lines", "heatmap"]
    title: str
    axis: Axis
    series: Sequence[Series]
    caption: str = ""
    columns: Sequence[str] = ()  # for intervals: the heads of each mark's `cells`
    media: frozenset[Medium] = field(default=PAGE, kw_only=True)


@dataclass(frozen=True)
class Key(_Block):
    """How a page's item browser words the evidence. Without one it shows names and numbers."""

    titles: Mapping[str, str] = field(default_factory=dict)  # of the index's columns
    # The facets shown in each row of the list, and the tones of their values.
    badges: Mapping[str, Mapping[str, Tone]] = field(default_factory=dict)
    scores: Mapping[float, Cell] = field(default_factory=dict)  # such as 1 for "right"
    media: frozenset[Medium] = field(default=PAGE, kw_only=True)


RIGHT_OR_WRONG = {1.0: Cell("right", "good"), 0.0: Cell("wrong", "bad")}  # a `Key.scores`

Block = Headline | Heading | Note | Figures | Table | Verbatim | Chart | Key

_Linked = TypeVar("_Linked", Cell, Mark, Note)


def narrowed(block: Block, extra: Link) -> Block:
    """The block with `extra` added to each of its links, for use inside a larger report."""

    def narrow(part: _Linked) -> _Linked:
        return part if part.link is None else replace(part, link={**part.link, **extra})

    def narrow_mark(mark: Mark) -> Mark:
        return replace(narrow(mark), cells=[narrow(cell) for cell in mark.cells])

    match block:
        case Note():
            return narrow(block)
        case Figures():
            figures = [replace(it, value=narrow(it.value)) for it in block.figures]
            return replace(block, figures=figures)
        case Table():
            return replace(block, rows=[[narrow(cell) for cell in row] for row in block.rows])
        case Chart():
            series = [replace(it, marks=list(map(narrow_mark, it.marks))) for it in block.series]
            return replace(block, series=series)
    return block
