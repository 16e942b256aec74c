"""The pages without a browser, as they work with scripts off."""

import shiftmap
from shiftmap.server import pages
from shiftmap.server.pages import RenderedReport
from tests.server.serving import RESULTS

PAGE = {"Accept": "text/html"}


def test_the_form_leads_to_a_report_that_downloads_as_the_offline_file(client):
    untouched = {"file": ("", b""), "fileB": ("", b"")}
    fields = {"data": RESULTS.read_text(), "metric": "", "labelA": "", "tolerance": "0.01"}
    report = client.post("/reports", data=fields, files=untouched, headers=PAGE)
    assert "Worse" in report.text
    saved = client.get(report.url, params={"download": 1})
    assert saved.headers["content-disposition"].startswith("attachment")
    assert saved.text == shiftmap.compare(RESULTS).render("html")


def test_a_problem_is_a_page_and_stays_text(client):
    response = client.post("/reports", data={"data": "<b>x,y\n1,2"}, headers=PAGE)
    assert (response.status_code, "&lt;b&gt;x" in response.text) == (422, True)
    assert "Compare the files again" in client.get("/reports/gone", headers=PAGE).text
    assert client.get(f"/runs/{10**30}", headers=PAGE).status_code == 404


def test_an_empty_store_says_how_to_fill_it(client):
    assert "shiftmap run" in client.get("/runs").text
    assert client.get("/trends").status_code == 200


def test_kept_reports_are_bounded_in_number_and_size(monkeypatch):
    monkeypatch.setattr(pages, "_MOST_BYTES", 1000)
    reports = pages.ReportCache()
    keys = [reports.add(RenderedReport("", b"x")) for _ in range(60)]
    assert [bool(reports.get(key)) for key in keys] == [False] * 10 + [True] * 50
    large = [reports.add(RenderedReport("", b"x" * size)) for size in (600, 2000)]
    assert [bool(reports.get(key)) for key in large] == [False, True]
