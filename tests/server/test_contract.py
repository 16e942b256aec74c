"""`calculate` against the published contract that it follows, and on public data."""

import json
import lzma

import polars as pl
import pytest
from jsonschema import Draft202012Validator, FormatChecker

URL = "/api/v1/calculate"


@pytest.fixture
def contract(shared):
    return json.loads((shared / "sources" / "regression-explorer.openapi.json").read_text())


@pytest.fixture
def post(client, contract):
    """Send a request, and hold its response to the contract's schema for that status."""

    def send(client=client, **request):
        response = client.post(URL, **request)
        described = contract["paths"][URL]["post"]["responses"][str(response.status_code)]
        schema = described["content"][response.headers["content-type"]]["schema"]
        whole = {**schema, "components": contract["components"]}
        Draft202012Validator(whole, format_checker=FormatChecker()).validate(response.json())
        return response.json()

    return send


@pytest.mark.parametrize(
    ("name", "figures", "cells", "lists"),
    [
        (
            "example1",
            [12, 83.33, 58.33, -25, 0.6875],
            [5, 4, 2, 0, 1],
            ["q3 q5 m2 m3", "q2 m5", "m7", "q5 m2"],
        ),
        ("example2", [4, 75, 75, 0, 1], [2, 1, 1, 0, 0], ["c", "d", "", ""]),
    ],
)
def test_the_worked_examples(post, contract, name, figures, cells, lists):
    examples = contract["paths"][URL]["post"]["requestBody"]["content"]["application/json"]
    result = post(json=examples["examples"][name]["value"])["result"]
    keys = ("items", "accuracyA", "accuracyB", "delta", "mcnemarP")
    assert [result[key] for key in keys] == pytest.approx(figures)
    assert list(result["contingency"].values()) == cells
    names = ("regressions", "improvements", "flaky", "ambiguous")
    assert [" ".join(it["id"] for it in result[name]) for name in names] == lists


def test_the_inputs_have_the_same_defaults_and_limits(client, contract):
    theirs = contract["components"]["schemas"]["ModelBehaviorRegressionExplorerInput"]
    theirs["properties"]["metric"]["enum"].append("auto")
    ours = client.get("/api/v1/tool").json()["inputSchema"]

    def rules(schema):
        return {
            name: {key: it for key, it in field.items() if key not in ("title", "description")}
            for name, field in schema["properties"].items()
        }

    assert rules(ours) == rules(theirs)
    assert (ours["required"], ours["additionalProperties"]) == (theirs["required"], False)


def test_problems(post, client_for):
    limited = client_for(rate_limit="1/hour")
    assert post(content=b"{")["status"] == 400
    assert [post(limited, json={})["status"] for _ in range(2)] == [422, 429]


def test_gpt4_on_primes_is_worse_although_the_default_metric_says_better(post, shared):
    data = lzma.decompress((shared / "data/llmdrift/prime_gpt4.csv.xz").read_bytes()).decode()
    body = post(json={"data": data})
    assert (body["result"]["accuracyA"], body["result"]["accuracyB"]) == (0.1, 51.1)
    assert body["summary"].startswith("The normalized metric misleads")
    assert "Worse: B scores 51.1% against 84.0% for A" in body["summary"]
    assert post(json={"data": data, "metric": "auto"})["result"]["accuracyA"] == 84.0


def test_five_runs_of_two_models_are_judged_with_their_flaky_items(post, shared):
    packed = (shared / "data/llm-stability/gpt35_vs_gpt4o_5runs.csv.xz").read_bytes()
    frame = pl.read_csv(lzma.decompress(packed), infer_schema=False)
    leads = []
    for part in frame.partition_by("category"):
        body = post(json={"data": part.write_csv(), "metric": "auto"})
        decided = "Worse:" in body["summary"] or "Better:" in body["summary"]
        leads.append(body["summary"].startswith("Leaving out"))
        assert leads[-1] == (decided != body["result"]["significant"])
    assert any(leads)
