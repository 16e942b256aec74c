"""From planned trials to calls, in the order that they are made."""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from shiftmap.core.messages import encode_parts, list_messages
from shiftmap.core.schema import KEY
from shiftmap.core.target import Reply, Request

# The usual rule of thumb for English. Only estimates and limits rest on it, never a stored cost.
CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Call:
    """One trial, to be asked of one target."""

    side: int  # which target
    trial: Mapping[str, Any]  # a row of `PLANNED`, with its tags and position
    request: Request


@dataclass(frozen=True, slots=True)
class CallOutcome:
    """How a call ended, after any retries."""

    reply: Reply | None = None
    error: str | None = None
    latency: float | None = None
    # The run's tools are then left off the trial, where they would mean that none was called.
    hides_calls: bool = False

    def columns(self) -> dict[str, Any]:
        """Give the columns that it adds to its trial."""
        reply = self.reply
        return {
            "output": reply and reply.text,
            "error": self.error,
            "finish": reply and reply.finish,
            "served_model": reply and reply.served_model,
            "latency": self.latency,
            "input_tokens": reply and reply.input_tokens,
            "output_tokens": reply and reply.output_tokens,
            "cost": reply and reply.cost,
            "parts": encode_parts(reply.parts) if reply and reply.parts else None,
            **(reply.context if reply else {}),
            **({"tools": None} if self.hides_calls else {}),
        }


@dataclass(frozen=True, eq=False)
class Pending:
    """What is left to ask of one target."""

    trials: pl.DataFrame
    schema: Mapping[str, Any] | None
    first_sample: int
    columns: Mapping[str, str] | None = None  # the column for each name that the target asks for


def order_calls(
    sides: Sequence[Pending], seed: int, items: pl.Series | None = None
) -> Iterator[Call]:
    """Give the calls with items in a seeded random order, each asked of every target in turn.

    So a provider's bad minute falls on all versions alike, and a run that is cut short holds a
    random sample of whole pairs. An item's place does not depend on which others are left.
    Given `items`, only those are asked, in that order.
    """
    keys = pl.concat(
        side.trials.select(*KEY, side=pl.lit(index, pl.UInt32)).with_row_index("row")
        for index, side in enumerate(sides)
    )
    place = pl.col("item").hash(seed)
    if items is not None:
        keys = keys.join(items.to_frame("item").with_row_index("place"), on="item")
        place = pl.col("place")
    order = keys.sort(
        place,
        pl.struct(KEY).hash(seed),
        pl.struct(*KEY, "side").hash(seed),
    )
    trials = [
        side.trials[order.filter(side=index)["row"]].iter_rows(named=True)
        for index, side in enumerate(sides)
    ]
    for index in order["side"]:
        trial = next(trials[index])
        yield Call(index, trial, _build_request(trial, sides[index]))


def draw_first_samples(count: int, seed: int | None) -> list[int]:
    """Draw, for each run, the number at which its trials' `Request.sample` start."""
    generator = random.Random(seed)
    return [generator.getrandbits(48) for _ in range(count)]


def _build_request(trial: Mapping[str, Any], side: Pending) -> Request:
    turns = list_messages({"history": trial["history"], "input": trial["input"] or ""})
    return Request(
        messages=tuple(turns),
        system=trial["system"],
        schema=side.schema,
        sample=side.first_sample + trial["position"],
        expected=trial["expected"],
        columns=side.columns and {name: trial[column] for name, column in side.columns.items()},
        tools=json.loads(trial["tools"] or "[]"),
    )
