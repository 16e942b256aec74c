"""An evaluation as blocks."""

from collections.abc import Iterator
from dataclasses import replace

from shiftmap.evaluation.sections.facets import OUTCOMES, SIDES, passed_facet, score_facet
from shiftmap.evaluation.sections.result import (
    NO_REGRESSION,
    AssertionResult,
    BaselineComparison,
    Evaluation,
    Mode,
)
from shiftmap.evaluation.sections.trend import trend_chart, trend_table
from shiftmap.evaluation.sections.words import baseline_words, run_words, shift_words
from shiftmap.report.blocks import (
    DETAIL,
    DOCUMENT,
    TERMINAL,
    Block,
    Cell,
    Chart,
    Headline,
    Key,
    Link,
    Mark,
    Note,
    Series,
    Table,
    Tone,
    Verbatim,
)
from shiftmap.report.wording import axis, count, excerpt, number, p_value, percent, points

_TONES: dict[str, Tone] = {
    "passed": "good",
    "failed": "bad",
    "unusable": "unknown",
    "undecided": "unknown",
    "regression": "bad",
    "improvement": "good",
    "changed": "plain",
    "none": "plain",
}
_MODES_SHOWN, _PROMPTS_SHOWN, _EXAMPLE_CHARACTERS = 5, 5, 400


def layout(result: Evaluation) -> list[Block]:
    comparison = result.uq.baseline_comparison
    blocks: list[Block] = [Headline(headline(result), _TONES[result.status])]
    if comparison and comparison.assertions:
        blocks.append(_shift_chart(comparison))
    blocks += [*_notes(result), _assertions(result)]
    if result.diagnosis:
        diagnosis = result.diagnosis
        for cause in diagnosis.causes:
            if cause.diff:
                blocks.append(Verbatim(cause.summary.capitalize(), cause.diff, diff=True))
        for it in diagnosis.examples:
            title = f"{'Before' if it.side == 'baseline' else 'Now'} (score {number(it.score)})"
            blocks.append(Verbatim(title, excerpt(it.output, _EXAMPLE_CHARACTERS) or "(empty)"))
        if comparison and comparison.moved_prompts:
            blocks.append(_prompts(comparison))
    blocks += [_distribution(it) for it in result.assertions if _varies(it)]
    blocks += _modes(result)
    if len(result.trend) > 1:
        links = {result.run_id: _link("current")}
        if result.baseline:
            links[result.baseline.run_id] = _link("baseline")
        blocks.append(replace(trend_table("Trend", result.trend), media=DOCUMENT))
        blocks.append(trend_chart("Trend", result.trend, links))
    outcomes: dict[str, Tone] = {"passed": "good", "failed": "bad", "no score": "unknown"}
    badges = {"run": dict.fromkeys(SIDES, _TONES["none"]), "outcome": outcomes}
    return [*blocks, Key({"score_a": "Mean score", "mode": "Kind of answer"}, badges)]


def headline(result: Evaluation) -> str:
    comparison, baseline = result.uq.baseline_comparison, result.baseline
    against = f" against {run_words(baseline.run_id, baseline.version)}" if baseline else ""
    if not result.passed:
        first = next(it for it in result.findings if it.status == result.status)
        if result.status != "failed":
            return f"No verdict: {_run_on(first.reason)}"
        is_regression = baseline is not None and first is result.findings[0]
        return f"{f'Regression{against}' if is_regression else 'Failed'}: {_run_on(first.reason)}"
    passing = f"{percent(result.pass_rate, 0)} of outputs pass"
    passing += " every assertion" * (len(result.assertions) > 1)
    if result.accepted:
        return f"Accepted as the baseline: {passing}."
    if comparison is None and not _is_first(result):
        return f"Passed: {passing}. {result.findings[0].reason}"
    if comparison is None:
        return f"Passed: {passing}. This is a first run, with no baseline to compare with."
    if comparison.direction == "none":
        interval = comparison.interval or (-1, 1)
        low, high = map(points, interval)
        if interval[0] > 0 or interval[1] < 0:
            moved = "a rise" if interval[0] > 0 else "a fall inside the margin"
            return f"Passed: {passing}, {moved}{against}, by {low} to {high} points."
        return (
            f"Passed: {passing}, and no shift was found{against}."
            f" The change in pass rate could be from {low} to {high} points."
        )
    found = (
        "an improvement" if comparison.direction == "improvement" else "a shift inside the margin"
    )
    return f"Passed, with {found}{against}: {_run_on(shift_words(comparison.assertions[0]))}"


def _is_first(result: Evaluation) -> bool:
    return result.baseline is None and result.findings[0].name != NO_REGRESSION


def _run_on(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _notes(result: Evaluation) -> Iterator[Note]:
    said = headline(result)
    shifts = [it.baseline_comparison for it in result.assertions]
    regressed = {it.name for it in shifts if it and it.direction == "regression"}
    for it in result.findings:
        if it.status == "failed" and it.name in regressed:
            continue  # its shift is told below, and the table has the rate that it needs
        if it.status != "passed" and it.reason[1:] not in said:
            yield Note(it.reason, _TONES[it.status])
            said += it.reason
    if result.diagnosis:
        yield from (Note(it) for it in result.diagnosis.moved if it[1:] not in said)
        yield Note(result.diagnosis.probable_cause)
    yield from (Note(it.message, "unknown") for it in result.warnings)
    target = f" of {result.target}" if result.target else ""
    asked = f" on {count(result.prompts, 'prompt')}" if result.prompts > 1 else ""
    stored = f", {run_words(result.run_id, result.version)}" if result.run_id else ""
    yield Note(
        f"{excerpt(result.name, 120)}{stored}: {count(result.calls, 'output')}{target}"
        f"{' (simulated)' if result.simulated else ''}{asked}.",
        link=_link("current"),
    )
    if result.baseline:
        yield Note(baseline_words(result.baseline), link=_link("baseline"))
    elif _is_first(result) and "with no baseline" not in said:
        yield Note("This is a first run, with no baseline to compare with.")


def _link(side: str, facet: str | None = None, value: str = "") -> Link:
    return {"run": [side], **({facet: [value]} if facet else {})}


def _assertions(result: Evaluation) -> Table:
    rows = [_assertion_cells(it) for it in result.assertions]
    columns = [name for name in rows[0] if any(row[name].text for row in rows)]
    numbers = frozenset(at for at, name in enumerate(columns) if name not in ("Assertion", "Shift"))
    footer = ""
    if (comparison := result.uq.baseline_comparison) and comparison.assertions:
        test = {"ks": "Kolmogorov-Smirnov", "energy": "permutation energy"}[comparison.test]
        footer = (
            f"p: {'paired ' * comparison.paired}{test} test, corrected for the other checks."
            f" Margin: {100 * comparison.margin:g} points."
        )
    return Table("", columns, [[row[name] for name in columns] for row in rows], numbers, footer)


def _assertion_cells(it: AssertionResult) -> dict[str, Cell]:
    facet, shift, blank = passed_facet(it.name), it.baseline_comparison, Cell("")
    graded = len(it.distribution) > 2
    mean = number(it.mean) if graded and it.mean is not None else ""
    cells = {
        "Assertion": Cell(excerpt(it.name, 40)),
        "Baseline": blank,
        "Passing": Cell(
            percent(it.pass_rate, 0),
            "plain" if it.status == "passed" else _TONES[it.status],
            _link("current", facet, "failed" if (it.pass_rate or 0) < 1 else "passed"),
        ),
        "Needed": Cell(percent(it.min_pass_rate, 0)),
        "Mean score": Cell(mean, link=_link("current")),
        "Unscored": Cell(f"{it.errors:,}", link=_link("current", facet, "no score"))
        if it.errors
        else blank,
        **dict.fromkeys(("p", "KS p", "Shift"), blank),
    }
    if shift:
        crept = bool(shift.creep and shift.creep.significant)
        word = "creep" if crept else {"none": "none found"}.get(shift.direction, shift.direction)
        cells |= {
            "Baseline": Cell(
                percent(shift.baseline_pass_rate, 0), link=_link("baseline", facet, "passed")
            ),
            "Mean score": Cell(
                mean and f"{number(shift.baseline_mean)} → {mean}", link=_link("current")
            ),
            "p": Cell(p_value(shift.p_value).removeprefix("p ").removeprefix("= ")),
            "KS p": Cell(p_value(shift.ks.p_value).removeprefix("p ").removeprefix("= ")),
            "Shift": Cell(word, _TONES[shift.direction]),
        }
    return cells


def _shift_chart(comparison: BaselineComparison) -> Chart:
    marks = [
        Mark(
            excerpt(it.name, 40),
            100 * it.shift,
            f"{points(it.shift)} points ({' to '.join(map(points, it.interval))})",
            (100 * it.interval[0], 100 * it.interval[1]),
            _TONES[it.direction],
            _link(
                "current", passed_facet(it.name), "failed" if it.current_pass_rate < 1 else "passed"
            ),
        )
        for it in comparison.assertions
    ]
    ends = [end for mark in marks for end in mark.interval or ()]
    rules = [(-100 * comparison.margin, "margin"), (0, "no change")]
    caption = "The verdict tests the whole distribution of scores, and can see more than this."
    scale = axis("Change in pass rate, points", ends, rules=rules)
    scale = replace(scale, shaded=(scale.low, rules[0][0]))
    return Chart("intervals", "Against the baseline", scale, [Series("Change", marks)], caption)


def _prompts(comparison: BaselineComparison) -> Table:
    rows = [
        [
            Cell(excerpt(it.input or it.id, 70)),
            Cell(percent(it.baseline_pass_rate, 0), link=_link("baseline", "prompt", it.id)),
            Cell(percent(it.current_pass_rate, 0), link=_link("current", "prompt", it.id)),
        ]
        for it in comparison.moved_prompts[:_PROMPTS_SHOWN]
    ]
    return Table(
        "Prompts that moved most", ["Prompt", "Baseline", "Passing"], rows, frozenset({1, 2})
    )


def _bars(title: str, counts: dict[str, dict[str, int]], facet: str, caption: str = "") -> Chart:
    """`counts` has, for each side, the outputs with each value of the facet."""
    series = [
        Series(
            side.capitalize(),
            [
                Mark(label, 100 * n / total, f"{n:,} of {total:,}", link=_link(side, facet, label))
                for label, n in own.items()
            ],
        )
        for side, own in counts.items()
        if (total := sum(own.values()))
    ]
    shares = [0, *(mark.value for it in series for mark in it.marks)]
    return Chart("bars", title, axis("Share of outputs", shares, unit="%"), series, caption)


def _varies(it: AssertionResult) -> bool:
    return sum(bool(each.current or each.baseline) for each in it.distribution) > 1


def _distribution(it: AssertionResult) -> Chart:
    counts = {
        side: {each.label: getattr(each, side) or 0 for each in it.distribution}
        for side in ("baseline", "current")
    }
    title = f"Scores: {excerpt(it.name, 60)}"
    if tuple(counts["current"]) == OUTCOMES:
        return _bars(title, counts, passed_facet(it.name))
    caption = f"A score of {number(it.threshold)} or more passes."
    return _bars(title, counts, score_facet(it.name), caption)


def _modes(result: Evaluation) -> list[Block]:
    modes = result.uq.modes
    if len(modes) < 2:
        return []
    compared = modes[0].change is not None

    def cells(mode: Mode) -> list[Cell]:
        before = Cell(percent(mode.baseline_share, 0), link=_link("baseline", "mode", mode.label))
        return [
            Cell(mode.label),
            *[before] * compared,
            Cell(percent(mode.share, 0), link=_link("current", "mode", mode.label)),
            Cell("" if mode.mean_score is None else f"{mode.mean_score:.2f}"),
            *[Cell(mode.change or "")] * compared,
        ]

    columns = ["Answer", *["Baseline"] * compared, "Share", "Mean score", *["Change"] * compared]
    whole = Table(
        f"Kinds of answer, by {result.uq.grouped_by}",
        columns,
        list(map(cells, modes)),
        frozenset(range(1, 3 + compared)),
        media=DETAIL,
    )
    more = f"And {len(modes) - _MODES_SHOWN} more." if len(modes) > _MODES_SHOWN else ""
    short = replace(whole, rows=whole.rows[:_MODES_SHOWN], footer=more, media=TERMINAL)
    counts = {
        "baseline": {it.label: it.baseline_count or 0 for it in modes},
        "current": {it.label: it.count for it in modes},
    }
    return [short, _bars("Kinds of answer", counts, "mode"), whole]
