import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BASE = "http://127.0.0.1:8000"
RESULTS = Path(__file__).resolve().parents[2] / "examples" / "results.csv"
SHIFTMAP = [sys.executable, "-m", "shiftmap"]


@dataclass(frozen=True)
class Server:
    url: str
    store: Path
    pid: int


@contextmanager
def running(store, *options):
    command = [*SHIFTMAP, "serve", "--port", "0", "--store", str(store), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process.stdout.readline().split()[-1], store, process.pid)
        finally:
            process.terminate()


def table(*rows, header="id,expected,output_a,output_b"):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def of_length(characters):
    """A table of short rows, a tenth of them regressions, that has exactly this length."""
    rows = (
        (f"q{n:07}", f"topic {n % 8}", n % 90 + 10, n % 90 + 10, n % 90 + 10 if n % 10 else "00")
        for n in range(characters // 26 - 4)
    )
    return table(*rows, header="id,category,expected,output_a,output_b").ljust(characters, "\n")


# One version a file: every answer right, and half of them.
SOUND = table(*((n, 7, 7) for n in range(40)), header="id,expected,output")
FALLEN = table(*((n, 7, 7 + n % 2) for n in range(40)), header="id,expected,output")
