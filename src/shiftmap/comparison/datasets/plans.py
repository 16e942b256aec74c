"""From a dataset, its templates and its targets to a plan for each version."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import polars as pl

from shiftmap.comparison.datasets.templates import Template, template
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.plan import PLANNED, Plan, repeated
from shiftmap.core.run import Notice, Provenance
from shiftmap.core.schema import tag_column, tag_names, with_missing
from shiftmap.core.target import Target
from shiftmap.readers.formats import Readable
from shiftmap.readers.tables.datasets import read_dataset
from shiftmap.runner.identity import distinct

# More than any budget buys, and what a slip in --repeats would otherwise fill memory with.
MOST_CALLS = 20_000_000

Text = str | os.PathLike[str]


def several(given: Any) -> list[Any]:
    if isinstance(given, Sequence) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


def check_calls(calls: int) -> None:
    if calls > MOST_CALLS:
        raise Error(f"a run can make at most {MOST_CALLS:,} calls", fix="lower --repeats")


def plan_dataset(
    source: Readable,
    targets: Sequence[Target],
    prompts: Sequence[Text],
    systems: Sequence[Text],
    repeats: int,
    policy: Policy,
) -> list[tuple[Plan, Target]]:
    """One of a thing is shared by all the versions; several are paired off in order."""
    counts = {"targets": len(targets), "prompts": len(prompts), "system prompts": len(systems)}
    versions = max(counts.values())
    if any(count not in (0, 1, versions) for count in counts.values()):
        raise Error(
            "cannot tell which prompt goes with which target",
            code="invalid_option",
            found=", ".join(f"{count} {name}" for name, count in counts.items() if count > 1),
            fix="give one of each for every version, or one for all of them",
        )
    dataset = read_dataset(source, policy, templated=bool(prompts))
    check_calls(dataset.height * repeats * versions)
    info = Provenance(
        "",
        kind="dataset",
        source=PurePath(source).as_posix() if isinstance(source, str | PurePath) else None,
        slice_by=tuple(it for it in tag_names(dataset) if it == "category" or it in policy.by),
    )
    asked = [[template(it) for it in given] for given in (prompts, systems)]
    plans, chosen = [], []
    for index in range(versions):
        target = targets[index % len(targets)]
        prompt, system = (given[index % len(given)] if given else None for given in asked)
        names = [target.info.label] if len(targets) > 1 or versions == 1 else []
        for kind, given, it in (("prompt", prompts, prompt), ("system", systems, system)):
            if it and len(given) > 1:
                names.append(it.file or f"{kind} {index + 1}")
        plans.append(_plan(dataset, replace(info, label=", ".join(names)), prompt, system, repeats))
        chosen.append(target)
    labels = distinct([plan.info.label for plan in plans])
    return [
        (replace(plan, info=replace(plan.info, label=label)), target)
        for plan, label, target in zip(plans, labels, chosen, strict=True)
    ]


def _plan(
    dataset: pl.DataFrame,
    info: Provenance,
    prompt: Template | None,
    system: Template | None,
    repeats: int,
) -> Plan:
    filled = {}
    if system:
        filled["system"] = system.filled(dataset, "--system").replace("", None)
    if prompt:
        filled["input"] = prompt.filled(dataset, "--prompt")
    used = [name for it in filled.values() for name in it.meta.root_names()]
    if prompt and not used:
        raise Error(
            "the prompt names no column, so every item would be asked the same thing",
            place=prompt.file or "--prompt",
            fix="put {input}, or any {column}, in single braces where it should go",
        )
    notices = tuple(
        Notice("expected_in_prompt", "The prompt shows the model the expected value.")
        for name in dict.fromkeys(used)
        if "expected" in dataset.columns and dataset[name].equals(dataset["expected"].fill_null(""))
    )
    items = with_missing(dataset.with_columns(**filled), PLANNED).with_columns(variant=pl.lit(""))
    trials = repeated(items.drop("repeat"), repeats)
    info = replace(
        info,
        prompt=prompt.text if prompt else None,
        system=system.text if system else None,
        notices=notices[:1],
    )
    return Plan(info, trials.select(*PLANNED, *map(tag_column, tag_names(dataset))))
