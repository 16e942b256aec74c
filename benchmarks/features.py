"""Every feature through every interface that offers it, on small and large inputs."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import shiftmap
from benchmarks import inputs
from benchmarks.interfaces import started
from benchmarks.timing import SHIFTMAP, header, row, side_by_side
from shiftmap.core.options import METRICS

LARGE = 100_000
COLUMNS = ("CLI", "Python", "HTTP", "MCP", "pytest")
ASSERTIONS = [{"type": "length", "max": 999}, {"type": "latency", "max": 60}]


def show(name, *seconds):
    cells = ["" if it is None else f"{it:.3f}" if it < 0.1 else f"{it:.2f}" for it in seconds]
    row(name, *cells, *[""] * (len(COLUMNS) - len(cells)))


def compare(use, name, *paths, format="json", **options):
    flags = [f"--{option}={value}" for option, value in options.items()]
    files = [("file", (path.name, path.read_bytes())) for path in paths]
    refs = dict(zip(("baseline", "candidate"), map(str, paths), strict=False))
    show(
        name,
        use.cli("compare", *paths, "--format", format, *flags),
        use.python(lambda: shiftmap.compare(*paths, **options).render(format)),
        use.http("POST", f"/api/v1/compare?format={format}", files=files, data=options),
        use.mcp("compare_runs", **refs, **options) if format == "json" else None,
    )


def comparisons(use):
    small, large = (inputs.results("short", count)[0] for count in (1_000, LARGE))
    compare(use, "compare, 1,000 rows", small)
    for metric in METRICS:
        path = inputs.results("long", 10_000)[0] if metric == "numeric" else large
        size = "10,000 long" if metric == "numeric" else "100,000"
        compare(use, f"`{metric}`, {size} rows", path, metric=metric)
    for suffix in inputs.WRITERS:
        compare(use, f"{suffix}, 100,000 rows", inputs.saved_as(suffix, LARGE))
    for tool in ("inspect", "inspect-eval", "promptfoo", "lm-eval", "pydantic-evals"):
        compare(use, f"{tool} logs, 2 x 25 MB", *inputs.logs(tool, 25))
    for format in ("text", "markdown", "junit", "html"):
        compare(use, f"{format} report, 100,000 rows", large, format=format)
    items = use.store.with_name("items.csv")
    show(
        "every item as CSV, 100,000 rows",
        use.cli("compare", large, "--items", items),
        use.python(lambda: shiftmap.compare(large).save_items(items)),
    )


def awkward_inputs(use):
    for name, file, make in (
        ("100,000 rows in four other scripts", "scripts", partial(inputs.other_scripts, LARGE)),
        ("2,000 items, 50 repeats", "repeats", partial(inputs.repeated, 2_000, 50)),
        ("10,000 slices", "slices", partial(inputs.sliced, LARGE, 10_000)),
        ("500 rows of 100 KB outputs", "huge", partial(inputs.huge_outputs, 500)),
        ("100,000 graded scores", "graded", partial(inputs.graded, LARGE)),
    ):
        compare(use, name, inputs.derived(file, make))
    sides = [inputs.derived(f"side-{it}", partial(inputs.one_side, LARGE, it)) for it in "ab"]
    compare(use, "two shuffled files of 100,000 rows", *sides)
    for name in inputs.PUBLIC_SETS if inputs.PUBLIC.is_dir() else ():
        compare(use, name, inputs.PUBLIC / f"{name}.csv.xz")


def scenarios(use):
    for size, spec in (("shipped", "access"), ("100,000 calls", str(inputs.large_spec()))):
        show(
            f"plan a scenario, {size}",
            use.cli("run", spec, "--dry-run"),
            use.python(partial(shiftmap.run, spec, dry_run=True)),
            None,
            use.mcp("check_spec", spec=spec),
        )
        ask = partial(shiftmap.run, spec, "sim:good", store=use.store, progress=False)
        if spec == "access":
            show(
                "run it on a simulated model",
                use.cli("run", spec, "--target", "sim:good"),
                use.python(ask),
                None,
                use.mcp("run_scenario", spec=spec, targets=["sim:good"]),
            )
        ask(version=size)
        with shiftmap.Store(use.store) as store:
            run_id = store.find(version=size)[0].id
        show(
            "analyse its stored answers" if spec == "access" else "analyse 100,000 stored answers",
            use.cli("show", str(run_id)),
            None,
            use.http("GET", f"/api/v1/runs/{run_id}"),
            use.mcp("show_run", run=str(run_id)),
        )


def tracking(use):
    for runs in (20, 2_000):
        given = {"prompt": "Where is my order?", "model": "sim:good", "assertions": ASSERTIONS}
        given |= {"runs": runs, "name": f"timed {runs}"}
        spec = use.store.with_name("evaluation.yaml")
        spec.write_text("".join(f"{key}: {value!r}\n" for key, value in given.items()))
        outputs = [f"Order {number} is on its way." for number in range(runs)]
        body = {"name": f"sent {runs}", "outputs": outputs, "assertions": ASSERTIONS[:1]}
        show(
            f"evaluate, {runs:,} runs",
            use.cli("run", spec),
            use.python(partial(shiftmap.evaluate, **given, store=use.store, progress=False)),
            use.http("POST", "/api/v1/evaluate", json=body),
            None,
            use.pytest(f"def test(shiftmap_evaluate):\n    shiftmap_evaluate(**{given!r})\n"),
        )
    show("a test that does not use it", *[None] * 4, use.pytest("def test():\n    assert 1\n"))
    with shiftmap.Store(use.store) as store:
        listed = use.python(store.find)
    show(
        "history", use.cli("history"), listed, use.http("GET", "/api/v1/runs"), use.mcp("list_runs")
    )
    show("trends", use.cli("history", "--trend"), None, use.http("GET", "/trends"))


def start_up():
    commands = [[*SHIFTMAP, "--help"], [sys.executable, "-c", "import shiftmap"]]
    show("start-up: `--help`, `import shiftmap`", *(it.seconds for it in side_by_side(commands)))


def main():
    header("Seconds", *COLUMNS)
    start_up()
    with tempfile.TemporaryDirectory() as folder, started(Path(folder, "store.db")) as use:
        for part in (comparisons, awkward_inputs, scenarios, tracking):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(use)


if __name__ == "__main__":
    main()
