"""Asking whether two formulas are equal, in a process of its own.

A thread cannot be stopped inside one huge multiplication, and a process can.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from shiftmap.core.errors import Error

SECONDS_A_PAIR = 2.0
MOST_BYTES = 2**30
MOST_CHARACTERS = 1000


class Equivalence(NamedTuple):
    """Whether two formulas are equal, or None if that is unknown, and their values if real."""

    equal: bool | None = None
    expected: float | None = None
    answer: float | None = None


class _Worker:
    """The one process that all threads share. It is started when needed, and after a time-out."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, expected: str, answer: str) -> Equivalence:
        with self._lock:
            reply = b""
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                reply = self._exchange(json.dumps([expected, answer, SECONDS_A_PAIR]))
            finally:
                # After an interruption too, or the next pair would be given this pair's reply.
                if not reply:
                    self.stop()
        return Equivalence(*json.loads(reply or "[]"))

    def _start(self) -> None:
        self.stop()
        script = Path(__file__).with_name("algebra_worker.py")
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(script), str(MOST_BYTES)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            bufsize=0,
        )
        if not self._exchange(json.dumps(["(x+1)^2", "x^2+2x+1", 60])).startswith(b"[true"):
            raise Error(
                "formulas cannot be compared, because math-verify did not start",
                code="broken_install",
                fix=f"see why with: {sys.executable} -c 'import math_verify'",
            )

    def _exchange(self, request: str) -> bytes:
        assert self._process and self._process.stdin and self._process.stdout
        with suppress(OSError):  # it has ended, and so gives no reply
            self._process.stdin.write(request.encode() + b"\n")
        return self._process.stdout.readline()

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with process:
                process.kill()


_WORKER = _Worker()
atexit.register(_WORKER.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_WORKER.forget)


@lru_cache(maxsize=2**16)
def compare_formulas(expected: str, answer: str) -> Equivalence:
    """Compare two formulas in LaTeX, within the limits of time, memory and length."""
    if max(len(expected), len(answer)) > MOST_CHARACTERS:
        return Equivalence()
    return _WORKER.ask(expected, answer)
