"""What ten times the scores, fields, classes, tools or steps costs, in processor time.

Each comparison runs in this process, since a process's start would hide the growth. The items
stay the same, as does the share of them that is wrong.
"""

import json
import random
import time

import numpy as np
import polars as pl

import shiftmap
from benchmarks.timing import header, row
from tests.compare.agents import paired, reply, simulate_agents
from tests.compare.structured import write_documents

WRONG = 0.2


def with_scores(count, items=2000):
    marks = np.random.default_rng(0).random((count, 2, items)) > WRONG
    columns = {
        f"score_{number}x_{side}": marks[number, place].astype(int)
        for number in range(count)
        for place, side in enumerate("ab")
    }
    return pl.DataFrame({"id": range(items), **columns})


def with_fields(count, items=2000):
    rng = np.random.default_rng(0)
    truth = rng.integers(100_000, size=(items, count))
    a, b = truth + (rng.random((2, items, count)) < WRONG / count)
    columns = {"expected": truth, "output_a": a, "output_b": b}
    return pl.DataFrame({name: write_documents(values) for name, values in columns.items()})


def with_classes(count, items=30_000):
    rng = np.random.default_rng(0)
    letters = str.maketrans("0123456789", "bcdfghjklm")
    names = pl.Series(f"topic_{number}".translate(letters) for number in range(count))
    truth = rng.integers(count, size=items)
    a, b = np.where(rng.random((2, items)) < WRONG, rng.integers(count, size=(2, items)), truth)
    return pl.DataFrame({"expected": names[truth], "output_a": names[a], "output_b": names[b]})


def with_tools(count, items=3000):
    return write_lines(paired(simulate_agents(random.Random(0), items, count, slip=WRONG)))


def with_steps(count, items=30):
    cases = simulate_agents(random.Random(0), items, 20, slip=WRONG, steps=count)
    return write_lines(paired((wanted, take_turns(a), take_turns(b)) for wanted, a, b in cases))


def take_turns(message):
    """Write a message's calls as a conversation, with one call and its result in each step."""
    turns = [{"role": "user", "content": "Go on."}]
    for own in message.get("tool_calls", ()):
        turns.append(reply() | {"tool_calls": [own]})
        turns.append({"role": "tool", "tool_call_id": own["id"], "content": "Done."})
    return turns


def write_lines(rows):
    return "".join(f"{json.dumps(own)}\n" for own in rows).encode()


# Each larger size is within its limit, so that all of it is tested.
SIZES = {
    "scores": (with_scores, 50),
    "fields": (with_fields, 20),
    "classes": (with_classes, 100),
    "tools": (with_tools, 4),
    "steps": (with_steps, 99),
}


def time_comparison(source, rounds=3):
    """The least processor time of a comparison and its report. The first round pays for imports."""
    times = []
    for _ in range(rounds):
        started = time.process_time()
        report = shiftmap.compare(source)
        report.render("json")
        times.append(time.process_time() - started)
    assert not any(notice.code.startswith("too_many") for notice in report.warnings)
    return min(times)


if __name__ == "__main__":
    header("What grows", "From", "To", "Processor time before", "After", "Ratio")
    for name, (make, size) in SIZES.items():
        few, many = (time_comparison(make(count)) for count in (size, 10 * size))
        row(name, size, f"{10 * size:,}", f"{few:.2f} s", f"{many:.2f} s", f"{many / few:.1f}")
