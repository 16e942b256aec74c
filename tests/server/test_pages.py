"""The pages without a browser, as they work with scripts off."""

import pytest

import shiftmap
from shiftmap.server.interfaces import COMPARE_PAGE
from shiftmap.server.pages import workspace
from shiftmap.server.pages.workspace import RenderedReport, Workspace
from shiftmap.server.site import ServerSettings
from tests.server.serving import RESULTS, table

PAGE = {"Accept": "text/html"}


def test_the_form_leads_to_a_report_that_downloads_as_the_offline_file(client):
    untouched = {"file": ("", b""), "fileB": ("", b"")}
    fields = {"data": RESULTS.read_text(), "metric": "", "labelA": "", "tolerance": "0.01"}
    report = client.post("/reports", data=fields, files=untouched, headers=PAGE)
    assert "Worse" in report.text
    saved = client.get(report.url, params={"download": 1})
    assert saved.headers["content-disposition"].startswith("attachment")
    assert saved.text == shiftmap.compare(RESULTS).worded_for(COMPARE_PAGE).render("html")


def test_a_problem_is_a_page_and_stays_text(client):
    response = client.post("/reports", data={"data": "<b>x,y\n1,2"}, headers=PAGE)
    assert (response.status_code, "&lt;b&gt;x" in response.text) == (422, True)
    assert "Compare the files again" in client.get("/reports/gone", headers=PAGE).text
    assert client.get(f"/runs/{10**30}", headers=PAGE).status_code == 404


def test_an_empty_store_says_how_to_fill_it(client):
    assert "shiftmap run" in client.get("/runs").text
    assert client.get("/trends").status_code == 200


def test_kept_reports_are_bounded_in_number_and_size(monkeypatch):
    monkeypatch.setattr(workspace, "_MOST_BYTES", 1000)
    reports = workspace.Workspaces()
    keys = [reports.add(Workspace(report=RenderedReport("", b"x"))) for _ in range(60)]
    assert [bool(reports.get(key)) for key in keys] == [False] * 10 + [True] * 50
    large = [reports.add(Workspace(report=RenderedReport("", b"x" * size))) for size in (600, 2000)]
    assert [bool(reports.get(key)) for key in large] == [False, True]


def test_a_picture_is_called_a_picture(client):
    picture = {"file": ("chart.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")}
    assert "this is a picture" in client.post("/reports", files=picture, headers=PAGE).text


def test_a_refused_sign_in_is_a_sentence_and_an_empty_token_is_refused(client_for):
    refused = client_for(token="sesame").get("/", headers=PAGE, auth=("me", "wrong"))
    assert (refused.status_code, refused.text[:28]) == (401, "This server needs its token.")
    with pytest.raises(shiftmap.Error, match="token is empty"):
        ServerSettings(token="")


def test_files_that_are_gone_are_never_left_out_in_silence(client):
    fields = {"from": "gone", "keep": "fileB", "data": table((1, 7, 7, 8))}
    assert client.post("/reports", data=fields).status_code == 404
    assert 'name="keep"' not in client.get("/?from=gone").text


def test_a_table_with_no_outputs_is_told_to_add_them(client):
    data = table((1, "Why?", "So."), header="id,question,expected")
    page = client.post("/reports", data={"data": data}, headers=PAGE).text
    assert "add the outputs to the table, or name their column with “Output” under Columns" in page


def test_a_stored_map_gives_no_advice_that_its_page_cannot_take(client):
    report = shiftmap.run("access", "sim:access-flawed", cases=1, progress=False)
    assert "Raise `cases`" in " ".join(report.render("text").split())
    page = client.get("/runs/1").text
    assert "Not sent: " in page
    assert "Raise" not in page
