"""No secret in a target's settings reaches the store, a report, a label or a message."""

import json

import pytest

import shiftmap
from shiftmap.targets.redact import redact
from shiftmap.targets.resolve import resolve_target
from tests.targets.kinds import chat_reply

pytestmark = pytest.mark.usefixtures("all_on_loopback")

SECRET = "opensesame"
NAMES = (
    "accessToken AccessToken accesstoken ACCESS-TOKEN idToken clientSecret secretValue apiKeys "
    "api_key_2 privateKey subscriptionKey passphrase userPassword pwd jwt bearer authHeader "
    "connectionString credentials.value auth.basic.user a.b.refreshToken"
)


@pytest.mark.parametrize(
    "setting",
    [
        *(f"extra.{name}={SECRET}" for name in NAMES.split()),
        f'extra.sources=[{{"parameters": {{"accessToken": ["{SECRET}"]}}}}]',
        f'extra.headers=[{{"name": "Authorization", "value": "Bearer {SECRET}"}}]',
        f"extra.endpoint=https://me:{SECRET}@search.example/",
        f"extra.endpoint=https://search.example/?accessToken={SECRET}",
        f"header.X-Auth-Token={SECRET}",
        f"header.Authorization=Bearer {SECRET}",
        f"header.Cookie=theme=dark; session={SECRET}",
    ],
)
def test_a_secret_is_hidden_however_it_is_given(setting, server, ask, failure):
    target = f"openai:m,{setting}"
    server.reply(chat_reply(f"You sent {SECRET}."))
    server.reply({"error": f"You sent {SECRET}."}, 400)
    assert SECRET not in repr(resolve_target(target).info)
    assert ask(target).text == "You sent ***."
    assert str(failure(target)) == "HTTP 400: You sent ***."
    assert SECRET in json.dumps([server.last.headers, server.last.body])


def test_a_number_can_be_a_secret():
    assert "73920184" not in repr(resolve_target("openai:m,extra.password=73920184").info)


def test_ordinary_settings_and_answers_stay_as_they_are(server, ask):
    tool = {"properties": {"key": {"type": "string", "enum": ["billing_address"]}}}
    extra = {"stopToken": "END", "maxTokens": 7, "output_key": "category", "author": "secretary"}
    extra |= {"tool": tool, "name": "sk-learn-baseline"}
    target = (
        f"openai:gpt-4o,extra={json.dumps(extra)},header.X-Team=marketing,header.X-Model=gpt-4o"
    )
    answer = "category: marketing, billing_address, gpt-4o"
    server.reply(chat_reply(answer))
    assert resolve_target(target).info.settings["extra"] == extra
    assert ask(target).text == answer


def test_the_working_directory_is_no_secret(monkeypatch):
    monkeypatch.setenv("PWD", "/home/me/project")
    assert redact("/home/me/project/a.py") == "/home/me/project/a.py"


def test_nothing_that_a_run_writes_holds_a_secret(server, tmp_path):
    server.reply(lambda seen: chat_reply(json.dumps([seen.headers, seen.body])))
    (tmp_path / "qa.csv").write_text("input,expected\n2+2?,4\n3+3?,6\n")
    secrets = ["tok-in-extra", "gw7Hq2x", 'a"b/c+d9==']
    target = "openai:m,extra.accessToken={},header.X-Gateway={},header.X-Pass={}".format(*secrets)
    report = shiftmap.run(tmp_path / "qa.csv", target=target, store=tmp_path / "store.db")
    for suffix in ("json", "html", "md"):
        report.save(tmp_path / f"report.{suffix}")
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"x-gateway" in written
    assert not [part for part in ("tok-in-extra", "gw7Hq2x", "c+d9") if part.encode() in written]


def test_a_function_that_repeats_its_secret(ask):
    def echo(text, password):
        return f"You sent {password}."

    assert ask(echo, settings={"extra": {"password": SECRET}}).text == "You sent ***."
