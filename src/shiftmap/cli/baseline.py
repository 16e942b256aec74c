"""`shiftmap baseline`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from shiftmap.cli.options import StoreOption
from shiftmap.core.text import printable

if TYPE_CHECKING:
    from shiftmap.store.store import Pin

app = typer.Typer()
commands = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(commands, name="baseline", help="Pin, export and import the runs to compare with.")

Project = Annotated[str | None, Option(metavar="NAME", help="The project.")]
PinName = Annotated[
    str | None,
    Option(
        "--name",
        metavar="NAME",
        help="The pin's name, for --against.  [default: baseline, or baseline:EVALUATION]",
    ),
]


@commands.command()
def pin(
    ref: Annotated[
        str | None, Argument(help="An id or a version tag.  [default: the latest]")
    ] = None,
    name: PinName = None,
    project: Project = None,
    store: StoreOption = None,
) -> None:
    """Make a stored run the baseline, until another is pinned."""
    from shiftmap.evaluation import baselines

    _say("Pinned", baselines.pin(ref, name=name, project=project, store=store))


@commands.command()
def unpin(
    name: Annotated[str, Argument(help="A pin's name, or an evaluation's.")] = "baseline",
    project: Project = None,
    store: StoreOption = None,
) -> None:
    """Remove a pin. The run stays."""
    from shiftmap.evaluation import baselines

    _say("No longer pinned:", [baselines.unpin(name, project=project, store=store)])


@commands.command()
def export(
    refs: Annotated[
        list[str] | None,
        Argument(metavar="[REF ...]", help="Ids, tags or pins.  [default: every current baseline]"),
    ] = None,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="Its other baselines are kept.")
    ] = Path("baseline.json"),
    project: Project = None,
    store: StoreOption = None,
) -> None:
    """Write baselines, with their prompts and outputs, to a file that you can commit."""
    from shiftmap.evaluation import baselines

    for run in baselines.export(output, refs or [], project=project, store=store):
        print(printable(f"Wrote run {run.info.id} ({run.info.source or run.label}) to {output}"))


@commands.command("import")
def import_(
    file: Annotated[Path, Argument(help="An exported baseline, a results file or a log.")],
    name: PinName = None,
    project: Project = None,
    version: Annotated[str | None, Option(metavar="TAG", help="Tag the stored runs.")] = None,
    a: Annotated[
        str | None, Option("--a", metavar="VERSION", help="Which, in a file of several versions.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Store a file's runs, and pin them."""
    from shiftmap.core.options import Policy
    from shiftmap.evaluation import baselines

    pins = baselines.import_file(
        file, name=name, project=project, version=version, policy=Policy(a=a), store=store
    )
    _say("Stored and pinned", pins)


def _say(done: str, pins: Iterable["Pin"]) -> None:
    for it in pins:
        project = f" in the project {it.project}" if it.project else ""
        print(printable(f"{done} run {it.run_id} as {it.name!r}{project}"))
