"""What all hosted models share: an address, a key, prices, and failures that hold no secret."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self
from urllib.parse import urlsplit

from shiftmap.core.errors import Error
from shiftmap.core.target import CallError, Finish, Reply, Request, TargetInfo
from shiftmap.targets.answers import storable, trial_seed
from shiftmap.targets.failures import call_error, causes, is_unreachable, status_error
from shiftmap.targets.prices import Prices, Usage
from shiftmap.targets.redact import HIDDEN, named_secrets, public_url, url_secrets
from shiftmap.targets.spec import Spec, merged

# Above any run's concurrency. A full pool would queue calls and count the wait as latency.
MAX_CONNECTIONS = 10_000
# The runner times a whole call; this only keeps a silent address from using up that time.
CONNECT_SECONDS = 20.0
# A shorter key may be a placeholder such as "not-needed", which an answer can hold innocently.
_REAL_KEY_LENGTH = 20


class Answer(NamedTuple):
    text: str
    finish: Finish
    served_model: str | None
    usage: Usage | None


class Provider(ABC):
    key_variables: ClassVar[tuple[str, ...]] = ()
    url_variable: ClassVar[str]
    own_hosts: ClassVar[str]  # a pattern for the provider's own servers

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.model = spec.model
        self.settings = spec.settings
        usual = os.environ.get(self.url_variable, "").strip()
        self.url = self.complete_url(self.settings.base_url or usual)
        host = self._origin(self.url)[1]
        self.is_own_host = self.url.startswith("https:") and bool(
            re.fullmatch(self.own_hosts, host)
        )
        # The usual variables belong together. A server named in a setting gets none of their
        # credentials, or comparing two servers would hand one's key to the other.
        self.is_usual_server = self.settings.base_url is None or (
            self._origin(self.url) == self._origin(self.complete_url(usual))
            if usual
            else self.is_own_host or self.url == self.complete_url("")
        )
        self.secrets = [*url_secrets(self.url), *named_secrets(self.settings.extra)]
        for value in self.settings.header.values():
            self.secrets += [value, value.rpartition(" ")[2]]
        self._prices = Prices(self.settings, self.url, self.model)
        self._key: str | None = None
        self._reached = False
        self._users = 0
        self._resources = AsyncExitStack()

    @abstractmethod
    def complete_url(self, given: str) -> str:
        """The address to call, from the one that the user gave, which may be empty."""

    @abstractmethod
    async def connect(self, resources: AsyncExitStack) -> None: ...

    @abstractmethod
    async def call(self, request: Request) -> Answer: ...

    @cached_property
    def info(self) -> TargetInfo:
        return self.spec.describe(base_url=self.url)

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._prices.cost(Usage(input_tokens, output_tokens))

    async def __aenter__(self) -> Self:
        if not self._users:
            async with AsyncExitStack() as resources:
                await self.connect(resources)
                self._resources = resources.pop_all()
            self.price(0, 0)  # loads the price table now, not in the first call's latency
        self._users += 1
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._users -= 1
        if not self._users:
            await self._resources.aclose()

    async def ask(self, request: Request) -> Reply:
        try:
            text, finish, served, usage = await self.call(request)
            self._reached = True
            if self._key and len(self._key) >= _REAL_KEY_LENGTH:
                text = text.replace(self._key, HIDDEN)
            served = storable(served) if isinstance(served, str) and served else None
            if usage is None:
                return Reply(storable(text), finish, served)
            cost = self._prices.cost(usage, served)
            return Reply(storable(text), finish, served, usage.input, usage.output, cost)
        except Exception as cause:
            failure = self.explain(cause)
        raise failure  # outside the handler, so that no traceback shows the SDK's own message

    def explain(self, cause: Exception) -> CallError:
        reply = status_error(cause)
        if reply is None and is_unreachable(cause):
            # A server that has answered may be restarting; one that never has is a wrong address.
            *_, root = causes(cause)
            message = f"cannot reach {public_url(self.url)}: {root}"
            cause = CallError(message, "transient" if self._reached else "fatal")
        self._reached |= reply is not None
        error = call_error(cause, self.secrets, otherwise="transient")
        if error.failure != "fatal":
            return error
        fix = self.fix_for(reply.status, reply.detail) if reply else self.fix_for(None, str(error))
        return CallError(f"{error} (fix: {fix})", "fatal") if fix else error

    def fix_for(self, status: int | None, detail: str) -> str | None:
        if status is None:
            where = "base_url" if self.settings.base_url else self.url_variable
            return f"check that the server is up, and {where}" if "cannot reach" in detail else None
        if status in (401, 403) or re.search(r"api[_ ]key", detail, re.IGNORECASE):
            if self._key is None and not self.is_usual_server:
                return "no key was sent to this server; name its variable with key_env=VARIABLE"
            return f"check {self.settings.key_env or ' or '.join(self.key_variables)}"
        if re.search(r"response_?format|schema|output_?config", detail, re.IGNORECASE):
            return "add ,schema=false to the target if this model cannot be held to a schema"
        if "temperature" in detail:
            return "set no temperature for this model, or one that it takes"
        return "check the model's name and the server's address" if status == 404 else None

    def read_key(self, *, required: bool) -> str | None:
        chosen = self.settings.key_env
        names = (chosen,) if chosen else self.key_variables if self.is_usual_server else ()
        for name in names:
            if key := os.environ.get(name, "").strip():
                if not (key.isascii() and key.isprintable()):
                    raise Error(
                        f"{name} holds a character that no key has",
                        place=self.spec.name,
                        fix="copy the key again, without quotation marks or line breaks",
                    )
                self._key = key
                self.secrets.append(key)
                return key
        if chosen or required:
            raise Error(
                f"there is no key in {' or '.join(names)}" if names else "no key is named for it",
                code="missing_key",
                place=self.spec.name,
                fix=f"export {names[0]}=YOUR_KEY" if names else "add ,key_env=VARIABLE",
            )
        return None

    def schema_for(self, request: Request) -> Mapping[str, Any] | None:
        return request.schema if self.settings.schema else None

    def with_extra(self, fields: Mapping[str, Any], request: Request) -> dict[str, Any]:
        """These fields and the user's own, without those that are None."""
        if extra := self.settings.extra:
            fields = merged(fields, _reseeded(extra, request))
        return {name: value for name, value in fields.items() if value is not None}

    def _origin(self, url: str) -> tuple[str, str, int | None]:
        try:
            parts = urlsplit(url)
            if not url or (parts.scheme in ("http", "https") and parts.hostname):
                return parts.scheme, parts.hostname or "", parts.port
        except ValueError:
            pass
        raise Error(
            f"cannot read the address in {'base_url' if self.settings.base_url else self.url_variable}",
            place=self.spec.name,
            fix="write a whole URL, such as http://localhost:8000/v1",
        )


def _reseeded(extra: Mapping[str, Any], request: Request) -> dict[str, Any]:
    """One seed for every call would make repeats copies of each other."""
    fields = dict(extra)
    for name, value in extra.items():
        if name in ("seed", "random_seed") and isinstance(value, int):
            fields[name] = trial_seed(request, value)
        elif name in ("options", "generationConfig") and isinstance(value, Mapping):
            fields[name] = _reseeded(value, request)
    return fields
