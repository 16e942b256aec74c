"""A scripted target, and plans to give it."""

import asyncio
import inspect

import polars as pl

from shiftmap.core.options import RunOptions
from shiftmap.core.run import Plan, Provenance
from shiftmap.core.target import CallError, Reply, TargetInfo
from shiftmap.runner.collect import collecting


class Scripted:
    """Echoes its input, unless `script(text)` raises or gives something else."""

    def __init__(self, script=None, *, name="fake:model", fingerprint="1", cost=None):
        self.info = TargetInfo(name, name, fingerprint=fingerprint)
        self.script, self.cost = script, cost
        self.requests = []
        self.in_flight = self.peak = 0

    @property
    def asked(self):
        return [request.messages[-1]["content"] for request in self.requests]

    def price(self, input_tokens, output_tokens):
        return self.cost

    async def __aenter__(self):
        return self

    async def __aexit__(self, *exception):
        pass

    async def ask(self, request):
        self.requests.append(request)
        text = request.messages[-1]["content"]
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            await asyncio.sleep(0)
            result = self.script(text) if self.script else None
            result = await result if inspect.isawaitable(result) else result
        finally:
            self.in_flight -= 1
        return result if isinstance(result, Reply) else Reply(result or text, cost=self.cost)


def failing(texts, failure="rejected", retry_after=None):
    def script(text):
        if texts is None or text in texts:
            raise CallError("it broke", failure, retry_after)

    return script


def plan_of(items, **more):
    names = [f"q{number}" for number in range(items)]
    columns = {"item": names, "variant": "", "repeat": 0, "input": names, "expected": names}
    return Plan(Provenance("", kind="dataset"), pl.DataFrame(columns), **more)


async def collect(plan, targets, store, options, spared=()):
    async with collecting(plan, targets, store, options, spared=spared) as runs:
        return runs


def gather(plan, targets, store, spared=(), **options):
    return asyncio.run(collect(plan, targets, store, RunOptions(progress=False, **options), spared))
