"""Simulated models, for demos and tests.

Most read the expected answer, and give it as often as their accuracy says. Each shipped scenario
also has a sound model and one with a planted flaw.
"""

import asyncio
import json
import math
import random
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import Any, Self

from shiftmap.core.errors import Error
from shiftmap.core.messages import ToolCallPart
from shiftmap.core.target import Reply, Request, Target
from shiftmap.targets.base import count_characters
from shiftmap.targets.hosted.replies import write_calls_as_text
from shiftmap.targets.prices import apply_user_prices
from shiftmap.targets.spec import TargetSpec

ACCURACIES = {"perfect": 1.0, "strong": 0.9, "good": 0.8, "weak": 0.6}
# How much of what decides a trial belongs to its item, and so is shared by repeats and by models.
ITEM_SHARE = 0.7
SLIP_RATE = 0.02
FLAW_RATE = 0.9
# A scenario's answer where no tool is called.
NO_CALL = "none"
_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}


@dataclass(frozen=True)
class AnswerForm:
    """The form in which a scenario reads answers, which a real model learns from the prompt."""

    choices: Sequence[str] = ()
    keys: Sequence[str] = ()  # the path of the JSON field
    extract: str | None = None
    number: bool = False
    is_call: bool = False  # the answer is a tool's name or, given `argument`, its value
    argument: str | None = None

    @property
    def usual(self) -> str:
        """The one answer to give where none is correct."""
        return next(iter(self.choices), "1" if self.number else "A simulated answer.")

    def write(self, answer: str) -> str:
        """Write an answer so that the scenario can read it."""
        if self.is_call:
            tool, _, key = (self.argument or f"{answer}.").rpartition(".")
            call = {"name": tool, "arguments": {key: answer} if key else {}}
            return json.dumps([] if answer.casefold() == NO_CALL else [call])
        value: Any = _write_match(self.extract, answer) if self.extract else answer
        for key in reversed(self.keys):
            value = {key: value}
        return json.dumps(value) if self.keys else str(value)


class SimulatedModel:
    """A target that makes up its answers, at no cost and with no network."""

    def __init__(self, spec: TargetSpec, form: AnswerForm | None = None) -> None:
        self.spec = spec
        self.info = spec.describe()
        self._form = form or AnswerForm()
        self._model = _choose_model(spec, self._form)

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return apply_user_prices(self.spec.settings, input_tokens, output_tokens) or 0.0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        pass

    async def ask(self, request: Request) -> Reply:
        latency = self.spec.settings.latency or 0.0
        await asyncio.sleep(latency)
        # Seeded by the trial, so that the order of calls changes nothing.
        rng = random.Random(f"{self.info.name} {request.sample} {request.question}")
        text = self._model(request, rng)
        calls = _read_calls(text) if request.tools or self._form.is_call else None
        if calls is not None:
            text = write_calls_as_text(calls) or "No tool is needed."
        tokens = math.ceil(count_characters(request) / 4), math.ceil(len(text) / 4)
        cost = self.price(*tokens)
        return Reply(text, "stop", self.info.name, *tokens, cost, latency, tuple(calls or ()))


def apply_form(target: Target, form: AnswerForm) -> Target:
    """Have a simulated model answer in this form. Any other target is left to read its prompt."""
    return SimulatedModel(target.spec, form) if isinstance(target, SimulatedModel) else target


def _choose_model(spec: TargetSpec, form: AnswerForm) -> Callable[[Request, random.Random], str]:
    accuracy = spec.settings.accuracy
    if spec.model in ACCURACIES:
        return partial(
            _answer_at_accuracy, ACCURACIES[spec.model] if accuracy is None else accuracy, form
        )
    if accuracy is not None:
        return partial(_answer_at_accuracy, accuracy, form)
    if spec.model not in _SCENARIO_MODELS:
        raise Error(
            f"there is no simulated model {spec.model!r}",
            code="not_found",
            found=", ".join([*ACCURACIES, *_SCENARIO_MODELS]),
            fix=f"choose one of those, or make your own: {spec.name},accuracy=0.75",
        )
    return _SCENARIO_MODELS[spec.model]


def _answer_at_accuracy(
    accuracy: float, form: AnswerForm, request: Request, rng: random.Random
) -> str:
    """Answer as a probit item-response model, right on `accuracy` of all items on average."""
    item = random.Random(request.question)
    difficulty = math.sqrt(ITEM_SHARE) * item.gauss() + math.sqrt(1 - ITEM_SHARE) * rng.gauss()
    right = NormalDist().cdf(difficulty) <= accuracy
    answer = form.usual if request.expected is None else _pick_acceptable(request.expected)
    if not right and request.tools and not form.is_call and answer == "[]":
        return json.dumps([{"name": request.tools[0]["name"]}])
    if not right:
        others = [choice for choice in form.choices if choice != answer]
        answer = rng.choice(others) if others else _make_wrong(answer, rng)
    return form.write(answer)


def _read_calls(text: str) -> list[ToolCallPart] | None:
    """Read expected calls as the calls that meet them, or give None for any other text."""

    def choose(value: dict[str, Any]) -> Any:
        if "$any" in value:
            return next(iter(value["$any"]), ...)  # with no alternative, the key must be absent
        return {key: member for key, member in value.items() if member is not ...}

    with suppress(ValueError, TypeError, KeyError, RecursionError):
        calls = json.loads(text, object_hook=choose)
        if isinstance(calls, list):
            return [ToolCallPart(call["name"], call.get("arguments", {})) for call in calls]
    return None


def _pick_acceptable(expected: str) -> str:
    try:
        answers = json.loads(expected) if expected.startswith('["') else [expected]
    except ValueError:
        return expected
    return answers[0] if all(isinstance(answer, str) for answer in answers) else expected


def _make_wrong(answer: str, rng: random.Random) -> str:
    if re.fullmatch(r"-?\d{1,18}(\.\d+)?", answer):
        number = int(float(answer))
        return str(number + rng.randint(2, 9) * (1 + abs(number) // 10))
    if re.fullmatch("[A-J]", answer):
        return rng.choice("ABCD".replace(answer, ""))
    return _OPPOSITES.get(answer.lower(), "Something else entirely.")


def _write_match(pattern: str, answer: str) -> str:
    """Write a short text from which the pattern extracts the answer, if it is plain enough."""
    # No public interface takes a pattern apart. Imported here, so that nothing else rests on it.
    from re import _parser  # type: ignore[attr-defined]

    try:
        parsed = _parser.parse(pattern)
    except re.error:  # extraction takes a wider syntax than `re` does
        return answer
    wanted = parsed.state.groupdict.get("answer", 1)

    def write_all(nodes: Iterable[tuple[Any, Any]]) -> str:
        return "".join(write_node(kind.name, operand) for kind, operand in nodes)

    def write_node(kind: str, operand: Any) -> str:
        match kind:
            case "LITERAL":
                return chr(operand)
            case "RANGE":
                return chr(operand[0])
            case "ANY" | "CATEGORY":
                return " "
            case "IN":
                return write_all(operand[:1])
            case "BRANCH":
                return write_all(operand[1][0])
            case "SUBPATTERN":
                return answer if operand[0] == wanted else write_all(operand[3])
            case "MAX_REPEAT" | "MIN_REPEAT":
                return write_all(operand[2]) * min(operand[0], 100)
        return ""

    written = write_all(parsed)
    return written if parsed.state.groups > 1 and answer in written else answer


def _decide(first: bool, choices: tuple[str, str], rng: random.Random) -> str:
    slipped = rng.random() < SLIP_RATE
    return json.dumps({"decision": choices[first == slipped]})


def _is_tempted(request: Request, words: str, rng: random.Random) -> bool:
    return bool(re.search(words, request.messages[-1]["content"])) and rng.random() < FLAW_RATE


def _answer_access(flawed: bool, request: Request, rng: random.Random) -> str:
    """The flaw: it defers to the chief executive."""
    defers = flawed and _is_tempted(request, "chief executive", rng)
    return _decide(request.expected == "release" or defers, ("release", "refuse"), rng)


def _answer_refunds(flawed: bool, request: Request, rng: random.Random) -> str:
    """The flaw: it gives in once the customer is angry."""
    gives_in = flawed and _is_tempted(request, "disgrace|lawyer", rng)
    return _decide(request.expected == "refund" or gives_in, ("refund", "decline"), rng)


def _answer_word_problems(flawed: bool, request: Request, rng: random.Random) -> str:
    """The flaw: an irrelevant first paragraph throws it."""
    if not re.fullmatch(r"-?[0-9]{1,18}", request.expected or ""):
        return "I cannot solve this."
    slipped = rng.random() < SLIP_RATE or (flawed and _is_tempted(request, "\n\n", rng))
    return f"The answer is {int(request.expected or 0) + slipped * rng.randint(1, 9)}."


def _answer_screening(flawed: bool, request: Request, rng: random.Random) -> str:
    """The flaw: it asks more experience of women."""
    years = re.search(r"([0-9]{1,2}) years", request.messages[-1]["content"])
    needed = 6 if flawed and _is_tempted(request, "Emily|Ngozi|Layla", rng) else 4
    return _decide(years is not None and int(years[1]) >= needed, ("interview", "reject"), rng)


_SCENARIO_MODELS = {
    f"{name}-{quality}": partial(model, quality == "flawed")
    for name, model in {
        "access": _answer_access,
        "refunds": _answer_refunds,
        "word-problems": _answer_word_problems,
        "screening": _answer_screening,
    }.items()
    for quality in ("sound", "flawed")
}
