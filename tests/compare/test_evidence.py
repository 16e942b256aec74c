"""A gate needs enough items, most of the items, and a margin that means something."""

import numpy as np
import polars as pl
import pytest

import shiftmap
from shiftmap import compare
from tests.compare.tables import failing, one_side, paired
from tests.compare.test_verdicts import statuses
from tests.stopping.test_runs import dataset, early, model, run


@pytest.mark.parametrize(
    ("items", "margin", "status"),
    [(1, None, 3), (10, None, 3), (29, None, 3), (30, None, 0), (100, 3, 3), (122, 3, 0)],
)
def test_no_item_got_worse_needs_30_items_and_no_margin(items, margin, status):
    assert statuses(paired(items), margin=margin) == (status, 0)


def test_repeats_and_unscored_items_do_not_make_up_the_30():
    assert statuses(paired(10) * 5) == (3, 0)
    assert statuses(paired(20) + paired(15, start=20, expected="")) == (3, 0)


def test_a_small_clean_suite_is_told_the_margin_that_it_certifies():
    report = compare(paired(10), gate=True)
    assert "margin=31" in report.gate.checks[0].reason
    assert compare(paired(10), gate=True, margin=31).exit_status == 0


def spoilt(good, **kinds):
    """Two versions that agree on `good` items, and have this many items of each kind besides."""
    a, b = (one_side(paired(good), side) for side in "ab")
    for kind, items in kinds.items():
        rows = [{"id": f"{kind}{n}", "expected": "1", "output": "1"} for n in range(items)]
        blank = [{**row, "expected": ""} for row in rows]
        failed = [{**row, "output": "", "error": "timed out"} for row in rows]
        more_a, more_b = {
            "blank": (blank, blank),
            "only_a": (rows, []),
            "only_b": ([], rows),
            "changed": (rows, [{**row, "expected": "2"} for row in rows]),
            "no_number": ([{**row, "expected": "many"} for row in rows],) * 2,
            "failed": (failed, failed),
        }[kind]
        a, b = a + more_a, b + more_b
    return a, b


@pytest.mark.parametrize(
    "kinds",
    [
        {"blank": 201},
        {"only_b": 201},
        {"blank": 70, "only_b": 70, "changed": 70},
        {"no_number": 101, "changed": 100},
        {"blank": 199, "only_a": 1, "failed": 1},
    ],
)
def test_most_items_left_out_for_any_sum_of_reasons_is_unusable(kinds):
    a, b = spoilt(200, **kinds)
    report = compare(a, b, metric="numeric")
    assert (report.verdict, report.unusable.code) == ("inconclusive", "most_left_out")
    assert statuses(a, b, metric="numeric") == (3, 3)
    assert compare(a, b, metric="numeric", require="accuracy>=0.9").exit_status == 3


def test_the_reasons_are_counted_and_half_is_not_most():
    summary = compare(*spoilt(5, blank=4, changed=3, only_b=2)).summary
    assert "9 of 14: 2 only in B; 3 whose expected value differs; 4 with no expected" in summary
    assert statuses(*spoilt(200, blank=100, only_b=100)) == (0, 0)


def test_most_ready_made_scores_blank_is_unusable():
    rows = [{"id": n, "score_a": 1, "score_b": 1} for n in range(200)]
    rows += [{"id": n, "score_a": None, "score_b": None} for n in range(200, 401)]
    assert statuses(rows) == (3, 3)


def test_one_of_several_versions_that_shares_few_items_stops_the_gate():
    a, wider = spoilt(200, only_b=201)
    assert statuses(a, a[::-1], wider) == (3, 3)


def test_failed_calls_that_could_take_a_drop_past_the_margin_are_unusable():
    rows = paired(9800, 200)
    assert statuses(rows, margin=3) == (0, 0)
    assert statuses(rows + failing(failing(paired(100, start=10_000)), "a"), margin=3) == (3, 3)


def test_one_partial_score_does_not_hide_that_both_versions_fail_nearly_everything():
    rows = [{"id": n, "score_a": 0.5 * (n == 0), "score_b": 0.5 * (n == 0)} for n in range(200)]
    assert compare(rows).unusable.code == "near_zero"


def labelled(items, share):
    return [
        {**row, "expected": "yes" if n % 10 < 10 * share else ""}
        for n, row in enumerate(dataset(items))
    ]


@pytest.mark.parametrize(("share", "status"), [(0.4, 3), (0.5, 0)])
def test_a_single_run_that_scored_few_items_meets_no_requirement(share, status):
    report = run(labelled(20, share), model(), require="accuracy>=0.9")
    assert (report.exit_status, report.runs[0].score) == (status, 1)
    assert ("most items were left out" in str(report)) == bool(status)


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        (labelled(300, 0.3), labelled(300, 0.3), 3),
        (dataset(100), dataset(300), 3),
        (dataset(300), dataset(100), 3),
        (labelled(300, 0.7), labelled(300, 0.7), 0),
    ],
)
def test_a_run_that_stops_early_on_a_minority_of_the_items_is_unusable(before, after, status):
    run(before, model(), version="v1")
    report = early(after, model(name="new"), gate=True, margin=20)
    assert (report.runs[0].status, report.exit_status) == ("stopped_early", status)
    assert shiftmap.compare(1, 2, gate=True, margin=20).exit_status == status


def test_live_targets_that_stop_early_on_a_minority_of_the_items_are_unusable():
    targets = [model(name="a"), model(name="b")]
    report = run(labelled(400, 0.2), targets, stop_early=True, gate=True, margin=20)
    assert (report.comparison.unusable.code, report.exit_status) == ("most_left_out", 3)


def scores(a, b):
    return pl.DataFrame({"id": np.arange(len(a)), "score_a": a, "score_b": b})


@pytest.mark.parametrize("outlier", [146, 1e6, -1e6])
def test_an_outlier_does_not_set_the_margin(outlier):
    rng = np.random.default_rng(0)
    a, b = rng.lognormal(0, 1, (2, 300))
    a[0] = outlier
    report = compare(scores(a, b))
    assert report.verdict == "inconclusive"
    assert report.margin == pytest.approx(0.03 * np.exp(0.5), rel=0.25)
    assert "A's typical score" in " ".join(str(report).split())


@pytest.mark.parametrize("highest", [0.004, 0.9, 9, 90, 5000])
@pytest.mark.parametrize(("lower_is_better", "factor"), [(False, 0.8), (True, 1.2)])
def test_skewed_scores_that_fit_a_usual_range_are_still_unbounded(highest, lower_is_better, factor):
    for seed in range(4):
        a, b = np.random.default_rng(seed).lognormal(0, 1.5, (2, 300)) * [[1], [factor]]
        a, b = (side * highest / max(a.max(), b.max()) for side in (a, b))
        report = compare(scores(a, b), lower_is_better=lower_is_better)
        assert report.verdict in ("worse", "inconclusive")
        assert report.margin <= 0.03 * a.mean()


def test_unchanged_unbounded_scores_pass_with_enough_items_or_the_margin_that_is_named():
    rng = np.random.default_rng(0)
    a, b = rng.lognormal(5, 0.5, 3000) * rng.lognormal(0, 0.1, (2, 3000))
    assert compare(scores(a, b)).verdict == "no_worse"
    few = scores(a[:200], b[:200])
    margin = compare(few).reach.margin_points
    assert [
        compare(few, gate=True, margin=points).exit_status for points in (margin, margin - 0.1)
    ] == [
        0,
        3,
    ]


@pytest.mark.parametrize(
    ("values", "margin"),
    [
        ([1] * 97 + [2, 3, 5], 0.12),
        ([0] * 97 + [1, 4, 10], 0.3),
        ([1, 2, 3, 4, 11], 0.3),
        (np.linspace(40, 95, 100), 3),
        (np.linspace(0.2, 0.45, 100), 0.03),
        ([0.0] * 80 + [0.31, 0.33] + [1.0] * 18, 0.03),
    ],
)
def test_bounded_scores_take_the_margin_from_their_range(values, margin):
    report = compare(scores(values, values[::-1]))
    assert (report.margin, report.scale.typical) == (pytest.approx(margin), None)


def test_a_given_scale_sets_the_margin_whatever_the_scores_look_like():
    a = np.random.default_rng(0).lognormal(-4, 1, 200)
    assert compare(scores(a, a), scale=(0, 1)).margin == 0.03


def test_a_narrow_range_far_from_zero_does_not_pass_a_few_items():
    assert compare(scores([1000.1, 1003.7], [1000.0, 1003.2]), gate=True).exit_status == 3


def test_stopping_early_holds_small_scores_to_the_baselines_typical_score():
    def reward(output, input):
        return (1 + int(input) % 7) / 1000 * (1 if output == "yes" else 0.8)

    run(400, model(), version="v1")
    report = early(400, model(wrong=lambda n: True), metric=reward, gate=True)
    assert (report.verdict, report.exit_status) == ("worse", 1)
