"""The command that writes a blind sheet for people to label."""

import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from shiftmap.cli.options import StoreOption, command_class_for, group_options
from shiftmap.core.errors import Error
from shiftmap.core.tasks import Task
from shiftmap.core.text import printable

app = typer.Typer()

# The options of `compare` that shape only its report, or that would leave items unscored.
_NOT_FOR_SHEETS = ["by", "cluster", "margin", "gate", "require", "max_listed", "behaviour"]
_NOT_FOR_SHEETS += ["discover", "embedder", "dry_run", "stop_early"]


@app.command(
    cls=command_class_for(Task.COMPARE, calls_models=True, without=[*_NOT_FOR_SHEETS, "labels"])
)
@group_options
def label(
    sources: Annotated[
        list[str], Argument(metavar="FILE | A B [C ...]", help="The sources that compare takes.")
    ],
    count: Annotated[int, Option(metavar="N", help="How many items to draw.")] = 100,
    path: Annotated[
        Path,
        Option("-o", "--output", metavar="FILE", help="A .csv file, or an offline .html page."),
    ] = Path("sheet.html"),
    labels: Annotated[
        list[str] | None, Option(metavar="FILE", help="Labels that are done. Repeatable.")
    ] = None,
    store: StoreOption = None,
    **options: Any,
) -> None:
    """Write a blind sheet of the items most worth labelling.

    Once people have filled it in, compare --labels corrects the verdict by it. With --labels, this
    draws further items, and leaves out those that are done.
    """
    from shiftmap.api.label import draw_sheet, save_sheet
    from shiftmap.report import wording

    if path.suffix.lower() not in (".csv", ".html", ".htm"):
        fix = "end it in .csv or .html"
        raise Error("cannot tell the sheet's format from this name", place=str(path), fix=fix)
    with redirect_stdout(sys.stderr):  # what a user's function prints
        sheet = draw_sheet(sources, count, labels or [], store, **options)
    saved = save_sheet(sheet, path)

    drawn = wording.count(sheet.rows.height, "item")
    if sheet.rows.height < count:
        drawn += ", which is all that need a label"
    step = f"Write {sheet.allowed} under {' and '.join(sheet.label_columns)}"
    if saved != path:
        step = f"Open it in a browser, label the items, and save the labels as {saved}"
    options.pop("seed", None)
    words = [*sources, *(["--store", store] if store else []), *_write_flags(options)]
    words += [
        word for file in dict.fromkeys([*(labels or []), str(saved)]) for word in ("--labels", file)
    ]
    print(printable(f"Wrote {path}: {drawn}. {sheet.question}\n{step}. Then run:"))
    print(printable(f"  shiftmap compare {shlex.join(words)}"))


def _write_flags(options: Mapping[str, Any]) -> Iterator[str]:
    """Write options as the flags that gave them."""
    from shiftmap.core.options import Policy, RunOptions, flag_of

    fields = Policy.model_fields | RunOptions.model_fields
    for name, given in options.items():
        flag, _, opposite = flag_of(name, fields[name]).partition("/")
        if isinstance(given, bool):
            yield flag if given else opposite or f"--no-{flag[2:]}"
            continue
        for value in given if isinstance(given, list | tuple) else [given]:
            yield from (flag, str(value))
