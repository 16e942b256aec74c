"""Ask models and report: on a suite, a dataset, a scenario or an evaluation."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, cast

from shiftmap.comparison.datasets.job import DatasetJob
from shiftmap.comparison.datasets.plans import plan_dataset
from shiftmap.comparison.run_refs import refuse_choice_of_baseline, resolve_baseline
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions, split_options
from shiftmap.core.run import Plan, Provenance, Run
from shiftmap.core.target import Target, TargetLike
from shiftmap.core.tasks import Task
from shiftmap.pipeline import Job, execute
from shiftmap.readers.formats import Readable
from shiftmap.report.report import Report
from shiftmap.runner.blocking import block_on
from shiftmap.store.store import Store, StoreLike, open_store
from shiftmap.targets.resolve import resolve_target

if TYPE_CHECKING:
    from shiftmap.api.suite import Suite
    from shiftmap.evaluation.spec_file import YamlFile
    from shiftmap.scenarios.spec.scenario import Scenario

_TABLES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
DEFAULT_SUITE = "shiftmap.yaml"
# No scenario has one of these keys, so a suite with a misspelt `dataset` is still taken for one.
_SUITE_KEYS = ("dataset", "target", "targets", "scorers", "against", "gate", "require")


def run(
    source: "Readable | Scenario" = DEFAULT_SUITE,
    targets: TargetLike | Sequence[TargetLike] = (),
    **keywords: Any,
) -> Report:
    """Ask models and report, as `arun` does, from code that is not async or from a notebook."""
    return block_on(arun(source, targets, **keywords))


async def arun(
    source: "Readable | Scenario" = DEFAULT_SUITE,
    targets: TargetLike | Sequence[TargetLike] = (),
    *,
    target: TargetLike | None = None,
    settings: Mapping[str, Any] | None = None,
    store: StoreLike = None,
    policy: Policy | None = None,
    **keywords: Any,
) -> Report:
    """Ask each target, store every answer, and compare each with the first, or with `against`.

    `source` is a dataset (a file, a frame or a list of dicts), a scenario, or the YAML file of a
    suite or an evaluation. A target is a string such as "openai:MODEL", or a function from text to
    text. `settings` go to each target that does not set its own. Other keywords are the fields of
    `RunOptions` and `Policy`. Whatever is given here wins over a file.
    """
    named = [*_as_list(targets), *_as_list(target)]
    file, settings = _read_spec_file(source), settings or {}
    if suite := _as_suite(file):
        given = {"target": named or None, "store": store, **keywords}
        keywords = suite.under(given, also_set=[*settings, *(policy.given() if policy else ())])
        source, named = keywords.pop("dataset"), keywords.pop("target", [])
        store = keywords.pop("store", None)
    options, policy = split_options(keywords, policy)
    settings = {**settings, **options.target_settings}
    if file and not suite:
        from shiftmap.evaluation.spec_file import job_from_file

        _refuse_unused(Task.EVALUATION, options, policy)
        return await execute(
            job_from_file(file, named, settings, open_store(store), options, policy)
        )
    with suite.pointing_at_lines() if suite else nullcontext():
        job = _make_job(source, named, settings, open_store(store), options, policy, suite)
        return await execute(job)


def find_suite(source: str) -> "Suite | None":
    """Read the suite that `source` names, if it names one."""
    return _as_suite(_read_spec_file(source))


def _as_list(targets: Any) -> list[TargetLike]:
    if isinstance(targets, Sequence) and not isinstance(targets, str):
        return list(targets)
    return [] if targets is None else [targets]


def _make_job(
    source: "Readable | Scenario",
    named: Sequence[TargetLike],
    settings: Mapping[str, Any],
    store: Store,
    options: RunOptions,
    policy: Policy,
    suite: "Suite | None",
) -> Job:
    """Tell a scenario and a dataset apart, and plan the one that `source` is."""
    scenario = _find_scenario(source)
    targets = _resolve_targets(named, settings, optional=options.dry_run and scenario is not None)
    dataset_task = Task.PERTURBED_DATASET if options.perturb else Task.DATASET
    _refuse_unused(dataset_task if scenario is None else Task.SCENARIO, options, policy)
    if options.perturb and max(len(options.prompt), len(options.system)) > 1:
        raise Error("--perturb takes one prompt", code="invalid_option", fix="run each by itself")

    def baseline_for(new: Provenance) -> Run | None:
        if options.against is None:
            return None
        new = replace(new, project=options.project)
        return resolve_baseline(options.against, store, policy, new)

    mapped: Scenario | Plan
    if scenario is None:
        repeats = 1 if options.perturb else options.repeats or 1
        versions = plan_dataset(
            cast(Readable, source),
            targets,
            options.prompt,
            options.system,
            repeats,
            policy,
            options.tools,
        )
        if suite:
            versions = [(suite.rename(plan), target) for plan, target in versions]
        mapped = versions[0][0]
        baseline = baseline_for(mapped.info)
        if not options.perturb:
            job = DatasetJob(versions, baseline, store, options, policy)
            if not (options.pairwise or (options.stop_early and job.has_baseline_to_judge)):
                return job
            from shiftmap.comparison.datasets.joint_job import JointJob

            return JointJob(versions, baseline, store, options, policy)
    else:
        mapped = scenario
        baseline = baseline_for(Provenance(targets[0].info.label if targets else ""))
    from shiftmap.scenarios.job import MapJob

    return MapJob(mapped, targets, baseline, store, options, policy)


def _read_spec_file(source: object) -> "YamlFile | None":
    """Read a YAML file if it is a suite or an evaluation. A scenario has its own reader."""
    if not (isinstance(source, str | PurePath) and str(source).lower().endswith((".yaml", ".yml"))):
        return None
    if source == DEFAULT_SUITE and not os.path.lexists(DEFAULT_SUITE):
        fix = "write a suite with `dataset:` and `target:`, or name a dataset, a suite or a spec"
        raise Error(f"there is no {DEFAULT_SUITE} in this folder", code="not_found", fix=fix)
    from shiftmap.api.scenarios import read_spec
    from shiftmap.core.yaml_document import load

    text, keys = read_spec(Path(source)), ("assertions", *_SUITE_KEYS)
    document = load(text, str(source)) if re.search("|".join(keys), text) else None
    if not (document and isinstance(document.data, dict) and document.data.keys() & keys):
        return None
    from shiftmap.evaluation.spec_file import YamlFile

    return YamlFile(Path(source).expanduser(), document)


def _as_suite(file: "YamlFile | None") -> "Suite | None":
    if not file or ("assertions" in file.document.data and "dataset" not in file.document.data):
        return None
    from shiftmap.api.suite import Suite

    return Suite(file)


def _find_scenario(source: "Readable | Scenario") -> "Scenario | None":
    # Decided by its name where that is enough, so that a dataset does not wait for YAML's import.
    if isinstance(source, str | PurePath) and PurePath(source).suffix.lower() in _TABLES:
        return None
    from shiftmap.api.scenarios import find_scenario

    return find_scenario(source)


def _resolve_targets(
    named: Sequence[TargetLike], settings: Mapping[str, Any], *, optional: bool
) -> list[Target]:
    if not named and not optional:
        raise Error(
            "there is no target to ask",
            code="invalid_option",
            fix="add --target openai:MODEL, or try a simulated model with --target sim:good",
        )
    targets = [resolve_target(target, settings) for target in named]
    has_python = any(target.info.name.startswith("python:") for target in targets)
    if settings.get("ray") and not has_python:
        raise Error("--ray runs Python targets, and there is none", fix="leave out --ray")
    return targets


def _refuse_unused(task: Task, options: RunOptions, policy: Policy) -> None:
    options.refuse_unused(task)
    policy.refuse_unused(task)
    if options.against is None:
        refuse_choice_of_baseline(policy)
