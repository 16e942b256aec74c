"""The sections of an evaluation's report. `SECTIONS`, at the end, gives their order."""

from collections.abc import Iterator
from dataclasses import replace

from shiftmap.comparison.scores.pass_k import describe_pass_k
from shiftmap.evaluation.findings import (
    AnswerMode,
    AssertionResult,
    EvaluationFindings,
    PromptShift,
)
from shiftmap.evaluation.sections.trend import plot_trend, tabulate_trend
from shiftmap.evaluation.sections.words import (
    OUTCOMES,
    POOLED,
    SIDES,
    describe_baseline,
    describe_run,
    is_first_run,
    passed_facet_of,
    score_facet_of,
    write_headline,
)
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
    TableColumn,
    Tone,
    Verbatim,
    fit_axis,
)
from shiftmap.report.wording import count, excerpt, excerpt_pair, number, p_value, percent, points

_TONES: dict[str, Tone] = {
    **dict.fromkeys(("passed", "improvement"), "good"),
    **dict.fromkeys(("failed", "regression"), "bad"),
    **dict.fromkeys(("unusable", "undecided"), "unknown"),
    **dict.fromkeys(("changed", "none"), "plain"),
}
_MODES_SHOWN, _PROMPTS_SHOWN, _EXAMPLE_CHARACTERS = 5, 5, 400


def _show_headline(result: EvaluationFindings) -> Iterator[Block]:
    yield Headline(write_headline(result), _TONES[result.status])


def _show_shifts(result: EvaluationFindings) -> Iterator[Block]:
    comparison = result.uq.baseline_comparison
    if not (comparison and comparison.assertions):
        return
    marks = [
        Mark(
            excerpt(shift.name, 40),
            100 * shift.shift,
            f"{points(shift.shift)} points ({' to '.join(map(points, shift.interval))})",
            (100 * shift.interval[0], 100 * shift.interval[1]),
            _TONES[shift.direction],
            _link("current", passed_facet_of(shift.name), OUTCOMES[shift.shift >= 0]),
        )
        for shift in comparison.assertions
    ]
    ends = [end for mark in marks for end in mark.interval or ()]
    rules = [(-100 * comparison.margin, "margin"), (0, "no change")]
    caption = "The verdict tests the whole distribution of scores, and can see more than this."
    axis = fit_axis("Change in pass rate, points", ends, rules=rules)
    axis = replace(axis, shaded=(axis.low, rules[0][0]))
    yield Chart("intervals", "Against the baseline", axis, [Series("Change", marks)], caption)


def _show_notes(result: EvaluationFindings) -> Iterator[Block]:
    """Give the reasons that the headline left out, and say which runs these are."""
    said, comparison = write_headline(result), result.uq.baseline_comparison
    shifts = comparison.assertions if comparison else []
    regressed = {shift.name for shift in shifts if shift.direction == "regression"}
    for check in result.findings:
        if check.status == "failed" and check.name in regressed:
            continue  # its shift is told below, and the table has the rate that it needs
        if check.status != "passed" and check.reason[1:] not in said:
            yield Note(check.reason, _TONES[check.status])
            said += check.reason
    if result.diagnosis:
        yield from (Note(move) for move in result.diagnosis.moved if move[1:] not in said)
        yield Note(result.diagnosis.probable_cause)
    yield from (Note(warning.message, "unknown") for warning in result.warnings)
    target = f" of {result.target}" if result.target else ""
    asked = f" on {count(result.prompts, 'prompt')}" if result.prompts > 1 else ""
    stored = f", {describe_run(result.run_id, result.version)}" if result.run_id else ""
    yield Note(
        f"{excerpt(result.name, 120)}{stored}: {count(result.calls, 'output')}{target}"
        f"{' (simulated)' if result.simulated else ''}{asked}.",
        link=_link("current"),
    )
    if result.baseline:
        yield Note(describe_baseline(result.baseline), link=_link("baseline"))
    elif is_first_run(result) and "with no baseline" not in said:
        yield Note("This is a first run, with no baseline to compare with.")


def _show_assertions(result: EvaluationFindings) -> list[Table]:
    titles = "Assertion", "Baseline", "Passing", "Needed", "Failing", "Unscored", "Mean score"
    columns: list[TableColumn[dict[str, Cell]]] = [
        TableColumn(
            title,
            lambda cells, title=title: cells.get(title, ""),  # type: ignore[misc]
            numeric=title not in ("Assertion", "Shift"),
            optional=True,
        )
        for title in (*titles, "p", "KS p", "Shift")
    ]
    footer = ""
    if (comparison := result.uq.baseline_comparison) and comparison.assertions:
        test = {"ks": "Kolmogorov-Smirnov", "energy": "permutation energy"}[comparison.test]
        footer = (
            f"p: {'paired ' * comparison.paired}{test} test, corrected for the other checks."
            f" Margin: {100 * comparison.margin:g} points."
        )
    return Table.of(list(map(_build_cells, result.assertions)), columns, footer=footer)


def _show_pass_k(result: EvaluationFindings) -> Iterator[Block]:
    if len(set(result.pass_k)) > 1:  # or else it only repeats the pass rate
        yield Note(describe_pass_k([("this run", result.pass_k)]))


def _build_cells(assertion: AssertionResult) -> dict[str, Cell]:
    name, facet, rate = assertion.name, passed_facet_of(assertion.name), assertion.pass_rate
    graded = len(assertion.distribution) > 2
    mean = number(assertion.mean) if graded and assertion.mean is not None else ""
    tone = "plain" if assertion.status == "passed" else _TONES[assertion.status]
    cells = {
        "Assertion": Cell(excerpt(name, 40)),
        "Passing": Cell(percent(rate, 0), tone, _link("current", facet, "passed")),
        "Needed": Cell(percent(assertion.min_pass_rate, 0)),
    }
    if failing := assertion.scored - round((rate or 0) * assertion.scored):
        cells["Failing"] = Cell(f"{failing:,}", link=_link("current", facet, "failed"))
    if assertion.errors:
        cells["Unscored"] = Cell(f"{assertion.errors:,}", link=_link("current", facet, "no score"))
    if shift := assertion.baseline_comparison:
        mean = mean and f"{number(shift.baseline_mean)} → {mean}"
        cells["Baseline"] = _link_baseline(shift.baseline_pass_rate, {facet: ["passed"]})
        for title, p in (("p", shift.p_value), ("KS p", shift.ks.p_value)):
            cells[title] = Cell(p_value(p).removeprefix("p ").removeprefix("= "))
        crept = bool(shift.creep and shift.creep.significant)
        word = "creep" if crept else {"none": "none found"}.get(shift.direction, shift.direction)
        cells["Shift"] = Cell(word, _TONES[shift.direction])
    return cells | {"Mean score": Cell(mean, link={**_link("current"), facet: OUTCOMES})}


def _show_diagnosis(result: EvaluationFindings) -> Iterator[Block]:
    if not (result.diagnosis and (comparison := result.uq.baseline_comparison)):
        return
    for cause in result.diagnosis.causes:
        if cause.diff:
            yield Verbatim(cause.summary.capitalize(), cause.diff, diff=True)
    if examples := result.diagnosis.examples:
        outputs = excerpt_pair(examples[0].output, examples[1].output, _EXAMPLE_CHARACTERS)
        for when, example, output in zip(("Before", "Now"), examples, outputs, strict=True):
            yield Verbatim(f"{when} (score {number(example.score)})", output or "(empty)")
    passed = {passed_facet_of(shift.name): ["passed"] for shift in comparison.assertions}
    if rows := [
        [
            Cell(_describe_prompt(prompt), link={"prompt": [prompt.name]}),
            _link_baseline(prompt.baseline_pass_rate, {"prompt": [prompt.name], **passed}),
            Cell(
                percent(prompt.current_pass_rate, 0),
                link={**_link("current", "prompt", prompt.name), **passed},
            ),
        ]
        for prompt in comparison.moved_prompts[:_PROMPTS_SHOWN]
    ]:
        columns = ["Prompt", "Baseline", "Passing"]
        yield Table("Prompts that moved most", columns, rows, frozenset({1, 2}))


def _describe_prompt(prompt: PromptShift) -> str:
    is_named = prompt.name == prompt.id and prompt.input
    return excerpt(f"{prompt.id}: {prompt.input}", 70) if is_named else prompt.name


def _show_distributions(result: EvaluationFindings) -> Iterator[Block]:
    for assertion in result.assertions:
        counts = {part.label: (part.baseline or 0, part.current) for part in assertion.distribution}
        if sum(map(any, counts.values())) < 2:
            continue
        title = f"Scores: {excerpt(assertion.name, 60)}"
        if tuple(counts) == OUTCOMES:
            yield _plot_shares(title, counts, passed_facet_of(assertion.name))
        else:
            caption = f"A score of {number(assertion.threshold)} or more passes."
            yield _plot_shares(title, counts, score_facet_of(assertion.name), caption)


def _show_modes(result: EvaluationFindings) -> Iterator[Block]:
    if len(modes := result.uq.modes) < 2:
        return
    columns: list[TableColumn[AnswerMode]] = [
        TableColumn("Answer", lambda mode: mode.label),
        TableColumn(
            "Baseline",
            lambda mode: (
                _link_share(mode.baseline_share, "baseline", "mode", mode.label)
                if mode.change
                else ""
            ),
            numeric=True,
            optional=True,
        ),
        TableColumn(
            "Share",
            lambda mode: _link_share(mode.share, "current", "mode", mode.label),
            numeric=True,
        ),
        TableColumn(
            "Mean score",
            lambda mode: "" if mode.mean_score is None else f"{mode.mean_score:.2f}",
            numeric=True,
        ),
        TableColumn("Change", lambda mode: mode.change or "", optional=True),
    ]
    title = f"Kinds of answer, by {result.uq.grouped_by}"
    short, whole = Table.of(modes, columns, {TERMINAL: _MODES_SHOWN, DETAIL: None}, title=title)
    counts = {mode.label: (mode.baseline_count or 0, mode.count) for mode in modes}
    yield from (short, _plot_shares("Kinds of answer", counts, "mode"), whole)


def _show_trend(result: EvaluationFindings) -> Iterator[Block]:
    if len(result.trend) > 1:
        links = {result.run_id: _link("current")}
        if result.baseline:
            links[result.baseline.run_id] = _link("baseline")
        yield replace(tabulate_trend("Trend", result.trend), media=DOCUMENT)
        yield from plot_trend("Trend", result.trend, links)


def _show_key(result: EvaluationFindings) -> Iterator[Block]:
    outcomes: dict[str, Tone] = {"passed": "good", "failed": "bad", "no score": "unknown"}
    badges = {"run": dict.fromkeys(SIDES, _TONES["none"]), "outcome": outcomes}
    yield Key({"score_a": "Mean score", "mode": "Kind of answer"}, badges)


def _plot_shares(
    title: str, counts: dict[str, tuple[int, int]], facet: str, caption: str = ""
) -> Chart:
    """Plot the baseline's and this run's numbers of outputs with each value of a facet."""
    series = []
    for side, numbers in zip(SIDES[::-1], zip(*counts.values(), strict=True), strict=True):
        if total := sum(numbers):
            marks = [
                Mark(label, 100 * n / total, f"{n:,} of {total:,}", link=_link(side, facet, label))
                for label, n in zip(counts, numbers, strict=True)
            ]
            series.append(Series(side.capitalize(), marks))
    shares = [0, *(mark.value for bars in series for mark in bars.marks)]
    return Chart("bars", title, fit_axis("Share of outputs", shares, unit="%"), series, caption)


def _link(side: str, facet: str | None = None, value: str = "") -> Link:
    return {"run": [side], **({facet: [value]} if facet else {})}


def _link_share(share: float | None, side: str, facet: str, value: str) -> Cell:
    return Cell(percent(share, 0), link=_link(side, facet, value))


def _link_baseline(pass_rate: float, passed: Link) -> Cell:
    return Cell(percent(pass_rate, 0), link={"run": ["baseline", POOLED], **passed})


SECTIONS = (
    _show_headline,
    _show_shifts,
    _show_notes,
    _show_assertions,
    _show_pass_k,
    _show_diagnosis,
    _show_distributions,
    _show_modes,
    _show_trend,
    _show_key,
)
