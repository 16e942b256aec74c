"""Keeping keys out of settings and messages, which are stored and shown."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "***"

# A shorter secret may be a placeholder such as "test", so it is hidden only as a whole word.
_DISTINCTIVE = 8
# From this length, no secret turns up in an answer by chance.
_UNMISTAKABLE = 20
# These match a name in snake_case. Most match only at its end: max_tokens, stop_token_ids and
# key_env are not secrets.
_SECRET_NAME = re.compile(
    r"(token|auth|authorization|authentication|credentials?|cookies?|bearer|jwt|_signature"
    r"|connection_?string|(^|_)(key|pass|pwd|pw|creds?|sig|dsn|pat))(_?(value|header|v?\d+))?$"
    r"|secret(?!ar)|pass_?(word|wd|phrase|code)"
    r"|(api|access|auth|private|subscription|licen[cs]e|client|app|master|session)_?key"
    r"|(api|access|auth|bearer|refresh|session)_?token"
)
_HARMLESS_NAME = re.compile(
    r"(^|_)(stop|start|end|eos|bos|pad|unk|mask|sep|max|min)_?token$"
    r"|(^|_)(sort|cache|input|output|answer|result|label|text|field)_key$"
)
_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")
_LETTERS_AND_DIGITS = re.compile(r"(?=.*[A-Za-z])(?=.*\d)\S{6,}")
_USER_INFO = re.compile(r"(?<=://)[^/\s]+(?=@)")
_QUERY_VALUE = re.compile(r"[?&]([^=&\s]+)=([^&\s]+)")
# Keys that we were never given, known by their form. OpenAI echoes both ends of a wrong key.
_KEY_FORMS = re.compile(
    r"\bsk-[\w*.-]{8,}[\w*]|\bAIza[\w-]{30,}|(?<=Bearer )[\w.~+/=-]{20,}"
    r"|(?<=[?&]key=)[^&\s]+|(?<=[?&]api[_-]key=)[^&\s]+"
)


def is_secret_name(name: str) -> bool:
    """Tell whether a name marks its value as secret, be it accessToken or X-ACCESS-TOKEN."""
    words = _WORD_BREAK.sub("_", name).lower().strip("_")
    return bool(_SECRET_NAME.search(words)) and not _HARMLESS_NAME.search(words)


def hide_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Copy settings without the values that their names or their form mark as secret."""
    shown: dict[str, Any] = _replace_secrets(settings, lambda _: HIDDEN)
    return shown


def find_named_secrets(value: Any) -> list[str]:
    """List the values that `hide_settings` hides."""
    secrets: list[str] = []

    def collect(secret: str) -> str:
        secrets.extend(split_header(secret))
        return secret

    _replace_secrets(value, collect)
    return secrets


def _replace_secrets(value: Any, replace: Callable[[str], str], is_secret: bool = False) -> Any:
    """Copy a value with its secrets replaced. All that lies under a secret name is secret."""
    if isinstance(value, Mapping):
        if value.get("type") in _JSON_TYPES and "value" not in value:
            is_secret = False  # a schema describes a field such as "password", and holds none
        # As in {"name": "Authorization", "value": ...}
        names_secret = is_secret_name(str(value.get("name", "")))
        return {
            name: _replace_secrets(
                member,
                replace,
                is_secret or is_secret_name(str(name)) or (names_secret and name == "value"),
            )
            for name, member in value.items()
        }
    if isinstance(value, list | tuple):
        return [_replace_secrets(member, replace, is_secret) for member in value]
    if is_secret and isinstance(value, str | int) and not isinstance(value, bool):
        return replace(str(value))
    if isinstance(value, str):
        value = _QUERY_VALUE.sub(
            lambda pair: (
                pair[0].removesuffix(pair[2]) + replace(pair[2])
                if is_secret_name(pair[1])
                else pair[0]
            ),
            value,
        )
        value = _USER_INFO.sub(lambda login: replace(login[0].split(":", 1)[-1]), value)
        # A shorter match may be a name, such as sk-learn-baseline.
        value = _KEY_FORMS.sub(
            lambda key: replace(key[0]) if len(key[0]) >= _UNMISTAKABLE else key[0], value
        )
    return value


def split_header(value: str) -> list[str]:
    """List a header's value and the parts that may be repeated alone: a token, or each cookie."""
    cookies = re.findall(r"(?:^|; *)[\w.-]+=([^;=][^;]*)", value)
    after_scheme = re.findall(r"^[\w-]+ (\S+)$", value)
    return [value, *after_scheme, *cookies]


def hide_in_url(url: str) -> str:
    """Hide a URL's login and the values in its query."""
    return _QUERY_VALUE.sub(
        lambda match: (
            match[0] if match[1] == "api-version" else f"{match[0][0]}{match[1]}={HIDDEN}"
        ),
        _USER_INFO.sub(HIDDEN, url),
    )


def find_url_secrets(url: str) -> Iterator[str]:
    """Find the values that `hide_in_url` hides, as a server may repeat them."""
    for user_info in map(unquote, _USER_INFO.findall(url)):
        yield user_info.partition(":")[2] or user_info
        yield b64encode(user_info.encode()).decode()  # as Basic authentication sends it
    yield from (unquote(v) for name, v in _QUERY_VALUE.findall(url) if name != "api-version")


def list_ambient_secrets() -> list[str]:
    """List the values of the environment's variables that are named as secrets."""
    return [
        value
        for name, value in os.environ.items()
        # PWD is the shell's working directory.
        if len(value) >= _DISTINCTIVE and name != "PWD" and is_secret_name(name)
    ]


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Hide these secrets, those in the environment, and whatever has the form of a key."""
    text = _hide(text, [*secrets, *list_ambient_secrets()])
    return _KEY_FORMS.sub(HIDDEN, _USER_INFO.sub(HIDDEN, text))


def hide_in_answer(text: str, named: Iterable[str], possible: Iterable[str] = ()) -> str:
    """Hide the secrets that an answer repeats, but no ordinary word, which would change its score.

    `named` were given as secrets. `possible` may be, or may be a team's name or a placeholder key.
    """
    secrets = [secret for secret in named if _is_distinctive(secret, _DISTINCTIVE)]
    secrets += [secret for secret in possible if _is_distinctive(secret, _UNMISTAKABLE)]
    return _hide(text, secrets)


def _is_distinctive(secret: str, length: int) -> bool:
    return len(secret) >= length or bool(_LETTERS_AND_DIGITS.fullmatch(secret))


def _hide(text: str, secrets: Iterable[str]) -> str:
    spellings = {form for secret in secrets for form in _list_spellings(secret.strip()) if form}
    for secret in sorted(spellings, key=len, reverse=True):
        if len(secret) >= _DISTINCTIVE:
            text = text.replace(secret, HIDDEN)
        elif secret in text:
            text = re.sub(rf"(?<![\w.-]){re.escape(secret)}(?![\w-]|\.\w)", HIDDEN, text)
    return text


def _list_spellings(secret: str) -> tuple[str, ...]:
    """List a secret as it is, and as a URL or a JSON string holds it."""
    in_json = json.dumps(secret)[1:-1]
    return secret, quote(secret, safe="", errors="replace"), in_json, in_json.replace("/", "\\/")
