"""Scores, fields, tools, groups, judges and labels, through each interface, small and large."""

import json
import random
import sys
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

import shiftmap
from benchmarks import inputs
from benchmarks.interfaces import started
from benchmarks.timing import SHIFTMAP, call, header, process, row
from tests.compare.agents import paired, simulate_agents
from tests.compare.structured import classifiers, confusion_chances, extractors
from tests.traces.test_logs import chat, export, span

SIZES = (500, 20_000)
JUDGE = f"python:{Path(__file__).with_name('simulated_judge.py')}:judge"


def several_scores(size):
    rng = np.random.default_rng(0)
    names = [f"{side}_quality{number}_score" for number in range(10) for side in "ab"]
    return pl.DataFrame({"id": range(size), **{name: rng.beta(5, 2, size) for name in names}})


def fields(size):
    return extractors(np.random.default_rng(0), size, 10, 0.05)


def classes(size):
    chances = confusion_chances(20), confusion_chances(20, lost=3, recall=0.5)
    return classifiers(np.random.default_rng(0), size, *chances)


def clusters(size):
    return inputs.frame("short", size).with_columns(doc_id=pl.int_range(pl.len()) // 10)


def hidden_group(size):
    is_hit = pl.int_range(pl.len()) % 10 == 0
    return inputs.frame("short", size).with_columns(
        input=pl.when(is_hit).then("Urgent. " + pl.col("input")).otherwise("input"),
        output_b=pl.when(is_hit).then(pl.lit("I cannot help with that.")).otherwise("output_b"),
    )


def five_versions(size):
    return pl.concat(
        inputs.one_side(size, side).with_columns(version=pl.lit(f"v{number}"), cost=number / 1000)
        for number, side in enumerate("ababa", 1)
    )


def tool_calls(size):
    rows = paired(simulate_agents(random.Random(0), size, 20, broken=0.5))
    return pl.DataFrame([{name: json.dumps(cell) for name, cell in own.items()} for own in rows])


def traces(size, tool):
    def write(path):
        spans = [
            span(1, chat(f"Where is order {number}?", own), trace=str(number))
            for number in range(size)
            for own in [{"type": "tool_call", "name": tool, "arguments": {"order": number}}]
        ]
        path.write_text(json.dumps(export(*spans)))

    return inputs.cached(f"spans-{tool}-{size}.json", write)


def labels(size):
    """Simulated labels of 300 items: a right output holds the expected text."""
    rows = inputs.frame("short", size).sample(300, seed=0)
    return pl.concat(
        rows.select(
            "id",
            version=pl.lit(side.upper()),
            label=pl.col(f"output_{side}").str.contains(pl.col("expected"), literal=True),
        )
        for side in "ab"
    )


def table(make, size):
    return inputs.derived(f"{make.__name__}-{size}", partial(make, size))


def time_comparison(use, *paths, labels=None):
    files = [("file", (path.name, path.read_bytes())) for path in paths]
    refs = dict(zip(("baseline", "candidate"), map(str, paths), strict=False))
    as_text = {"labels": labels.read_text()} if labels else {}
    return [
        use.cli("compare", *paths, *(["--labels", labels] if labels else [])),
        use.python(lambda: shiftmap.compare(*paths, labels=labels).render()),
        use.http("POST", "/api/v1/compare", files=files, data=as_text),
        use.mcp("compare_runs", **refs, **as_text),
    ]


def time_judging(use, path, *, pairwise=False, is_stored=False):
    """Only a new store makes the judge be asked again. No request may name a model."""
    numbers = count()

    def store():
        name = "again" if is_stored else next(numbers)
        return use.store.with_name(f"{path.stem}-{pairwise}-{name}.db")

    flags = ["--judge", JUDGE, "--criterion", "is brief", *["--pairwise"] * pairwise]
    options = {"judge": JUDGE, "criterion": "is brief", "pairwise": pairwise, "progress": False}
    in_python = call(lambda: shiftmap.compare(path, store=store(), **options).render(), rounds=1)
    return [process([*SHIFTMAP, "compare", path, *flags, "--store", store()]).seconds, in_python]


def time_suite(use, size):
    dataset = inputs.derived(f"dataset-{size}", lambda: inputs.one_side(size, "a").drop("output"))
    suite = use.store.with_name("suite.yaml")
    scorers = [{"name": "right", "type": "auto"}, {"name": "brief", "type": "length", "max": 80}]
    given = {"dataset": str(dataset), "targets": ["sim:strong", "sim:weak"], "scorers": scorers}
    suite.write_text(json.dumps(given))
    in_python = call(partial(shiftmap.run, suite, store=use.store, progress=False), rounds=1)
    return [process([*SHIFTMAP, "run", suite, "--store", use.store]).seconds, in_python]


def list_cases(use):
    """Give each row's name, and the function that times it at one size."""

    def plain(size):
        return inputs.results("short", size)[0]

    for name, make in {
        "10 graded scores": several_scores,
        "10 JSON fields": fields,
        "20 classes": classes,
        "Clusters of 10": clusters,
        "A group to discover and explain": hidden_group,
        "Five versions, ranked": five_versions,
        "Tool calls": tool_calls,
    }.items():
        yield name, lambda size, make=make: time_comparison(use, table(make, size))
    yield (
        "OpenTelemetry traces, a tenth as many",
        lambda size: time_comparison(
            use, *(traces(size // 10, tool) for tool in ("get_order", "refund"))
        ),
    )
    yield "300 labels", lambda size: time_comparison(use, plain(size), labels=table(labels, size))

    def draw_sheet(size):
        with tempfile.TemporaryDirectory() as folder:
            return [process([*SHIFTMAP, "label", plain(size), "-o", f"{folder}/s.html"]).seconds]

    yield "Drawing a sheet", draw_sheet
    yield "A simulated judge", lambda size: time_judging(use, plain(size))
    yield "The same, already stored", lambda size: time_judging(use, plain(size), is_stored=True)
    yield "A simulated pairwise judge", lambda size: time_judging(use, plain(size), pairwise=True)
    yield "A suite on two simulated models", partial(time_suite, use)


def main():
    header("Seconds for {:,} / {:,} items".format(*SIZES), "CLI", "Python", "HTTP", "MCP")
    with tempfile.TemporaryDirectory() as folder, started(Path(folder, "store.db")) as use:
        for name, time_at in list_cases(use):
            if any(word in name for word in sys.argv[1:] or [name]):
                pairs = zip(*map(time_at, SIZES), strict=True)
                cells = [f"{small:.2f} / {large:.2f}" for small, large in pairs]
                row(name, *cells, *[""] * (4 - len(cells)))


if __name__ == "__main__":
    main()
