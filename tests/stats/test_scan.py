"""The search's test against plain enumeration, and its contrast against statsmodels."""

from itertools import product

import numpy as np
import pytest

from shiftmap.stats.scan import FlipScan, Memberships, contrast_with_rest, find_share_p


@pytest.mark.parametrize("seed", range(3))
def test_p_values_match_every_flip_of_the_clusters(seed):
    rng = np.random.default_rng(seed)
    changes, clusters, marks = (
        rng.normal(-0.3, 1, 30),
        np.arange(30) // 3,
        rng.random((6, 30)) < 0.5,
    )
    against_rest = marks - marks.mean(axis=1, keepdims=True)
    sums = (np.vstack([marks, against_rest]) * -changes).reshape(12, 10, 3).sum(axis=2)
    sums /= np.linalg.norm(sums, axis=1, keepdims=True)
    best = (sums @ np.array(list(product([1, -1], repeat=10))).T).max(axis=0)
    exact = [(best >= observed - 1e-9).mean() for observed in sums[:6].sum(axis=1)]
    scan = FlipScan([Memberships(6, *np.nonzero(marks))], changes, clusters, seed)
    found = scan.find_p(np.zeros(6, dtype=int), scan.statistics[0], 20_000)
    is_fall = scan.statistics[0] > 0
    assert is_fall.any()
    assert found[is_fall] == pytest.approx(np.array(exact)[is_fall], abs=0.015)


def test_a_groups_share_of_the_falls_is_set_against_every_other_draw():
    marks, fell = np.arange(10) < 4, np.isin(np.arange(10), [0, 1, 9])
    # Of the 120 ways to place three falls, 36 put two in the group and 4 put three.
    assert find_share_p(marks, fell, np.ones(10)) == pytest.approx(40 / 120)


@pytest.mark.heavy
def test_the_contrast_is_a_cluster_robust_score_test():
    import statsmodels.api as sm

    rng = np.random.default_rng(0)
    marks, strata, clusters = rng.random(300) < 0.2, rng.integers(3, size=300), np.arange(300) // 2
    changes = rng.normal(size=300) - 2 * marks + strata
    group, residuals = (sm.OLS(y, np.eye(3)[strata]).fit().resid for y in (1.0 * marks, changes))
    scores = np.bincount(clusters, group * residuals)
    found, _ = contrast_with_rest(marks, changes, np.ones(300), clusters, strata)
    assert found == pytest.approx(-scores.sum() / np.linalg.norm(scores))
