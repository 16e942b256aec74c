"""Groups by topic: clusters of the inputs, by the words that they use or by an embedder."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from shiftmap.comparison.discovery.phrases import InputTokens
from shiftmap.comparison.discovery.shared import GroupFamily, GroupRule
from shiftmap.report.wording import excerpt
from shiftmap.stats.scan import Memberships
from shiftmap.stats.tally import Booleans

Points = NDArray[np.float32]  # a row for each input
Embed = Callable[[pl.Series], Points]

_TOPIC_COUNTS = (2, 4, 8, 12, 16, 24, 32, 48)
_FEWEST_IN_A_TOPIC = 8  # on average
_MOST_WORDS, _DIMENSIONS, _ROUNDS = 1_500, 48, 6
_MOST_LEARNT = 2_000  # topics are learnt from the first inputs, whose order is as good as random
_BATCH_INPUTS = 10_000


def find_topic_groups(
    inputs: pl.Series, tokens: InputTokens, embed: Embed | None, seed: int
) -> GroupFamily:
    """Cluster the inputs several times over, from a few broad topics to many narrow ones."""
    random = np.random.default_rng(seed)
    points, embed = (embed(inputs), embed) if embed else _embed_by_words(tokens, random)
    points = _normalise(points)
    counts = [count for count in _TOPIC_COUNTS if count * _FEWEST_IN_A_TOPIC <= inputs.len()]
    topics, rows = [], [np.zeros((0, inputs.len()), dtype=bool)]
    for count in counts:
        centres = _find_centres(points[:_MOST_LEARNT], count, random)
        topics += [(centres, topic) for topic in range(count)]
        rows.append((points @ centres.T).argmax(axis=1) == np.arange(count)[:, None])
    marks = np.vstack(rows)

    def make_rule(place: int) -> GroupRule:
        centres, topic = topics[place]

        def mark(shared: pl.DataFrame) -> pl.Series:
            batches = (embed(batch["input"]) for batch in shared.iter_slices(_BATCH_INPUTS))
            return pl.concat(
                pl.Series((own @ centres.T).argmax(axis=1) == topic) for own in batches
            )

        return GroupRule(_describe_topic(tokens, marks[place]), "topic", mark)

    return GroupFamily.of(marks, make_rule)


def _embed_by_words(tokens: InputTokens, random: np.random.Generator) -> tuple[Points, Embed]:
    """Reduce TF-IDF to its main directions, by a randomised SVD (Halko and others, 2011)."""
    counts = np.bincount(tokens.words.groups, minlength=tokens.words.size)
    kept = np.argsort(-counts, kind="stable")[: min(_MOST_WORDS, np.count_nonzero(counts > 2))]
    rarity = np.log(tokens.inputs / counts[kept]).astype(np.float32)

    def weigh(words: Memberships, inputs: int) -> Points:
        weights, own = np.zeros((inputs, kept.size), dtype=np.float32), rarity[words.groups]
        lengths = np.sqrt(np.bincount(words.items, own**2)).clip(1e-9)
        weights[words.items, words.groups] = own / lengths[words.items]
        return weights

    weights = weigh(tokens.words.keep(kept), tokens.inputs)
    learnt = weights[:_MOST_LEARNT]
    basis = random.standard_normal((kept.size, _DIMENSIONS), dtype=np.float32)
    for _ in range(2):
        basis = np.linalg.qr(learnt.T @ (learnt @ basis))[0]

    def embed(inputs: pl.Series) -> Points:
        return weigh(InputTokens.of(inputs, tokens.vocabulary[kept]).words, inputs.len()) @ basis

    return weights @ basis, embed


def _find_centres(points: Points, count: int, random: np.random.Generator) -> Points:
    """Cluster points of unit length by k-means, from starts that lie far apart (k-means++)."""
    starts, distances = [], np.ones(len(points))
    for draw in random.random(count):
        chances = np.cumsum(distances**2 + 1e-12)
        starts.append(np.searchsorted(chances, draw * chances[-1]))
        distances = np.minimum(distances, 1 - points @ points[starts[-1]])
    centres = points[starts]
    for _ in range(_ROUNDS):
        nearest = (points @ centres.T).argmax(axis=1)
        centres = _normalise((nearest == np.arange(count)[:, None]).astype(np.float32) @ points)
    return centres


def _normalise(points: Points) -> Points:
    unit: Points = points / np.sqrt(np.einsum("ij,ij->i", points, points)).clip(1e-9)[:, None]
    return unit


def _describe_topic(tokens: InputTokens, marks: Booleans) -> str:
    """Name a topic by the words that best tell its inputs from the others."""
    inside, outside = (tokens.words.total(side) / max(side.sum(), 1) for side in (marks, ~marks))
    telling = inside * np.log((inside + 0.01) / (outside + 0.01))
    telling *= np.where(tokens.vocabulary.str.contains(r"^\p{L}{3}").to_numpy(), 1, 0.3)
    words = tokens.vocabulary[np.argsort(-telling, kind="stable")[:3]]
    return "inputs on a topic with words like " + ", ".join(f'"{excerpt(w, 20)}"' for w in words)
