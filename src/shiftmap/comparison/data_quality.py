"""Whether scores can carry a verdict: failed calls, items left out, and unreadable answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shiftmap.comparison.advice import find_unlisted_aliases, suggest_fix
from shiftmap.comparison.early_stop.result import FINISH
from shiftmap.comparison.findings import Counts
from shiftmap.comparison.paired_scores import PairedScores, RunScores, UnitScores
from shiftmap.comparison.pairwise.findings import PairwiseTally
from shiftmap.core.data_quality import too_many_failed
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice, Run
from shiftmap.core.schema import BAD_EXPECTED, NO_ANSWER, Flag
from shiftmap.report.wording import count, percent
from shiftmap.stats.tally import Booleans, Floats, Integers

# With more than this share of items left out, or of answers unread, the rest give no verdict.
MAX_UNUSABLE_SHARE = 0.5
# Two versions that both pass less than this are far more often misread than both that bad, and a
# gate would pass on "nothing got worse".
NEAR_ZERO = 0.03

COMPLETE_OR_REMOVE = "Complete those items, or remove them to judge only the rest."
_CANNOT_SCORE = "this metric cannot score most of the expected values"


@dataclass(frozen=True, eq=False)
class FailedCalls:
    """The failed trials of the units that both runs have. Pairs of arrays are A's, then B's."""

    scores: PairedScores
    missing: Booleans | None = None  # units that only A has, and that count as B's failed calls

    @cached_property
    def any(self) -> bool:
        return self.missing is not None or bool((self.scores.failed & self.scores.shared).any())

    @property
    def error_shares(self) -> list[Floats]:
        """For each unit, the share of its calls that failed."""
        return self._shares(*(side.unit_call_failed for side in self.scores.sides))

    @property
    def larger_share(self) -> float:
        """The share of trials whose call or scorer failed, on the side that has more."""
        shares = self._shares(*(side.unit_failed for side in self.scores.sides))
        return round(float(max(self.scores.per_item(share).mean() for share in shares)), 12)

    def fill_changes(self, score: float) -> Floats:
        """Find each unit's change if B's failed trials had this score, and A's the opposite."""

        def fill(side: RunScores, failed: Integers, score: float) -> Floats:
            total: Floats = np.nan_to_num(side.unit_means) * side.unit_scored + score * failed
            with np.errstate(invalid="ignore"):
                return total / (side.unit_scored + failed)

        a, b = self.scores.sides
        failed_b = self._with_missing(b.unit_failed)
        if self.scores.scale.is_preference:  # either side's failure leaves its pair open
            filled = fill(b, np.maximum(a.unit_failed, failed_b), score)
            return self.scores.subtract(1 - filled, filled)
        return self.scores.subtract(fill(a, a.unit_failed, 1 - score), fill(b, failed_b, score))

    def warn(self, consequence: str) -> Notice:
        """Say how often a call failed, how often the scorer did, and what follows from that."""
        a, b = self.scores.sides
        errors = a.unit_call_failed, self._with_missing(b.unit_call_failed)
        calls = [int(counts[self._counted].sum()) for counts in errors]
        scorer = [
            int((side.unit_failed - side.unit_call_failed)[self._counted].sum()) for side in (a, b)
        ]
        of_a, of_b = f"of {a.run.label}'s", f"of {b.run.label}'s"
        parts = []
        if any(calls) or not any(scorer):
            ending = "" if self.missing is None else " or are missing"
            parts.append(f"{calls[0]:,} {of_a} calls and {calls[1]:,} {of_b} failed{ending}")
        if any(scorer):
            parts.append(
                f"the scorer failed on {scorer[0]:,} {of_a} answers and {scorer[1]:,} {of_b}"
            )
        message = f"{', and '.join(parts)}{consequence}. Run them again."
        return Notice("failed_calls_decide", message)

    @cached_property
    def _counted(self) -> Booleans:
        return self.scores.shared if self.missing is None else self.scores.shared | self.missing

    def _with_missing(self, of_b: Integers) -> Integers:
        if self.missing is None:
            return of_b
        return np.where(self.missing, self.scores.a.groups.sizes, of_b)

    def _shares(self, of_a: Integers, of_b: Integers) -> list[Floats]:
        calls_a, calls_b = (side.groups.sizes for side in self.scores.sides)
        with np.errstate(invalid="ignore", divide="ignore"):
            shares = of_a / calls_a, self._with_missing(of_b) / self._with_missing(calls_b)
        return [np.where(self._counted, share, np.nan) for share in shares]


def check_left_out(scores: UnitScores) -> Notice | None:
    """Say why, if most of the items that any run has do not count towards the result."""
    items = scores.items
    left_out = items.count(scores.scored) == 0
    if (total := int(left_out.sum())) <= MAX_UNUSABLE_SHARE * items.size:
        return None
    reasons = {}
    if isinstance(scores, PairedScores):
        reasons = {
            f"only in {scores.a.run.label}": scores.b.groups.sizes == 0,
            f"only in {scores.b.run.label}": scores.a.groups.sizes == 0,
            "whose expected value differs": scores.expected_differs,
        }
    reasons |= {
        "with no expected value": scores.flagged(Flag.NO_EXPECTED),
        "with an expected value that the metric cannot use": scores.flagged(*BAD_EXPECTED),
        "with a failed call or a blank score": ~scores.scored,
    }
    parts = []
    for reason, units in reasons.items():
        explained = left_out & (items.count(units) > 0)
        left_out = left_out & ~explained
        if explained.any():
            parts.append(f"{explained.sum():,} {reason}")
    message = f"most items were left out, {total:,} of {items.size:,}: {'; '.join(parts)}."
    return Notice("most_left_out", f"{message} {COMPLETE_OR_REMOVE}")


def find_unusable(scores: PairedScores, policy: Policy) -> Notice | None:
    """Say why a comparison measured nothing, and what would work; None if it measured something."""
    runs = a, b = scores.a.run, scores.b.run
    for run in runs:
        if run.info.status == "running":
            message = f"{run.label} did not finish. Repeat its command to resume it."
            return Notice("unfinished", message)
    if unjudged := _find_unfinished_judging(b):
        return unjudged
    if a.info.id is not None and a.info.id == b.info.id:
        return Notice("same_run", f"both sides are run {a.info.id}. Name two different runs.")
    if a.info.read_from and a.info.read_from == b.info.read_from and a.trials.equals(b.trials):
        message = f"both sides are the same results, from {a.info.source}."
        return Notice("same_source", f"{message} Give two sources, under different names.")
    if not (shared := int(scores.shared.sum())):
        example = " and ".join(repr(item) for run in runs for item in run.trials["item"][:1])
        message = f"the versions have no item in common (ids look like {example})."
        return Notice("no_shared_items", f"{message} Name the id column with --column id=NAME.")
    if (differing := int(scores.expected_differs.sum())) > MAX_UNUSABLE_SHARE * shared:
        message = f"{count(differing, 'item')} of {shared:,} expect different answers in the two"
        fix = "Check that an id means the same item in both."
        return Notice("expected_differs", f"{message} versions. {fix}")
    if aliases := find_unlisted_aliases(scores.sides):
        return aliases
    if problem := _find_reading_problem(scores):
        fix = "" if scores.scale.is_preference else f" {suggest_fix(scores.sides, policy)}"
        return Notice(problem.code, f"{problem.message}.{fix}")
    return PairwiseTally.of(scores.b_compared).find_doubt() if scores.scale.is_preference else None


def find_unusable_run(side: RunScores, policy: Policy) -> Notice | None:
    """Say why one run's score, taken by itself, can pass no requirement; None if it can."""
    run, failed = side.run, int(side.failed.sum())
    if unjudged := _find_unfinished_judging(run):
        return unjudged
    if too_many_failed(failed, run.trials.height):
        calls = f"{failed:,} of {run.label}'s {count(run.trials.height, 'call')}"
        message = f"{calls} failed. The same command asks them again."
        if unscored := failed - int(side.call_failed.sum()):
            message = f"{calls} have no score, {unscored:,} of them because the scorer failed."
        return Notice("failed_calls_decide", message)
    if run.info.status == "running":
        unfinished = (notice for notice in run.info.notices if notice.code == "unfinished")
        return next(unfinished, Notice("unfinished", f"{run.label} is unfinished."))
    if run.info.status == "stopped_early":
        return Notice("stopped_early", describe_early_stop(run))
    if side.flagged(*BAD_EXPECTED).sum() > MAX_UNUSABLE_SHARE * run.trials.height:
        return Notice("unscorable", f"{_CANNOT_SCORE}. {suggest_fix([side], policy)}")
    if (share := side.share_flagged(*NO_ANSWER)) > MAX_UNUSABLE_SHARE:
        outputs = f"{percent(share)} of {run.label}'s outputs"
        problem = f"{outputs} are empty, refused, cut off or unreadable"
        return Notice("unreadable", f"{problem}. {suggest_fix([side], policy)}")
    return None


def _find_unfinished_judging(run: Run) -> Notice | None:
    return next((each for each in run.info.notices if each.code == "judging_unfinished"), None)


def describe_early_stop(run: Run) -> str:
    """Say that a run which stopped early has no score by itself."""
    made = f"{run.trials.height:,} of {run.info.planned_calls or 0:,} calls"
    return (
        f"Run {run.info.id} stopped early, after {made}, so it can only be compared, with"
        f" --against. {FINISH}"
    )


def list_warnings(scores: PairedScores, counts: Counts) -> Iterator[Notice]:
    """List what a reader should know of the data, though it does not overrule the verdict."""
    a, b = scores.sides
    yield from dict.fromkeys([*a.run.info.notices, *b.run.info.notices])
    unscorable = counts.unscorable if scores.scored.any() else 0
    for code, items, reason in (
        ("unpaired_items", counts.only_in_a, f"that only {a.run.label} has"),
        ("unpaired_items", counts.only_in_b, f"that only {b.run.label} has"),
        (
            "expected_differs",
            counts.expected_differs,
            "whose expected value differs between the versions",
        ),
        ("unscorable_items", unscorable, "that cannot be scored"),
    ):
        if items:
            yield Notice(code, f"Left out: {count(items, 'item')} {reason}.")
    spare = np.abs(a.groups.sizes - b.groups.sizes)[scores.shared].sum()
    if scores.scale.is_preference and spare:
        reason = "that the other version has no repeat to face"
        yield Notice("unmatched_repeats", f"Not judged: {count(int(spare), 'output')} {reason}.")
    garbled = b.share_flagged(Flag.UNREADABLE)
    if garbled > MAX_UNUSABLE_SHARE > a.share_flagged(Flag.UNREADABLE):
        yield Notice(
            "unreadable_answers",
            f"No answer could be read in {percent(garbled)} of {b.run.label}'s outputs, and they"
            " count as wrong. If its format changed on purpose, use --extract or --field.",
        )


def _find_reading_problem(scores: PairedScores) -> Notice | None:
    unscorable = scores.flagged(*BAD_EXPECTED) & scores.shared & ~scores.scored
    if unscorable.sum() > MAX_UNUSABLE_SHARE * scores.shared.sum():
        return Notice("unscorable", _CANNOT_SCORE)
    if not scores.scored.any():
        if scores.flagged(Flag.NO_EXPECTED).any():
            return Notice("no_expected", "there are no expected values to score against")
        return None
    # B alone giving no answers is a finding, and B is worse. A alone leaves nothing to go by.
    if (garbled := scores.a.share_flagged(Flag.UNREADABLE)) > MAX_UNUSABLE_SHARE:
        outputs = f"{percent(garbled)} of {scores.a.run.label}'s outputs"
        return Notice("unreadable", f"no answer could be read in {outputs}")
    if min(side.share_flagged(*NO_ANSWER) for side in scores.sides) > MAX_UNUSABLE_SHARE:
        message = "most outputs of both versions are empty, refused, cut off or unreadable"
        return Notice("unreadable", message)
    compared = [side.unit_means[scores.scored] for side in scores.sides]
    # Low graded scores may be right, as costs are. Those at the very worst count as failing.
    if max(np.mean(means > 0 if scores.scale.graded else means) for means in compared) < NEAR_ZERO:
        return Notice("near_zero", "both versions fail nearly every item")
    return None
