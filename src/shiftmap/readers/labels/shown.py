"""Replies and earlier turns as the plain text that a labeller reads."""

from collections.abc import Iterable

import polars as pl

from shiftmap.core import messages
from shiftmap.core.chat.calls import canonical_arguments
from shiftmap.core.chat.conversations import read_messages
from shiftmap.core.run import Run
from shiftmap.core.schema import CALL_MARK
from shiftmap.readers.cells import text_series


def show_outputs(run: Run, rows: pl.Series) -> pl.Series:
    """Give the outputs of these row numbers, with any tool calls and their results."""
    outputs, parts = run.text_at(rows)["output"], run.transcript_at(rows, "parts")["parts"]
    calling = parts.str.contains(CALL_MARK, literal=True).arg_true()
    texts = (_show_parts(messages.decode_parts(encoded)) for encoded in parts[calling])
    return outputs.fill_null("").scatter(calling, text_series("output", texts))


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
