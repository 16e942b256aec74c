"""Dataset runs as blocks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from shiftmap.comparison.sections import words
from shiftmap.comparison.sections.reasons import FLAG_REASONS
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
)
from shiftmap.report.evidence import tag_facet
from shiftmap.report.wording import calls_made, count, dollars, excerpt, listing, number, shown_name

if TYPE_CHECKING:
    from shiftmap.comparison.datasets.result import DatasetRuns, Part, RunSummary

NOTHING_TO_GATE = "one run has nothing to be compared with; add --against REF or --require EXPR"
_TERMINAL_SLICES = 6
_DETAIL_SLICES = 100


def blocks(result: DatasetRuns) -> list[Block]:
    runs = result.runs
    if result.comparison:
        told = result.comparison.warnings
        notes = [Note(it.message, "unknown") for it in result.warnings if it not in told]
        compared = result.comparison.blocks()
        if len(runs) <= 2 and any((run.errors + run.scorer_errors) * 2 > run.calls for run in runs):
            compared = compared[:1]  # scores of the few calls that were answered would mislead
        return [*compared, _runs_table(runs), *_failures(runs), *notes]
    headline = _headline(next((run for run in runs if run.unusable), runs[0]))
    found: list[Block] = [headline, _runs_table(runs), *_failures(runs)]
    found += [
        Note(it.message, "unknown") for it in result.warnings if it.message not in headline.text
    ]
    for run in runs:
        if _shows_score(run):
            found += [*_remarks(run), *_slices(run)]
    return [*found, _key(runs[0])]


def _shows_score(run: RunSummary) -> bool:
    """A run that left out most items still has a score on the rest, beside that warning."""
    return run.unusable is None or run.unusable.code == "most_left_out"


def _key(run: RunSummary) -> Key:
    return Key(
        titles={"outcome": "Outcome", "flag_a": "Flag"},
        badges={"outcome": {"wrong": "bad", "error": "bad", "flaky": "unknown", "right": "good"}},
        scores={} if run.scale.graded or run.scale.lower_is_better else RIGHT_OR_WRONG,
    )


def _name(run: RunSummary) -> str:
    return shown_name(run.label, run.simulated)


def _span(run: RunSummary, ends: tuple[float, float] | None) -> str:
    return " to ".join(words.score(run.scale, end) for end in ends or ())


def _headline(run: RunSummary) -> Headline:
    if not _shows_score(run) and run.unusable:
        return Headline(f"No score: {run.unusable.message}", "unknown")
    if run.score is None:
        answers = count(run.calls - run.errors, "answer")
        return Headline(f"{_name(run)} gave {answers}, which are stored but not scored.", "unknown")
    text = (
        f"{_name(run)} scores {words.score(run.scale, run.score)} on {count(run.scored, 'item')}"
        f" (95% interval {_span(run, run.interval)})"
    )
    if run.bounds is None:
        return Headline(f"{text}.")
    causes = [f"{run.errors:,} of {count(run.calls, 'call')} failed"] if run.errors else []
    if run.scorer_errors:
        causes.append(f"the scorer failed on {count(run.scorer_errors, 'answer')}")
    failed = " and ".join(causes)
    return Headline(f"{text}, but {failed}: with them, {_span(run, run.bounds)}.", "unknown")


def _runs_table(runs: Sequence[RunSummary]) -> Table:
    def row(run: RunSummary) -> list[Cell]:
        latency = run.means.get("latency")
        return [
            Cell("" if run.id is None else str(run.id)),
            Cell(_name(run)),
            Cell(calls_made(run.calls, run.planned_calls)),
            Cell(f"{run.errors:,}", "bad" if run.errors else "plain"),
            Cell("" if latency is None else f"{number(round(latency, 3))} s"),
            Cell(dollars(run.cost)),
            Cell(excerpt(listing(run.served_models, 2), 40)),
        ]

    columns = ["Run", "Target", "Calls", "Failed", "Latency", "Cost", "Served by"]
    return Table("", columns, [row(run) for run in runs], frozenset({0, 2, 3, 4, 5}))


def _failures(runs: Sequence[RunSummary]) -> Iterator[Note]:
    for run in runs:
        for message, calls in run.failures.items():
            yield Note(f"{count(calls, 'call')} of {_name(run)}: {excerpt(message, 160)}", "bad")


def _remarks(run: RunSummary) -> Iterator[Note]:
    for flag, answers in run.flags.items():
        yield Note(f"{count(answers, 'answer')}: {FLAG_REASONS[flag]}.", link={"flag_a": [flag]})
    if run.flaky:
        yield Note(f"Repeats disagree on {count(run.flaky, 'item')}.", link={"outcome": ["flaky"]})


def _slices(run: RunSummary) -> Iterator[Table]:
    def scores(part: Part) -> list[Cell]:
        texts = f"{part.items:,}", words.score(run.scale, part.score), _span(run, part.interval)
        return [Cell(text) for text in texts]

    if run.score is None or not run.slices:
        return
    rows = [
        [
            Cell(excerpt(f"{it.column}={it.value}", 60), link={tag_facet(it.column): [it.value]}),
            *scores(it),
        ]
        for it in run.slices[:_DETAIL_SLICES]
    ]
    columns = ["Slice", "Items", "Score", "95% interval"]
    table = Table("Slices, worst first", columns, rows, frozenset({1, 2, 3}))
    for most, media in ((_TERMINAL_SLICES, TERMINAL), (_DETAIL_SLICES, DETAIL)):
        more = f"And {len(run.slices) - most:,} more." if len(run.slices) > most else ""
        yield replace(table, rows=rows[:most], footer=more, media=media)
