"""What every provider must do, each through its real SDK against a loopback server."""

import asyncio
import json
import sys
import threading
import traceback

import pytest
from azure.core.credentials import AccessToken
from azure.identity import ChainedTokenCredential, EnvironmentCredential

from shiftmap import Error
from shiftmap.core.target import CallError, Request
from shiftmap.targets.resolve import resolve_target
from tests.targets.kinds import KEY, KINDS, chat_reply, each_kind

SCHEMA = {
    "type": "object",
    "properties": {"decision": {"type": "string", "enum": ["grant", "deny"]}},
    "required": ["decision"],
    "additionalProperties": False,
}
HISTORY = ({"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"})


pytestmark = pytest.mark.usefixtures("all_on_loopback")


@each_kind
def test_an_answer(kind, server, ask):
    server.reply(KINDS[kind].reply("四 4"))
    reply = ask(f"{kind}:m,input_price=1,output_price=10")
    assert (reply.text, reply.finish) == ("四 4", "stop")
    assert (reply.input_tokens, reply.output_tokens, reply.cost) == (30, 12, 150e-6)
    assert reply.served_model == (None if kind == "bedrock" else "m-1")
    sent = json.dumps(server.last.headers)
    assert [name for name in KINDS if f"{KEY}-{name}" in sent] == [kind]
    assert "emperature" not in json.dumps(server.last.body)


@each_kind
def test_cut_off_and_filtered_answers_are_kept(kind, server, ask):
    for reason in KINDS[kind].finishes:
        server.reply(KINDS[kind].reply("So far", reason))
    for finish in KINDS[kind].finishes.values():
        reply = ask(f"{kind}:m")
        assert (reply.text, reply.finish) == ("So far", finish)


def test_a_key_echoed_as_the_served_model_is_not_stored(server, ask):
    server.reply({**chat_reply("4"), "model": f"{KEY}-openai"})
    assert ask("openai:m").served_model == "***"


@each_kind
def test_half_an_emoji_and_an_echoed_key_are_not_stored(kind, server, ask):
    server.reply(KINDS[kind].reply(f"{KEY}-{kind} \ud83d"))
    assert ask(f"{kind}:m").text == "*** \ufffd"


@each_kind
def test_throttling_is_left_to_the_runner(kind, server, failure):
    server.reply({"message": "Slow down"}, 429, {"Retry-After": "7"})
    error = failure(f"{kind}:m")
    assert (error.failure, error.retry_after, len(server.seen)) == ("throttled", 7, 1)


@each_kind
@pytest.mark.parametrize(
    ("body", "status"), [(b"<h1>Bad gateway</h1>", 502), (None, 200), ({}, 200), (b"<p>", 200)]
)
def test_a_broken_reply_is_transient_and_asked_once(kind, body, status, server, failure):
    server.reply(body, status)
    assert (failure(f"{kind}:m").failure, len(server.seen)) == ("transient", 1)


@each_kind
def test_a_wrong_key_is_fatal_and_not_repeated(kind, server, failure):
    message = f"{KEY}-{kind} is wrong"
    server.reply({"message": message, "error": {"message": message}}, 401)
    error = failure(f"{kind}:m")
    assert error.failure == "fatal"
    culprit = "your credentials" if kind == "bedrock" else KINDS[kind].key_variable
    assert str(error).startswith(f"HTTP 401: *** is wrong (fix: check {culprit}")
    assert KEY not in "".join(traceback.format_exception(error))


@each_kind
def test_an_unreachable_server_is_fatal(kind, closed_port, monkeypatch, failure):
    monkeypatch.setenv(KINDS[kind].url_variable, f"http://127.0.0.1:{closed_port}")
    error = failure(f"{kind}:m")
    assert error.failure == "fatal"
    assert KINDS[kind].url_variable in str(error)


def test_a_server_that_has_answered_may_come_back(server):
    async def ask_twice():
        request = Request(HISTORY[:1])
        async with resolve_target("openai:m") as target:
            await target.ask(request)
            server.shutdown()
            server.server_close()
            await target.ask(request)

    server.reply(chat_reply("4"))
    with pytest.raises(CallError, match="cannot reach") as caught:
        asyncio.run(ask_twice())
    assert caught.value.failure == "transient"


@each_kind
def test_another_server_gets_no_credentials(kind, server, closed_port, monkeypatch, ask):
    monkeypatch.setenv(KINDS[kind].url_variable, f"http://127.0.0.1:{closed_port}")
    for name in ("OPENAI_ORG_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, KEY)
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, f"X-Gateway: {KEY}\nAuthorization: {KEY}")
    server.reply(KINDS[kind].reply("4"))
    ask(f"{kind}:m,base_url={server.url}")
    assert KEY not in json.dumps(server.last.headers)
    if kind != "bedrock":
        monkeypatch.setenv("CHOSEN", "chosen-for-it")
        ask(f"{kind}:m,base_url={server.url},key_env=CHOSEN")
        assert "chosen-for-it" in json.dumps(server.last.headers)
        assert KEY not in json.dumps(server.last.headers)


@each_kind
@pytest.mark.heavy
def test_no_pool_holds_calls_back(kind, server):
    calls = 150  # above the default limit of every SDK's HTTP client
    together = threading.Barrier(calls, timeout=60)
    server.reply(lambda _: KINDS[kind].reply(str(together.wait())))

    async def ask_all():
        async with resolve_target(f"{kind}:m") as target:
            return await asyncio.gather(*(target.ask(Request(HISTORY[:1])) for _ in range(calls)))

    assert len({reply.text for reply in asyncio.run(ask_all())}) == calls


def enter(target):
    async def only_enter():
        async with resolve_target(target):
            pass

    with pytest.raises(Error) as caught:
        asyncio.run(only_enter())
    return caught.value


@pytest.mark.parametrize("kind", ["openai", "azure", "anthropic", "bedrock", "google"])
def test_a_missing_key_is_reported_on_entering(kind, monkeypatch):
    monkeypatch.delenv(KINDS[kind].key_variable)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setattr(
        "azure.identity.DefaultAzureCredential",
        lambda: ChainedTokenCredential(EnvironmentCredential()),
    )
    # Entering makes no call, so loopback can stand in for the provider's own address.
    monkeypatch.setattr(type(target := resolve_target(f"{kind}:m")), "own_hosts", ".*")
    monkeypatch.setenv(KINDS[kind].url_variable, target.url.replace("http:", "https:"))
    error = enter(f"{kind}:m")
    assert error.code == "missing_key"
    assert ("aws configure" if kind == "bedrock" else KINDS[kind].key_variable) in error.fix


@pytest.mark.parametrize(
    ("kind", "module"),
    [
        ("anthropic", "anthropic"),
        ("bedrock", "boto3"),
        ("google", "google.genai"),
        ("azure", "azure.identity"),
    ],
)
def test_a_missing_extra_is_reported_on_entering(kind, module, monkeypatch):
    monkeypatch.delenv(KINDS[kind].key_variable)
    monkeypatch.setitem(sys.modules, module, None)
    assert f".[{kind}]" in enter(f"{kind}:m").fix


def test_a_key_with_a_stray_character_is_refused(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"“{KEY}”")
    error = enter("openai:m")
    assert "OPENAI_API_KEY holds" in str(error)
    assert KEY not in str(error)


@pytest.fixture
def sent(server, ask):
    """What the server sees of a request that uses everything."""

    def sent(target):
        server.reply(KINDS[target.partition(":")[0]].reply("4"))
        settings = {"temperature": 0, "max_tokens": 50}
        ask(target, history=HISTORY, system="Be brief.", schema=SCHEMA, settings=settings, sample=9)
        return server.last

    return sent


def test_the_request_to_openai(sent):
    seen = sent("openai:m,extra.top_p=0.5,header.X-Team=a")
    assert (seen.path, seen.headers["x-team"]) == ("/chat/completions", "a")
    assert seen.body == {
        "model": "m",
        "messages": [
            {"role": "system", "content": "Be brief."},
            *HISTORY,
            {"role": "user", "content": "2+2?"},
        ],
        "temperature": 0,
        "max_tokens": 50,
        "top_p": 0.5,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "answer", "schema": SCHEMA, "strict": True},
        },
    }
    assert "response_format" not in sent("openai:m,schema=false").body


def test_the_request_to_ollama(sent, server, monkeypatch):
    monkeypatch.delenv("OLLAMA_API_KEY")
    monkeypatch.setenv("OLLAMA_HOST", f"0.0.0.0:{server.server_port}")
    seen = sent("ollama:m:8b,extra.top_p=0.5,extra.stop=END,extra.reasoning_effort=none")
    assert seen.path == "/api/chat"
    assert seen.body == {
        "model": "m:8b",
        "messages": [
            {"role": "system", "content": "Be brief."},
            *HISTORY,
            {"role": "user", "content": "2+2?"},
        ],
        "format": SCHEMA,
        "options": {"temperature": 0, "num_predict": 50, "seed": 9, "top_p": 0.5, "stop": ["END"]},
        "think": False,
        "stream": False,
        "truncate": False,
        "shift": False,
    }
    assert "authorization" not in seen.headers


def test_the_request_to_azure(sent):
    seen = sent("azure:prod")
    assert (seen.path, seen.body["model"]) == ("/openai/v1/chat/completions", "prod")
    assert (seen.headers["api-key"], seen.body["max_completion_tokens"]) == (f"{KEY}-azure", 50)
    dated = sent("azure:prod,api_version=2024-06-01")
    assert dated.path == "/openai/deployments/prod/chat/completions?api-version=2024-06-01"
    assert dated.body["max_tokens"] == 50


def test_entra_id_signs_in_once(sent, monkeypatch):
    scopes = []

    class Credential:
        def get_token(self, *asked, **_):
            scopes.extend(asked)
            return AccessToken("dummy-entra-token", 2**40)

        def close(self):
            pass

    monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    monkeypatch.setattr("azure.identity.DefaultAzureCredential", Credential)
    assert sent("azure:prod").headers["authorization"] == "Bearer dummy-entra-token"
    assert scopes == ["https://cognitiveservices.azure.com/.default"]


def test_the_request_to_anthropic(sent):
    seen = sent("anthropic:m,extra.output_config.effort=low")
    config = seen.body.pop("output_config")
    assert (seen.path, config["effort"]) == ("/v1/messages", "low")
    assert config["format"]["schema"]["properties"]["decision"]["enum"] == ["grant", "deny"]
    assert seen.body == {
        "model": "m",
        "system": "Be brief.",
        "messages": [*HISTORY, {"role": "user", "content": "2+2?"}],
        "temperature": 0,
        "max_tokens": 50,
    }


def test_the_request_to_bedrock(sent):
    arn = "arn:aws:bedrock:us-west-2:1:inference-profile/m:0"
    seen = sent(f"bedrock:{arn},extra.top_k=5,extra.inferenceConfig.topP=0.5")
    assert seen.path.endswith("inference-profile%2Fm%3A0/converse")
    assert "/us-west-2/bedrock/aws4_request" in seen.headers["authorization"]
    assert seen.body["system"] == [{"text": "Be brief."}]
    assert seen.body["messages"][1] == {"role": "assistant", "content": [{"text": "Hello"}]}
    assert seen.body["inferenceConfig"] == {"temperature": 0, "maxTokens": 50, "topP": 0.5}
    assert seen.body["additionalModelRequestFields"] == {"top_k": 5}
    held_to = seen.body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]
    assert json.loads(held_to["schema"]) == SCHEMA


def test_the_request_to_google(sent):
    seen = sent("google:m,extra.top_p=0.5")
    assert seen.path.endswith("/models/m:generateContent")
    assert seen.body["systemInstruction"]["parts"] == [{"text": "Be brief."}]
    assert [turn["role"] for turn in seen.body["contents"]] == ["user", "model", "user"]
    config = seen.body["generationConfig"]
    assert (config["temperature"], config["maxOutputTokens"], config["topP"]) == (0, 50, 0.5)
    assert config["responseJsonSchema"]["properties"] == SCHEMA["properties"]
    assert "extra.top_q" in str(enter("google:m,extra.top_q=1"))


def test_the_request_to_vertex(sent, server, monkeypatch):
    from google.oauth2.credentials import Credentials

    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    monkeypatch.setenv("GOOGLE_VERTEX_BASE_URL", server.url)
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "p")
    monkeypatch.setattr("google.auth.default", lambda _: (Credentials("dummy-token"), None))
    seen = sent("google:m")
    assert "/projects/p/locations/global/publishers/google/models/m:" in seen.path
    assert seen.headers["authorization"] == "Bearer dummy-token"


def test_a_prompt_that_google_blocks_is_a_failed_call(server, failure):
    server.reply({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})
    assert failure("google:m").failure == "rejected"


@pytest.mark.parametrize("kind", ["openai", "ollama", "google"])
def test_a_fixed_seed_does_not_make_repeats_copies(kind, server, ask):
    server.reply(KINDS[kind].reply("4"))
    for sample in (2**63, 2**63 + 1):
        ask(f"{kind}:m,extra.seed=42", sample=sample)
    section = {"google": "generationConfig", "ollama": "options"}.get(kind)
    seeds = {seen.body.get(section, seen.body)["seed"] for seen in server.seen}
    assert len(seeds) == 2
    assert all(0 <= seed < 2**31 for seed in seeds)


@pytest.mark.parametrize(
    ("message", "text", "finish"),
    [
        ({"content": None}, "", "stop"),
        ({"content": None, "refusal": "I can't."}, "I can't.", "refusal"),
        ({"content": "<think>5?</think>\n4"}, "4", "stop"),
        ({"content": "Write <think> tags."}, "Write <think> tags.", "stop"),
        ({"content": [{"type": "thinking"}, {"type": "text", "text": "4"}]}, "4", "stop"),
        (
            {"tool_calls": [{"function": {"name": "add", "arguments": '{"a":2}'}}]},
            '[{"name": "add", "arguments": {"a": 2}}]',
            "stop",
        ),
    ],
)
def test_the_forms_of_a_chat_message(message, text, finish, server, ask):
    server.reply({"choices": [{"message": message}], "usage": {"prompt_tokens": None}})
    reply = ask("openai:m")
    assert (reply.text, reply.finish, reply.input_tokens, reply.cost) == (text, finish, None, None)


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ({"error": {"code": 429, "message": "Busy"}}, "throttled"),
        ({"error": {"code": "insufficient_quota", "message": "No"}}, "fatal"),
        ({"error": "upstream failed"}, "transient"),
        ({"choices": []}, "transient"),
        (chat_reply("Half an ans", "error"), "transient"),
    ],
)
def test_an_error_under_status_200_is_no_answer(body, kind, server, failure):
    server.reply(body)
    assert failure("openai:m").failure == kind


def test_the_token_limit_takes_the_name_that_the_server_asks_for(server, ask):
    message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    server.reply({"error": {"message": message}}, 400)
    server.reply(chat_reply("4"))
    assert ask("openai:m,max_tokens=5").text == "4"
    assert (server.last.body["max_completion_tokens"], "max_tokens" in server.last.body) == (
        5,
        False,
    )


def test_a_schema_with_optional_fields_is_not_sent_as_strict(server, ask):
    server.reply(chat_reply("4"))
    ask("openai:m", schema=SCHEMA | {"required": []})
    assert server.last.body["response_format"]["json_schema"]["strict"] is False


def test_secrets_in_the_address_are_sent_but_not_shown(server, failure):
    server.reply(lambda seen: {"error": f"{seen.path} {seen.headers} p@ss"}, 400)
    url = server.url.replace("://", "://me:p%40ss@")
    error = failure(f"openai:m,base_url={url}/v1?code=opensesame,header.X-Pass=Token letmein")
    assert server.last.path == "/v1/chat/completions?code=opensesame"
    assert server.last.headers["authorization"] == "Basic bWU6cEBzcw=="
    assert not [it for it in ("p@ss", "bWU6cEBzcw", "opensesame", "letmein") if it in str(error)]


def test_a_redirect_is_not_followed(server, failure):
    server.reply({}, 307, {"location": f"{server.url}/elsewhere"})
    assert (failure("azure:m").failure, len(server.seen)) == ("fatal", 1)
