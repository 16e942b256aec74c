"""A failed call is put down to its true cause, through each provider's real SDK."""

import asyncio
import json
import resource
import ssl
import subprocess
import threading

import pytest

from shiftmap.core.target import CallError, Request
from shiftmap.targets.resolve import resolve_target
from tests.targets.conftest import Server
from tests.targets.kinds import KINDS, chat_reply, each_kind

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("all_on_loopback")]

QUESTION = Request(({"role": "user", "content": "2+2?"},))
ALARMING = "The temperature must be 20. Your API key has an insufficient balance."
GROQ = {"message": "Failed to generate JSON.", "failed_generation": ALARMING}


@pytest.mark.parametrize(
    "error",
    [
        GROQ,
        GROQ | {"code": "json_validate_failed"},
        {"message": f"Tool call validation failed: {ALARMING}", "code": "tool_use_failed"},
        {"message": f"GroqException - {json.dumps({'error': GROQ})}"},
        {"message": f"Error code: 400 - { {'error': GROQ} }"},
        {"message": "Provider returned error", "metadata": {"raw": json.dumps({"error": GROQ})}},
        {"message": "Refused", "metadata": {"flagged_input": ALARMING}},
        {"message": f"Cannot parse '{ALARMING}'"},
        {"message": "Cannot parse the output: The temperature is 20"},
    ],
)
def test_quoted_words_do_not_stop_a_run(error, server, failure):
    server.reply({"error": error}, 400)
    assert failure("openai:m").failure == "rejected"


@each_kind
def test_a_repeated_prompt_does_not_stop_a_run(kind, server, failure):
    message = f"Bad content: {ALARMING}"
    server.reply({"message": message, "error": {"message": message}}, 400)
    assert failure(f"{kind}:m", ALARMING).failure == "rejected"


@pytest.mark.parametrize(
    "error",
    [
        {"message": "Out of bounds", "param": "temperature"},
        {"message": "temperature: range: 0..1"},
        {"message": "`temperature` is deprecated for this model."},
        {"message": "Error code: 400 - {'error': {'message': 'The API key is not valid'}}"},
        {"message": "Provider error", "metadata": {"raw": '{"message": "top_p must be above 0"}'}},
    ],
)
def test_the_servers_own_words_do(error, server, failure):
    server.reply({"error": error}, 400)
    assert failure("openai:m").failure == "fatal"


@pytest.mark.parametrize(("period", "outcome"), [("Day", "fatal"), ("Minute", "throttled")])
def test_googles_token_quotas(period, outcome, server, failure):
    quota = {"quotaId": f"GenerateContentInputTokensPerModelPer{period}-FreeTier"}
    details = [{"violations": [quota]}, {"retryDelay": "34s"}]
    server.reply({"error": {"code": 429, "message": "Over quota", "details": details}}, 429)
    error = failure("google:m")
    assert (error.failure, "daily quota" in str(error)) == (outcome, period == "Day")


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


@each_kind
def test_an_untrusted_certificate_is_named_with_a_fix_that_works(
    kind, certificate, monkeypatch, ask, failure
):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    variable = "AWS_CA_BUNDLE" if kind == "bedrock" else "SSL_CERT_FILE"
    with Server() as secure:
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        secure.reply(KINDS[kind].reply("4"))
        threading.Thread(target=secure.serve_forever, args=(0.005,), daemon=True).start()
        monkeypatch.setenv(KINDS[kind].url_variable, secure.url.replace("http:", "https:"))
        try:
            error = failure(f"{kind}:m")
            monkeypatch.setenv(variable, str(certificate[0]))
            assert ask(f"{kind}:m").text == "4"
        finally:
            secure.shutdown()
    assert (error.failure, variable in str(error)) == ("fatal", True)
    assert "certificate was refused (self" in str(error)


@each_kind
def test_running_out_of_files_slows_the_run_down(kind, server):
    async def ask_without_files():
        async with resolve_target(f"{kind}:m") as target:
            await target.ask(QUESTION)  # loads the modules that a call needs
            limits = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
            try:
                await target.ask(QUESTION)
            finally:
                resource.setrlimit(resource.RLIMIT_NOFILE, limits)

    server.reply(KINDS[kind].reply("4"))
    with pytest.raises(CallError, match=r"too many open files.*--concurrency") as caught:
        asyncio.run(ask_without_files())
    assert caught.value.failure == "throttled"


@each_kind
@pytest.mark.parametrize(
    ("body", "content_type"),
    [(b"<!doctype html><title>Chat</title>", "text/html"), ({"status": "ok"}, "application/json")],
)
def test_a_wrong_path_that_answers_200_stops_the_run(kind, body, content_type, server, failure):
    server.reply(body, 200, {"content-type": content_type})
    error = failure(f"{kind}:m")
    assert (error.failure, f"path in {KINDS[kind].url_variable}" in str(error)) == ("fatal", True)


def test_lm_studios_wrong_path(server, failure):
    server.reply({"error": "Unexpected endpoint or method. (POST /chat/completions)."})
    error = failure("openai:m")
    assert (error.failure, "OPENAI_BASE_URL" in str(error)) == ("fatal", True)


def test_a_page_from_a_server_that_has_answered_is_a_passing_fault(server):
    async def ask_twice():
        async with resolve_target("openai:m") as target:
            await target.ask(QUESTION)
            await target.ask(QUESTION)

    server.reply(chat_reply("4"))
    server.reply(b"<h1>Back soon</h1>", 200, {"content-type": "text/html"})
    with pytest.raises(CallError, match="Back soon") as caught:
        asyncio.run(ask_twice())
    assert caught.value.failure == "transient"


FORBIDDEN = {"loc": ["body", "max_completion_tokens"], "msg": "Extra inputs are not permitted"}


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "Unrecognized request argument supplied: max_completion_tokens"),
        (422, {"detail": [FORBIDDEN]}),
        (422, json.dumps({"detail": [FORBIDDEN]})),
    ],
)
def test_an_azure_model_that_refuses_the_newer_limit_gets_the_older(status, message, server, ask):
    server.reply({"error": {"message": message}}, status)
    server.reply(chat_reply("4"))
    assert ask("azure:m,max_tokens=5").text == "4"
    assert {name: n for name, n in server.last.body.items() if "max" in name} == {"max_tokens": 5}
