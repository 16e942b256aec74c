"""An edit breaks nothing else in the spec, and an unsaved draft can be had back."""

import re
from pathlib import Path

import pytest

from shiftmap import Error
from shiftmap.builder import Builder


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def computing(expression, choices):
    builder = Builder("é refund 10").add_variable("ask", "refund").add_value("ask", "swap")
    builder.add_variable("days", "10").add_value("days", "40")
    return builder.set_answer(choices=choices, correct={"expression": expression})


@pytest.mark.parametrize(
    ("expression", "choices"),
    [
        ("'refund' if ask == 'refund' and days < 30 else 'é'", ["refund", "é"]),
        ('"é" if days > 30 or ask != "refund"\n  else "Refund"', ["refund", "é"]),
        ("ask in ['refund'] and days < 30", ["yes", "no"]),
        ("days < 30 if ask == 'refund' else False", ["yes", "no"]),
    ],
)
def test_a_computed_answer_follows_its_choices_labels_and_variables(expression, choices):
    builder = computing(expression, choices)
    builder.edit_choice(choices[0], "pay 'em").edit_choice(choices[1], "keep")
    builder.edit_value("ask", "refund", label="money").rename_variable("days", "age")
    assert list(builder.prompts["correct"]) == ["pay 'em", "keep", "keep", "keep"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda builder: builder.rename_variable("days", "days-old"),
        lambda builder: builder.rename_variable("days", "class"),
        lambda builder: builder.edit_choice("swap", "exchange"),
    ],
)
def test_a_renaming_that_a_computed_answer_cannot_follow_is_refused(edit):
    builder = computing("ask if days < 30 else 'refund'", ["refund", "swap"])
    with pytest.raises(Error):
        edit(builder)
    assert builder.problem is None


def test_yaml_and_the_form_cannot_change_one_thing_in_two_ways():
    builder = Builder.open("screening")
    start = builder.yaml
    builder.set(cases=3)
    with pytest.raises(Error, match="cases was changed both here and in the form"):
        builder.set_yaml(start.replace("cases: 16", "cases: 4"), edited_from=start)
    assert builder.scenario.cases == 3


def in_form(builder, method, *args, **keywords):
    builder.widget.receive({"id": "1", "method": method, "args": args, "keywords": keywords})
    return builder.widget.view


def test_an_unsaved_draft_is_offered_by_the_same_cell_and_by_its_file():
    first = Builder("Send the logs")
    in_form(first, "save", "mine.yaml", unfinished=True)
    in_form(first, "add_variable", "data", "logs")
    assert Path(".shiftmap/.gitignore").read_text() == "*\n"
    assert Builder("Another").widget.view["leftDraft"] is None
    assert Builder.open("mine.yaml").widget.view["leftDraft"]

    again = Builder("Send the logs")
    in_form(again, "set", cases=2)  # going on without it does not write over it
    assert in_form(again, "restore_draft")["leftDraft"] is None
    assert again.yaml == first.yaml
    in_form(again, "save", "mine.yaml", unfinished=True, overwrite=True)
    assert list(Path(".shiftmap/drafts").iterdir()) == []


def test_what_code_alone_built_leaves_no_draft():
    builder = Builder("Send the logs")
    builder.widget  # noqa: B018
    builder.add_variable("data", "logs")
    assert not Path(".shiftmap").exists()


@pytest.mark.parametrize(
    ("method", "args", "keywords"),
    [
        ("set", [], {"prompt": "no variables"}),
        ("set", [], {"system": "{new}"}),
        ("set", [], {"vary": {}}),
        ("set_values", ["days", {"from": 8, "to": 6}], {}),
        ("set_values", ["days", {"from": "x", "to": 6}], {}),
        ("set_answer", [], {"correct": ""}),
        ("set_answer", [], {"correct": "other"}),
        ("set_answer", [], {"correct": {"expression": "dayz"}}),
        ("set_answer", [], {"correct": {"days": {"10": "refund"}}}),
        ("set_answer", [], {"type": "number"}),
        ("edit_choice", ["refund", ""], {}),
    ],
)
def test_the_form_explains_a_fault_without_the_words_of_a_file(method, args, keywords):
    view = in_form(Builder.open("refunds"), method, *args, **keywords)
    fault = view["reply"]["refusal"] or view["problem"]
    assert not re.search(r"slot|YAML|`|expression:", f"{fault['message']} {fault['fix']}")
