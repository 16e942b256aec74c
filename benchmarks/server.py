"""The latency of POST /api/v1/calculate, and a soak, against a server of its own on loopback.

    python benchmarks/server.py [--clients 20] [--seconds 60]

Exits 1 if the soak sees any status but 200, or if memory grows.
"""

import argparse
import csv
import io
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

from shiftmap.demo.results import example_results

# Between the soak's second quarter, when every thread has its buffers, and its last.
GROWTH_ALLOWED = 1.05


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def thirteen_rows():
    """Twelve items in two categories, one of them repeated and flaky, and two near misses."""
    rows = [
        {"id": f"q{n}", "category": "ab"[n % 2], "input": f"Question {n}?", "expected": expected}
        | {"output_a": expected, "output_b": expected}
        for n, expected in enumerate(["Oslo", "7", "Nile", "144", "Lima", "2.5"] * 2)
    ]
    for row, output in zip(rows, ["Bergen", "7.0", "River Nile", "12"], strict=False):
        row["output_b"] = output
    rows[4]["output_a"], rows[5]["output_a"] = "Quito", "2"
    return as_csv([*rows, rows[-1] | {"output_b": "25"}])


def filling(make_row, characters=5_000_000):
    rows = [make_row(n) for n in range(1000)]
    count = int(1000 * characters / len(as_csv(rows)))
    text = as_csv([make_row(n) for n in range(count)])[:characters]
    return text[: text.rindex("\n") + 1]


def bodies():
    rng, sentences = random.Random(0), example_results()

    def short(n):
        right = str(rng.randrange(1000))
        a, b = (right if rng.random() < p else str(rng.randrange(1000)) for p in (0.8, 0.78))
        row = {"id": f"q{n:06}", "category": f"topic {n % 8}", "input": f"Question {n:06}?"}
        return row | {"expected": right, "output_a": a, "output_b": b}

    prose = filling(lambda n: sentences[n % len(sentences)] | {"id": f"q{n:06}"})
    requests = {
        "13 rows": {"data": thirteen_rows()},
        "5 MB, short answers": {"data": filling(short)},
        "5 MB, sentences": {"data": prose},
        "5 MB, sentences, auto": {"data": prose, "metric": "auto"},
    }
    return {name: json.dumps(request).encode() for name, request in requests.items()}


def post(connection, body):
    started = time.perf_counter()
    connection.request("POST", "/api/v1/calculate", body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    response.read()
    return response.status, time.perf_counter() - started


def resident_mb(pid):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def latencies(address, requests):
    for name, body in requests.items():
        with closing(HTTPConnection(address)) as connection:
            calls = [post(connection, body) for _ in range(101 if len(body) < 10_000 else 8)]
        assert {status for status, _ in calls} == {200}
        times = [1000 * seconds for _, seconds in calls[1:]]
        print(f"{name:24} median {statistics.median(times):6.1f} ms   best {min(times):6.1f} ms")


def soak(address, pid, body, clients, seconds):
    end = time.monotonic() + seconds

    def client():
        with closing(HTTPConnection(address, timeout=60)) as connection:
            calls = []
            while time.monotonic() < end:
                calls.append(post(connection, body))
            return calls

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client) for _ in range(clients)]
        memory = []
        for _ in range(40):
            time.sleep(seconds / 40)
            memory.append(resident_mb(pid))
    calls = [call for it in running for call in it.result()]
    statuses = Counter(status for status, _ in calls)
    quarters = [statistics.median(memory[at : at + 10]) for at in range(0, 40, 10)]
    cuts = statistics.quantiles([1000 * it for _, it in calls], n=100)
    print(
        f"{clients} clients, {seconds:g} s: {dict(statuses)}, {len(calls) / seconds:.0f} a second"
    )
    print(f"  median {cuts[49]:.0f} ms, 99th percentile {cuts[98]:.0f} ms")
    print(f"  resident MB by quarter: {', '.join(f'{it:.1f}' for it in quarters)}")
    return set(statuses) == {200} and quarters[3] <= GROWTH_ALLOWED * quarters[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=60, help="0 leaves out the soak")
    options, requests = parser.parse_args(), bodies()
    with tempfile.TemporaryDirectory() as folder:
        command = ["-m", "shiftmap", "serve", "--port", "0", "--store", f"{folder}/store.db"]
        with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE) as server:
            try:
                address = server.stdout.readline().decode().split("//")[-1].strip()
                # First, since what large requests leave with the allocator would hide a leak.
                sound = not options.seconds or soak(
                    address, server.pid, requests["13 rows"], options.clients, options.seconds
                )
                latencies(address, requests)
            finally:
                server.terminate()
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
