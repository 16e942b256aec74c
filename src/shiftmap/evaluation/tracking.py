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
from shiftmap.evaluation.spec import Judging, digest_of, name_of
from shiftmap.report.report import Report
from shiftmap.report.result import Check
from shiftmap.report.wording import excerpt
from shiftmap.scorers.assertions import Assertion, scores_of
from shiftmap.scorers.measures import Measure, measured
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
    measures: Sequence[Measure]
    method: Method
    earlier: Earlier
    evaluations: Evaluations | None  # None: nothing is read or kept
    accept: bool = False
    embedder: Embedder | None = None
    vectors: Vectors | None = field(default=None, repr=False)  # in place of an embedder
    recalled: Check | None = None  # in place of a baseline that has been pruned

    async def assess(self, run: Run) -> "Judged":
        stored = [run, *self.earlier.runs]
        aligned = [run, *(with_current_ids(it, run.trials) for it in self.earlier.runs)]
        known = [self._known(it) for it in stored]
        scored, notices = await measured(aligned, known, self.measures, self.evaluations)
        vectors = self.vectors
        if self.embedder:
            try:
                vectors = await self._embedded(scored[:2], self.embedder)
            except Exception as cause:  # the answers are paid for, and modes decide nothing
                said = excerpt(redact(str(cause)), 200)
                notices.append(
                    Notice("embedder_failed", f"Modes are by wording, as embedding failed: {said}")
                )
        notices += self._naming_hint(run)
        current, *others = scored
        current = current.with_notices(*notices)
        assertions = [measure.assertion for measure in self.measures]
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
        self, current: Run, others: Sequence[Run], assertions: Sequence[Assertion]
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
                own.assertion.threshold,
                it.min_pass_rate,
                it.pass_rate,
                it.mean,
            )
            for it, own in zip(result.assertions, self.measures, strict=True)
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

    def _known(self, run: Run) -> dict[str, pl.DataFrame]:
        """Its scores by the same scorers, under whatever name they were stored."""
        wanted = [it for it in self.measures if not it.assertion.is_built_in and it.reusable]
        if not (self.evaluations and run.info.id and wanted):
            return dict(run.scores)
        store = self.evaluations.store
        scorers = store.scorers(run.info.id)
        found = {}
        for it in wanted:
            name = it.assertion.name
            # A function's stored scores may rest on expected values that have changed since.
            if (
                it.scoring
                and it.assertion.type == "function"
                and run.has("expected")
                and run.trials["expected"].count()
            ):
                continue
            same = [own for own in scorers if own.definition == it.definition]
            same += [
                own for own in scorers if it.assertion.type == "score" and own == ScorerKey(name)
            ]
            if same:
                found[name] = store.scores(run, same[0])
        return found

    async def _embedded(self, runs: Sequence[Run], embedder: Embedder) -> Vectors:
        """The baseline's outputs stand at their modes' stored centroids, and cost nothing again."""
        record = self.earlier.record
        known = centroids(runs[-1], record) if record and record.embedder == embedder.name else {}
        texts = [it for run in runs for it in run.trials["output"].drop_nulls() if it not in known]
        vectors = known | await embedder.embed(list(dict.fromkeys(texts)))
        if len(set(map(len, vectors.values()))) > 1:
            return await embedder.embed(list(vectors))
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
        """The earlier runs' that cost something, this run's, and last this run's overall."""
        (run, *earlier), (own, *rescored) = judged.stored, judged.scored
        found = [
            (it, measure.scorer, scored.scores[measure.assertion.name])
            for it, scored in zip(earlier, rescored, strict=True)
            for measure in self.measures
            if measure.scoring
        ]
        for measure in self.measures:
            passed = pl.col("value") >= measure.assertion.pass_mark - ROUNDING
            found.append(
                (
                    run,
                    measure.scorer,
                    own.scores[measure.assertion.name].with_columns(passed=passed),
                )
            )
        passes = pl.DataFrame(
            [it["passed"].alias(str(at)) for at, (_, _, it) in enumerate(found[-len(assertions) :])]
        )
        overall = passes.select(pl.all_horizontal(pl.all())).to_series()
        # Named for its rules, so that `compare` never takes two different ones for the same.
        rules = digest_of([f"{it.definition} {it.threshold}" for it in assertions])
        scorer = ScorerKey(f"{ALL_ASSERTIONS} ({rules[:8]})")
        return [*found, (run, scorer, scores_of(overall).with_columns(passed=overall))]


@dataclass(frozen=True, eq=False)
class Judged:
    assessment: Assessment
    stored: Sequence[Run]  # this run, then `Earlier.runs`
    scored: Sequence[Run]  # the same, with today's ids and scores
    references: ReferenceRuns  # those that the verdict rests on
    embedded: bool


def identity_of(
    spec: Judging, assertions: Sequence[Assertion], trials: pl.DataFrame, target: str | None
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
