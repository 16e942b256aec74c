"""From an evaluation's outputs to its report: score them and their baseline, judge, and keep."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import polars as pl

from shiftmap.core.options import Policy
from shiftmap.core.run import Notice, Run, ScorerKey
from shiftmap.evaluation.analysis.assessment import Assessment, assess
from shiftmap.evaluation.analysis.drift import DriftMethod
from shiftmap.evaluation.analysis.earlier import EarlierRuns, align_prompts, have_similar_prompts
from shiftmap.evaluation.analysis.modes import Vectors
from shiftmap.evaluation.analysis.sample import ROUNDING
from shiftmap.evaluation.embedders import embed_outputs
from shiftmap.evaluation.lineage import Lineage
from shiftmap.evaluation.sections.words import quote
from shiftmap.evaluation.spec import digest_of
from shiftmap.evaluation.trends import load_trend_points
from shiftmap.report.report import Report
from shiftmap.report.result import Check
from shiftmap.report.wording import excerpt
from shiftmap.scorers.base import Scorer, as_scores
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.embedding.embedders import Embedder
from shiftmap.scorers.reading import AnswerScorer
from shiftmap.scorers.score_runs import score_runs
from shiftmap.store.evaluation_record import EvaluationRecord, StoredAssertion, StoredMode
from shiftmap.store.evaluations import pin_name_of
from shiftmap.targets.redact import redact

ALL_ASSERTIONS = "all assertions"  # how the name of a run's overall score starts
_TREND_POINTS = 20


@dataclass(frozen=True, eq=False)
class Tracker:
    """Judges a run of one evaluation against the earlier runs, and adds it to their history."""

    assertions: Sequence[Scorer]
    method: DriftMethod
    earlier: EarlierRuns | None  # as they are stored
    lineage: Lineage | None = None  # without one, nothing is read or kept
    context: ScoringContext = field(default_factory=ScoringContext)
    accept: bool = False
    embedder: Embedder | None = None
    vectors: Vectors | None = field(default=None, repr=False)  # in place of an embedder
    recalled: Check | None = None  # in place of a baseline that has been pruned

    def assess(self, run: Run) -> Assessment:
        """Score this run and the earlier ones by today's assertions, and judge it."""
        earlier, vectors = self.earlier, self.vectors
        aligned = [align_prompts(other, run.trials) for other in earlier.runs] if earlier else []
        current, *others = self._score([run, *aligned])
        notices = [
            Notice("scorer_failed", f"Scoring {quote(name)} failed: {excerpt(redact(why), 200)}")
            for name, why in self.context.problems.items()
        ]
        if self.embedder:
            try:
                vectors = embed_outputs(self.embedder, run, earlier, self.context)
            except Exception as cause:  # the answers are paid for, and modes decide nothing
                why = excerpt(redact(str(cause)), 200)
                message = f"Modes are by wording, as embedding failed: {why}"
                notices.append(Notice("embedder_failed", message))
        return assess(
            current.with_notices(*notices, *self._warn_of_other_prompts(run)),
            self.assertions,
            earlier and replace(earlier, runs=others),
            self.method,
            vectors=vectors,
            accept=self.accept,
            recalled=self.recalled,
        )

    def keep(self, assessment: Assessment) -> None:
        """Store the verdict and the scores, once the run has ended and so can be pinned."""
        assert self.lineage is not None
        evaluations, identity = self.lineage.evaluations, self.lineage.identity
        result, earlier, run_id = assessment.result, self.earlier, assessment.result.run_id or 0
        assertions = [
            StoredAssertion(
                rule.name,
                rule.definition,
                rule.threshold,
                part.min_pass_rate,
                part.pass_rate,
                part.mean,
            )
            for rule, part in zip(self.assertions, result.assertions, strict=True)
        ]
        members, centroids = assessment.grouping.members[0], assessment.grouping.centroids
        modes = [
            StoredMode(mode.label, mode.example, mode.share, mode.mean_score, trials, centroid)
            for number, (mode, centroid) in enumerate(zip(result.uq.modes, centroids, strict=True))
            if (trials := (members == number).nonzero()[0].tolist())
        ]
        record = EvaluationRecord(
            identity.name,
            identity.named,
            identity.prompts_digest,
            assessment.outcome,
            assertions,
            accepted=result.accepted,
            baseline_id=earlier.baseline.info.id if earlier else None,
            baseline_chosen=earlier.chosen if earlier else None,
            references=assessment.references,
            next_references=assessment.next_references,
            **vars(self.method),
            embedder=self.embedder.name
            if self.embedder and result.uq.grouped_by == "embedding"
            else None,
            modes=modes,
        )
        evaluations.keep(run_id, record, self._list_scores(*assessment.runs))
        scorer_failed = any(warning.code == "scorer_failed" for warning in result.warnings)
        if result.status == "unusable" and scorer_failed:
            evaluations.reopen(run_id)  # the answers are sound, and paid for
        if result.accepted:
            evaluations.store.pin(run_id, pin_name_of(identity.name))

    def report(self, assessment: Assessment, policy: Policy) -> Report:
        result = assessment.result
        if self.lineage:
            evaluations, name = self.lineage.evaluations, self.lineage.identity.name
            trend = load_trend_points(evaluations, name, _TREND_POINTS, result.run_id)
            result = result.model_copy(update={"trend": trend})
        return Report(result, assessment.build_evidence, policy)

    def _score(self, runs: Sequence[Run]) -> list[Run]:
        """Score this run and the earlier ones, which are held to today's expected values."""
        has_expected = any(run.has("expected") and run.trials["expected"].count() for run in runs)
        # Stored scores may rest on expected values that have changed since.
        scorers = [
            scorer.without_reuse() if has_expected and isinstance(scorer, AnswerScorer) else scorer
            for scorer in self.assertions
        ]
        self.context.values_only = True
        scored = score_runs(runs, scorers, self.context)
        return [replace(run, scores=new.scores) for run, new in zip(runs, scored, strict=True)]

    def _warn_of_other_prompts(self, run: Run) -> list[Notice]:
        """Warn when an evaluation with no name may have met another one's baseline."""
        earlier, identity = self.earlier, self.lineage.identity if self.lineage else None
        if (
            not (identity and earlier and earlier.record)
            or identity.named
            or earlier.chosen == "named"
        ):
            return []
        message = "The baseline has other prompts. If it is another evaluation, give each a name."
        same = earlier.record.prompts_digest == identity.prompts_digest
        return (
            []
            if same or have_similar_prompts(earlier.baseline, run)
            else [Notice("unnamed", message)]
        )

    def _list_scores(self, run: Run, *rescored: Run) -> list[tuple[Run, ScorerKey, pl.DataFrame]]:
        """List the scores to store: earlier runs' paid ones, this run's, and last its overall."""
        scores, passes = [], {}
        for rule in self.assertions:
            if self.earlier and not rule.is_free and rule.type != "score":
                scores += [
                    (stored, ScorerKey(rule.name, rule.definition), scored.scores[rule.name])
                    for stored, scored in zip(self.earlier.runs, rescored, strict=True)
                ]
            passed = passes[rule.name] = run.scores[rule.name]["value"] >= rule.pass_mark - ROUNDING
            frame = run.scores[rule.name].with_columns(passed=passed)
            scores.append((run, ScorerKey(rule.name, rule.definition), frame))
        overall = reduce(operator.and_, passes.values())
        # Named for its rules, so that `compare` never takes two different ones for the same.
        rules = digest_of([f"{rule.definition} {rule.threshold}" for rule in self.assertions])
        scorer = ScorerKey(f"{ALL_ASSERTIONS} ({rules[:8]})")
        return [*scores, (run, scorer, as_scores(overall))]
