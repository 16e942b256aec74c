"""A team's own tables of labels. Sheets are tested with the command that draws them."""

import random

import polars as pl
import pytest

import shiftmap
from shiftmap.readers.labels.merge import read_labels

IDS = ["007", "1e5", "q3", "12"]


def read_versions(*names):
    rows = [{"id": id, "model": name, "score": 1} for name in names for id in IDS]
    return shiftmap.read(rows, a=names[0])


@pytest.fixture(scope="module")
def runs():
    return read_versions("old", "new")


def changes(text, runs):
    """The second version's label less the first's, for the items that have both."""
    rows = read_labels([text.encode()], runs).frame.select("item", "version", "label").rows()
    labels = {(item, version): label for item, version, label in rows}
    a, b = (run.label for run in runs[:2])
    both = [item for item, version in labels if version == a and (item, b) in labels]
    return {item: labels[item, b] - labels[item, a] for item in both}


def test_any_spelling_order_and_separator_gives_the_same_labels(runs):
    spellings = [("0", "1"), ("FALSE", "TRUE"), ("Fail", " pass"), ("n", "y"), ("F", "P")]
    resaved = {"007": "7", "1e5": "1.00E+05", "q3": "q3", "12": "12.0"}
    for seed in range(12):
        draw = random.Random(seed)
        truth = {(id, name): draw.randrange(2) for id in IDS for name in ("old", "new", "other")}
        rows = [
            [draw.choice([id, resaved[id]]), name.title(), draw.choice(spellings)[label]]
            for (id, name), label in truth.items()
        ]
        rows += rows[:2]
        draw.shuffle(rows)
        text = "\n".join(map(draw.choice(",;\t").join, [["ID", "Version", "Label"], *rows]))
        assert changes(text, runs) == {id: truth[id, "new"] - truth[id, "old"] for id in IDS}


def test_grades_may_be_in_a_column_named_as_the_score_is():
    rows = [
        {"id": id, "model": name, "tone_score": 3, "wit_score": 2} for name in "xy" for id in IDS
    ]
    runs = shiftmap.read(rows, a="x", scorer="wit_score")
    text = "id;model;tone_score;wit_score\nq3;x;1;2,5\nq3;y;1;4\n12;x;1;3\n12;y;1;\n"
    assert changes(text, runs) == {"q3": 1.5}


def test_winners_name_a_version_or_a_side(runs):
    labels = read_labels([b"id,winner\n007,new\nq3,Tie\n12,old\n1e5,\n"], runs)
    assert labels.kind == "winner"
    assert labels.frame.drop("repeat").rows() == [
        ("007", "new", "old", 1),
        ("12", "old", "new", 1),
        ("q3", "old", "new", 0.5),
    ]
    labels = read_labels([pl.DataFrame({"id": ["q3"], "winner": ["B"]})], runs)
    assert labels.frame["version"].to_list() == ["new"]
    assert "B to be new" in labels.notices[0].message


@pytest.mark.parametrize(("a", "b", "kind"), [("0", "1", "number"), ("0", "yes", "pass_fail")])
def test_words_say_which_way_is_good(runs, a, b, kind):
    files = [f"id,version,label\nq3,{row}\n".encode() for row in (f"old,{a}", f"new,{b}")]
    assert read_labels(files, runs).kind == kind


def test_versions_may_be_named_as_their_columns_are():
    runs = shiftmap.read([{"id": "q3", "old_output": "x", "new_output": "y"}])
    assert changes("id,version,label\nq3,new,0\nq3,old,1\n", runs) == {"q3": -1}


def test_labels_of_repeats_are_averaged(runs):
    text = "id,version,repeat,label\nq3,old,1,1\nq3,old,2,0\nq3,new,1,1\n"
    assert changes(text, runs) == {"q3": 0.5}


def test_other_versions_are_named_and_unknown_ids_passed_on(runs):
    labels = read_labels([b"id,version,label\nq3,old,1\nq9,old,1\nq3,nwe,1\n"], runs)
    assert labels.frame["item"].to_list() == ["q3", "q9"]
    assert labels.notices[0].message.endswith("left out: nwe.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,version,label\nq3,old,maybe\n", "row 2: cannot read 'maybe' as the label"),
        ("id,version,label\nq3,old,1\nq3,old,no\n", "1 in labels, row 2; no in labels, row 3"),
        ("id,version,label\nq3,gpt,1\n", "call the versions old, new"),
        ("id,version,label\nq3,old,4\nq3,new,pass\n", "of different kinds"),
        ("id,version,label\n,old,1\n", "row 2: the id is blank"),
        ("id,version,label\nq3,,1\n", "row 2: the version is blank"),
        ("id,label\nq3,1\n", "no version column"),
        ("id,winner\nq3,gpt\n", "write old, new or tie"),
        ("id,winner\nq3,old\nq3,new\n", "'q3' has conflicting labels"),
    ],
)
def test_bad_labels_are_refused(runs, text, message):
    with pytest.raises(shiftmap.Error, match=message):
        changes(text, runs)


def test_a_winner_needs_just_two_versions():
    with pytest.raises(shiftmap.Error, match="--a and --b"):
        changes("id,winner\nq3,x\n", read_versions("x", "y", "z"))


@pytest.mark.parametrize("name", ["human_label", "Human score", "reviewer_verdict", "human"])
def test_peoples_column_is_preferred_to_a_scorers_beside_it(name, runs):
    text = f"id,version,label,score,{name}\nq3,old,0,0,1\nq3,new,1,1,0\n"
    assert changes(text, runs) == {"q3": -1}


def test_two_columns_of_peoples_labels_are_refused(runs):
    with pytest.raises(shiftmap.Error, match="more than one column could hold the labels"):
        changes("id,version,human_label,expert_label\nq3,old,0,1\n", runs)
