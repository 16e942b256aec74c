"""A CPU-bound Python target on two Ray actors against one, on a local cluster.

    python benchmarks/cluster.py [--calls 400] [--rounds 3]

Times the calls alone, and whole `shiftmap run` processes, which include starting the cluster.
Needs the `ray` extra and two idle cores.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from shiftmap.core.target import Request
from shiftmap.targets.resolve import resolve_target

MODEL = """
import os

def ask(text):
    if text == "who":
        return os.getpid()
    sum(number * number for number in range(2_000_000))
    return text
"""


async def time_calls(target, calls):
    async with resolve_target(target) as made:

        async def ask_all(texts):
            requests = [Request(({"role": "user", "content": text},)) for text in texts]
            return {reply.text for reply in await asyncio.gather(*map(made.ask, requests))}

        while len(await ask_all(["who"] * made.capacity)) < made.capacity:
            await asyncio.sleep(0.1)  # until every actor has started
        started = time.perf_counter()
        assert len(await ask_all(map(str, range(calls)))) == calls
        return time.perf_counter() - started


def time_process(target, calls, folder):
    dataset = folder / "numbers.csv"
    dataset.write_text("input,expected\n" + "".join(f"{n},{n}\n" for n in range(calls)))
    command = [sys.executable, "-m", "shiftmap", "run", dataset, "--target", target]
    command += ["--store", folder / "store.db", "--format", "json"]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=True)
    seconds = time.perf_counter() - started
    assert json.loads(done.stdout)["runs"][0]["score"] == 1
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=400)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{options.calls} calls, median of {options.rounds}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "model.py").write_text(MODEL)
        targets = [f"python:{folder}/model.py:ask,ray=local,actors={count}" for count in (1, 2)]
        for name, measure in {
            "calls alone": lambda target: asyncio.run(time_calls(target, options.calls)),
            "whole process": lambda target: time_process(target, options.calls, folder),
        }.items():
            rounds = [[measure(target) for target in targets] for _ in range(options.rounds)]
            one, two = map(statistics.median, zip(*rounds, strict=True))
            print(f"{name:14} one actor {one:6.2f} s   two {two:6.2f} s   {one / two:.2f}x")


if __name__ == "__main__":
    main()
