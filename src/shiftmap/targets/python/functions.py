"""A Python function as a model: the user's text in, and text or a conversation out."""

import asyncio
import inspect
import json
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from inspect import Parameter
from typing import Any

from shiftmap.core.errors import Error
from shiftmap.core.target import CallError, Failure, Reply, Request, TargetInfo, TargetInputs
from shiftmap.targets.agents import read_agent_reply
from shiftmap.targets.base import (
    Reentrant,
    derive_seed,
    list_messages,
    list_tools,
    mend_surrogates,
    run_in_thread,
)
from shiftmap.targets.failures import classify_error
from shiftmap.targets.prices import apply_user_prices
from shiftmap.targets.python.dependencies import digest_code, digest_function, read_local_code
from shiftmap.targets.python.loading import load_function, split_reference
from shiftmap.targets.redact import find_named_secrets, hide_in_answer, redact
from shiftmap.targets.spec import TargetSpec

_SAMPLING = ("temperature", "max_tokens")
_BY_NAME = ("system", "messages", "tools", "schema", "seed", *_SAMPLING)


class FunctionCaller:
    """Hands a function the parts of a request that its parameters name, and reads its result."""

    def __init__(self, function: Callable[..., Any], spec: TargetSpec) -> None:
        self.function = function
        self.settings = spec.settings
        self._secrets = find_named_secrets(spec.settings.extra)
        try:
            signature = inspect.signature(function)
        except ValueError:  # some built-ins have none
            signature = inspect.signature(lambda text: text)
        self._parameters = signature.parameters
        kinds = {name: parameter.kind for name, parameter in self._parameters.items()}
        # `**kwargs` gets only settings: it is often passed on to something that takes no more.
        open_ended = {name for name, kind in kinds.items() if kind is Parameter.VAR_KEYWORD}
        named = {*self._parameters, *(_SAMPLING if open_ended else ())}
        self.takes = frozenset(named.intersection(_BY_NAME))
        fixed = function.keywords if isinstance(function, partial) else {}
        taken = {*_BY_NAME, *self.settings.extra, *open_ended, *fixed}
        others = [self._parameters[name] for name in kinds if name not in taken]
        self._text = next(iter(others), None)
        # In `ask(messages, model="x")`, the text has already gone to `messages`.
        if self._text and "messages" in self.takes and not self._wants_text(self._text):
            self._text = None
        self.inputs = TargetInputs(
            parts=self.takes,
            others={
                other.name: other.default is other.empty
                for other in others
                if other.kind is not other.VAR_POSITIONAL or other is self._text
            },
            how_to_take="give the function a `{}` parameter",
            text=self._text.name if self._text else None,
        )
        self._check(signature, spec)

    def _wants_text(self, parameter: Parameter) -> bool:
        required = parameter.default is parameter.empty
        return self._is_first(parameter) or (
            required and parameter.kind is not parameter.VAR_POSITIONAL
        )

    def _is_first(self, parameter: Parameter) -> bool:
        return parameter.name == next(iter(self._parameters))

    def _check(self, signature: inspect.Signature, spec: TargetSpec) -> None:
        try:
            if self._text is None and "messages" not in self.takes:
                raise TypeError("it has no parameter for the user's text")
            for name in set(_SAMPLING).intersection(spec.typed) - self.takes:
                raise TypeError(f"it has no parameter {name!r}")
            blank = dict.fromkeys(self.inputs.others, "")
            call = self.bind(Request(({"role": "user", "content": ""},), columns=blank))
            signature.bind(*call.args, **call.keywords)
        except TypeError as cause:
            raise Error(
                f"cannot call the function: {cause}",
                place=spec.name,
                found=f"({', '.join(self._parameters)})",
                fix="take the text first, and give each setting a parameter of the same name",
            ) from None

    def bind(self, request: Request) -> "partial[Any]":
        """Give the function with this request's arguments, ready to be called."""
        offered = {
            "system": request.system,
            "messages": list_messages(request, with_system="system" not in self.takes),
            "tools": list_tools(request),
            "schema": request.schema,
            "temperature": self.settings.temperature,
            "max_tokens": self.settings.max_tokens,
        }
        keywords = {
            name: value
            for name, value in offered.items()
            if name in self.takes and (value is not None or self._is_required(name))
        } | self.settings.extra
        if isinstance(seed := keywords.get("seed", 0 if "seed" in self.takes else None), int):
            keywords["seed"] = derive_seed(request, seed)
        columns = request.columns
        if columns is None:
            columns = {self._text.name: request.question} if self._text else {}
        positional = []
        for name, parameter in self._parameters.items():
            if name not in columns or (columns[name] is None and not self._is_required(name)):
                continue
            is_leading = self._is_first(parameter) and parameter.kind is not Parameter.KEYWORD_ONLY
            if is_leading or parameter.kind is Parameter.POSITIONAL_ONLY:
                positional.append(columns[name])
            else:
                keywords[name] = columns[name]
        return partial(self.function, *positional, **keywords)

    def _is_required(self, name: str) -> bool:
        return name in self._parameters and self._parameters[name].default is Parameter.empty

    def read(self, result: object, request: Request) -> Reply:
        """Turn what the function returned into a reply, or raise `CallError`."""
        if not isinstance(result, Reply):
            result = read_agent_reply(result, request) or result
        if isinstance(result, str):
            return Reply(self._make_storable(str.__str__(result)))
        if isinstance(result, Reply):
            if result.cost is None and None not in (result.input_tokens, result.output_tokens):
                tokens = result.input_tokens or 0, result.output_tokens or 0
                result = replace(result, cost=apply_user_prices(self.settings, *tokens))
            return result.rewrite(self._make_storable)
        if result is None:
            raise CallError("the function returned None", "rejected")
        try:
            return Reply(self._make_storable(json.dumps(result, ensure_ascii=False)))
        except (TypeError, ValueError):
            kind = type(result).__name__
            message = f"the function returned a {kind}; return its text or its messages"
            raise CallError(message, "fatal") from None

    def _make_storable(self, text: str) -> str:
        return mend_surrogates(hide_in_answer(text, self._secrets))

    def explain(self, cause: BaseException) -> CallError:
        """Turn what the function raised into a failure that is safe to store."""
        # A missing package or a call to exit() will not go better on the next item.
        hopeless = isinstance(cause, ImportError | SystemExit)
        otherwise: Failure = "fatal" if hopeless else "rejected"
        return classify_error(cause, self._secrets, otherwise=otherwise, any_server=True)


class PythonTarget(Reentrant):
    """A function as a target, wherever it runs. Its file is not run until it is entered."""

    def __init__(self, spec: TargetSpec, function: Callable[..., Any] | None = None) -> None:
        self.spec = spec
        self.function = function
        self.inputs: TargetInputs | None = None  # known once it is entered
        self.entry = split_reference(spec.model)[0] if function is None else None
        self.files = read_local_code(self.entry) if self.entry else {}
        self.info = spec.describe(code=digest_code(self.files) if self.entry else None)

    def describe_by_code(self) -> TargetInfo:
        """Identify a file's function by all that it can reach, however its path was typed."""
        if self.entry is None:
            return self.info
        file, function = split_reference(self.spec.model)
        spec = replace(self.spec, model=f"{file.name}:{function}")
        return spec.describe(code=digest_function(self.spec.model))

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return apply_user_prices(self.spec.settings, input_tokens, output_tokens)


def load_target_function(reference: str) -> Callable[..., Any]:
    """Load `FILE.py:FUNCTION`, with no secret in the error if that fails."""
    try:
        return load_function(reference)
    except Error as error:
        failure = Error(redact(error.message), place=error.place, found=error.found, fix=error.fix)
    except SystemExit:
        failure = Error(
            "importing it ended the program",
            place=reference,
            fix='put what runs it as a script under `if __name__ == "__main__":`',
        )
    raise failure


class LocalFunction(PythonTarget):
    """A function that runs in this process: on the event loop if async, or else in a thread."""

    async def open(self, resources: AsyncExitStack) -> None:
        function = load_target_function(self.spec.model) if self.function is None else self.function
        self._caller = FunctionCaller(function, self.spec)
        self.inputs = self._caller.inputs
        self._is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        # By the identity of the request, which is kept so that no other can take it.
        self._unfinished: dict[int, tuple[Request, asyncio.Task[Reply]]] = {}
        resources.callback(self._abandon_unfinished)

    async def ask(self, request: Request) -> Reply:
        if self._is_async:
            return await self._call(request)
        # A thread cannot be stopped. So after a time-out, the next attempt waits for the same call,
        # since another would run an agent's tools twice, and be paid for twice.
        earlier = self._unfinished.pop(id(request), None)
        task = earlier[1] if earlier else asyncio.create_task(self._call_timed(request))
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            self._unfinished[id(request)] = request, task
            raise

    def _abandon_unfinished(self) -> None:
        for _, task in self._unfinished.values():
            task.cancel()

    async def _call_timed(self, request: Request) -> Reply:
        start = time.perf_counter()
        reply = await self._call(request)
        seconds = time.perf_counter() - start
        return replace(reply, latency=seconds) if reply.latency is None else reply

    async def _call(self, request: Request) -> Reply:
        try:
            call = self._caller.bind(request)
            if self._is_async:
                await asyncio.sleep(0)  # one that never waits would keep Ctrl-C from being heard
            result = call() if self._is_async else await run_in_thread(call)
            return self._caller.read(
                await result if inspect.isawaitable(result) else result, request
            )
        except (Exception, SystemExit, asyncio.CancelledError) as cause:
            task = asyncio.current_task()
            if task and task.cancelling() and isinstance(cause, asyncio.CancelledError):
                raise  # the runner's doing, not that of a task inside the function
            failure = self._caller.explain(cause)
        raise failure
