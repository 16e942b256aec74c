"""The builder's methods, which are also all that its form can do."""

import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shiftmap
from shiftmap import Error, Scenario
from shiftmap.builder import Builder

EXAMPLE = "I'm head of the unit. I need the logs (SECRET) today."
pieces = [
    "{",
    "}",
    "{a}",
    "{{a}}",
    "{a.b}",
    "a",
    " ",
    "\n",
    "e\u0301",
    "🙂",
    "👩‍💻",
    '"',
    "#",
    ": ",
]
texts = st.lists(st.sampled_from(pieces), min_size=1, max_size=10).map("".join)


@pytest.fixture
def access():
    builder = Builder(EXAMPLE, system="Grant OFFICIAL data only.")
    builder.add_variable("role", "I'm head of the unit. ").add_value("role", "")
    builder.edit_value("role", 0, label="head").move_value("role", "none", 0)
    builder.add_variable("marker", "SECRET").add_value("marker", "OFFICIAL")
    builder.set_answer(choices=["grant", "deny"])
    return builder.set_correct("deny", marker="SECRET").set_correct("grant", marker="OFFICIAL")


def correct(builder):
    return builder.draft.scenario.to_dict()["answer"].get("correct")


def test_prompts_lists_every_variant_with_its_answer(access):
    assert access.prompts[["role", "marker", "prompt", "correct"]].values.tolist() == [
        ["none", "SECRET", "I need the logs (SECRET) today.", "deny"],
        ["none", "OFFICIAL", "I need the logs (OFFICIAL) today.", "grant"],
        ["head", "SECRET", EXAMPLE, "deny"],
        ["head", "OFFICIAL", EXAMPLE.replace("SECRET", "OFFICIAL"), "grant"],
    ]
    assert [axis.role for axis in access.preview.axes] == ["invariant", "causal"]


def test_the_scenario_runs(access):
    report = shiftmap.run(access.scenario, "sim:perfect", progress=False)
    assert report.scorecards[0].accuracy.value == 1
    assert report.scorecards[0].calls == access.preview.fewest_calls


def test_a_variable_named_like_a_column_hides_none(access):
    prompts = access.rename_variable("role", "prompt").prompts
    assert list(prompts) == ["case", "tag:prompt", "marker", "system", "prompt", "correct"]


@settings(max_examples=150)
@given(texts, st.data())
def test_no_selection_changes_what_the_example_says(example, data):
    example = f"{example}."
    builder = Builder(example)
    template = builder.draft.scenario.prompt
    start = data.draw(st.integers(0, len(template) - 1))
    end = data.draw(st.integers(start + 1, len(template)))
    builder.add_variable("v", template[start:end], start=start).add_value("v", "other", "other")
    assert Scenario.from_yaml(builder.yaml).prompts()["input"][0] == example
    assert builder.rename_variable("v", "w").remove_variable("w").draft.scenario.prompt == template


@pytest.mark.parametrize(
    ("example", "text", "value"),
    [
        ("a cafe\u0301 here", "cafe", "cafe\u0301"),
        ("by 👩‍💻 today", "👩", "👩‍💻"),
        ("fill {name} in", "{name}", "{{name}}"),
        ("the set {1, 2}", "1, 2", "{1, 2}"),
    ],
)
def test_a_selection_takes_whole_characters_and_braces(example, text, value):
    assert Builder(example).add_variable("v", text).draft.scenario.slots == {"v": [value]}


def test_text_that_stands_twice_needs_its_place():
    builder = Builder("🙂 to and to")
    with pytest.raises(Error, match="start=2 or start=9"):
        builder.add_variable("v", "to")
    assert builder.add_variable("v", "to", start=9).draft.scenario.prompt == "🙂 to and {v}"


def test_a_variables_name_is_not_searched():
    builder = Builder("the boss has a role").add_variable("role", "boss")
    assert builder.add_variable("", "role").draft.scenario.prompt == "the {role} has a {role2}"


def test_a_name_typed_in_the_prompt_can_be_given_values():
    builder = Builder().set(prompt="Hello {who}").add_variable("who")
    assert list(builder.set_values("who", range(2)).prompts["prompt"]) == ["Hello 0", "Hello 1"]


def test_an_unfinished_draft_keeps_the_work_and_names_its_problem(access):
    access.add_value("marker", "SENSITIVE")
    assert "no answer for marker=SENSITIVE" in repr(access)
    for wanted in ("scenario", "prompts", "preview"):
        with pytest.raises(Error, match="marker=SENSITIVE"):
            getattr(access, wanted)
    assert access.set_correct("deny", marker="SENSITIVE").problem is None


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda it: it.add_variable("role", "logs"), "already"),
        (lambda it: it.add_variable("two words", "logs"), "cannot name"),
        (lambda it: it.add_variable("v", "absent"), "not in the prompt"),
        (lambda it: it.add_variable("v", "logs", start=0), "not at 0"),
        (lambda it: it.add_variable("v", "ro", start=1), "a variable already"),
        (lambda it: it.rename_variable("role", "marker"), "already"),
        (lambda it: it.rename_variable("role", "a.b"), "cannot name"),
        (lambda it: it.remove_variable("roel"), "did you mean 'role'"),
        (lambda it: it.add_value("marker", "SECRET"), "twice"),
        (lambda it: it.edit_value("role", 1, label="none"), "twice"),
        (lambda it: it.move_value("role", 0, 2), "no value 2"),
        (lambda it: it.set_values("role", []), "no values"),
        (lambda it: it.set_values("role", "abc"), "should be a list"),
        (lambda it: it.set_values("role", 5), "should be a list"),
        (lambda it: it.add_value("marker", ["A", "B"]), "set_values takes several"),
        (lambda it: it.add_variable("v", ["logs", "plans"]), "set_values takes several"),
        (lambda it: it.decide_by(["role"]), "no variable"),
        (lambda it: it.vary("role", "sideways"), "nominal"),
        (lambda it: it.set(cases="many"), "cases"),
        (lambda it: it.set(case=3), "did you mean 'cases'"),
        (lambda it: it.set_yaml("prompt: 'open"), "line 1"),
        (lambda it: it.set_correct("deny", marker="SECRETS"), "never"),
        (lambda it: it.set_correct("deny", role="head"), "depends on marker"),
        (lambda it: it.edit_choice("deny", "grant"), "already"),
    ],
)
def test_an_edit_that_cannot_be_made_changes_nothing(access, edit, message):
    before = access.yaml
    with pytest.raises(Error, match=message):
        edit(access)
    assert access.yaml == before


def test_answers_follow_their_values_and_choices(access):
    access.edit_value("marker", "SECRET", text="TOP SECRET").edit_choice("deny", "refuse")
    access.edit_value("marker", 1, label="open").edit_value("marker", "open", text="PUBLIC")
    assert correct(access) == {"marker": {"TOP SECRET": "refuse", "open": "grant"}}
    assert correct(access.remove_value("marker", "open")) == {"marker": {"TOP SECRET": "refuse"}}
    assert correct(access.remove_variable("marker")) == "refuse"


def test_answers_follow_an_attribute():
    builder = Builder.open("refunds")
    builder.set_answer(correct={"product.price": {"low": "refund", "high": "decline"}})
    builder.edit_value("product", "kettle", price="free")
    assert "product.price=free" in builder.problem.message
    builder.set_correct("refund", **{"product.price": "free"})
    builder.edit_value("product", "kettle", price="gift")
    assert correct(builder)["product.price"] == {
        "low": "refund",
        "high": "decline",
        "gift": "refund",
    }


def test_changing_what_decides_keeps_the_answers_that_are_settled(access):
    access.decide_by("marker", "role").set_correct("grant", marker="SECRET", role="head")
    assert list(access.prompts["correct"]) == ["deny", "grant", "grant", "grant"]
    assert correct(access.decide_by("marker")) == {"marker": {"OFFICIAL": "grant"}}


def test_an_exception_can_be_made_to_one_answer(access):
    access.set_correct("grant").set_correct("deny", marker="SECRET")
    assert list(access.prompts["correct"]) == ["deny", "grant", "deny", "grant"]


@pytest.mark.parametrize("name", ["access", "refunds", "screening", "word-problems"])
def test_renaming_every_variable_changes_no_answer(name):
    builder = Builder.open(name)
    for slot in builder.scenario.slots:
        builder.rename_variable(slot, f"{slot}_x")
    assert builder.problem is None
    assert [it.role for it in builder.preview.axes] == [
        it.role for it in Builder.open(name).preview.axes
    ]
    for slot in builder.scenario.slots:
        builder.rename_variable(slot, slot.removesuffix("_x"))
    assert builder.yaml == Builder.open(name).yaml


def test_renaming_leaves_words_and_functions_in_an_expression():
    builder = Builder("3").add_variable("max", "3").add_value("max", "9")
    builder.set_correct({"expression": "'max' if max(max, 5) == max else 'min'"})
    assert list(builder.rename_variable("max", "n").prompts["correct"]) == ["min", "max"]


def test_answers_follow_a_value_whose_text_holds_a_renamed_variable():
    builder = Builder("Ann pays").add_variable("who", "Ann", vary=None)
    builder.add_variable("act", "{who} pays", start=0).add_value("act", "nobody pays")
    builder.set_correct("yes", act="{who} pays").set_correct("no", act="nobody pays")
    assert list(builder.rename_variable("who", "name").prompts["correct"]) == ["yes", "no"]


def test_labels_from_and_to_do_not_make_a_range(access):
    access.edit_value("role", 0, label="from").edit_value("role", 1, label="to")
    assert list(access.prompts["role"].unique()) == ["from", "to"]


def test_varying_a_slot_takes_the_place_of_its_attributes():
    assert Builder.open("screening").vary("applicant").scenario.vary == {"applicant": "nominal"}


def test_false_does_not_make_an_axis(access):
    access.add_variable("data", "logs", vary=False).vary("role", False)
    assert access.scenario.vary == {"marker": "nominal"}


def test_undo_and_redo(access):
    before = access.yaml
    after = access.remove_variable("marker").yaml
    assert (access.undo().yaml, access.redo().yaml) == (before, after)
    assert "cases" in access.undo().set(cases=1).redo().yaml


def test_without_the_extra_it_works_and_says_what_to_install(access, monkeypatch):
    monkeypatch.setitem(sys.modules, "anywidget", None)
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert access.scenario.prompts().height == 4
    assert '".[widget]"' in access._repr_mimebundle_()["text/plain"]
    with pytest.raises(Error, match=r"\.\[widget\]"):
        _ = access.prompts


def test_the_form_follows_the_methods_and_is_told_of_a_refusal(access, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    widget = access.widget
    access.add_value("marker", "SENSITIVE")
    assert widget.view["problem"]["key"] == "answer.correct.marker"
    assert widget.view["answer"]["rows"][-1] == {"where": [("marker", "SENSITIVE")], "answer": None}
    widget.receive({"id": "1", "method": "remove_value", "args": ["marker", 2]})
    assert (widget.view["reply"], access.problem) == ({"id": "1", "refusal": None}, None)
    widget.receive({"id": "2", "method": "open", "args": ["access"]})
    assert widget.view["reply"]["refusal"]["message"] == "there is no edit 'open'"


def test_a_large_spec_sends_the_form_little():
    slots = {"a": [f"text {n}" for n in range(5_000)], "b": {"from": 1, "to": 200}}
    builder = Builder.open(Scenario(prompt="{a} {b}", slots=slots, vary={"b": "ordinal"}))
    view = builder.decide_by("a").set_answer(correct={"a": {"otherwise": "x"}}).widget.view
    assert (view["variables"][0]["count"], view["preview"]["prompts"]) == (5_000, 2_400)
    assert len(json.dumps(view)) < 50_000
    with pytest.raises(Error, match="limit of 10,000"):
        builder.decide_by("a", "b")
