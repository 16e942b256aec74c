import asyncio
import json
import subprocess

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

import shiftmap
from shiftmap.scenarios.spec.scenario import load_shipped
from shiftmap.server import examples
from shiftmap.server.calculate.calculate import calculate
from shiftmap.server.calculate.envelope import Inputs, Links
from shiftmap.server.mcp.local_tools import build_local_tools
from shiftmap.server.mcp.server import build_mcp_server
from shiftmap.server.mcp.tools import EXPLORER, build_tools, store_only
from shiftmap.server.site import ServerSettings, Site
from tests.server.serving import BASE, RESULTS, SHIFTMAP, of_length, running, table

EXAMPLE = examples.CALCULATE["csv"]["value"]


def called(server, *calls, **options):
    """The result of each (tool, arguments), through the official client."""

    async def session():
        async with Client(server, **options) as client:
            return [await client.call_tool(*call) for call in calls]

    return asyncio.run(session())


def text(result):
    return result.content[0].text


@pytest.fixture
def remote():
    site = Site(ServerSettings())
    with site.store:
        yield build_mcp_server(site, build_tools(site, store_only(site)))


@pytest.fixture
def local():
    site = Site(ServerSettings())
    with site.store:
        yield lambda max_calls=0: build_mcp_server(site, build_local_tools(site, max_calls))


def test_the_explorer_takes_flat_arguments_and_returns_the_whole_envelope(remote):
    good, bad = called(remote, (EXPLORER, EXAMPLE), (EXPLORER, {**EXAMPLE, "maxListed": 0}))
    envelope = calculate(Inputs(**EXAMPLE), Links.under(BASE)).model_dump(mode="json")
    assert good.structured_content | {"computedAt": 0} == envelope | {"computedAt": 0}
    assert text(good).startswith(envelope["summary"])
    assert len(text(good)) < 1000
    assert bad.is_error
    assert text(bad).startswith("maxListed: ")


def test_stored_runs_are_listed_compared_and_paged(remote, stored):
    pair = {"baseline": "v1", "candidate": "v2"}
    worse = {**pair, "where": {"change": "regression"}, "limit": 25}
    listed, shown, compared, first, second, beyond, unknown = called(
        remote,
        ("list_runs", {}),
        ("show_run", {"run": "v1"}),
        ("compare_runs", pair),
        ("changed_items", worse),
        ("changed_items", {**worse, "offset": 25}),
        ("changed_items", {**pair, "offset": 10**30}),
        ("changed_items", {**pair, "where": {"colour": "red"}}),
    )
    report = shiftmap.compare("v1", "v2", max_listed=3)
    assert [it["id"] for it in listed.structured_content["runs"]] == [2, 1]
    assert shown.structured_content["runs"][0]["id"] == 1
    assert compared.structured_content["summary"].startswith(report.summary)
    assert compared.structured_content | {"summary": ""} == report.to_dict() | {"summary": ""}
    pages = [it.structured_content for it in (first, second)]
    assert [it["nextOffset"] for it in pages] == [25, None]
    ids = report.to_frame().filter(change="regression")["id"].to_list()
    assert [item["id"] for page in pages for item in page["items"]] == ids
    changed = report.counts.regressions + report.counts.improvements
    assert beyond.structured_content == {"total": changed, "nextOffset": None, "items": []}
    assert unknown.is_error
    assert "category" in text(unknown)


def test_a_listed_id_can_be_sent_back_as_it_is(remote, stored):
    shown, compared = called(
        remote, ("show_run", {"run": 1}), ("compare_runs", {"baseline": 1, "candidate": 2})
    )
    assert shown.structured_content["runs"][0]["id"] == 1
    assert compared.structured_content["verdict"] == "worse"


def test_a_misspelt_filter_is_not_taken_for_no_change(remote):
    asked = {"data": table((1, 7, 7, 8)), "where": {"change": "regressions"}}
    (page,) = called(remote, ("changed_items", asked))
    assert page.is_error
    assert text(page).endswith("found: regression")


def test_a_page_of_long_outputs_is_short_and_keeps_their_ends(remote):
    data = table(*((n, 7, "so " * 5000 + "7", "no " * 5000 + "8") for n in range(40)))
    (page,) = called(remote, ("changed_items", {"data": data, "limit": 25}))
    assert len(text(page)) < 12_000
    assert page.structured_content["items"][-1]["output_b"].endswith("no 8")


def test_a_spec_is_checked_without_a_call(remote):
    spec = load_shipped("access").to_yaml()
    good, bad = called(remote, *(("check_spec", {"spec": it}) for it in (spec, "promt: x")))
    assert good.structured_content["mostCalls"] > good.structured_content["cases"] > 0
    assert bad.is_error
    assert "prompt" in text(bad)


def test_only_stdio_reads_files_and_runs_scenarios(remote, local, tmp_path):
    spec = tmp_path / "spec.yaml"
    spec.write_text(load_shipped("access").to_yaml())
    calls = [
        ("compare_runs", {"baseline": str(RESULTS)}),
        ("changed_items", {"baseline": str(RESULTS)}),
        ("check_spec", {"spec": str(spec)}),
        ("run_scenario", {"spec": str(spec), "targets": ["sim:access-sound"], "cases": 2}),
    ]
    assert [it.is_error for it in called(remote, *calls)] == [True] * 4
    assert [it.is_error for it in called(local(500), *calls)] == [False] * 4


@pytest.mark.parametrize("options", [{}, {"perturb": ["typos"], "repeats": 2, "constrain": True}])
def test_the_call_limit_is_for_all_runs_together(local, options):
    asked = {"spec": "access", "targets": ["sim:access-sound"], "cases": 2, **options}
    most = shiftmap.run("access", dry_run=True, cases=2, **options).most_calls
    first, second, runs = called(
        local(most), ("run_scenario", asked), ("run_scenario", asked), ("list_runs", {})
    )
    (made,) = (it["calls"] for it in runs.structured_content["runs"])
    assert not first.is_error
    assert f"{most - made} are left; none was made" in text(second)


def test_a_scenario_takes_the_options_of_run(local):
    asked = {"spec": "access", "targets": ["sim:access-flawed"], "cases": 2.0, "version": "v1"}
    options = {"repeats": 1, "project": "doors", "maxListed": 0, "gate": True}
    result, runs = called(local(500), ("run_scenario", asked | options), ("list_runs", {}))
    (run,) = runs.structured_content["runs"]
    planned = shiftmap.run("access", dry_run=True, cases=2, repeats=1).most_calls
    assert (run["version"], run["project"], run["calls"]) == ("v1", "doors", planned)
    assert result.structured_content["gate"] is not None


@pytest.mark.parametrize(
    "key",
    ["judge", "against", "baseUrl", "ray", "metric", "store", "maxCalls", "retries", "timeout"],
)
def test_a_scenario_takes_no_option_that_reaches_outside_or_past_the_allowance(local, key):
    asked = {"spec": "access", "targets": ["sim:access-sound"], key: "1"}
    (result,) = called(local(), ("run_scenario", asked))
    assert text(result) == f"{key}: there is no such field"


@pytest.mark.heavy
@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_both_transports_take_the_largest_input(server, transport, mode):
    stdio = StdioServerParameters(
        command=SHIFTMAP[0], args=[*SHIFTMAP[1:], "mcp", "--store", str(server.store)]
    )
    data = of_length(5_000_000)
    largest, over, scenario = called(
        stdio if transport == "stdio" else f"{server.url}/mcp",
        (EXPLORER, {"data": data}),
        (EXPLORER, {"data": data + "\n"}),
        ("run_scenario", {"spec": "access", "targets": ["sim:access-sound"], "cases": 2}),
        mode=mode,
    )
    result = largest.structured_content["result"]
    assert (len(data), result["accuracyA"], result["accuracyB"]) == (5_000_000, 100, 90)
    assert len(text(largest)) < 1500
    assert over.is_error
    assert len(text(over)) < 200
    assert scenario.is_error == (transport == "http")


@pytest.mark.heavy
def test_what_a_target_prints_stays_out_of_the_protocol(tmp_path, caplog):
    (tmp_path / "app.py").write_text("def ask(text):\n    print('asked')\n    return 'no'\n")
    stdio = StdioServerParameters(command=SHIFTMAP[0], args=[*SHIFTMAP[1:], "mcp"], cwd=tmp_path)
    asked = {"spec": "access", "targets": ["python:app.py:ask"], "cases": 2}
    (result,) = called(stdio, ("run_scenario", asked))
    assert not result.is_error
    assert "Failed to parse" not in caplog.text


@pytest.mark.heavy
def test_a_client_with_the_token_is_served(tmp_path):
    with running(tmp_path / "store.db", "--token", "sesame") as server:
        http = httpx2.AsyncClient(headers={"Authorization": "Bearer sesame"})
        transport = streamable_http_client(f"{server.url}/mcp", http_client=http)
        (result,) = called(transport, (EXPLORER, EXAMPLE))
    assert result.structured_content["links"]["human"] == f"{server.url}/"


@pytest.mark.heavy
def test_python_the_cli_http_and_mcp_give_one_result(server):
    data = {"data": RESULTS.read_text(), "maxListed": 50}
    command = [*SHIFTMAP, "compare", str(RESULTS), "--format", "json"]
    native, explorer = called(
        f"{server.url}/mcp", ("compare_runs", data), (EXPLORER, {**data, "metric": "auto"})
    )
    expected = shiftmap.compare(RESULTS).to_dict()
    assert json.loads(subprocess.check_output(command)) == expected
    assert httpx2.post(f"{server.url}/api/v1/compare", json=data).json() == expected
    assert native.structured_content["summary"].startswith(expected["summary"])
    assert native.structured_content | {"summary": expected["summary"]} == expected
    envelope = explorer.structured_content
    assert envelope["summary"].startswith(expected["summary"])
    assert envelope["result"]["contingency"] == expected["contingency"]
    assert envelope["result"]["mcnemarP"] == expected["pValue"]


def test_a_scenario_cannot_be_sent_to_a_web_address(local):
    asked = {"spec": "access", "targets": [" HTTP://127.0.0.1:0/ask"], "cases": 2}
    (result,) = called(local(500), ("run_scenario", asked))
    assert "cannot name a web address" in text(result)


def test_fields_classes_clusters_and_several_scores_reach_a_client(remote):
    def swapped(right):
        """Eighty items, of which B gives each the next one's answer."""
        rows = [
            {"id": n, "expected": right(n), "output_a": right(n), "output_b": right(n + 1)}
            for n in range(80)
        ]
        return json.dumps(rows)

    graded = "id,doc_id,fluency_a,fluency_b,faithful_a,faithful_b\n" + "".join(
        f"{n},d{n // 2},0.9,0.9,0.9,0.3\n" for n in range(80)
    )
    fields, classes, scores = called(
        remote,
        ("compare_runs", {"data": swapped(lambda n: json.dumps({"total": n, "tax": 5}))}),
        (
            "compare_runs",
            {"data": swapped(lambda n: ("billing", "legal")[n % 2]), "answerKind": "label"},
        ),
        ("compare_runs", {"data": graded, "scorer": ["fluency", "faithful"]}),
    )
    assert "worse" in {field["verdict"] for field in fields.structured_content["fields"]}
    assert "worse" in {
        label["verdict"] for label in classes.structured_content["classes"]["labels"]
    }
    result = scores.structured_content
    assert (result["verdict"], result["clusters"]["count"]) == ("worse", 40)
    assert [score["name"] for score in result["scores"]] == ["fluency", "faithful"]


def test_structured_content_is_small_and_leads_with_the_summary(remote):
    rows = [
        {"id": n, "category": f"c{n % 40}", "input": f"{n} " + "word " * 300, "expected": "yes"}
        | {"output_a": "well " * 300 + "yes", "output_b": "no" if n % 40 == 7 else "yes"}
        for n in range(800)
    ]
    asked = {"data": json.dumps(rows), "metric": "contains"}
    short, longer = called(
        remote, ("compare_runs", asked), ("compare_runs", asked | {"maxListed": 10})
    )
    content = short.structured_content
    assert len(json.dumps(content)) < 8_500
    assert next(iter(content.values())).startswith("Worse")
    assert (content["slices"][0]["value"], len(content["interval"])) == ("c7", 2)
    assert len(content["slices"]) + content["omitted"]["slices"] == 40
    assert len(longer.structured_content["regressions"]) == 10


def test_a_long_run_sends_progress(local, tmp_path, monkeypatch):
    monkeypatch.setattr("shiftmap.server.mcp.server._PROGRESS_SECONDS", 0.02)
    model = tmp_path / "model.py"
    model.write_text("import time\ndef ask(text):\n    time.sleep(0.03)\n    return 'deny'\n")
    asked = {"spec": "access", "targets": [f"python:{model}:ask"], "cases": 2, "concurrency": 4}
    seen = []

    async def note(*progress):
        seen.append(progress)

    async def session():
        async with Client(local(1000)) as client:
            return await client.call_tool("run_scenario", asked, progress_callback=note)

    assert not asyncio.run(session()).is_error
    counts = [done for done, _, _ in seen]
    assert counts == sorted(set(counts))
    assert any(total and 1 < done < total and "calls" in said for done, total, said in seen)


@pytest.mark.parametrize(
    ("tool", "meta", "is_streamed"),
    [
        ("compare_runs", {"progressToken": 1}, True),
        ("compare_runs", {}, False),
        (EXPLORER, {"progressToken": 1}, False),
    ],
)
def test_http_streams_progress_when_asked_unless_the_reply_may_be_large(
    client, monkeypatch, tool, meta, is_streamed
):
    monkeypatch.setattr("shiftmap.server.mcp.server._PROGRESS_SECONDS", 0.001)
    params = {"name": tool, "arguments": {"data": RESULTS.read_text()}, "_meta": meta}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    reply = client.post("/mcp", json=call)
    assert "structuredContent" in reply.text
    assert ("notifications/progress" in reply.text) == is_streamed
    assert ("event-stream" in reply.headers["content-type"]) == is_streamed
