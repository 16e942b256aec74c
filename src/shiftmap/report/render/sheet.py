"""A blind sheet of outputs for people to label, as a CSV file or as one offline page."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl
from markupsafe import Markup

from shiftmap.report.render import html
from shiftmap.report.render.items import make_inert

# Excel holds 32,767 UTF-16 units in a cell, and spills the rest of a longer one over other rows.
_MOST_IN_A_CELL = 32_000
_CUT = " [cut to fit a spreadsheet's cell; an HTML sheet shows it all]"


class LabelChoice(NamedTuple):
    """One of the answers that the page offers."""

    label: str  # as it is saved
    text: str  # on its button
    key: str


@dataclass(frozen=True, eq=False)
class BlindSheet:
    """The rows to label, and what is asked of them."""

    rows: pl.DataFrame  # all text, in the order shown, with blank columns for the labels
    label_columns: Sequence[str]
    question: str
    allowed: str  # what to write, in words
    choices: Sequence[LabelChoice]

    @property
    def asks_winner(self) -> bool:
        return "winner" in self.label_columns

    def to_csv(self) -> bytes:
        def fit(cells: pl.Series) -> pl.Series:
            # Only a character of four bytes takes two of Excel's units.
            units = cells.str.len_chars() + cells.str.count_matches(r"[^\x00-\uffff]")
            room = (_MOST_IN_A_CELL - (units - cells.str.len_chars())).clip(_MOST_IN_A_CELL // 2)
            return cells.zip_with(
                units.fill_null(0) <= _MOST_IN_A_CELL, cells.str.head(room) + _CUT
            )

        instructions = pl.lit(f"{self.question} Write {self.allowed}.")
        rows = self.rows.select(pl.exclude("key"), instructions.alias("instructions"), "key")
        safe = pl.DataFrame([make_inert(fit(column)) for column in rows])
        safe.columns = make_inert(pl.Series(rows.columns)).to_list()
        # Without the byte order mark, Excel reads UTF-8 as a legacy encoding.
        return safe.write_csv(include_bom=True).encode()

    def to_html(self, saved_as: str) -> bytes:
        """Render the page, whose button saves the labels in a file of this name."""
        identity = "\n".join([self.question, *self.rows["key"]]).encode(errors="replace")
        data = {
            "name": f"shiftmap-sheet-{hashlib.sha256(identity).hexdigest()[:12]}",
            "fileName": saved_as,
            "columns": self.rows.columns,
            "cells": self.rows.rows(),
            "labelColumns": self.label_columns,
            "choices": [choice._asdict() for choice in self.choices],
        }
        body = html.environment().get_template("sheet.html").render(sheet=self, data=data)
        style = html.stylesheet(("tokens", "base", "sheet/sheet"))
        script = html.script(("dom", "marking", "csv", "page", "sheet/sheet"))
        return html.file_of("Label outputs", Markup(body), style, script).encode()
