"""`shiftmap history` and `shiftmap show`."""

import sys
from datetime import timedelta
from typing import Annotated, Any

import typer
from typer import Argument, Option

from shiftmap.cli.emit import check_outputs, emit
from shiftmap.cli.options import OutputOptions, StoreOption, taking_options, with_option_groups
from shiftmap.core.errors import Error
from shiftmap.core.tasks import Task

app = typer.Typer()

Project = Annotated[str | None, Option(metavar="NAME", help="Look only in this project.")]


@app.command()
@with_option_groups
def history(
    output: OutputOptions,
    project: Project = None,
    version: Annotated[str | None, Option(metavar="TAG", help="Only runs with this tag.")] = None,
    limit: Annotated[int, Option(metavar="N", min=1, max=10**9, help="How many runs.")] = 20,
    trend: Annotated[
        bool, Option("--trend", help="Show only the trend per assertion, of every evaluation.")
    ] = False,
    name: Annotated[
        str | None,
        Option(metavar="TEXT", help="The trends of evaluations with this in their name."),
    ] = None,
    prune: Annotated[
        bool, Option("--prune", help="Delete old runs, but no pinned run or current baseline.")
    ] = False,
    keep: Annotated[
        int | None,
        Option(metavar="N", min=0, max=10**9, help="--prune: spare the newest N of each."),
    ] = None,
    older_than: Annotated[
        int | None, Option(metavar="DAYS", min=0, max=10**5, help="--prune: spare what is newer.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="--prune: only say what would go.")] = False,
    store: StoreOption = None,
) -> None:
    """List stored runs, newest first, and the trend of each assertion."""
    from shiftmap.api import history as api
    from shiftmap.evaluation import trends
    from shiftmap.report.wording import count, listing
    from shiftmap.store.location import store_files

    check_outputs(output, store_files(store))
    if prune != (keep is not None or older_than is not None) or (prune and (version or name)):
        fix = "write --prune --keep N, or --prune --older-than DAYS; only --project narrows it"
        raise Error("cannot tell which runs to delete", code="invalid_option", fix=fix)
    if prune:
        age = None if older_than is None else timedelta(days=older_than)
        gone = trends.prune(store, keep=keep or 0, older_than=age, project=project, dry_run=dry_run)
        ids = f": {listing(list(map(str, gone)), 10)}" if gone else ""
        print(
            f"{'Would delete' if dry_run else 'Deleted'} {count(len(gone), 'run')}{ids}.",
            file=sys.stderr,
        )
    if trend or name:
        emit(trends.trends(store, project=project, name=name, limit=limit), output)
    else:
        emit(api.history(store, project=project, version=version, limit=limit), output)


@app.command(cls=taking_options(Task.COMPARE_STORED | Task.SCENARIO))
@with_option_groups
def show(
    output: OutputOptions,
    refs: Annotated[
        list[str] | None,
        Argument(metavar="[REF ...]", help="Ids, version tags or pins.  [default: the latest]"),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="REF", help="Compare with this stored run or results file.")
    ] = None,
    project: Project = None,
    store: StoreOption = None,
    **options: Any,
) -> None:
    """Report on stored runs again, with no new call.

    --metric, --extract, --field and --tolerance score the stored answers afresh.
    """
    from shiftmap.api import history as api
    from shiftmap.core.options import Policy
    from shiftmap.store.location import store_files

    check_outputs(output, [*filter(None, [against]), *store_files(store)])
    policy = Policy(**options)
    emit(
        api.show(*refs or [], store=store, policy=policy, project=project, against=against), output
    )
