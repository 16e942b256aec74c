"""Pinning, exporting and importing baselines, for evaluations, datasets and scenarios alike."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shiftmap.comparison.run_refs import resolve_ref
from shiftmap.core.data_quality import too_many_failed
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run, ScorerKey
from shiftmap.readers.runs import read_runs
from shiftmap.report.wording import listing
from shiftmap.store.evaluations import Evaluations, list_evaluations, pin_name_of
from shiftmap.store.exported import ExportedBaseline, is_exported, read_exported, write_exported
from shiftmap.store.store import DEFAULT_PIN, Pin, Store, StoreLike, open_store


def pin(
    ref: str | int | None = None,
    *,
    name: str | None = None,
    project: str | None = None,
    store: StoreLike = None,
) -> list[Pin]:
    """Pin a run as a baseline, by default the latest. A tag pins every evaluation that has it."""
    store = open_store(store)
    runs = _find_runs(ref, store, project)
    if len(runs) > 1 and (name or any(run.info.kind != "evaluation" for run in runs)):
        ids = listing([f"id:{run.info.id} ({run.label})" for run in runs], 8)
        raise Error("a pin names one run", code="ambiguous_run", found=ids, fix="give its id")
    for run in runs:
        _check_usable(run, store)
    return [store.pin(run.info.id or 0, name or _default_pin_of(run)) for run in runs]


def unpin(name: str = DEFAULT_PIN, *, project: str | None = None, store: StoreLike = None) -> Pin:
    """Remove the pin with this name, or that of the evaluation with this name."""
    store = open_store(store)
    pins = store.pins(project=project)
    named = [pin for pin in pins if pin.name in (name, pin_name_of(name))]
    if len(named) != 1:
        choices = [f"{pin.name} ({pin.project or 'no project'})" for pin in named or pins]
        raise Error(
            f"there {'are several pins' if named else 'is no pin'} {name!r}",
            code="ambiguous_run" if named else "not_found",
            found=listing(choices, 8),
            fix="give its name, and its --project",
        )
    store.unpin(named[0].name, project=named[0].project)
    return named[0]


def export(
    path: str | os.PathLike[str],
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
    runs = [run for ref in refs for run in _find_runs(ref, store, project)]
    runs = runs or [store.load(run_id) for run_id in _find_current_baselines(store, project)]
    if not runs:
        message = "there is no baseline to export"
        raise Error(message, code="not_found", place=store.name, fix="name a run, or pin one first")
    entries = {entry.key: entry for entry in read_exported(path)} if is_exported(path) else {}
    for run in runs:
        _check_usable(run, store)
        entry = _prepare_export(run, store)
        entries[entry.key] = entry
    write_exported(entries.values(), Path(path))
    return runs


def import_file(
    path: str | os.PathLike[str],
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
        entries = read_exported(path)
    else:
        runs = read_runs(path, policy)
        entries = [ExportedBaseline(run, {}) for run in (runs[:1] if policy.a else runs)]
    wanted = [
        (project or entry.run.info.project, name or _default_pin_of(entry.run)) for entry in entries
    ]
    if len(set(wanted)) < len(wanted) and (name or not is_exported(path)):
        labels = listing([entry.run.label for entry in entries], 8)
        fix = "leave out --name" if is_exported(path) else "choose one with --a VERSION"
        raise Error("it holds several runs", place=os.fspath(path), found=labels, fix=fix)
    pins = []
    for entry, (pin_project, pin_name) in zip(entries, wanted, strict=True):
        if wanted.count((pin_project, pin_name)) > 1:
            pin_name = pin_name_of(" ".join(entry.key[1:]))
        pins.append(store.pin(store_baseline(entry, store, pin_project, version), pin_name))
    return pins


def store_baseline(
    baseline: ExportedBaseline, store: Store, project: str | None, version: str | None = None
) -> int:
    """Put a baseline in the store unless it is there already, and give its id."""
    info = replace(baseline.run.info, project=project, version=version or baseline.run.info.version)
    baseline = replace(baseline, run=replace(baseline.run, info=info))
    evaluations, fingerprint = Evaluations(store, project), baseline.fingerprint
    if run_id := evaluations.find_by_fingerprint(fingerprint):
        return run_id
    run = replace(baseline.run, info=replace(info, fingerprint=fingerprint))
    run_id = store.save(run, definitions=baseline.definitions).info.id or 0
    if baseline.record:
        evaluations.keep(run_id, baseline.record)
    return run_id


def _prepare_export(run: Run, store: Store) -> ExportedBaseline:
    record = Evaluations(store, run.info.project).load_record(run.info.id)
    keys = store.scorers(run.info.id or 0)
    if record:
        # As it was judged, whatever has rescored it since, so that the file changes only with it.
        judged_by = {ScorerKey(rule.name, rule.definition) for rule in record.assertions}
        keys = [key for key in keys if key in judged_by or key.name == run.info.scorer]
        run = replace(run, scores={key.name: store.scores(run, key) for key in keys})
    return ExportedBaseline(run, {key.name: key.definition for key in keys}, record)


def _find_current_baselines(store: Store, project: str | None) -> list[int]:
    """Find every pinned run, and the latest baseline of each evaluation that has no pin."""
    pinned = {pin.run_id for pin in store.pins(project=project)}
    current = [
        evaluations.find_pinned(name) or evaluations.find_baseline(name)
        for evaluations, name in list_evaluations(store, project)
    ]
    # Last, so that in a file they take the place of any other pinned run of their evaluation.
    return [*sorted(pinned.difference(current)), *filter(None, current)]


def _find_runs(ref: str | int | None, store: Store, project: str | None) -> list[Run]:
    if isinstance(ref, str) and not ref.isdecimal():
        tagged = store.newest_tagged(ref.removeprefix("version:"), project=project)
        projects, kinds = {info.project for info in tagged}, {info.kind for info in tagged}
        if len(projects) == 1 and kinds == {"evaluation"}:
            return [store.load(info.id or 0) for info in tagged]
    return resolve_ref(ref, store, project=project)


def _default_pin_of(run: Run) -> str:
    # A project has many evaluations, and each has a baseline of its own.
    return pin_name_of(run.info.source or "") if run.info.kind == "evaluation" else DEFAULT_PIN


def _check_usable(run: Run, store: Store) -> None:
    record = Evaluations(store, run.info.project).load_record(run.info.id)
    unscored = record and any(assertion.pass_rate is None for assertion in record.assertions)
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
