"""Ask models and report: on a dataset, or on a scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, cast

from shiftmap.api.datasets import describe_dataset, run_dataset
from shiftmap.api.plans import Text, plan_dataset, several
from shiftmap.api.report import Report
from shiftmap.api.stored import baseline_run
from shiftmap.core.errors import Error
from shiftmap.core.plan import Plan
from shiftmap.core.policy import Policy
from shiftmap.core.run import Provenance, Run
from shiftmap.core.target import Target, TargetLike
from shiftmap.readers.formats import Readable
from shiftmap.report.gate import check_requirements
from shiftmap.runner.blocking import block_on
from shiftmap.runner.options import RunOptions
from shiftmap.store.store import StoreLike, open_store
from shiftmap.targets.resolve import SHARED_SETTINGS, resolve_target

if TYPE_CHECKING:
    from shiftmap.scenario.scenario import Scenario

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
    prompt: Text | Sequence[Text] | None = None,
    system: Text | Sequence[Text] | None = None,
    settings: Mapping[str, Any] | None = None,
    against: str | int | Run | None = None,
    dry_run: bool = False,
    store: StoreLike = None,
    policy: Policy | None = None,
    **keywords: Any,
) -> Report:
    """Ask each target, store every answer, and compare each with the first, or with `against`.

    `source` is a dataset (a file, a frame or a list of dicts) or a scenario. A target is a string
    such as "openai:MODEL", or a function from text to text. `settings` go to each target that
    does not set its own. Other keywords are `SHARED_SETTINGS` and the fields of `RunOptions` and
    `Policy`.
    """
    shared = {name: keywords.pop(name) for name in SHARED_SETTINGS if name in keywords}
    shared = {**(settings or {}), **{name: it for name, it in shared.items() if it is not None}}
    options, others = RunOptions().taking(keywords)
    policy = (policy or Policy()).updated(others)
    check_requirements(policy.require)
    given: list[TargetLike] = [*several(targets), *several(target)]
    if options.stop_early and (options.perturb or _evaluation(source) or _scenario(source)):
        raise Error(
            "--stop-early is for a dataset, not for a scenario, an evaluation or --perturb",
            code="invalid_option",
            fix="leave it out; --max-calls and --max-cost limit any run",
        )
    if text := _evaluation(source):
        from shiftmap.api.evaluation_file import run_file

        if prompt or system:
            fix = "write them in the evaluation"
            raise Error("--prompt and --system are for datasets", code="invalid_option", fix=fix)
        return await run_file(
            Path(str(source)).expanduser(),
            text,
            given,
            open_store(store),
            options,
            policy,
            settings=shared,
            against=against,
            dry_run=dry_run,
        )
    scenario = _scenario(source)
    asked = _targets(given, shared, optional=dry_run and scenario is not None)
    prompts: list[Text] = several(prompt)
    systems: list[Text] = several(system)
    _check_options_apply(scenario is not None, options, prompts, systems)

    store = open_store(store)
    mapped: Scenario | Plan | None = scenario
    versions = []
    new = Provenance(asked[0].info.label if asked else "")
    if scenario is None:
        repeats = 1 if options.perturb else options.repeats or 1
        versions = plan_dataset(cast(Readable, source), asked, prompts, systems, repeats, policy)
        new = versions[0][0].info
        mapped = versions[0][0] if options.perturb else None
    baseline = None
    if against is not None:
        baseline = baseline_run(against, store, policy, replace(new, project=options.project))
        options = replace(options, baselines=(baseline.info.id or 0,))

    if mapped is not None:
        from shiftmap.api.map import describe_scenario, run_scenario

        if dry_run:
            return describe_scenario(mapped, asked, options, policy)
        return await run_scenario(mapped, asked, store, options, policy, against=baseline)
    if dry_run:
        return describe_dataset(versions, store, options, policy, baseline)
    return await run_dataset(versions, store, options, policy, baseline)


def _evaluation(source: object) -> str | None:
    """The text of a YAML file that has assertions, which no scenario does."""
    if not (isinstance(source, str | PurePath) and str(source).lower().endswith((".yaml", ".yml"))):
        return None
    from shiftmap.api.scenarios import read_spec
    from shiftmap.scenario.document import load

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


def _check_options_apply(
    is_scenario: bool, options: RunOptions, prompts: Sequence[Text], systems: Sequence[Text]
) -> None:
    """An option that was silently passed over would leave the user believing it had worked."""
    if is_scenario:
        if prompts or systems:
            fix = "write them in the scenario"
            raise Error("--prompt and --system are for datasets", code="invalid_option", fix=fix)
    elif options.perturb:
        if max(len(prompts), len(systems)) > 1:
            raise Error(
                "--perturb takes one prompt", code="invalid_option", fix="run each by itself"
            )
    elif flags := [it for it in ("quick", "constrain", "judge", "cases") if getattr(options, it)]:
        fix = "leave it out, or add --perturb all"
        raise Error(f"--{flags[0]} is not for a plain dataset", code="invalid_option", fix=fix)
