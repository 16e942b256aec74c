"""What a report shortens or leaves out never hides the change."""

import random
import re

import pytest

import shiftmap
from shiftmap.report.wording import excerpt_pair

PREAMBLE = "You are the help desk of a shop that sells many things to many people. " * 8


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIFTMAP_STORE", str(tmp_path / "store.db"))


def evaluate(prompts, model, **options):
    checks = [{"type": "contains", "expected": "sorry"}]
    options = {"name": "desk", "runs": 12, "concurrency": 1, "retries": 0, **options}
    return shiftmap.evaluate(prompts, model, checks, progress=False, **options)


def test_two_texts_that_differ_have_excerpts_that_differ():
    seeded = random.Random(1)
    for _ in range(500):
        first = "".join(seeded.choices("ab \n", k=seeded.randrange(300)))
        start = seeded.randrange(len(first) + 1)
        second = first[:start] + seeded.choice(["a", "c", "\n", "c" * 99]) + first[start:]
        excerpts = excerpt_pair(first, second, 50)
        assert excerpts[0] != excerpts[1]
        assert max(map(len, excerpts)) <= 50


@pytest.mark.parametrize("metric", ["auto", "exact"])
def test_a_long_answer_has_no_checksum_and_is_whole_among_the_items(metric):
    words = " ".join(f"word{number}" for number in range(40))
    row = {"id": 1, "expected": f"{words} cat", "output_a": f"{words} cat"}
    report = shiftmap.compare([row | {"output_b": f"{words} dog"}], metric=metric)
    assert report.to_frame().select("answer_a", "answer_b").row(0) == (
        f"{words} cat",
        f"{words} dog",
    )
    assert re.search("cat.*dog", report.render())
    assert "… #" not in report.render("json")


def test_the_terminal_shows_the_slice_that_fell_most():
    rows = [
        {"id": f"{name}{number}", "category": name, "score_a": a, "score_b": 1 - a}
        for name, a, items in [*((f"rose{place}", 0, 30) for place in range(5)), ("fell", 1, 3)]
        for number in range(items)
    ]
    assert "category=fell" in shiftmap.compare(rows).render()


def test_a_page_says_under_the_verdict_which_slice_fell():
    rows = [
        {"id": number, "category": "ab"[number % 2], "score_a": 1, "score_b": number % 2}
        for number in range(60)
    ]
    page = shiftmap.compare(rows).render("html")
    assert page.index("Where: category=a went from 100.0% to 0.0% (30 items)") < page.index(
        "<figure"
    )


def test_a_track_report_shows_the_words_that_changed_in_long_texts():
    def model(prompt):
        return PREAMBLE + ("I am sorry." if "kind" in prompt else "Go away.") + PREAMBLE

    evaluate(f"{PREAMBLE}Be kind. {PREAMBLE}", model)
    text = evaluate(f"{PREAMBLE}Be blunt. {PREAMBLE}", model).render()
    assert re.search(r"-kind\.\n +\+blunt\.\n", text)
    assert re.search(r"(?s)Before.*I am sorry.*Now.*Go away", text)
    assert PREAMBLE not in text


def test_kinds_of_answer_that_open_alike_are_named_by_how_they_differ():
    evaluate("Help.", lambda prompt: PREAMBLE + "I am sorry.")
    modes = evaluate("Help.", lambda prompt: PREAMBLE + "Not our fault.").uq.modes
    assert {mode.label for mode in modes} == {"…I am sorry.", "…Not our fault."}


def test_failed_calls_leave_one_pass_rate_and_prompts_are_named_by_their_words():
    prompts, calls = [f"{PREAMBLE}It is late.", f"{PREAMBLE}It broke."], iter(range(99))

    def worse(prompt):
        if "broke" in prompt and next(calls) < 2:
            raise ValueError("down")
        return "No." if "broke" in prompt else "sorry"

    evaluate(prompts, lambda prompt: "sorry")
    report = evaluate(prompts, worse)
    text = report.render()
    assert "55%" in text  # 12 of 22; prompt for prompt it is 50%
    assert "to 50%" not in text
    assert set(report.to_frame()["prompt"]) == {"…people. It is late.", "…people. It broke."}
    assert re.search(r"It broke\. +100% +0%", text)
