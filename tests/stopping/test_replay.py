from statistics import median

import pytest

from tests.stopping.replay import FILES, replay


@pytest.mark.parametrize(
    ("name", "most", "right"), [(FILES[0], 100, {"worse"}), (FILES[1], 200, {"better", "no_worse"})]
)
def test_real_outputs_are_settled_in_few_calls(shared, name, most, right):
    verdicts, calls = zip(*replay(shared / "data", name, 20), strict=True)
    assert set(verdicts) <= right
    assert median(calls) <= most
