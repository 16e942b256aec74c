import json
from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from shiftmap.server import examples
from shiftmap.server.calculate.calculate import calculate
from shiftmap.server.calculate.envelope import Inputs, Links
from tests.server.serving import BASE, table

URL = "/api/v1/calculate"
ONE = table(("q", "x", "x", "y"))


def envelope(data, **inputs):
    return calculate(Inputs(data=data, **inputs), Links.under(BASE)).model_dump(mode="json")


def test_the_envelope_of_the_documented_example(client):
    sent = examples.CALCULATE["csv"]["value"]
    body = client.post(URL, json=sent).json()
    result = body["result"]
    assert body["inputs"] == {**sent, "metric": "normalized", "tolerance": 0.01, "maxListed": 50}
    assert (result["items"], result["accuracyA"], result["accuracyB"]) == (7, 85.71, 57.14)
    assert list(result["contingency"].values()) == [3, 2, 1, 0, 1]
    assert [it["id"] for it in result["regressions"]] == ["s2", "b1"]
    assert [(it["category"], it["n"]) for it in result["categories"]] == [
        ("shipping", 4),
        ("billing", 3),
    ]
    note = "old prompt is right in 2 of 2; new prompt is right in 1 of 2"
    assert result["flaky"] == [{"id": "b3", "runsA": 2, "runsB": 2, "note": note}]
    assert [it["id"] for it in result["ambiguous"]] == ["b1"]
    assert body["summary"].startswith("Inconclusive")
    assert body["presentation"][0]["type"] == "headline"
    assert all(link.startswith(BASE) for link in body["links"].values())


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 7), st.booleans(), st.booleans()), min_size=1))
def test_the_tallies_are_those_of_a_plain_majority_vote(rows):
    votes = defaultdict(list)
    for item, *right in rows:
        votes[f"q{item}"].append(right)
    steady = {item: runs[0] for item, runs in votes.items() if all(it == runs[0] for it in runs)}
    down = [item for item, pair in steady.items() if pair == [True, False]]
    up = [item for item, pair in steady.items() if pair == [False, True]]

    data = table(*((f"q{item}", "x", "yx"[a], "yx"[b]) for item, a, b in rows))
    result = envelope(data, metric="exact")["result"]

    for side, key in enumerate(("accuracyA", "accuracyB")):
        wins = sum(2 * sum(it[side] for it in runs) > len(runs) for runs in votes.values())
        assert result[key] == pytest.approx(100 * wins / len(votes), abs=0.0051)
    assert [it["id"] for it in result["regressions"]] == down
    assert [it["id"] for it in result["improvements"]] == up
    assert [it["id"] for it in result["flaky"]] == [it for it in votes if it not in steady]
    assert result["contingency"]["excluded"] == len(votes) - len(steady)
    p = binomtest(len(down), len(down + up)).pvalue if down + up else 1
    assert result["mcnemarP"] == pytest.approx(p)


def test_the_summary_leads_with_the_default_metric_when_it_reverses_the_verdict():
    rows = [(n, "yes", "The answer is yes.", "yes" if n % 2 else "no") for n in range(40)]
    body = envelope(table(*rows))
    assert (body["result"]["accuracyA"], body["result"]["accuracyB"]) == (0, 50)
    assert body["summary"].startswith("The normalized metric misleads here: it finds B better")
    assert "Worse: B scores 50.0% against 100.0% for A" in body["summary"]
    assert envelope(table(*rows), metric="auto")["summary"].startswith("Worse")


def test_the_summary_leads_with_flaky_items_when_they_hold_the_change():
    rows = [(n, "x", "x", "x" if repeat else "y") for n in range(30) for repeat in range(3)]
    body = envelope(table(*rows))
    assert (body["result"]["delta"], body["result"]["significant"]) == (0, False)
    assert body["summary"].startswith("Leaving out the 30 flaky items misleads here")
    assert "Worse: B scores 66.7%" in body["summary"]
    assert body["summary"].endswith("they are 100.0% against 100.0%.")


def test_items_without_a_score_are_left_out_of_accuracy():
    header = "id,expected,output_a,output_b,error_b"
    rows = [(1, "x", "x", "x", ""), (2, "", "x", "x", ""), (3, "x", "y", "", "timeout")]
    body = envelope(table(*rows, header=header))
    result = body["result"]
    assert (result["items"], result["accuracyA"], result["accuracyB"]) == (3, 50, 100)
    assert result["contingency"]["excluded"] == 2
    assert result["ambiguous"] == [{"id": "2", "reason": "no expected value"}]
    assert any("Failed calls" in it for it in body["warnings"])


def test_nothing_to_score_gives_nulls_and_no_verdict():
    body = envelope(table((1, "", "x", "y")))
    assert (body["result"]["accuracyA"], body["result"]["delta"]) == (None, None)
    assert body["summary"].startswith("No verdict")


def test_one_id_with_two_inputs_is_a_warning():
    header = "id,input,expected,output_a,output_b"
    body = envelope(table((1, "p", "x", "x", "x"), (1, "q", "x", "x", "x"), header=header))
    assert body["result"]["items"] == 1
    assert any("count as repeats" in it for it in body["warnings"])


def test_lists_are_cut_and_counts_are_not():
    rows = [{"id": n, "expected": "x", "output_a": "x", "output_b": "y"} for n in range(9)]
    body = envelope(json.dumps(rows), maxListed=2.0)
    assert body["result"]["format"] == "json"
    assert (len(body["result"]["regressions"]), body["result"]["contingency"]["onlyA"]) == (2, 9)
    assert any("first 2 of 9" in it for it in body["warnings"])


def test_a_long_table_keeps_its_own_labels():
    data = table((1, "old", "x", "x"), (1, "new", "x", "y"), header="id,version,expected,output")
    inputs = envelope(data)["inputs"]
    assert (inputs["labelA"], inputs["labelB"]) == ("old", "new")


def test_invalid_inputs_name_their_fields(client):
    cases = [
        ({}, "data"),
        ([], "body"),
        ({"data": 1}, "data"),
        ({"data": ""}, "data"),
        ({"data": "x" * 5_000_001}, "data"),
        ({"data": "not a table"}, "data"),
        ({"data": "id,expected,output\n1,x,x"}, "data"),
        ({"data": ONE, "metric": "python:score.py:score"}, "metric"),
        ({"data": ONE, "tolerance": -1}, "tolerance"),
        ({"data": ONE, "tolerance": "1"}, "tolerance"),
        ({"data": ONE, "labelA": "x" * 61}, "labelA"),
        ({"data": ONE, "label_a": "x"}, "label_a"),
        ({"data": ONE, "maxListed": 0}, "maxListed"),
        ({"data": ONE, "maxListed": 501}, "maxListed"),
        ({"data": ONE, "maxListed": True}, "maxListed"),
    ]
    for body, field in cases:
        response = client.post(URL, json=body)
        assert response.status_code == 422, str(body)[:200]
        assert response.headers["content-type"] == "application/problem+json"
        assert [it["field"] for it in response.json()["errors"]] == [field]


def test_malformed_json_is_400(client):
    for body in (b"", b"{", b'{"data": "\xff"}', b"[" * 100_000):
        response = client.post(URL, content=body)
        assert (response.status_code, response.json()["code"]) == (400, "malformed_json")


def test_the_tool_definition_has_examples_that_run(client):
    tool = client.get("/api/v1/tool").json()
    assert tool["inputSchema"]["required"] == ["data"]
    assert [client.post(URL, json=it["input"]).status_code for it in tool["examples"]] == [200, 200]


def test_a_fix_names_no_option_that_the_contract_lacks(client):
    data = table((1, "x", "x", "x"), header="id,expected,output_a,other")
    detail = client.post(URL, json={"data": data}).json()["detail"]
    assert "other" in detail
    assert "--column" not in detail
