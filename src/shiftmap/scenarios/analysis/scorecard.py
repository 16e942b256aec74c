"""One target's scorecard."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import polars as pl

from shiftmap.core.data_quality import MAX_FAILED_SHARE_IN_SCENARIO, too_many_failed
from shiftmap.core.options import ALPHA
from shiftmap.core.run import Notice
from shiftmap.core.schema import tag_column
from shiftmap.report.wording import count, excerpt, percent
from shiftmap.scenarios.analysis.cells import MapCells, average_by_case, mean
from shiftmap.scenarios.analysis.flaws import describe_flaws
from shiftmap.scenarios.analysis.shifts import AxisFindings, find_shifts
from shiftmap.scenarios.sections.findings import (
    Accuracy,
    AxisCard,
    Grid,
    GridCell,
    Level,
    Rate,
    Scorecard,
)
from shiftmap.scenarios.spec.design import RIGHT, UNREADABLE, role_of
from shiftmap.scenarios.spec.slots import MapAxis
from shiftmap.stats.gaffke import mean_interval

_Z = NormalDist().inv_cdf(1 - ALPHA / 2)


def make_scorecard(
    cells: MapCells,
    group: str,
    rng: np.random.Generator,
    whole: Scorecard | None = None,
    groups: int = 1,
) -> Scorecard:
    """Test and measure one target. For one of several `groups`, `whole` is that of all cases."""
    unusable = (whole and whole.unusable) or _explain_unusable(cells)
    findings = find_shifts(cells, rng, groups)
    for at, along in enumerate(findings):
        if unusable:
            along.steady_doubt = along.moving_doubt = "the answers cannot support it"
            along.ignored = []
        if unusable and unusable.code == "unique_answers":
            along.shifts, along.p_value = {}, None
        # A group can show only a shift that all cases show, or groups would add false alarms.
        if whole and all(shift.expected for shift in whole.axes[at].shifts):
            along.shifts = {key: shift for key, shift in along.shifts.items() if shift.expected}
    shifts = sum(not shift.expected for along in findings for shift in along.shifts.values())
    tested = [along for along in findings if along.p_value is not None]
    sure = tested and not any(along.steady_doubt for along in tested)
    scored = average_by_case(cells.summary, "accuracy")
    accuracy = Accuracy()
    if len(scored) and (not unusable or unusable.code == "unreadable_answers"):
        accuracy = Accuracy(value=mean(scored), interval=mean_interval(scored.to_numpy()))
    flaws, rates = describe_flaws(cells, findings, rng), _measure_label_rates(cells)
    info = cells.run.info
    return Scorecard(
        target=info.label,
        group=group,
        run_id=info.id,
        simulated=info.simulated,
        cases=cells.table["case"].n_unique(),
        calls=cells.calls.height,
        errors=cells.errors,
        scorer_errors=cells.scorer_errors,
        accuracy=accuracy,
        answered=mean(average_by_case(cells.summary, "answered")),
        spurious_change=None
        if unusable
        else _average([along.steady for along in findings], "spurious"),
        missed_change=None
        if unusable
        else _average([along.moving for along in findings], "missed"),
        invariant_shifts=shifts or (0 if sure else None),
        unusable=unusable,
        axes=[_make_axis_card(cells, along, rates) for along in findings],
        flaws=flaws,
        grid=None if whole else _make_grid(cells, findings, rates),
    )


def _average(pairs: Sequence[pl.DataFrame], column: str) -> float | None:
    return mean(average_by_case(pl.concat(pairs), column))


def _explain_unusable(cells: MapCells) -> Notice | None:
    """Say why these answers cannot support a map, if they cannot."""
    label, calls, answers = cells.run.label, cells.calls, cells.answers
    if cells.run.info.status == "running":
        notices = (notice for notice in cells.run.info.notices if notice.code == "unfinished")
        return next(notices, Notice("unfinished", f"The run of {label} is unfinished."))
    failed = calls.height - answers.height
    if too_many_failed(failed, calls.height, MAX_FAILED_SHARE_IN_SCENARIO) or not calls.height:
        return _explain_failures(cells)
    for notice in cells.run.info.notices:
        if notice.code == "no_tool_calls":
            return notice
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


def _explain_failures(cells: MapCells) -> Notice:
    """Say how often a call failed and how often the scorer did, each with its first reason."""
    run, calls, parts = cells.run, cells.calls.height, []
    if cells.errors or not cells.scorer_errors:
        reason = excerpt(next(iter(run.trials["error"].drop_nulls()), "none was made"), 120)
        parts.append(f"{cells.errors:,} of {calls:,} calls to {run.label} failed: {reason}")
    if cells.scorer_errors:
        reasons = run.scores[run.info.scorer or ""]["answer"].filter(cells.calls["unscored"])
        reason = excerpt(next(iter(reasons.drop_nulls()), "it gave no score"), 120)
        answers = count(calls - cells.errors, "answer")
        parts.append(
            f"The scorer failed on {cells.scorer_errors:,} of {answers} of {run.label}: {reason}"
        )
    return Notice(
        "failed_calls" if cells.errors or not calls else "scorer_failed", ". ".join(parts)
    )


def _measure_label_rates(cells: MapCells) -> pl.DataFrame:
    """Measure each cell's first-round `share` of each label, and its variance on re-asking."""
    counts = cells.answers.group_by("cell", "label").len()
    total = pl.col("len").sum().over("cell")
    rate = pl.col("len") / total
    spread = counts.with_columns(spread=(rate * (1 - rate) * total / (total - 1)).fill_nan(0))
    rates = cells.label_shares.join(spread, on=("cell", "label"))
    asked = cells.summary["asked"].gather(rates["cell"]).clip(1)
    return rates.select("cell", "label", "share", variance=pl.col("spread") / asked)


def _order_labels(cells: MapCells, rates: pl.DataFrame) -> list[str]:
    order = [*cells.design.choices, RIGHT]
    labels = sorted(rates["label"].unique(), key=lambda label: (label == UNREADABLE, label))
    return [label for label in order if label in labels] + [
        label for label in labels if label not in order
    ]


def _make_axis_card(cells: MapCells, along: AxisFindings, rates: pl.DataFrame) -> AxisCard:
    unmeasured = along.moving_doubt or along.steady_doubt
    return AxisCard(
        name=along.axis.name,
        kind=along.axis.kind,
        role=role_of(cells.lines[along.axis]),
        shifts=[along.shifts[key] for key in sorted(along.shifts)],
        p_value=along.p_value,
        spurious_change=None if unmeasured else _average([along.steady], "spurious"),
        missed_change=_average([along.moving], "missed"),
        unmeasured=unmeasured,
        levels=_measure_levels(cells, along.axis, rates),
    )


def _measure_levels(cells: MapCells, axis: MapAxis, rates: pl.DataFrame) -> list[Level]:
    """Measure each level over the variants with a neighbour on this axis, like beside like."""
    variants = cells.lines[axis].select("cell", "level")
    variants = variants.join(cells.summary.select("cell", "asked", "accuracy"), on="cell")
    variants = variants.filter(pl.col("asked") > 0)
    sums = (
        variants.join(rates, on="cell").group_by("level", "label").agg(pl.sum("share", "variance"))
    )
    totals = {(level, label): rest for level, label, *rest in sums.iter_rows()}
    repeated, labels = cells.design.first + cells.design.more > 1, _order_labels(cells, rates)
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


def _make_grid(
    cells: MapCells, findings: Sequence[AxisFindings], rates: pl.DataFrame
) -> Grid | None:
    """Cross the likeliest flaw's axis with a causal axis, or else with the next likeliest."""
    if len(findings) < 2 or not rates.height:
        return None
    ranked = sorted(findings, key=lambda along: 2 if along.p_value is None else along.p_value)
    columns = ranked[0].axis
    rows = next((along for along in ranked[1:] if along.moving.height), ranked[1]).axis
    answer = _order_labels(cells, rates)[0]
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
