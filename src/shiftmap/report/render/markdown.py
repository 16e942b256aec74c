"""Blocks as Markdown for a pull-request comment or a job summary."""

import re
from collections.abc import Sequence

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
from shiftmap.report.wording import count, excerpt

# GitHub refuses a comment of more than 65,536 characters, and a job summary of more than 1 MiB.
# Counting bytes holds however characters are counted, and the rest is room for a footer.
_COMMENT_BYTES, _SUMMARY_BYTES = 60_000, 1_000_000
_LONGEST_HEADLINE = 2_000

_SIGNS: dict[Tone, str] = {"good": "✅ ", "bad": "❌ ", "unknown": "⚠️ ", "plain": ""}
_MARKUP = re.compile(r"[\\`*_\[\]|~$]|^[#+=-](?![\d.])|(?<=^\d)[.)](?= )")
# GitHub links addresses, mentions, issue numbers and emoji names even after a backslash.
# A word joiner inside breaks the match and cannot be seen.
_LINKED = re.compile(r"(@|#(?=\d)|:(?=//|[\w+-]+:)|\bwww(?=\.))", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def to_markdown(blocks: Sequence[Block]) -> str:
    parts = [part for block in blocks if "document" in block.media and (part := _draw_block(block))]
    if len(kept := _keep_fitting(parts, _COMMENT_BYTES)) < len(parts):
        kept.append("Some of the report is left out, to fit in a comment.")
    return "\n\n".join(kept) + "\n"


def join_reports(reports: Sequence[str]) -> str:
    """Put a rule after each report, leaving out those that a job summary has no room for."""
    kept = _keep_fitting([f"{report}\n---\n\n" for report in reports], _SUMMARY_BYTES)
    if left_out := len(reports) - len(kept):
        kept.append(f"Left out, to fit in a job summary: {count(left_out, 'report')}.\n")
    return "".join(kept)


def _keep_fitting(parts: Sequence[str], room: int) -> list[str]:
    """Keep each part, in order, for which there are bytes left. A huge one costs no others."""
    kept = []
    for part in parts:
        if (size := len(part.encode()) + 2) <= room:
            kept.append(part)
            room -= size
    return kept


def _escape(text: str) -> str:
    line = _LINKED.sub("\\1\u2060", " ".join(printable(text).split()))
    return _MARKUP.sub(r"\\\g<0>", line).translate(_ENTITIES)


def _draw_block(block: Block) -> str:
    match block:
        case Headline():
            return f"### {_SIGNS[block.tone]}{_escape(excerpt(block.text, _LONGEST_HEADLINE))}"
        case Heading():
            return f"#### {_escape(block.text)}"
        case Note():
            return _SIGNS[block.tone] + _escape(block.text)
        case Figures():
            return "\n".join(
                f"- {_escape(figure.label)}: **{_escape(figure.value.text)}**"
                + (f" ({_escape(figure.detail)})" if figure.detail else "")
                for figure in block.figures
            )
        case Table():
            return _add_title(block.title, _draw_table(block), _escape(block.footer))
        case Verbatim():
            text = printable(block.text)
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            language = "diff" if block.diff else "text"
            return _add_title(block.title, f"{fence}{language}\n{text}\n{fence}")
    return ""


def _add_title(title: str, *parts: str) -> str:
    return "\n\n".join(filter(None, [title and f"**{_escape(title)}**", *parts]))


def _draw_table(table: Table) -> str:
    rule = ["--:" if index in table.right_aligned else "---" for index in range(len(table.columns))]
    rows = [map(_escape, table.columns), rule, *(map(_draw_cell, row) for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _draw_cell(cell: Cell) -> str:
    text = _escape(cell.text)
    return f"**{text}**" if text and cell.tone == "bad" else text
