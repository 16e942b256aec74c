"""Pinning, exporting and importing baselines, for evaluations, datasets and scenarios alike."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shiftmap.comparison.run_refs import stored_runs
from shiftmap.core.data_quality import too_many_failed
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.readers.runs import read_runs
from shiftmap.report.wording import listing
from shiftmap.store.evaluations import Evaluations, evaluation_names, pin_name
from shiftmap.store.exported import Exported, is_exported, read_exported, write_exported
from shiftmap.store.store import DEFAULT_PIN, Pin, Store, StoreLike, open_store

File = str | os.PathLike[str]


def pin(
    ref: str | int | None = None,
    *,
    name: str | None = None,
    project: str | None = None,
    store: StoreLike = None,
) -> list[Pin]:
    """By default the latest run. A tag pins every evaluation that has it."""
    store = open_store(store)
    runs = _chosen(ref, store, project)
    if len(runs) > 1 and (name or any(run.info.kind != "evaluation" for run in runs)):
        found = listing([f"id:{run.info.id} ({run.label})" for run in runs], 8)
        raise Error("a pin names one run", code="ambiguous_run", found=found, fix="give its id")
    for run in runs:
        _check_usable(run, store)
    return [store.pin(run.info.id or 0, name or _pin_for(run)) for run in runs]


def unpin(name: str = DEFAULT_PIN, *, project: str | None = None, store: StoreLike = None) -> Pin:
    """`name` is a pin's, or an evaluation's."""
    store = open_store(store)
    pins = store.pins(project=project)
    named = [it for it in pins if name == it.name or pin_name(name) == it.name]
    if len(named) != 1:
        raise Error(
            f"there {'are several pins' if named else 'is no pin'} {name!r}",
            code="ambiguous_run" if named else "not_found",
            found=listing([f"{it.name} ({it.project or 'no project'})" for it in named or pins], 8),
            fix="give its name, and its --project",
        )
    store.unpin(named[0].name, project=named[0].project)
    return named[0]


def export(
    path: File,
    refs: Sequence[str | int] = (),
    *,
    project: str | None = None,
    store: StoreLike = None,
) -> list[Run]:
    """Write these runs, by default every current baseline. The file's other baselines stay."""
    store = open_store(store)
    if Path(path).exists() and Path(path).stat().st_size and not is_exported(path):
        message = "writing here would destroy a file that is not a baseline"
        raise Error(message, place=os.fspath(path), fix="use another name")
    runs = [run for ref in refs for run in _chosen(ref, store, project)]
    runs = runs or [store.load(it) for it in current_baselines(store, project)]
    if not runs:
        message = "there is no baseline to export"
        raise Error(message, code="not_found", place=store.name, fix="name a run, or pin one first")
    baselines = {it.key: it for it in read_exported(path)} if is_exported(path) else {}
    for run in runs:
        _check_usable(run, store)
        it = exported(run, store)
        baselines[it.key] = it
    write_exported(baselines.values(), Path(path))
    return runs


def import_file(
    path: File,
    *,
    name: str | None = None,
    project: str | None = None,
    version: str | None = None,
    policy: Policy | None = None,
    store: StoreLike = None,
) -> list[Pin]:
    """Store and pin an exported baseline, or one version from any file that `read` takes."""
    store, policy = open_store(store), policy or Policy()
    if is_exported(path):
        baselines = read_exported(path)
    else:
        runs = read_runs(path, policy)
        baselines = [Exported(run, {}) for run in (runs[:1] if policy.a else runs)]
    pins = [(project or it.run.info.project, name or _pin_for(it.run)) for it in baselines]
    if len(set(pins)) < len(pins):
        if not is_exported(path) or name:
            found = listing([it.run.label for it in baselines], 8)
            fix = "leave out --name" if is_exported(path) else "choose one with --a VERSION"
            raise Error("it holds several runs", place=os.fspath(path), found=found, fix=fix)
        pins = [
            (own[0], pin_name(" ".join(it.key[1:])) if pins.count(own) > 1 else own[1])
            for it, own in zip(baselines, pins, strict=True)
        ]
    return [
        store.pin(adopt(it, store, own_project, version), own_name)
        for it, (own_project, own_name) in zip(baselines, pins, strict=True)
    ]


def adopt(baseline: Exported, store: Store, project: str | None, version: str | None = None) -> int:
    """The id of this run in the store, where it is put unless it is there already."""
    info = replace(baseline.run.info, project=project, version=version or baseline.run.info.version)
    baseline = replace(baseline, run=replace(baseline.run, info=info))
    evaluations, fingerprint = Evaluations(store, project), baseline.fingerprint
    if run_id := evaluations.with_fingerprint(fingerprint):
        return run_id
    run = replace(baseline.run, info=replace(info, fingerprint=fingerprint))
    run_id = store.save(run, definitions=baseline.definitions).info.id or 0
    if baseline.record:
        evaluations.keep(run_id, baseline.record)
    return run_id


def exported(run: Run, store: Store) -> Exported:
    record = Evaluations(store, run.info.project).record(run.info.id)
    if record is None:
        return Exported(run, {it.name: it.definition for it in store.scorers(run.info.id or 0)})
    # As it was judged, whatever has rescored it since, so that the file changes only with it.
    own = {it.name: it.definition for it in record.assertions}
    scorers = [
        it
        for it in store.scorers(run.info.id or 0)
        if own.get(it.name) == it.definition or it.name == run.info.scorer
    ]
    scores = {it.name: store.scores(run, it) for it in scorers}
    return Exported(replace(run, scores=scores), {it.name: it.definition for it in scorers}, record)


def current_baselines(store: Store, project: str | None = None) -> list[int]:
    """Every pinned run, and the latest baseline of each evaluation that has no pin."""
    found = {it.run_id for it in store.pins(project=project)}
    current = []
    for own_project, name in evaluation_names(store, project):
        evaluations = Evaluations(store, own_project)
        current.append(evaluations.pinned(name) or evaluations.baseline_end(name))
    # Last, so that in a file they take the place of any other pinned run of their evaluation.
    return [*sorted(found.difference(current)), *filter(None, current)]


def _chosen(ref: str | int | None, store: Store, project: str | None) -> list[Run]:
    if isinstance(ref, str) and not ref.isdecimal():
        tagged = store.newest_tagged(ref.removeprefix("version:"), project=project)
        if len({it.project for it in tagged}) == 1 and {it.kind for it in tagged} == {"evaluation"}:
            return [store.load(it.id or 0) for it in tagged]
    return stored_runs(ref, store, project=project)


def _pin_for(run: Run) -> str:
    """A project has many evaluations, and each has a baseline of its own."""
    return pin_name(run.info.source or "") if run.info.kind == "evaluation" else DEFAULT_PIN


def _check_usable(run: Run, store: Store) -> None:
    record = Evaluations(store, run.info.project).record(run.info.id)
    unscored = record and any(it.pass_rate is None for it in record.assertions)
    fix = "run it again, or name another"
    if run.info.status != "finished":
        reason, fix = "it is not finished", "run its command again, without --stop-early"
    elif too_many_failed(run.trials["error"].count(), run.trials.height):
        reason = "most of its calls failed"
    elif unscored or (run.info.kind == "evaluation" and record is None):
        reason = "it was not scored"
    else:
        return
    message = f"run {run.info.id} cannot be a baseline: {reason}"
    raise Error(message, code="unusable_run", fix=fix)
