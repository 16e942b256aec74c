"""`shiftmap history` and `shiftmap show`."""

from typing import Annotated

import typer
from typer import Argument, Option

from shiftmap.cli.emit import check_outputs, emit
from shiftmap.cli.options import OutputOptions, PolicyOptions, StoreOption, with_option_groups

app = typer.Typer()

Project = Annotated[str | None, Option(metavar="NAME", help="Look only in this project.")]


@app.command()
@with_option_groups
def history(
    output: OutputOptions,
    project: Project = None,
    version: Annotated[str | None, Option(metavar="TAG", help="Only runs with this tag.")] = None,
    limit: Annotated[int, Option(metavar="N", min=1, max=10**9, help="How many runs.")] = 20,
    store: StoreOption = None,
) -> None:
    """List stored runs, newest first."""
    from shiftmap.api import history as api
    from shiftmap.store.location import store_files

    check_outputs(output, store_files(store))
    emit(api.history(store, project=project, version=version, limit=limit), output)


@app.command()
@with_option_groups
def show(
    output: OutputOptions,
    options: PolicyOptions,
    refs: Annotated[
        list[str] | None,
        Argument(metavar="[REF ...]", help="Ids, version tags or pins.  [default: the latest]"),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="REF", help="Compare with this stored run or results file.")
    ] = None,
    project: Project = None,
    store: StoreOption = None,
) -> None:
    """Report on stored runs again, with no new call.

    --metric, --extract, --field and --tolerance score the stored answers afresh.
    """
    from shiftmap.api import history as api
    from shiftmap.store.location import store_files

    check_outputs(output, [*filter(None, [against]), *store_files(store)])
    policy = options.policy()
    emit(
        api.show(*refs or [], store=store, policy=policy, project=project, against=against), output
    )
