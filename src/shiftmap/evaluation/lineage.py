"""Finding the stored runs that an evaluation is judged by."""

import os
from dataclasses import dataclass, replace

from shiftmap.comparison.run_refs import resolve_baseline, resolve_ref
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Provenance, Run
from shiftmap.evaluation.analysis.drift import CREEP_RUNS
from shiftmap.evaluation.analysis.earlier import EarlierRuns
from shiftmap.evaluation.baselines import store_baseline
from shiftmap.report.wording import listing
from shiftmap.store.evaluation_record import (
    BaselineOrigin,
    EvaluationRecord,
    ReferenceRuns,
    RunOutcome,
)
from shiftmap.store.evaluations import Evaluations, pin_name_of
from shiftmap.store.exported import ExportedBaseline, is_exported, read_exported

BaselineRef = str | int | os.PathLike[str] | Run

# Among runs with one tag. A failed build that is rerun under its own tag must not meet itself.
_TAGGED_ORDER: list[list[RunOutcome]] = [["passed", "imported"], ["failed"], ["regression"]]


@dataclass(frozen=True)
class EvaluationIdentity:
    """What tells one evaluation from the others of its project."""

    name: str
    named: bool  # by the user, and not after its assertions
    prompts_digest: str
    assertions: frozenset[str]
    target: str | None

    def continues(self, other: EvaluationRecord, target: str | None) -> bool:
        """Tell whether neither has a name, and this looks like the other with edited assertions."""
        theirs = {assertion.name for assertion in other.assertions}
        same_prompts = self.prompts_digest == other.prompts_digest
        return not (self.named or other.named) and (
            theirs <= self.assertions
            or theirs >= self.assertions
            or (same_prompts and (target == self.target or bool(theirs & self.assertions)))
        )


@dataclass(frozen=True)
class Lineage:
    """The history of one evaluation in a store."""

    evaluations: Evaluations
    identity: EvaluationIdentity

    def find_earlier_runs(
        self, against: BaselineRef | None, *, files: bool = True
    ) -> EarlierRuns | None:
        """Load the runs that a new run is judged by; None if it is the first.

        Without `files`, `against` is never taken for a path.
        """
        if not (choice := self.find_baseline(against, files=files)):
            return None
        evaluations, (baseline, chosen) = self.evaluations, choice
        levels = {name: [baseline] for name in sorted(self.identity.assertions)}
        references = self._inherit(baseline) if chosen == "latest" else ReferenceRuns(levels=levels)
        after = min(level[-1] for level in references.levels.values())
        recent = evaluations.find_recent(self.identity.name, after=after, limit=CREEP_RUNS - 1)
        last = evaluations.load_record(recent[-1]) if recent else None
        before_last = None
        if last and last.baseline_chosen == chosen:
            before_last = sorted(evaluations.find_stored(last.references.recent))
        return self.load_runs(baseline, chosen, replace(references, recent=recent), before_last)

    def load_runs(
        self,
        baseline: int,
        chosen: BaselineOrigin,
        references: ReferenceRuns,
        recent_before_last: list[int] | None = None,
    ) -> EarlierRuns:
        evaluations = self.evaluations
        ids = dict.fromkeys([baseline, *references.ids, *(recent_before_last or ())])
        runs = [evaluations.store.load(run_id, scored=False) for run_id in ids]
        last = evaluations.load_record(references.recent[-1]) if references.recent else None
        regressed = bool(last and (last.outcome, last.baseline_id) == ("regression", baseline))
        record = evaluations.load_record(baseline)
        return EarlierRuns(runs, chosen, references, record, regressed, recent_before_last)

    def find_baseline(
        self, against: BaselineRef | None, *, files: bool = True
    ) -> tuple[int, BaselineOrigin] | None:
        """Find the baseline's id, and say how it was chosen."""
        if against is not None and against != "":
            return self._find_named(against, files), "named"
        return self._find_default(self.identity.name) or next(
            filter(None, map(self._find_default, self._list_earlier_names())), None
        )

    def _inherit(self, baseline: int) -> ReferenceRuns:
        """Find the pool and the levels that earlier runs handed on, less any pruned run."""
        evaluations = self.evaluations
        record = evaluations.load_record(baseline)
        name = record.name if record else self.identity.name
        pooled = record.next_references.pooled if record and record.next_references else ()
        handed_on = ReferenceRuns(pooled, evaluations.load_levels(name))
        stored = evaluations.find_stored(handed_on.ids)
        levels = {
            assertion: kept
            for assertion, level in handed_on.levels.items()
            if (kept := sorted(stored.intersection(level)))
        }
        # An assertion that was added or renamed has no level of its own, and takes the oldest.
        first = evaluations.find_baseline(name, first=True) or baseline
        oldest = min(levels.values(), default=[first])
        return ReferenceRuns(
            sorted(stored.intersection(pooled)),
            {name: levels.get(name, oldest) for name in sorted(self.identity.assertions)},
        )

    def _find_default(self, name: str) -> tuple[int, BaselineOrigin] | None:
        evaluations, store = self.evaluations, self.evaluations.store
        if pinned := evaluations.find_pinned(name):
            if not store.find(run_id=pinned):
                message = f"the pinned baseline, run {pinned}, has been deleted from the store"
                fix = f"pin another, or run: shiftmap baseline unpin {pin_name_of(name)!r}"
                raise Error(message, code="not_found", place=store.name, fix=fix)
            return pinned, "pinned"
        if not (latest := evaluations.find_baseline(name)):
            return None
        # A pin that was set before the assertions were edited still holds.
        record = None if self.identity.named else evaluations.load_record(latest)
        if record and record.baseline_id and record.baseline_chosen == "pinned":
            pins = store.pins(project=evaluations.project)
            if any(pin.run_id == record.baseline_id for pin in pins):
                return record.baseline_id, "pinned"
        return latest, "latest"

    def _list_earlier_names(self) -> list[str]:
        """List the names that an unnamed evaluation had: with the same prompts, then the latest."""
        identity = self.identity
        unnamed = [] if identity.named else self.evaluations.load_unnamed()
        records = [record for record, target in unnamed if identity.continues(record, target)]
        records.sort(key=lambda record: record.prompts_digest != identity.prompts_digest)
        return [record.name for record in records]

    def _find_named(self, against: BaselineRef, files: bool) -> int:
        """Find the run that the user named, and store it if it comes from elsewhere."""
        store, project = self.evaluations.store, self.evaluations.project or None
        if isinstance(against, Run):
            if against.info.id and store.find(run_id=against.info.id) == [against.info]:
                return against.info.id
            return store_baseline(ExportedBaseline(against, {}), store, project)
        if isinstance(against, int):
            return self._find_by_ref(against)
        if isinstance(against, str):
            version = against.removeprefix("version:")
            for name in (self.identity.name, *self._list_earlier_names()):
                for outcomes in _TAGGED_ORDER:
                    if run_id := self.evaluations.find_tagged(name, version, outcomes):
                        return run_id
        if files and (outside := self.read_outside(against)):
            return store_baseline(outside, store, project)
        return self._find_by_ref(os.fspath(against))

    def read_outside(self, against: BaselineRef | None) -> ExportedBaseline | None:
        """Read a baseline that is given as a file or a `Run`, without storing it."""
        if isinstance(against, Run | int | None):
            return ExportedBaseline(against, {}) if isinstance(against, Run) else None
        path, is_path = os.fspath(against), isinstance(against, os.PathLike)
        if is_exported(path) or (is_path and not os.path.lexists(path)):
            return self._choose_exported(path)
        # A folder may happen to be named as a version is.
        if is_path or os.path.isfile(path):  # noqa: PTH113
            run = resolve_baseline(path, self.evaluations.store, Policy(), Provenance(""))
            return ExportedBaseline(run, {})
        return None

    def _find_by_ref(self, ref: str | int) -> int:
        """Find a run by its id, its pin, or a tag that is not another evaluation's."""
        evaluations, name, runs = self.evaluations, self.identity.name, []
        # Text is an id only if it says so: an unknown version "2" must not come to mean run 2.
        exact = f"version:{ref}" if isinstance(ref, str) and ref.isdecimal() else ref
        try:
            runs = resolve_ref(exact, evaluations.store, project=evaluations.project)
        except Error as error:
            if error.code not in ("not_found", "ambiguous_run"):
                raise
        if len(runs) == 1 and (info := runs[0].info).status == "finished":
            by_tag = isinstance(exact, str) and info.version == exact.removeprefix("version:")
            record = evaluations.load_record(info.id)
            if not (by_tag and record and (self.identity.named or record.named)):
                return info.id or 0
        versions = evaluations.list_versions(name, 10)
        raise Error(
            f"there is no finished run {ref!r} of the evaluation {name!r} to compare against",
            code="not_found",
            place=evaluations.store.name,
            found=f"the versions {listing(versions, 10)}" if versions else None,
            fix="give one of its versions, a pin, an exported baseline, or a run's id as in id:7",
        )

    def _choose_exported(self, path: str) -> ExportedBaseline:
        """Choose this evaluation's entry of a file: by name, by likeness, or as the only one."""
        identity, project = self.identity, self.evaluations.project or None
        entries = read_exported(path)
        entries = [entry for entry in entries if entry.run.info.project == project] or entries
        same_name = [entry for entry in entries if entry.run.info.source == identity.name]
        alike = [
            entry
            for entry in entries
            if entry.record and identity.continues(entry.record, entry.run.info.target)
        ]
        both_named = identity.named and any(entry.record.named for entry in entries if entry.record)
        for candidates in (same_name, alike, [] if both_named else entries):
            if len(candidates) == 1:
                return candidates[0]
        raise Error(
            f"it has no baseline for the evaluation {identity.name!r}",
            code="not_found",
            place=path,
            found=listing([entry.run.info.source or entry.run.label for entry in entries], 5),
            fix="add one with `shiftmap baseline export`, or with `pytest --shiftmap-accept`",
        )
