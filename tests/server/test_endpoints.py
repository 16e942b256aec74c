import gzip
import io
import json
import re
import zipfile

import polars as pl
import pytest

import shiftmap
from shiftmap.server import examples
from shiftmap.server.interfaces import interface_of
from shiftmap.server.options import CompareRequest
from tests.server.serving import RESULTS, table

COMPARE = "/api/v1/compare"


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        for name, content in files:
            file.writestr(name, content)
    return archive.getvalue()


def test_text_and_files_give_the_result_of_the_library(client):
    expected, data = shiftmap.compare(RESULTS).to_dict(), RESULTS.read_bytes()
    as_json = json.dumps({"data": data.decode()})
    for request in (
        {"json": {"data": data.decode()}},
        {"data": {"data": data.decode()}},
        {"content": as_json.encode("utf-8-sig")},
        {"content": as_json, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"files": {"file": ("results.csv.gz", gzip.compress(data))}},
        {"files": {"file": ("r.zip", zipped([("r.csv", data), ("__MACOSX/._r.csv", "x")]))}},
    ):
        assert client.post(COMPARE, **request).json() == expected


def test_two_files_are_named_after_themselves_unless_labelled(client):
    frame = pl.read_csv(RESULTS, infer_schema=False)
    old, new = (
        (name, frame.select("id", "expected", output=column).write_csv())
        for name, column in (("old.csv", "output_a"), ("new.csv", "output_b"))
    )
    plain = client.post(COMPARE, files=[("file", old), ("file", new)]).json()
    named = client.post(COMPARE, files={"file": old, "fileB": new}, data={"labelB": "v2"}).json()
    assert [it[side]["label"] for it in (plain, named) for side in "ab"] == [
        *("old", "new"),
        *("old", "v2"),
    ]
    assert plain["delta"] == named["delta"] == shiftmap.compare(RESULTS).delta


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("old.csv", "new.csv"),
        ("out/results_before.jsonl", "out/results_after.jsonl"),
        ("old/results.csv", "new/results.csv"),
        ("v9.csv", "v10.csv"),
        ("v2.jsonl", "v3.jsonl"),
    ],
)
def test_in_a_zip_the_older_version_is_the_baseline(client, old, new):
    frame = pl.read_csv(RESULTS, infer_schema=False)
    write = pl.DataFrame.write_csv if old.endswith(".csv") else pl.DataFrame.write_ndjson
    files = [
        (name, write(frame.select("id", "expected", output=column)))
        for name, column in ((new, "output_b"), (old, "output_a"))
    ]
    found = client.post(COMPARE, files={"file": ("both.zip", zipped(files))}).json()
    assert found.get("verdict") == "worse", found


def test_a_form_takes_the_options_of_json(client):
    data = table(*((n, n % 2, 4, 2 + n % 3) for n in range(30)), header="id,odd,was,now")
    columns = {"score_a": "was", "score_b": "now"}
    options = {"data": data, "by": ["odd"], "margin": 10, "lowerIsBetter": True, "gate": True}
    as_json = client.post(COMPARE, json={**options, "columns": columns, "scale": [1, 5]}).json()
    as_form = {**options, "columns": ["score_a=was", "score_b=now"], "scale": "1:5", "metric": ""}
    assert client.post(COMPARE, data=as_form).json() == as_json
    assert (as_json["verdict"], as_json["gate"]["exitStatus"]) == ("better", 0)
    assert len(as_json["slices"]) == 2


@pytest.mark.parametrize(
    ("key", "text", "fix"),
    [("scale", "five", "LOW:HIGH"), ("scale", "5:1", "lowest"), ("columns", "new", "ROLE=NAME")],
)
def test_a_form_refuses_an_option_as_the_command_line_does(client, key, text, fix):
    (error,) = client.post(COMPARE, data={"data": table((1, 7, 7, 8)), key: text}).json()["errors"]
    assert (error["field"], fix in error["message"]) == (key, True)


def test_a_forms_list_may_have_blank_lines_and_spaces(client):
    data = table((1, 7, 7, 8), header="id,expected,was,now")
    form = {"data": data, "columns": " output_a = was\r\n\r\n--column output_b=now", "by": "\n"}
    assert client.post(COMPARE, data=form).json()["delta"] == -1


def test_a_bad_request_says_the_cause_and_the_fix(client):
    problem = client.post(COMPARE, files={"file": ("r.csv", "id,expected,output_a,x\n1,2,3,4")})
    assert problem.status_code == 422
    assert problem.json()["detail"].startswith("r.csv")
    assert '{"output_b": "x"}' in problem.json()["errors"][0]["message"]
    assert "no results" in client.post(COMPARE, json={}).json()["detail"]
    assert client.post(COMPARE, files={"metric": b"auto"}).status_code == 422


def test_reports_come_in_other_formats(client):
    body = {"data": RESULTS.read_text()}
    report = shiftmap.compare(RESULTS).worded_for(interface_of(CompareRequest))
    for format in ("markdown", "junit", "html"):
        response = client.post(COMPARE, params={"format": format}, json=body)
        texts = response.text, report.render(format)
        served, local = (re.sub(r' time="[\d.]+"', "", text) for text in texts)
        assert served == local


def test_stored_runs_are_listed_shown_and_compared(client, stored):
    assert [it["version"] for it in client.get("/api/v1/runs").json()["runs"]] == ["v2", "v1"]
    assert len(client.get("/api/v1/runs", params={"version": "v1"}).json()["runs"]) == 1
    assert client.get("/api/v1/runs/1").json()["runs"][0]["items"] == 240
    assert client.get("/api/v1/runs/3").status_code == 404
    compared = client.post("/api/v1/compare/runs", json={"baseline": "v1", "candidate": "2"})
    assert compared.json() == shiftmap.compare("v1", 2).to_dict()


def test_reading_makes_no_store(client, tmp_path):
    assert client.get("/api/v1/runs").json()["runs"] == []
    assert not (tmp_path / "store.db").exists()


def test_the_openapi_document_is_whole(client):
    document = client.get("/openapi.json").json()
    text = json.dumps(document)
    named = {part.partition('"')[0] for part in text.split('"#/components/schemas/')[1:]}
    assert named == set(document["components"]["schemas"])
    assert "$defs" not in text


@pytest.mark.parametrize(
    "paths",
    [
        ["formats/inspect/model-a.eval", "formats/inspect/model-b.eval"],
        ["formats/promptfoo/results.json"],
        ["formats/pydantic-evals/model-a.json", "formats/pydantic-evals/model-b.json"],
        ["formats/lm-eval/model-a", "formats/lm-eval/model-b"],
    ],
)
def test_other_tools_logs_upload_as_files_folders_and_zips(client, shared, paths):
    sources = [shared / path for path in paths]
    expected = shiftmap.compare(*sources).to_dict()
    sides = [
        [
            (str(file.relative_to(source.parent)), file.read_bytes())
            for file in (sorted(source.iterdir()) if source.is_dir() else [source])
        ]
        for source in sources
    ]
    for files in (
        [("file", file) for side in sides for file in side],
        [("file", (f"{at}.zip", zipped(side))) for at, side in enumerate(sides)],
        [("file", ("all.zip", zipped(file for side in sides for file in side)))],
        [
            (field, (name.rpartition("/")[2], content))
            for field, side in zip(("file", "fileB"), sides, strict=False)
            for name, content in side
        ],
    ):
        found = client.post(COMPARE, files=files).json()
        assert [found.get(key) for key in ("contingency", "delta")] == [
            expected[key] for key in ("contingency", "delta")
        ], found


def test_evaluate_holds_outputs_against_the_stored_baseline(client):
    def send(sorry, version):
        outputs = ["Sorry about that."] * sorry + ["No."] * (20 - sorry)
        assertions = [{"type": "contains", "expected": "sorry"}]
        body = {"name": "reply", "version": version, "outputs": outputs, "assertions": assertions}
        return client.post("/api/v1/evaluate", json=body).json()

    assert send(18, "v1")["uq"]["baselineComparison"] is None
    found = send(6, "v2")["uq"]["baselineComparison"]
    keys = ("baselineVersion", "baselinePassRate", "currentPassRate", "direction")
    assert [found[key] for key in keys] == ["v1", 0.9, 0.3, "regression"]
    assert "reply" in client.get("/trends").text


def test_evaluate_stores_nothing_when_the_baseline_comes_along(client):
    body = client.post("/api/v1/evaluate", json=examples.EVALUATE["scores"]["value"]).json()
    assert body["uq"]["baselineComparison"]["direction"] == "regression"
    assert client.get("/api/v1/runs").json()["runs"] == []


def test_a_request_names_one_score_or_several_and_a_direction(client):
    rows = [f"{n},1,1,1,{n % 2},0,{n % 2}" for n in range(200)]
    data = "\n".join(["id,correct_a,correct_b,fluent_a,fluent_b,hedging_a,hedging_b", *rows])

    def verdicts(**sent):
        result = client.post("/api/v1/compare", **sent).json()
        return result["verdict"], [score["verdict"] for score in result["scores"]]

    one = {"data": data, "scorer": "correct", "direction": {"hedging": "lower"}}
    assert verdicts(json=one) == ("no_worse", ["no_worse", "worse", "worse"])
    form = {"scorer": ["correct", "fluent"], "direction": "hedging=higher"}
    several = verdicts(data=form, files={"file": ("results.csv", data)})
    assert several == ("worse", ["no_worse", "worse", "better"])
