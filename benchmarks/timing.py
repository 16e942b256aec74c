"""Timing whole processes and calls in this one."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

SHIFTMAP = [sys.executable, "-m", "shiftmap"]


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float
    heap_mb: float  # without pages mapped from files, which the system can take back; Linux only
    stdout: str


def process(command, **options):
    environment = options.pop("env", os.environ).copy()
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        started = time.perf_counter()
        child = subprocess.Popen(command, stdout=out, stderr=err, env=environment, **options)
        peaks, ended = {"VmHWM": 0, "RssAnon": 0}, threading.Event()
        threading.Thread(target=_watch, args=(child.pid, peaks, ended), daemon=True).start()
        child.wait()
        seconds = time.perf_counter() - started
        ended.set()
        out.seek(0), err.seek(0)
        if child.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{err.read().decode()[-2000:]}")
        return Timing(seconds, peaks["VmHWM"] / 1024, peaks["RssAnon"] / 1024, out.read().decode())


def _watch(pid, peaks, ended):
    # Not getrusage: a child's figure there starts from this process's own peak.
    while not ended.wait(0.01):
        try:
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        except OSError:
            return
        for name, _, value in (line.partition(":") for line in lines):
            if name in peaks:
                peaks[name] = max(peaks[name], int(value.split()[0]))


def side_by_side(commands, rounds=3, **options):
    """The median run of each command. They take turns, after one round that warms the caches."""
    runs = [[process(command, **options) for command in commands] for _ in range(rounds + 1)]
    by_command = zip(*runs[1:], strict=True)
    return [sorted(timings, key=lambda it: it.seconds)[rounds // 2] for timings in by_command]


def call(function, rounds=3):
    """The median seconds of a call, after a first one that pays for imports."""
    times = []
    for _ in range(rounds + 1):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))
