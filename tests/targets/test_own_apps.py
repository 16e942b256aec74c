"""The user's own app as a target, on the web or as a function, and the columns that it receives."""

import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import shiftmap
from shiftmap import Error

TEXT = 'Say "a"\n\\ {context} é'
ITEMS = [{"id": "q1", "question": TEXT, "answer": "gold", "context": "C", "Top K": "3"}]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        app = self.server
        app.seen.append((self.path, self.headers, body))
        status, reply = app.replies.pop(0) if len(app.replies) > 1 else app.replies[0]
        self.send_response(status)
        headers = {"content-type": "application/json", "set-cookie": "a=b", "location": "/other"}
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def app():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.replies = [], [(200, "gold")]
        server.url = f"http://127.0.0.1:{server.server_port}/ask/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def run(target, items=ITEMS, **options):
    return shiftmap.run(items, target=target, **options)


def with_body(app, template):
    Path("body.json").write_text(template)
    return f"{app.url},body=body.json"


def test_the_input_is_posted_and_the_reply_is_the_answer(app):
    (summary,) = run(app.url, repeats=2, concurrency=1).runs
    assert (summary.target, summary.label, summary.score) == (app.url, app.url, 1)
    sent = [(path, headers["cookie"], body) for path, headers, body in app.seen]
    assert sent == [("/ask/", None, {"input": TEXT})] * 2


def test_a_body_is_filled_with_json_values(app):
    app.replies = [(200, {"choices": [{"text": "gold"}]})]
    template = '{"q": "{input}", "r": {input}, "c": "{id}: {context}", "k": [{top_k}, "{top_k}"],'
    target = with_body(app, template + ' "chat": "{messages}", "b": "\\u007bx}"}')
    assert run(f"{target},answer=choices[0].text").runs[0].score == 1
    chat = [{"role": "user", "content": TEXT}]
    wanted = {"q": TEXT, "r": TEXT, "c": "q1: C", "k": [3, "3"], "chat": chat, "b": "{x}"}
    assert app.seen[0][2] == wanted


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ('{"q": "{input}", "c": "{contxt}"}', "nothing to pass for 'contxt'"),
        ('{"q": "{input}", "c": "{answer}"}', "never gets the expected value"),
        ('{"q": "{{ input }}"}', "only single braces"),
        ('{"q": "{input}",}', "not JSON"),
        ('{"q": "hello"}', "the same for every item"),
    ],
)
def test_a_bad_body_is_refused_before_any_call(app, template, message):
    with pytest.raises(Error, match=message):
        run(with_body(app, template))
    assert app.seen == []


def test_failures_are_classed_as_a_providers_are(app):
    app.replies = [(503, {"error": "busy"}), (200, "gold")]
    assert (run(app.url).runs[0].score, len(app.seen)) == (1, 2)
    app.replies = [(422, {"detail": "too odd"})]
    assert run(app.url).runs[0].failures == {"HTTP 422: too odd": 1}
    app.replies = [(200, {"text": "gold"})]
    assert "nothing at answer=reply" in str(run(f"{app.url},answer=reply"))
    for status, fix in ((401, "key_env"), (404, "takes a POST"), (307, "redirects")):
        app.replies = [(status, {})]
        with pytest.raises(Error, match=fix):
            run(app.url)
    assert "/other" not in [path for path, *_ in app.seen]


def test_secrets_are_sent_but_never_shown_or_stored(app, monkeypatch):
    secrets = [f"hunter2-of-the-{place}" for place in ("key", "query", "header", "body")]
    monkeypatch.setenv("APP_KEY", secrets[0])
    app.replies = [(400, {"error": " ".join(secrets)}), (200, " ".join(secrets))]
    Path("body.json").write_text(json.dumps({"q": "{input}", "api_key": secrets[3]}))
    settings = f"key_env=APP_KEY,header.X-Api-Key={secrets[2]},body=body.json"
    report = run(f"{app.url}?token={secrets[1]},{settings}", repeats=2, store="kept.db")
    path, headers, body = app.seen[0]
    sent = [headers["authorization"], path, headers["x-api-key"], body["api_key"]]
    assert sent == [f"Bearer {secrets[0]}", f"/ask/?token={secrets[1]}", *secrets[2:]]
    stored = b"".join(file.read_bytes() for file in Path().glob("kept.db*"))
    assert b"***" in stored
    assert b"hunter2" not in stored + json.dumps(report.to_dict()).encode()


@pytest.mark.heavy
def test_a_run_resumes_unless_the_apps_code_or_the_body_has_changed(app):
    items = [{"input": str(number), "expected": "gold"} for number in range(9)]
    Path("app.py").write_text("VERSION = 1")

    def count_answers(template='{"q": "{input}"}'):
        return run(with_body(app, template), items, max_calls=2).runs[0].calls

    assert [count_answers(), count_answers()] == [2, 4]
    Path("app.py").write_text("VERSION = 2")
    assert [count_answers(), count_answers('{"text": "{input}"}')] == [2, 2]


def test_versions_cannot_differ_in_a_system_prompt_that_is_not_sent(app):
    with pytest.raises(Error, match=r"put \{system\} in its body"):
        run(app.url, system=["Be brief.", "Be kind."])


def received(function, **options):
    seen = []

    def spy(*arguments, **keywords):
        seen.append(function(*arguments, **keywords))
        return "gold"

    spy.__wrapped__ = function
    run(spy, **options)
    return seen[0]


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda text, context, id: [text, context, id], [TEXT, "C", "q1"]),
        (lambda context, question: [question, context], [TEXT, "C"]),
        (lambda text, /, *, top_k="1", other="x": [text, top_k, other], [TEXT, "3", "x"]),
        (
            lambda text, answer=None, expected=None, **more: [answer, expected, more],
            [None, None, {}],
        ),
    ],
)
def test_a_function_receives_columns_by_name(function, wanted):
    assert received(function, by="answer") == wanted


def test_a_column_displaces_neither_the_prompt_nor_a_fixed_argument():
    assert received(lambda context: context, prompt="Use {context}") == "Use C"
    fixed = partial(lambda text, context: context, context="gold")
    assert run(fixed).runs[0].score == 1


@pytest.mark.parametrize("name", ["contxt", "expected", "answer"])
def test_a_parameter_that_is_no_column_or_the_expected_one_is_refused(name):
    with pytest.raises(Error, match=f"nothing to pass for '{name}'"):
        run(eval(f"lambda text, {name}: text"), by="answer")
