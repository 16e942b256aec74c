"""Where a command's report goes, and the status that it exits with."""

import os
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from shiftmap.core.errors import Error

if TYPE_CHECKING:
    from shiftmap.report.report import Report

_WIDEST = 120


@dataclass(frozen=True)
class OutputOptions:
    """The flags that say where a report goes, and in which format."""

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


def check_outputs(options: OutputOptions, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before any work is done or paid for, what could not or should not be written."""
    from shiftmap.report.render.items import check_items_path
    from shiftmap.report.report import format_of

    paths = list(options.output or [])
    if options.format is None:
        for path in paths:
            format_of(path)
    if options.items:
        check_items_path(options.items)
        paths.append(options.items)
    taken = {Path(source).resolve(): "an input" for source in inputs}
    for path in paths:
        if use := taken.get(path.resolve()):
            raise Error(
                f"writing here would destroy {use}", place=str(path), fix="use another name"
            )
        taken[path.resolve()] = "another output"
        existing = next(place for place in (path, *path.absolute().parents) if place.exists())
        if existing.is_dir() == (existing == path) or not os.access(existing, os.W_OK):
            raise Error("cannot write a file here", place=str(path), fix="use another path")


def emit_report(report: "Report", options: OutputOptions) -> None:
    """Write the report to its files and to stdout, and exit with its gate's status."""
    from shiftmap.report.render.terminal import to_terminal
    from shiftmap.report.report import FORMAT_OF_SUFFIX

    # `--format` names the format of a file whose suffix does not; otherwise, that of stdout.
    shown = options.format or "text"
    for path in options.output or []:
        format = FORMAT_OF_SUFFIX.get(path.suffix.lower(), options.format)
        report.save(path, format)
        print(f"Wrote {path}", file=sys.stderr)
        if format == options.format:
            shown = "text"
    if options.items:
        report.save_items(options.items)
        print(f"Wrote {options.items}", file=sys.stderr)

    if shown == "text":
        width = min(shutil.get_terminal_size((100, 24)).columns, _WIDEST)
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        text = to_terminal(report.blocks(), width=width, colour=colour)
    else:
        text = report.render(shown)
    _write_stdout(text)
    if report.exit_status:
        raise typer.Exit(report.exit_status)


def _write_stdout(text: str) -> None:
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # A reader such as `head -1` has gone. That must not change the gate's status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
