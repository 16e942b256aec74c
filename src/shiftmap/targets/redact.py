"""Keeping keys out of settings and messages, which are stored and shown."""

import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "***"

# A shorter secret may be a placeholder such as "test", so it is hidden only as a whole word.
_DISTINCTIVE = 8
# Matches at the end only: max_tokens and stop_token_ids are not secrets.
_SECRET_NAME = re.compile(
    r"((^|[_-]|api)(key|token)|secret|password|passwd|credentials?|authorization|auth|cookie)$",
    re.IGNORECASE,
)
_VOCABULARY_TOKEN = re.compile(r"(^|_)(stop|start|end|eos|bos|pad|unk|mask|sep)_token$")
_USER_INFO = re.compile(r"(?<=://)[^/\s]+(?=@)")
_QUERY_VALUE = re.compile(r"[?&]([^=&\s]+)=([^&\s]+)")
# Keys that we were never given, known by their form. OpenAI echoes both ends of a wrong key.
_KEY_FORMS = re.compile(
    r"\bsk-[\w*.-]{8,}[\w*]|\bAIza[\w-]{30,}|(?<=Bearer )[\w.~+/=-]{20,}"
    r"|(?<=[?&]key=)[^&\s]+|(?<=[?&]api[_-]key=)[^&\s]+"
)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _VOCABULARY_TOKEN.search(name)


def public(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A copy without the values whose names mark them as secret."""
    return {name: _public_value(name, value) for name, value in settings.items()}


def _public_value(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return public(value)
    if isinstance(value, list):
        return [_public_value(name, member) for member in value]
    return HIDDEN if isinstance(value, str) and is_secret_name(name) else value


def public_url(url: str) -> str:
    return _QUERY_VALUE.sub(
        lambda match: (
            match[0] if match[1] == "api-version" else f"{match[0][0]}{match[1]}={HIDDEN}"
        ),
        _USER_INFO.sub(HIDDEN, url),
    )


def url_secrets(url: str) -> Iterator[str]:
    for user_info in map(unquote, _USER_INFO.findall(url)):
        yield user_info.partition(":")[2] or user_info
        yield b64encode(user_info.encode()).decode()  # as Basic authentication sends it
    yield from (unquote(v) for name, v in _QUERY_VALUE.findall(url) if name != "api-version")


def named_secrets(value: Any, name: str = "") -> Iterator[str]:
    """The values that `public` hides."""
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield from named_secrets(member, key)
    elif isinstance(value, list):
        for member in value:
            yield from named_secrets(member, name)
    elif isinstance(value, str) and is_secret_name(name):
        yield value


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Hide these secrets, those in the environment, and whatever has the form of a key."""
    ambient = (value for value in named_secrets(os.environ) if len(value) >= _DISTINCTIVE)
    known = {secret.strip() for secret in (*secrets, *ambient)} - {""}
    known |= {quote(secret, safe="", errors="replace") for secret in known}
    for secret in sorted(known, key=len, reverse=True):
        if len(secret) >= _DISTINCTIVE:
            text = text.replace(secret, HIDDEN)
        else:
            text = re.sub(rf"(?<![\w.-]){re.escape(secret)}(?![\w-]|\.\w)", HIDDEN, text)
    return _KEY_FORMS.sub(HIDDEN, _USER_INFO.sub(HIDDEN, text))
