"""The mean over items that come in clusters, where only whole clusters are independent."""

from dataclasses import dataclass

import numpy as np

from shiftmap.stats import gaffke
from shiftmap.stats.tally import Floats, Integers, ValueTally


@dataclass(frozen=True, eq=False)
class ClusterTally(ValueTally):
    """Clusters' sums, each divided by the size of its sample's largest so as to stay in [-1, 1].

    The mean over items is a ratio of sums. Its error is that of the mean of `centred`, multiplied
    by `stretch` (the delta method). With equal sizes, both tallies hold the clusters' plain means.
    """

    item_means: Floats
    centred: ValueTally  # clusters' means, drawn towards the items' mean the smaller they are
    stretch: Floats  # the largest cluster's size over the mean size


def tally_items(
    values: Floats, samples: Integers | None = None, clusters: Integers | None = None
) -> ValueTally:
    """Tally the independent parts of each sample: its items or, if given, their clusters."""
    if clusters is None:
        return ValueTally.rounded(values, samples)
    parts, part_samples = split_clusters(clusters, samples)
    sums, sizes = np.bincount(parts, values).round(10), np.bincount(parts)
    items = np.bincount(part_samples, sizes)
    means = np.bincount(part_samples, sums) / items
    largest = np.zeros(items.size)
    np.maximum.at(largest, part_samples, sizes)
    mean, most = means[part_samples], largest[part_samples]
    scaled = ValueTally.rounded(sums / most, part_samples)
    centred = ValueTally.rounded((mean + (sums - sizes * mean) / most).round(12), part_samples)
    stretch = largest * scaled.members / items
    return ClusterTally(scaled.values, scaled.counts, scaled.sizes, means, centred, stretch)


def split_clusters(clusters: Integers, samples: Integers | None) -> tuple[Integers, Integers]:
    """Number the part of a cluster that each sample has. Give items' parts, and parts' samples."""
    count = 1 if samples is None else int(samples.max()) + 1
    keys = clusters.astype(np.int64) * count + (0 if samples is None else samples)
    distinct, parts = np.unique(keys, return_inverse=True)
    return parts, distinct % count


def bound_means(tally: ValueTally, alpha: float) -> tuple[Floats, Floats, Floats]:
    """Find each sample's mean over items, and its interval's lower and upper end."""
    if not isinstance(tally, ClusterTally):
        return tally.means, *gaffke.intervals(tally, alpha)
    low, high = (
        (tally.item_means + (end - tally.centred.means) * tally.stretch).clip(-1, 1)
        for end in gaffke.intervals(tally.centred, alpha)
    )
    return tally.item_means, low, high
