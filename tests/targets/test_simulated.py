import asyncio

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from shiftmap.core.target import Request
from shiftmap.targets.resolve import resolve_target
from shiftmap.targets.simulation import ITEM_SHARE

ITEMS = 2000


def rights(name, repeat=0):
    async def ask_all():
        async with resolve_target(name) as target:
            for item in range(ITEMS):
                turns = ({"role": "user", "content": f"Say {item}"},)
                request = Request(turns, sample=item + repeat * ITEMS, expected=str(item))
                yield (await target.ask(request)).text == str(item)

    async def gather():
        return np.array([right async for right in ask_all()])

    return asyncio.run(gather())


@pytest.mark.parametrize(
    ("name", "accuracy"),
    [("sim:perfect", 1), ("sim:strong", 0.9), ("sim:weak", 0.6), ("sim:mine,accuracy=0", 0)],
)
def test_accuracy_is_as_stated(name, accuracy):
    assert resolve_target(name).info.simulated
    assert abs(rights(name).mean() - accuracy) <= 3 * np.sqrt(accuracy * (1 - accuracy) / ITEMS)


def test_repeats_share_only_the_difficulty_of_their_item():
    model = multivariate_normal(cov=[[1, ITEM_SHARE], [ITEM_SHARE, 1]], seed=0)
    both = rights("sim:weak", 0) & rights("sim:weak", 1)
    assert both.mean() == pytest.approx(model.cdf([norm.ppf(0.6)] * 2), abs=0.035)


def test_a_list_of_acceptable_answers_gives_its_first(ask):
    assert ask("sim:perfect", expected='["Paris", "paris"]').text == "Paris"
