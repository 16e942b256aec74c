"""What all hosted models share: an address, a key, prices, and failures that hold no secret."""

import json
import os
import re
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from shiftmap.core.errors import Error
from shiftmap.core.target import CallError, Reply, Request, TargetInfo
from shiftmap.targets.base import Reentrant, derive_seed, mend_surrogates
from shiftmap.targets.failures import (
    DAILY_QUOTA,
    classify_error,
    find_certificate_error,
    find_status_error,
    is_out_of_files,
    is_unreachable,
    walk_causes,
)
from shiftmap.targets.hosted.replies import ProviderReply, join_parts
from shiftmap.targets.hosted.tool_use import rename_parts, rename_refused_tools
from shiftmap.targets.prices import Prices, TokenCounts
from shiftmap.targets.redact import (
    find_named_secrets,
    find_url_secrets,
    hide_in_answer,
    split_header,
)
from shiftmap.targets.spec import TargetSpec, merge_nested

# Above any run's concurrency. A full pool would queue calls and count the wait as latency.
MOST_CONNECTIONS = 10_000
# The runner times a whole call; this only keeps a silent address from using up that time.
CONNECT_SECONDS = 20.0
# With these, a run would pay for answers that it cannot read, or record what it did not ask.
_NOT_EXTRA = {
    "stream": "leave it out: answers are read whole",
    "n": "use --repeats",
    "candidate_count": "use --repeats",
    "model": "name the model after the colon",
    "messages": "put the messages in the dataset",
}


class Provider(Reentrant, ABC):
    """A hosted model. A subclass names its variables and hosts, and writes `connect` and `call`."""

    key_variables: tuple[str, ...]  # the first that is set wins; the last is the one to suggest
    url_variables: tuple[str, ...]
    default_url: str
    own_hosts: str  # a pattern for the provider's own servers
    reply_fields: tuple[str, ...]  # a reply from this kind of server has one of these, or "error"
    tool_names = r"[\w-]{1,64}"  # a pattern for those that it takes
    certificates_variable = "SSL_CERT_FILE"
    how_to_send_key = "name the key's variable with key_env=VARIABLE"

    def __init__(self, spec: TargetSpec) -> None:
        self.spec = spec
        self.model = spec.model
        self.settings = spec.settings
        for name, reason in _NOT_EXTRA.items():
            if self.settings.extra.get(name) not in (None, False):
                raise Error(f"extra.{name} cannot be set", place=spec.name, fix=reason)
        usual = read_variable(*self.url_variables)
        address = self.settings.base_url or usual
        self.url, origin = self._locate(address or self.default_url)
        self.custom_url = self.url if address else None
        self.is_own_host = origin[0] == "https" and bool(re.fullmatch(self.own_hosts, origin[1]))
        # The usual variables belong together. Another server, named in a setting, gets none of
        # their credentials, or comparing two servers would hand one's key to the other.
        self.is_usual_server = origin == self._locate(usual or self.default_url)[1] or (
            self.is_own_host and not usual
        )
        parts = urlsplit(address)
        self.query = dict(parse_qsl(parts.query))
        self.headers = dict(self.settings.header)
        if user_info := unquote(parts.netloc.rpartition("@")[0]):
            self.headers["Authorization"] = f"Basic {b64encode(user_info.encode()).decode()}"
        headers = {name: split_header(value) for name, value in self.headers.items()}
        # Any header or query value may be a secret. These are known to be, by their names.
        self._named_secrets = [*find_named_secrets([self.settings.extra, headers, self.query])]
        self._named_secrets += [unquote(parts.password or "")]
        self.secrets = [*find_url_secrets(address), *self._named_secrets]
        self.secrets += [piece for pieces in headers.values() for piece in pieces]
        self.key_variable: str | None = None  # the one that the key was read from
        self._prices = Prices(self.settings, self.url, self.model)
        self._reached = False
        self._is_right_address = False

    def complete_url(self, url: str) -> str:
        """Turn an address, as the provider's own tools take it, into the one to call."""
        return url

    @abstractmethod
    async def connect(self, resources: AsyncExitStack) -> None:
        """Read the credentials and make the SDK's client."""

    @abstractmethod
    async def call(self, request: Request) -> ProviderReply:
        """Send one request, with no retry. Whatever this raises goes to `explain`."""

    @cached_property
    def info(self) -> TargetInfo:
        return self.spec.describe(base_url=self.custom_url)

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._prices.find_cost(TokenCounts(input_tokens, output_tokens))

    async def open(self, resources: AsyncExitStack) -> None:
        try:
            await self.connect(resources)
        except Error:
            raise
        except Exception as cause:  # such as an unknown profile, or a sign-in that has expired
            message = str(classify_error(cause, self.secrets))
            fix = "check this provider's credentials and environment variables"
            raise Error(message, code="missing_key", place=self.spec.name, fix=fix) from None
        self.price(0, 0)  # loads the price table now, not in the first call's latency

    async def ask(self, request: Request) -> Reply:
        try:
            sent, old_names = rename_refused_tools(request, self.tool_names)
            (text, parts), finish, served, usage, context = await self.call(sent)
            self._reached = True
            if old_names and parts:
                text, parts = join_parts(rename_parts(parts, old_names))
            served = self._make_storable(served) if isinstance(served, str) and served else None
            reply = Reply(text, finish, parts=parts, context=context).rewrite(self._make_storable)
            reply = replace(reply, served_model=served)
            if usage is None:
                return reply
            cost = self._prices.find_cost(usage, served)
            return replace(reply, input_tokens=usage.input, output_tokens=usage.output, cost=cost)
        except Exception as cause:
            prompts = [request.system, *(turn["content"] for turn in request.messages)]
            failure = self.explain(cause, list(filter(None, prompts)))
        raise failure  # outside the handler, so that no traceback shows the SDK's own message

    def _make_storable(self, text: str) -> str:
        # A gateway's header may hold the model's name, which is no secret.
        secrets = (secret for secret in self.secrets if secret not in self.model)
        return mend_surrogates(hide_in_answer(text, self._named_secrets, secrets))

    def check_address(self, headers: Mapping[str, str], content: bytes) -> None:
        """Stop the run if a successful response is a web page or comes from another API.

        Once the server has replied in the provider's form, an odd reply is a passing fault.
        """
        if self._is_right_address:
            return
        text = content.decode(errors="replace")
        try:
            reply = json.loads(text)
        except ValueError:
            is_foreign = not re.search("json|event-stream", headers.get("content-type", ""))
        else:
            fields = set(reply) if isinstance(reply, dict) else set()
            self._is_right_address = not fields.isdisjoint(self.reply_fields)
            is_foreign = bool(reply) and not self._is_right_address and "error" not in fields
        if is_foreign and text.strip():
            raise CallError(
                f"{self.url} answers, but not as {self.spec.kind}'s API does "
                f"(fix: check the address and its path in {self._url_source}). It sent: {text}",
                "fatal",
            )

    def explain(self, cause: Exception, prompts: Iterable[str] = ()) -> CallError:
        """Turn what a call raised into a failure that names its cause, and a fix if it is fatal."""
        reply, fix = find_status_error(cause), None
        where = f" {self.url}" if self.custom_url or not self.is_own_host else ""
        if reply:
            self._reached = True
            fix = self.suggest_fix(reply.status, reply.detail)
        elif untrusted := find_certificate_error(cause):
            cause = CallError(f"cannot trust the server{where}: {untrusted}", "fatal")
            fix = f"if its certificate is from your own authority, set {self.certificates_variable}"
            fix += " to that authority's PEM file"
        elif is_unreachable(cause) and not is_out_of_files(cause):
            # A server that has answered may be restarting; one that never has is a wrong address.
            *_, root = walk_causes(cause)
            message = f"cannot reach the server{where}: {root}"
            cause = CallError(message, "transient" if self._reached else "fatal")
            fix = f"check that the server is up, and the address in {self._url_source}"
        error = classify_error(cause, self.secrets, otherwise="transient", prompts=prompts)
        if fix and error.failure == "fatal":
            return CallError(f"{error} (fix: {fix})", "fatal")
        return error

    def suggest_fix(self, status: int, detail: str) -> str | None:
        """Say what the user can do about an error reply, if anything is known."""
        if status == 429 and DAILY_QUOTA.search(detail):
            return "the daily quota is used up; raise it, or run the same command when it resets"
        if status in (401, 403) or re.search(r"api[_ ]key", detail, re.IGNORECASE):
            if self.key_variable:
                return f"check {self.key_variable}"
            if not self.is_usual_server:
                return f"no key was sent, as this is not the usual server; {self.how_to_send_key}"
            return f"check your credentials, or set {self.key_variables[-1]}"
        if status in (402, 429):
            return "add credit or raise the quota, then run the same command again"
        if re.search(r"tool|function", detail, re.IGNORECASE) and status in (400, 422):
            return "check that this model takes tools, and these tools' schemas"
        if re.search(r"response_?format|schema|output_?config", detail, re.IGNORECASE):
            return "add ,schema=false to the target if this model cannot be held to a schema"
        if "temperature" in detail:
            return "set no temperature for this model, or one that it takes"
        if status == 404 or status < 400:
            return f"check the model's name, and any address in {self._url_source}"
        return None

    def read_key(self, *, required: bool) -> str | None:
        """Read the key that this server may be sent, and keep it out of all that is stored."""
        chosen = self.settings.key_env
        names = (chosen,) if chosen else self.key_variables if self.is_usual_server else ()
        for name in names:
            if key := read_variable(name):
                if not (key.isascii() and key.isprintable()):
                    raise Error(
                        f"{name} holds a character that no key has",
                        place=self.spec.name,
                        fix="copy the key again, without quotation marks or line breaks",
                    )
                self.key_variable = name
                self.secrets.append(key)
                return key
        if chosen or required:
            raise self.explain_missing_key()
        return None

    def explain_missing_key(self, otherwise: str = "") -> Error:
        name = self.settings.key_env or self.key_variables[-1]
        message, fix = f"{name} is not set", f"export {name}=YOUR_KEY"
        if not (self.settings.key_env or self.is_usual_server):
            message = f"{name} is for the server in {self.url_variables[0]}, not for this one"
            fix = self.how_to_send_key
        return Error(message, code="missing_key", place=self.spec.name, fix=fix + otherwise)

    def choose_schema(self, request: Request) -> Mapping[str, Any] | None:
        return request.schema if self.settings.schema else None

    def add_extra(self, fields: Mapping[str, Any], request: Request) -> dict[str, Any]:
        """Lay the user's `extra` over a request's fields, and drop those that are None."""
        if extra := self.settings.extra:
            fields = merge_nested(fields, _reseed(extra, request))
        return {name: value for name, value in fields.items() if value is not None}

    @property
    def _url_source(self) -> str:
        return "base_url" if self.settings.base_url else self.url_variables[0]

    def _locate(self, address: str) -> tuple[str, tuple[str, str, int | None]]:
        """Give the address without its password and query, and its origin."""
        try:
            bare = re.sub(r"(?<=://)[^/]*@", "", address.partition("?")[0]).rstrip("/")
            url = self.complete_url(bare)
            parts = urlsplit(url)
            readable = not re.search(r"[\s@,]", parts.netloc + parts.path.replace("/@", "/"))
            if readable and parts.scheme in ("http", "https") and parts.hostname:
                return url, (parts.scheme, parts.hostname, parts.port)
        except ValueError:
            pass
        raise Error(
            f"cannot read the address in {self._url_source}",
            place=self.spec.name,
            fix="write a whole URL, such as http://localhost:8000/v1",
        )


def read_variable(*variables: str) -> str:
    """Read the first of these environment variables that is set, or give ''."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), "")


def _reseed(extra: Mapping[str, Any], request: Request) -> dict[str, Any]:
    """Give each trial its own seed: one for every call would make repeats copies of each other."""
    fields = dict(extra)
    for name, value in extra.items():
        if name in ("seed", "random_seed") and isinstance(value, int):
            fields[name] = derive_seed(request, value)
        elif name in ("additionalModelRequestFields", "options") and isinstance(value, Mapping):
            fields[name] = _reseed(value, request)
    return fields
