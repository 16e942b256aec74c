"""A metric gets what its parameters name, and scores alike in `compare` and `run`."""

import asyncio
import json

import pytest

import shiftmap

pytestmark = pytest.mark.heavy


def paired(count=40, **columns):
    return [
        {"id": n, **{name: cell(n) if callable(cell) else cell for name, cell in columns.items()}}
        for n in range(count)
    ]


def test_a_report_is_true_only_if_its_gate_passes():
    worse = paired(expected="a", output_a="a", output_b="b")
    level = paired(expected="a", output_a="a", output_b="A")
    assert not shiftmap.compare(worse, gate=True)
    assert not shiftmap.compare(worse)
    assert shiftmap.compare(worse, require="accuracy>=0")
    assert shiftmap.compare(level)
    assert not shiftmap.compare(level[:3])


@pytest.mark.parametrize("metric", ["auto", "numeric", "exact", lambda o, e: o == e])
def test_a_field_is_taken_from_the_expected_value_too(metric):
    def right(n):
        return json.dumps({"total": 100 + n, "tax": 20})

    rows = paired(
        expected=right, output_a=right, output_b=lambda n: json.dumps({"total": 20, "tax": 100 + n})
    )
    report = shiftmap.compare(rows, field="total", metric=metric)
    assert (report.verdict, report.a.score, report.b.score) == ("worse", 1, 0)


def test_a_field_that_should_be_null_is_wrong_when_invented():
    rows = paired(expected='{"due": null}', output_a='{"due": null}', output_b='{"due": "May"}')
    report = shiftmap.compare(rows, field="due")
    assert (report.a.score, report.b.score) == (1, 0)


@pytest.mark.parametrize(
    "metric",
    [
        lambda output, context: output in context,
        lambda said, Context: said in Context,
        lambda output, *, context="": output in context,
        lambda answer, question, context: answer in context and question.startswith("How"),
        lambda gold, response, context: response in context and gold == "a month",
        lambda output, id, context: output in context and id.isdecimal(),
    ],
)
def test_a_parameter_takes_the_column_that_it_is_named_for(metric):
    shared = {"question": lambda n: f"How {n}?", "context": "In 30 days", "expected": "a month"}
    compared = shiftmap.compare(
        paired(**shared, output_a="30 days", output_b="a month"), metric=metric
    )
    targets = [lambda _: "30 days", lambda _: "a month"]
    asked = shiftmap.run(paired(**shared), targets, metric=metric).comparison
    stopped = shiftmap.run(paired(**shared), targets, metric=metric, stop_early=True).comparison
    assert [(each.a.score, each.b.score) for each in (compared, asked, stopped)] == [(1, 0)] * 3


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda notes, expected: notes == expected, "no parameter of the metric takes the output"),
        (lambda output, context: output in context, "cannot tell which column"),
    ],
)
def test_a_metric_that_would_get_the_wrong_column_is_refused(metric, message):
    rows = paired(expected="a", output_a="a", output_b="b", notes="a", context_a="", context_b="")
    with pytest.raises(shiftmap.Error, match=message):
        shiftmap.compare(rows, metric=metric)


def test_an_async_metric_runs_concurrently_on_one_loop():
    loops, running, most = set(), 0, 0

    async def judge(output, expected):
        nonlocal running, most
        loops.add(asyncio.get_running_loop())
        running += 1
        most = max(most, running)
        await asyncio.sleep(0.001)
        running -= 1
        return output == expected

    report = shiftmap.compare(paired(expected="a", output_a="a", output_b="b"), metric=judge)
    assert (report.a.score, report.b.score, len(loops), most) == (1, 0, 1, 16)


def test_part_of_an_expected_list_is_wrong_by_every_route():
    whole = '["fig", "pear"]'
    dataset = paired(200, input=lambda n: f"Sort list {n}", expected=whole)
    old, new = (lambda _: whole), (lambda _: "fig")
    rows = [row | {"output_a": whole, "output_b": "fig"} for row in dataset]
    shiftmap.run(dataset, old, version="old")
    shiftmap.run(dataset, new, version="new")
    comparisons = [
        shiftmap.compare(rows),
        shiftmap.compare("old", "new"),
        shiftmap.run(dataset, [old, new]).comparison,
        shiftmap.run(dataset, new, against="old").comparison,
        shiftmap.run(dataset, [old, new], stop_early=True).comparison,
        shiftmap.run(dataset, new, against="old", stop_early=True).comparison,
    ]
    assert [(each.verdict, each.b.score) for each in comparisons] == [("worse", 0)] * 6
