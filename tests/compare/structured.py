"""Seeded simulated extractors and classifiers, for the tests and the benchmarks."""

import numpy as np
import polars as pl


def write_documents(values):
    """A JSON object for each row of whole numbers: text in its even fields, numbers in its odd."""
    fields = [
        pl.format("value {}", pl.lit(column)) if place % 2 == 0 else pl.lit(column) / 4
        for place, column in enumerate(values.T)
    ]
    named = (field.alias(f"field_{place}") for place, field in enumerate(fields))
    return pl.select(pl.struct(*named).struct.json_encode()).to_series()


def extractors(rng, items, fields, drop=0.0):
    """Each field is wrong 2% of the time. B's first loses `drop`, and its second gains as much."""
    truth = rng.integers(100_000, size=(items, fields))
    chances = np.full((2, 1, fields), 0.02)
    chances[1, 0, 0] += drop
    chances[0, 0, 1] += drop
    a, b = truth + (rng.random((2, items, fields)) < chances)
    columns = {"expected": truth, "output_a": a, "output_b": b}
    return pl.DataFrame({name: write_documents(values) for name, values in columns.items()})


def class_shares(classes):
    """Zipf's law: the commonest class is `classes` times the size of the rarest."""
    sizes = 1 / np.arange(1, classes + 1)
    return sizes / sizes.sum()


def confusion_chances(classes, lost=None, recall=0.0):
    """Right 85% of the time, and else a guess by the classes' shares; `lost` only at `recall`."""
    knows = np.full((classes, 1), 0.85)
    if lost is not None:
        knows[lost] = recall
    return knows * np.eye(classes) + (1 - knows) * class_shares(classes)


def true_macro_f1(chances):
    joint = class_shares(len(chances))[:, None] * chances
    return np.mean(2 * joint.diagonal() / (joint.sum(axis=0) + joint.sum(axis=1)))


def name_classes(classes):
    return pl.Series([f"topic_{chr(98 + n // 20)}{chr(98 + n % 20)}x" for n in range(classes)])


def classifiers(rng, items, chances_a, chances_b):
    names = name_classes(len(chances_a))
    truth = rng.choice(len(names), items, p=class_shares(len(names)))
    columns = {"expected": names[truth]}
    for side, chances in (("a", chances_a), ("b", chances_b)):
        # Row r of the cumulative chances is moved up to the stretch from r to r + 1.
        steps = (chances.cumsum(axis=1) + np.arange(len(names))[:, None]).ravel()
        answers = np.searchsorted(steps, truth + rng.random(items)) % len(names)
        columns[f"output_{side}"] = names[answers]
    return pl.DataFrame(columns)
