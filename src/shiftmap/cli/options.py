"""Turning the option models into flags, and the flags that only the command line has."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option
from typer.core import TyperCommand
from typer.main import get_command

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


@dataclass(frozen=True)
class OutputOptions:
    format: Annotated[
        Literal["text", "json", "markdown", "junit", "html"] | None,
        Option("--format", help="How to write the report. By default, text."),
    ] = None
    output: Annotated[
        list[Path] | None,
        Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Write the report here, in the format of its suffix. Repeatable.",
        ),
    ] = None
    items: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write every item here: .csv, .tsv, .jsonl, .json, .parquet."),
    ] = None


def taking_options(tasks: Task, *, calls_models: bool = False) -> type[TyperCommand]:
    """A command class with a flag for each option that any of these tasks reads."""

    class CommandWithOptions(TyperCommand):
        has_flags = False

        def get_params(self, ctx: Any) -> Any:
            # Added on first use, so that `shiftmap --help` does not wait for pydantic's import.
            if not self.has_flags:
                from shiftmap.core.options import Policy, RunOptions

                fields = RunOptions.fields_for(tasks) if calls_models else {}
                self.params += _flags_for(fields | Policy.fields_for(tasks))
                self.has_flags = True
            return super().get_params(ctx)

    return CommandWithOptions


def _flags_for(fields: "Mapping[str, FieldInfo]") -> list[Any]:
    holder = typer.Typer(add_completion=False)
    parameters = [_parameter_for(name, field) for name, field in fields.items()]
    holder.command()(_with_signature(lambda: None, parameters))
    return list(get_command(holder).params)


def _parameter_for(name: str, field: "FieldInfo") -> inspect.Parameter:
    from shiftmap.core.options import flag_of, usage_of

    metavar, flag, help = usage_of(field).metavar, flag_of(name, field), field.description or ""
    kind: Any = int if metavar == "N" else str
    if metavar is None:
        kind = bool
        flag += f"/--no-{flag[2:]}" if field.default is True else ""
    elif field.default == () or "=" in metavar:
        kind = list[str]
        help += " Repeatable."
    elif field.default is not None:
        help += f" By default, {field.default}."
    annotation = Annotated[kind | None, Option(flag, metavar=metavar, help=help)]
    return inspect.Parameter(name, _KEYWORD, default=None, annotation=annotation)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take `output: OutputOptions` whole, and as `**options` the flags given.

    Typer sees a flag for each field of `OutputOptions`. The rest come from `taking_options`.
    """
    parameters = inspect.signature(command).parameters.values()
    own = [p for p in parameters if p.name != "output" and p.kind is not p.VAR_KEYWORD]
    for_output = list(inspect.signature(OutputOptions).parameters.values())

    @functools.wraps(command)
    def regrouped(**values: Any) -> None:
        output = OutputOptions(**{p.name: values.pop(p.name) for p in for_output})
        arguments = {p.name: values.pop(p.name) for p in own}
        given = {name: value for name, value in values.items() if value not in (None, (), [])}
        command(output=output, **arguments, **given)

    return _with_signature(regrouped, [*own, *for_output])


def _with_signature(
    function: Callable[..., None], parameters: list[inspect.Parameter]
) -> Callable[..., None]:
    vars(function)["__signature__"] = inspect.Signature(
        [p.replace(kind=_KEYWORD) for p in parameters]
    )
    function.__annotations__ = {p.name: p.annotation for p in parameters}
    return function
