import itertools

import pytest

import shiftmap
from tests.store.conftest import location, postgres_url, server  # noqa: F401

GOOD = "I am so sorry about your order, we will refund it."
BAD = "Check the tracking page for the status of a delivery."
SORRY = {"type": "contains", "expected": "sorry"}


def replying(*outputs):
    """A model that gives these in turn. An exception is raised."""
    turns = itertools.cycle(outputs)

    async def model(prompt):
        model.calls += 1
        if isinstance(output := next(turns), Exception):
            raise output
        return output

    model.calls = 0
    return model


def mixed(good, bad=0, failed=0):
    return replying(*[GOOD] * good, *[BAD] * bad, *[RuntimeError("down")] * failed)


def evaluate(model, assertions=(SORRY,), prompt="My order is late.", **keywords):
    return shiftmap.evaluate(prompt=prompt, model=model, assertions=assertions, **keywords)


def direction(result):
    return result.uq.baseline_comparison.direction


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
