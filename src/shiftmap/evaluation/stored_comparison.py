"""Comparing runs of evaluations, by the test that the evaluations themselves use."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from shiftmap.comparison.analysis import compare_runs
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.evaluation.analysis.drift import Method
from shiftmap.evaluation.analysis.sample import Rules, samples_of
from shiftmap.evaluation.lineage import Identity
from shiftmap.evaluation.sections.comparison import EvaluationComparison, EvaluationComparisons
from shiftmap.evaluation.stored import judge_stored
from shiftmap.evaluation.tracking import ALL_ASSERTIONS, Earlier, Judged, Tracker
from shiftmap.report.evidence import stacked
from shiftmap.report.report import Report
from shiftmap.scorers.base import Scorer, as_scores
from shiftmap.scorers.kinds.given import GivenScores
from shiftmap.store.evaluations import Evaluations
from shiftmap.store.store import Store, StoreLike, open_store


def compare_evaluations(runs: Sequence[Run], policy: Policy, store: StoreLike) -> Report | None:
    """Judge each run against the first, as its evaluation would.

    Gives None where an ordinary comparison is called for: the policy asks for other scores, a
    run has none, or one run is given twice.
    """
    distinct = {(run.info.id, run.info.created_at) for run in runs}
    if policy.rescores or len(distinct) < len(runs) or not all(run.scores for run in runs):
        return None
    baseline, *candidates = runs
    wanted = policy.scorer and policy.scorer.casefold()
    if wanted and not all(wanted in map(str.casefold, _list_assertions(run)) for run in runs):
        return None
    store, comparisons, evidence = open_store(store), [], []
    for candidate in candidates:
        if not wanted and all(_is_stored(run, store) for run in (baseline, candidate)):
            stored = store.load(candidate.info.id or 0)
            tracker, judged = judge_stored(stored, store, policy, baseline.info.id)
        else:
            tracker, judged = _judge_by_own_scores(baseline, candidate, policy, wanted)
        assertions = tracker.assertions
        scored = next(run for run in judged.scored[1:] if run.info.id == baseline.info.id)
        items, make_evidence = compare_runs(
            _score_overall(scored, assertions, baseline.label),
            _score_overall(judged.scored[0], assertions, candidate.label),
            policy.updated(scorer=None, gate=False, require=()),
        )
        comparisons.append(EvaluationComparison.combine(items, judged.assessment.result))
        evidence.append(make_evidence)
    if len(comparisons) == 1:
        return Report(comparisons[0], evidence[0], policy)
    family = EvaluationComparisons.of(comparisons)
    return Report(family, lambda: stacked([make() for make in evidence]), policy)


def _is_stored(run: Run, store: Store) -> bool:
    """Tell whether this store judged this very run. Another store may use the same id."""
    found = store.find(run_id=run.info.id) if run.info.id else []
    if [info.created_at for info in found] != [run.info.created_at]:
        return False
    return Evaluations(store, run.info.project).record(run.info.id) is not None


def _list_assertions(run: Run) -> list[str]:
    return [name for name in run.scores if not name.startswith(ALL_ASSERTIONS)]


def _judge_by_own_scores(
    baseline: Run, candidate: Run, policy: Policy, wanted: str | None
) -> tuple[Tracker, Judged]:
    """Judge two runs by the scores that they carry, with no store and no least pass rate."""
    assertions = []
    for name in _list_assertions(candidate):
        if wanted in (None, name.casefold()):
            scores = pl.concat(
                run.scores[name] for run in (baseline, candidate) if name in run.scores
            )
            # A run does not carry its thresholds, but its lowest passing score stands for one.
            threshold = scores.select(pl.col("value").filter("passed").min()).item()
            assertions.append(
                GivenScores(type="score", name=name, threshold=threshold, min_pass_rate=0)
            )
    names = frozenset(assertion.name for assertion in assertions)
    tracker = Tracker(
        Identity(candidate.info.source or "", True, "", names, candidate.info.target),
        assertions,
        Method("energy", policy.margin_share, policy.seed, policy.margin is not None),
        Earlier([baseline]),
        None,
    )
    return tracker, tracker.assess(candidate)


def _score_overall(run: Run, assertions: Sequence[Scorer], label: str) -> Run:
    """Give the run one score: whether each output passes every assertion."""
    (sample,) = samples_of([run], Rules.of(assertions, [run]))
    values = pl.Series(sample.passes_all(), nan_to_null=True)
    scores = as_scores(values).with_columns(passed=values == 1)
    info = replace(run.info, label=label, scorer=ALL_ASSERTIONS)
    return replace(run, info=info, scores={ALL_ASSERTIONS: scores})
