"""The earlier runs that an evaluation is judged by, and which it hands on to the next."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from shiftmap.core.run import Run
from shiftmap.core.schema import TRIALS, with_missing
from shiftmap.evaluation.analysis.diagnosis import find_causes
from shiftmap.evaluation.findings import EvaluationBaseline, EvaluationFindings
from shiftmap.readers.items import hash_ids
from shiftmap.store.evaluation_record import BaselineOrigin, EvaluationRecord, ReferenceRuns

# Four halve the noise of one. Each more must be scored again, and lags behind a real change.
_POOLED_RUNS = 4
# With this many outputs luck is far inside the margin, and more would only slow the shuffles.
_MOST_POOLED_OUTPUTS = 8_000
# Far below 5%, or the luckiest runs would be the very ones that become a baseline alone.
_BEYOND_LUCK = 0.0005
# The share of their words that two prompts must have in common to be taken for one.
_ALIKE = 0.5
_MOST_PAIRS_WEIGHED = 250_000


@dataclass(frozen=True, eq=False)
class EarlierRuns:
    """A baseline, and the other runs that an evaluation's tests use."""

    runs: Sequence[Run]  # each once, the baseline first
    chosen: BaselineOrigin = "named"
    references: ReferenceRuns = field(default_factory=ReferenceRuns)
    record: EvaluationRecord | None = None  # the baseline's
    last_regressed: bool = False  # the last of the recent runs did, against this baseline
    # The runs that the last of the recent ones was itself counted with.
    recent_before_last: Sequence[int] | None = None

    @property
    def baseline(self) -> Run:
        return self.runs[0]

    def find_run(self, run_id: int | None) -> Run:
        return next(run for run in self.runs if run.info.id == run_id)

    def list_recent(self, assertion: str) -> list[int]:
        """List the recent runs that came after this assertion's level."""
        level = self.references.levels.get(assertion)
        return [run_id for run_id in self.references.recent if level and run_id > level[-1]]

    def describe_baseline(self) -> EvaluationBaseline:
        info, trials = self.baseline.info, self.baseline.trials
        return EvaluationBaseline(
            run_id=info.id,
            version=info.version,
            chosen=self.chosen,
            created_at=info.created_at,
            target=info.target,
            calls=trials.height,
            errors=trials["error"].count(),
            pooled_run_ids=list(self.references.pooled),
        )


def choose_next_references(
    run: Run, result: EvaluationFindings, earlier: EarlierRuns | None, outgrown: Collection[str]
) -> ReferenceRuns | None:
    """Choose what the next run is judged by, if `run` is then the baseline.

    `outgrown` names the assertions whose level starts again at this run. A level is filled with
    the runs that follow its start, and is never the highest stretch of the history: that would be
    the luckiest one, and an unchanged model would seem to creep down from it.
    """
    run_id, comparison = run.info.id, result.uq.baseline_comparison
    if not (run_id and result.passed):
        return None
    levels = {assertion.name: [run_id] for assertion in result.assertions}
    if earlier is None or comparison is None or result.accepted:
        return ReferenceRuns(levels=levels)
    if earlier.chosen != "latest":
        return None
    if not (earlier.record and earlier.record.outcome == "passed"):
        return ReferenceRuns(levels=levels)

    baseline_id, references = earlier.baseline.info.id or 0, earlier.references
    size = min(_POOLED_RUNS, _MOST_POOLED_OUTPUTS // run.trials.height)
    # Nearly every build has a new commit, and most commits leave the model alone.
    unchanged = all(cause.what == "commit" for cause in find_causes(earlier.baseline, run))
    unchanged &= all(shift.raw_p_value >= _BEYOND_LUCK for shift in comparison.assertions)
    improved = {shift.name for shift in comparison.assertions if shift.direction == "improvement"}
    for name, level in references.levels.items():
        is_filling = level[-1] == baseline_id and len(level) < size
        if name not in outgrown and not (is_filling and name in improved):
            levels[name] = [*level, run_id] if is_filling and unchanged else list(level)
    pooled = [*references.pooled, baseline_id][1 - size :] if unchanged and size > 1 else []
    return ReferenceRuns(pooled, levels)


def align_prompts(earlier: Run, current: pl.DataFrame) -> Run:
    """Give `earlier` the ids of the matching prompts in `current`, and their expected values.

    An expected value is part of the scorer, so a corrected one must count on both sides.
    """
    trials = with_missing(earlier.trials, TRIALS)
    now = with_missing(current, TRIALS)
    if all(trials[name].equals(now[name]) for name in ("item", "expected")):
        return replace(earlier, trials=trials)
    now = now.unique("item", keep="first", maintain_order=True)
    then = trials.unique("item", keep="first", maintain_order=True)
    trials = trials.with_columns(pl.col("item").replace(_match_prompts(then, now)))
    expected = dict(now.select("item", "expected").rows())
    held_to = pl.col("item").replace_strict(
        expected, default=pl.col("expected"), return_dtype=pl.String
    )
    return replace(earlier, trials=trials.with_columns(expected=held_to))


def have_similar_prompts(first: Run, second: Run) -> bool:
    """Tell whether any prompt of one run could be a rewording of one of the other."""
    old, new = (
        run.trials["input"].drop_nulls().unique().sort().head(100) for run in (first, second)
    )
    return bool(_match_alike(dict(zip(old, old, strict=True)), dict(zip(new, new, strict=True))))


def _match_prompts(then: pl.DataFrame, now: pl.DataFrame) -> dict[str, str]:
    """Match prompts by id, text, likeness and then order. Ids that the user gave are believed."""
    if then.height == now.height == 1:
        return {then["item"][0]: now["item"][0]}
    old, new = (
        frame.with_columns(hash=hash_ids(frame["input"])).filter(
            ~pl.col("item").is_in(other["item"].implode())
        )
        for frame, other in ((then, now), (now, then))
    )
    same = old.drop_nulls("input").unique("hash").join(new.unique("hash"), on="hash")
    matches: dict[str, str] = dict(same.select("item", "item_right").rows())

    def list_unmatched(frame: pl.DataFrame) -> dict[str, str]:
        taken = {*matches, *matches.values()}
        unnamed = frame.filter(pl.col("item") == pl.col("hash")).select("item", "input")
        return {item: text or "" for item, text in unnamed.rows() if item not in taken}

    matches |= _match_alike(list_unmatched(old), list_unmatched(new))
    gone, added = list_unmatched(old), list_unmatched(new)
    if len(gone) == len(added) <= now.height / 2:
        matches |= zip(gone, added, strict=True)
    return matches


def _match_alike(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """Match the ids of texts that share most of their words, the most alike first."""
    if len(old) * len(new) > _MOST_PAIRS_WEIGHED:
        return {}
    words = {item: set(re.findall(r"\w+", text.lower())) for item, text in {**old, **new}.items()}
    likeness = {
        (was, now): 2 * len(words[was] & words[now]) / (len(words[was]) + len(words[now]) or 1)
        for was in old
        for now in new
    }
    matches: dict[str, str] = {}
    taken = set()
    for was, now in sorted(likeness, key=lambda pair: -likeness[pair]):
        if likeness[was, now] >= _ALIKE and was not in matches and now not in taken:
            matches[was] = now
            taken.add(now)
    return matches
