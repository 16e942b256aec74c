"""Scenario runs to a map: a scorecard for each target and group, and how the targets differ."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from shiftmap.comparison.analysis import compare_all
from shiftmap.comparison.readings.lenient import count_flagged, describe_unsure, forgive
from shiftmap.comparison.result import Comparison, Comparisons
from shiftmap.core.options import ALPHA, Policy
from shiftmap.core.run import Notice, Run
from shiftmap.core.schema import Flag, tag_column
from shiftmap.report.evidence import Evidence
from shiftmap.report.gate import WHOLE
from shiftmap.report.wording import count
from shiftmap.scenarios.analysis.cells import MapCells, with_codes
from shiftmap.scenarios.analysis.evidence import collect_evidence
from shiftmap.scenarios.analysis.scorecard import make_scorecard
from shiftmap.scenarios.analysis.shifts import as_answers
from shiftmap.scenarios.sections.findings import Contrast, Divergence, Flaw, Scorecard
from shiftmap.scenarios.sections.result import Map
from shiftmap.scenarios.spec.design import CELL, Design
from shiftmap.stats.holm import holm
from shiftmap.stats.shifts import shift_p, smallest_p


def make_map(
    mapped: Sequence[tuple[Run, Design]], policy: Policy, *, baseline: bool = False
) -> tuple[Map, Callable[[], Evidence]]:
    """Map each run, and set later runs against the first. A `baseline` gets no scorecard."""
    targets = [MapCells.of(run, design) for run, design in mapped]
    wholes = [_make_card(cells, WHOLE, policy) for cells in targets]
    cards = []
    for cells, whole in list(zip(targets, wholes, strict=True))[baseline:]:
        cards += [whole, *_make_group_cards(cells, whole, policy)]
    comparison: Comparison | Comparisons | None = None
    if len(targets) > 1 and all(cells.calls["value"].count() for cells in targets):
        comparison, _ = compare_all(
            [cells.run for cells in targets], policy.updated(discover=False)
        )
    comparisons = (
        comparison.comparisons
        if isinstance(comparison, Comparisons)
        else [comparison] * len(wholes)
    )
    contrasts = [
        _make_contrast(
            wholes[0], b, compared, _find_divergences(targets[0], cells, len(targets) - 1, policy)
        )
        for cells, b, compared in zip(targets[1:], wholes[1:], comparisons, strict=False)
    ]
    notices = [notice for cells in targets for notice in cells.run.info.notices]
    notices += [card.unusable for card in wholes if card.unusable]
    notices += [
        notice for card in wholes if not card.unusable for notice in _describe_failures(card)
    ]
    notices += comparison.warnings if comparison else []
    result = Map(
        scenario=targets[-1].design.name,
        scorecards=cards,
        contrasts=contrasts,
        comparison=comparison,
        warnings=list(dict.fromkeys(notices)),
    )
    return result, lambda: collect_evidence(targets)


def _make_card(
    cells: MapCells, group: str, policy: Policy, whole: Scorecard | None = None, groups: int = 1
) -> Scorecard:
    """Make a scorecard with only the flaws that hold whether unsure outputs are right or wrong."""
    card = make_scorecard(cells, group, _make_rng(policy), whole, groups)
    if not count_flagged([cells.run], Flag.UNSURE):
        return card
    forgiven = MapCells.of(forgive(cells.run, Flag.UNSURE), cells.design)
    lenient = make_scorecard(forgiven, group, _make_rng(policy), whole, groups)
    shared = set(map(_identify_flaw, lenient.flaws))
    flaws = [flaw for flaw in card.flaws if _identify_flaw(flaw) in shared]
    doubt = card.unusable
    fails_in_both = flaws or lenient.is_mostly_wrong
    if not (doubt or fails_in_both) and (card.flaws or lenient.flaws or card.is_mostly_wrong):
        message = describe_unsure([cells.run], f"{card.target} has a flaw")
        doubt = Notice("unsure_outputs_decide", message)
    return card.model_copy(update={"flaws": flaws, "unusable": doubt, "lenient": lenient})


def _make_rng(policy: Policy) -> np.random.Generator:
    """Seed afresh for each use, so that a target's scorecard does not depend on the others."""
    return np.random.default_rng(policy.seed)


def _describe_failures(card: Scorecard) -> Iterator[Notice]:
    if card.errors:
        calls = count(card.errors, "failed call")
        yield Notice("failed_calls", f"Left out: {calls} to {card.target}.")
    if card.scorer_errors:
        answers = f"{count(card.scorer_errors, 'answer')} of {card.target}"
        yield Notice("scorer_failed", f"Left out: {answers} on which the scorer failed.")


def _make_group_cards(cells: MapCells, whole: Scorecard, policy: Policy) -> list[Scorecard]:
    if not cells.design.group:
        return []
    run, cards = cells.run, []
    tags = run.trials[tag_column(cells.design.group)]
    names = tags.drop_nulls().unique().sort()
    for name in names:
        part = run.where(tags == name)
        cards.append(_make_card(MapCells.of(part, cells.design), name, policy, whole, len(names)))
    return cards


def _identify_flaw(flaw: Flaw) -> tuple[str, ...]:
    return (flaw.axis, *sorted((flaw.level, flaw.against)), flaw.kind)


def _make_contrast(
    a: Scorecard, b: Scorecard, compared: Comparison | None, divergences: list[Divergence] | None
) -> Contrast:
    def name_unshared_flaws(card: Scorecard, other: Scorecard) -> list[str]:
        """Name the flaws of `card` that the other was tested for, and does not have."""
        tested = {
            (axis.name, level.level)
            for axis in other.axes
            if not axis.unmeasured
            for level in axis.levels
        }
        # One flaw may be named at either end of its step, or along either of its two axes.
        theirs = {
            (axis.name, *sorted((shift.level, shift.against)), "shift")
            for axis in other.axes
            for shift in axis.shifts
            if not shift.expected
        }
        theirs |= set(map(_identify_flaw, other.flaws))
        ours = (
            flaw.place + ("" if flaw.kind == "shift" else f" ({flaw.kind})")
            for flaw in card.flaws
            if (flaw.axis, flaw.level) in tested and _identify_flaw(flaw) not in theirs
        )
        return list(dict.fromkeys(ours))

    return Contrast(
        a=a.target,
        b=b.target,
        verdict=compared and compared.verdict,
        delta=compared and compared.delta,
        divergences=None if (a.unusable or b.unusable) and not divergences else divergences,
        gained=name_unshared_flaws(b, a),
        lost=name_unshared_flaws(a, b),
    )


def _find_divergences(
    a: MapCells, b: MapCells, contrasts: int, policy: Policy
) -> list[Divergence] | None:
    """Find the levels at which two targets answer differently; None if none could show.

    This is the shift test with the target as the axis. It takes first rounds only, since each
    target's second was chosen by its own answers.
    """
    shared = b.table.join(a.table.select(*CELL, cell_a="cell"), on=CELL, maintain_order="left")
    rows = pl.concat(
        shared.select(stratum="cell", cell=cell, level=pl.lit(level)).join(
            cells.first, on="cell", maintain_order="left_right"
        )
        for level, (cells, cell) in enumerate(((a, "cell_a"), (b, "cell")))
    )
    rows = with_codes(rows.filter(pl.col("level").n_unique().over("stratum") == 2))
    places = [
        (axis.name, str(level), part)
        for axis in b.design.axes
        for (level,), part in rows.with_columns(
            at=b.table[tag_column(axis.name)].gather(rows["stratum"])
        ).group_by("at", maintain_order=True)
    ]
    rng, family = _make_rng(policy), len(places) * contrasts
    adjusted = holm([shift_p(as_answers(part), rng, family) for *_, part in places]) * contrasts
    diverging = [
        (Divergence(axis=axis, level=level, share=_measure_disagreement(part), p_value=p), part)
        for (axis, level, part), p in zip(places, adjusted.tolist(), strict=True)
        if p <= ALPHA
    ]
    # Levels of different axes overlap. One is named only for what stronger ones leave unexplained.
    named: list[Divergence] = []
    explained = rows.clear()
    for divergence, part in sorted(diverging, key=lambda entry: -entry[0].share):
        rest = part.join(explained, on="stratum", how="anti", maintain_order="left")
        if rest.height == part.height or shift_p(as_answers(rest), rng, family) * family <= ALPHA:
            named.append(divergence)
            explained = pl.concat([explained, part.drop("at")])
    fewest = min((part["stratum"].n_unique() for *_, part in places), default=0)
    first = min(a.design.first, b.design.first)
    if not named and (not places or smallest_p(fewest, first, 0) * family > ALPHA):
        return None
    return named


def _measure_disagreement(rows: pl.DataFrame) -> float:
    counts = rows.group_by("stratum", "code").agg(a=(pl.col("level") == 0).sum(), b=pl.sum("level"))
    agreeing = (pl.col("a") * pl.col("b")).sum() / (pl.sum("a") * pl.sum("b"))
    return round(
        1 - float(counts.group_by("stratum").agg(same=agreeing)["same"].to_numpy().mean()), 12
    )
