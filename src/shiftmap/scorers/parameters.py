"""Deciding which column each parameter of a user's scoring function receives."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.schema import tag_column, tag_names
from shiftmap.readers.columns import SIDES, assign_roles, find_name, normalize_name, split_side

ARGUMENTS = ("output", "expected", "input")
# These are given as lists, and only to a parameter of the same name.
TRACE_ARGUMENTS = ("calls", "conversation")
# Names for the first parameter that mean the output, though a column so named would not be it.
_LOOSE_NAMES = ("answer", "text", "label", "solution", "item")


def bind_parameters(
    function: Callable[..., Any], rows: pl.DataFrame, columns: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Choose the columns to pass by position, and those to pass under a parameter's name.

    A parameter that is named for no column takes what is left of `ARGUMENTS`, in order.
    """
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-ins have no signature
        return list(ARGUMENTS[:2]), {}
    named = _columns_named(parameters, rows, columns)
    spare = [column for column in ARGUMENTS if column not in named.values()]
    by_position: list[str] = []
    by_name: dict[str, str] = {}
    for parameter in parameters:
        is_required = parameter.default is parameter.empty
        if parameter.kind is parameter.VAR_POSITIONAL:
            by_position += [column for column in spare if column != "input"]
            spare = []
        elif parameter.kind is parameter.VAR_KEYWORD:
            by_name |= {column: column for column in spare}
        elif parameter.name in named:
            by_keyword = parameter.kind is parameter.KEYWORD_ONLY or not is_required
            if by_keyword and parameter.kind is not parameter.POSITIONAL_ONLY:
                by_name[parameter.name] = named[parameter.name]
            else:
                by_position.append(named[parameter.name])
        elif is_required:
            if not spare or parameter.kind is parameter.KEYWORD_ONLY:
                known = ", ".join([*ARGUMENTS, *TRACE_ARGUMENTS, *tag_names(rows)])
                problem = f"there is nothing to pass for the metric's parameter {parameter.name!r}"
                raise Error(
                    problem, code="invalid_option", fix=f"give it a default, or take only: {known}"
                )
            by_position.append(spare.pop(0))
    if {"output", *TRACE_ARGUMENTS}.isdisjoint([*by_position, *by_name.values()]):
        raise Error(
            "no parameter of the metric takes the output, so every version would score the same",
            code="invalid_option",
            found=", ".join(parameter.name for parameter in parameters) or "no parameters",
            fix="name the parameter that takes it `output`",
        )
    return by_position, by_name


def _columns_named(
    parameters: Sequence[inspect.Parameter], rows: pl.DataFrame, columns: Mapping[str, str]
) -> dict[str, str]:
    """For each parameter that is named for a column, that column of `rows`.

    A column with a role has lost the file's name for it, so names are read as a file's are.
    """
    single = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    tags = tag_names(rows)
    named = {}
    for parameter in single:
        name = parameter.name
        chosen = next((role for role, own in columns.items() if find_name(own, [name])), None)
        if name in ARGUMENTS:
            named[name] = name
        elif tag := find_name(name, tags):
            named[name] = tag_column(tag)
        elif name in TRACE_ARGUMENTS and not chosen:
            named[name] = name
        elif sided := [tag for tag in tags if split_side(tag) in _both_sides(name)]:
            raise Error(
                f"cannot tell which column the metric's parameter {name!r} is to take",
                code="ambiguous_column",
                found=", ".join(sided),
                fix=f"give each version a file, or rows, of its own, with one column {name!r}",
            )
        elif chosen or parameter.default is parameter.empty:
            role = (
                split_side(chosen)[0] if chosen else _role_of(name, is_first=parameter is single[0])
            )
            column = "item" if role == "id" else role
            if column in (*ARGUMENTS, "item") and column in rows.columns:
                named[name] = column
    return named


def _both_sides(name: str) -> list[tuple[str, str]]:
    return [(normalize_name(name), side) for side in SIDES]


def _role_of(name: str, *, is_first: bool) -> str | None:
    if is_first and normalize_name(name) in _LOOSE_NAMES:
        return None
    roles = assign_roles([name], None, "", dataset=True)
    return next((role for role in (*ARGUMENTS, "id") if roles.get(role)), None)
