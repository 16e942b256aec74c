"""Turning the option models into flags, so that an option is declared in one place."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand
from typer.main import get_command

from shiftmap.cli.output import OutputOptions
from shiftmap.core.tasks import Task

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

_KEYWORD = inspect.Parameter.KEYWORD_ONLY

StoreOption = Annotated[
    str | None,
    Option(
        "--store",
        metavar="PATH|URL",
        help="Where runs are kept. By default, $SHIFTMAP_STORE, or else .shiftmap/store.db.",
    ),
]


def command_class_for(
    tasks: Task, *, calls_models: bool = False, without: Collection[str] = ()
) -> type[TyperCommand]:
    """Make a command class with a flag for each option that any of these tasks reads."""

    class CommandWithOptions(TyperCommand):
        has_flags = False

        def get_params(self, ctx: Any) -> Any:
            # Added on first use, so that `shiftmap --help` does not wait for pydantic's import.
            if not self.has_flags:
                from shiftmap.core.options import Policy, RunOptions

                own = Policy.fields_for(tasks)
                calling = RunOptions.fields_for(tasks) if calls_models else {}
                fields = calling | own if Task.DATASET in tasks else own | calling
                fields = {name: field for name, field in fields.items() if name not in without}
                self.params += _flags_for(fields, can_negate=Task.DATASET in tasks)
                self.has_flags = True
            return super().get_params(ctx)

    return CommandWithOptions


def _flags_for(fields: "Mapping[str, FieldInfo]", can_negate: bool) -> list[Any]:
    """Make the flags. A command that reads a suite must be able to turn off what that turns on."""
    holder = typer.Typer(add_completion=False)
    parameters = [_parameter_for(name, field, can_negate) for name, field in fields.items()]
    holder.command()(_set_signature(lambda: None, parameters))
    return list(get_command(holder).params)


def _parameter_for(name: str, field: "FieldInfo", can_negate: bool) -> inspect.Parameter:
    from shiftmap.core.options import flag_of, is_repeatable, usage_of

    metavar, flag, help = usage_of(field).metavar, flag_of(name, field), field.description or ""
    kind: Any = int if metavar == "N" else str
    if metavar is None:
        kind = bool
        if field.default is True or (can_negate and field.default is False):
            flag += f"/--no-{flag[2:]}"
    elif is_repeatable(field):
        kind = list[str]
        help += " Repeatable."
    elif field.default is not None:
        help += f" By default, {field.default}."
    annotation = Annotated[kind | None, Option(flag, metavar=metavar, help=help)]
    return inspect.Parameter(name, _KEYWORD, default=None, annotation=annotation)


def group_options(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take `output: OutputOptions` whole, and as `**options` the flags given.

    Typer sees a flag for each field of `OutputOptions`. The rest come from `command_class_for`.
    """
    declared = dict(inspect.signature(command).parameters)
    declared.pop("options", None)
    writes_report = declared.pop("output", None)
    for_output = dict(inspect.signature(OutputOptions).parameters) if writes_report else {}

    @functools.wraps(command)
    def regrouped(**values: Any) -> None:
        arguments = {name: values.pop(name) for name in declared}
        if writes_report:
            arguments["output"] = OutputOptions(**{name: values.pop(name) for name in for_output})
        flags = {name: value for name, value in values.items() if value not in (None, (), [])}
        command(**arguments, **flags)

    return _set_signature(regrouped, [*declared.values(), *for_output.values()])


def _set_signature(
    function: Callable[..., None], parameters: list[inspect.Parameter]
) -> Callable[..., None]:
    vars(function)["__signature__"] = inspect.Signature(
        [parameter.replace(kind=_KEYWORD) for parameter in parameters]
    )
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function
