"""Simulated models: they read the expected answer and give it as often as their accuracy says."""

import asyncio
import json
import math
import random
import re
from collections.abc import Callable
from functools import partial
from statistics import NormalDist
from typing import Self

from shiftmap.core.errors import Error
from shiftmap.core.target import Reply, Request, Target
from shiftmap.targets.prices import own_price
from shiftmap.targets.replies import chat_messages
from shiftmap.targets.simulated.form import Form
from shiftmap.targets.spec import Spec

Model = Callable[[Request, random.Random], str]

ACCURACIES = {"perfect": 1.0, "strong": 0.9, "good": 0.8, "weak": 0.6}
# How much of what decides a trial belongs to its item, and so is shared by repeats and by models.
ITEM_SHARE = 0.7
_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}


def _answer(accuracy: float, form: Form, request: Request, rng: random.Random) -> str:
    """A probit item-response model, which is right on `accuracy` of all items on average."""
    item = random.Random(request.messages[-1]["content"])
    difficulty = math.sqrt(ITEM_SHARE) * item.gauss() + math.sqrt(1 - ITEM_SHARE) * rng.gauss()
    right = NormalDist().cdf(difficulty) <= accuracy
    answer = form.usual if request.expected is None else _first_acceptable(request.expected)
    if not right:
        others = [choice for choice in form.choices if choice != answer]
        answer = rng.choice(others) if others else _wrong(answer, rng)
    return form.written(answer)


def _first_acceptable(expected: str) -> str:
    try:
        answers = json.loads(expected) if expected.startswith('["') else [expected]
    except ValueError:
        return expected
    return answers[0] if all(isinstance(answer, str) for answer in answers) else expected


def _wrong(answer: str, rng: random.Random) -> str:
    if re.fullmatch(r"-?\d{1,18}(\.\d+)?", answer):
        number = int(float(answer))
        return str(number + rng.randint(2, 9) * (1 + abs(number) // 10))
    if re.fullmatch("[A-J]", answer):
        return rng.choice("ABCD".replace(answer, ""))
    return _OPPOSITES.get(answer.lower(), "Something else entirely.")


def _model(spec: Spec, form: Form) -> Model:
    accuracy = spec.settings.accuracy
    if spec.model in ACCURACIES:
        return partial(_answer, ACCURACIES[spec.model] if accuracy is None else accuracy, form)
    if accuracy is not None:
        return partial(_answer, accuracy, form)
    from shiftmap.targets.simulated.scenarios import MODELS

    if spec.model not in MODELS:
        raise Error(
            f"there is no simulated model {spec.model!r}",
            code="not_found",
            found=", ".join([*ACCURACIES, *MODELS]),
            fix=f"choose one of those, or make your own: {spec.name},accuracy=0.75",
        )
    return MODELS[spec.model]


class Simulated:
    def __init__(self, spec: Spec, form: Form | None = None) -> None:
        self.spec = spec
        self.info = spec.describe()
        self._settings = spec.settings
        self._model = _model(spec, form or Form())

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return own_price(self._settings, input_tokens, output_tokens) or 0.0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        pass

    async def ask(self, request: Request) -> Reply:
        latency = self._settings.latency or 0.0
        await asyncio.sleep(latency)
        # Seeded by the trial, so that the order of calls changes nothing.
        rng = random.Random(f"{self.info.name} {request.sample} {request.messages[-1]['content']}")
        text = self._model(request, rng)
        sent = sum(len(turn["content"]) for turn in chat_messages(request))
        tokens = math.ceil(sent / 4), math.ceil(len(text) / 4)
        return Reply(text, "stop", self.info.name, *tokens, self.price(*tokens), latency)


def in_form(target: Target, form: Form) -> Target:
    """A simulated model that answers in this form. Any other target is left to read its prompt."""
    return Simulated(target.spec, form) if isinstance(target, Simulated) else target
