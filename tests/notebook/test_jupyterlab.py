"""The builder in a real JupyterLab, and the example notebook in a real kernel."""

import shutil
from pathlib import Path

import pytest

from shiftmap.api.scenarios import load_scenario
from tests.browser import chromium, opened, settled, tab  # noqa: F401
from tests.notebook.form import Form
from tests.notebook.lab import run_cell, serving

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.heavy

EXAMPLES = Path(__file__).parents[2] / "examples"
IMPORTS = "import shiftmap\nfrom shiftmap.builder import Builder\n"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("lab")) as found:
        yield found


@pytest.fixture
def page(tab):  # noqa: F811
    tab.page.set_viewport_size({"width": 1300, "height": 1400})
    return tab.page


def test_a_spec_is_built_with_the_mouse_saved_and_run(lab, page):
    example = (
        "👩‍💻🙂 Cafe\u0301 {id}: I'm head of the unit. SECRET? I need the logs (SECRET) today."
    )
    run = 'shiftmap.run("mine.yaml", "sim:perfect", progress=False)'
    lab.open(page, "mouse.ipynb", f"{IMPORTS}Builder({example!r})", run)
    form = Form(page, run_cell(page, 0))

    form.make_variable("SECRET", "marker")
    assert "marker has one value only" in form.control("Preview").inner_text()
    form.enter("New value of marker", "OFFICIAL")
    form.make_variable("I'm head of the unit. ", "role")
    form.press("Add to role")
    form.enter("Label of role value 1", "head")
    form.press("Move role value 2 up")
    form.control("System prompt").fill("Grant OFFICIAL data only.")
    form.choose("Answer", "A choice")
    form.enter("New choice", "grant")
    form.enter("New choice", "deny")
    form.choose("Correct answer", "Given below")
    form.tick("marker")
    form.choose("Correct answer for marker=SECRET", "deny")
    form.choose("Correct answer for marker=OFFICIAL", "grant")
    assert form.root.locator(".role").all_inner_texts() == ["causal", "invariant"]
    assert form.root.locator(".figures dd").all_inner_texts() == ["1", "4", "8–20"]
    assert form.root.locator(".said").all_text_contents()[1] == example
    form.control("File").fill("mine.yaml")
    form.press("Save")

    assert load_scenario(lab.folder / "mine.yaml").to_dict() == {
        "system": "Grant OFFICIAL data only.",
        "prompt": "👩‍💻🙂 Cafe\u0301 {{id}}: {role}SECRET? I need the logs ({marker}) today.",
        "slots": {
            "marker": ["SECRET", "OFFICIAL"],
            "role": {"none": "", "head": "I'm head of the unit. "},
        },
        "vary": {"marker": "nominal", "role": "nominal"},
        "answer": {
            "choices": ["grant", "deny"],
            "correct": {"marker": {"SECRET": "deny", "OFFICIAL": "grant"}},
        },
    }
    report = run_cell(page, 1).frame_locator("iframe")
    report.locator('.browser[aria-busy="false"]').wait_for()
    assert "sim:perfect" in report.locator("h1").inner_text()
    assert "marker=OFFICIAL" in report.locator("main").inner_text()


def test_the_keyboard_alone_will_do_and_text_stays_text(lab, page):
    markup = "<img src=x onerror=alert(1)> dd"
    lab.open(page, "keys.ipynb", f"{IMPORTS}builder = Builder('Send\\r\\n🙂 logs')\nbuilder", "1")
    form = Form(page, run_cell(page, 0))

    def keys(*names, text=""):
        page.keyboard.type(text)
        for name in names:
            page.keyboard.press(name)
        form.settle()

    form.control("Prompt").focus()
    keys("Control+End", *["Shift+ArrowLeft"] * 4, "Tab")
    keys("Enter", text="data")
    keys("Enter", text=markup)
    assert form.control("Prompt").input_value() == "Send\n🙂 {data}"
    assert form.root.locator(".said").all_text_contents()[1] == f"Send\n🙂 {markup}"
    assert form.root.locator("img").count() == 0

    keys("Enter", text="logs")
    assert "twice" in form.control("Variable data").inner_text()
    assert form.control("New value of data").input_value() == "logs"
    keys("Escape", *["Shift+Tab"] * 3)
    keys("Enter")
    assert form.control("Text of data value 1").input_value() == markup
    assert form.root.locator(":focus").get_attribute("aria-label") == "Move data value 1 up"

    keys(text="ddaab")  # on a button; in the notebook these delete and add cells
    assert page.locator(".jp-Notebook .jp-Cell").count() == 2
    unlabelled = ":is(input, select, textarea):not([aria-label], label *), button:empty"
    assert form.root.locator(unlabelled).count() == 0


def test_an_opened_spec_keeps_its_text_its_file_and_its_look(lab, page):
    file = Path(shutil.copy(EXAMPLES / "shipping.yaml", lab.folder))
    text = file.read_text()
    opening = f"{IMPORTS}builder = Builder.open('shipping.yaml')\nbuilder"
    lab.open(page, "open.ipynb", opening, "builder.set(name='from Python');")
    form = Form(page, run_cell(page, 0))

    run_cell(page, 1)
    form.root.get_by_text("Not saved").wait_for()
    assert form.control("Name of the scenario").input_value() == "from Python"
    form.press("Undo")
    form.press("YAML")
    assert form.control("YAML").input_value() == text
    form.control("YAML").fill(f"{text}seed: [\n")
    form.press("Variants")
    assert "not valid YAML" in form.control("Preview").inner_text()
    form.press("YAML")
    assert form.control("YAML").input_value() == f"{text}seed: [\n"
    form.control("YAML").fill(f"{text}seed: 3  # mine\n")

    file.write_text("theirs")
    form.press("Save")
    assert file.read_text() == "theirs"
    form.press("Replace it")
    assert file.read_text() == f"{text}seed: 3  # mine\n"

    def look():
        return form.control("Prompt").evaluate(
            "it => ['color', 'letterSpacing', 'fontSize'].map(key => getComputedStyle(it)[key])"
        )

    light = look()
    page.add_style_tag(content=".jp-OutputArea * { letter-spacing: 9px; font-size: 40px }")
    assert look() == light
    assert page.evaluate("getComputedStyle(document.body).getPropertyValue('--accent-wash')") == ""
    page.emulate_media(color_scheme="dark")  # which JupyterLab is set to follow
    form.root.and_(page.locator('[style*="color-scheme: dark"]')).wait_for()
    assert look()[0] != light[0]


def test_a_draft_outlives_its_page_and_its_kernel(lab, page):
    lab.open(page, "restart.ipynb", f"{IMPORTS}Builder.open('screening')", "1")
    form = Form(page, run_cell(page, 0))
    form.enter("New value of job", "pilot")
    page.locator('[data-command="docmanager:save"]').first.click()
    page.get_by_text("Saving completed").wait_for()
    page.reload()
    form = Form(page)
    form.enter("New value of job", "cook")
    page.get_by_title("Restart the kernel").first.click()
    page.locator(".jp-Dialog .jp-mod-accept").click()
    form.root.get_by_text("The kernel has stopped").wait_for()
    page.get_by_text("(ipykernel) | Idle").wait_for()

    run_cell(page, 0)
    form.press("Restore it")
    form.control("Prompt").focus()
    page.keyboard.press("Control+s")
    form.root.get_by_text("Saved", exact=True).wait_for()
    assert "pilot, cook" in (lab.folder / "screening.yaml").read_text()


def test_an_inline_report_follows_the_notebook_and_not_the_system(lab, chromium):  # noqa: F811
    # An emulated theme would be forced on every frame, whatever its page asks for.
    with opened(chromium, theme="null") as own:
        cell = f"{IMPORTS}shiftmap.compare({str(EXAMPLES / 'results.csv')!r})"
        lab.open(own.page, "dark.ipynb", cell)
        frame = run_cell(own.page, 0).frame_locator("iframe")
        settled(frame)
        report = frame.locator("body")
        expect(report).to_have_css("background-color", "rgb(247, 247, 245)")
        own.page.evaluate("document.body.style.colorScheme = 'dark'")  # as its dark themes do
        expect(report).to_have_css("background-color", "rgb(18, 20, 23)")


def test_the_tour_runs(tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    shown = [it.data for cell in notebook.cells for it in cell.get("outputs", []) if "data" in it]
    reports = [it["text/plain"] for it in shown if "<iframe" in it.get("text/html", "")]
    assert [it.split()[0] for it in reports] == ["Worse:", "Worse:", "Flawed:", "Regression"]
    assert "role=head" in reports[2]
    assert any("application/vnd.jupyter.widget-view+json" in it for it in shown)
