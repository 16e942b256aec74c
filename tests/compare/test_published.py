"""Published results, from the raw outputs."""

import json

import pytest

from shiftmap import compare

TABLES = [
    ("llmdrift/prime_gpt4.regex", "regex", (364, 476, 147, 13), 2.106e-41),
    ("bbh/direct_vs_cot.extracted", "exact", (2835, 573, 1981, 1122), 2.437e-180),
    ("bbh/direct_vs_cot.regex", "regex", (2835, 573, 1981, 1122), 2.437e-180),
    ("gsm8k/175b_finetuning_vs_6b_verification", "numeric", (306, 152, 209, 652), 0.003151),
    ("gsm8k/6b_finetuning_vs_175b_finetuning", "numeric", (198, 88, 260, 773), 7.466e-21),
]


def load(shared, name, **options):
    return compare(shared / f"data/{name}.csv.xz", **options)


def cells(report):
    return tuple(report.contingency.model_dump().values())


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("llmdrift/prime_gpt4", "worse"),
        ("llmdrift/prime_gpt35", "better"),
        ("llmdrift/happy_gpt4", "worse"),
        ("llmdrift/happy_gpt35", "better"),
        ("bbh/direct_vs_cot", "better"),
        ("gsm8k/175b_finetuning_vs_6b_verification", "better"),
        ("gsm8k/6b_finetuning_vs_175b_finetuning", "better"),
        ("llm-stability/gpt4o_run0_vs_run1", "no_worse"),
    ],
)
def test_no_options_give_the_published_direction(shared, name, verdict):
    assert load(shared, name).verdict == verdict


@pytest.mark.parametrize(("name", "metric", "table", "p"), TABLES)
def test_the_named_metric_gives_the_table(shared, name, metric, table, p):
    report = load(shared, name, metric=metric)
    assert cells(report) == (*table, 0)
    assert report.p_value == report.mcnemar_p == pytest.approx(p, rel=3e-4)


@pytest.mark.parametrize(
    ("name", "table", "p"),
    [
        ("prime_gpt35", (343, 153, 419, 85), 1.407e-29),
        ("happy_gpt4", (149, 269, 27, 55), 2.503e-51),
        ("happy_gpt35", (83, 70, 158, 189), 5.432e-09),
    ],
)
def test_the_authors_own_scores_give_the_table(shared, name, table, p):
    report = load(shared, f"llmdrift/{name}.truth")
    assert cells(report) == (*table, 0)
    assert report.p_value == pytest.approx(p, rel=4e-4)


def test_the_primality_story(shared):
    report = load(shared, "llmdrift/prime_gpt4.regex", metric="regex")
    assert report.interval == pytest.approx((-0.3737, -0.2828), abs=5e-5)
    assert [(part.score_a, part.score_b) for part in report.slices] == [
        (0.976, 0.024),
        (0.704, 0.998),
    ]
    [length] = [shift for shift in report.behaviour.measures if shift.name == "length"]
    assert (length.a, length.b) == pytest.approx((638.3, 3.9), abs=0.05)
    differ = load(shared, "llmdrift/prime_gpt4").behaviour.answers_differ
    assert differ.share == pytest.approx(0.626, abs=0.005)


def test_a_strict_metric_that_misleads_says_so(shared):
    report = load(shared, "llmdrift/prime_gpt4", metric="normalized")
    assert (report.verdict, report.near_miss_reading.verdict) == ("inconclusive", "worse")
    assert report.unusable.code == "near_misses_decide"


def test_every_bbh_task_has_its_published_accuracy(shared):
    published = json.loads((shared / "data/bbh/published_accuracy.json").read_text())
    report = load(shared, "bbh/direct_vs_cot.extracted", metric="exact")
    assert len(report.slices) == len(published) == 27
    for part in report.slices:
        expected = published[part.value]
        assert [100 * part.score_a, 100 * part.score_b] == pytest.approx(expected, abs=0.06)


def test_repeats_show_the_gap_that_the_table_without_flaky_items_hides(shared):
    report = load(shared, "llm-stability/gpt35_vs_gpt4o_5runs.regex", metric="regex")
    assert (report.verdict, report.a.score, report.b.score) == ("worse", 0.9288, 0.8348)
    assert report.p_value == pytest.approx(1.6e-08, rel=0.04)
    assert report.interval == pytest.approx((-0.128, -0.059), abs=5e-4)
    assert (cells(report), report.mcnemar_p) == ((327, 19, 20, 5, 129), 1)


def test_a_real_null(shared):
    report = load(shared, "llm-stability/gpt4o_run0_vs_run1.regex", metric="regex")
    assert (cells(report)[1:3], report.p_value) == ((70, 74), pytest.approx(0.8027, abs=5e-5))
    assert report.interval == pytest.approx((-0.015, 0.020), abs=5e-4)


def test_stories_that_gain_in_relevance_lose_in_coherence_and_complexity(shared):
    report = load(shared, "hanna/human_scores", a="GPT", b="CTRL", gate=True)
    worse = {score.name for score in report.scores if score.verdict == "worse"}
    assert report.delta == pytest.approx(0.14, abs=0.005)
    assert ({"coherence_score", "complexity_score"} <= worse, report.exit_status) == (True, 1)
