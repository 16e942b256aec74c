"""What the form shows is what Save writes, or Save says why not."""

from pathlib import Path

import pytest

from shiftmap import Scenario
from shiftmap.builder import Builder
from tests.browser import chromium, tab  # noqa: F401
from tests.notebook.host import HostedForm

pytestmark = pytest.mark.heavy


@pytest.fixture
def open_form(tab, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    return lambda name: HostedForm(tab.page, Builder.open(name))


def saved(form):
    form.press("Save")
    assert form.status == "Saved"
    return Scenario.from_yaml(form.builder.path.read_text()).to_dict()


def test_a_range_can_be_changed_from_left_to_right(open_form):
    form = open_form("screening")
    form.leave("years from", "8")
    assert "smaller number" in form.control("Variable years").inner_text()
    form.leave("years to", "12")
    assert saved(form)["slots"]["years"] == {"from": "8", "to": "12"}
    assert "smaller number" not in form.root.inner_text()


def test_a_duplicate_label_can_be_mended_on_the_other_value(open_form):
    form = open_form("refunds")
    form.leave("Label of pressure value 3", "annoyed")
    form.leave("Label of pressure value 2", "cross")
    assert list(saved(form)["slots"]["pressure"]) == ["calm", "cross", "annoyed", "threat"]


def test_refused_text_stays_with_its_value_when_the_rows_move(open_form):
    form = open_form("refunds")
    form.leave("Label of pressure value 3", "calm")
    form.press("Remove pressure value 1")
    pressure = saved(form)["slots"]["pressure"]
    assert list(pressure) == ["annoyed", "calm", "threat"]
    assert "disgrace" in pressure["calm"]


def test_save_names_a_refused_field_and_writes_nothing(open_form):
    form = open_form("screening")
    saved(form)
    form.leave("years from", "8")
    assert form.status == "Not saved"
    form.leave("Cases", "5")
    form.press("Save")
    assert "years from" in form.root.locator(".toolbar").inner_text()
    assert "cases: 16" in Path("screening.yaml").read_text()
    form.press("Discard it")
    assert form.control("years from").input_value() == "3"
    assert saved(form)["cases"] == 5


def test_mending_the_yaml_keeps_the_edits_made_in_the_form_meanwhile(open_form):
    form = open_form("screening")
    form.press("YAML")
    text = form.control("YAML").input_value()
    form.leave("YAML", f"{text}seed: [\n")
    form.enter("New value of job", "pilot")
    form.press("Save")
    assert "Not saved: YAML" in form.root.locator(".toolbar").inner_text()
    assert (form.status, Path("screening.yaml").exists()) == ("Not saved", False)
    form.leave("YAML", f"{text}seed: 3  # mine\n")
    spec = saved(form)
    assert (spec["seed"], spec["slots"]["job"][-1]) == (3, "pilot")
    assert form.control("YAML").input_value() == Path("screening.yaml").read_text()
    assert "# mine" in form.builder.yaml


def test_leave_to_replace_a_file_ends_when_another_name_is_typed(open_form):
    Path("screening.yaml").write_text("theirs")
    form = open_form("screening")
    form.press("Save")
    replace = form.root.get_by_role("button", name="Replace it")
    assert replace.count() == 1
    form.control("File").fill("mine.yaml")
    assert replace.count() == 0
    saved(form)
    assert (form.builder.path.name, Path("screening.yaml").read_text()) == ("mine.yaml", "theirs")
    form.control("File").fill("other.yaml")
    assert form.status == "Not saved"


def test_a_late_refusal_gives_no_leave_to_replace_the_file_named_since(open_form):
    for name in ("screening.yaml", "precious.yaml"):
        Path(name).write_text("theirs")
    form = open_form("screening")
    form.is_busy = True
    form.press("Save")
    form.control("File").fill("precious.yaml")
    form.is_busy = False
    form.settle()
    assert form.root.get_by_role("button", name="Replace it").count() == 0
    assert form.status == "Not saved"


def test_every_edit_made_while_the_kernel_is_busy_is_kept(open_form):
    form = open_form("refunds")
    form.is_busy = True
    form.tick("typos")
    form.tick("distractor")
    form.press("Remove days value 1")
    form.press("Remove days value 3")
    form.leave("Text of days value 4", "90")
    form.press("Move pressure value 4 up")
    form.leave("Name of complaint", "reason")
    form.leave("Text of complaint value 2", "it is broken")
    form.enter("New value of complaint", "it is late")
    form.choose("Use of complaint", "Varied")
    form.page.keyboard.press("Control+s")
    form.press("Save")
    form.is_busy = False
    form.settle()

    assert form.status == "Saved"
    spec = Scenario.from_yaml(Path("refunds.yaml").read_text()).to_dict()
    assert (spec["perturb"], spec["slots"]["days"]) == (["typos", "distractor"], ["29", "90"])
    assert list(spec["slots"]["pressure"]) == ["calm", "annoyed", "threat", "angry"]
    assert spec["slots"]["reason"][1::2] == ["it is broken", "it is late"]
    assert spec["vary"]["reason"] == "nominal"


def test_ctrl_s_saves_what_is_still_being_typed(open_form):
    form = open_form("screening")
    form.control("Text of job value 1").fill("pilot")
    form.page.keyboard.press("Control+s")
    form.settle()
    assert "pilot" in Path("screening.yaml").read_text()
    assert form.status == "Saved"


def test_given_answers_can_follow_computed_ones(open_form):
    form = open_form("refunds")
    form.choose("Correct answer", "Given below")
    form.choose("Correct answer of every variant", "decline")
    assert saved(form)["answer"]["correct"] == "decline"


def test_the_preview_shows_earlier_turns(open_form):
    first = open_form("refunds").root.locator(".variants li").first.inner_text()
    assert "user: Hello, I have a question" in first
    assert "assistant: Of course." in first


def test_a_double_click_on_add_adds_one_value(open_form):
    form = open_form("screening")
    form.control("New value of job").fill("pilot")
    form.control("Add to job").hover()
    for count in (1, 2):
        form.page.mouse.down(click_count=count)
        form.page.mouse.up(click_count=count)
        form.settle()
    assert saved(form)["slots"]["job"][3:] == ["sales manager", "pilot"]
