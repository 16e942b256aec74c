import random
from pathlib import Path

import shiftmap

CODE = """
import itertools
from pathlib import Path

numbers = itertools.count()

def reply(text):
    with open("calls", "a") as calls:
        calls.write("x")
    return f"Sorry {next(numbers)}"

def judge(text):
    return Path("verdict").read_text()
"""


def test_answers_that_a_judge_failed_on_are_not_bought_again():
    Path("m.py").write_text(CODE)

    def evaluate():
        result = shiftmap.evaluate(
            "Late!",
            "python:m.py:reply",
            [{"type": "semantic", "criterion": "is kind"}],
            judge="python:m.py:judge",
        )
        return result.status, result.run_id, len(Path("calls").read_text())

    assert evaluate() == evaluate() == ("unusable", 1, 20)
    Path("verdict").write_text("0.9")
    assert evaluate() == ("passed", 1, 20)
    assert evaluate() == ("passed", 2, 40)


def test_the_diagnosis_leaves_out_wordings_that_came_and_went_by_chance():
    rng = random.Random(0)

    def evaluate(outputs):
        rng.shuffle(outputs)
        assertions = [{"type": "contains", "expected": "Sorry"}]
        return shiftmap.evaluate("Late!", lambda _: outputs.pop(), assertions)

    evaluate([f"Sorry {it // 2}" for it in range(20)])
    result = evaluate([f"Sorry {50 + it // 2}" for it in range(10)] + ["No"] * 10)
    assert ["is new" in it for it in result.diagnosis.moved] == [False, True]
