"""`shiftmap demo`."""

from pathlib import Path
from typing import Annotated

import typer

from shiftmap.cli.emit import check_outputs, emit
from shiftmap.cli.options import OutputOptions

app = typer.Typer()


@app.command()
def demo(
    output: Annotated[
        Path,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="The comparison's report. The other two are written beside it.",
        ),
    ] = Path("shiftmap-demo.html"),
) -> None:
    """Try all three questions on simulated models. Needs no key and no network."""
    from shiftmap.api.demo.tour import ACTS

    beside = (output.with_stem(f"{output.stem}-{act.name}") for act in ACTS[1:])
    paths = [output, *beside]
    check_outputs(OutputOptions(output=paths))
    for number, (act, path) in enumerate(zip(ACTS, paths, strict=True), 1):
        typer.secho(f"── {number}. {act.name}: {act.question} (simulated) ──\n", bold=True)
        report = act.report()
        report.save(path)
        emit(report, OutputOptions())
        typer.echo(f"\nOn your own: {act.own_data}\n")
    typer.echo("To read the outputs behind each number, open:")
    for path in paths:
        typer.echo(f"  {path}")
