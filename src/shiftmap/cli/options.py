"""Options that several commands share, declared once."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from shiftmap.core.errors import Error
from shiftmap.core.policy import METRICS, Policy

StoreOption = Annotated[
    str | None,
    Option(
        "--store",
        metavar="PATH|URL",
        help="Where runs are kept.  [default: $SHIFTMAP_STORE, else .shiftmap/store.db]",
    ),
]


@dataclass(frozen=True)
class OutputOptions:
    format: Annotated[
        Literal["text", "json", "markdown", "junit", "html"] | None,
        Option("--format", help="How to write the report.  [default: text]"),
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


@dataclass(frozen=True)
class PolicyOptions:
    gate: Annotated[
        bool, Option("--gate", help="Exit 1 when worse, and 3 when the data cannot tell.")
    ] = False
    require: Annotated[
        list[str] | None,
        Option(metavar="EXPR", help="Exit 1 unless this holds, as in 'accuracy>=0.9'. Repeatable."),
    ] = None
    margin: Annotated[
        float | None, Option(metavar="POINTS", help="The drop that you can accept.  [default: 3]")
    ] = None
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"{', '.join(METRICS)}, or python:FILE.py:FUNCTION."
            "  [default: the file's own scores, else auto]",
        ),
    ] = None
    scorer: Annotated[
        str | None, Option(metavar="NAME", help="Which of the file's own scores to use.")
    ] = None
    tolerance: Annotated[float, Option(help="How far a number may be from the expected.")] = (
        Policy.tolerance
    )
    extract: Annotated[
        str | None, Option(metavar="REGEX", help="Take the answer from this pattern's last match.")
    ] = None
    field: Annotated[
        str | None, Option(metavar="PATH", help="Take the answer from this JSON field.")
    ] = None
    scale: Annotated[str | None, Option(metavar="LOW:HIGH", help="The range of graded scores.")] = (
        None
    )
    lower_is_better: Annotated[
        bool | None,
        Option(
            "--lower-is-better/--higher-is-better",
            help="Which way is good.  [default: as the score's name says, else higher]",
        ),
    ] = None
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Slice by this column too. Repeatable.")
    ] = None
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=NAME", help="Name a column, as in output_b=candidate. Repeatable."),
    ] = None
    a: Annotated[
        str | None, Option("--a", metavar="VERSION", help="The baseline, in a file of several.")
    ] = None
    b: Annotated[
        str | None, Option("--b", metavar="VERSION", help="The candidate, in a file of several.")
    ] = None
    max_listed: Annotated[int, Option(metavar="N", help="The most items in each JSON list.")] = (
        Policy.max_listed
    )
    seed: Annotated[int, Option(metavar="N", help="Seeds sampling and permutation tests.")] = 0

    def policy(self) -> Policy:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if self.scale is not None:
            given["scale"] = _parse_scale(self.scale)
        given["columns"] = dict(map(_parse_column, given.pop("column", [])))
        return Policy(**given)


def _parse_scale(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise Error(f"cannot read --scale {text}", fix="write LOW:HIGH, such as 1:5") from None
    return low, high


def _parse_column(text: str) -> tuple[str, str]:
    role, equals, name = text.partition("=")
    if not equals:
        raise Error(f"cannot read --column {text}", fix="write ROLE=NAME, such as output_b=new")
    return role.strip(), name


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take dataclasses of options: Typer sees their fields, one flag for each."""
    parameters = inspect.signature(command).parameters.values()
    groups = {p.name: p.annotation for p in parameters if hasattr(p.annotation, "__match_args__")}
    flat = [p for p in parameters if p.name not in groups]
    for group in groups.values():
        flat += inspect.signature(group).parameters.values()

    @functools.wraps(command)
    def regrouped(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    keywords = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in flat]
    vars(regrouped)["__signature__"] = inspect.Signature(keywords)
    regrouped.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return regrouped
