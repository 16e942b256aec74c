"""From a dataset, its templates and its targets to a plan for each version."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from os import PathLike
from pathlib import PurePath
from typing import Any

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import PLANNED, Notice, Plan, Provenance, repeat_prompts
from shiftmap.core.schema import tag_column, tag_names, with_missing
from shiftmap.core.target import Target
from shiftmap.core.text import tell_apart
from shiftmap.readers.columns import assign_roles, find_name
from shiftmap.readers.formats import Readable
from shiftmap.readers.tables.datasets import COLUMN_PREFIX, read_dataset
from shiftmap.readers.tables.offered_tools import read_tool_lists
from shiftmap.readers.templates import Template, read_template

# More than any budget buys, and what a slip in --repeats would otherwise fill memory with.
MOST_CALLS = 20_000_000


def check_calls(calls: int) -> None:
    """Refuse a run that plans too many calls."""
    if calls > MOST_CALLS:
        raise Error(f"a run can make at most {MOST_CALLS:,} calls", fix="lower --repeats")


def plan_dataset(
    source: Readable,
    targets: Sequence[Target],
    prompts: Sequence[str | PathLike[str]],
    systems: Sequence[str | PathLike[str]],
    repeats: int,
    policy: Policy,
    tools: Sequence[Any] = (),
) -> list[tuple[Plan, Target]]:
    """Plan each version's calls. One of a thing serves all versions; several pair off in order."""
    counts = {"targets": len(targets), "prompts": len(prompts), "system prompts": len(systems)}
    tool_lists = read_tool_lists(tools)
    counts["lists of tools"] = len(tool_lists)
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
        slice_by=tuple(tag for tag in tag_names(dataset) if tag in ("category", *policy.by)),
    )
    templates = (cycle([*map(read_template, texts)] or [None]) for texts in (prompts, systems))
    chosen = list(islice(zip(*templates, cycle(targets), strict=False), versions))
    offered = list(islice(cycle(tool_lists), versions))
    labels = []
    for number, (prompt, system, target) in enumerate(chosen, 1):
        # A label names what differs between the versions.
        names = [target.info.label] if len(targets) > 1 or versions == 1 else []
        for kind, template, texts in (("prompt", prompt, prompts), ("system", system, systems)):
            if template and len(texts) > 1:
                names.append(template.file or f"{kind} {number}")
        if len(tool_lists) > 1:
            names.append(offered[number - 1][0])
        labels.append(", ".join(names))
    labels = tell_apart(labels, form="{} #{}")
    renamed = _find_renamed(dataset, policy)
    datasets = [dataset.with_columns(tools=pl.lit(own, pl.String)) for _, own in offered]
    plans = (
        _plan_version(own, replace(info, label=label), prompt, system, repeats)
        for label, (prompt, system, _), own in zip(labels, chosen, cycle(datasets or [dataset]))
    )
    return [
        (replace(plan, renamed=renamed), target)
        for plan, (_, _, target) in zip(plans, chosen, strict=True)
    ]


def _find_renamed(dataset: pl.DataFrame, policy: Policy) -> dict[str, str]:
    own = [name for name in dataset.columns if name.startswith(COLUMN_PREFIX)]
    names = [name.removeprefix(COLUMN_PREFIX) for name in own]
    roles = assign_roles(names, policy.columns, "", dataset=True)
    columns = {"id": "item", "input": "input", "expected": "expected"}
    return {name: column for role, column in columns.items() if (name := roles.get(role))}


def _plan_version(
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
    used = {name for column in filled.values() for name in column.meta.root_names()}
    if prompt and not used:
        raise Error(
            "the prompt names no column, so every item would be asked the same thing",
            place=prompt.file or "--prompt",
            fix="put {input}, or any {column}, in single braces where it should go",
        )
    if "tools" in dataset.columns and find_name(f"{COLUMN_PREFIX}tools", used):
        dataset = dataset.drop("tools")  # the prompt spells them out, for a model that takes none
    shows_expected = "expected" in dataset.columns and any(
        dataset[name].equals(dataset["expected"].fill_null("")) for name in used
    )
    notice = Notice("expected_in_prompt", "The prompt shows the model the expected value.")
    items = with_missing(dataset.with_columns(**filled), PLANNED).with_columns(variant=pl.lit(""))
    trials = repeat_prompts(items.drop("repeat"), repeats)
    info = replace(
        info,
        prompt=prompt.text if prompt else None,
        system=system.text if system else None,
        notices=(notice,) if shows_expected else (),
    )
    return Plan(info, trials.select(*PLANNED, *map(tag_column, tag_names(dataset))))
