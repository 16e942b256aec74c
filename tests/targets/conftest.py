import asyncio
import json
import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from shiftmap.core.target import CallError, Request
from shiftmap.targets.resolve import resolve_target
from tests.targets.kinds import KEY, KINDS


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict


class Server(ThreadingHTTPServer):
    """Gives its scripted replies in order, and then repeats the last one."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = []
        self.seen = []

    def reply(self, body, status=200, headers=None):
        """`body` is JSON, bytes, a function of the request, or None to drop the connection."""
        self.replies.append((body, status, headers or {}))

    @property
    def last(self):
        return self.seen[-1]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["content-length"])) or "{}")
        seen = Seen(self.path, {name.lower(): it for name, it in self.headers.items()}, sent)
        self.server.seen.append(seen)
        replies = self.server.replies
        body, status, headers = replies.pop(0) if len(replies) > 1 else replies[0]
        if body is None:
            return
        body = body(seen) if callable(body) else body
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        standard = {"content-type": "application/json", "content-length": len(payload)}
        for name, value in (standard | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    def do_GET(self):
        self.headers["content-length"] = "0"
        self.do_POST()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with Server() as it:
        threading.Thread(target=it.serve_forever, args=(0.005,), daemon=True).start()
        yield it
        it.shutdown()


@pytest.fixture
def closed_port():
    """Bound, so that nothing else takes it, but not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(autouse=True)
def _no_real_credentials(monkeypatch, tmp_path):
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    monkeypatch.delenv("OLLAMA_API_KEY", raising=False)

    def refuse(*_, **__):
        raise AssertionError("a test reached for a default credential chain")

    monkeypatch.setattr("azure.identity.DefaultAzureCredential", refuse)
    monkeypatch.setattr("google.auth.default", refuse)


@pytest.fixture
def all_on_loopback(server, monkeypatch):
    for name, kind in KINDS.items():
        monkeypatch.setenv(kind.url_variable, server.url)
        monkeypatch.setenv(kind.key_variable, f"{KEY}-{name}")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "DUMMYID")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")


@pytest.fixture
def ask():
    """One call to a target, from entering to leaving."""

    def ask(target, text="2+2?", *, history=(), settings=None, **fields):
        async def call():
            made = resolve_target(target, settings)
            async with made:
                messages = (*history, {"role": "user", "content": text})
                return await made.ask(Request(messages, **fields))

        return asyncio.run(call())

    return ask


@pytest.fixture
def failure(ask):
    def failure(*args, **options):
        with pytest.raises(CallError) as caught:
            ask(*args, **options)
        return caught.value

    return failure
