"""`shiftmap compare`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from shiftmap.cli.emit import check_outputs, emit
from shiftmap.cli.options import OutputOptions, StoreOption, taking_options, with_option_groups
from shiftmap.core.tasks import Task

app = typer.Typer()


@app.command(cls=taking_options(Task.COMPARE))
@with_option_groups
def compare(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE | A B [C ...]",
            help="Files, folders of logs, - for standard input, or stored runs (id, tag, pin).",
        ),
    ],
    output: OutputOptions,
    store: StoreOption = None,
    **options: Any,
) -> None:
    """Compare versions' results on the same items.

    One file can hold them all (columns output_a and output_b, or a version column), or each can
    have its own. Each version is compared with the first.
    """
    # Nothing here multiplies matrices, and idle BLAS threads spin on the cores that Polars needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from shiftmap.api import compare as api

    kept: list[str | Path] = [*sources]
    if output.format and output.output:  # only then can a report take any name, the store's too
        from shiftmap.store.location import store_files

        kept += store_files(store)
    check_outputs(output, kept)
    emit(api.compare(*sources, store=store, **options), output)
