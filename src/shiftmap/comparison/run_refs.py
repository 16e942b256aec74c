"""From an id, a version tag or a pin to stored runs."""

import os
from collections.abc import Sequence
from dataclasses import replace

from shiftmap.comparison.early_stop.result import Record
from shiftmap.comparison.early_stop.sequential_comparison import refuse_as_baseline
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Provenance, Run
from shiftmap.core.text import tell_apart
from shiftmap.readers.runs import read_runs
from shiftmap.report.unfinished import unfinished_notice
from shiftmap.report.wording import listing
from shiftmap.scorers.metric import with_current_scores
from shiftmap.store.exported import is_exported, read_exported
from shiftmap.store.store import Store, StoreLike, open_store

_KINDS = ("id", "version", "pin")


def stored_runs(
    ref: str | int | None,
    store: StoreLike = None,
    *,
    project: str | None = None,
    source: str | None = None,
    even_empty: bool = False,
) -> list[Run]:
    """An id or a pin is one run. A version tag is the runs of the newest command that had it, and
    None those of the newest of all. `id:`, `version:` or `pin:` in front says which is meant.

    Where a tag is in use for several datasets, that of `source` is taken.
    """
    store = open_store(store)
    if ref is None:
        found = [_together(it, store) for it in store.find(project=project, limit=1)]
    else:
        found = _meanings(f"id:{ref}" if isinstance(ref, int) else ref, store, project, source)
    if not found:
        raise _not_found(ref, store, project)
    if len({tuple(info.id for info in runs) for runs in found}) > 1:
        raise Error(
            f"{ref!r} could mean several runs",
            code="ambiguous_run",
            place=store.name,
            found=listing([_described(runs[0]) for runs in found], 8),
            fix=f"name one by its id, as in id:{found[0][0].id}",
        )
    runs = [_loaded(info, store) for info in found[0]]
    for run in runs:
        if run.trials.is_empty() and not even_empty:
            fix = "run its command again to finish it"
            raise Error(f"run {run.info.id} has no answers yet", code="unfinished_run", fix=fix)
    return runs


def baseline_run(ref: str | int | Run, store: Store, policy: Policy, new: Provenance) -> Run:
    """What `--against` names, for a run like `new`: a stored run, or a file of results."""
    if isinstance(ref, Run):
        refuse_as_baseline(ref.info, new)
        return ref
    if is_exported(ref):
        runs = [it.run for it in read_exported(str(ref))]
        for alike_in in ("project", "source"):
            runs = [
                it for it in runs if getattr(it.info, alike_in) == getattr(new, alike_in)
            ] or runs
    elif not isinstance(ref, int) and os.path.lexists(ref):
        runs = read_runs(ref, Policy(a=policy.a, metric=policy.metric))
        runs = runs[:1] if policy.a else runs
    else:
        runs = stored_runs(ref, store, project=new.project, source=new.source)
    if len(runs) > 1:
        alike = [run for run in runs if policy.a == run.label or run.label == new.label]
        if len(alike) != 1:
            raise Error(
                f"--against {ref} names {len(runs)} runs",
                code="ambiguous_run",
                found=listing([_described(run.info) for run in runs], 8),
                fix="choose one with --a LABEL, or give a stored run's id",
            )
        runs = alike
    refuse_as_baseline(runs[0].info, new)
    return runs[0]


def refuse_choice_of_baseline(policy: Policy) -> None:
    """Raise if the user chose among the versions of `--against`, but did not give it."""
    if policy.a is not None:
        fix = "leave it out: the baseline is the first that you name"
        raise Error("--a chooses among the versions of --against", code="invalid_option", fix=fix)


def tested_against(runs: Sequence[Run], store: Store) -> int | None:
    """The stored baseline of runs made with --stop-early, whose verdict they are shown with."""
    named = {record and record.baseline_id for record in (Record.of(run.info) for run in runs)}
    run_id = named.pop() if len(named) == 1 else None
    return run_id if run_id and store.find(run_id=run_id) else None


def _meanings(
    ref: str, store: Store, project: str | None, source: str | None
) -> list[list[Provenance]]:
    kind, _, name = ref.partition(":")
    kinds, name = ((kind,), name) if kind in _KINDS else (_KINDS, ref)
    found = []
    if "id" in kinds and name.isdecimal() and len(name) < 20:
        found += [[info] for info in store.find(run_id=int(name))]
    if "pin" in kinds:
        pins = store.pins(name=name, project=project)
        found += [store.find(run_id=pin.run_id) for pin in pins]
    if "version" in kinds:
        tagged = store.newest_tagged(name, project=project)
        own = [it for it in tagged if it.source == source and it.project == project]
        found += [_together(info, store) for info in (own if source and own else tagged)]
    return found


def _together(info: Provenance, store: Store) -> list[Provenance]:
    return store.together_with(info.id or 0)


def _loaded(info: Provenance, store: Store) -> Run:
    run = with_current_scores(store.load(info.id or 0), store)
    if run.info.status == "running":
        run = run.with_notices(unfinished_notice(run, run.info.planned_calls))
    if run.info.status == "stopped_early" and (tested := run.info.scorer):
        run = replace(run, scores={tested: run.scores[tested]})  # others would give another verdict
    return run


def versions_in_labels(runs: Sequence[Run]) -> list[Run]:
    """Two runs of one target are told apart by their version tags, or else by their ids."""
    named = [(run.label, run.info.version) for run in runs]

    def find_hint(info: Provenance) -> str:
        if info.version and named.count((info.label, info.version)) == 1:
            return info.version
        return f"run {info.id}" if info.id else info.source or ""

    labels = tell_apart([run.label for run in runs], [find_hint(run.info) for run in runs])
    return [
        replace(run, info=replace(run.info, label=label))
        for run, label in zip(runs, labels, strict=True)
    ]


def _described(info: Provenance) -> str:
    words = filter(None, (info.label, info.version, info.project, info.source))
    return ("" if info.id is None else f"id:{info.id} ") + f"({', '.join(words)})"


def _not_found(ref: str | int | None, store: Store, project: str | None) -> Error:
    recent = store.find(project=project, limit=200)
    names = [*(pin.name for pin in store.pins(project=project)), *(it.version for it in recent)]
    known = list(dict.fromkeys(filter(None, names)))
    wanted = "run" if ref is None else f"file, run id, version tag or pin {ref!r}"
    return Error(
        f"there is no {wanted}" + (f" in the project {project!r}" if project else ""),
        code="not_found",
        found=f"the tags and pins {listing(known, 10)}" if known else None,
        fix=f"`shiftmap history` lists the runs in {store.name}"
        if store.exists()
        else f"there is no store at {store.name}; name one with --store, or check the spelling",
    )
