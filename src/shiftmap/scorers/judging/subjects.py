"""What a judge is shown beside an output: the cells that a criterion names, and the other turns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.messages import (
    Message,
    ReasoningPart,
    TextPart,
    ToolCallPart,
    ToolResultPart,
    list_messages,
)
from shiftmap.core.run import Run
from shiftmap.core.schema import TEXT, TRANSCRIPT, tag_column, with_missing
from shiftmap.readers.columns import assign_roles, find_name, normalize_name, split_side
from shiftmap.readers.templates import ParsedTemplate, Template
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.judging.replies import quote_for_judge

TURNS = ("history", "parts")


def read_criterion(
    text: str, name: str, tags: list[str], context: ScoringContext
) -> tuple[ParsedTemplate, list[str]]:
    """Split a criterion at the columns that it names, and give the trials' column for each."""
    if context.renamed is None:
        return ParsedTemplate([text], []), []
    columns = {column: column for column in TEXT} | {tag: tag_column(tag) for tag in tags}
    columns |= context.renamed
    for typed in re.findall(r"\{([^{}\n]+)\}", text):
        if find_name(typed, columns):
            continue
        if sided := [tag for tag in tags if split_side(tag)[0] == normalize_name(typed)]:
            raise Error(
                f"cannot tell which column {{{typed}}} stands for",
                code="ambiguous_column",
                found=", ".join(sided),
                fix=f"name them as the outputs are named, such as {typed}_a beside output_a",
            )
        if not context.renamed and (role := _find_role(typed, context.columns or {})):
            columns[typed] = role
    criterion = Template(text).parse(columns, f"the scorer {name!r}")
    return criterion, [columns[typed] for typed in criterion.names]


def require_cells(text: str, scorer: str, runs: Sequence[Run], context: ScoringContext) -> None:
    """Raise if a run lacks what a criterion names: against nothing, any output would fail."""
    tags = [tag for run in runs for tag in run.tags]
    criterion, columns = read_criterion(text, scorer, tags, context)
    for run, (name, column) in product(runs, zip(criterion.names, columns, strict=True)):
        is_blank = column in run.trials.columns and not run.trials[column].count()
        if column != "output" and run.trials.height and (is_blank or not run.has(column)):
            raise Error(
                f"the criterion names {{{name}}}, which {run.label} does not have",
                code="missing_column",
                place=run.info.source,
                fix=f"add that column, or name it with --column {name}=NAME"
                if column in TEXT
                else "add that column",
            )


def with_turns(run: Run) -> Run:
    """Add to a run's trials the turns around each request, where it keeps them apart."""
    if run.transcripts is None:
        return run
    turns = run.transcript_at(pl.int_range(run.trials.height, dtype=pl.UInt32, eager=True), *TURNS)
    return replace(run, trials=run.trials.with_columns(turns))


def describe_turns(trials: pl.DataFrame) -> pl.Series:
    """Write the lines that show each trial's earlier turns and tool calls; null if it has none."""
    turns = with_missing(trials, TRANSCRIPT, *TURNS).select(TURNS)
    lines = [_write_turns(*row) if any(row) else None for row in turns.iter_rows()]
    return pl.Series("turns", lines, pl.String).replace("", None)


def _write_turns(history: str | None, parts: str | None) -> str:
    earlier = list_messages({"history": history})
    lines = [f"Earlier, {text}" for turn in earlier for text in _write_turn(turn)]
    for reply in list_messages({"parts": parts}):
        if not all(isinstance(part, TextPart | ReasoningPart) for part in reply["parts"]):
            lines += [f"In replying, {text}" for text in _write_turn(reply)]
    return "".join(f"{line}\n" for line in lines)


def _write_turn(turn: Message) -> list[str]:
    """Write a line for each part of a turn but its reasoning, with all of its text quoted."""
    speaker = turn["role"] if turn["role"] in ("user", "assistant") else "context"
    said = []
    for part in turn.get("parts") or [TextPart(turn["content"])]:
        if isinstance(part, ToolCallPart):
            said.append(("assistant called a tool", f"{part.name}({part.arguments})"))
        elif isinstance(part, ToolResultPart):
            said.append(("tool failed" if part.is_error else "tool gave", part.text))
        elif part.text and not isinstance(part, ReasoningPart):
            said.append((f"{speaker if isinstance(part, TextPart) else 'user'} said", part.text))
    return [f"the {who}: {quote_for_judge(text)}" for who, text in said]


def _find_role(name: str, chosen: Mapping[str, str]) -> str | None:
    """Find the role that a file's column of this name was read as, having lost its name."""
    roles = (split_side(role)[0] for role, own in chosen.items() if find_name(own, [name]))
    # Files call both the output and the expected value `answer`.
    usual = assign_roles([] if normalize_name(name) == "answer" else [name], None, "")
    found = (*roles, *filter(usual.get, TEXT))
    return next((role for role in found if role in TEXT), None)
