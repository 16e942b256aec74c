import asyncio
import json
import subprocess
import sys
import threading
from functools import partial
from urllib.error import HTTPError

import pytest

from shiftmap import Error
from shiftmap.core.target import CallError, Reply, Request
from shiftmap.targets.failures import StatusError
from shiftmap.targets.resolve import resolve_target, warn_of_unused_parts

HISTORY = ({"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"})
TURNS = [*HISTORY, {"role": "user", "content": "2+2?"}]


async def shout(text):
    return text.upper()


class Shouter:
    async def __call__(self, text):
        return text.upper()


@pytest.mark.parametrize(
    "function",
    [
        str.upper,
        shout,
        Shouter(),
        partial(shout),
        lambda text: shout(text),
        lambda *a: a[0].upper(),
    ],
)
def test_any_kind_of_callable(function, ask):
    assert ask(function, "hi").text == "HI"
    assert resolve_target(function).info.fingerprint is None


@pytest.mark.parametrize(
    ("function", "given"),
    [
        (lambda text: [text], ["2+2?"]),
        (lambda prompt, system=None: [prompt, system], ["2+2?", "S"]),
        (lambda system, user: [user, system], ["2+2?", "S"]),
        (lambda system, user="": [user, system], ["2+2?", "S"]),
        (lambda *, text, system: [text, system], ["2+2?", "S"]),
        (lambda messages, system: [messages, system], [TURNS, "S"]),
        (
            lambda messages, model="m": [model, *messages],
            ["m", {"role": "system", "content": "S"}, *TURNS],
        ),
        (lambda text, **more: more, {"temperature": 0.5}),
        (lambda text, schema, seed=0, max_tokens=7: [schema, seed, max_tokens], [None, 3, 7]),
    ],
)
def test_parts_go_to_parameters_of_their_names(function, given, ask):
    reply = ask(function, history=HISTORY, system="S", sample=3, settings={"temperature": 0.5})
    assert json.loads(reply.text) == given


def test_extra_settings_are_keyword_arguments(ask):
    reply = ask(lambda text, style: style, settings={"extra": {"style": "terse"}})
    assert reply.text == "terse"


@pytest.mark.parametrize(
    ("function", "codes"),
    [
        (lambda text: "", ["unused_system", "unused_messages", "unused_temperature"]),
        (lambda text, system, temperature: "", ["unused_messages"]),
        (lambda messages, **more: "", []),
    ],
)
def test_what_a_function_never_sees_is_reported(function, codes):
    async def notices():
        async with resolve_target(function, {"temperature": 0}) as target:
            return warn_of_unused_parts(target, system=True, history=True)

    assert [notice.code for notice in asyncio.run(notices())] == codes


@pytest.mark.parametrize("function", [lambda: "", lambda system: ""])
def test_a_function_that_cannot_be_called_is_refused_before_any_call(function, ask):
    with pytest.raises(Error, match="cannot call the function"):
        ask(function)


def test_results(ask, failure):
    prices = {"input_price": 1e6, "output_price": 2e6}
    assert ask(lambda _: 4).text == "4"
    assert ask(lambda _: Reply("4", input_tokens=1, output_tokens=2), settings=prices).cost == 5
    assert failure(lambda _: None).failure == "rejected"
    assert failure(lambda _: object()).failure == "fatal"
    assert failure(lambda _: Reply(None)).failure == "rejected"


@pytest.mark.parametrize(
    ("raised", "kind"),
    [
        (ValueError("the temperature is 401"), "rejected"),
        (StopIteration(), "rejected"),
        (asyncio.CancelledError(), "rejected"),
        (TimeoutError(), "transient"),
        (ConnectionResetError(), "transient"),
        (type("RateLimitError", (Exception,), {})(), "throttled"),
        (CallError("later", "throttled"), "throttled"),
        (ModuleNotFoundError("torch"), "fatal"),
        (SystemExit(1), "fatal"),
        (HTTPError("http://127.0.0.1/page", 404, "Not Found", {}, None), "rejected"),
        (HTTPError("http://127.0.0.1/page", 403, "Forbidden", {}, None), "rejected"),
        (StatusError(404, {"code": "model_not_found"}), "fatal"),
    ],
)
def test_exceptions(raised, kind, failure):
    def function(text):
        raise raised

    assert failure(function).failure == kind


@pytest.mark.parametrize(("status", "kind"), [(429, "throttled"), (401, "fatal")])
def test_an_sdk_inside_a_function(status, kind, server, failure, monkeypatch):
    import openai

    def function(text):
        with openai.OpenAI(base_url=server.url, max_retries=0) as client:
            try:
                return client.post("/chat/completions", cast_to=object, body={"text": text})
            except openai.APIError as cause:
                raise RuntimeError("my pipeline failed") from cause

    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key-of-the-user")
    server.reply({"error": {"message": "dummy-key-of-the-user"}}, status, {"retry-after": "3"})
    error = failure(function)
    assert (error.failure, error.retry_after, str(error)) == (kind, 3, f"HTTP {status}: ***")


def test_threads_reach_any_concurrency_and_are_used_again():
    together = threading.Barrier(100, timeout=60)

    def function(text):
        together.wait()
        return threading.get_ident()

    async def two_rounds():
        async with resolve_target(function) as target:
            rounds = [[target.ask(Request(HISTORY[:1])) for _ in range(100)] for _ in range(2)]
            return [await asyncio.gather(*calls) for calls in rounds]

    assert len({reply.text for replies in asyncio.run(two_rounds()) for reply in replies}) == 100


def test_a_hung_call_does_not_block_exit():
    program = """
import asyncio, threading
from shiftmap.core.target import Request
from shiftmap.targets.resolve import resolve_target

async def main():
    async with resolve_target(lambda text: threading.Event().wait()) as target:
        await asyncio.wait_for(target.ask(Request(({"role": "user", "content": ""},))), 0.05)

asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert done.stderr.endswith(b"TimeoutError\n")


def test_a_file_is_run_only_on_entering(tmp_path, ask):
    (tmp_path / "model.py").write_text("raise SystemExit")
    target = resolve_target(f"python:{tmp_path}/model.py:ask")
    assert target.price(1, 1) is None
    with pytest.raises(Error, match="__main__"):
        ask(target)


def test_a_typed_setting_that_the_function_lacks_is_refused(tmp_path, ask):
    (tmp_path / "model.py").write_text("def ask(text): return text")
    assert ask(f"python:{tmp_path}/model.py:ask", "hi").text == "hi"
    with pytest.raises(Error, match="no parameter 'temperature'"):
        ask(f"python:{tmp_path}/model.py:ask,temperature=0")


def test_the_fingerprint_covers_the_file_and_its_local_imports(tmp_path):
    files = {
        "model.py": "import json, helper\ndef ask(text):\n    from parts import prompts\n",
        "helper.py": "import model\n",
        "parts/__init__.py": "",
        "parts/prompts.py": "from .words import GREETING\n",
        "parts/words.py": "GREETING = 'Hi'\n",
        "unrelated.py": "",
    }
    (tmp_path / "parts").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def is_covered(name):
        before = resolve_target(f"python:{tmp_path}/model.py:ask").info.fingerprint
        (tmp_path / name).write_text(files[name] + "# edited")
        return resolve_target(f"python:{tmp_path}/model.py:ask").info.fingerprint != before

    assert [name for name in files if not is_covered(name)] == ["unrelated.py"]


def test_the_fingerprint_is_the_one_that_0_1_0_stored(tmp_path, monkeypatch):
    files = {
        "model.py": "import helper\nfrom parts import *\nfrom .. import above\n"
        "def ask(text): return text\n",
        "helper.py": "from parts.used import X\n",
        "parts/__init__.py": "",
        "parts/used.py": "from . import broken\n",
        "parts/broken.py": "(\n",
        "parts/unused.py": "",
    }
    (tmp_path / "parts").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    assert resolve_target("python:model.py:ask").info.fingerprint.startswith("8d8d402fd82b1030")
