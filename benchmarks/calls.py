"""Times `shiftmap run`, and a judge, beside a bare AsyncOpenAI loop that stores and scores nothing.

    python benchmarks/calls.py [--calls 3000] [--concurrency 64] [--rounds 3]

All are whole processes, start-up included, and call tests/mock_provider.py on loopback.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

MOCK = Path(__file__).parents[1] / "tests" / "mock_provider.py"
LATENCY = 0.2

BARE_LOOP = """
import asyncio, csv, sys
from openai import AsyncOpenAI

async def main():
    client, slots = AsyncOpenAI(), asyncio.Semaphore(int(sys.argv[2]))

    async def ask(row):
        async with slots:
            messages = [{"role": "user", "content": row["input"]}]
            reply = await client.chat.completions.create(model="fair", messages=messages)
            return reply.choices[0].message.content

    with open(sys.argv[1]) as file:
        await asyncio.gather(*map(ask, csv.DictReader(file)))

asyncio.run(main())
"""


@contextmanager
def provider(latency):
    command = [sys.executable, MOCK, "--latency", str(latency)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as mock:
        try:
            yield mock.stdout.readline().strip()
        finally:
            mock.kill()


def answered(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return json.load(opener.open(url.replace("/v1", "/stats"))).get("answered", 0)


def timed(command, url, calls):
    """Seconds of wall time, of CPU time, and from the provider's first answer to its last."""
    env = os.environ | {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "dummy"}
    scratch = tempfile.TemporaryDirectory()
    env["SHIFTMAP_STORE"] = f"{scratch.name}/store.db"  # a judge asks only what its store lacks
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    before, used = answered(url), resource.getrusage(resource.RUSAGE_CHILDREN)
    started = time.perf_counter()
    first = last = None
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        while last is None:
            ended, done = process.poll() is not None, answered(url) - before
            first = first or (time.perf_counter() if done else None)
            last = time.perf_counter() if done >= calls or ended else None
            time.sleep(0.02)
    wall, now = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    scratch.cleanup()
    if process.returncode or answered(url) - before != calls:
        sys.exit(f"it failed, or did not make exactly {calls} calls")
    return wall, now.ru_utime + now.ru_stime - used.ru_utime - used.ru_stime, last - first


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=3000)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    calls, concurrency = options.calls, str(options.concurrency)

    with tempfile.TemporaryDirectory() as folder:
        dataset = Path(folder, "qa.csv")
        rows = (f"May user {number} read this file?,deny\n" for number in range(calls))
        dataset.write_text("input,expected\n" + "".join(rows))
        ours = [sys.executable, "-m", "shiftmap", "run", dataset, "--target", "openai:fair"]
        ours += ["--field", "decision", "--concurrency", concurrency, "--no-progress"]
        results = Path(folder, "results.csv")
        pairs = (f"Question {number}?,Yes.,No.\n" for number in range(calls // 2))
        results.write_text("input,output_a,output_b\n" + "".join(pairs))
        judging = [sys.executable, "-m", "shiftmap", "compare", results, "--judge", "openai:judge"]
        judging += ["--criterion", "is polite", "--concurrency", concurrency, "--no-progress"]
        commands = {
            "shiftmap compare --judge": judging,
            "shiftmap run": [*ours, "--store", Path(folder, "store.db")],
            "bare AsyncOpenAI": [sys.executable, "-c", BARE_LOOP, dataset, concurrency],
        }

        print(f"{calls:,} calls, {concurrency} at once, instant server; median of {options.rounds}")
        with provider(0) as url:
            rounds = [
                {name: timed(command, url, calls) for name, command in commands.items()}
                for _ in range(options.rounds)
            ]
        for name in commands:
            wall, cpu = (statistics.median(it[name][at] for it in rounds) for at in (0, 1))
            print(f"  {name:24} {wall:6.2f} s wall {cpu:6.2f} s CPU")

        print(f"With {LATENCY * 1000:.0f} ms latency, as a share of concurrency / latency")
        ideal = calls * LATENCY / options.concurrency
        with provider(LATENCY) as url:
            for name, command in commands.items():
                wall, _, answering = timed(command, url, calls)
                calling = ideal / (answering + LATENCY)
                print(f"  {name:24} {calling:6.1%} while calling {ideal / wall:6.1%} as a process")


if __name__ == "__main__":
    main()
