"""Deciding which of a plan's columns a function's parameters, or a body's names, receive."""

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.run import Plan
from shiftmap.core.schema import tag_column, tag_names
from shiftmap.core.target import Target, TargetInputs
from shiftmap.readers.columns import assign_roles, find_name, list_names


def choose_columns(target: Target, plan: Plan | None) -> dict[str, str] | None:
    """Give the column for each name that an entered target asks for; None if it asks for none.

    A judge has no plan, and gets only its text.
    """
    inputs: TargetInputs | None = getattr(target, "inputs", None)
    if inputs is None:
        return None
    tags = _list_safe_tags(plan.trials) if plan else []
    # A scenario's levels are in its prompt. Only a function that insists is told them as well.
    levels = plan.info.slice_by if plan and plan.info.kind == "scenario" else ()
    chosen = {}
    if "tools" in inputs.parts and (tag := find_name("tools", tags)):  # one that defines no tools
        chosen["tools"] = tag_column(tag)
    for name, is_required in inputs.others.items():
        if name == "input" and (is_required or name == inputs.text):
            chosen[name] = "input"
        elif (tag := find_name(name, tags)) and (is_required or tag not in levels):
            chosen[name] = tag_column(tag)
        elif plan and is_required and name != inputs.text and _find_role(name) == "id":
            chosen[name] = "item"

    if "input" not in chosen.values():
        left = [name for name in inputs.others if name not in chosen]
        named = next((name for name in left if _find_role(name) == "input"), None)
        # What a prompt or a perturbation made of the text must be seen, whatever the columns.
        is_built = plan is not None and bool(plan.info.prompt or plan.info.kind != "dataset")
        must_be_seen = is_built and "messages" not in inputs.parts
        if inputs.text in left and not (named and inputs.others[named]):
            chosen[inputs.text] = "input"
        elif named and (inputs.others[named] or inputs.text):
            chosen[named] = "input"
        elif must_be_seen and inputs.text:
            chosen[inputs.text] = "input"
        elif must_be_seen:
            fix = inputs.how_to_take.format("input")
            raise Error("this target would never see the prompt", place=target.info.name, fix=fix)

    for name, is_required in inputs.others.items():
        if is_required and name not in chosen:
            is_expected = _find_role(name) == "expected"
            raise Error(
                f"there is nothing to pass for {name!r}"
                + (": a target never gets the expected value" if is_expected else ""),
                code="missing_column",
                place=target.info.name,
                found=list_names(["input", *(["id"] if plan else []), *tags]),
                fix="name it after one of these, or take it out",
            )
    return chosen


def _list_safe_tags(trials: pl.DataFrame) -> list[str]:
    """List the tags, but for any copy of the expected values, such as `--by` makes."""
    expected = trials.get_column("expected", default=None)
    if expected is None or not expected.count():
        return tag_names(trials)

    def is_copy(tag: str) -> bool:
        cells = trials[tag_column(tag)].cast(pl.String).str.strip_chars()
        return bool((cells.fill_null("") == expected.str.strip_chars()).all())

    return [tag for tag in tag_names(trials) if not is_copy(tag)]


def _find_role(name: str) -> str | None:
    """Find the part that a dataset's column of this name would play. A plan keeps only the part."""
    roles = assign_roles([name], None, "", dataset=True)
    return next((role for role in ("input", "expected", "id") if roles.get(role)), None)
