"""Replies, earlier turns and contexts as the plain text that a labeller reads."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from shiftmap.core import messages
from shiftmap.core.chat.calls import canonical_arguments
from shiftmap.core.chat.conversations import read_messages
from shiftmap.core.run import Run
from shiftmap.core.schema import CALL_MARK, tag_column
from shiftmap.readers.cells import text_series
from shiftmap.readers.columns import normalize_name, split_side

# Other columns stay out, since they may hold a version's name or someone's verdict.
_CONTEXT = re.compile(
    r"([a-z]+_)?(context|passage|paragraph|doc|document|article|source|evidence|chunk|rubric)s?"
    r"(_(text|content|\d+))?"
)


def show_outputs(run: Run, rows: pl.Series) -> pl.Series:
    """Give the outputs of these row numbers, with any tool calls and their results."""
    outputs, parts = run.text_at(rows)["output"], run.transcript_at(rows, "parts")["parts"]
    calling = parts.str.contains(CALL_MARK, literal=True).arg_true()
    texts = (_show_parts(messages.decode_parts(encoded)) for encoded in parts[calling])
    return outputs.fill_null("").scatter(calling, text_series("output", texts))


def show_contexts(run: Run, named: Collection[str] = ()) -> list[pl.Expr]:
    """Select from a run's trials the columns that hold context, and any that are `named`."""
    tags: dict[str, list[str]] = {}
    own_side = split_side(run.label)[1]
    for tag in run.tags:
        name, side = split_side(tag) if not tag[-1].isdigit() else (normalize_name(tag), "")
        is_wanted = _CONTEXT.fullmatch(name) or name in named or normalize_name(tag) in named
        if is_wanted and (not side or (own_side in ("", side) and name not in run.tags)):
            tags.setdefault(name.replace("_", " "), []).append(tag_column(tag))
    # Where nothing says which of context_a and context_b is this version's, it shows both.
    lists = (pl.concat_list(pl.col(own).cast(pl.String)).alias(name) for name, own in tags.items())
    return [cells.list.unique().list.sort().list.join("\n---\n") for cells in lists]


def join_contexts(run: Run, rows: pl.Series) -> pl.Series:
    """Give all the context of these row numbers as one text each."""
    texts = sorted(show_contexts(run), key=lambda cells: cells.meta.output_name())
    joined = pl.concat_str(pl.repeat("", pl.len()), *texts, ignore_nulls=True)
    return run.trials[rows].select(joined).to_series()


def show_history(histories: pl.Series) -> pl.Series:
    """Give each trial's earlier turns, a paragraph for each."""
    turns = (messages.list_messages({"history": history}) for history in histories)
    return text_series("history", map(_show_turns, turns))


def show_inputs(inputs: pl.Series) -> pl.Series:
    """Give the inputs, with each that is a JSON list of messages as its turns."""
    texts = (text and (_show_turns(read_messages(text)) or text) for text in inputs)
    return text_series("input", texts)


def _show_turns(turns: Iterable[messages.Message]) -> str | None:
    texts = (
        f"{turn['role']}: {_show_parts(turn.get('parts', ())) or turn['content']}" for turn in turns
    )
    return "\n\n".join(texts) or None


def _show_parts(parts: Iterable[messages.MessagePart]) -> str:
    """Leave out reasoning, which is not judged, and the calls' ids, which name their provider."""
    lines = []
    for part in parts:
        match part:
            case messages.ToolCallPart(name=name, arguments=arguments):
                lines.append(f"→ {name}({canonical_arguments(arguments) or arguments})")
            case messages.ToolResultPart(text=text):
                lines.append(f"← {text}")
            case messages.UserPart(text=text):
                lines.append(f"user: {text}")
            case messages.TextPart(text=text):
                lines.append(text)
    return "\n".join(lines)
