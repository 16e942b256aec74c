"""What the store knows of a dataset's items: the baseline's runs, and other versions'."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from operator import add

import numpy as np
import polars as pl

from shiftmap.comparison.early_stop.planning import AnswerSums, StoredAnswers
from shiftmap.comparison.findings import Scale
from shiftmap.comparison.groups import UnitClusters
from shiftmap.comparison.paired_scores import PairedScores, UnitScores, scores_of
from shiftmap.comparison.readings.lenient import count_flagged
from shiftmap.comparison.scale import find_scale
from shiftmap.core.data_quality import MAX_FAILED_SHARE_TO_POOL, too_many_failed
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Provenance, Run
from shiftmap.core.schema import Flag
from shiftmap.readers.pairing import align_runs
from shiftmap.scorers.base import Scorer
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.metric import key_in_store
from shiftmap.scorers.score_runs import score_runs
from shiftmap.store.store import Store

# More would cost more to load and score than they add.
MOST_BASELINE_RUNS = 5
MOST_OTHER_RUNS = 8
_RECENT_RUNS = 500


def bounded_scale(values: pl.Series, policy: Policy) -> Scale:
    """Find the scores' range, or raise if it is only inferred: the next score might pass it."""
    scale = find_scale([values], policy)
    if scale.inferred and (scale.low, scale.high) != (0, 1):
        raise Error(
            "--stop-early needs the range of scores that are not from 0 to 1",
            code="invalid_option",
            found=f"scores from {values.min():g} to {values.max():g}",  # type: ignore[str-bytes-safe]
            fix="give it with --scale LOW:HIGH, or as the `scale` of its metric",
        )
    return scale


@dataclass(frozen=True, eq=False)
class Archive:
    """Stored runs, read as answers to the items of `planned`, all under one scorer."""

    planned: Run
    store: Store
    policy: Policy
    metric: Scorer
    context: ScoringContext

    def score(self, run: Run) -> Run:
        return score_runs([run], [self.metric], self.context)[0]

    def past(
        self, baseline: Run | None, project: str | None, before: int | None = None
    ) -> tuple[StoredAnswers, int]:
        """Gather what earlier runs answered, and count the baseline's runs among them.

        A resumed run goes by those made `before` it.
        """
        recent = self.store.find(
            project=project or "", status="finished", before=before, limit=_RECENT_RUNS
        )
        own = [baseline, *self._repeats_of(baseline)] if baseline else []
        sources = {self.planned.info.source, *(run.info.source for run in own)}
        used = {run.info.id for run in own}
        others = [
            info
            for info in recent
            if info.kind in ("dataset", "imported")
            and info.source in sources
            and info.id not in used
            and not (baseline and _same_version(info, baseline.info))
        ]
        versions: dict[object, list[AnswerSums]] = {}
        for run in self._scored(others[:MOST_OTHER_RUNS]):
            try:
                answers = self.answers(run)
            except Error:  # other items, or scores on another scale
                continue
            version = run.info.fingerprint or run.info.id
            versions.setdefault(version, []).append(answers)
        pooled = reduce(add, map(self.answers, own)) if own else None
        items = self.planned.trials["item"].n_unique()
        sums = [reduce(add, runs) for runs in versions.values()]
        return StoredAnswers(items, pooled, sums, self._find_clusters()), len(own)

    def _find_clusters(self) -> UnitClusters | None:
        once = replace(self.planned, trials=self.planned.trials.filter(repeat=0))
        scale = find_scale([pl.Series([0.0, 1.0])], Policy())  # no score is read
        return UnitScores.of([once], scale, cluster=self.policy.cluster).clusters

    def answers(self, run: Run) -> AnswerSums:
        """Line a run's scores up with the planned items that have the same expected value."""
        scale = bounded_scale(scores_of(run)["value"], self.policy)
        run, planned = align_runs([run, self.planned])
        scores = PairedScores.of([planned, run], scale)
        first_rows = np.flatnonzero(self.planned.trials["repeat"] == 0)
        units = scores.a.groups.of_members()[first_rows]
        return AnswerSums.of(scores.b).at(units, scores.comparable[units])

    def is_free_to_score(self, info: Provenance) -> bool:
        """Tell whether a stored run can be scored with no call that may cost money."""
        return self.metric.is_free or key_in_store(self.metric) in self.store.scorers(info.id or 0)

    def _repeats_of(self, baseline: Run) -> list[Run]:
        """Find earlier runs of the baseline's version. Later ones would let a pinned one drift."""
        info = baseline.info
        # Pooled scores keep no flags, so unsure outputs could not be read both ways.
        if not (info.id and info.version) or count_flagged([baseline], Flag.UNSURE):
            return []
        tagged = self.store.find(
            version=info.version, status="finished", before=info.id, limit=_RECENT_RUNS
        )
        alike = [other for other in tagged if _same_version(other, info)][: 2 * MOST_BASELINE_RUNS]
        sound = (
            run
            for run in self._scored(alike)
            if not too_many_failed(
                run.trials["error"].count(), len(run.trials), MAX_FAILED_SHARE_TO_POOL
            )
            and _served_by(run) == _served_by(baseline)
            and not count_flagged([run], Flag.UNSURE)
        )
        return list(islice(sound, MOST_BASELINE_RUNS - 1))

    def _scored(self, infos: Sequence[Provenance]) -> Iterator[Run]:
        for info in infos:
            if info.id and self.is_free_to_score(info):
                run = self.store.load(info.id)
                if run.has("output") and run.trials.height:
                    yield self.score(run)


def _same_version(one: Provenance, other: Provenance) -> bool:
    """The fingerprint covers the items, prompts, target, settings, project and version tag."""
    return one.fingerprint is not None and one.fingerprint == other.fingerprint


def _served_by(run: Run) -> set[str]:
    return set(run.trials["served_model"].drop_nulls().unique())
