"""Verdicts and exit statuses on clean and imperfect data."""

import pytest

import shiftmap
from shiftmap import Error, compare
from tests.compare.tables import failing, one_side, paired


def statuses(*sources, **options):
    """Under --gate, and under --require verdict!=worse."""
    gates = ({"gate": True}, {"require": "verdict!=worse"})
    return tuple(compare(*sources, **options, **gate).exit_status for gate in gates)


@pytest.mark.parametrize(
    ("rows", "verdict", "expected"),
    [
        (paired(40, 6, 0, 4), "worse", (1, 1)),
        (paired(40, 0, 6, 4), "better", (0, 0)),
        (paired(900, 20, 20, 60), "no_worse", (0, 0)),
        (paired(15, 4, 0, 1), "inconclusive", (3, 0)),
        (paired(15, 0, 1, 4), "inconclusive", (3, 0)),
        (paired(25, 0, 1, 4), "inconclusive", (0, 0)),
    ],
)
def test_the_four_verdicts_and_their_statuses(rows, verdict, expected):
    report = compare(rows)
    assert (report.verdict, report.exit_status) == (verdict, 0)
    assert statuses(rows) == expected


def test_an_undecided_gate_names_a_margin_that_passes():
    rows = paired(90, 3, 3, 4)
    report = compare(rows, gate=True)
    margin = report.reach.margin_points
    assert f"margin={margin:g}" in str(report)
    assert compare(rows, gate=True, margin=margin).exit_status == 0
    assert compare(rows, gate=True, margin=margin - 0.1).exit_status == 3


def test_a_small_real_drop_passes_only_under_an_explicit_margin():
    rows = paired(1980, 20)
    assert statuses(rows) == (1, 1)
    assert statuses(rows, margin=3) == (0, 0)
    assert statuses(rows, margin=1) == (1, 1)


def test_one_bad_slice_under_a_flat_total_fails_and_leads_the_headline():
    rows = paired(30, 12, category="math") + paired(900, 0, 12, start=100, category="prose")
    report = compare(rows)
    assert report.delta == 0
    assert [(part.value, part.verdict) for part in report.slices] == [
        ("math", "worse"),
        ("prose", "better"),
    ]
    assert str(report).startswith("Worse in category=math")
    assert statuses(rows) == (1, 1)


def test_by_slices_on_any_column():
    rows = paired(30, 12, Language="de") + paired(100, start=100, Language="en")
    assert compare(rows).slices == []
    assert compare(rows, by="language").slices[0].value == "de"
    with pytest.raises(Error, match="Language"):
        compare(rows, by="tongue")


def test_failed_calls_are_not_wrong_answers():
    rows = paired(900, 40, 0, 58) + failing(paired(2, start=1000))
    report = compare(rows)
    assert (report.verdict, report.items, report.compared) == ("worse", 1000, 998)
    assert (report.b.errors, report.b.score) == (2, pytest.approx(900 / 998))
    assert report.contingency.excluded == 2
    assert [(item.id, item.kind) for item in report.failed] == [
        ("q1000", "error"),
        ("q1001", "error"),
    ]


def test_a_rise_in_failed_calls_is_worse_and_leaves_accuracy_unmeasured():
    rows = paired(20) + failing(paired(80, start=100))
    assert compare(rows).verdict == "worse"
    assert statuses(rows) == (1, 1)
    assert compare(rows, require="accuracy>=0.9").exit_status == 3


@pytest.mark.parametrize(
    "rows",
    [
        paired(300) + failing(failing(paired(30, start=300)), "a"),
        paired(1) + failing(failing(paired(3, start=300)), "a"),
        failing(failing(paired(10)), "a"),
    ],
)
def test_failed_calls_that_could_decide_make_the_data_unusable(rows):
    report = compare(rows)
    assert (report.verdict, report.unusable.code) == ("inconclusive", "failed_calls_decide")
    assert statuses(rows) == (3, 3)


def test_a_failed_call_is_not_nothing_worse():
    assert statuses(paired(40) + failing(paired(1, start=40))) == (3, 0)


def test_items_that_b_lacks_count_as_failed_calls_under_a_gate():
    rows = paired(400)
    a, b = one_side(rows, "a"), one_side(rows[:200], "b")
    report = compare(a, b)
    assert (report.verdict, report.counts.only_in_a) == ("no_worse", 200)
    assert "unpaired_items" in [notice.code for notice in report.warnings]
    assert statuses(a, b) == (1, 1)
    assert statuses(b, a) == (0, 0)
    with pytest.raises(AssertionError):
        report.require("verdict!=worse")


def test_blank_outputs_are_wrong_answers():
    report = compare([{**row, "output_b": ""} for row in paired(10)])
    assert (report.verdict, report.b.score, report.b.errors) == ("worse", 0, 0)
    assert report.counts.regression_kinds["no_answer"] == 10


def test_without_expected_values_there_is_behaviour_and_a_suggestion_but_no_verdict():
    rows = [
        {"id": n, "truth_col": "no", "output_a": "Yes" if n % 2 else "No", "output_b": "No"}
        for n in range(40)
    ]
    report = compare(rows)
    assert (report.verdict, report.delta, report.a.score) == ("inconclusive", None, None)
    assert 'columns={"expected": "truth_col"}' in report.summary
    assert report.behaviour.answers_differ.share == 0.5
    assert 'B says "no" 100.0% of the time' in str(report).replace('"No"', '"no"')
    assert statuses(rows) == (3, 3)


def test_two_versions_near_zero_are_unusable_and_the_metric_that_works_is_named():
    report = compare(paired(200), metric="exact")
    assert report.unusable.code == "near_zero"
    assert 'metric="auto"' in report.summary
    assert statuses(paired(200), metric="exact") == (3, 3)


def test_versions_with_no_shared_id_pass_nothing():
    a, b = one_side(paired(200), "a"), one_side(paired(200, start=500), "b")
    assert compare(a, b).unusable.code == "no_shared_items"
    assert statuses(a, b) == (3, 3)


def test_a_changed_expected_value_is_not_a_regression():
    a = one_side(paired(200), "a")
    b = [{**row, "expected": "-1"} for row in a[:10]] + a[10:]
    report = compare(a, b)
    assert (report.verdict, report.counts.expected_differs, report.compared) == (
        "no_worse",
        10,
        190,
    )
    assert len(report.ambiguous) == 10


def test_near_misses_that_change_the_verdict_give_both_readings():
    rows = [{**row, "output_a": row["expected"]} for row in paired(200)]
    report = compare(rows, metric="exact")
    assert (report.verdict, report.near_miss_reading.verdict) == ("worse", "no_worse")
    assert "Counting near misses as right, it is no worse" in report.summary
    assert report.counts.regression_kinds["format"] == 200


def graded(pairs):
    return [{"id": n, "score_a": a, "score_b": b} for n, (a, b) in enumerate(pairs)]


def test_graded_scores_keep_their_units():
    report = compare(graded([(5, 3)] * 10 + [(4, 4)] * 9 + [(1, 2)]))
    assert (report.verdict, report.a.score, report.b.score) == ("worse", 4.35, 3.4)
    assert (report.delta, report.margin, report.contingency) == (-0.95, 0.12, None)
    assert report.interval[0] < -0.95 < report.interval[1] <= 0
    assert (report.counts.regressions, report.counts.improvements) == (10, 1)
    assert "Scale 1 to 5 (inferred" in str(report)


def test_lower_is_better_reverses_the_verdict_but_not_the_change():
    report = compare(
        graded([(50, 30)] * 10 + [(40, 40)] * 10), lower_is_better=True, scale=(0, 200)
    )
    assert (report.verdict, report.delta, report.margin) == ("better", -10, 6)
    assert report.interval[0] < -10 < report.interval[1] <= 0


def test_an_inferred_range_is_never_much_wider_than_the_scores():
    assert compare(graded([(12, 0), (3, 4)])).scale.high == 12
    with pytest.raises(Error, match="outside the scale"):
        compare(graded([(12, 0), (3, 4)]), scale=(0, 10))


def test_repeats_sharpen_items_and_add_none():
    once = paired(9, 7, 3, 1)
    assert compare(once * 3).p_value == compare(once).p_value == pytest.approx(0.34375)


def test_several_versions_are_each_compared_with_the_first_and_corrected():
    rows = paired(44, 6)
    long = [
        {**row, "version": version}
        for version, side in (("old", "a"), ("same", "a"), ("new", "b"))
        for row in one_side(rows, side)
    ]
    report = compare(long)
    assert [(pair.b.label, pair.alpha) for pair in report.comparisons] == [
        ("same", 0.025),
        ("new", 0.025),
    ]
    assert report.verdict == "inconclusive"
    assert compare(long, a="old", b="new").verdict == "worse"
    assert report.to_frame()["version"].value_counts()["count"].to_list() == [50, 50]


def test_answers_that_differ_are_tested_against_repeats():
    def rows(b_says):
        return [
            {"id": n, "expected": "yes", "output_a": a, "output_b": b_says(a)}
            for n in range(40)
            for a in ("yes", "yes", "no")
        ]

    same = compare(rows(lambda a: a)).behaviour.answers_differ
    assert (same.share, same.beyond_noise) == (pytest.approx(4 / 9), False)
    steady = [{**row, "output_a": "yes"} for row in rows(lambda _: "no")]
    assert compare(steady).behaviour.answers_differ.beyond_noise


def test_latency_is_tested_and_can_be_required():
    rows = paired(30, latency_a=1.0, latency_b=2.5)
    [latency] = [shift for shift in compare(rows).behaviour.measures if shift.name == "latency"]
    assert (latency.a, latency.b, latency.shifted) == (1.0, 2.5, True)
    assert compare(rows, require="latency<=2").exit_status == 1
    assert compare(rows, require="cost<=2").exit_status == 3


@pytest.mark.parametrize(
    ("requirement", "status"),
    [
        ("accuracy>=0.9", 0),
        ("accuracy > 90%", 1),
        ("math:regressions<=2", 1),
        ("category=math:regressions<=3", 0),
        ("art:regressions<=2", 3),
        ("pValue>=0.05", 0),
        ("flaky==0", 3),
    ],
)
def test_requirements(requirement, status):
    rows = paired(7, 3, category="math") + paired(20, start=10, category="prose")
    assert compare(rows, require=requirement).exit_status == status


@pytest.mark.parametrize(
    "requirement", ["verdict!=wrose", "acuracy>0.5", "delta>=-3", "accuracy", "accuracy>=nan"]
)
def test_a_requirement_that_could_never_fail_or_be_read_is_refused(requirement):
    with pytest.raises(Error, match="requirement"):
        compare(paired(5), require=requirement)


def test_require_raises_unless_it_holds():
    report = compare(paired(40, 6))
    assert report.require("accuracy>=0.8") is report
    with pytest.raises(shiftmap.Error, match=r"accuracy is 0\.869"):
        report.require("accuracy>=0.9")


def test_a_scorer_that_raises_is_counted_apart_and_its_error_is_shown():
    def metric(output, expected):
        return 1 / (output != "It is 3.") > 0

    report = compare(paired(10), metric=metric)
    assert (report.compared, report.a.errors, report.a.scorer_errors) == (9, 0, 1)
    assert "ZeroDivisionError" in report.failed[0].note


def test_a_scorer_that_fails_on_one_version_neither_blames_the_model_nor_passes():
    rows = [{"id": n, "output_a": "ok", "output_b": "ok" if n % 4 else "ok."} for n in range(100)]
    report = compare(rows, metric=lambda output: {"ok": True}[output], gate=True)
    assert (report.verdict, report.error_rate.b, report.exit_status) == ("inconclusive", 0, 3)
    assert "the scorer failed on 0 of A's answers and 25 of B's" in report.unusable.message


def test_the_rule_for_expected_lists_holds_across_batches():
    part = {"expected": ["a", "b"], "output_a": "a", "output_b": "a"}
    rows = [{"id": n, **part} for n in range(9000)]
    rows.append({**part, "id": "whole", "output_a": '["a", "b"]'})
    assert compare(rows).b.score == compare(rows[-9:]).b.score == 0


def test_a_plain_word_as_a_pattern_matches_in_any_case_and_script():
    pairs = [("Zürich", "in ZÜRICH"), ("москва", "Это Москва."), ("東京", "首都は東京"), ("é", "e")]
    rows = [{"expected": key, "output_a": text, "output_b": ""} for key, text in pairs]
    assert compare(rows, metric="regex").a.score == 0.75


def test_outputs_beside_ready_made_scores_still_give_kinds_and_answers():
    said = ["Paris.", "", "I can't help with that.", "Lyon"]
    rows = [
        {"id": n, "output_a": "Paris", "output_b": text, "score_a": 1, "score_b": int(n == 0)}
        for n, text in enumerate(said)
    ]
    report = compare(rows)
    assert [item.kind for item in report.regressions] == ["no_answer", "no_answer", "answer"]
    assert report.behaviour.answers_differ.share == 0.75


def test_a_stored_run_against_itself_passes_nothing():
    with shiftmap.Store() as store:
        saved = store.save(shiftmap.read(paired(200))[0], version="v1")
    assert statuses(saved.info.id, "v1") == (3, 3)
