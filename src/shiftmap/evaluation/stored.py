"""Showing and comparing evaluations' runs from their stored scores, with no call to any model."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from shiftmap.comparison.analysis import compare_runs
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.evaluation.analysis.drift import DriftMethod
from shiftmap.evaluation.analysis.earlier import EarlierRuns
from shiftmap.evaluation.analysis.modes import Vectors
from shiftmap.evaluation.analysis.sample import build_samples
from shiftmap.evaluation.embedders import centroids_of
from shiftmap.evaluation.findings import NO_REGRESSION
from shiftmap.evaluation.lineage import BaselineRef, EvaluationIdentity, Lineage
from shiftmap.evaluation.result import EvaluationComparison, EvaluationComparisons
from shiftmap.evaluation.tracking import ALL_ASSERTIONS, Tracker
from shiftmap.report.evidence import stack_evidence
from shiftmap.report.report import Report
from shiftmap.report.result import Check, Status
from shiftmap.scorers.base import Scorer, as_scores
from shiftmap.scorers.catalog import scorer_defined_by
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.kinds.given import GivenScores
from shiftmap.store.evaluation_record import EvaluationRecord, ReferenceRuns
from shiftmap.store.evaluations import Evaluations
from shiftmap.store.store import Store, StoreLike, open_store

_AT_THE_TIME: dict[str, tuple[Status, str]] = {
    "regression": ("failed", "It was a regression"),
    "unusable": ("unusable", "It had no verdict"),
}


def show_evaluation(
    run: Run, store: Store, policy: Policy, against: BaselineRef | None = None
) -> Report:
    """Judge a stored run again: as it was at the time, unless `against` names another baseline."""
    tracker = _restore_tracker(run, store, policy, against)
    return tracker.report(tracker.assess(run), policy)


def compare_evaluations(runs: Sequence[Run], policy: Policy, store: StoreLike) -> Report | None:
    """Judge each run against the first, as its evaluation would.

    Gives None where an ordinary comparison is called for: the policy has labels or asks for other
    scores, a run has none, or one run is given twice.
    """
    distinct = {(run.info.id, run.info.created_at) for run in runs}
    is_plain = policy.rescores or policy.labels or len(distinct) < len(runs)
    if is_plain or not all(run.scores for run in runs):
        return None
    baseline, *candidates = runs
    wanted = set(map(str.casefold, policy.scorer))
    if not all(wanted.issubset(map(str.casefold, _list_assertions(run))) for run in runs):
        return None
    store, comparisons, evidence = open_store(store), [], []
    for candidate in candidates:
        if not wanted and all(_is_stored(run, store) for run in (baseline, candidate)):
            judged = store.load(candidate.info.id or 0)
            tracker = _restore_tracker(judged, store, policy, baseline.info.id)
        else:
            judged, tracker = candidate, _track_carried_scores(baseline, candidate, policy, wanted)
        assessment = tracker.assess(judged)
        scored = next(run for run in assessment.runs[1:] if run.info.id == baseline.info.id)
        items, make_evidence = compare_runs(
            _score_overall(scored, tracker.assertions, baseline.label),
            _score_overall(assessment.runs[0], tracker.assertions, candidate.label),
            policy.updated(scorer=None, gate=False, require=()),
        )
        comparisons.append(EvaluationComparison.combine(items, assessment.result))
        evidence.append(make_evidence)
    if len(comparisons) == 1:
        return Report(comparisons[0], evidence[0], policy)
    family = EvaluationComparisons.of(comparisons)
    return Report(family, lambda: stack_evidence([make() for make in evidence]), policy)


def _restore_tracker(
    run: Run, store: Store, policy: Policy, against: BaselineRef | None
) -> Tracker:
    evaluations = Evaluations(store, run.info.project)
    if (record := evaluations.load_record(run.info.id)) is None:
        message = f"run {run.info.id} ended before it was scored"
        raise Error(message, code="unfinished_run", fix="run the evaluation again")
    assertions = [
        scorer_defined_by(
            rule.definition,
            name=rule.name,
            threshold=rule.threshold,
            min_pass_rate=rule.min_pass_rate,
        )
        for rule in record.assertions
    ]
    names = frozenset(rule.name for rule in record.assertions)
    identity = EvaluationIdentity(
        record.name, record.named, record.prompts_digest, names, run.info.target
    )
    lineage = Lineage(evaluations, identity)
    earlier, recalled = _recall_earlier_runs(lineage, record, against)
    margin = record.margin if policy.margin is None else policy.margin_share
    margin_given = record.margin_given or policy.margin is not None
    return Tracker(
        assertions,
        DriftMethod(record.test, margin, record.seed, margin_given, record.simultaneous_intervals),
        earlier,
        lineage,
        ScoringContext(store, may_spend=False),
        accept=record.accepted and against is None,
        vectors=_recall_vectors(run, record, earlier),
        recalled=recalled,
    )


def _recall_earlier_runs(
    lineage: Lineage, record: EvaluationRecord, against: BaselineRef | None
) -> tuple[EarlierRuns | None, Check | None]:
    """Load the runs to judge by or, if one has been pruned, recall what the verdict was."""
    baseline, references = record.baseline_id, record.references
    needed = {baseline, *references.ids} if baseline else set()
    gone = needed - lineage.evaluations.find_stored(needed)
    if against is not None and (asked := lineage.find_baseline(against)):
        # The run's own verdict stands against its baseline, and so does a regression against any
        # run that it was found from. The two runs alone may be too few to show it.
        found_from = needed - set(references.recent) if record.outcome == "regression" else ()
        if gone or asked[0] not in (baseline, *found_from):
            return lineage.load_runs(asked[0], "named", ReferenceRuns()), None
    elif gone:
        status, words = _AT_THE_TIME.get(record.outcome, ("passed", "It was no regression"))
        reason = f"{words} at the time. Run {min(gone)}, which that rests on, has been pruned."
        return None, Check(name=NO_REGRESSION, status=status, reason=reason)
    if baseline and record.baseline_chosen:
        return lineage.load_runs(baseline, record.baseline_chosen, references), None
    return None, None


def _recall_vectors(
    run: Run, record: EvaluationRecord, earlier: EarlierRuns | None
) -> Vectors | None:
    """Give the stored centroids, if both runs have them from one embedder."""
    if earlier is None:
        return centroids_of(run, record) or None
    if earlier.record is None or earlier.record.embedder != record.embedder:
        return None
    return centroids_of(earlier.baseline, earlier.record) | centroids_of(run, record) or None


def _is_stored(run: Run, store: Store) -> bool:
    """Tell whether this store judged this very run. Another store may use the same id."""
    stored = store.find(run_id=run.info.id) if run.info.id else []
    if [info.created_at for info in stored] != [run.info.created_at]:
        return False
    return Evaluations(store, run.info.project).load_record(run.info.id) is not None


def _list_assertions(run: Run) -> list[str]:
    return [name for name in run.scores if not name.startswith(ALL_ASSERTIONS)]


def _track_carried_scores(
    baseline: Run, candidate: Run, policy: Policy, wanted: set[str]
) -> Tracker:
    """Set up to judge two runs by the scores they carry, with no store or least pass rate."""
    assertions = []
    for name in _list_assertions(candidate):
        if not wanted or name.casefold() in wanted:
            scores = pl.concat(
                run.scores[name] for run in (baseline, candidate) if name in run.scores
            )
            # A run does not carry its thresholds, but its lowest passing score stands for one.
            threshold = scores.select(pl.col("value").filter("passed").min()).item()
            assertions.append(
                GivenScores(type="score", name=name, threshold=threshold, min_pass_rate=0)
            )
    method = DriftMethod("energy", policy.margin_share, policy.seed, policy.margin is not None)
    return Tracker(assertions, method, EarlierRuns([baseline]))


def _score_overall(run: Run, assertions: Sequence[Scorer], label: str) -> Run:
    """Give the run one score: whether each output passes every assertion."""
    (sample,) = build_samples([run], assertions)
    values = pl.Series(sample.passes_all(), nan_to_null=True)
    scores = as_scores(values).with_columns(passed=values == 1)
    info = replace(run.info, label=label, scorer=ALL_ASSERTIONS)
    return replace(run, info=info, scores={ALL_ASSERTIONS: scores})
