"""From an evaluation's outputs to its report: score them and their baseline, judge, and keep."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from shiftmap.core.options import Policy
from shiftmap.core.references import ReferenceRuns
from shiftmap.core.run import Notice, Run, ScorerKey
from shiftmap.evaluation.analysis.assessment import Assessment, assess
from shiftmap.evaluation.analysis.baseline import Past
from shiftmap.evaluation.analysis.drift import Method
from shiftmap.evaluation.analysis.modes import Vectors
from shiftmap.evaluation.analysis.prompts import resemble, with_current_ids
from shiftmap.evaluation.analysis.sample import ROUNDING, Rules, have_same_scores, samples_of
from shiftmap.evaluation.embedders import Embedder
from shiftmap.evaluation.lineage import Identity, Lineage
from shiftmap.evaluation.sections.result import Chosen
from shiftmap.evaluation.sections.words import quoted
from shiftmap.evaluation.spec import Judging, digest_of, name_of
from shiftmap.report.report import Report
from shiftmap.report.result import Check
from shiftmap.report.wording import excerpt
from shiftmap.scorers.base import Scorer, as_scores
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.reading import AnswerScorer
from shiftmap.scorers.score_runs import score_runs
from shiftmap.store.evaluations import Evaluations, Record, StoredAssertion, StoredMode, pin_name
from shiftmap.targets.redact import redact

TREND_POINTS = 20
ALL_ASSERTIONS = "all assertions"  # how the name of a run's overall score starts


@dataclass(frozen=True, eq=False)
class Earlier:
    """The runs of a `Lineage`, each once and as stored, the baseline first."""

    runs: Sequence[Run] = ()
    chosen: Chosen = "named"
    references: ReferenceRuns = field(default_factory=ReferenceRuns)
    record: Record | None = None  # the baseline's
    last_regressed: bool = False
    recent_before_last: Sequence[int] | None = None


@dataclass(frozen=True, eq=False)
class Tracker:
    identity: Identity
    assertions: Sequence[Scorer]
    method: Method
    earlier: Earlier
    evaluations: Evaluations | None  # None: nothing is read or kept
    context: ScoringContext = field(default_factory=ScoringContext)
    accept: bool = False
    embedder: Embedder | None = None
    vectors: Vectors | None = field(default=None, repr=False)  # in place of an embedder
    recalled: Check | None = None  # in place of a baseline that has been pruned

    def assess(self, run: Run) -> "Judged":
        stored = [run, *self.earlier.runs]
        aligned = [run, *(with_current_ids(it, run.trials) for it in self.earlier.runs)]
        scored = self._score(aligned)
        notices = [
            Notice("scorer_failed", f"Scoring {quoted(name)} failed: {excerpt(redact(why), 200)}")
            for name, why in self.context.problems.items()
        ]
        vectors = self.vectors
        if self.embedder:
            try:
                vectors = self._embedded(scored[:2], self.embedder)
            except Exception as cause:  # the answers are paid for, and modes decide nothing
                said = excerpt(redact(str(cause)), 200)
                notices.append(
                    Notice("embedder_failed", f"Modes are by wording, as embedding failed: {said}")
                )
        notices += self._naming_hint(run)
        current, *others = scored
        current = current.with_notices(*notices)
        assertions = self.assertions
        past = self._build_past(current, others, assertions) if others else None
        found = assess(
            current,
            assertions,
            past,
            self.method,
            vectors=vectors,
            accept=self.accept,
            recalled=self.recalled,
        )
        references = past.references if past else ReferenceRuns()
        return Judged(found, stored, scored, references, embedded=vectors is not None)

    def _build_past(
        self, current: Run, others: Sequence[Run], assertions: Sequence[Scorer]
    ) -> Past:
        earlier, record = self.earlier, self.earlier.record
        past = Past(
            others[0],
            earlier.chosen,
            [assertion.name for assertion in record.assertions] if record else [],
            others[1:],
            earlier.references,
            earlier.last_regressed,
            baseline_passed=bool(record and record.outcome == "passed"),
        )
        if earlier.recent_before_last is not None:
            # The last run's scores over again are no new evidence, and must get its result.
            both = [current, past.find_run(earlier.references.recent[-1])]
            if have_same_scores(*samples_of(both, Rules.of(assertions, both))):
                references = replace(earlier.references, recent=earlier.recent_before_last)
                return replace(past, references=references, last_regressed=False)
        return past

    def keep(self, judged: "Judged") -> None:
        """Once the run has ended: only a finished one can be pinned."""
        assert self.evaluations is not None
        result, run = judged.assessment.result, judged.stored[0]
        assertions = [
            StoredAssertion(
                it.name,
                own.definition,
                own.threshold,
                it.min_pass_rate,
                it.pass_rate,
                it.mean,
            )
            for it, own in zip(result.assertions, self.assertions, strict=True)
        ]
        grouping = judged.assessment.grouping
        modes = [
            StoredMode(it.label, it.example, it.share, it.mean_score, trials.tolist(), centroid)
            for number, (it, centroid) in enumerate(
                zip(result.uq.modes, grouping.centroids, strict=True)
            )
            if (trials := (grouping.members[0] == number).nonzero()[0]).size
        ]
        ids = [it.info.id or 0 for it in self.earlier.runs]
        record = Record(
            self.identity.name,
            self.identity.named,
            self.identity.prompts_digest,
            judged.assessment.outcome,
            assertions,
            accepted=result.accepted,
            baseline_id=ids[0] if ids else None,
            baseline_chosen=self.earlier.chosen if ids else None,
            references=judged.references,
            next_references=judged.assessment.next_references,
            **vars(self.method),
            embedder=self.embedder.name if self.embedder and judged.embedded else None,
            modes=modes,
        )
        self.evaluations.keep(run.info.id or 0, record, self._scores(judged, assertions))
        if result.status == "unusable" and any(
            it.code == "scorer_failed" for it in result.warnings
        ):
            self.evaluations.reopen(run.info.id or 0)  # the answers are sound, and paid for
        if result.accepted:
            self.evaluations.store.pin(run.info.id or 0, pin_name(self.identity.name))

    def report(self, judged: "Judged", policy: Policy) -> Report:
        result = judged.assessment.result
        if self.evaluations:
            trend = self.evaluations.points(self.identity.name, TREND_POINTS, result.run_id)
            result = result.model_copy(update={"trend": trend})
        return Report(result, judged.assessment.evidence, policy)

    def _score(self, runs: Sequence[Run]) -> list[Run]:
        """Score this run and the earlier ones, which are held to today's expected values."""
        has_expected = any(run.has("expected") and run.trials["expected"].count() for run in runs)
        # Stored scores may rest on expected values that have changed since.
        scorers = [
            scorer.without_reuse() if has_expected and isinstance(scorer, AnswerScorer) else scorer
            for scorer in self.assertions
        ]
        costly = [scorer.name for scorer in scorers if not scorer.is_free]
        return [
            replace(
                run,
                info=stored.info,
                scores={
                    **run.scores,
                    **{name: as_scores(run.scores[name]["value"]) for name in costly},
                },
            )
            for run, stored in zip(score_runs(runs, scorers, self.context), runs, strict=True)
        ]

    def _embedded(self, runs: Sequence[Run], embedder: Embedder) -> Vectors:
        """The baseline's outputs stand at their modes' stored centroids, and cost nothing again."""
        record = self.earlier.record
        known = centroids(runs[-1], record) if record and record.embedder == embedder.name else {}
        texts = [it for run in runs for it in run.trials["output"].drop_nulls() if it not in known]
        vectors = known | embedder.embed(list(dict.fromkeys(texts)), self.context)
        if len(set(map(len, vectors.values()))) > 1:
            return embedder.embed(list(vectors), self.context)
        return vectors

    def _naming_hint(self, run: Run) -> list[Notice]:
        record = self.earlier.record
        if self.identity.named or self.earlier.chosen == "named" or not record:
            return []
        message = "The baseline has other prompts. If it is another evaluation, give each a name."
        same = record.prompts_digest == self.identity.prompts_digest
        return [] if same or resemble(self.earlier.runs[0], run) else [Notice("unnamed", message)]

    def _scores(
        self, judged: "Judged", assertions: Sequence[StoredAssertion]
    ) -> list[tuple[Run, ScorerKey, pl.DataFrame]]:
        """List the scores to store: earlier runs' paid ones, this run's, and last its overall."""
        (run, *earlier), (own, *rescored) = judged.stored, judged.scored
        found = [
            (it, ScorerKey(assertion.name, assertion.definition), scored.scores[assertion.name])
            for it, scored in zip(earlier, rescored, strict=True)
            for assertion in self.assertions
            if not assertion.is_free and assertion.type != "score"
        ]
        for assertion in self.assertions:
            passed = pl.col("value") >= assertion.pass_mark - ROUNDING
            found.append(
                (
                    run,
                    ScorerKey(assertion.name, assertion.definition),
                    own.scores[assertion.name].with_columns(passed=passed),
                )
            )
        passes = pl.DataFrame(
            [it["passed"].alias(str(at)) for at, (_, _, it) in enumerate(found[-len(assertions) :])]
        )
        overall = passes.select(pl.all_horizontal(pl.all())).to_series()
        # Named for its rules, so that `compare` never takes two different ones for the same.
        rules = digest_of([f"{it.definition} {it.threshold}" for it in assertions])
        scorer = ScorerKey(f"{ALL_ASSERTIONS} ({rules[:8]})")
        return [*found, (run, scorer, as_scores(overall).with_columns(passed=overall))]


@dataclass(frozen=True, eq=False)
class Judged:
    assessment: Assessment
    stored: Sequence[Run]  # this run, then `Earlier.runs`
    scored: Sequence[Run]  # the same, with today's ids and scores
    references: ReferenceRuns  # those that the verdict rests on
    embedded: bool


def identity_of(
    spec: Judging, assertions: Sequence[Scorer], trials: pl.DataFrame, target: str | None
) -> Identity:
    prompts = digest_of(trials["input"].fill_null(trials["item"]).unique().to_list())
    names = frozenset(it.name for it in assertions)
    return Identity(name_of(spec.name, assertions), spec.name is not None, prompts, names, target)


def method_of(spec: Judging, policy: Policy) -> Method:
    margin = policy if policy.margin is not None else policy.updated(margin=spec.margin)
    return Method(spec.test, margin.margin_share, policy.seed, margin.margin is not None)


def load_earlier(evaluations: Evaluations, lineage: Lineage | None) -> Earlier:
    if lineage is None:
        return Earlier()
    references, before_last = lineage.references, lineage.recent_before_last
    ids = dict.fromkeys([lineage.baseline, *references.ids, *(before_last or ())])
    runs = [evaluations.store.load(run_id, scored=False) for run_id in ids]
    last = evaluations.record(references.recent[-1]) if references.recent else None
    regressed = bool(last and (last.outcome, last.baseline_id) == ("regression", lineage.baseline))
    record = evaluations.record(lineage.baseline)
    return Earlier(runs, lineage.chosen, references, record, regressed, before_last)


def centroids(run: Run, record: Record) -> dict[str, Sequence[float]]:
    outputs = run.trials["output"]
    return {outputs[at]: it.centroid for it in record.modes if it.centroid for at in it.trials}
