"""Reading a target string: `KIND:MODEL,setting=value,setting=value`.

Commas separate settings because model names hold `:`, `/` and `@`, and shells act on `?` and `&`.
No message here repeats a value, since a key may have been pasted in as one.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any
from urllib.parse import parse_qsl

import msgspec
from msgspec import Meta

from shiftmap.core.errors import Error, suggest_name
from shiftmap.core.target import TargetInfo
from shiftmap.targets.redact import HIDDEN, hide_in_url, hide_settings, is_secret_name

_Amount = Annotated[float, Meta(ge=0, le=1e9)]
_Share = Annotated[float, Meta(ge=0, le=1)]
_Count = Annotated[int, Meta(ge=1)]
_Text = Annotated[str, Meta(min_length=1)]


class TargetSettings(msgspec.Struct, frozen=True, omit_defaults=True):
    """What may follow a target's model. `KINDS` says which kind of target takes which."""

    label: _Text | None = None
    temperature: _Amount | None = None
    max_tokens: _Count | None = None
    extra: dict[str, Any] = {}
    input_price: _Amount | None = None  # US dollars for a million tokens
    output_price: _Amount | None = None
    # Providers
    base_url: _Text | None = None
    key_env: Annotated[str, Meta(pattern=r"^[A-Z_][A-Z0-9_]*$")] | None = None
    header: dict[str, Annotated[str, Meta(pattern=r"^[ -~]*\Z")]] = {}
    schema: bool = True
    api_version: _Text | None = None
    region: _Text | None = None
    # Web apps
    body: _Text | None = None
    answer: _Text | None = None
    # Python functions
    ray: _Text | None = None
    actors: _Count | None = None
    cpus: _Amount | None = None
    gpus: _Amount | None = None
    # Simulated models
    accuracy: _Share | None = None
    latency: _Amount | None = None


_EVERY = ("label", "input_price", "output_price")
_SAMPLING = (*_EVERY, "temperature", "max_tokens", "extra")
_PROVIDER = (*_SAMPLING, "base_url", "key_env", "header", "schema")
WEB_KINDS = ("http", "https")
KINDS: Mapping[str, Collection[str]] = {
    "openai": _PROVIDER,
    "azure": (*_PROVIDER, "api_version"),
    "anthropic": _PROVIDER,
    "bedrock": (*_SAMPLING, "base_url", "schema", "region"),
    "google": _PROVIDER,
    "ollama": _PROVIDER,
    **dict.fromkeys(WEB_KINDS, (*_EVERY, "key_env", "header", "body", "answer")),
    "python": (*_SAMPLING, "ray", "actors", "cpus", "gpus"),
    "sim": (*_EVERY, "accuracy", "latency"),
}

# These change no answer, so a run may resume with other values of them.
_INCIDENTAL = (*_EVERY, "key_env", "ray", "actors", "cpus", "gpus")
_NEXT_SETTING = re.compile(r",\s*([A-Za-z_][\w.-]*)\s*=")
_FIXES = {
    "key_env": "give the name of the variable that holds the key, as in key_env=GROQ_API_KEY",
    "extra": "write extra.FIELD=VALUE, as in extra.top_p=0.9",
    "header": "write header.NAME=VALUE, in ASCII",
    "schema": "write schema=false",
}


@dataclass(frozen=True, repr=False)
class TargetSpec:
    """A target string, once it is read and checked."""

    kind: str
    model: str
    settings: TargetSettings
    typed: tuple[str, ...] = ()  # the settings that the string gave, as against defaults

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.model}"

    def describe(self, *, code: str | None = "", **ambient: str | None) -> TargetInfo:
        """Give the target's label, fingerprint and settings, with its secrets hidden.

        `ambient` is what the environment adds to the settings. `code` identifies what else decides
        the answers, such as a function's source; with None there is no fingerprint.
        """
        values = msgspec.to_builtins(self.settings)
        values |= {name: value for name, value in ambient.items() if value}
        shown = hide_settings(values)
        if "ray" in shown:
            shown["ray"] = hide_in_url(shown["ray"])
        if "header" in shown:
            shown["header"] = dict.fromkeys(shown["header"], HIDDEN)
        # From the values before they were hidden, but for keys: a new key changes no answer.
        deciding = {name: value for name, value in values.items() if name not in _INCIDENTAL}
        query = dict(parse_qsl((self.settings.base_url or "").partition("?")[2]))
        deciding["header"] = hide_settings(self.settings.header | query)
        digest = hashlib.sha256(json.dumps([self.name, code, deciding], sort_keys=True).encode())
        in_label = {name: shown[name] for name in self.typed if name not in _INCIDENTAL}
        return TargetInfo(
            name=self.name,
            label=shown.pop("label", None) or ",".join([self.name, *_write_settings(in_label)]),
            settings=shown,
            simulated=self.kind == "sim",
            fingerprint=None if code is None else digest.hexdigest(),
        )


def parse_spec(text: str, defaults: Mapping[str, Any]) -> TargetSpec:
    """Read a target string. Its settings win over the `defaults`."""
    first = _NEXT_SETTING.search(text)
    kind, colon, model = text[: first.start() if first else None].strip().partition(":")
    kind, model = kind.lower(), model.strip()
    if not colon or kind not in KINDS:
        named = re.fullmatch(r"[\w.-]{1,24}", kind)
        raise Error(
            f"cannot tell who serves {repr(kind) if named else 'this target'}",
            fix=f"start the target with one of {', '.join(f'{known}:' for known in KINDS)}",
        )
    if kind in WEB_KINDS:
        # The name is shown, so the login and the query stay behind, in a setting that hides them.
        bare = re.sub(r"^//[^/]*@", "//", re.split("[?#]", model)[0])
        if not re.fullmatch(r"//(\[[^]]+\]|[^/@:\s]+)(:\d+)?(/\S*)?", bare):
            fix = "write a whole URL, such as http://localhost:8000/ask"
            raise Error("cannot read the target's address", fix=fix)
        spec = make_spec(kind, bare, _read_settings(text, first), defaults)
        address = f"{kind}:{model.partition('#')[0]}"
        return replace(spec, settings=msgspec.structs.replace(spec.settings, base_url=address))
    if not model or (kind != "python" and re.search(r"[,=?\s]", model)):
        raise Error(
            f"cannot read the model's name after {kind}:",
            fix=f"write {kind}:MODEL, then any settings, as in {kind}:MODEL,label=new",
        )
    return make_spec(kind, model, _read_settings(text, first), defaults)


def make_spec(
    kind: str, model: str, typed: Mapping[str, Any], defaults: Mapping[str, Any]
) -> TargetSpec:
    """Check the settings that were typed for a target, and fill in the defaults."""
    place = f"{kind}:{model}"
    defaults = {name: value for name, value in defaults.items() if value is not None}
    _refuse_unknown(typed, KINDS[kind], place)
    _refuse_unknown(defaults, TargetSettings.__struct_fields__, place)
    # A default for another kind of target is passed over, since one run may mix kinds.
    values = merge_nested({name: defaults[name] for name in defaults if name in KINDS[kind]}, typed)
    for name, value in values.items():
        try:
            json.dumps(value, allow_nan=False)
            msgspec.convert({name: value}, TargetSettings, strict=False)
        except (TypeError, ValueError, msgspec.ValidationError) as cause:
            fix = _FIXES.get(name, str(cause).partition(" - at ")[0].replace(" | null", ""))
            raise Error(f"cannot use that value of {name}", place=place, fix=fix) from None
    settings = msgspec.convert(values, TargetSettings, strict=False)
    if (settings.input_price is None) != (settings.output_price is None):
        raise Error("one price is not enough", place=place, fix="set input_price and output_price")
    kept = msgspec.to_builtins(settings)
    return TargetSpec(kind, model, settings, tuple(name for name in typed if name in kept))


def merge_nested(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Lay `over` on a copy of `base`, merging nested objects field by field."""
    result = dict(base)
    for name, value in over.items():
        nested = isinstance(value, Mapping) and isinstance(result.get(name), Mapping)
        result[name] = merge_nested(result[name], value) if nested else value
    return result


def _read_settings(text: str, match: re.Match[str] | None) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    while match:
        name, *path = match[1].split(".")
        name = name.replace("-", "_")
        value, match = _read_value(text, match.end(), as_json=name == "extra")
        for field in reversed(path):
            value = {field: value}
        settings = merge_nested(settings, {name: value})
    return settings


def _read_value(text: str, start: int, *, as_json: bool) -> tuple[Any, re.Match[str] | None]:
    """Read the value that starts here, and find the setting after it."""
    following = _NEXT_SETTING.search(text, start)
    plain = text[start : following.start() if following else None].strip()
    if as_json or plain.startswith('"'):
        try:
            value, end = json.JSONDecoder().raw_decode(text, text.index(plain, start))
        except (ValueError, RecursionError):
            if plain.startswith(("{", "[", '"')):
                raise Error(
                    "a setting of the target starts as JSON but is not JSON",
                    fix="quote the whole target, as in 'openai:MODEL,extra.stop=[\"END\"]'",
                ) from None
            return {"True": True, "False": False, "None": None}.get(plain, plain), following
        after = _NEXT_SETTING.search(text, end)
        if not text[end : after.start() if after else None].strip():
            return value, after
    return plain, following


def _refuse_unknown(names: Collection[str], known: Collection[str], place: str) -> None:
    for name in names:
        if name in known:
            continue
        if is_secret_name(name) and "key_env" in known:
            fix = "keep the key in an environment variable, and name that: key_env=VARIABLE"
        else:
            listing = f"use one of {', '.join(known)}"
            if "extra" in known:
                listing += f"; extra.{name}=VALUE passes it on as it is"
            # Strict, or a provider's own field such as "seed" would be taken for "header".
            fix = suggest_name(name, known, listing, cutoff=0.75)
        raise Error(f"there is no setting {name!r} for this target", place=place, fix=fix)


def _write_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Write settings as they would be typed, such as `extra.top_p=0.9`."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _write_settings(value, f"{prefix}{name}.")
        else:
            written = value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
            yield f"{prefix}{name}={written}"
