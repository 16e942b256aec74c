"""Blocks and their evidence as a page: one offline file, a notebook's frame, or a server's body."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from shiftmap.core.text import printable
from shiftmap.report.blocks import Block, Chart, Headline, Key, Link, Table
from shiftmap.report.evidence import Evidence
from shiftmap.report.render import plots
from shiftmap.report.render.packing import FILE_ROOM, NOTEBOOK_ROOM, PageRoom, pack
from shiftmap.report.render.terminal import to_terminal
from shiftmap.report.wording import excerpt

_STYLES = ("tokens", "base", "report", "charts", "browser")
# Plain scripts that share one scope: a file opened from disk may not import modules.
_SCRIPTS = (
    *("dom", "marking", "items", "view", "filters", "conversation", "detail"),
    *("csv", "browser", "page"),
)

# A table whose lines are no longer than this shares a row with its neighbour.
_HALF_WIDTH_CHARACTERS = 80
_PHONE_CHARACTERS = 54
_FEWEST_FOLDED = 4


def to_html(blocks: Sequence[Block], evidence: Evidence | None, room: PageRoom = FILE_ROOM) -> str:
    """Render one file that needs nothing else and may fetch nothing."""
    return file_of(title_of(blocks), report_body(blocks, evidence, room))


def title_of(blocks: Sequence[Block]) -> str:
    headlines = (block.text for block in blocks if isinstance(block, Headline))
    return excerpt(next(headlines, "Report"), 100)


def file_of(title: str, body: Markup, css: str = "", js: str = "") -> str:
    """Wrap a body in a whole page, by default with the report's style and script."""
    return _render(
        "file.html",
        title=title,
        policy=file_policy(css, js),
        stylesheet=Markup(css or stylesheet()),
        script=Markup(js or script()),
        body=body,
    )


def to_inline_html(blocks: Sequence[Block], evidence: Evidence | None) -> str:
    """Render the file in a frame of its own, and as text for viewers that strip frames."""
    page = to_html(blocks, evidence, NOTEBOOK_ROOM)
    return _render("inline.html", page=page, text=to_terminal(blocks), tall=evidence is not None)


def report_body(
    blocks: Sequence[Block], evidence: Evidence | None, room: PageRoom = FILE_ROOM
) -> Markup:
    """Render the body of a page that loads `stylesheet()` and `script()`, with nothing inline."""
    shown = [block for block in blocks if "page" in block.media]
    key = next((block for block in shown if isinstance(block, Key)), Key())
    evidence = evidence and (evidence.on_page or evidence)
    packed = pack(evidence, key, room) if evidence and evidence.index.height else None
    return Markup(_render("report.html", blocks=shown, packed=packed))


@cache
def stylesheet(names: tuple[str, ...] = _STYLES) -> str:
    return "\n".join(static_text(f"{name}.css") for name in names)


@cache
def script(names: tuple[str, ...] = _SCRIPTS) -> str:
    source = "\n".join(static_text(f"{name}.js") for name in names)
    return f'(() => {{\n"use strict";\n{source}}})();\n'


def static_text(name: str) -> str:
    return (files("shiftmap.report.render") / "static" / name).read_text(encoding="utf-8")


def file_policy(css: str = "", js: str = "") -> str:
    """The content security policy of `to_html`: its own style and script, and nothing else."""

    def digest(text: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

    return (
        f"default-src 'none'; style-src {digest(css or stylesheet())};"
        f" script-src {digest(js or script())}; img-src data:; base-uri 'none'; form-action 'none'"
    )


def _render(template: str, **values: object) -> str:
    return environment().get_template(template).render(values)


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("shiftmap.report.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    jinja.globals["plots"] = plots
    jinja.filters |= {"address": _address_of, "kind": _kind_of, "excerpt": excerpt}
    jinja.filters |= {"folded": _list_folded, "lead": _lead_of}
    jinja.tests |= {"narrow": _is_narrow, "wide": _is_wide}
    return jinja


def _kind_of(block: Block) -> str:
    return type(block).__name__


def _address_of(link: Link) -> str:
    """The view that a link selects, as view.js reads it."""
    pairs = [(f"f.{facet}", value) for facet, values in link.items() for value in values]
    return f"#items?{urlencode(pairs, errors='replace')}".removesuffix("?")


def _lead_of(headline: str) -> str:
    """Find the opening words that give a headline's verdict, if any do."""
    found = re.match(
        r"Worse in .{1,70}?[.:](?= )|(?!Against ).{1,80}?:(?= )|(Worse|Better)\b", headline
    )
    return found[0] if found else ""


def _list_folded(table: Table) -> list[int]:
    """List the places of the rows that wait to be asked for, unless they are very few."""
    start = len(table.rows) if table.open_rows is None else table.open_rows
    later = enumerate(table.rows[start:], start)
    places = [place for place, row in later if all(cell.tone == "plain" for cell in row)]
    return places if len(places) >= _FEWEST_FOLDED else []


def _is_wide(table: Table) -> bool:
    """Tell whether a phone has no room for a table's columns side by side."""
    widths = (max(len(cell.text) for cell in column) for column in zip(*table.rows, strict=True))
    heads = (max(map(len, name.split()), default=0) for name in table.columns)
    width = sum(max(pair) + 2 for pair in zip(widths, heads, strict=False))
    return len(table.columns) > 3 and width > _PHONE_CHARACTERS  # fewer can wrap


def _is_narrow(block: Table | Chart) -> bool:
    if isinstance(block, Chart):
        return plots.is_small(block)
    lines = [block.columns, *([cell.text for cell in row] for row in block.rows)]
    return all(sum(len(text) + 4 for text in line) <= _HALF_WIDTH_CHARACTERS for line in lines)
