"""Opening and saving lose nothing: no key, no comment and no other file."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftmap import Error, Scenario
from shiftmap.api.scenarios import load_scenario
from shiftmap.builder import Builder

SPEC = """\
# c1 🙂 about the file
---
cases: 4   # c2
name: "full"
system: |-  # c3
  Rule #1: no exceptions.
  # not a comment
turns:
  - user: About my {item}.  # c4
  - assistant: Yes?

# c5
prompt: '{tone}I bought {count} # of {item} at {item.price} each.'
slots:
    # c6
    tone:  # c7
        calm: ''  # c8
        # c9
        angry: 'Now! '
    item:
    - {text: kettle, price: 007}  # c10
    # c11
    - text: sofa  # c12
      price: 300
    count: {from: 1,  # c13
            to: 3}
let:
  many: {expression: count > 1}  # c14
vary: {tone: nominal, count: ordinal}  # c15
perturb: [distractor]
repeats: adaptive  # c16
answer:
  correct:
    many:  # c17
      yes: free
      no: paid
  choices: [free, paid]
groups: item.price
# c18
"""
ANCHORED = """\
prompt: '{a} or {b}'  # c1
slots:
  a: &both [x, y]  # c2
  b: *both
vary: {a: nominal}
"""


def comments(text):
    return sorted(re.findall(r"# c\d+", text))


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spec.yaml").write_bytes(SPEC.encode())
    return tmp_path / "spec.yaml"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_the_lines_that_changed_are_written_anew(file, line_end):
    file.write_bytes(SPEC.replace("\n", line_end).encode())
    builder = Builder.open(file)
    assert builder.save("copy.yaml").read_bytes() == file.read_bytes()
    builder.add_value("tone", "Please. ", "polite").edit_value("tone", "calm", label="plain")
    builder.edit_value("item", "kettle", text="lamp").set(cases=2, seed=5)
    expected = (
        SPEC.replace("'Now! '\n", "'Now! '\n        polite: 'Please. '\n")
        .replace("calm:", "plain:")
        .replace("kettle", "lamp")
        .replace("cases: 4   # c2\n", "cases: 2   # c2\nseed: 5\n")
        .replace("price: 007", "price: '007'")
    )
    assert builder.save().read_bytes() == expected.replace("\n", line_end).encode()


names = st.sampled_from(["tone", "item", "count", "other"])
words = st.sampled_from(
    ["", "x", " y ", "a: b", "# z", "two\nlines", "end\n\n", "long " * 30, "🙂"]
)
places = st.integers(0, 2)
edits = st.one_of(
    st.tuples(st.just("add_value"), names, words),
    st.tuples(st.just("move_value"), names, places, places),
    st.tuples(st.just("remove_value"), names, places),
    st.tuples(st.just("rename_variable"), names, names),
    st.tuples(st.just("remove_variable"), names),
    st.tuples(st.just("add_variable"), names, st.sampled_from(["bought", "each"])),
    st.tuples(st.just("vary"), names, st.sampled_from([None, "ordinal"])),
    st.tuples(st.just("decide_by"), names),
    st.tuples(st.just("set_correct"), words),
    st.tuples(st.just("edit_choice"), st.sampled_from([None, "free"]), words),
)


@settings(max_examples=80)
@given(st.lists(edits, max_size=6), st.none() | words)
def test_any_edits_keep_the_meaning_and_every_comment(steps, system):
    builder = Builder.open(Scenario.from_yaml(SPEC)).set(system=system)
    for method, *arguments in steps:
        with suppress(Error):
            getattr(builder, method)(*arguments)
    assert Scenario.from_yaml(builder.yaml) == builder.draft.scenario
    assert comments(builder.yaml) == comments(SPEC)
    assert 'name: "full"\n' in builder.yaml, "the text was written afresh"


def test_an_edit_to_an_anchor_leaves_its_other_uses_and_the_comments():
    builder = Builder.open(Scenario.from_yaml(ANCHORED)).add_value("a", "z")
    assert Scenario.from_yaml(builder.yaml).slots == {"a": ["x", "y", "z"], "b": ["x", "y"]}
    assert comments(builder.yaml) == comments(ANCHORED)


@pytest.mark.parametrize(
    "slots",
    ["  a:\n  - x  # c1\n  - x  # c2\n", "  b: &n [p]  # c1\n  c: &n [q]\n  a: [x]  # c2\n"],
    ids=["repeated item", "repeated anchor"],
)
def test_what_a_file_repeats_costs_it_no_comment(slots):
    builder = Builder().set_yaml(f"prompt: hello\nslots:\n{slots}").set_values("a", ["x", "y"])
    assert Scenario.from_yaml(builder.yaml).slots["a"] == ["x", "y"]
    assert comments(builder.yaml) == ["# c1", "# c2"]


def test_a_spec_written_as_json_can_be_edited():
    builder = Builder().set_yaml('{"prompt": "{a}", "slots": {"a": ["x", "y"]}}').vary("a")
    assert Scenario.from_yaml(builder.yaml).prompts().height == 2


def test_another_file_is_replaced_only_when_asked(file):
    builder = Builder.open("access")
    with pytest.raises(Error, match="already"):
        builder.save("spec.yaml")
    assert file.read_text() == SPEC
    builder.save("spec.yaml", overwrite=True)
    assert load_scenario(builder.set(cases=3).save()).cases == 3
    assert [it.name for it in file.parent.iterdir()] == ["spec.yaml"]


def test_a_file_that_changed_on_disk_is_replaced_only_when_asked(file):
    builder = Builder.open("spec.yaml").set(cases=2)
    file.write_text(SPEC.replace("c18", "c19"))
    with pytest.raises(Error, match="changed on disk"):
        builder.save()
    assert "c19" in file.read_text()
    assert not builder.saved
    builder.save(overwrite=True)
    assert builder.saved


def test_saving_goes_to_the_file_that_was_opened(file, monkeypatch):
    Path("link.yaml").symlink_to(file)
    file.chmod(0o640)
    builder = Builder.open("link.yaml").set(cases=2)
    monkeypatch.chdir(file.parent.parent)
    builder.save()
    assert (load_scenario(file).cases, file.stat().st_mode & 0o777) == (2, 0o640)
    assert file.with_name("link.yaml").is_symlink()


def test_a_failed_write_leaves_the_old_file(file, monkeypatch):
    def full(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(Error, match="No space"):
        Builder.open(file).set(cases=2).save()
    assert [it.read_text() for it in file.parent.iterdir()] == [SPEC]


def test_an_unfinished_draft_is_saved_when_asked_and_opens_again(file):
    builder = Builder("Send the logs", name="my test/1").add_variable("data", "logs")
    with pytest.raises(Error, match="one value only"):
        builder.save()
    assert builder.save(unfinished=True).name == "my-test-1.yaml"
    assert Builder.open("my-test-1.yaml").add_value("data", "maps").problem is None


@pytest.mark.parametrize("path", ["notes.txt", "spec.yaml/inner.yaml", "a\0.yaml", "."])
def test_a_path_that_will_not_do_is_named(file, path):
    with pytest.raises(Error, match="fix:"):
        Builder.open(file).save(path)


def test_values_that_cannot_be_read_open_and_can_be_replaced(file):
    file.write_text("prompt: '{a}'\nslots: {a: [x, x]}\nvary: {a: nominal}\n")
    builder = Builder.open(file)
    assert builder.widget.view["problem"]["message"] == "a has 'x' twice"
    assert builder.set_values("a", ["x", "y"]).problem is None
