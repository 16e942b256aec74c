"""Error rates of the corrected verdict. docs/labels.md quotes what `pytest -s` prints here."""

import lzma
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import shiftmap
from shiftmap.comparison.labels.drawing import draw_items
from shiftmap.comparison.labels.strata import assign_strata
from shiftmap.comparison.paired_scores import PairedScores
from shiftmap.comparison.scale import find_directed_scale
from shiftmap.readers.labels.frame import LABELS
from shiftmap.scorers.selection import with_shared_scores
from shiftmap.stats import gaffke
from shiftmap.stats.stratified import estimate_stratified
from shiftmap.stats.tally import ValueTally
from tests.labels.labelled import draw, labels_of, level_versions, results

pytestmark = pytest.mark.heavy


def estimate_each(draws, clusters=None):
    """Estimate many draws of (known changes, strata) at once, as columns of low, high and sign."""
    changes, strata = (np.concatenate(part) for part in zip(*draws, strict=True))
    samples = np.arange(len(draws)).repeat(changes.size // len(draws))
    clusters = None if clusters is None else np.tile(clusters, len(draws))
    found = estimate_stratified(changes, strata, 0.05, samples, clusters)
    return np.array([(each.low, each.high, each.sign) for each in found]).T


def keep(changes, chosen):
    return np.where(np.isin(np.arange(changes.size), chosen), changes, np.nan)


def label_by_density(rng, strata, changes, count):
    rates = strata.count() * [kind.density for kind in strata.kinds]
    counts = np.maximum(2, np.round(count * rates / rates.sum())).astype(int)
    chosen = [
        rng.permutation(np.flatnonzero(strata.codes == code))[:size]
        for code, size in enumerate(counts)
    ]
    return np.where(strata.codes < 0, 0, keep(changes, np.concatenate(chosen))), strata.codes + 1


def list_pairs(path, people, **options):
    """Give each pair of versions' strata, and people's change for each of its items."""
    policy = shiftmap.Policy(**options)
    runs = with_shared_scores(shiftmap.read(path, policy=policy), policy)
    scale = find_directed_scale(runs, policy)
    for pair in combinations(runs, 2):
        scores = PairedScores.of(pair, scale)
        own = (people.filter(version=run.label) for run in pair)
        a, b = (scores.units["item"].replace_strict(side["id"], side["label"]) for side in own)
        yield assign_strata(scores), (b - a).to_numpy() / (scale.high - scale.low)


def read_table(path):
    return pl.read_csv(lzma.decompress(path.read_bytes()), schema_overrides={"id": pl.String})


@pytest.mark.parametrize("count", [30, 50, 200])
@pytest.mark.parametrize("shares", [(0.3, 0.6, 0.1), (0.8, 0.1, 0.1)])
def test_a_scorer_that_misses_right_answers_of_b_does_not_make_it_worse(count, shares):
    rng, draws = np.random.default_rng(count), []
    for _ in range(1000):
        a, b, scored_b = level_versions(rng, 1500)
        seen = 1 * scored_b - a
        chosen = draw(rng, seen, np.round(np.multiply(shares, count)).astype(int))
        draws.append((keep(1.0 * b - a, chosen), np.where((seen == 0) & ~a, 3, seen + 1)))
    # A stratum that a draw missed goes with the rest of its direction.
    draws = [(x, s if (x[s == 3] >= -1).any() else np.where(s == 3, 1, s)) for x, s in draws]
    _, _, signs = estimate_each(draws)
    print(f"false worse {np.mean(signs < 0):.1%}, false better {np.mean(signs > 0):.1%}")
    assert np.mean(signs < 0) <= 0.025
    assert np.mean(signs > 0) <= 0.025


def test_the_same_holds_through_compare():
    rng, verdicts = np.random.default_rng(0), []
    for counts in [(9, 18, 3), (40, 5, 5), (60, 120, 20), (160, 20, 20)] * 15:
        a, b, scored_b = level_versions(rng, 1500)
        labels = labels_of(a, b, draw(rng, 1 * scored_b - a, counts))
        report = shiftmap.compare(results(a, scored_b), labels=labels)
        assert report.unusable is None
        verdicts.append(report.verdict)
    assert verdicts.count("worse") <= 2


@pytest.mark.parametrize(("hidden", "count"), [(0.16, 30), (0.08, 50), (0.025, 180)])
def test_a_drop_that_the_scorer_cannot_see_stays_in_the_interval(hidden, count):
    rng, draws = np.random.default_rng(1), []
    for _ in range(1000):
        seen = rng.choice([-1, 0, 1], 600, p=[0.1, 0.8, 0.1])
        changes = np.where(seen == 0, -1.0 * (rng.random(600) < hidden), seen)
        draws.append((keep(changes, draw(rng, seen, np.array([1, 4, 1]) * count // 6)), seen + 1))
    low, high, _ = estimate_each(draws)
    assert np.mean((low <= -0.8 * hidden) & (-0.8 * hidden <= high)) >= 0.95


@pytest.mark.parametrize("falls", [0.15, 0.3, 0.5])
@pytest.mark.parametrize("each", [1, 2, 3])
def test_intervals_cover_with_a_few_labels_in_each_of_many_strata(each, falls):
    rng, places = np.random.default_rng(3), np.arange(270)
    draws = [
        (
            np.where(places % 30 < each, np.where(rng.random(270) < falls, -1, 1), np.nan),
            places // 30,
        )
        for _ in range(500)
    ]
    low, high, _ = estimate_each(draws)
    assert np.mean((low <= 1 - 2 * falls) & (1 - 2 * falls <= high)) >= 0.95


@pytest.mark.parametrize("by_cluster", [False, True])
def test_intervals_cover_when_whole_clusters_fall(by_cluster):
    rng, draws, clusters = np.random.default_rng(2), [], np.arange(600) // 15
    for _ in range(500):
        changes = -1.0 * (rng.random(600) < rng.choice([0, 0.8], 40, p=[0.8, 0.2])[clusters])
        seen = np.where(rng.random(600) < 0.7, changes, rng.integers(-1, 2, 600)).astype(int)
        chosen = np.arange(150) if by_cluster else draw(rng, seen, (60, 100, 40))
        draws.append((keep(changes, chosen), seen + 1))
    low, high, _ = estimate_each(draws, clusters)
    assert np.mean((low <= -0.16) & (high >= -0.16)) >= 0.95


@pytest.mark.parametrize(("metric", "count"), [("contains", 300), ("auto", 300), ("auto", 50)])
def test_open_answers_corrected_by_their_annotators(shared, metric, count):
    rng, covered, gains = np.random.default_rng(3), [], []
    people = read_table(shared / "data/evouna/nq.labels.csv.xz")
    for strata, changes in list_pairs(shared / "data/evouna/nq.csv.xz", people, metric=metric):
        draws = [label_by_density(rng, strata, changes, count) for _ in range(100)]
        low, high, signs = estimate_each(draws)
        assert not (signs == -np.sign(changes.mean())).any()
        covered.append(np.mean((low <= changes.mean()) & (changes.mean() <= high)))
        # How many labels, on items drawn with no scorer, give an interval as narrow.
        sizes, alone = np.arange(20, 1500), ValueTally.of(changes)
        counts = np.outer(sizes, alone.counts / changes.size).ravel()
        lows, highs = gaffke.intervals(
            ValueTally(np.tile(alone.values, sizes.size), counts, alone.sizes.repeat(sizes.size))
        )
        used = np.count_nonzero(~np.isnan(draws[0][0][strata.codes >= 0]))
        gains.append(np.interp(np.mean(low - high), lows - highs, sizes) / used)
    print(f"coverage {np.mean(covered):.1%}, lowest {min(covered):.0%}", np.sort(gains).round(2))
    assert np.mean(covered) >= 0.95
    assert np.median(gains) >= (1.7 if (metric, count) == ("auto", 300) else 1)


@pytest.mark.parametrize("score", ["relevance_score", "coherence_score"])
def test_a_judges_grades_corrected_by_raters(shared, score):
    rng, covered, folder = np.random.default_rng(4), [], shared / "data/hanna"
    people = read_table(folder / "human_scores.csv.xz").select("id", version="model", label=score)
    path = folder / "chatgpt_scores.csv.xz"
    for strata, changes in list_pairs(path, people, scorer=score, scale=(0, 5)):
        draws = [label_by_density(rng, strata, changes, count) for count in (30, 50) * 10]
        low, high, _ = estimate_each(draws)
        covered.append(np.mean((low <= changes.mean()) & (changes.mean() <= high)))
    print(f"coverage {np.mean(covered):.1%}, lowest {min(covered):.0%}")
    assert np.mean(covered) >= 0.95


def test_a_drawn_sheet_corrects_a_metric_that_reverses_the_verdict(shared):
    folder = shared / "data/evouna"
    people, rng = read_table(folder / "nq.labels.csv.xz"), np.random.default_rng(5)
    policy = shiftmap.Policy(metric="contains", a="fid", b="newbing", behaviour=False)
    runs = with_shared_scores(shiftmap.read(folder / "nq.csv.xz", policy=policy), policy)
    pair = PairedScores.of(runs, find_directed_scale(runs, policy))
    assert pair.changes.mean() < 0
    for seed in rng.integers(1000, size=10).tolist():
        ids = draw_items([pair], LABELS.to_frame(), 300, seed)
        labels = people.filter(pl.col("id").is_in(ids.implode()))
        report = shiftmap.compare(runs, labels=labels, behaviour=False)
        assert (report.verdict, report.labels.favours) == ("better", "a")
