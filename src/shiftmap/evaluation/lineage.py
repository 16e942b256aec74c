"""Which stored runs an evaluation is judged by."""

import os
from dataclasses import dataclass, field, replace

from shiftmap.comparison.run_refs import baseline_run, stored_runs
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.references import ReferenceRuns
from shiftmap.core.run import Provenance, Run
from shiftmap.evaluation.analysis.drift import CREEP_RUNS
from shiftmap.evaluation.baselines import adopt
from shiftmap.evaluation.sections.result import Chosen
from shiftmap.evaluation.sections.trend import Outcome
from shiftmap.report.wording import listing
from shiftmap.store.evaluations import JUDGED, Evaluations, Record, pin_name
from shiftmap.store.exported import Exported, is_exported, read_exported

Against = str | int | os.PathLike[str] | Run

# Among runs with one tag. A failed build that is rerun under its own tag must not meet itself.
_TAGGED_ORDER: tuple[tuple[Outcome, ...], ...] = (
    ("passed", "imported"),
    ("failed",),
    ("regression",),
)


@dataclass(frozen=True)
class Identity:
    """What tells one evaluation from the others of its project."""

    name: str
    named: bool
    prompts_digest: str
    assertions: frozenset[str]
    target: str | None

    def continues(self, other: Record, target: str | None) -> bool:
        """Neither has a name, and this looks like the other with its assertions edited."""
        theirs = {it.name for it in other.assertions}
        same_prompts = self.prompts_digest == other.prompts_digest
        return not (self.named or other.named) and (
            theirs <= self.assertions
            or theirs >= self.assertions
            or (same_prompts and (target == self.target or bool(theirs & self.assertions)))
        )


@dataclass(frozen=True)
class Lineage:
    baseline: int
    chosen: Chosen
    references: ReferenceRuns = field(default_factory=ReferenceRuns)
    # The runs that the last of the recent ones was itself counted with.
    recent_before_last: tuple[int, ...] | None = None


def find_lineage(
    evaluations: Evaluations, identity: Identity, against: Against | None, *, files: bool = True
) -> Lineage | None:
    """None for a first run. Without `files`, `against` is never taken for a path."""
    if against is None or against == "":
        found = _by_default(evaluations, identity)
    else:
        found = _named(evaluations, identity, against, files), "named"
    if found is None:
        return None
    baseline, chosen = found
    references = ReferenceRuns(levels={name: [baseline] for name in sorted(identity.assertions)})
    if chosen == "latest":
        references = _find_inherited(evaluations, identity, baseline)
    after = min(level[-1] for level in references.levels.values())
    recent = evaluations.newest(identity.name, JUDGED, limit=CREEP_RUNS - 1, after=after)
    last = evaluations.record(recent[0]) if recent else None
    before_last = None
    if last and last.baseline_chosen == chosen:
        before_last = tuple(sorted(evaluations.find_stored(last.references.recent)))
    return Lineage(baseline, chosen, replace(references, recent=recent[::-1]), before_last)


def _find_inherited(evaluations: Evaluations, identity: Identity, baseline: int) -> ReferenceRuns:
    """Find the pool and the levels that earlier runs handed on, less any run that was pruned."""
    record = evaluations.record(baseline)
    name = record.name if record else identity.name
    pooled = record.next_references.pooled if record and record.next_references else ()
    handed_on = ReferenceRuns(pooled, evaluations.find_levels(name))
    stored = evaluations.find_stored(handed_on.ids)
    levels = {
        assertion: kept
        for assertion, level in handed_on.levels.items()
        if (kept := sorted(stored.intersection(level)))
    }
    # An assertion that was added or renamed has no level of its own, and takes the oldest.
    oldest = min(levels.values(), default=[evaluations.baseline_end(name, first=True) or baseline])
    return ReferenceRuns(
        sorted(stored.intersection(pooled)),
        {assertion: levels.get(assertion, oldest) for assertion in sorted(identity.assertions)},
    )


def _by_default(evaluations: Evaluations, identity: Identity) -> tuple[int, Chosen] | None:
    store = evaluations.store

    def of(name: str) -> tuple[int, Chosen] | None:
        if pinned := evaluations.pinned(name):
            if not store.find(run_id=pinned):
                message = f"the pinned baseline, run {pinned}, has been deleted from the store"
                fix = f"pin another, or run: shiftmap baseline unpin {pin_name(name)!r}"
                raise Error(message, code="not_found", place=store.name, fix=fix)
            return pinned, "pinned"
        if not (latest := evaluations.baseline_end(name)):
            return None
        # A pin that was set before the assertions were edited still holds.
        record = None if identity.named else evaluations.record(latest)
        if record and record.baseline_id and record.baseline_chosen == "pinned":
            pins = store.pins(project=evaluations.project)
            if any(it.run_id == record.baseline_id for it in pins):
                return record.baseline_id, "pinned"
        return latest, "latest"

    return of(identity.name) or next(filter(None, map(of, _relatives(evaluations, identity))), None)


def _relatives(evaluations: Evaluations, identity: Identity) -> list[str]:
    """Its earlier names: with the same prompts first, and then the latest first."""
    if identity.named:
        return []
    found = [it for it, target in evaluations.unnamed() if identity.continues(it, target)]
    found.sort(key=lambda it: it.prompts_digest != identity.prompts_digest)
    return [it.name for it in found]


def _named(evaluations: Evaluations, identity: Identity, against: Against, files: bool) -> int:
    store, project = evaluations.store, evaluations.project or None
    if isinstance(against, Run):
        stored = against.info.id and store.find(run_id=against.info.id) == [against.info]
        return against.info.id or 0 if stored else adopt(Exported(against, {}), store, project)
    if isinstance(against, str):
        for name in (identity.name, *_relatives(evaluations, identity)):
            for outcomes in _TAGGED_ORDER:
                for run_id in evaluations.newest(
                    name, outcomes, version=against.removeprefix("version:")
                ):
                    return run_id
    if files and not isinstance(against, int):
        if is_exported(against):
            return adopt(_own(os.fspath(against), identity, project), store, project)
        if isinstance(against, os.PathLike) and not os.path.lexists(against):
            read_exported(against)
        # A folder may happen to be named as a version is.
        if isinstance(against, os.PathLike) or os.path.isfile(against):  # noqa: PTH113
            run = baseline_run(os.fspath(against), store, Policy(), Provenance(""))
            return adopt(Exported(run, {}), store, project)
    return _other_stored(
        evaluations, identity, against if isinstance(against, int) else os.fspath(against)
    )


def _other_stored(evaluations: Evaluations, identity: Identity, ref: str | int) -> int:
    """An id, a pin, or the tag of a run that is not another evaluation's."""
    store, runs = evaluations.store, []
    # Text is an id only if it says so: an unknown version "2" must not come to mean run 2.
    exact = f"version:{ref}" if isinstance(ref, str) and ref.isdecimal() else ref
    try:
        runs = stored_runs(exact, store, project=evaluations.project)
    except Error as error:
        if error.code not in ("not_found", "ambiguous_run"):
            raise
    by_tag = isinstance(exact, str) and any(
        run.info.version == exact.removeprefix("version:") for run in runs
    )
    for run in runs[:1] if len(runs) == 1 else []:
        record = evaluations.record(run.info.id)
        foreign = by_tag and record and (identity.named or record.named)
        if run.info.status == "finished" and not foreign:
            return run.info.id or 0
    known = evaluations.versions(identity.name, 10)
    raise Error(
        f"there is no finished run {ref!r} of the evaluation {identity.name!r} to compare against",
        code="not_found",
        place=store.name,
        found=f"the versions {listing(known, 10)}" if known else None,
        fix="give one of its versions, a pin, an exported baseline, or a run's id as in id:7",
    )


def _own(path: str, identity: Identity, project: str | None) -> Exported:
    baselines = read_exported(path)
    baselines = [it for it in baselines if it.run.info.project == project] or baselines
    for fits in (
        lambda it: it.run.info.source == identity.name,
        lambda it: it.record and identity.continues(it.record, it.run.info.target),
        lambda it: len(baselines) == 1 and not (identity.named and it.record and it.record.named),
    ):
        if len(found := [it for it in baselines if fits(it)]) == 1:  # type: ignore[no-untyped-call]
            return found[0]
    raise Error(
        f"it has no baseline for the evaluation {identity.name!r}",
        code="not_found",
        place=path,
        found=listing([it.run.info.source or it.run.label for it in baselines], 5),
        fix="add one with `shiftmap baseline export`, or with `pytest --shiftmap-accept`",
    )
