"""An evaluation reads the files of prompts that it names, and never sends a file's name."""

from pathlib import Path

import pytest

import shiftmap

ANY_LENGTH = [{"type": "length", "max": 99}]


def list_sent(prompt=None, yaml=None):
    sent = []

    def model(text):
        sent.append(text)
        return "4"

    if yaml:
        Path("evals/e.yaml").write_text(f"{yaml}\nruns: 1\nassertions: [{{type: length, max: 9}}]")
        shiftmap.run("evals/e.yaml", model)
    else:
        shiftmap.evaluate(prompt, model, ANY_LENGTH, runs=1)
    return sorted(sent)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("my questions.csv", "question,answer\nOne?,1\nTwo?,2\n"),
        ("q.jsonl", '{"input": "One?"}\n{"input": "Two?"}\n'),
        ("q.txt", "One?\r\n\r\nTwo?\r\n"),
        ("q.yaml", "- One?\n- input: Two?\n"),
    ],
)
def test_a_file_is_read_from_the_evaluations_folder(name, text):
    Path("evals").mkdir()
    with pytest.raises(shiftmap.Error, match="no such file"):
        list_sent(yaml=f"prompts: {name}")
    Path("evals", name).write_bytes(text.encode())
    assert list_sent(yaml=f"prompts: {name}") == ["One?", "Two?"]


@pytest.mark.parametrize("given", ["q.csv", Path("q.csv"), ["q.csv"], "file://q.csv"])
def test_python_reads_a_file_with_its_expected_values(given):
    with pytest.raises(shiftmap.Error, match="no such file"):
        list_sent(given)
    Path("q.csv").write_text("input,expected\n2 + 2?,4\n2 + 3?,5\n")
    assert shiftmap.evaluate(given, lambda _: "4", [{"type": "numeric"}], runs=1).pass_rate == 0.5


def test_a_prompt_that_mentions_a_file_is_sent():
    assert list_sent("Summarise report.csv") == ["Summarise report.csv"]
    assert list_sent(["a.csv", "a.png"]) == ["a.csv", "a.png"]
    assert list_sent({"input": "a.csv"}) == ["a.csv"]
