"""Whether the data can carry a verdict: failed calls, items left out, and unreadable answers."""

from dataclasses import dataclass

import numpy as np

from shiftmap.comparison.aliases import find_unlisted_aliases
from shiftmap.comparison.effects import Standard, overall, per_item
from shiftmap.comparison.outcomes import Outcomes, Side
from shiftmap.comparison.result import ErrorRate
from shiftmap.comparison.sections.words import VERDICTS
from shiftmap.comparison.suggest import suggestion
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice
from shiftmap.core.schema import BAD_EXPECTED, NO_ANSWER, Flag
from shiftmap.report.result import Verdict
from shiftmap.report.wording import count, percent
from shiftmap.stats.tally import Booleans, Floats, Integers

# Two versions that both pass less than this are far more often misread than both that bad, and a
# gate would pass on "nothing got worse".
NEAR_ZERO = 0.03

CANNOT_SCORE = "this metric cannot score most of the expected values"
COMPLETE_OR_REMOVE = "Complete those items, or remove them to judge only the rest."


@dataclass(frozen=True)
class Failures:
    rate: ErrorRate
    doubt: Notice | None  # set if the failed calls leave the scores' verdict open
    hides_a_drop: bool  # some failed call could have been an item that got worse


def weigh_failures(
    outcomes: Outcomes, verdict: Verdict, standard: Standard, missing: Booleans | None = None
) -> Failures:
    """`missing` marks units that only A has and that count as B's failed calls."""
    a, b = outcomes.a, outcomes.b
    counted, failed_b, calls_b = outcomes.shared, b.unit_failed, b.groups.sizes
    errors_b = b.unit_call_failed
    if missing is not None:
        counted = counted | missing
        failed_b = np.where(missing, a.groups.sizes, failed_b)
        errors_b = np.where(missing, a.groups.sizes, errors_b)
        calls_b = np.where(missing, a.groups.sizes, calls_b)
    lost_a, lost_b = int(a.unit_failed[counted].sum()), int(failed_b[counted].sum())
    if not lost_a + lost_b:
        return Failures(ErrorRate(a=0, b=0, p_value=1, rose=False), None, hides_a_drop=False)

    with np.errstate(invalid="ignore", divide="ignore"):
        share_a = np.where(counted, a.unit_call_failed / a.groups.sizes, np.nan)
        share_b = np.where(counted, errors_b / calls_b, np.nan)
        most_lost = max(
            per_item(outcomes, np.where(counted, share, np.nan)).mean()
            for share in (a.unit_failed / a.groups.sizes, failed_b / calls_b)
        )
    rise = overall(outcomes, (share_b - share_a).round(12), standard.alpha)
    assert rise is not None
    rate = ErrorRate(
        a=round(per_item(outcomes, share_a).mean(), 12),
        b=round(per_item(outcomes, share_b).mean(), 12),
        p_value=rise.p,
        rose=rise.sign > 0,
    )

    worst, best = (
        outcomes.difference(_filled(a, a.unit_failed, 1 - fill), _filled(b, failed_b, fill))
        for fill in (0.0, 1.0)
    )
    at_worst, at_best = (overall(outcomes, it, standard.alpha) for it in (worst, best))
    extremes = [standard.verdict(at_worst), standard.verdict(at_best)]
    lost = describe_failures(outcomes, counted, missing)
    message = None
    if round(most_lost, 12) > 0.5:
        message = f"{lost}, which is most of them. Run them again."
    elif extremes != [verdict, verdict]:
        low, high = (VERDICTS[it][0] for it in extremes)
        span = low if low == high else f"anything from {low} to {high}"
        message = f"{lost}; with their scores the verdict could be {span}. Run them again."
    elif (
        verdict == "worse"
        and not standard.tolerates(at_worst)
        and standard.tolerates(overall(outcomes, outcomes.changes, standard.alpha))
    ):
        message = f"{lost}; with their scores the drop could exceed the margin. Run them again."
    doubt = Notice("failed_calls_decide", message) if message else None
    return Failures(rate, doubt, hides_a_drop=bool((worst < 0).any()))


def describe_failures(
    outcomes: Outcomes, counted: Booleans, missing: Booleans | None = None
) -> str:
    """Say how often, among the counted units, a call failed and how often the scorer did."""
    sides = outcomes.a, outcomes.b
    a, b = (side.run.label for side in sides)
    calls = [int(side.unit_call_failed[counted].sum()) for side in sides]
    scorer = [int((side.unit_failed - side.unit_call_failed)[counted].sum()) for side in sides]
    parts = []
    if missing is not None:
        calls[1] += int(outcomes.a.groups.sizes[missing].sum())
    if any(calls) or not any(scorer):
        ending = "" if missing is None else " or are missing"
        parts.append(f"{calls[0]:,} of {a}'s calls and {calls[1]:,} of {b}'s failed{ending}")
    if any(scorer):
        parts.append(
            f"the scorer failed on {scorer[0]:,} of {a}'s answers and {scorer[1]:,} of {b}'s"
        )
    return ", and ".join(parts)


def _filled(side: Side, failed: Integers, fill: float) -> Floats:
    total: Floats = np.nan_to_num(side.unit_means) * side.unit_scored + fill * failed
    with np.errstate(invalid="ignore"):
        return total / (side.unit_scored + failed)


def most_items_left_out(outcomes: Outcomes) -> Notice | None:
    """Say why, if under half of the items that either version has were compared."""
    a, b, items = outcomes.a, outcomes.b, outcomes.pairing.items
    left_out = items.count(outcomes.compared) == 0
    if (total := int(left_out.sum())) * 2 <= items.size:
        return None
    reasons = {
        f"only in {a.run.label}": b.groups.sizes == 0,
        f"only in {b.run.label}": a.groups.sizes == 0,
        "whose expected value differs": outcomes.expected_differs,
        "with no expected value": _either_flagged(outcomes, Flag.NO_EXPECTED),
        "with an expected value that the metric cannot use": _either_flagged(
            outcomes, *BAD_EXPECTED
        ),
        "with a failed call or a blank score": ~outcomes.compared,
    }
    parts = []
    for reason, units in reasons.items():
        explained = left_out & (items.count(units) > 0)
        left_out = left_out & ~explained
        if explained.any():
            parts.append(f"{explained.sum():,} {reason}")
    message = f"most items were left out, {total:,} of {items.size:,}: {'; '.join(parts)}."
    return Notice("most_left_out", f"{message} {COMPLETE_OR_REMOVE}")


def _either_flagged(outcomes: Outcomes, *flags: Flag) -> Booleans:
    return (outcomes.a.unit_flagged(*flags) > 0) | (outcomes.b.unit_flagged(*flags) > 0)


def unreadable(outcomes: Outcomes, policy: Policy) -> Notice | None:
    """Why nothing was measured, with what would work; None if something was."""
    a, b = outcomes.a, outcomes.b
    for run in (a.run, b.run):
        if run.info.status == "running":
            message = f"{run.label} did not finish. Repeat its command to resume it."
            return Notice("unfinished", message)
    if a.run.info.id is not None and a.run.info.id == b.run.info.id:
        return Notice("same_run", f"both sides are run {a.run.info.id}. Name two different runs.")
    source = a.run.info.read_from
    if source and source == b.run.info.read_from and a.run.trials.equals(b.run.trials):
        message = f"both sides are the same results, from {a.run.info.source}."
        return Notice("same_source", f"{message} Give two sources, under different names.")
    shared = int(outcomes.shared.sum())
    if not shared:
        example = " and ".join(repr(it) for side in (a, b) for it in side.run.trials["item"][:1])
        message = f"the versions have no item in common (ids look like {example})."
        return Notice("no_shared_items", f"{message} Name the id column with --column id=NAME.")
    if (differing := int(outcomes.expected_differs.sum())) > shared / 2:
        message = f"{count(differing, 'item')} of {shared:,} expect different answers in the two"
        fix = "Check that an id means the same item in both."
        return Notice("expected_differs", f"{message} versions. {fix}")
    if aliases := find_unlisted_aliases([a.run, b.run]):
        return aliases
    if problem := _reading_problem(outcomes, shared):
        code, message = problem
        return Notice(code, f"{message}. {suggestion([a.run, b.run], policy)}")
    return None


def _reading_problem(outcomes: Outcomes, shared: int) -> tuple[str, str] | None:
    a, b = outcomes.a, outcomes.b
    unscorable = _either_flagged(outcomes, *BAD_EXPECTED)
    if (unscorable & outcomes.shared & ~outcomes.compared).sum() > shared / 2:
        return "unscorable", CANNOT_SCORE
    if not outcomes.compared.any():
        if any(side.flagged(Flag.NO_EXPECTED).any() for side in (a, b)):
            return "no_expected", "there are no expected values to score against"
        return None

    # B alone giving no answers is a finding, and B is worse. A alone leaves nothing to go by.
    garbled = share_flagged(a, Flag.UNREADABLE)
    if garbled > 0.5:
        return (
            "unreadable",
            f"no answer could be read in {percent(garbled)} of {a.run.label}'s outputs",
        )
    if min(share_flagged(side, *NO_ANSWER) for side in (a, b)) > 0.5:
        return (
            "unreadable",
            "most outputs of both versions are empty, refused, cut off or unreadable",
        )
    means = [side.unit_means[outcomes.compared] for side in (a, b)]
    # Low graded scores may be right, as costs are. Those at the very worst count as failing.
    if max(np.mean(scores > 0 if a.scale.graded else scores) for scores in means) < NEAR_ZERO:
        return "near_zero", "both versions fail nearly every item"
    return None


def share_flagged(side: Side, *flags: Flag) -> float:
    return float(side.flagged(*flags).sum() / max(side.unit_scored.sum(), 1))
