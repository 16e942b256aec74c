"""From what a user calls a run (an id, a version tag, a pin or a file) to the runs it names."""

import os
from collections.abc import Sequence
from dataclasses import replace

from shiftmap.comparison.early_stop.sequential_comparison import refuse_as_baseline
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Provenance, Run
from shiftmap.core.text import tell_apart
from shiftmap.readers.runs import read_runs
from shiftmap.report.result import warn_unfinished
from shiftmap.report.wording import listing
from shiftmap.scorers.metric import with_current_scores
from shiftmap.scorers.several.named import list_further_scores
from shiftmap.store.exported import is_exported, read_exported
from shiftmap.store.store import Store, StoreLike, open_store

_KINDS = ("id", "version", "pin")


def resolve_ref(
    ref: str | int | None,
    store: StoreLike = None,
    *,
    project: str | None = None,
    source: str | None = None,
    file_policy: Policy | None = None,
    even_empty: bool = False,
) -> list[Run]:
    """Load the runs that a reference names. Only with a `file_policy` to read by can it be a path.

    An id or a pin is one run. A version tag is the runs of the newest command that had it, and
    None those of the newest of all. `id:`, `version:` or `pin:` in front says which is meant.
    Where a tag or an exported baseline covers several datasets, that of `source` is taken.
    """
    if file_policy and isinstance(ref, str | os.PathLike) and os.path.lexists(ref):
        if not is_exported(ref):
            runs = read_runs(ref, Policy(**file_policy.given("a", "metric")))
            return runs[:1] if file_policy.a else runs
        runs = [baseline.run for baseline in read_exported(str(ref))]
        runs = [run for run in runs if run.info.project == project] or runs
        return [run for run in runs if run.info.source == source] or runs
    store = open_store(store)
    meanings = _find_meanings(ref, store, project, source)
    if not meanings:
        raise _explain_not_found(ref, store, project)
    if len({tuple(info.id for info in meaning) for meaning in meanings}) > 1:
        raise Error(
            f"{ref!r} could mean several runs",
            code="ambiguous_run",
            place=store.name,
            found=listing([_describe(meaning[0]) for meaning in meanings], 8),
            fix=f"name one by its id, as in id:{meanings[0][0].id}",
        )
    return [_load(info, store, even_empty) for info in meanings[0]]


def resolve_baseline(ref: str | int | Run, store: Store, policy: Policy, new: Provenance) -> Run:
    """Load the one run that `--against` names, as the baseline for a run like `new`."""
    if isinstance(ref, Run):
        runs = [ref]
    else:
        runs = resolve_ref(ref, store, project=new.project, source=new.source, file_policy=policy)
    alike = [run for run in runs if len(runs) == 1 or run.label in (policy.a, new.label)]
    if len(alike) != 1:
        raise Error(
            f"--against {ref} names {len(runs)} runs",
            code="ambiguous_run",
            found=listing([_describe(run.info) for run in runs], 8),
            fix="choose one with --a LABEL, or give a stored run's id",
        )
    refuse_as_baseline(alike[0].info, new)
    return alike[0]


def refuse_choice_of_baseline(policy: Policy) -> None:
    """Raise if the user chose among the versions of `--against`, but did not give it."""
    if policy.a is not None:
        fix = "leave it out: the baseline is the first that you name"
        raise Error("--a chooses among the versions of --against", code="invalid_option", fix=fix)


def tell_runs_apart(runs: Sequence[Run]) -> list[Run]:
    """Add to equal labels the runs' version tags, or else their ids."""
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


def _find_meanings(
    ref: str | int | None, store: Store, project: str | None, source: str | None
) -> list[list[Provenance]]:
    """Find each set of stored runs that the reference could mean."""
    if ref is None:
        return [store.together_with(info.id or 0) for info in store.find(project=project, limit=1)]
    kind, _, name = (f"id:{ref}" if isinstance(ref, int) else ref).partition(":")
    kinds, name = ((kind,), name) if kind in _KINDS else (_KINDS, str(ref))
    meanings = []
    if "id" in kinds and name.isdecimal() and len(name) < 20:
        meanings += [[info] for info in store.find(run_id=int(name))]
    if "pin" in kinds:
        pins = store.pins(name=name, project=project)
        meanings += [store.find(run_id=pin.run_id) for pin in pins]
    if "version" in kinds:
        tagged = store.newest_tagged(name, project=project)
        alike = [
            info for info in tagged if source and (info.source, info.project) == (source, project)
        ]
        meanings += [store.together_with(info.id or 0) for info in alike or tagged]
    return meanings


def _load(info: Provenance, store: Store, even_empty: bool) -> Run:
    run = with_current_scores(store.load(info.id or 0), store)
    if run.trials.is_empty() and not even_empty:
        fix = "run its command again to finish it"
        raise Error(f"run {run.info.id} has no answers yet", code="unfinished_run", fix=fix)
    if run.info.status == "running":
        run = run.with_notices(warn_unfinished(run, run.info.planned_calls))
    if run.info.status == "stopped_early" and (tested := run.info.scorer):
        kept = [tested, *list_further_scores([run])[0]]  # others would give another verdict
        run = replace(run, scores={name: run.scores[name] for name in kept})
    return run


def _describe(info: Provenance) -> str:
    words = filter(None, (info.label, info.version, info.project, info.source))
    return ("" if info.id is None else f"id:{info.id} ") + f"({', '.join(words)})"


def _explain_not_found(ref: str | int | None, store: Store, project: str | None) -> Error:
    recent = store.find(project=project, limit=200)
    names = [*(pin.name for pin in store.pins(project=project)), *(run.version for run in recent)]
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
