"""What a blind sheet shows of the drawn items, and what it asks about them."""

import re
from collections.abc import Sequence

import polars as pl

from shiftmap.comparison.findings import Scale
from shiftmap.core.run import Run
from shiftmap.readers.columns import normalize_name
from shiftmap.readers.labels.keys import choose_outputs, make_keys
from shiftmap.readers.labels.shown import show_contexts, show_history, show_inputs
from shiftmap.report.render.sheet import BlindSheet, LabelChoice

_PASS_FAIL = [LabelChoice("pass", "Pass", "p"), LabelChoice("fail", "Fail", "f")]
_WINNERS = [
    LabelChoice("1", "Output 1", "1"),
    LabelChoice("tie", "Tie", "t"),
    LabelChoice("2", "Output 2", "2"),
]


def make_sheet(
    runs: Sequence[Run],
    items: pl.Series,
    scale: Scale | None,
    criterion: str | None,
    *,
    follows_scores: bool,
) -> BlindSheet:
    """Lay out the items for labelling on this scale or, without one, for choosing a winner."""
    named = {normalize_name(name) for name in re.findall(r"\{([^{}]+)\}", criterion or "")}
    sides = [_read_side(run, items, named) for run in runs]
    trials = pl.concat(sides, how="diagonal").drop_nulls("digest")
    in_context = pl.col("digest_in_context")
    digest = pl.when(in_context.n_unique().over("digest") > 1).then(in_context).otherwise("digest")
    trials = trials.with_columns(digest=digest).drop("digest_in_context")
    # The digests are as good as random, and the same whichever version comes first.
    shown = trials.sort("digest", "output")
    if scale:  # an output that several versions gave is labelled once
        shown = shown.unique(["item", "digest"], keep="first", maintain_order=True)
    shown = shown.with_columns(side=pl.int_range(1, pl.len() + 1).over("item"))

    def line_up(frame: pl.DataFrame, name: str) -> pl.Series:
        return items.to_frame().join(frame, "item", "left", maintain_order="left")[name]

    # A version's own wording of the input would give it away, so the baseline's stands for all.
    shared = trials.unique("item", keep="first")
    fixed = ("item", "digest", "output", "input", "expected", "system", "earlier turns")
    contexts = [name for name in trials.columns if name not in fixed]
    differing = [
        name
        for name in ("system", *contexts)
        if trials.select((pl.col(name).n_unique().over("item") > 1).any()).item()
    ]
    asked = ("system", "earlier turns", "input", *contexts, "expected")
    columns = {name: line_up(shared, name) for name in asked if name not in differing}
    numbers = range(1, len(runs) + 1)
    for side in numbers:
        for name in (*(name for name in contexts if name in differing), "output"):
            columns[f"{name}_{side}"] = line_up(shown.filter(side=side), name)
    label_columns = [f"label_{side}" for side in numbers] if scale else ["winner"]
    digests = line_up(shown.group_by("item").agg("digest"), "digest")
    rows = pl.DataFrame({"id": items}).with_columns(
        **{name: cells for name, cells in columns.items() if cells.count() or "output_" in name},
        **dict.fromkeys(label_columns, pl.lit(None, pl.String)),
        key=make_keys(items, digests, follows_scores=follows_scores),
    )
    return BlindSheet(rows, label_columns, *_word_question(scale, criterion))


def _read_side(run: Run, items: pl.Series, named: set[str]) -> pl.DataFrame:
    """Read what a sheet may show of one version, for those of the items that it answered."""
    chosen = choose_outputs(run, items).drop_nulls("row")
    rows = chosen["row"]
    text, transcript = run.text_at(rows), run.transcript_at(rows, "system", "history")
    return chosen.select(
        "item",
        "digest",
        "digest_in_context",
        "output",
        show_inputs(text["input"]),
        text["expected"],
        transcript["system"],
        show_history(transcript["history"]).alias("earlier turns"),
        *run.trials[rows].select(show_contexts(run, named)),
    )


def _word_question(
    scale: Scale | None, criterion: str | None
) -> tuple[str, str, Sequence[LabelChoice]]:
    """Word the question and what to write for it, and list the page's answers to it."""
    wording = re.sub(r"\{([\w ]+)\}", r"the \1", criterion or "").strip().removesuffix(".")
    subject = f" The criterion: {wording.replace('the the ', 'the ')}." if wording else ""
    if scale is None:
        return f"Which output is better?{subject}", "1, 2 or tie", _WINNERS
    if not scale.graded:
        return f"Does each output pass?{subject}", "pass or fail", _PASS_FAIL
    low, high = scale.low, scale.high
    if low == int(low) >= 0 and high == int(high) and low + 2 <= high <= 10:
        grades = [str(grade) for grade in range(int(low), int(high) + 1)]
        choices = [LabelChoice(grade, grade, "x" if grade == "10" else grade) for grade in grades]
    else:
        grades = [f"{low + (high - low) * step / 4:.12g}" for step in range(5)]
        choices = [LabelChoice(grade, grade, "qwert"[step]) for step, grade in enumerate(grades)]
    ends = ("best", "worst") if scale.lower_is_better else ("worst", "best")
    question = f"Grade each output from {low:g} ({ends[0]}) to {high:g} ({ends[1]})."
    return question + subject, "a number", choices
