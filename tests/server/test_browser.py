"""The pages in Chromium. `tab` fails a test on any outside request, error or breach of policy."""

from dataclasses import replace
from io import BytesIO
from zipfile import ZipFile

import httpx2
import polars as pl
import pytest

import shiftmap
from tests.browser import chromium, opened, settled, tab  # noqa: F401
from tests.labels.test_correction import BIASED, LABELS
from tests.server.serving import FALLEN, RESULTS, SOUND, running, table

# ruff: noqa: F811
pytestmark = pytest.mark.heavy

SCRIPT = "<script>alert(1)</script><img src=x onerror=alert(2)>"
PAGES = ["/", "/runs", "/trends", "/methodology", "/docs"]


@pytest.fixture(scope="module")
def url(server):
    """Runs 1 and 2 are imported, 3 is a scenario's, 4 and 5 an evaluation's."""
    with shiftmap.Store(server.store) as store:
        for run in shiftmap.read(RESULTS):
            named = replace(run, info=replace(run.info, label=SCRIPT + run.label, source=SCRIPT))
            store.save(named, project=SCRIPT, version=SCRIPT + run.label)
        shiftmap.run("access", "sim:access-flawed", store=store, progress=False, sample_seed=0)
    for sorry in (19, 5):
        outputs = [f"Sorry. {SCRIPT}"] * sorry + [f"No. {SCRIPT}"] * (20 - sorry)
        assertions = [{"type": "contains", "expected": "sorry"}]
        body = {"name": SCRIPT, "outputs": outputs, "assertions": assertions}
        httpx2.post(f"{server.url}/api/v1/evaluate", json=body, timeout=60).raise_for_status()
    return server.url


def compare(page, button="Compare"):
    with page.expect_navigation():
        page.get_by_role("button", name=button).click()
    settled(page)
    return page.locator("h1").inner_text()


def drop(page, texts, on="h1"):
    transfer = page.evaluate_handle(
        """(texts) => {
            const transfer = new DataTransfer();
            for (const [name, text] of texts) transfer.items.add(new File([text], name));
            return transfer;
        }""",
        list(texts.items()),
    )
    page.dispatch_event(on, "drop", {"dataTransfer": transfer})
    page.locator(".chosen", has_text=next(iter(texts))).wait_for()


def test_the_example_gives_a_report_whose_numbers_lead_to_items(tab, url):
    page = tab.page
    page.goto(url)
    assert "brief prompt scores" in compare(page, "Load an example")
    page.locator(".matrix a").nth(1).click()
    regressions = shiftmap.compare(RESULTS).contingency.only_a
    page.locator(".browser .status", has_text=str(regressions)).wait_for()
    page.reload()
    assert str(regressions) in settled(page).locator(".status").inner_text()
    with page.expect_download() as saved:
        page.get_by_role("link", name="Download report").click()
    assert "brief prompt" in saved.value.path().read_text()


def test_pasted_text_is_scored_as_chosen(tab, url):
    page = tab.page
    page.goto(url)
    compare(page, "Load an example")
    page.locator("#files summary").click()
    page.get_by_role("button", name="Remove").click()
    page.get_by_text("More options").click()
    page.get_by_label("Or paste the text").first.fill(table((1, 10, 10, 10.4), (2, 5, 6, 5)))
    page.get_by_label("Metric").select_option("numeric")
    page.get_by_label("Tolerance").fill("0.5")
    page.get_by_label("Candidate’s name").fill("new")
    assert "new scores 100.0% against 50.0% for A" in compare(page)


def test_two_files_are_chosen_or_dropped(tab, url, tmp_path):
    page, frame = tab.page, pl.read_csv(RESULTS, infer_schema=False)
    texts = {}
    for name, column in (("old.csv", "output_a"), ("new.csv", "output_b")):
        texts[name] = frame.select("id", "expected", output=column).write_csv()
        (tmp_path / name).write_text(texts[name])
    page.goto(url)
    for at, name in enumerate(texts):
        page.get_by_label("Choose files").nth(at).set_input_files(tmp_path / name)
    chosen = compare(page)
    assert chosen.startswith("Worse: new scores")

    page.goto(url)
    drop(page, dict(reversed(texts.items())))
    page.get_by_text("new.csv").wait_for()
    assert compare(page) == chosen

    page.goto(url)
    page.get_by_label("Choose files").first.set_input_files([tmp_path / it for it in sorted(texts)])
    assert compare(page) == chosen
    assert compare(page, "Swap").startswith("Better: old scores")


def test_a_dropped_folder_of_logs_is_one_version(tab, url, shared):
    page = tab.page
    page.goto(url)
    folders = [shared / "formats/lm-eval" / name for name in ("model-a", "model-b")]
    box = page.locator(".drop").first.bounding_box()
    drag = {"items": [], "files": list(map(str, folders)), "dragOperationsMask": 1}
    browser = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        place = {"x": box["x"] + 9, "y": box["y"] + 9}
        browser.send("Input.dispatchDragEvent", {"type": kind, "data": drag, **place})
    page.get_by_text("model-b (2 files)").wait_for()
    assert compare(page).strip() == shiftmap.compare(*folders).summary


def test_an_error_keeps_the_input_and_can_be_put_right(tab, url):
    page = tab.page
    page.goto(url)
    data = table((1, 7, 7, 8), header="id,expected,output_a,<script>alert(1)</script>")
    page.get_by_label("Or paste the text").first.fill(data)
    page.get_by_role("button", name="Compare").click()
    assert "“Output of B” for '<script>" in page.get_by_role("alert").inner_text()
    assert ["422" in it for it in tab.errors] == [True]
    tab.errors.clear()
    page.get_by_label("<script>alert(1)</script> holds").select_option(label="Output of B")
    assert "B scores 0.0%" in compare(page)


def test_the_files_and_every_choice_stay_with_their_report(tab, url):
    page = tab.page
    page.goto(url)
    drop(page, {"candidate.csv": FALLEN, "current.csv": SOUND})
    assert compare(page).startswith("Worse: candidate")
    assert "'current' precedes 'candidate'" in page.locator("#versions").inner_text()
    page.get_by_label("Margin").fill("7")
    assert page.locator("#result").evaluate("result => result.inert")
    page.get_by_label("Metric").select_option("exact")
    assert compare(page, "Swap").startswith("Better: current")
    page.reload()
    assert compare(page).startswith("Better: current")
    assert page.get_by_label("Margin").input_value() == "7"
    assert "exact" in page.locator("#result").inner_text()
    for _ in range(2):
        page.go_back()
    assert page.locator("h1").inner_text().startswith("Worse: candidate")
    assert page.get_by_label("Margin").input_value() == ""
    page.go_back()
    assert page.locator(".chosen bdi").all_inner_texts() == ["candidate.csv", "current.csv"]
    assert compare(page).startswith("Worse: candidate")


@pytest.mark.parametrize(("button", "verdict"), [("Swap", "Worse"), ("Compare", "Better")])
def test_files_whose_names_give_no_order_get_no_verdict_until_asked(tab, url, button, verdict):
    page = tab.page
    page.goto(url)
    drop(page, {"results (1).csv": FALLEN, "results.csv": SOUND})
    page.get_by_role("button", name="Compare").click()
    page.get_by_role("alert").get_by_text("which is the baseline").wait_for()
    tab.errors.clear()  # the status, 422
    assert compare(page, button).startswith(verdict)
    assert compare(page).startswith(verdict)


@pytest.mark.parametrize("given", ["paired text", "two texts", "zip"])
def test_every_kind_of_input_can_be_swapped(tab, url, given):
    page = tab.page
    page.goto(url)
    if given == "zip":
        with ZipFile(packed := BytesIO(), "w") as archive:
            archive.writestr("feature.csv", FALLEN)
            archive.writestr("main.csv", SOUND)
        file = {"name": "both.zip", "mimeType": "application/zip", "buffer": packed.getvalue()}
        page.get_by_label("Choose files").first.set_input_files(file)
    else:
        paired = table(*((n, 7, 7, 7 + n % 2) for n in range(40)))
        for at, text in enumerate([SOUND, FALLEN] if given == "two texts" else [paired]):
            page.get_by_label("Or paste the text").nth(at).fill(text)
        assert not page.get_by_role("button", name="Load an example").is_visible()
    assert compare(page).startswith("Worse")
    assert compare(page, "Swap").startswith("Better")
    assert "you swapped" in page.locator("#versions").inner_text()


def test_a_second_drop_replaces_the_first_with_its_names_and_its_swap(tab, url):
    page = tab.page
    page.goto(url)
    compare(page, "Load an example")
    assert compare(page, "Swap").startswith("Better: full prompt")
    drop(page, {"new.csv": FALLEN}, on=".side:last-child")
    assert page.locator(".chosen bdi").all_inner_texts() == ["new.csv"]
    drop(page, {"feature.csv": FALLEN, "main.csv": SOUND})
    assert compare(page).startswith("Worse: feature scores 50.0% against 100.0% for main")


def test_folded_options_stay_in_sight_with_their_results_and_go_with_them(tab, url):
    def scores(level):
        return table(*((n, level + n % 3 / 10) for n in range(40)), header="id,score")

    page = tab.page
    page.goto(url)
    drop(page, {"old.csv": scores(0.6)}, on=".side:first-child")
    drop(page, {"new.csv": scores(0.2)}, on=".side:last-child")
    page.get_by_text("More options").click()
    page.get_by_label("Better scores are").select_option(label="lower")
    assert compare(page).startswith("Better")
    drop(page, {"newer.csv": scores(0.1)}, on=".side:last-child")
    assert "set: Better scores are" in page.locator("#more summary").inner_text()
    assert compare(page).startswith("Better")
    drop(page, {"main.csv": scores(0.7), "feature.csv": scores(0.3)})
    assert compare(page).startswith("Worse")


def test_a_drop_replaces_the_texts_that_were_compared(tab, url):
    page = tab.page
    page.goto(url)
    for at, text in enumerate([FALLEN, SOUND]):
        page.get_by_label("Or paste the text").nth(at).fill(text)
    compare(page)
    drop(page, {"old.csv": SOUND, "new.csv": FALLEN})
    assert compare(page).startswith("Worse: new scores")


def test_columns_that_cannot_be_told_are_picked_from_a_preview(tab, url):
    page = tab.page
    page.goto(url)
    rows = [(f"Sum {n}?", 7, 7 + n % 2, 7) for n in range(40)]
    text = page.get_by_label("Or paste the text").first
    text.fill(table(*rows, header="Question,Correct answer,Claude,Llama"))
    page.get_by_role("button", name="Compare").click()
    assert "Sum 2?" in page.locator(".picker").inner_text()
    assert "--" not in page.locator("main").inner_text()
    tab.errors.clear()  # the status, 422
    for name, role in [("Claude", "A"), ("Llama", "A"), ("Claude", "B")]:
        page.get_by_label(f"{name} holds").select_option(label=f"Output of {role}")
    assert compare(page, "Use these columns").startswith("Worse")
    page.locator("#files summary").click()
    text.fill(table(*rows, header="Question,Correct answer,New model,Old model"))
    assert compare(page).startswith("Worse")
    assert "'Old model' precedes 'New model'" in page.locator("#versions").inner_text()


def test_an_invalid_option_is_shown_although_it_was_folded_away(tab, url):
    page = tab.page
    page.goto(url)
    page.get_by_text("More options").click()
    page.get_by_label("Tolerance").fill("-1")
    page.get_by_text("More options").click()
    page.get_by_role("button", name="Compare").click()
    assert page.get_by_label("Tolerance").is_visible()
    page.get_by_label("Tolerance").fill("")
    page.get_by_label("Score range").fill("wide")  # which only the server can refuse
    page.get_by_role("button", name="Compare").click()
    page.get_by_role("alert").get_by_text("cannot be 'wide'").wait_for()
    assert page.get_by_label("Score range").is_visible()
    tab.errors.clear()  # the status, 422


def test_labels_correct_the_verdict_and_stay_through_a_swap(tab, url):
    page = tab.page
    page.goto(url)
    drop(page, {"results.csv": BIASED.write_csv()})
    drop(page, {"labels.csv": LABELS.write_csv()}, on="[data-files=labels]")
    assert compare(page).strip() == shiftmap.compare(BIASED, labels=LABELS).summary
    assert compare(page, "Swap").strip() == shiftmap.compare(BIASED, labels=LABELS, a="B").summary
    drop(page, {"other.csv": BIASED.write_csv()})
    assert compare(page).strip() == shiftmap.compare(BIASED).summary


def test_script_in_every_field_stays_text(tab, url):
    page = tab.page
    page.goto(url)
    header = f"id,category,input,expected,output_a,output_b,{SCRIPT}"
    data = table(*([f"{SCRIPT}{n}"] * 5 + [f"{SCRIPT}?"] * 2 for n in range(9)), header=header)
    file = {"name": f"{SCRIPT}.csv", "mimeType": "text/csv", "buffer": data.encode()}
    page.get_by_label("Choose files").first.set_input_files(file)
    page.get_by_text("More options").click()
    page.get_by_label("Baseline’s name").fill(SCRIPT)
    page.get_by_label("Candidate’s name").fill(f"B {SCRIPT}")
    page.get_by_label("Slice by").fill(SCRIPT)
    assert SCRIPT in compare(page)
    assert page.locator("img").count() == 0
    for path in ("/runs", "/trends", "/runs/1", "/runs/5"):
        page.goto(url + path)
        assert "<script>alert(1)" in page.locator("main").inner_text()
        assert page.locator("img").count() == 0


def test_any_two_stored_runs_are_compared(tab, url):
    page = tab.page
    page.goto(f"{url}/runs")
    page.get_by_label("Run 2 as the baseline").check()
    page.get_by_label("Run 1 as the candidate").check()
    assert compare(page).startswith("Better")
    page.goto(f"{url}/runs/compare?baseline=4&candidate=5")
    assert "went from 95% to 25%" in page.locator("h1").inner_text()


@pytest.mark.parametrize("run", [3, 5])
def test_stored_maps_and_evaluations_lead_to_their_items(tab, url, run):
    page = tab.page
    page.goto(f"{url}/runs")
    page.locator(f'a[href="/runs/{run}"]').click()
    whole = settled(page).locator(".status").inner_text()
    page.locator('.findings a[href^="#items?"]:visible').last.click()
    page.locator(".browser .status", has_text=f" of {whole}").wait_for()
    assert settled(page).get_by_role("option").count() > 0


def test_trends_show_every_fall_in_its_own_units_and_open_each_run(tab, url):
    page, names = tab.page, [f"support-assistant-prompt-rewrite-v{n}" for n in range(23)]
    for version, level in zip(names, [0.92] * 2 + [0.59] * 21, strict=True):
        scores = {"tone": [level + step / 100 for step in (-1, 1) * 5]}
        body = {"name": "graded", "version": version, "scores": scores}
        run = httpx2.post(f"{url}/api/v1/evaluate", json=body, timeout=60).json()["runId"]
    page.goto(f"{url}/trends")
    section = page.locator(".trend", has_text="tone")
    points = section.locator(".mark")
    assert points.count() == 23
    assert points.first.bounding_box()["y"] < points.last.bounding_box()["y"] - 40
    assert len(set(labels := section.locator(".ticks text").all_text_contents())) == len(labels)
    with page.expect_navigation():
        section.get_by_role("link", name="List all 23 runs").click()
    assert page.locator(".version").all_inner_texts() == names[::-1]
    assert "0.92" in page.locator("tr:has(.opens)").last.inner_text()
    page.locator(".mark").last.click()
    page.wait_for_url(f"{url}/runs/{run}")
    page.goto(f"{url}/runs")
    row = page.locator("tbody tr").first
    assert "tone 0.59" in row.inner_text()
    row.click(position={"x": row.bounding_box()["width"] - 9, "y": 9})
    page.wait_for_url(f"{url}/runs/{run}")


def open_operation(page, operation):
    block = page.locator(f'[id="operations-default-{operation["operationId"]}"]')
    block.locator(".opblock-summary-control").click()
    return block


def send_example(block):
    block.get_by_role("button", name="Execute").click()
    return block.locator(".live-responses-table .response .response-col_status").inner_text()


def test_the_reference_has_every_operation_and_each_example_can_be_sent(tab, url):
    tab.page.goto(f"{url}/docs")
    statuses = []
    for path, methods in httpx2.get(f"{url}/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            block = open_operation(tab.page, operation)
            heading = block.locator(".opblock-summary-control").inner_text()
            assert heading.replace("\u200b", "").split()[:2] == [method.upper(), path]
            statuses.append(send_example(block))
    assert statuses == ["200"] * 7
    calculate = tab.page.locator(".opblock").first
    assert calculate.locator(".opblock-description code").first.inner_text() == "summary"
    calculate.get_by_role("tab", name="Schema").first.click()
    calculate.get_by_text("≤ 5000000 characters").wait_for()


def test_no_page_is_wider_than_a_phone(chromium, url):
    with opened(chromium, width=360, theme="dark") as phone:
        for path in [*PAGES, "/runs/1"]:
            phone.page.goto(url + path, wait_until="networkidle")
            assert phone.page.evaluate("document.documentElement.scrollWidth") == 360, path
        assert phone.errors == phone.outside == []


def test_a_browser_with_the_token_can_compare(chromium, tmp_path):
    credentials = {"username": "me", "password": "sesame"}
    with (
        running(tmp_path / "store.db", "--token", "sesame") as server,
        opened(chromium, http_credentials=credentials) as tab,
    ):
        tab.page.goto(server.url)
        tab.page.get_by_label("Choose files").first.set_input_files(RESULTS)
        assert compare(tab.page).startswith("Worse")
        tab.page.goto(f"{server.url}/docs")
        assert send_example(open_operation(tab.page, {"operationId": "calculate"})) == "200"
