"""The user's own app as a target: JSON is posted to its address, and its reply is the answer."""

import json
import re
from contextlib import AsyncExitStack
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import polars as pl

from shiftmap.answers.documents import read_field
from shiftmap.core.errors import Error
from shiftmap.core.target import CallError, Request, TargetInfo, TargetInputs
from shiftmap.core.text import decode
from shiftmap.targets.agents import read_agent_reply
from shiftmap.targets.base import derive_seed, list_messages, list_tools, parse_if_json
from shiftmap.targets.failures import StatusError
from shiftmap.targets.hosted.provider import CONNECT_SECONDS, Provider
from shiftmap.targets.hosted.replies import ProviderReply, ReplyContent
from shiftmap.targets.prices import TokenCounts, apply_user_prices
from shiftmap.targets.redact import find_named_secrets
from shiftmap.targets.spec import TargetSpec

_USUAL_BODY = '{"input": "{input}"}'
_PARTS = frozenset({"system", "messages", "tools", "schema", "seed"})
_NAME = re.compile(r"\{([^\W\d]\w*)\}")
_STRING_OR_NAME = re.compile(rf'"(?:\\.|[^"\\])*"|{_NAME.pattern}')
# As promptfoo and Jinja write a variable. Sent as it is, it would waste the whole run.
_DOUBLE_BRACED = re.compile(r"\{\{\s*(\w+)\s*\}\}")


class BodyTemplate:
    """JSON text whose `{names}` are filled as JSON values, so that no cell can alter its shape."""

    def __init__(self, file: str | None) -> None:
        try:
            self.text = decode(Path(file).expanduser().read_bytes(), file) if file else _USUAL_BODY
        except OSError as cause:
            problem = f"cannot read this file: {cause.strerror}"
            raise Error(problem, code="not_found", place=file, fix="check body=FILE") from None
        if doubled := _DOUBLE_BRACED.search(self.text):
            problem = f"{doubled[0]} names nothing to fill: only single braces do"
            raise Error(problem, code="double_braces", place=file, fix=f"write {{{doubled[1]}}}")
        self.names = dict.fromkeys(_NAME.findall(self.text))
        fix = 'write JSON such as {"question": "{input}"}'
        try:
            self.secrets = find_named_secrets(json.loads(self.fill(dict.fromkeys(self.names))))
        except json.JSONDecodeError as cause:
            problem = f"the body is not JSON: {cause.msg}"
            raise Error(problem, place=f"{file}, line {cause.lineno}", fix=fix) from None
        if not self.names.keys() - {"system", "tools", "schema", "seed"}:
            raise Error("the body is the same for every item", place=file, fix=fix)

    def fill(self, values: dict[str, Any]) -> str:
        """Fill in each name. One in quotation marks is text; a bare cell may be any JSON."""

        def escape(name: re.Match[str]) -> str:
            value = "" if values[name[1]] is None else values[name[1]]
            return json.dumps(value if isinstance(value, str) else json.dumps(value))[1:-1]

        def fill_token(token: re.Match[str]) -> str:
            if name := token[1]:
                is_text = name in ("input", "system") or not isinstance(values[name], str)
                return json.dumps(values[name] if is_text else parse_if_json(values[name]))
            if (whole := _NAME.fullmatch(token[0][1:-1])) and whole[1] in _PARTS:
                return json.dumps(values[whole[1]])
            return _NAME.sub(escape, token[0])

        return _STRING_OR_NAME.sub(fill_token, self.text)


class WebApp(Provider):
    key_variables = url_variables = ()
    tool_names = r"(?s).*"

    def __init__(self, spec: TargetSpec) -> None:
        self.default_url = spec.name
        self.own_hosts = ""
        super().__init__(spec)
        self._body = BodyTemplate(self.settings.body)
        self.secrets += self._body.secrets
        self._named_secrets += self._body.secrets
        if self.settings.answer:
            read_field(pl.Series(["{}"]), self.settings.answer)  # raises for a bad path
        self._has_answered = False
        names = self._body.names
        self.inputs = TargetInputs(
            parts=_PARTS.intersection(names),
            others={name: True for name in names if name not in _PARTS},
            how_to_take="put {{{}}} in its body=FILE",
        )

    @cached_property
    def info(self) -> TargetInfo:
        return self.spec.describe(code=self._body.text, base_url=self.url)

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return apply_user_prices(self.settings, input_tokens, output_tokens)

    async def connect(self, resources: AsyncExitStack) -> None:
        import aiohttp

        key, address = self.read_key(required=False), urlsplit(self.url)
        headers = {"content-type": "application/json"}
        headers |= {"authorization": f"Bearer {key}"} if key else {}
        session = aiohttp.ClientSession(
            headers=headers | {name.lower(): value for name, value in self.headers.items()},
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),  # a session would let one item affect the next
            proxy=None if proxy_bypass(address.netloc) else getproxies().get(address.scheme),
        )
        self._session = await resources.enter_async_context(session)

    async def call(self, request: Request) -> ProviderReply:
        values = {
            "system": request.system,
            "messages": list_messages(request, with_system="system" not in self.inputs.parts),
            "schema": request.schema,
            "seed": derive_seed(request),
            "tools": list_tools(request) or [],
            **(request.columns or dict.fromkeys(self.inputs.others, request.question)),
        }
        query = urlsplit(self.settings.base_url or "").query
        async with self._session.post(
            f"{self.spec.name}?{query}".removesuffix("?"),
            data=self._body.fill(values).encode(),
            allow_redirects=False,  # a redirect would carry the headers elsewhere
        ) as response:
            text = await response.text(errors="replace")
        if response.status >= 300:
            body = parse_if_json(text) or response.reason
            raise StatusError(response.status, body, dict(response.headers))
        if response.content_type == "text/event-stream":
            raise CallError("the reply is a stream (fix: ask for it whole, in body=FILE)", "fatal")
        answer = self._read_answer(text, is_json="json" in response.content_type)
        returned = parse_if_json(answer) if "json" in response.content_type else answer
        if reply := read_agent_reply(returned, request):
            content = ReplyContent(reply.text, reply.parts)
            sent, received = reply.input_tokens, reply.output_tokens
            usage = None if sent is None or received is None else TokenCounts(sent, received)
            return ProviderReply(content, reply.finish, reply.served_model, usage, reply.context)
        return ProviderReply(ReplyContent(answer), "stop", None, None)

    def _read_answer(self, reply: str, *, is_json: bool) -> str:
        if self.settings.answer is None:
            parsed = parse_if_json(reply) if is_json else None
            return parsed if isinstance(parsed, str) else reply
        answer: str | None = read_field(pl.Series([reply]), self.settings.answer)[0]
        if answer is None:
            # Until one reply has had it, the path is likelier wrong than the app unwell.
            message = f"the reply has nothing at answer={self.settings.answer}: {reply}"
            raise CallError(message, "transient" if self._has_answered else "rejected")
        self._has_answered = True
        return answer

    def suggest_fix(self, status: int, detail: str) -> str | None:
        if status in (401, 403):
            if self.key_variable:
                return f"check {self.key_variable}"
            return "send its key with key_env=VARIABLE, or with header.NAME=VALUE"
        if status < 400:
            return "give the address that it redirects to"
        return "check that this address takes a POST" if status in (404, 405) else None

    @property
    def _url_source(self) -> str:
        return "the target"
