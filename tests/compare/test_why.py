"""The sentence on what regressed outputs have in common. Every model here is simulated."""

import numpy as np
import polars as pl
import pytest

import shiftmap
from tests.html.samples import select

ITEMS, BROKEN = 200, 40
GOOD = "The total that you asked for is shown here, and it comes to {}."
LONG_APOLOGY = (
    "We regret that our records, which the night staff keep for us in the old east wing, do not"
    " show any amount at all."
)
WORKING = "We take the first amount. Then we look at the second amount. " * 4


def make_table(output_b, broken=BROKEN, items=ITEMS, good=GOOD):
    """Make ready-scored rows, in the first `broken` of which B fails with this output."""
    return pl.DataFrame(
        {
            "id": [f"q{item}" for item in range(items)],
            "output_a": [good.replace("{}", str(item)) for item in range(items)],
            "output_b": [
                (output_b if item < broken else good).replace("{}", str(item))
                for item in range(items)
            ],
            "score_a": 1,
            "score_b": [int(item >= broken) for item in range(items)],
        }
    )


@pytest.mark.parametrize(
    ("output", "action"),
    [
        (" ", "gives a blank output"),
        ("I'm sorry, but I can't help with that.", "refuses"),
        (WORKING + "Now we add the", "stops before its answer"),
        ("Die Summe, die Sie suchen, ist {} und nicht mehr.", "writes in German"),
        ("お問い合わせの合計は{}です。", "writes in Japanese"),
        ("```\n{}\n```", "uses a code fence"),
        ('{"total": {}}', "answers in JSON"),
        ("- {} at first\n- {} at last", "writes a list"),
        ("{}? Please ask our sales team about {}", 'writes "Please ask our sales team about"'),
        ("Item {} is beyond my remit. {}", 'writes "…is beyond my remit."'),
        (f"{{}}. {LONG_APOLOGY}", 'writes "We regret that our records'),
        ("{}", "writes under half as much as A"),
        ("The answer is 7000.", 'says "7000" 20.0% of the time (A: 0.0%)'),
    ],
)
def test_each_sign_is_named_with_its_count(output, action):
    why = shiftmap.compare(make_table(output)).why
    assert why.startswith(f"B {action}")
    assert why.endswith("in 40 of 40 regressions.")


def test_nothing_is_said_when_nothing_stands_out():
    report = shiftmap.compare(make_table(GOOD.replace("{}", "1{}")))
    assert (report.verdict, report.to_dict()["why"]) == ("worse", None)
    assert "Why" not in str(report)


def test_what_sets_regressions_apart_beats_what_all_outputs_have():
    table = make_table("- {} at first\n- {} at last")
    fenced = table.with_columns(output_b="```\n" + pl.col("output_b") + "\n```")
    assert "writes a list" in shiftmap.compare(fenced).why
    fenced = fenced.with_columns(output_b="```\n" + pl.col("output_a") + "\n```")
    assert shiftmap.compare(fenced).why.endswith("but also in 100% of the items that held up.")


def test_a_worse_slice_is_explained_under_the_verdict_in_every_format():
    table = make_table("", broken=20).with_columns(
        category=pl.Series(["tax"] * 30 + ["other"] * 170),
        score_a=pl.Series([1] * 100 + [0] * 100),
    )
    report = shiftmap.compare(table)
    sentence = "B gives a blank output, where A does not, in 20 of 20 regressions."
    assert (report.verdict, report.to_dict()["slices"][0]["why"]) == ("better", sentence)
    assert sentence in str(report).splitlines()[1]
    for format in ("markdown", "junit", "html"):
        assert sentence in report.render(format)


def test_a_sentence_opens_just_the_items_that_it_counts():
    table = make_table("", broken=60).with_columns(
        output_b=pl.when(pl.int_range(ITEMS) % 3 > 0).then("output_a").otherwise("output_b"),
        category=pl.Series(["tax", "rent"] * 30 + ["other"] * 140),
    )
    report = shiftmap.compare(table)
    notes = [block for block in report.blocks() if getattr(block, "text", "").startswith("Why")]
    assert notes[0].text.endswith("in 20 of 60 regressions.")
    assert select(report.evidence.index, notes[0].link)["id"].to_list() == [
        f"q{item}" for item in range(0, 60, 3)
    ]


def test_a_further_score_that_is_worse_is_the_one_explained():
    table = make_table("").rename({"score_a": "faithful_a", "score_b": "faithful_b"})
    report = shiftmap.compare(table.with_columns(tone_a=1, tone_b=1), scorer=["tone", "faithful"])
    assert report.why.endswith("in 40 of 40 regressions of faithful.")


def test_a_sample_of_repeats_gives_one_sentence_in_any_row_order():
    table = pl.concat([make_table("", 1500, 2000), make_table("I refuse.", 700, 2000)])
    sentences = {
        shiftmap.compare(table.sample(fraction=1, shuffle=True, seed=seed)).why for seed in (1, 2)
    }
    assert len(sentences) == 1
    assert sentences.pop().endswith("of 1,000 sampled regressions.")


def count_spoken(runs, repeats, clustered):
    """Compare a model with itself. Its wrong outputs are refusals, blanks and one stock reply."""
    generator, spoken = np.random.default_rng(repeats), 0
    mistakes = np.array(["I cannot help with that.", "", "Please ask our sales team."])
    for _ in range(runs):
        ids = np.tile(np.arange(ITEMS), repeats)
        columns = {"id": ids} | (
            {"doc_id": [f"d{item // 10}" for item in ids]} if clustered else {}
        )
        for side in "ab":
            luck = generator.normal(0, 0.3 * clustered, ITEMS // 10)[ids // 10]
            right = generator.random(ids.size) < 0.7 + luck
            wrong = generator.choice(mistakes, ids.size, p=[0.7, 0.15, 0.15])
            columns |= {f"score_{side}": right * 1, f"output_{side}": np.where(right, GOOD, wrong)}
        spoken += shiftmap.compare(pl.DataFrame(columns), max_listed=0).why is not None
    return spoken


@pytest.mark.heavy
@pytest.mark.parametrize(("repeats", "clustered"), [(1, False), (3, True)])
def test_an_unchanged_model_rarely_has_a_why(repeats, clustered):
    assert count_spoken(100, repeats, clustered) <= 5


def test_a_discovered_group_says_why():
    expected = pl.Series(["yes", "no"] * 100)
    rows = {"id": range(200), "expected": expected, "output_a": expected, "output_b": "No."}
    report = shiftmap.compare(pl.DataFrame(rows))
    assert report.discovered[0].why.startswith('B says "no" 100.0% of the time (A: 0.0%)')
    assert "100.0% of the time (A: 50.0%)" in report.render("html")


def test_under_labels_only_the_regressions_that_people_confirm_are_explained():
    table = make_table("```\n{}\n```", broken=60).with_columns(
        output_b=pl.when(pl.int_range(ITEMS) < 15).then(pl.lit(" ")).otherwise("output_b")
    )
    assert "uses a code fence" in shiftmap.compare(table).why
    labels = [
        {"id": f"q{item}", "version": version, "label": version == "A" or item >= 15}
        for item in range(ITEMS)
        for version in "AB"
    ]
    why = shiftmap.compare(table, labels=labels).why
    assert why == "B gives a blank output, where A does not, in 15 of 15 labelled regressions."


def test_the_terminal_gives_a_reason_once_when_a_slice_shares_it():
    category = pl.when(pl.int_range(pl.len()).is_between(5, 60)).then(pl.lit("sums"))
    table = make_table('{"total": {}}').with_columns(category=category.otherwise(pl.lit("rest")))
    report = shiftmap.compare(table)
    assert str(report).count("answers in JSON") == 1
    assert "Why category=sums is worse: B answers in JSON" in report.render("html")
