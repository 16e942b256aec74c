"""Blocks and evidence written out, so that the renderer is tested apart from any analysis."""

import math

import polars as pl

from shiftmap.report.blocks import (
    Cell,
    Chart,
    Figure,
    Figures,
    Heading,
    Headline,
    Key,
    Mark,
    Note,
    Series,
    Table,
    Verbatim,
    fit_axis,
)
from shiftmap.report.evidence import BETWEEN_REPEATS, Evidence

HOSTILE = (
    "</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>"
    "\"'&amp;{{ 7*7 }}</title></style></svg>\u2028\x00\u202eשלום"
)


def evidence(outputs_a, outputs_b, *, ids=None, answers=None, inputs=None, **facets):
    """An item for each pair of outputs; an output may be a list of repeats."""
    size = len(outputs_a)
    index = pl.DataFrame(
        {"id": ids or [f"q{at}" for at in range(size)], "score_a": 1.0, "score_b": 0.0, **facets}
    )
    columns = {"input": inputs or ["question"] * size, "input_b": None, "expected": "42"}
    for side, outputs, value in (("a", outputs_a, 1.0), ("b", outputs_b, 0.0)):
        repeats = [output if isinstance(output, list) else [output] for output in outputs]
        read = answers or [None] * size
        columns |= {
            f"outputs_{side}": repeats,
            f"answers_{side}": [
                [answer] * len(texts) for answer, texts in zip(read, repeats, strict=True)
            ],
            f"values_{side}": [[value] * len(texts) for texts in repeats],
            f"errors_{side}": [[None] * len(texts) for texts in repeats],
        }
    details = pl.DataFrame({**columns, "note": None})
    return Evidence(["old", "new"], index, list(facets), lambda rows: details[rows])


def select(index, filters):
    """Select the rows that a link leads to."""
    for facet, values in filters.items():
        parts = index[facet].cast(pl.String).str.split(BETWEEN_REPEATS)
        index = index.filter(parts.list.eval(pl.element().is_in(values)).list.any())
    return index


def chart(kind, labels, series=("",), *, link=None, title=None):
    def mark(label, at, number):
        value = 50 + 35 * math.sin(at / 3 + number)
        tone = "bad" if at == 2 and number == 0 else "plain"
        return Mark(label, value, f"{value:.0f}%", (value - 9, value + 7), tone, link)

    lines = [
        Series(name, [mark(label, at, number) for at, label in enumerate(labels)])
        for number, name in enumerate(series)
    ]
    scale = fit_axis("Share of answers", [0, 100], unit="%", rules=[(20, "noise")])
    return Chart(kind, title or kind, scale, lines, "A caption.")


def every_block(text, link):
    """Each kind of block, with `text` in each of its fields."""
    cell = Cell(text, "bad", link)
    marks = [Mark(text, 1, text, (0, 2), "bad", link), Mark("x", 2, text, cells=[cell])]
    scale = fit_axis(text, [0, 2], unit=text, rules=[(1, text)])
    return [
        Headline(f"{text}: {text}", "bad"),
        Heading(text),
        Note(text, "unknown", link),
        Figures([Figure(text, cell, text)]),
        Table(text, [text, text], [[cell, cell]], footer=text),
        Verbatim(text, text),
        Verbatim(text, f"+{text}\n-{text}", diff=True),
        *(
            Chart(kind, text, scale, [Series(text, marks), Series("y", marks)], text, [text])
            for kind in ("intervals", "bars", "lines", "heatmap")
        ),
        Key(dict.fromkeys(link, text), {facet: {text: "bad"} for facet in link}, {0: cell}),
    ]


def hard_charts(link=None):
    """Long labels, many rows and several series, in each kind of chart."""
    long = [f"a level with rather a long name, number {at}" for at in range(5)]
    many = [f"v2.{at}.0" for at in range(60)]
    models = ["openai:gpt-small", "anthropic:a-model-with-a-very-long-name-2027-01-01", "sim:weak"]
    return [
        chart("intervals", [*long[:2], "x" * 150], models, link=link),
        chart("bars", ["yes", "no", "it depends on the role"], models, link=link),
        chart("bars", [f"{at / 20:g}" for at in range(20)], models[:2], link=link),
        chart("bars", long, link=link),
        chart("lines", long, models, link=link),
        chart("lines", ["only"], link=link),
        chart("lines", many, models[:2], link=link),
        chart("heatmap", long[:3], models, link=link),
        chart("heatmap", many[:24], long, link=link),
    ]
