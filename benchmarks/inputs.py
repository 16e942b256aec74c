"""Seeded input files, made once and kept in .cache/benchmarks."""

import gzip
import json
import random
import subprocess
import sys
from pathlib import Path

import polars as pl

from benchmarks.make_results import word

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / ".cache/benchmarks"
PUBLIC = ROOT.parent / "shared/data"
PUBLIC_SETS = [
    "llmdrift/prime_gpt4",
    "llmdrift/happy_gpt35",
    "bbh/direct_vs_cot",
    "gsm8k/6b_finetuning_vs_175b_finetuning",
    "llm-stability/gpt35_vs_gpt4o_5runs",
]
WRITERS = {
    "tsv": lambda rows, path: rows.write_csv(path, separator="\t"),
    "csv.gz": lambda rows, path: path.write_bytes(gzip.compress(rows.write_csv().encode())),
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
    "parquet": pl.DataFrame.write_parquet,
    "xlsx": pl.DataFrame.write_excel,
}

_SCRIPTS = [
    "абвгдежзиклмнопрст",
    "αβγδεζηθικλμνξοπρσ",
    "東京大阪山川海空雨風花鳥月星森",
    "ابتثجحخدذرزسشصضطظعغ",
]


def cached(name, write):
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"partial-{name}")
        write(partial)
        partial.rename(path)
    return path


def results(shape, count, suffix="csv"):
    """A paired file and its true 2x2 table."""
    table = FOLDER / f"{shape}-{count}.table.json"

    def write(path):
        script = Path(__file__).with_name("make_results.py")
        table.write_bytes(
            subprocess.check_output([sys.executable, script, shape, str(count), path])
        )

    return cached(f"{shape}-{count}.{suffix}", write), json.loads(table.read_text())


def frame(shape, count):
    return pl.read_csv(results(shape, count)[0], infer_schema=False)


def multiplied(shape, count, times):
    """The same rows over again under new ids: far quicker to make than as many fresh ones."""

    def write(path):
        rows = frame(shape, count)
        with path.open("wb") as file:
            for copy in range(times):
                renamed = rows.with_columns(pl.col("id") + f"-{copy}")
                renamed.write_csv(file, include_header=copy == 0)

    return cached(f"{shape}-{count}x{times}.csv", write)


def derived(name, make):
    return cached(f"{name}.csv", lambda path: make().write_csv(path))


def other_scripts(count):
    rng = random.Random(1)

    def item(number):
        letters = rng.choice(_SCRIPTS)
        right, wrong = ("".join(rng.choices(letters, k=rng.randint(3, 9))) for _ in "ab")
        dressed = [rng.choice(["{}", "{}。", "«{}»", "{}!"]) for _ in "ab"]
        return [
            number,
            right,
            *(it.format(right if rng.random() < 0.8 else wrong) for it in dressed),
        ]

    columns = ["id", "expected", "output_a", "output_b"]
    return pl.DataFrame([item(number) for number in range(count)], columns, orient="row")


def repeated(items, repeats):
    rows = frame("short", items)
    swapped = rows.with_columns(output_a="output_b", output_b="output_a")
    return pl.concat([swapped if repeat % 7 == 6 else rows for repeat in range(repeats)])


def sliced(count, slices):
    return frame("short", count).with_columns(category=pl.int_range(pl.len()) % slices)


def huge_outputs(count, characters=100_000):
    rng = random.Random(2)
    filler = " ".join(word(rng) for _ in range(characters // 8))[:characters] + "\n"
    return frame("long", count).with_columns(
        (filler + pl.col(name)).alias(name) for name in ("output_a", "output_b")
    )


def graded(count):
    rng = random.Random(3)
    scores = {f"score_{side}": [rng.betavariate(5, 2) for _ in range(count)] for side in "ab"}
    return frame("short", count).select(
        "id", "category", **{k: pl.Series(v) for k, v in scores.items()}
    )


def one_side(count, side):
    rows = frame("short", count).select(
        "id", "category", "input", "expected", output=f"output_{side}"
    )
    return rows.sample(fraction=1, shuffle=True, seed=ord(side))


def saved_as(suffix, count):
    return cached(
        f"short-{count}.{suffix}", lambda path: WRITERS[suffix](frame("short", count), path)
    )


def logs(tool, megabytes):
    script = Path(__file__).with_name("make_logs.py")
    folder = cached(
        f"{tool}-{megabytes}",
        lambda path: subprocess.check_output([sys.executable, script, tool, str(megabytes), path]),
    )
    return sorted(folder.iterdir())


def large_spec():
    text = """\
prompt: '{a} {b} {c} {n}'
slots: {a: [w, x, y, z], b: [p, q, r], c: [1, 2], n: {from: 1, to: 834}}
vary: {a: nominal, b: nominal, c: nominal}
answer: {choices: [yes, no], correct: {expression: c == 1}}
cases: 834
repeats: 5
"""
    return cached("large.yaml", lambda path: path.write_text(text))
