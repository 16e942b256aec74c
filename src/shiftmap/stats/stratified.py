"""The mean change of all items, from people's labels on a random few in each stratum.

The estimate weighs each stratum's labelled mean by the stratum's size (Fisch et al., "Stratified
Prediction-Powered Inference", arXiv:2406.04291). It is also a plain mean over all items, if an
unlabelled item is given its stratum's mean, and a labelled one that mean plus its own difference
from it, times the items that it stands for. Gaffke's bound is taken on those values. Its
pseudo-item is one more label of the worst kind, shared among the strata in proportion to the weight
of a label there. With every item labelled, this is the ordinary interval.
"""

import numpy as np

from shiftmap.stats import gaffke
from shiftmap.stats.clustered import split_clusters
from shiftmap.stats.paired import ChangeEstimate
from shiftmap.stats.tally import Booleans, Floats, Integers, ValueTally


def estimate_stratified(
    changes: Floats,
    strata: Integers,
    alpha: float,
    samples: Integers | None = None,
    clusters: Integers | None = None,
) -> list[ChangeEstimate]:
    """Estimate the mean of changes in [-1, 1], which are NaN for unlabelled items.

    `samples` numbers each item's slice, from 0 with no gaps; each gets an estimate of its own. A
    stratum with no label may have changed by any amount.
    """
    samples = np.zeros(changes.size, np.intp) if samples is None else samples.astype(np.intp)
    cells = split_clusters(strata, samples)[0]
    parts: tuple[Integers, Integers] = (np.arange(changes.size), samples)
    if clusters is not None:
        parts = split_clusters(clusters, samples)
    totals = np.bincount(samples, np.nan_to_num(fill_by_stratum(changes, cells)))
    means = (totals / np.bincount(samples)).round(12) + 0.0
    low, p_not_above = _bound_from_below(changes, cells, *parts, alpha)
    negated_high, p_not_below = _bound_from_below(-changes, cells, *parts, alpha)
    p = np.minimum(1, 2 * np.minimum(p_not_above, p_not_below))
    signs = (np.sign(means) * (p < alpha)).astype(int)
    columns = (means, low.round(9), -negated_high.round(9) + 0.0, p, p, signs)
    return [ChangeEstimate(*row) for row in zip(*(part.tolist() for part in columns), strict=True)]


def fill_by_stratum(values: Floats, strata: Integers) -> Floats:
    """Put its stratum's mean in place of each NaN, where the stratum has any value."""
    return np.where(np.isnan(values), _average_strata(values, strata)[strata], values)


def weigh_labels(labelled: Booleans, strata: Integers) -> Floats:
    """Find how many items each labelled one stands for; 0 for the others."""
    weights = np.bincount(strata) / np.maximum(np.bincount(strata, labelled), 1)
    return np.where(labelled, weights[strata], 0)


def _average_strata(values: Floats, strata: Integers) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.bincount(strata, np.nan_to_num(values)) / np.bincount(strata, ~np.isnan(values))


def _bound_from_below(
    changes: Floats, cells: Integers, parts: Integers, part_samples: Integers, alpha: float
) -> tuple[Floats, Floats]:
    """Find each sample's lower bound and one-sided p-value.

    A cell is a sample's share of a stratum. Parts are what is independent: items, or clusters.
    """
    labelled = ~np.isnan(changes)
    sizes, labels = np.bincount(cells), np.bincount(cells, labelled)
    means = np.nan_to_num(_average_strata(changes, cells), nan=-1)
    weights = np.where(labels > 0, sizes / np.maximum(labels, 1), 1)
    # Bessel's correction, for the unlabelled items that a label stands for.
    stretch = 1 + (weights - 1) * np.sqrt(labels / np.maximum(labels - 1, 1))
    values = means[cells] + np.nan_to_num(stretch[cells] * (changes - means[cells]))

    # The mean over items is a ratio of the parts' sums, and varies as that of `centred` does.
    part_sizes, sums = np.bincount(parts), np.bincount(parts, values)
    items = np.bincount(part_samples, part_sizes)
    mean, usual_size = np.bincount(part_samples, sums) / items, items / np.bincount(part_samples)
    centred = (
        mean[part_samples] + (sums - part_sizes * mean[part_samples]) / usual_size[part_samples]
    )

    # The pseudo-item is a part with as many labels as any has, counted in the heaviest labels.
    of_cell = np.zeros(sizes.size, np.intp)
    of_cell[cells] = part_samples[parts]
    part_weights = np.bincount(parts, labelled * weights[cells]).astype(float)
    most_labels = _find_highest(part_weights, part_samples) / _find_highest(weights, of_cell)
    worst = means - (sizes + 1) / (labels + 1) * (1 + means)
    reach = np.maximum(most_labels, 1) / usual_size
    pseudo = np.minimum(mean[of_cell] + reach[of_cell] * (worst - mean[of_cell]), -1)
    shares = weights / np.bincount(of_cell, weights)[of_cell]
    # One or two labels show little of a stratum's spread, so it cannot do with a small share.
    shares = np.maximum(shares, (1 - 1 / weights) / np.maximum(labels, 1) ** 2)

    seen = ValueTally.rounded(centred.round(12), part_samples)
    samples = np.concatenate([np.arange(items.size).repeat(seen.sizes), of_cell])
    heights, counts = np.concatenate([seen.values, pseudo]), np.concatenate([seen.counts, shares])
    depth, order = _find_highest(-heights, samples), np.argsort(samples, kind="stable")
    scaled = ValueTally((heights / depth[samples])[order], counts[order], np.bincount(samples))
    bounds, p = gaffke.bound_from_below(scaled, alpha)
    return (bounds * depth).clip(-1, 1), p


def _find_highest(values: Floats, groups: Integers) -> Floats:
    highest = np.full(int(groups.max()) + 1, -np.inf)
    np.maximum.at(highest, groups, values)
    return highest
