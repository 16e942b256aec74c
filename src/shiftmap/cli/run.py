"""`shiftmap run`."""

import os
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Annotated

import typer
from typer import Argument, Option

from shiftmap.cli.emit import check_outputs, emit
from shiftmap.cli.options import OutputOptions, PolicyOptions, StoreOption, with_option_groups
from shiftmap.runner.options import DEFAULT_CONCURRENCY, RunOptions

app = typer.Typer()


@dataclass(frozen=True)
class AskOptions:
    prompt: Annotated[
        list[str] | None,
        Option(
            metavar="TEXT|FILE",
            help="A template with {column} in it. Give two to compare them.  [default: {input}]",
        ),
    ] = None
    system: Annotated[
        list[str] | None,
        Option(metavar="TEXT|FILE", help="The system prompt, also a template. Repeatable."),
    ] = None
    temperature: Annotated[
        float | None, Option(metavar="T", help="For each target that does not set its own.")
    ] = None
    max_tokens: Annotated[
        int | None, Option(metavar="N", help="For each target that does not set its own.")
    ] = None
    base_url: Annotated[
        str | None, Option(metavar="URL", help="For each target that does not set its own.")
    ] = None
    ray: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run Python targets on this Ray cluster, or on 'local'."),
    ] = None
    against: Annotated[
        str | None,
        Option(metavar="REF", help="Compare with a stored run (id, tag, pin) or a results file."),
    ] = None
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the calls, their cost and a prompt; ask nothing.")
    ] = False


@dataclass(frozen=True)
class CallOptions:
    version: Annotated[str | None, Option(metavar="TAG", help="Tag the stored runs.")] = None
    project: Annotated[
        str | None, Option(metavar="NAME", help="Keep tags and pins apart from other projects'.")
    ] = None
    repeats: Annotated[int | None, Option(metavar="N", help="Ask each prompt N times.")] = None
    concurrency: Annotated[
        int | None,
        Option(
            metavar="N",
            help="The most calls in flight; fewer while the provider throttles."
            f"  [default: {DEFAULT_CONCURRENCY}]",
        ),
    ] = None
    timeout: Annotated[float, Option(metavar="SECONDS", help="For one attempt.")] = (
        RunOptions.timeout
    )
    retries: Annotated[int, Option(metavar="N", help="For one call.")] = RunOptions.retries
    max_calls: Annotated[int | None, Option(metavar="N", help="Stop after this many calls.")] = None
    max_cost: Annotated[
        float | None, Option(metavar="DOLLARS", help="Stop before spending more than this.")
    ] = None
    stop_early: Annotated[
        bool, Option("--stop-early", help="Stop calling as soon as the verdict is certain.")
    ] = False
    fresh: Annotated[bool, Option("--fresh", help="Start over; do not resume.")] = False
    resume: Annotated[
        bool,
        Option("--resume", help="Keep an open run's answers, whatever its age or edits since."),
    ] = False
    progress: Annotated[bool, Option(help="Show progress on stderr.")] = True
    perturb: Annotated[
        list[str] | None,
        Option(
            metavar="KIND",
            help="Also ask reworded prompts: typos, letter_case, distractor, option_order, all.",
        ),
    ] = None
    quick: Annotated[
        bool, Option("--quick", help="Scenarios: ask once, and four more where answers disagree.")
    ] = False
    constrain: Annotated[
        bool, Option("--constrain", help="Scenarios: have the provider hold answers to a schema.")
    ] = False
    judge: Annotated[
        str | None, Option(metavar="TARGET", help="Scenarios: the model that labels free text.")
    ] = None
    cases: Annotated[int | None, Option(metavar="N", help="Scenarios: how many cases.")] = None


@app.command()
@with_option_groups
def run(
    source: Annotated[
        str,
        Argument(
            metavar="DATASET|SPEC",
            help="A table of inputs, a scenario's YAML file, or a shipped scenario's name.",
        ),
    ],
    asking: AskOptions,
    calling: CallOptions,
    output: OutputOptions,
    options: PolicyOptions,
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
) -> None:
    """Ask models, store every answer, and report.

    After Ctrl-C, a crash or failed calls, the same command asks only for what is missing.
    """
    from shiftmap.api import run as api
    from shiftmap.runner.snapshot import REPORT_PATHS
    from shiftmap.store.location import store_files

    read = [source, *(asking.prompt or []), *(asking.system or []), asking.against or source]
    check_outputs(output, [*filter(os.path.isfile, read), *store_files(store)])
    policy, keywords = options.policy(), vars(asking) | vars(calling)
    REPORT_PATHS.set([*(output.output or []), *filter(None, [output.items])])
    with redirect_stdout(sys.stderr):  # what a user's function prints is no part of the report
        report = api.run(source, targets or [], policy=policy, store=store, **keywords)
    emit(report, output)
