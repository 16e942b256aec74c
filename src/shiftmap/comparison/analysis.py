"""Two scored runs to a comparison."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from shiftmap.comparison import effects
from shiftmap.comparison.behaviour import behaviour
from shiftmap.comparison.changes import Changes
from shiftmap.comparison.data_quality import (
    Failures,
    most_items_left_out,
    share_flagged,
    unreadable,
    weigh_failures,
)
from shiftmap.comparison.direction import find_directed_scale
from shiftmap.comparison.early_stop.sequential_comparison import compare_minding_stops, remembered
from shiftmap.comparison.effects import Standard, per_item
from shiftmap.comparison.outcomes import Outcomes, Side, outcomes_of
from shiftmap.comparison.result import (
    Behaviour,
    Comparison,
    Comparisons,
    Counts,
    Reach,
    Reading,
    Scale,
    Version,
)
from shiftmap.core.options import ALPHA, Policy
from shiftmap.core.parallel import in_background
from shiftmap.core.run import Notice, Run
from shiftmap.core.schema import UNSCORABLE, Flag
from shiftmap.report.evidence import Evidence, stacked
from shiftmap.report.result import Verdict
from shiftmap.report.wording import count, percent
from shiftmap.stats.paired import Estimate, items_to_settle, smallest_visible_change
from shiftmap.stats.signflip import mcnemar
from shiftmap.stats.tally import Booleans, Floats


def compare_all(
    runs: Sequence[Run], policy: Policy
) -> tuple[Comparison | Comparisons, Callable[[], Evidence]]:
    """Each run against the first. The comparisons share the 5% (Bonferroni)."""
    first, *others = runs
    policy, alpha = remembered(policy, runs), ALPHA / len(others)
    scale = find_directed_scale(runs, policy)
    found = [compare_minding_stops(first, it, policy, scale, alpha, _compare) for it in others]
    if len(found) == 1:
        return found[0]
    comparisons = [comparison for comparison, _ in found]
    return Comparisons.of(comparisons), lambda: stacked([evidence() for _, evidence in found])


def compare_runs(a: Run, b: Run, policy: Policy) -> tuple[Comparison, Callable[[], Evidence]]:
    """The result, and a function that makes its evidence, which most reports never need."""
    policy = remembered(policy, (a, b))
    scale = find_directed_scale((a, b), policy)
    return compare_minding_stops(a, b, policy, scale, ALPHA, _compare)


def _compare(
    a: Run, b: Run, policy: Policy, scale: Scale, alpha: float
) -> tuple[Comparison, Callable[[], Evidence]]:
    outcomes = outcomes_of(a, b, scale)
    shifts: Callable[[], Behaviour] = partial(Behaviour, answers_differ=None, measures=[])
    if policy.behaviour:
        shifts = in_background(partial(behaviour, outcomes, alpha), a.trials.height)
    standard = Standard.of(policy, scale, alpha)
    found = effects.overall(outcomes, outcomes.changes, alpha, outcomes.even_changes)
    verdict = standard.verdict(found)
    columns = effects.slice_columns(outcomes, policy.by)
    slices, slice_notices = effects.slices(outcomes, columns, standard)
    changes = Changes(outcomes, columns)
    counts = _counts(changes)
    table = None if scale.graded else changes.contingency()
    version_a, version_b = _version(outcomes, outcomes.a), _version(outcomes, outcomes.b)
    measured = version_a.score is not None and version_b.score is not None
    result = Comparison(
        verdict=verdict,
        metric=b.info.scorer,
        test=_test_name(outcomes),
        items=_items(outcomes, outcomes.shared),
        compared=_items(outcomes, outcomes.compared),
        a=version_a,
        b=version_b,
        baseline_reason=a.info.baseline_reason or "it was given first",
        delta=round((version_b.score or 0) - (version_a.score or 0), 12) if measured else None,
        interval=scale.interval(found.low, found.high) if found else None,
        p_value=found.p if found else None,
        alpha=alpha,
        margin=policy.margin_share * scale.margin_base,
        margin_given=policy.margin is not None,
        scale=scale,
        contingency=table,
        mcnemar_p=mcnemar(table.only_a, table.only_b) if table and not _varied(outcomes) else None,
        counts=counts,
        slices=slices,
        near_miss_reading=_near_miss_reading(outcomes, standard),
        reach=_reach(outcomes, found, standard) if found and verdict == "inconclusive" else None,
        **changes.listed(
            policy.max_listed,
            regressions=changes.down,
            improvements=changes.up,
            flaky=changes.flaky,
            ambiguous=changes.ambiguous,
            failed=changes.failed,
            unpaired=~outcomes.shared,
        ),
        behaviour=shifts(),
        warnings=[*_notices(outcomes, counts), *slice_notices],
    )

    problem = unreadable(outcomes, policy)
    too_few = most_items_left_out(outcomes)
    plain = _judged(result, problem, weigh_failures(outcomes, verdict, standard), too_few)
    missing = (outcomes.a.groups.sizes > 0) & ~outcomes.shared
    # What an unfinished run lacks was never asked, so it says nothing against the model.
    if missing.any() and outcomes.shared.any() and outcomes.b.run.info.status != "running":
        failures = weigh_failures(outcomes, verdict, standard, missing)
        gated = _judged(result, problem, failures, too_few)
        plain = gated if policy.gating else plain.model_copy(update={"under_gate": gated})
    answers = [it.answer for it in result.behaviour.measures if it.answer is not None]
    return plain, lambda: changes.evidence(answers)


def _judged(
    result: Comparison, problem: Notice | None, failures: Failures, too_few: Notice | None
) -> Comparison:
    """Let the state of the data overrule the scores' verdict."""
    doubt = problem or failures.doubt or too_few
    verdict: Verdict = "inconclusive" if doubt else result.verdict
    update: dict[str, Any] = {
        "verdict": "worse" if failures.rate.rose else verdict,
        "error_rate": failures.rate,
        "unusable": doubt,
        "nothing_worse": not (doubt or result.counts.regressions or failures.hides_a_drop),
    }
    if doubt:
        open_slices = [it.model_copy(update={"verdict": "inconclusive"}) for it in result.slices]
        update |= {"slices": open_slices, "reach": None, "warnings": [doubt, *result.warnings]}
    return result.model_copy(update=update)


def _varied(outcomes: Outcomes) -> bool:
    return outcomes.pairing.items.size < outcomes.shared.size


def _items(outcomes: Outcomes, units: Booleans) -> int:
    return int(np.count_nonzero(outcomes.pairing.items.count(units)))


def _test_name(outcomes: Outcomes) -> str:
    if outcomes.unequal_by_design:
        return "Gaffke"
    repeated = max(side.groups.sizes.max(initial=0) for side in (outcomes.a, outcomes.b)) > 1
    return "sign-flip" if repeated or _varied(outcomes) or outcomes.a.scale.graded else "McNemar"


def _score(outcomes: Outcomes, unit_means: Floats, among: Booleans | None = None) -> float | None:
    if among is not None and not among.all():
        unit_means = np.where(among, unit_means, np.nan)
    items = per_item(outcomes, unit_means)
    return round(float(outcomes.a.scale.from_unit(items).mean()), 12) if items.size else None


def _version(outcomes: Outcomes, side: Side) -> Version:
    return Version(
        label=side.run.label,
        score=_score(outcomes, side.unit_means, outcomes.compared),
        score_with_unpaired=_score(outcomes, side.unit_means),
        calls=side.failed.size,
        errors=int(side.call_failed.sum()),
        scorer_errors=int(side.flagged(Flag.SCORER_FAILED).sum()),
        simulated=side.run.info.simulated,
        run_id=side.run.info.id,
    )


def _counts(changes: Changes) -> Counts:
    outcomes = changes.outcomes
    a, b = outcomes.a, outcomes.b
    unscorable = (a.unit_flagged(*UNSCORABLE) > 0) | (b.unit_flagged(*UNSCORABLE) > 0)
    masks = {
        "regressions": changes.down,
        "improvements": changes.up,
        "unchanged": outcomes.changes == 0,
        "flaky": changes.flaky,
        "ambiguous": changes.ambiguous,
        "failed": changes.failed,
        "unscorable": unscorable & outcomes.comparable & ~outcomes.compared,
        "expected_differs": outcomes.expected_differs,
        "only_in_a": b.groups.sizes == 0,
        "only_in_b": a.groups.sizes == 0,
    }
    return Counts(
        **{name: int(np.count_nonzero(mask)) for name, mask in masks.items()},
        regression_kinds=changes.kind_counts(changes.down),
        improvement_kinds=changes.kind_counts(changes.up),
    )


def _near_miss_reading(outcomes: Outcomes, standard: Standard) -> Reading | None:
    sides = outcomes.a, outcomes.b
    near = [side.flagged(Flag.NEAR_MISS) for side in sides]
    if not any(it.any() for it in near) or outcomes.a.scale.lower_is_better:
        return None
    values = [np.where(it, 1.0, side.values) for it, side in zip(near, sides, strict=True)]
    a, b = (side.groups.mean(it) for it, side in zip(values, sides, strict=True))
    even = None if outcomes.even_changes is outcomes.changes else outcomes.even_difference(*values)
    found = effects.overall(outcomes, outcomes.difference(a, b), standard.alpha, even)
    if found is None:
        return None
    return Reading(
        verdict=standard.verdict(found),
        score_a=_score(outcomes, a, outcomes.compared),
        score_b=_score(outcomes, b, outcomes.compared),
        delta=found.mean,
        p_value=found.p,
    )


def _reach(outcomes: Outcomes, found: Estimate, standard: Standard) -> Reach:
    items = per_item(outcomes, outcomes.changes)
    tally = effects.tally_of(items)
    smallest = smallest_visible_change(tally)
    needed = items_to_settle(tally, standard.margin, standard.alpha)
    more_items = None if needed is None else needed - items.size
    return Reach.of(outcomes.a.scale, smallest, found.low, more_items)


def _notices(outcomes: Outcomes, counts: Counts) -> Iterator[Notice]:
    a, b = outcomes.a, outcomes.b
    yield from dict.fromkeys([*a.run.info.notices, *b.run.info.notices])
    for side, alone in ((a, counts.only_in_a), (b, counts.only_in_b)):
        if alone:
            message = f"Left out: {count(alone, 'item')} that only {side.run.label} has."
            yield Notice("unpaired_items", message)
    if counts.expected_differs:
        differing = count(counts.expected_differs, "item")
        message = f"Left out: {differing} whose expected value differs between the versions."
        yield Notice("expected_differs", message)
    if counts.unscorable and outcomes.compared.any():
        message = f"Left out: {count(counts.unscorable, 'item')} that cannot be scored."
        yield Notice("unscorable_items", message)
    if (garbled := share_flagged(b, Flag.UNREADABLE)) > 0.5 > share_flagged(a, Flag.UNREADABLE):
        yield Notice(
            "unreadable_answers",
            f"No answer could be read in {percent(garbled)} of {b.run.label}'s outputs, and they"
            " count as wrong. If its format changed on purpose, use --extract or --field.",
        )
