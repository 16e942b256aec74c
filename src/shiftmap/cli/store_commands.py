"""The commands that work on stored runs: `history`, `show` and `baseline`."""

import sys
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from shiftmap.cli.options import StoreOption, command_class_for, group_options
from shiftmap.cli.output import OutputOptions, check_outputs, emit_report
from shiftmap.core.errors import Error
from shiftmap.core.tasks import Task
from shiftmap.core.text import printable

if TYPE_CHECKING:
    from shiftmap.store.store import Pin

app = typer.Typer()
baseline = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(baseline, name="baseline", help="Pin, export and import the runs to compare with.")

ProjectFilter = Annotated[str | None, Option(metavar="NAME", help="Look only in this project.")]
ProjectOption = Annotated[str | None, Option(metavar="NAME", help="The project.")]
PinName = Annotated[
    str | None,
    Option(
        "--name",
        metavar="NAME",
        help="The pin's name, for --against.  [default: baseline, or baseline:EVALUATION]",
    ),
]


@app.command()
@group_options
def history(
    output: OutputOptions,
    project: ProjectFilter = None,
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
    from shiftmap.store.location import list_store_files

    check_outputs(output, list_store_files(store))
    if prune != (keep is not None or older_than is not None) or (prune and (version or name)):
        fix = "write --prune --keep N, or --prune --older-than DAYS; only --project narrows it"
        raise Error("cannot tell which runs to delete", code="invalid_option", fix=fix)
    if prune:
        age = None if older_than is None else timedelta(days=older_than)
        gone = trends.prune(store, keep=keep or 0, older_than=age, project=project, dry_run=dry_run)
        ids = f": {listing(list(map(str, gone)), 10)}" if gone else ""
        action = "Would delete" if dry_run else "Deleted"
        print(f"{action} {count(len(gone), 'run')}{ids}.", file=sys.stderr)
    if trend or name:
        emit_report(trends.report_trends(store, project=project, name=name, limit=limit), output)
    else:
        emit_report(api.history(store, project=project, version=version, limit=limit), output)


@app.command(cls=command_class_for(Task.COMPARE_STORED | Task.SCENARIO))
@group_options
def show(
    output: OutputOptions,
    refs: Annotated[
        list[str] | None,
        Argument(metavar="[REF ...]", help="Ids, version tags or pins.  [default: the latest]"),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="REF", help="Compare with this stored run or results file.")
    ] = None,
    project: ProjectFilter = None,
    store: StoreOption = None,
    **options: Any,
) -> None:
    """Report on stored runs again, with no new call.

    --metric, --extract, --field and --tolerance score the stored answers afresh.
    """
    from shiftmap.api import history as api
    from shiftmap.core.options import Policy
    from shiftmap.store.location import list_store_files

    inputs = [*filter(None, [against]), *options.get("labels", [])]
    check_outputs(output, [*inputs, *list_store_files(store)])
    policy = Policy(**options)
    report = api.show(*refs or [], store=store, policy=policy, project=project, against=against)
    emit_report(report, output)


@baseline.command()
def pin(
    ref: Annotated[
        str | None, Argument(help="An id or a version tag.  [default: the latest]")
    ] = None,
    name: PinName = None,
    project: ProjectOption = None,
    store: StoreOption = None,
) -> None:
    """Make a stored run the baseline, until another is pinned."""
    from shiftmap.evaluation import baselines

    _print_pins("Pinned", baselines.pin(ref, name=name, project=project, store=store))


@baseline.command()
def unpin(
    name: Annotated[str, Argument(help="A pin's name, or an evaluation's.")] = "baseline",
    project: ProjectOption = None,
    store: StoreOption = None,
) -> None:
    """Remove a pin. The run stays."""
    from shiftmap.evaluation import baselines

    _print_pins("No longer pinned:", [baselines.unpin(name, project=project, store=store)])


@baseline.command()
def export(
    refs: Annotated[
        list[str] | None,
        Argument(metavar="[REF ...]", help="Ids, tags or pins.  [default: every current baseline]"),
    ] = None,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="Its other baselines are kept.")
    ] = Path("baseline.json"),
    project: ProjectOption = None,
    store: StoreOption = None,
) -> None:
    """Write baselines, with their prompts and outputs, to a file that you can commit."""
    from shiftmap.evaluation import baselines

    for run in baselines.export(output, refs or [], project=project, store=store):
        print(printable(f"Wrote run {run.info.id} ({run.info.source or run.label}) to {output}"))


@baseline.command("import")
def import_(
    file: Annotated[Path, Argument(help="An exported baseline, a results file or a log.")],
    name: PinName = None,
    project: ProjectOption = None,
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
    _print_pins("Stored and pinned", pins)


def _print_pins(action: str, pins: Iterable["Pin"]) -> None:
    for pinned in pins:
        project = f" in the project {pinned.project}" if pinned.project else ""
        print(printable(f"{action} run {pinned.run_id} as {pinned.name!r}{project}"))
