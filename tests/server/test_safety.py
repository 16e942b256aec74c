import gzip
import io
import select
import socket
import zipfile

import pytest

from shiftmap import Error
from shiftmap.server.site import ServerSettings
from tests.server.serving import BASE, RESULTS, table

PATHS = ["/", "/static/compare.js", "/openapi.json", "/api/v1/tool", "/mcp"]
COMPARE = "/api/v1/compare"
MB = 1 << 20


@pytest.mark.parametrize(
    "settings",
    [{"host": "0.0.0.0"}, {"host": "::"}, {"host": "", "token": ""}, {"allowed_hosts": ["a.test"]}],
)
def test_reach_beyond_this_machine_needs_a_token(settings):
    with pytest.raises(Error, match="needs a token"):
        ServerSettings(**settings)


def test_the_token_guards_pages_api_and_mcp(client_for):
    client = client_for(token="sesame")
    for path in PATHS:
        for header in ("", "Bearer wrong", "Basic !", "sesame", "Bearer sésame".encode()):
            assert client.get(path, headers={"Authorization": header}).status_code == 401
        assert client.get(path, headers={"Authorization": "Bearer sesame"}).status_code != 401
        assert client.get(path, auth=("anyone", "sesame")).status_code != 401
    asked = client.get("/", headers={"Accept": "text/html"}).headers["www-authenticate"]
    assert asked.startswith("Basic")


def test_only_known_hosts_are_answered(client, client_for):
    for host in ("other.test", "localhost.other.test", "127.0.0.1@other.test", "192.0.2.1", ""):
        assert {client.get(it, headers={"Host": host}).status_code for it in PATHS} == {421}
    for host in ("localhost:1", "[::1]:8000", "LOCALHOST"):
        assert client.get("/api/v1/tool", headers={"Host": host}).status_code == 200

    proxied = client_for(token="t", allowed_hosts=["evals.test"])
    answers = [
        proxied.get("/api/v1/tool", headers={"Host": host}, auth=("", "t")).status_code
        for host in ("evals.test", "192.0.2.1:8000", "other.test")
    ]
    assert answers == [200, 200, 421]


def test_other_sites_pages_are_refused(client):
    for origin in ("http://other.test", "null", "http://127.0.0.1:9", f"{BASE}.other.test"):
        assert {client.post(it, headers={"Origin": origin}).status_code for it in PATHS} == {403}
    assert client.get("/api/v1/tool", headers={"Origin": BASE}).status_code == 200
    for kind, status in (("image", 403), ("document", 200)):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": kind}
        assert client.get("/api/v1/tool", headers=headers).status_code == status


def test_every_response_has_a_strict_policy(client):
    for path in [*PATHS, "/missing"]:
        headers = client.get(path).headers
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "unsafe" not in headers["content-security-policy"]
        assert headers["x-content-type-options"] == "nosniff"


def test_a_given_rate_limit_holds_for_everyone(client_for):
    client = client_for(rate_limit="2/minute")
    responses = [client.get("/api/v1/tool") for _ in range(3)]
    assert [it.status_code for it in responses] == [200, 200, 429]
    assert 1 <= int(responses[-1].headers["retry-after"]) <= 60
    with pytest.raises(Error, match="100/minute"):
        ServerSettings(rate_limit="fast")


@pytest.mark.parametrize(("address", "last"), [("127.0.0.1", 401), ("192.0.2.1", 429)])
def test_by_default_only_other_machines_are_limited(client_for, monkeypatch, address, last):
    monkeypatch.setattr("shiftmap.server.site.REMOTE_RATE_LIMIT", "3/minute")
    client = client_for(client=address, token="t")
    assert [client.get("/").status_code for _ in range(4)] == [401, 401, 401, last]


def test_oversized_bodies_are_refused_whether_or_not_they_say_so(client_for):
    client = client_for(max_upload_bytes=MB)
    stated = client.post(COMPARE, files={"file": b"x" * 2 * MB})
    chunked = client.post(COMPARE, content=iter([b" " * MB] * 2))
    for response in (stated, chunked):
        assert (response.status_code, response.json()["code"]) == (413, "too_large")
    for path in ("/api/v1/calculate", "/mcp"):
        assert client.post(path, headers={"Content-Length": str(99 * MB)}).status_code == 413


def test_the_limit_is_on_all_files_unpacked(client_for):
    client = client_for(max_upload_bytes=MB)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("a.csv", b"0" * 2 * MB)
    for files in (
        [("a.csv.gz", gzip.compress(b"0" * 2 * MB))],
        [("a.csv.gz", gzip.compress(b"0" * (MB // 2)))] * 3,
        [("a.zip", archive.getvalue())],
        [("a.xlsx", archive.getvalue())],
    ):
        assert client.post(COMPARE, files=[("file", it) for it in files]).status_code == 413
    packed = client.post(
        COMPARE, content=gzip.compress(b"{}"), headers={"Content-Encoding": "gzip"}
    )
    assert packed.status_code == 415


def test_no_field_is_taken_as_a_path_or_a_function(client, tmp_path):
    ran = tmp_path / "ran"
    code = tmp_path / "score.py"
    code.write_text(f"open({str(ran)!r}, 'w').close()\ndef score(output): return 1\n")
    data, path = table((1, "x", "x", "x")), str(RESULTS)
    responses = [
        client.post(COMPARE, json={"data": path}),
        client.post(COMPARE, data={"file": path}),
        client.post(COMPARE, files={"file": (path, b"")}),
        client.post(COMPARE, json={"data": data, "metric": f"python:{code}:score"}),
        client.post(COMPARE, data={"data": data, "metric": f"{code}:score"}),
        client.post(COMPARE, json={"data": data, "scorer": f"python:{code}:score"}),
        client.post("/api/v1/calculate", json={"data": path}),
    ]
    assert [it.status_code for it in responses] == [422] * len(responses)
    refs = {"baseline": path, "candidate": path}
    assert client.post("/api/v1/compare/runs", json=refs).status_code == 404
    assert client.get("/runs/compare", params=refs).status_code == 404
    assert not ran.exists()


def test_a_file_name_cannot_lead_out_of_its_folder(client, tmp_path):
    target = tmp_path / "written.json"
    names = [f"logs/{'../' * 12}{target}", "logs/results_2025-01-01T00.json"]
    response = client.post(COMPARE, files=[("file", (name, b"{}")) for name in names])
    assert response.json()["detail"].startswith("logs: this folder holds no logs")
    assert not target.exists()


def test_an_evaluation_can_name_no_code_file_or_url(client, tmp_path):
    schema = tmp_path / "schema.json"
    schema.write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        plain = {"name": "n", "outputs": ["1"], "assertions": [{"type": "exact", "expected": "1"}]}
        changes = [
            {"assertions": [{"type": "function", "function": f"python:{tmp_path}/x.py:f"}]},
            {"assertions": [{"type": "semantic", "criterion": "is kind"}]},
            {"assertions": [{"type": "json_schema", "schema": {"$ref": url}}]},
            {"assertions": [{"type": "json_schema", "schema": {"$ref": schema.as_uri()}}]},
            {"judge": f"openai:m,base_url={url}"},
            {"compareAgainst": str(RESULTS)},
        ]
        statuses = [client.post("/api/v1/evaluate", json=plain | it).status_code for it in changes]
        assert statuses == [422] * 5 + [404]
        labelled = plain | {"model": f"openai:m,base_url={url}"}
        assert client.post("/api/v1/evaluate", json=labelled).status_code == 200
        assert client.get("/api/v1/runs/1").status_code == 200
        assert select.select([listener], [], [], 0)[0] == []
