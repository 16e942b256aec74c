"""Telling from an SDK's exception whether to wait, retry, give up on one call or stop the run.

Only the server's own words decide. An error may also repeat the prompt or the model's output,
whose words say nothing of the fault.
"""

import errno
import json
import math
import re
import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

from shiftmap.core.target import CallError, Failure
from shiftmap.core.text import parse_literal, printable
from shiftmap.targets.redact import redact

# A gateway's error page can be a megabyte, and would be stored once for each failed call.
LONGEST_MESSAGE = 600


def _compile_any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE | re.MULTILINE)


# Codes that blame one prompt or one output. They decide, whatever the message goes on to quote.
_THIS_CALL_CODES = _compile_any(
    r"^(context_length_exceeded|string_above_max_length|exceed_context_size_error)$",
    r"^(content_filter|content_policy_violation|invalid_prompt)$",
    r"^(json_validate_failed|tool_use_failed|output_parse_failed)$",
)
DAILY_QUOTA = _compile_any(r"(tokens|requests)[ _]?per\w*[ _]?day")
# Not "exceeded your current quota": Google says that of limits that pass in a minute.
_NO_QUOTA = _compile_any(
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
_THIS_REQUEST = _compile_any(
    r"context[_ ](length|window|limit|size)|too (long|large)|maximum number of tokens",
    r"content[_ ](filter|policy|management)|invalid_prompt|moderation|flagged",
)
_EVERY_REQUEST = _compile_any(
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
_TOKEN_LIMIT = _compile_any(
    r"max_?(completion_?|output_?)?tokens( is too large|:)", "maximum tokens you requested exceed"
)
# Known by name, so that no SDK is imported to recognise another's exception.
_UNREACHABLE = _compile_any(r"ConnectionRefused|gaierror|ClientConnector|EndpointConn")
_PASSING = _compile_any(
    r"Timeout|Connect|Network|Protocol|Transport|Payload|Unavailable|Overloaded"
)
_THROTTLED = _compile_any("RateLimit|Throttl|TooManyRequests")
_HOPELESS = _compile_any(
    "Authenticat|Credential|^RefreshError|TokenRetrieval|SSOToken|ParamValidation|EndpointConfig"
)
_RETRY_DELAY = re.compile(r"^([\d.]+)s$", re.MULTILINE)  # Google's retryDelay, in `detail`
# A shorter prompt, such as "model", may be among the server's own words by chance.
_SHORTEST_ECHO = 12

_MESSAGE_FIELDS = ("error", "message", "Message", "detail")
# Any other field, such as Groq's `failed_generation` or Pydantic's `input`, may be a quotation.
_OWN_FIELDS = {
    *_MESSAGE_FIELDS,
    *("code", "Code", "error_code", "type", "status", "reason", "param", "errors", "title"),
    *("msg", "loc"),  # Pydantic
    *("details", "violations", "quotaId", "retryDelay"),  # Google
    *("metadata", "raw"),  # OpenRouter, around the provider's own error
}
# Servers say what is wrong first, and an error page can be a megabyte.
_LONGEST_READ = 20_000
_DOCUMENT_START = re.compile(r"""\[?\{\s*["']""")
_QUOTATION = re.compile(r"""(?<!\w)(["'`])(.{0,2000}?)\1(?!\w)""", re.DOTALL)
_ECHO_START = re.compile(r"failed_generation|input_value=|raw=")


@dataclass
class StatusError(Exception):
    """An error reply, in the shape common to all providers."""

    status: int
    body: Any
    headers: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def detail(self) -> str:
        """The server's own codes and words, one to a line, without anything that it quotes."""
        return "\n".join(_read_own_words(self.body))

    def __str__(self) -> str:
        return (
            f"HTTP {self.status}: {_find_message(self.body) or json.dumps(self.body, default=str)}"
        )


def classify_error(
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
    elif reply := find_status_error(error):
        message, wait = str(reply), _read_retry_after(reply)
        detail = reply.detail
        for prompt in prompts:
            detail = detail.replace(prompt, "") if len(prompt) >= _SHORTEST_ECHO else detail
        failure = _classify_status(reply.status, detail, any_server)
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


def find_status_error(error: BaseException) -> StatusError | None:
    """Find the error reply behind an exception of a provider's SDK or a common HTTP client."""
    for link in walk_causes(error):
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
                readable = (body for body in bodies if body and isinstance(body, dict | list | str))
                headers = getattr(response, "headers", None) or getattr(link, "headers", None)
                return StatusError(status, next(readable, str(link)), headers or {})
    return None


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


def is_unreachable(error: BaseException) -> bool:
    """Tell whether no connection could be made, as against one that was dropped."""
    # Over aiohttp, an SDK may raise httpx's ConnectError for a connection that was dropped.
    by_httpx = _has_class(error, _compile_any("^ConnectError")) and not _has_class(
        error, _compile_any("^ClientError")
    )
    return by_httpx or _has_class(error, _UNREACHABLE)


def walk_causes(error: BaseException) -> Iterator[BaseException]:
    """Yield an exception, and then each that led to it."""
    seen: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and not any(link is earlier for earlier in seen):
        seen.append(link)
        yield link
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)


def _find_wrapped(error: BaseException) -> list[BaseException]:
    """List an exception and all that it wraps. HTTP clients keep the system's as an argument."""
    links = [error]
    for link in links:
        members = link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        for inner in (*walk_causes(link), *link.args, *members):
            if isinstance(inner, BaseException) and not any(inner is known for known in links):
                links.append(inner)
    return links


def _has_class(error: BaseException, names: re.Pattern[str]) -> bool:
    return any(
        names.search(kind.__name__) for link in walk_causes(error) for kind in type(link).__mro__
    )


def _classify_status(status: int, detail: str, any_server: bool) -> Failure:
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


def _read_retry_after(reply: StatusError) -> float | None:
    """Read the wait in seconds from a header (milliseconds, seconds or a date) or Google's body."""
    headers = {name.lower(): value for name, value in reply.headers.items()}
    delay = _RETRY_DELAY.search(reply.detail)
    for value, unit in (
        (headers.get("retry-after-ms") or headers.get("x-ms-retry-after-ms"), 0.001),
        (headers.get("retry-after"), 1),
        (delay and delay[1], 1),
    ):
        if (
            value
            and (seconds := _read_seconds(str(value), unit)) is not None
            and math.isfinite(seconds)
        ):
            return max(seconds, 0.0)
    return None


def _read_seconds(value: str, unit: float) -> float | None:
    with suppress(ValueError):
        return float(value) * unit
    try:
        date = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def _find_message(body: Any) -> str | None:
    """Give the sentence in an error body that is meant for people."""
    if isinstance(body, list) and body:
        return _find_message(body[0])
    if not isinstance(body, Mapping):
        return body if isinstance(body, str) else None
    return next(filter(None, (_find_message(body.get(name)) for name in _MESSAGE_FIELDS)), None)


def _read_own_words(body: Any) -> Iterator[str]:
    """Yield the codes and sentences of an error body, without the phrases that they quote."""
    if isinstance(body, Mapping):
        yield from _read_own_words([value for name, value in body.items() if name in _OWN_FIELDS])
    elif isinstance(body, list | tuple):
        for member in body:
            yield from _read_own_words(member)
    elif isinstance(body, str):
        sentence, document = _split_off_document(body)
        sentence = _ECHO_START.split(sentence[:_LONGEST_READ])[0]
        # One quoted word is the name of a field or a model.
        yield _QUOTATION.sub(lambda quoted: "" if " " in quoted[2] else quoted[0], sentence)
        yield from _read_own_words(document)


def _split_off_document(text: str) -> tuple[str, Any]:
    """Part a message from the error that a gateway wrote into it, as JSON or as Python does."""
    if start := _DOCUMENT_START.search(text):
        sentence, rest = text[: start.start()], text[start.start() :]
        with suppress(ValueError, RecursionError):
            return sentence, json.JSONDecoder().raw_decode(rest)[0]
        if not isinstance(document := parse_literal(rest[:_LONGEST_READ]), str):
            return sentence, document
    return text, None
