"""`shiftmap run`."""

import os
import sys
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer
from typer import Argument, Option

from shiftmap.cli.emit import check_outputs, emit
from shiftmap.cli.options import OutputOptions, StoreOption, taking_options, with_option_groups
from shiftmap.core.tasks import Task

app = typer.Typer()


@app.command(cls=taking_options(Task.RUN, calls_models=True))
@with_option_groups
def run(
    source: Annotated[
        str,
        Argument(
            metavar="DATASET|SPEC",
            help="A table of inputs, a scenario's YAML file, or a shipped scenario's name.",
        ),
    ],
    output: OutputOptions,
    targets: Annotated[
        list[str] | None,
        Option(
            "--target",
            "-t",
            metavar="KIND:MODEL[,NAME=VALUE...]",
            help="openai:, azure:, anthropic:, bedrock:, google:, ollama:, python:FILE.py:FUNCTION"
            " or sim:. Give two or more to compare each with the first.",
        ),
    ] = None,
    store: StoreOption = None,
    **options: Any,
) -> None:
    """Ask models, store every answer, and report.

    After Ctrl-C, a crash or failed calls, the same command asks only for what is missing.
    """
    from shiftmap.api import run as api
    from shiftmap.runner.snapshot import REPORT_PATHS
    from shiftmap.store.location import store_files

    read = [
        source,
        *options.get("prompt", []),
        *options.get("system", []),
        options.get("against", source),
    ]
    check_outputs(output, [*filter(os.path.isfile, read), *store_files(store)])
    REPORT_PATHS.set([*(output.output or []), *filter(None, [output.items])])
    with redirect_stdout(sys.stderr):  # what a user's function prints is no part of the report
        report = api.run(source, targets or [], store=store, **options)
    emit(report, output)
