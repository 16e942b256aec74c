"""Telling from an SDK's exception whether to wait, retry, give up on one call or stop the run."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from shiftmap.core.target import CallError, Failure
from shiftmap.core.text import printable
from shiftmap.targets.redact import redact

# A gateway's error page can be a megabyte, and would be stored once for each failed call.
LONGEST_MESSAGE = 600


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Not "exceeded your current quota": Google says that of limits that pass in a minute.
_NO_QUOTA = _any_of(
    r"insufficient[_ ](quota|balance|credits|funds)",
    r"billing_(hard_limit|not_active)|credit[_ ]balance|spend(ing)?[_ ](limit|cap)|usage_limit",
    r"specified (workspace )?API usage limits|credits are depleted|budget has been exceeded",
    r"(tokens|requests)[ _]?per[ _]?day|\blimit: 0\b(?!\.\d)",
)
_THIS_REQUEST = _any_of(
    r"context[_ ](length|window|limit|size)|too (long|large)|maximum number of tokens",
    r"content[_ ](filter|policy|management)|invalid_prompt|moderation|flagged",
)
_EVERY_REQUEST = _any_of(
    r"api[_ ]key|model_not_found|(invalid|unknown) model|model identifier|on-demand throughput",
    r"model\b.{0,80}(not (found|exist|supported)|deprecated)|not a (valid|chat) model",
    r"(unsupported|unknown|unrecognized)[_ ](parameter|value|request argument|name|field)",
    r"extra inputs|extraneous key|FAILED_PRECONDITION",
    r"does not support (chat|thinking)|model doesn't support|doesn't support the model",
    r"Operation not allowed",
    r"\b(temperature|top_p|top_k|reasoning_effort|budget_tokens)\b",
    r"response_?format|json_?schema|response_?schema|output_?config",
)
_TOKEN_LIMIT = _any_of(
    r"max_?(completion_?|output_?)?tokens( is too large|:)", "maximum tokens you requested exceed"
)
# Known by name, so that no SDK is imported to recognise another's exception.
_UNREACHABLE = _any_of(r"ConnectionRefused|gaierror|ClientConnector|EndpointConn|SSLCertVerif")
_PASSING = _any_of(r"Timeout|Connect|Network|Protocol|Transport|Payload|Unavailable|Overloaded")
_THROTTLED = _any_of("RateLimit|Throttl|TooManyRequests")
_HOPELESS = _any_of(
    "Authenticat|Credential|^RefreshError|TokenRetrieval|SSOToken|ParamValidation|EndpointConfig"
)
_RETRY_DELAY = re.compile(r'"retryDelay": "([\d.]+)s"')


@dataclass
class StatusError(Exception):
    """An error reply, in the shape common to all providers."""

    status: int
    body: Any
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def detail(self) -> str:
        return (
            self.body
            if isinstance(self.body, str)
            else json.dumps(_without_echo(self.body), default=str)
        )

    def __str__(self) -> str:
        return f"HTTP {self.status}: {_message_in(self.body) or self.detail}"


def _without_echo(body: Any) -> Any:
    """Pydantic servers quote the request as "input", and its words say nothing of the fault."""
    if isinstance(body, Mapping):
        return {name: _without_echo(value) for name, value in body.items() if name != "input"}
    return list(map(_without_echo, body)) if isinstance(body, list) else body


def _message_in(body: Any) -> str | None:
    if isinstance(body, list) and body:
        return _message_in(body[0])
    if not isinstance(body, Mapping):
        return body if isinstance(body, str) else None
    parts = (body.get(name) for name in ("error", "message", "Message", "detail"))
    return next(filter(None, map(_message_in, parts)), None)


def causes(error: BaseException) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and not any(link is earlier for earlier in seen):
        seen.append(link)
        yield link
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)


def status_error(error: BaseException) -> StatusError | None:
    """The error reply behind an exception of a provider's SDK or of a common HTTP client."""
    for link in causes(error):
        if isinstance(link, StatusError):
            return link
        response = getattr(link, "response", None)
        if isinstance(response, Mapping) and "ResponseMetadata" in response:  # botocore
            meta = response["ResponseMetadata"]
            status, headers = meta.get("HTTPStatusCode", 500), meta.get("HTTPHeaders", {})
            return StatusError(status, response.get("Error"), headers)
        statuses = [getattr(link, name, None) for name in ("status_code", "code", "status")]
        for status in (*statuses, getattr(response, "status_code", None)):
            if isinstance(status, int) and 300 <= status < 600:
                bodies = (getattr(link, name, None) for name in ("body", "details"))
                body = next((it for it in bodies if it and isinstance(it, dict | list)), str(link))
                headers = getattr(response, "headers", None) or getattr(link, "headers", None)
                return StatusError(status, body, headers or {})
    return None


def _status_failure(status: int, detail: str, any_server: bool) -> Failure:
    if status >= 500:
        return "throttled" if status == 529 else "fatal" if status == 501 else "transient"
    if status in (408, 409, 424, 425, 499):
        return "transient"
    if _NO_QUOTA.search(detail):
        return "fatal"
    if status == 429:
        return "rejected" if "request too large" in detail.lower() else "throttled"
    if status in (400, 403, 413, 422) or (any_server and status not in (401, 402)):
        if _TOKEN_LIMIT.search(detail):
            return "fatal"
        if status == 413 or _THIS_REQUEST.search(detail):
            return "rejected"
        forbidden = status == 403 and not any_server
        return "fatal" if forbidden or _EVERY_REQUEST.search(detail) else "rejected"
    return "fatal"


def retry_after(reply: StatusError) -> float | None:
    """Seconds to wait, from a header (milliseconds, seconds or a date) or from Google's body."""
    headers = {name.lower(): value for name, value in reply.headers.items()}
    delay = _RETRY_DELAY.search(reply.detail)
    for value, unit in (
        (headers.get("retry-after-ms") or headers.get("x-ms-retry-after-ms"), 0.001),
        (headers.get("retry-after"), 1),
        (delay and delay[1], 1),
    ):
        if value and (seconds := _seconds(str(value), unit)) is not None and math.isfinite(seconds):
            return max(seconds, 0.0)
    return None


def _seconds(value: str, unit: float) -> float | None:
    try:
        return float(value) * unit
    except ValueError:
        pass
    try:
        date = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def _has_class(error: BaseException, names: re.Pattern[str]) -> bool:
    return any(names.search(kind.__name__) for link in causes(error) for kind in type(link).__mro__)


def is_unreachable(error: BaseException) -> bool:
    # Over aiohttp, an SDK may raise httpx's ConnectError for a connection that was dropped.
    by_httpx = _has_class(error, _any_of("^ConnectError")) and not _has_class(
        error, _any_of("^ClientError")
    )
    return by_httpx or _has_class(error, _UNREACHABLE)


def call_error(
    error: BaseException,
    secrets: Iterable[str] = (),
    *,
    otherwise: Failure = "rejected",
    any_server: bool = False,
) -> CallError:
    """With `any_server`, a 403 or 404 may be for one item's page, and must not block the rest."""
    failure, wait = otherwise, None
    message = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, CallError):
        message, failure, wait = str(error), error.failure, error.retry_after
    elif reply := status_error(error):
        message, wait = str(reply), retry_after(reply)
        failure = _status_failure(reply.status, reply.detail, any_server)
    elif _has_class(error, _THROTTLED):
        failure = "throttled"
    elif _has_class(error, _HOPELESS):
        failure = "fatal"
    elif _has_class(error, _PASSING) or is_unreachable(error):
        failure = "transient"
    # Redacted before it is cut, or half a key could be left.
    message = " ".join(printable(redact(message, secrets)).split())
    return CallError(
        message[:LONGEST_MESSAGE] + "…" * (len(message) > LONGEST_MESSAGE), failure, wait
    )
