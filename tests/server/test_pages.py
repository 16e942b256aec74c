"""The pages without a browser, as they work with scripts off."""

import shiftmap
from shiftmap.server.pages import report_cache as kept
from shiftmap.server.pages.rendering import Drawn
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


def test_the_reference_has_every_operation(client):
    page = client.get("/docs").text
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        assert all(f"{method.upper()} {path}" in page for method in methods)
    assert "<code>summary</code>" in page
    assert "up to 5,000,000 characters" in page


def test_an_empty_store_says_how_to_fill_it(client):
    assert "shiftmap run" in client.get("/runs").text
    assert client.get("/trends").status_code == 200


def test_kept_reports_are_bounded_in_number_and_size(monkeypatch):
    monkeypatch.setattr(kept, "_MOST_BYTES", 1000)
    reports = kept.KeptReports()
    keys = [reports.add(Drawn("", b"x")) for _ in range(60)]
    assert [bool(reports.get(key)) for key in keys] == [False] * 10 + [True] * 50
    large = [reports.add(Drawn("", b"x" * size)) for size in (600, 2000)]
    assert [bool(reports.get(key)) for key in large] == [False, True]
