"""Ask models and report: on a dataset, or on a scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, cast

from shiftmap.comparison.datasets.job import describe_dataset, run_dataset
from shiftmap.comparison.datasets.plans import plan_dataset, several
from shiftmap.comparison.run_refs import baseline_run, refuse_choice_of_baseline
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions, split_options
from shiftmap.core.plan import Plan
from shiftmap.core.run import Provenance
from shiftmap.core.target import Target, TargetLike
from shiftmap.core.tasks import Task
from shiftmap.readers.formats import Readable
from shiftmap.report.gate import check_requirements
from shiftmap.report.report import Report
from shiftmap.runner.blocking import block_on
from shiftmap.store.store import StoreLike, open_store
from shiftmap.targets.resolve import resolve_target

if TYPE_CHECKING:
    from shiftmap.scenarios.spec.scenario import Scenario

_TABLES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")


def run(
    source: "Readable | Scenario", targets: TargetLike | Sequence[TargetLike] = (), **keywords: Any
) -> Report:
    """`arun`, for code that is not async. It works in a notebook too."""
    return block_on(arun(source, targets, **keywords))


async def arun(
    source: "Readable | Scenario",
    targets: TargetLike | Sequence[TargetLike] = (),
    *,
    target: TargetLike | None = None,
    settings: Mapping[str, Any] | None = None,
    store: StoreLike = None,
    policy: Policy | None = None,
    **keywords: Any,
) -> Report:
    """Ask each target, store every answer, and compare each with the first, or with `against`.

    `source` is a dataset (a file, a frame or a list of dicts) or a scenario. A target is a string
    such as "openai:MODEL", or a function from text to text. `settings` go to each target that
    does not set its own. Other keywords are the fields of `RunOptions` and `Policy`.
    """
    options, policy = split_options(keywords, policy)
    shared = {**(settings or {}), **options.target_settings}
    check_requirements(policy.require)
    given: list[TargetLike] = [*several(targets), *several(target)]
    if text := _evaluation(source):
        from shiftmap.evaluation.spec_file import run_file

        _refuse_unused(Task.EVALUATION, options, policy)
        return await run_file(
            Path(str(source)).expanduser(),
            text,
            given,
            open_store(store),
            options,
            policy,
            settings=shared,
        )
    scenario = _scenario(source)
    asked = _targets(given, shared, optional=options.dry_run and scenario is not None)
    dataset_task = Task.PERTURBED_DATASET if options.perturb else Task.DATASET
    _refuse_unused(dataset_task if scenario is None else Task.SCENARIO, options, policy)
    if options.perturb and max(len(options.prompt), len(options.system)) > 1:
        raise Error("--perturb takes one prompt", code="invalid_option", fix="run each by itself")

    store = open_store(store)
    mapped: Scenario | Plan | None = scenario
    versions = []
    new = Provenance(asked[0].info.label if asked else "")
    if scenario is None:
        repeats = 1 if options.perturb else options.repeats or 1
        versions = plan_dataset(
            cast(Readable, source), asked, options.prompt, options.system, repeats, policy
        )
        new = versions[0][0].info
        mapped = versions[0][0] if options.perturb else None
    baseline = None
    if options.against is not None:
        baseline = baseline_run(
            options.against, store, policy, replace(new, project=options.project)
        )
        options = options.updated(baselines=(baseline.info.id or 0,))

    if mapped is not None:
        from shiftmap.scenarios.job import describe_scenario, run_scenario

        if options.dry_run:
            return describe_scenario(mapped, asked, options, policy)
        return await run_scenario(mapped, asked, store, options, policy, against=baseline)
    if options.dry_run:
        return describe_dataset(versions, store, options, policy, baseline)
    return await run_dataset(versions, store, options, policy, baseline)


def _evaluation(source: object) -> str | None:
    """The text of a YAML file that has assertions, which no scenario does."""
    if not (isinstance(source, str | PurePath) and str(source).lower().endswith((".yaml", ".yml"))):
        return None
    from shiftmap.api.scenarios import read_spec
    from shiftmap.core.yaml_document import load

    text = read_spec(Path(source))
    data = load(text, str(source)).data if "assertions" in text else None
    return text if isinstance(data, dict) and "assertions" in data else None


def _scenario(source: "Readable | Scenario") -> "Scenario | None":
    # Decided by its name where that is enough, so that a dataset does not wait for YAML's import.
    if isinstance(source, str | PurePath) and PurePath(source).suffix.lower() in _TABLES:
        return None
    from shiftmap.api.scenarios import find_scenario

    return find_scenario(source)


def _targets(
    given: Sequence[TargetLike], settings: Mapping[str, Any], *, optional: bool
) -> list[Target]:
    if not given and not optional:
        raise Error(
            "there is no target to ask",
            code="invalid_option",
            fix="add --target openai:MODEL, or try a simulated model with --target sim:good",
        )
    targets = [resolve_target(it, settings) for it in given]
    if settings.get("ray") and not any(it.info.name.startswith("python:") for it in targets):
        raise Error("--ray runs Python targets, and there is none", fix="leave out --ray")
    return targets


def _refuse_unused(task: Task, options: RunOptions, policy: Policy) -> None:
    options.refuse_unused(task)
    policy.refuse_unused(task)
    if options.against is None:
        refuse_choice_of_baseline(policy)
