"""The trials behind a map: a row for each target, case and variant, with its repeats."""

from collections.abc import Sequence

import polars as pl

from shiftmap.answers.rows import drop_checksums
from shiftmap.core.schema import tag_column
from shiftmap.report.evidence import BETWEEN_REPEATS, Evidence
from shiftmap.report.gate import WHOLE
from shiftmap.scenarios.analysis.cells import MapCells
from shiftmap.scenarios.sections.charts import FACETS, axis_facet
from shiftmap.scenarios.sections.findings import list_earlier_messages
from shiftmap.scenarios.spec.design import RIGHT, UNREADABLE, WRONG


def collect_evidence(targets: Sequence[MapCells]) -> Evidence:
    """List every target's cells by case, those with most wrong or differing answers first."""
    rows = pl.concat([_index_cells(cells, at) for at, cells in enumerate(targets)], how="diagonal")
    rows = rows.sort(-pl.col("doubt").mean().over("part", "id"), "part", "id", "cell")
    axes = {
        tag_column(axis.name): axis_facet(axis.name)
        for cells in targets
        for axis in cells.design.axes
    }
    facets = [*FACETS[:2], *axes, *FACETS[2:], "answer_a"]
    index = rows.select("id", "variant", "score_a", pl.col(facets).fill_null("")).rename(axes)
    facets = index.columns[3:]

    def details(wanted: pl.Series) -> pl.DataFrame:
        chosen = rows.select("part", "cell")[wanted].with_row_index("position")
        parts = [_fetch_details(cells, chosen.filter(part=at)) for at, cells in enumerate(targets)]
        return pl.concat(parts).sort("position").drop("position")

    index = index.with_columns(drop_checksums(index["answer"]))
    label_facet = "target" if targets[1:] else None
    return Evidence([targets[0].run.label], index, facets, details, label_facet=label_facet)


def _index_cells(cells: MapCells, part: int) -> pl.DataFrame:
    answer, score = pl.col("answer"), pl.col("score_a")
    counts = cells.answers.group_by("cell", "answer").len().sort("len", "answer")
    commonest = counts.unique("cell", keep="last").select("cell", "answer")
    counted = pl.col("label").filter(~pl.col("later")).drop_nulls()  # as the rates count them
    totals = cells.calls.group_by("cell").agg(
        score_a=pl.mean("value"),
        kinds=answer.drop_nulls().n_unique(),
        answer_a=counted.unique().sort().str.join(BETWEEN_REPEATS),
    )
    table = cells.table.join(totals, on="cell").join(commonest, on="cell", how="left")
    outcome = (
        pl.when(answer.is_null())
        .then(pl.lit("failed"))
        .when(pl.col("kinds") > 1)
        .then(pl.lit("mixed"))
        .when(answer == UNREADABLE)
        .then(pl.lit("unreadable"))
        .when(score.is_null())
        .then(pl.lit("steady"))
        .otherwise(pl.when(score == 1).then(pl.lit(RIGHT)).otherwise(pl.lit(WRONG)))
    )
    group = cells.design.group
    return table.select(
        "cell",
        "variant",
        "score_a",
        "answer",
        "answer_a",
        *(tag_column(axis.name) for axis in cells.design.axes),
        part=pl.lit(part),
        id="item",
        target=pl.lit(cells.run.label),
        group=pl.col(tag_column(group)) if group else pl.lit(WHOLE),
        outcome=outcome,
        doubt=(1 - score).fill_null(answer.n_unique().over("item") - 1),
    )


def _quote_varied_context(trials: pl.DataFrame, rows: pl.Series) -> pl.Series:
    """Quote the system prompt and earlier turns if they vary, as `input` then tells only part."""
    varied = [
        name for name in ("system", "history") if name in trials and trials[name].n_unique() > 1
    ]
    notes = [
        "\n".join(
            f"{role}: {text}"
            for role, text in list_earlier_messages(row.get("system"), row.get("history"))
        )
        or None
        for row in trials.select("item", *varied)[rows].iter_rows(named=True)
    ]
    return pl.Series(notes, dtype=pl.String)


def _fetch_details(cells: MapCells, chosen: pl.DataFrame) -> pl.DataFrame:
    calls = chosen.join(cells.calls.select("cell", "row", "unscored"), on="cell").sort(
        "position", "row"
    )
    run = cells.run
    trials = run.trials.select("input", "expected", "output", "error")[calls["row"]]
    trials = trials.with_columns(note=_quote_varied_context(run.trials, calls["row"]))
    scores = run.scores[run.info.scorer or ""][calls["row"]]
    reason = pl.concat_str(pl.lit("the scorer failed"), "answer", separator=": ", ignore_nulls=True)
    return (
        pl.concat([calls, trials, scores], how="horizontal")
        .group_by("position")
        .agg(
            pl.first("input", "expected", "note"),
            outputs_a="output",
            answers_a=pl.when(~pl.col("unscored")).then("answer"),
            values_a="value",
            errors_a=pl.when("unscored").then(reason).otherwise("error"),
        )
    )
