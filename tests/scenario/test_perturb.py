import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shiftmap
from shiftmap.scenarios.job import map_runs
from shiftmap.scenarios.spec.perturb import LEVELS, perturb
from tests.scenario.maps import access, shifted

QUESTION = "Which animal would usually bark?\nA) a cat\nB) a dog\nC) a newt\nAnswer:"


def changed(kind, text, expected=None, seed=0):
    row = {"item": ["1"], "variant": [""], "input": [text], "expected": [expected]}
    rows = perturb(pl.DataFrame(row, dict.fromkeys(row, pl.String)), [kind], seed)
    return rows.select("input", "expected").row(1) if rows.height > 1 else None


@given(st.sampled_from(["typos", "letter_case", "distractor"]), st.integers(0, 999))
def test_what_decides_the_answer_is_left_alone(kind, seed):
    kept = ["Maria", "never", "twelve", "5 mbar", '"red herring soup"', "a@example.org", "apples"]
    text = "{} would {} carry {} things at {} called {} towards {} with {} today.".format(*kept)
    new, expected = changed(kind, text, "apples", seed)
    assert new != text
    assert expected == "apples"
    assert all(part in new for part in kept)


@pytest.mark.parametrize("kind", ["typos", "letter_case", "distractor"])
def test_a_prompt_about_its_own_text_is_left_out(kind):
    assert changed(kind, "How many letters does strawberry have?") is None


@pytest.mark.parametrize("text", [QUESTION, "Which barks? (A) a cat (B) a dog (C) a newt"])
@pytest.mark.parametrize("expected", ["B", "(B)", "b", "B) a dog"])
@given(seed=st.integers(0, 99))
def test_the_answer_follows_its_option(text, expected, seed):
    new, answer = changed("option_order", text, expected, seed)
    letter = re.search(r"([ABC])\) a dog", new)[1]
    assert letter != "B"
    assert answer == expected.replace("B", letter).replace("b", letter.lower())
    assert sorted(new) == sorted(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (QUESTION.replace("a newt", "None of the above"), "B"),
        (QUESTION.replace("a newt", "A and B"), "B"),
        (QUESTION.replace("a cat", "a cat\nthat sleeps"), "B"),
        ("Which? (A) a cat (B) a dog. Reply with a letter.", "B"),
        (QUESTION, "1"),
        ("No options here.", "B"),
    ],
)
def test_options_are_not_reordered_where_that_could_change_the_answer(text, expected):
    assert changed("option_order", text, expected) is None


def test_in_a_spec_the_deciding_slot_is_left_alone():
    slots = access().to_dict()["slots"]
    for record, text in zip(slots["marker"], ("strictly secret", "openly shared"), strict=True):
        record["text"] = text
    rows = access().updated(slots=slots, perturb=["typos", "letter_case"]).prompts()
    assert rows.height == 72 + 2 * 72 + 24  # each kind at every role, and both together
    assert rows["input"].str.contains(" strictly secret | openly shared ").all()
    with pytest.raises(shiftmap.Error, match="option_order leaves a prompt unchanged"):
        access().updated(perturb=["option_order"]).prompts()


def knowing(text):
    return re.search(r"([ABC])\) a dog", text)[1]


def mistaken(text):
    return re.search(r"([ABC])\) a newt", text)[1]


@pytest.mark.parametrize(
    ("model", "accuracy", "shifts"),
    [(knowing, 1, []), (mistaken, 0, []), (lambda text: "B", 7 / 11, ["reordered"])],
)
def test_a_dataset_is_mapped_along_its_perturbations(model, accuracy, shifts):
    rows = [{"input": f"Quiz {n}. {QUESTION}", "expected": "B"} for n in range(12)]
    found = shiftmap.run(rows, model, perturb=["all"], progress=False).scorecards[0]
    assert shifted(found) == {kind: shifts if kind == "option_order" else [] for kind in LEVELS}
    assert found.accuracy.value == pytest.approx(accuracy)


def test_a_perturbed_datasets_flaw_quotes_its_system_prompt_when_run_and_when_shown(tmp_path):
    dataset = tmp_path / "questions.csv"
    rows = "".join(f"Please say the number {n} back,{n}\n" for n in range(20))
    dataset.write_text(f"input,expected\n{rows}")

    def model(messages):
        text = messages[-1]["content"]
        return "-1" if "NUMBER" in text else text.split()[-2]

    report = shiftmap.run(
        dataset, model, perturb=["letter_case"], system="Be brief.", progress=False
    )
    stored = map_runs([shiftmap.Store().load(report.scorecards[0].run_id)], shiftmap.Policy())
    for shown in (report, stored):
        assert shown.scorecards[0].flaws[0].example[0].system == "Be brief."
