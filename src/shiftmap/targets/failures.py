"""Telling from an SDK's exception whether to wait, retry, give up on one call or stop the run."""

import errno
import json
import math
import re
import ssl
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

from shiftmap.core.target import CallError, Failure
from shiftmap.core.text import printable
from shiftmap.targets.error_bodies import find_message, read_own_words
from shiftmap.targets.redact import redact

# A gateway's error page can be a megabyte, and would be stored once for each failed call.
LONGEST_MESSAGE = 600


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE | re.MULTILINE)


# Codes that blame one prompt or one output. They decide, whatever the message goes on to quote.
_THIS_CALL_CODES = _any_of(
    r"^(context_length_exceeded|string_above_max_length|exceed_context_size_error)$",
    r"^(content_filter|content_policy_violation|invalid_prompt)$",
    r"^(json_validate_failed|tool_use_failed|output_parse_failed)$",
)
DAILY_QUOTA = _any_of(r"(tokens|requests)[ _]?per\w*[ _]?day")
# Not "exceeded your current quota": Google says that of limits that pass in a minute.
_NO_QUOTA = _any_of(
    r"insufficient[_ ](quota|balance|credits|funds)",
    r"billing_(hard_limit|not_active)|credit[_ ]balance|spend(ing)?[_ ](limit|cap)|usage_limit",
    r"specified (workspace )?API usage limits|credits are depleted|budget has been exceeded",
    r"\blimit: 0\b(?!\.\d)",
)
_SETTING = r"\b(temperature|top_?p|top_?k|reasoning_effort|budget_tokens)\b"
_COMPLAINT = (
    r"\b(must|should|cannot|only|(un)?support|deprecated|invalid|allowed|permitted|range|expected"
    r"|constraint|greater|less than|between|m(ax|in)imum)"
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
    rf"^{_SETTING}(:|$)|{_SETTING}.{{0,60}}{_COMPLAINT}",
    rf"{_COMPLAINT}[^:\n]{{0,60}}(: \W?)?{_SETTING}",
    r"response_?format|json_?schema|response_?schema|output_?config",
)
_TOKEN_LIMIT = _any_of(
    r"max_?(completion_?|output_?)?tokens( is too large|:)", "maximum tokens you requested exceed"
)
# Known by name, so that no SDK is imported to recognise another's exception.
_UNREACHABLE = _any_of(r"ConnectionRefused|gaierror|ClientConnector|EndpointConn")
_PASSING = _any_of(r"Timeout|Connect|Network|Protocol|Transport|Payload|Unavailable|Overloaded")
_THROTTLED = _any_of("RateLimit|Throttl|TooManyRequests")
_HOPELESS = _any_of(
    "Authenticat|Credential|^RefreshError|TokenRetrieval|SSOToken|ParamValidation|EndpointConfig"
)
_RETRY_DELAY = re.compile(r"^([\d.]+)s$", re.MULTILINE)  # Google's retryDelay, in `detail`
# A shorter prompt, such as "model", may be among the server's own words by chance.
_SHORTEST_ECHO = 12


@dataclass
class StatusError(Exception):
    """An error reply, in the shape common to all providers."""

    status: int
    body: Any
    headers: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def detail(self) -> str:
        """The server's own codes and words, one to a line, without anything that it quotes."""
        return "\n".join(read_own_words(self.body))

    def __str__(self) -> str:
        return (
            f"HTTP {self.status}: {find_message(self.body) or json.dumps(self.body, default=str)}"
        )


def causes(error: BaseException) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and not any(link is earlier for earlier in seen):
        seen.append(link)
        yield link
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)


def _find_wrapped(error: BaseException) -> list[BaseException]:
    """List an exception and all that it wraps. HTTP clients keep the system's as an argument."""
    found = [error]
    for link in found:
        members = link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        for inner in (*causes(link), *link.args, *members):
            if isinstance(inner, BaseException) and not any(inner is known for known in found):
                found.append(inner)
    return found


def find_certificate_error(error: BaseException) -> str | None:
    """Say why the server's certificate was not accepted, if that is what went wrong."""
    refusals = [
        link for link in _find_wrapped(error) if isinstance(link, ssl.SSLCertVerificationError)
    ]
    if not refusals:
        return None
    return f"its certificate was refused ({getattr(refusals[-1], 'verify_message', refusals[-1])})"


def is_out_of_files(error: BaseException) -> bool:
    return any(
        isinstance(link, OSError) and link.errno in (errno.EMFILE, errno.ENFILE)
        for link in _find_wrapped(error)
    )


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
                body = next(
                    (one for one in bodies if one and isinstance(one, dict | list | str)), str(link)
                )
                headers = getattr(response, "headers", None) or getattr(link, "headers", None)
                return StatusError(status, body, headers or {})
    return None


def _status_failure(status: int, detail: str, any_server: bool) -> Failure:
    if status >= 500:
        return "throttled" if status == 529 else "fatal" if status == 501 else "transient"
    if status in (408, 409, 424, 425, 499):
        return "transient"
    if status != 429 and _THIS_CALL_CODES.search(detail):
        return "rejected"
    if _NO_QUOTA.search(detail) or DAILY_QUOTA.search(detail):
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
    prompts: Iterable[str] = (),
) -> CallError:
    """Class an exception as a kind of failure, with a message that is safe to store.

    With `any_server`, a 403 or 404 may be for one item's page, and must not block the rest.
    Where the server repeats one of the `prompts`, those words decide nothing.
    """
    failure, wait = otherwise, None
    message = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, CallError):
        message, failure, wait = str(error), error.failure, error.retry_after
    elif reply := status_error(error):
        message, wait = str(reply), retry_after(reply)
        detail = reply.detail
        for prompt in prompts:
            detail = detail.replace(prompt, "") if len(prompt) >= _SHORTEST_ECHO else detail
        failure = _status_failure(reply.status, detail, any_server)
    elif is_out_of_files(error):
        # Each call under way holds a connection, so making fewer at once cures it.
        failure = "throttled"
        message = "too many open files (fix: lower --concurrency, or raise `ulimit -n`)"
    elif untrusted := find_certificate_error(error):
        message = f"cannot trust the server: {untrusted}"
    elif _has_class(error, _THROTTLED):
        failure = "throttled"
    elif _has_class(error, _HOPELESS):
        failure = "fatal"
    elif _has_class(error, _PASSING) or is_unreachable(error):
        failure = "transient"
    # Redacted before it is cut, or half a key could be left.
    message = " ".join(printable(redact(message, secrets)).split())
    return CallError(
        message[:LONGEST_MESSAGE] + "…" * (len(message) > LONGEST_MESSAGE),
        failure,
        wait,
        is_billed=isinstance(error, CallError) and error.is_billed,
    )
