"""Finding the groups that got worse, on simulated scores."""

import numpy as np
import polars as pl
import pytest

import shiftmap

WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in ("al", "en", "ix", "om") for c in "aeiou"]


def make_table(count=400, seed=0, noise=0.05, right=0.9):
    """Unchanged scores on inputs of made-up words."""
    rng = np.random.default_rng(seed)
    a = rng.random(count) < right
    redrawn = rng.random(count) < noise / (right * (1 - right) or 1)
    return pl.DataFrame(
        {
            "id": [f"q{number}" for number in range(count)],
            "input": [" ".join(words) for words in rng.choice(WORDS, (count, 10))],
            "score_a": a.astype(int),
            "score_b": np.where(redrawn, rng.random(count) < right, a).astype(int),
        }
    )


EVERY_TENTH = pl.int_range(pl.len()) % 10 == 0


def plant(table, where=EVERY_TENTH, **columns):
    """Give some rows new values, and make them go from right to wrong."""
    columns = {"score_a": 1, "score_b": 0} | columns
    return table.with_columns(
        pl.when(where).then(value).otherwise(name if name in table else None).alias(name)
        for name, value in columns.items()
    )


def with_word(table, word="refund", **options):
    return plant(table, input=pl.col("input") + f" {word}", **options)


def describe(table, **options):
    return [group.description for group in shiftmap.compare(table, **options).result.discovered]


def test_a_group_follows_the_verdict_in_every_format():
    report = shiftmap.compare(with_word(make_table(noise=0)))
    sentence = 'Inputs with "refund": 100% to 0% (40 items; every regression).'
    assert report.blocks()[1].text.startswith(sentence)
    for format in ("text", "markdown", "junit", "html"):
        assert "40 items; every regression" in report.render(format)
    [group] = report.to_dict()["discovered"]
    assert (group["items"], group["delta"], group["regressionShare"]) == (40, -1, 1)
    assert group["ids"] == [f"q{number}" for number in range(0, 400, 10)]
    assert group["pValue"] < 0.01
    [(facet, values)] = report.blocks()[1].link.items()
    linked = report.evidence.index.filter(pl.col(facet).is_in(values))
    assert linked["id"].to_list() == group["ids"]


def test_a_group_fails_a_build_only_when_required():
    table = make_table(1000, noise=0).with_columns(score_a=0, score_b=1)
    table = with_word(table)
    assert shiftmap.compare(table, gate=True).result.gate.exit_status == 0
    assert shiftmap.compare(table, require="discovered==0").result.gate.exit_status == 1
    assert shiftmap.compare(make_table(), require="discovered==0").result.gate.exit_status == 0
    off = shiftmap.compare(table, require="discovered==0", discover=False).result
    assert (off.discovered, off.gate.exit_status) == (None, 3)


@pytest.mark.parametrize(
    ("columns", "description"),
    [
        ({"expected": pl.lit("yes")}, 'items expecting "yes"'),
        ({"region": pl.lit("EU")}, 'items whose region is "EU"'),
        ({"input": pl.col("input") + "\n```\nx\n```"}, "inputs with code"),
        ({"input": pl.col("input") + " привет"}, "inputs in Cyrillic script"),
    ],
)
def test_the_plainest_description_is_chosen(columns, description):
    assert describe(plant(make_table(), **columns)) == [description]


def test_a_named_slice_is_not_repeated():
    table = with_word(make_table(), region=pl.lit("EU"))
    assert describe(table, by="region") == []


def test_row_order_does_not_matter():
    table = with_word(make_table())
    shuffled = table.sample(fraction=1, shuffle=True, seed=1)
    assert shiftmap.compare(table).result.discovered == shiftmap.compare(shuffled).result.discovered
