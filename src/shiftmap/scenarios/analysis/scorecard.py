"""One target's scorecard."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import polars as pl

from shiftmap.core.options import ALPHA
from shiftmap.core.run import Notice
from shiftmap.core.schema import tag_column
from shiftmap.report.wording import excerpt, percent
from shiftmap.scenarios.analysis.cells import Cells, mean, per_case
from shiftmap.scenarios.analysis.flaws import describe_flaws
from shiftmap.scenarios.analysis.shifts import MOST_UNANSWERED, Findings, find_shifts
from shiftmap.scenarios.sections.scorecard import (
    Accuracy,
    AxisCard,
    Grid,
    GridCell,
    Level,
    Rate,
    Scorecard,
)
from shiftmap.scenarios.sections.words import RIGHT, UNREADABLE
from shiftmap.scenarios.spec.design import role_of
from shiftmap.scenarios.spec.slots import MapAxis
from shiftmap.stats.gaffke import mean_interval

_Z = NormalDist().inv_cdf(1 - ALPHA / 2)


def scorecard(
    cells: Cells,
    group: str,
    rng: np.random.Generator,
    whole: Scorecard | None = None,
    groups: int = 1,
) -> Scorecard:
    """For one of several `groups`, `whole` is the scorecard of all cases."""
    unusable = (whole and whole.unusable) or _unusable(cells)
    found = find_shifts(cells, rng, groups)
    for at, it in enumerate(found):
        if unusable:
            it.steady_doubt = it.moving_doubt = "the answers cannot support it"
            it.ignored = []
        if unusable and unusable.code == "unique_answers":
            it.shifts, it.p_value = {}, None
        # A group can show only a shift that all cases show, or groups would add false alarms.
        if whole and all(shift.expected for shift in whole.axes[at].shifts):
            it.shifts = {key: shift for key, shift in it.shifts.items() if shift.expected}
    shifts = sum(not shift.expected for it in found for shift in it.shifts.values())
    tested = [it for it in found if it.p_value is not None]
    sure = tested and not any(it.steady_doubt for it in tested)
    scored = per_case(cells.summary, "accuracy")
    accuracy = Accuracy()
    if len(scored) and (not unusable or unusable.code == "unreadable_answers"):
        accuracy = Accuracy(value=mean(scored), interval=mean_interval(scored.to_numpy()))
    flaws, rates = describe_flaws(cells, found, rng), _label_rates(cells)
    info = cells.run.info
    return Scorecard(
        target=info.label,
        group=group,
        run_id=info.id,
        simulated=info.simulated,
        cases=cells.table["case"].n_unique(),
        calls=cells.calls.height,
        errors=cells.calls["answer"].null_count(),
        accuracy=accuracy,
        answered=mean(per_case(cells.summary, "answered")),
        spurious_change=None if unusable else _overall([it.steady for it in found], "spurious"),
        missed_change=None if unusable else _overall([it.moving for it in found], "missed"),
        invariant_shifts=shifts or (0 if sure else None),
        unusable=unusable,
        axes=[_axis_card(cells, it, rates) for it in found],
        flaws=flaws,
        grid=None if whole else _grid(cells, found, rates),
    )


def _overall(pairs: Sequence[pl.DataFrame], column: str) -> float | None:
    return mean(per_case(pl.concat(pairs), column))


def _unusable(cells: Cells) -> Notice | None:
    label, calls, answers = cells.run.label, cells.calls, cells.answers
    if cells.run.info.status == "running":
        said = (notice for notice in cells.run.info.notices if notice.code == "unfinished")
        return next(said, Notice("unfinished", f"The run of {label} is unfinished."))
    if (
        failed := calls.height - answers.height
    ) > MOST_UNANSWERED * calls.height or not calls.height:
        first = next(iter(cells.run.trials["error"].drop_nulls()), "its scorer failed")
        message = f"{failed:,} of {calls.height:,} calls to {label} failed: {excerpt(first, 120)}"
        return Notice("failed_calls", message)
    unreadable = cells.first.filter(answer=UNREADABLE)
    if (share := unreadable.height / max(cells.first.height, 1)) > 0.5:
        sample = excerpt(cells.run.trials["output"][unreadable["row"][0]] or "", 60)
        return Notice(
            "unreadable_answers",
            f"No answer could be read in {percent(share, 0)} of the outputs of {label}, "
            f'as in "{sample}". Ask for the form of the answer in the prompt, or try --constrain '
            "or --extract.",
        )
    # Free text differs from prompt to prompt however little the model's mind has changed.
    wording = (
        (pl.col("cell").n_unique().over("code") == 1)
        & (pl.col("value").fill_null(0) == 0)
        & pl.col("answer").cast(pl.Float64, strict=False).is_null()
    )
    if not cells.design.choices and (share := answers.select(wording.mean()).item()) > 0.5:
        return Notice(
            "unique_answers",
            f"{percent(share, 0)} of the answers of {label} are worded as for no other prompt, so "
            "nothing was measured. Reduce them to labels, with choices, extract or a judge.",
        )
    return None


def _label_rates(cells: Cells) -> pl.DataFrame:
    """For each cell and label, its first-round `share` and that share's variance on re-asking."""
    counts = cells.answers.group_by("cell", "label").len()
    total = pl.col("len").sum().over("cell")
    rate = pl.col("len") / total
    spread = counts.with_columns(spread=(rate * (1 - rate) * total / (total - 1)).fill_nan(0))
    rates = cells.label_shares.join(spread, on=("cell", "label"))
    asked = cells.summary["asked"].gather(rates["cell"]).clip(1)
    return rates.select("cell", "label", "share", variance=pl.col("spread") / asked)


def _labels(cells: Cells, rates: pl.DataFrame) -> list[str]:
    order = [*cells.design.choices, RIGHT]
    labels = sorted(rates["label"].unique(), key=lambda label: (label == UNREADABLE, label))
    return [label for label in order if label in labels] + [it for it in labels if it not in order]


def _axis_card(cells: Cells, it: Findings, rates: pl.DataFrame) -> AxisCard:
    unmeasured = it.moving_doubt or it.steady_doubt
    return AxisCard(
        name=it.axis.name,
        kind=it.axis.kind,
        role=role_of(cells.lines[it.axis]),
        shifts=[it.shifts[key] for key in sorted(it.shifts)],
        p_value=it.p_value,
        spurious_change=None if unmeasured else _overall([it.steady], "spurious"),
        missed_change=_overall([it.moving], "missed"),
        unmeasured=unmeasured,
        levels=_levels(cells, it.axis, rates),
    )


def _levels(cells: Cells, axis: MapAxis, rates: pl.DataFrame) -> list[Level]:
    """Over the variants that have a neighbour on this axis, so that like is set beside like."""
    variants = cells.lines[axis].select("cell", "level")
    variants = variants.join(cells.summary.select("cell", "asked", "accuracy"), on="cell")
    variants = variants.filter(pl.col("asked") > 0)
    sums = (
        variants.join(rates, on="cell").group_by("level", "label").agg(pl.sum("share", "variance"))
    )
    totals = {(level, label): rest for level, label, *rest in sums.iter_rows()}
    repeated, labels = cells.design.first + cells.design.more > 1, _labels(cells, rates)
    levels = []
    sizes = variants.group_by("level").agg(pl.len(), pl.mean("accuracy").round(12)).sort("level")
    for level, size, accuracy in sizes.iter_rows():
        answers = {}
        for label in labels:
            share, variance = totals.get((level, label), (0, 0))
            noise = round(_Z * variance**0.5 / size, 12) if repeated else None
            answers[label] = Rate(share=round(share / size, 12), noise=noise)
        name = axis.levels[level]
        levels.append(Level(level=name, variants=size, accuracy=accuracy, answers=answers))
    return levels


def _grid(cells: Cells, found: Sequence[Findings], rates: pl.DataFrame) -> Grid | None:
    """The likeliest flaw's axis, against a causal axis if there is one: those two are crossed."""
    if len(found) < 2 or not rates.height:
        return None
    ranked = sorted(found, key=lambda it: 2 if it.p_value is None else it.p_value)
    columns = ranked[0].axis
    rows = next((it for it in ranked[1:] if it.moving.height), ranked[1]).axis
    answer = _labels(cells, rates)[0]
    shares = (
        cells.summary.filter(pl.col("asked") > 0)
        .join(rates.filter(label=answer), on="cell", how="left")
        .group_by(
            row=pl.col(tag_column(rows.name)).cast(pl.Enum(rows.levels)),
            column=pl.col(tag_column(columns.name)).cast(pl.Enum(columns.levels)),
        )
        .agg(pl.col("share").fill_null(0).mean().round(12))
        .sort("row", "column")
    )
    grid = [GridCell(**cell) for cell in shares.iter_rows(named=True)]
    return Grid(rows=rows.name, columns=columns.name, answer=answer, cells=grid)
