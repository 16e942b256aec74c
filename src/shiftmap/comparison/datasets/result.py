"""The result of running a dataset, and its report: each run, and any comparison between them."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from shiftmap.comparison.behaviour import CALL_COUNTS, PERCENTILES
from shiftmap.comparison.findings import Clusters, Scale
from shiftmap.comparison.readings.lenient import ASK_A_JUDGE, HOW_TO_SETTLE
from shiftmap.comparison.result import Comparison, Comparisons
from shiftmap.comparison.scores.pass_k import describe_pass_k
from shiftmap.comparison.sections.words import (
    FLAG_REASONS,
    describe_clusters,
    format_score,
    name_kinds,
)
from shiftmap.core.data_quality import too_many_failed
from shiftmap.core.run import Notice, RunStatus
from shiftmap.core.schema import Flag
from shiftmap.report.blocks import (
    DETAIL,
    RIGHT_OR_WRONG,
    TERMINAL,
    Block,
    Cell,
    Headline,
    Key,
    Note,
    Table,
    TableColumn,
    lay_out,
)
from shiftmap.report.evidence import tag_facet
from shiftmap.report.gate import RATES, WHOLE, score_groups, slice_groups
from shiftmap.report.result import Check, Result, ResultModel, Scope, Verdict
from shiftmap.report.wording import calls_made, count, dollars, excerpt, listing, number, shown_name

NOTHING_TO_GATE = "one run has nothing to be compared with; add --against REF or --require EXPR"


class ScoreSummary(ResultModel):
    """The score of some items, each the mean of its repeats."""

    items: int
    score: float | None = Field(description="Null when nothing was scored, or most calls failed.")
    interval: tuple[float, float] | None
    bounds: tuple[float, float] | None = Field(
        description="The score with failed calls and unsure outputs all worst, and all best."
    )


class RunSlice(ScoreSummary):
    column: str
    value: str


class NamedScoreSummary(ScoreSummary):
    name: str
    scale: Scale
    pass_k: list[float] = Field(default=[], description="From pass^1 up, with pass/fail repeats.")
    unusable: Notice | None = Field(description="Why no requirement on it can pass.")


class RunSummary(ScoreSummary):
    """One run by itself: its score, its calls and what they cost."""

    id: int | None
    label: str
    target: str | None
    simulated: bool
    project: str | None
    version: str | None
    status: RunStatus
    created_at: datetime | None
    commit: str | None
    settings: dict[str, Any]
    served_models: list[str]
    metric: str | None
    answer_kinds: dict[str, float] = Field(description="The share of items that auto read as each.")
    scale: Scale
    pass_k: list[float] = Field(default=[], description="From pass^1 up, with pass/fail repeats.")
    scored: int = Field(description="Items with a score.")
    clusters: Clusters | None = Field(default=None, description="Null if items are independent.")
    calls: int = Field(description="Answers asked for, retries apart.")
    planned_calls: int | None
    errors: int = Field(description="Failed calls.")
    scorer_errors: int = Field(default=0, description="Answers on which the scorer failed.")
    judged: int = Field(
        default=0, exclude_if=lambda judged: not judged, description="Outputs that a judge decided."
    )
    failures: dict[str, int] = Field(description="The commonest errors, and their counts.")
    flags: dict[str, int] = Field(description="Answers that were more than right or wrong.")
    flaky: int | None = Field(description="Items whose repeats disagree; null without repeats.")
    cost: float | None = Field(description="US dollars in all; null when unknown.")
    means: dict[str, float | None] = Field(description="Of a call: latency, cost, tokens, length.")
    percentiles: dict[str, float] = Field(default={}, description="Of its calls: latency_p95.")
    scores: list[NamedScoreSummary] = Field(default=[], description="Every named score.")
    slices: list[RunSlice]
    unusable: Notice | None = Field(description="Why no requirement can pass.")


class DatasetRuns(Result):
    runs: list[RunSummary]
    comparison: Comparison | Comparisons | None = None
    # With requirements, --gate has something to go by although there is nothing to compare.
    has_requirements: bool = Field(default=False, exclude=True, repr=False)

    @property
    def verdict(self) -> Verdict | None:
        return self.comparison.verdict if self.comparison else None

    def blocks(self) -> list[Block]:
        return lay_out(self, [_show_verdict, _show_runs, _show_warnings, _show_scores])

    def checks(self) -> list[Check]:
        checks = self.comparison.checks() if self.comparison else []
        # A comparison knows better what unreadable answers mean: on one side alone, a finding.
        checks += [
            Check(name=run.label, status="unusable", reason=run.unusable.message)
            for run in self.runs
            if run.unusable and (run.status == "running" or not self.comparison)
        ]
        if not checks:
            status: Literal["passed", "undecided"] = "passed"
            reason = "the run is usable"
            if not self.has_requirements:
                status, reason = "undecided", NOTHING_TO_GATE
            checks.append(Check(name="overall", status=status, reason=reason))
        return checks

    def scopes(self) -> list[Scope]:
        if self.comparison:
            return self.comparison.scopes()
        return [scope for run in self.runs for scope in _scopes_of(run)]


def _scopes_of(run: RunSummary) -> list[Scope]:
    def make_scope(subject: str, groups: tuple[str, ...], part: ScoreSummary, **more: Any) -> Scope:
        owner = part if isinstance(part, NamedScoreSummary) else run
        scored = () if owner.scale.graded else ("accuracy", "score")
        shares = frozenset({"error_rate", *RATES, *scored})
        score = None if owner.unusable else part.score
        quantities = {"accuracy": score, "score": score, "items": part.items, **more}
        # Known names, so that they read as unmeasured and not as misspelt.
        quantities |= dict.fromkeys(("verdict", "delta", "p_value", "regressions", "improvements"))
        bounds = dict.fromkeys(("accuracy", "score"), part.bounds) if part.bounds else {}
        return Scope(subject, groups, quantities, shares, bounds)

    whole = {"flaky": run.flaky, "items": run.scored, **dict.fromkeys(CALL_COUNTS), **run.means}
    whole |= {name: run.percentiles.get(name) for name in PERCENTILES}
    whole["discovered"] = None
    whole["errors"] = run.errors + run.scorer_errors
    whole["error_rate"] = run.errors / run.calls if run.calls else None
    scopes = [make_scope(run.label, (WHOLE,), run, **whole)]
    for part in run.slices:
        groups = slice_groups(part.column, part.value)
        scopes.append(make_scope(f"{run.label}, {groups[0]}", groups, part))
    for score in run.scores:
        scopes.append(make_scope(f"{run.label}, {score.name}", score_groups(score.name), score))
    return scopes


def _show_verdict(result: DatasetRuns) -> list[Block]:
    if not result.comparison:
        return [_write_headline(result)]
    runs, blocks = result.runs, result.comparison.blocks()
    mostly_failed = any(too_many_failed(run.errors + run.scorer_errors, run.calls) for run in runs)
    if len(runs) <= 2 and mostly_failed:
        return blocks[:1]  # scores of the few calls that were answered would mislead
    return blocks


def _write_headline(result: DatasetRuns) -> Headline:
    run = next((run for run in result.runs if run.unusable), result.runs[0])
    if not _shows_score(run) and run.unusable:
        return Headline(f"No score: {run.unusable.message}", "unknown")
    if run.score is None:
        answers = count(run.calls - run.errors, "answer")
        text = f"{_name_of(run)} gave {answers}, which are stored but not scored."
        return Headline(text, "unknown")
    text = (
        f"{_name_of(run)} scores {format_score(run.scale, run.score)} on"
        f" {count(run.scored, 'item')} (95% interval {_format_range(run, run.interval)})"
    )
    if run.bounds is None:
        return Headline(f"{text}.")
    causes = [f"{run.errors:,} of {count(run.calls, 'call')} failed"] if run.errors else []
    if run.scorer_errors:
        causes.append(f"the scorer failed on {count(run.scorer_errors, 'answer')}")
    if unsure := run.flags.get(Flag.UNSURE):
        causes.append(f"{count(unsure, 'output')} may be right or wrong")
    text += f", but {' and '.join(causes)}: with them, {_format_range(run, run.bounds)}."
    return Headline(text, "unknown")


def _show_runs(result: DatasetRuns) -> Iterator[Block]:
    def format_latency(run: RunSummary) -> str:
        latency = run.means.get("latency")
        return "" if latency is None else f"{number(round(latency, 3))} s"

    def count_failed(run: RunSummary) -> Cell:
        return Cell(f"{run.errors:,}", "bad" if run.errors else "plain")

    columns: list[TableColumn[RunSummary]] = [
        TableColumn("Run", lambda run: "" if run.id is None else str(run.id), numeric=True),
        TableColumn("Target", _name_of),
        TableColumn("Calls", lambda run: calls_made(run.calls, run.planned_calls), numeric=True),
        TableColumn("Failed", count_failed, numeric=True),
        TableColumn("Latency", format_latency, numeric=True),
        TableColumn("Cost", lambda run: dollars(run.cost), numeric=True),
        TableColumn(
            "Served by", lambda run: excerpt(listing(run.served_models, 2), 40), optional=True
        ),
    ]
    yield from Table.of(result.runs, columns, title="Runs" if result.runs[2:] else "")
    for run in result.runs:
        for message, calls in run.failures.items():
            yield Note(f"{count(calls, 'call')} of {_name_of(run)}: {excerpt(message, 160)}", "bad")


def _show_warnings(result: DatasetRuns) -> Iterator[Block]:
    """Give the warnings that the comparison or the headline has not given already."""
    for notice in result.warnings:
        if result.comparison:
            is_told = notice in result.comparison.warnings
        else:
            is_told = notice.message in _write_headline(result).text
        if not is_told:
            yield Note(notice.message, "unknown")


def _show_scores(result: DatasetRuns) -> Iterator[Block]:
    """Break down each run's score, where there is no comparison to do so."""
    if result.comparison:
        return
    for run in filter(_shows_score, result.runs):
        yield from _tabulate_scores(run)
        if run.answer_kinds:
            yield Note(f"Answers were read as {name_kinds(run.answer_kinds)}.")
        if 0 < run.judged < (answers := run.calls - run.errors - run.scorer_errors):
            yield Note(f"The judge decided {run.judged:,} of the {count(answers, 'output')}.")
        if run.clusters and run.score is not None:
            yield Note(describe_clusters(run.clusters, run.scored))
        for flag, answers in run.flags.items():
            text = f"{count(answers, 'answer')}: {FLAG_REASONS[flag]}."
            text += f" {HOW_TO_SETTLE} {ASK_A_JUDGE}" if flag == Flag.UNSURE else ""
            yield Note(text, link={"flag_a": [flag]})
        for score in run.scores:
            name = excerpt(score.name, 60) if run.scores[1:] else ""
            if text := describe_pass_k([(_name_of(run), score.pass_k)], name):
                yield Note(text)
        if run.flaky:
            text = f"Repeats disagree on {count(run.flaky, 'item')}."
            yield Note(text, link={"outcome": ["flaky"]})
        if run.score is not None:
            yield from _tabulate_slices(run)
    scale = result.runs[0].scale
    yield Key(
        titles={"outcome": "Outcome", "flag_a": "Flag"},
        badges={"outcome": {"wrong": "bad", "error": "bad", "flaky": "unknown", "right": "good"}},
        scores={} if scale.graded or scale.lower_is_better else RIGHT_OR_WRONG,
    )


def _tabulate_scores(run: RunSummary) -> list[Table]:
    def explain(part: NamedScoreSummary) -> Cell | str:
        if part.unusable:
            return Cell(part.unusable.message, "unknown")
        return "lower is better" if part.scale.lower_is_better else ""

    columns: list[TableColumn[NamedScoreSummary]] = [
        TableColumn("Score", lambda part: excerpt(part.name, 60)),
        TableColumn("Mean", lambda part: format_score(part.scale, part.score), numeric=True),
        TableColumn("95% interval", lambda part: _format_range(part, part.interval), numeric=True),
        TableColumn("Note", explain, optional=True),
    ]
    return Table.of(run.scores if run.scores[1:] else [], columns, title="Scores")


def _tabulate_slices(run: RunSummary) -> list[Table]:
    def name_slice(part: RunSlice) -> Cell:
        link = {tag_facet(part.column): [part.value]}
        return Cell(excerpt(f"{part.column}={part.value}", 60), link=link)

    columns: list[TableColumn[RunSlice]] = [
        TableColumn("Slice", name_slice),
        TableColumn("Items", lambda part: f"{part.items:,}", numeric=True),
        TableColumn("Score", lambda part: format_score(run.scale, part.score), numeric=True),
        TableColumn("95% interval", lambda part: _format_range(run, part.interval), numeric=True),
    ]
    return Table.of(run.slices, columns, {TERMINAL: 6, DETAIL: 100}, title="Slices, worst first")


def _shows_score(run: RunSummary) -> bool:
    """A run that left out most items still has a score on the rest, beside that warning."""
    return run.unusable is None or run.unusable.code == "most_left_out"


def _name_of(run: RunSummary) -> str:
    return shown_name(run.label, run.simulated)


def _format_range(run: RunSummary | NamedScoreSummary, ends: tuple[float, float] | None) -> str:
    return " to ".join(format_score(run.scale, end) for end in ends or ())
