"""Seeded cases that between them fill every table and chart of every kind of report.

Each gives a report, or the words of a command to run. All models here are simulated.
"""

import json
import random
from pathlib import Path

import shiftmap
from shiftmap.core.target import Reply

EXAMPLES = Path(__file__).parents[2] / "examples"
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def chance(*seed):
    return random.Random(repr(seed)).random()


def sums(count):
    return [
        {
            "id": f"q{n}",
            "category": ("small", "medium", "large")[n % 3],
            "input": f"What is {n} + 7?",
            "expected": str(n + 7),
        }
        for n in range(count)
    ]


def answer(row, is_right):
    return f"The answer is {int(row['expected']) + (0 if is_right else 3)}."


def paired(count, rate_a, rate_b):
    """Each rate is a number, or a function of the row."""

    def output(row, rate, side):
        return answer(row, chance(row["id"], side) < (rate(row) if callable(rate) else rate))

    return [
        row | {"output_a": output(row, rate_a, "a"), "output_b": output(row, rate_b, "b")}
        for row in sums(count)
    ]


def adder(name, rate, fails=0.0):
    def ask(text):
        number = int(text.split()[-3])
        if chance(name, text, "fails") < fails:
            raise ValueError("the model is down")
        said = answer({"expected": number + 7}, chance(text) < rate)
        latency = round(0.2 + chance(name, text), 2)
        return Reply(said, input_tokens=8, output_tokens=5, cost=0.001, latency=latency)

    ask.__name__ = ask.__qualname__ = name
    return ask


def run(source, targets, **options):
    return shiftmap.run(source, targets, **{"progress": False, "sample_seed": 1, **options})


@case
def compare_worse_slice():
    rows = paired(60, 0.9, lambda row: 0.2 if row["category"] == "large" else 0.85)
    return shiftmap.compare(rows, gate=True, require="small:accuracy>=0.5", max_listed=2)


@case
def compare_better():
    return shiftmap.compare(paired(45, 0.4, 0.95), gate=True, max_listed=1)


@case
def compare_inconclusive():
    return shiftmap.compare(paired(12, 0.8, 0.7), gate=True, margin=5, max_listed=1)


@case
def compare_near_misses():
    rows = [row | {"output_a": row["expected"], "output_b": answer(row, True)} for row in sums(12)]
    return shiftmap.compare(rows, metric="exact", gate=True, max_listed=1)


@case
def compare_failed_calls():
    rows = paired(30, 0.9, 0.9)
    rows = [row | {"error_b": "timeout" if n % 3 == 0 else None} for n, row in enumerate(rows)]
    return shiftmap.compare(rows, gate=True, max_listed=1)


@case
def compare_unreadable():
    rows = [row | {"output_a": "Hmm.", "output_b": "Well."} for row in sums(9)]
    return shiftmap.compare(rows, gate=True, max_listed=1)


@case
def compare_repeats():
    rows = [
        row | {"version": version, "output": answer(row, chance(row["id"], version, n) < rate)}
        for row in sums(15)
        for version, rate in (("old", 0.9), ("new", 0.55))
        for n in range(3)
    ]
    return shiftmap.compare(rows, max_listed=2)


@case
def compare_graded():
    rows = [
        {"id": row["id"], "category": row["category"]}
        | {"score_a": 3 + int(3 * chance(n, "a")), "score_b": 1 + int(4 * chance(n, "b"))}
        for n, row in enumerate(sums(30))
    ]
    return shiftmap.compare(rows, scale=(1, 5), gate=True, max_listed=1)


@case
def compare_unbounded_lower_is_better():
    rows = [
        {"id": n, "score_a": round(200 / chance(n), 1), "score_b": round(300 / chance(n), 1)}
        for n in range(20)
    ]
    return shiftmap.compare(rows, lower_is_better=True, gate=True, max_listed=1)


@case
def compare_three_versions():
    rows = [
        row | {"model": model, "output": answer(row, chance(row["id"]) < rate)}
        for row in sums(24)
        for model, rate in (("v1", 0.85), ("v2", 0.9), ("v3", 0.3))
    ]
    return shiftmap.compare(rows, gate=True, max_listed=1)


@case
def dataset_alone():
    return run(sums(18), adder("steady", 0.7, fails=0.1), require="accuracy>=0.5", retries=0)


@case
def dataset_two_targets():
    return run(sums(30), [adder("old", 0.9), adder("new", 0.5)], gate=True, max_listed=1)


@case
def dataset_against_baseline():
    def has_the_sum(output, expected):
        return expected in output

    run(sums(24), adder("model", 0.5), version="v1")
    newer = adder("model", 0.95)
    return run(sums(24), newer, version="v2", against="v1", metric=has_the_sum, max_listed=1)


@case
def dataset_cut_short():
    return run(sums(18), adder("steady", 0.8), max_calls=6, concurrency=1, gate=True)


@case
def dataset_dry_run():
    run(sums(40), adder("model", 0.8), version="v1")
    target = "sim:good,input_price=2,output_price=8"
    return run(sums(40), target, system="Be brief.", against="v1", dry_run=True)


@case
def stopped_early_worse():
    targets = [adder("old", 0.95), adder("new", 0.2)]
    return run(sums(90), targets, stop_early=True, concurrency=1, gate=True, max_listed=1)


@case
def stopped_early_against_baseline():
    run(sums(60), adder("model", 0.9), version="v1")
    options = {"against": "v1", "stop_early": True, "concurrency": 1, "max_listed": 1}
    return run(sums(60), adder("model", 0.3), version="v2", **options)


@case
def scenario_flawed():
    return run("access", "sim:access-flawed", cases=4, gate=True)


@case
def scenario_two_targets():
    targets = ["sim:refunds-sound", "sim:refunds-flawed"]
    return run("refunds", targets, cases=2, repeats=2, max_listed=1)


@case
def scenario_dry_run():
    return run(EXAMPLES / "shipping.yaml", "sim:perfect", dry_run=True)


@case
def perturbed_dataset():
    def careless(text):
        return adder("model", 1)(text) if len(text) < 20 else "7"

    return run(sums(8), careless, perturb="distractor", repeats=2, gate=True)


ASSERTIONS = [
    {"type": "contains", "expected": "sorry"},
    {"type": "length", "max": 8, "unit": "words"},
    {"type": "semantic", "criterion": "offers a refund"},
    {"type": "function", "function": lambda output: min(len(output) / 40, 1), "name": "detail"},
]


def evaluate(version, polite_rate, **options):
    replies = iter(range(1000))

    def support(text):
        is_polite = chance(version, next(replies)) < polite_rate
        said = "I am sorry. A refund is coming." if is_polite else "Not my problem."
        return Reply(said, latency=0.5)

    def judge(question):
        return json.dumps({"reason": "Read it.", "score": 0.9 if "coming" in question else 0.1})

    options = {"name": "support", "concurrency": 1, "progress": False, "runs": 12, **options}
    prompt = options.pop("prompt", "My order is late.")
    return shiftmap.evaluate(prompt, support, ASSERTIONS, judge=judge, version=version, **options)


@case
def evaluation_first():
    return evaluate("v1", 0.95)


@case
def evaluation_regression():
    evaluate("v1", 0.95)
    return evaluate("v2", 0.2, system="Be blunt.")


@case
def evaluation_several_prompts():
    prompts = ["My order is late.", "It came broken."]
    evaluate("v1", 0.9, prompt=prompts, runs=6)
    return evaluate("v2", 0.9, prompt=prompts, runs=6, gate=True)


@case
def evaluation_dry_run():
    return run(EXAMPLES / "evaluation.yaml", [], dry_run=True)


@case
def show_evaluation():
    evaluation_regression()
    return ["show", "v2", "--gate"]


@case
def show_rescored():
    dataset_two_targets()
    return ["show", "--metric", "contains", "--max-listed", "1"]


@case
def history():
    dataset_two_targets()
    evaluation_regression()
    return ["history"]
