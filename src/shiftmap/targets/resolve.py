"""From what a user gives as a target to something that the runner can ask."""

from collections.abc import Callable, Mapping
from functools import partial
from pkgutil import resolve_name
from typing import Any, cast

from shiftmap.core.errors import Error
from shiftmap.core.run import Notice
from shiftmap.core.target import Target, TargetInputs, TargetLike
from shiftmap.targets.python.functions import LocalFunction
from shiftmap.targets.spec import WEB_KINDS, TargetSpec, make_spec, parse_spec

# By name, so that a run imports only the kinds that it uses.
_CLASSES = {
    "openai": "hosted.openai_chat:OpenAIChat",
    "azure": "hosted.azure:Azure",
    "anthropic": "hosted.anthropic:Anthropic",
    "bedrock": "hosted.bedrock:Bedrock",
    "google": "hosted.google:Google",
    "ollama": "hosted.ollama:Ollama",
    **dict.fromkeys(WEB_KINDS, "hosted.web_app:WebApp"),
    "sim": "simulation:SimulatedModel",
}


def resolve_target(target: TargetLike, settings: Mapping[str, Any] | None = None) -> Target:
    """Make a target from a string or a function. This needs no key, extra or network.

    `settings` are defaults: those in the string win.
    """
    if isinstance(target, str):
        spec = parse_spec(target, settings or {})
        if spec.kind == "python":
            return _make_python_target(spec, None)
        return cast(Target, resolve_name(f"shiftmap.targets.{_CLASSES[spec.kind]}")(spec))
    if all(hasattr(target, name) for name in ("info", "ask", "__aenter__")):
        return cast(Target, target)
    if callable(target):
        named = target.func if isinstance(target, partial) else target
        name = getattr(named, "__name__", type(named).__name__)
        return _make_python_target(make_spec("python", name, {}, settings or {}), target)
    raise Error(
        f"a target cannot be of type {type(target).__name__}",
        fix="give a string such as 'openai:MODEL', or a function from text to text",
    )


def _make_python_target(spec: TargetSpec, function: Callable[..., Any] | None) -> Target:
    if spec.settings.ray:
        from shiftmap.targets.python.cluster import ClusterFunction

        return ClusterFunction(spec, function)
    if (spec.settings.actors, spec.settings.cpus, spec.settings.gpus) != (None, None, None):
        raise Error(
            "actors, cpus and gpus apply only on a Ray cluster",
            place=spec.name,
            fix="add --ray ADDRESS, or --ray local",
        )
    return LocalFunction(spec, function)


def warn_of_unused_parts(
    target: Target, *, system: bool, history: bool, tools: bool = False
) -> list[Notice]:
    """Warn of each part of a run's requests that an entered function or web app does not take."""
    inputs: TargetInputs | None = getattr(target, "inputs", None)
    if inputs is None:
        return []
    takes, settings = inputs.parts, target.info.settings
    parts = [
        ("system", "the system prompt", system and "messages" not in takes),
        ("messages", "the earlier messages", history),
        ("tools", "the tools", tools),
        ("temperature", "the temperature", "temperature" in settings),
        ("max_tokens", "the token limit", "max_tokens" in settings),
    ]
    return [
        Notice(
            f"unused_{name}",
            f"{target.info.label} never sees {part}: {inputs.how_to_take.format(name)}.",
        )
        for name, part, offered in parts
        if offered and name not in takes
    ]
