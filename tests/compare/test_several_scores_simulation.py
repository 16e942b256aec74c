"""Ten scores through `compare`: the false alarms, coverage and power in docs/statistics.md."""

import numpy as np
import polars as pl
import pytest

import shiftmap

SCORES, ITEMS = 10, 400
FLIPS = 0.05  # of the items go each way, on every score


def simulate(runs, *, named, directed=True, drop=0.0):
    """Count failed gates and covering intervals. Scores are independent, and the last may drop."""
    rng = np.random.default_rng([named, directed, round(100 * drop)])
    names = ["correct", *(f"{'score' if directed else 'trait'}_{c}x" for c in range(1, SCORES))]
    truth = np.array([0.0] * (SCORES - 1) + [-drop])
    stopped = covered = 0
    for _ in range(runs):
        draws, columns = rng.random((SCORES, ITEMS)), {"id": range(ITEMS)}
        for name, draw, change in zip(names, draws, truth, strict=True):
            down, up = draw < FLIPS - change, draw > 1 - FLIPS
            columns |= {f"{name}_a": 1 - up, f"{name}_b": 1 - down}
        scorer = names if named else ()
        report = shiftmap.compare(
            pl.DataFrame(columns), scorer=scorer, require="verdict!=worse", behaviour=False
        )
        stopped += report.exit_status != 0
        intervals = np.array([score.interval for score in report.scores])
        covered += ((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])).sum()
    return stopped / runs, covered / runs / SCORES


@pytest.mark.heavy
@pytest.mark.parametrize(("named", "directed"), [(True, True), (False, True), (False, False)])
def test_an_unchanged_model_fails_at_most_one_time_in_twenty(named, directed):
    failed, covered = simulate(100, named=named, directed=directed)
    assert failed <= 0.05
    assert covered >= 0.95


@pytest.mark.heavy
@pytest.mark.parametrize("named", [True, False])
def test_a_ten_point_drop_in_one_score_is_found(named):
    assert simulate(30, named=named, drop=0.1)[0] >= 0.85
