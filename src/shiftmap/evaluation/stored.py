"""A stored evaluation's report again, from stored scores: no model or function is called."""

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.evaluation.analysis.drift import Method
from shiftmap.evaluation.analysis.modes import Vectors
from shiftmap.evaluation.lineage import Against, Identity, Lineage, find_lineage
from shiftmap.evaluation.sections.result import NO_REGRESSION
from shiftmap.evaluation.tracking import Earlier, Judged, Tracker, centroids, load_earlier
from shiftmap.report.report import Report
from shiftmap.report.result import Check, Status
from shiftmap.scorers.catalog import scorer_defined_by
from shiftmap.scorers.context import ScoringContext
from shiftmap.store.evaluations import Evaluations, Record
from shiftmap.store.store import Store

_AT_THE_TIME: dict[str, tuple[Status, str]] = {
    "regression": ("failed", "It was a regression"),
    "unusable": ("unusable", "It had no verdict"),
}


def show_evaluation(
    run: Run, store: Store, policy: Policy, against: Against | None = None
) -> Report:
    tracker, judged = judge_stored(run, store, policy, against)
    return tracker.report(judged, policy)


def judge_stored(
    run: Run, store: Store, policy: Policy, against: Against | None = None
) -> tuple[Tracker, Judged]:
    """Judge a stored run again: as it was at the time, unless `against` names another baseline."""
    evaluations = Evaluations(store, run.info.project)
    if (record := evaluations.record(run.info.id)) is None:
        message = f"run {run.info.id} ended before it was scored"
        raise Error(message, code="unfinished_run", fix="run the evaluation again")
    assertions = [
        scorer_defined_by(
            kept.definition,
            name=kept.name,
            threshold=kept.threshold,
            min_pass_rate=kept.min_pass_rate,
        )
        for kept in record.assertions
    ]
    names = frozenset(it.name for it in record.assertions)
    identity = Identity(record.name, record.named, record.prompts_digest, names, run.info.target)

    lineage = recalled = None
    if record.baseline_id and record.baseline_chosen:
        lineage = Lineage(record.baseline_id, record.baseline_chosen, record.references)
    needed = {lineage.baseline, *record.references.ids} if lineage else set()
    gone = needed - evaluations.find_stored(needed)
    if against is not None and (asked := find_lineage(evaluations, identity, against)):
        # The run's own verdict stands against its baseline, and so does a regression against any
        # run that it was found from. The two runs alone may be too few to show it.
        found_from = (
            needed - set(record.references.recent) if record.outcome == "regression" else ()
        )
        if gone or asked.baseline not in (record.baseline_id, *found_from):
            lineage = Lineage(asked.baseline, "named")
    elif gone:
        status, words = _AT_THE_TIME.get(record.outcome, ("passed", "It was no regression"))
        reason = f"{words} at the time. Run {min(gone)}, which that rests on, has been pruned."
        lineage, recalled = None, Check(name=NO_REGRESSION, status=status, reason=reason)
    earlier = load_earlier(evaluations, lineage)
    margin = record.margin if policy.margin is None else policy.margin_share
    margin_given = record.margin_given or policy.margin is not None
    tracker = Tracker(
        identity,
        assertions,
        Method(record.test, margin, record.seed, margin_given, record.simultaneous_intervals),
        earlier,
        evaluations,
        ScoringContext(store, may_spend=False),
        accept=record.accepted and against is None,
        vectors=_stored_vectors(run, record, earlier),
        recalled=recalled,
    )
    return tracker, tracker.assess(run)


def _stored_vectors(run: Run, record: Record, earlier: Earlier) -> Vectors | None:
    """None unless both runs have centroids, from one embedder."""
    if not earlier.runs:
        return centroids(run, record) or None
    if earlier.record is None or earlier.record.embedder != record.embedder:
        return None
    return centroids(earlier.runs[0], earlier.record) | centroids(run, record) or None
