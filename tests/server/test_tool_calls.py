"""Agents' calls over HTTP and MCP."""

import json

from shiftmap.server.mcp.server import build_mcp_server
from shiftmap.server.mcp.tools import build_tools, store_only
from shiftmap.server.site import ServerSettings, Site
from tests.compare.agents import call, paired, reply
from tests.server.test_mcp import called

REFUND = call("refund", amount=5)
ROWS = paired([([REFUND], reply(REFUND), reply(call("refund", amount=500)))] * 12)
DATA = "\n".join(map(json.dumps, ROWS))


def check(result):
    assert result["verdict"] == "worse"
    assert [result["tools"][0][key] for key in ("name", "a", "b")] == ["refund.amount", 1, 0]
    assert result["regressions"][0]["callsB"] == 'refund({"amount":500})'


def test_over_http(client):
    check(client.post("/api/v1/compare", json={"data": DATA}).json())


def test_over_mcp():
    site = Site(ServerSettings())
    with site.store:
        server = build_mcp_server(site, build_tools(site, store_only(site)))
        requests = [(tool, {"data": DATA}) for tool in ("compare_runs", "changed_items")]
        compared, items = called(server, *requests)
    check(compared.structured_content)
    assert "amount is 500 (expected 5)" in items.content[0].text


def test_an_evaluation_over_http_takes_messages(client):
    outputs = [{"output": own} for own in (reply(REFUND), [reply(text="No.")], reply(text="No."))]
    sent = {"prompt": "Refund me.", "assertions": [{"type": "never_call", "tool": "refund"}]}
    for some, rate in ((outputs[:2], 0.5), (outputs[1:], 1)):
        result = client.post("/api/v1/evaluate", json=sent | {"outputs": some}).json()
        assert result["passRate"] == rate
    other = client.post("/api/v1/evaluate", json=sent | {"outputs": [{"output": {"a": 1}}]})
    assert other.status_code == 422
