import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import shiftmap
from shiftmap.cli.app import app
from tests.labels.labelled import draw, labels_of, level_versions, results

RNG = np.random.default_rng(0)
A, B, SCORED_B = level_versions(RNG)
SEEN = 1.0 * SCORED_B - A
CHOSEN = draw(RNG, SEEN, (70, 110, 20))
BIASED = results(A, SCORED_B, category=["x", "y"] * 500)
LABELS = labels_of(A, B, CHOSEN)


def status_of(*sources, **options):
    return shiftmap.compare(*sources, **options).exit_status


def codes_of(report):
    return {notice.code: notice.message for notice in report.warnings}


def test_the_change_is_each_stratums_labelled_mean_weighted_by_its_size():
    report = shiftmap.compare(BIASED, labels=LABELS)
    strata = np.where((SEEN == 0) & ~A, 2, SEEN)
    truth = (1.0 * B - A)[CHOSEN]
    expected = sum(
        np.mean(strata == code) * truth[strata[CHOSEN] == code].mean() for code in set(strata)
    )
    labels = report.to_dict()["labels"]
    assert labels["delta"] == report.delta == pytest.approx(expected)
    assert labels["interval"] == list(report.interval)
    assert (labels["items"], labels["favours"], labels["a"]["agreement"]) == (200, "a", 1)
    assert labels["b"]["falseFails"] == pytest.approx(np.mean(B & ~SCORED_B), abs=0.02)
    assert {item["id"] for item in labels["disagreements"]} <= {
        f"q{number}" for number in np.flatnonzero(B != SCORED_B)
    }
    assert "The scorer favours A over B" in report.render("text")
    shown = report.to_frame().filter(scorer_agreement="disagrees")
    assert shown["score_b", "people_b"].rows() == [(0, "pass")] * labels["disagreeing"]


def test_a_biased_scorer_fails_no_gate_by_a_slice_or_a_count():
    assert all(part.verdict == "worse" for part in shiftmap.compare(BIASED).slices)
    assert status_of(BIASED, labels=LABELS, gate=True, margin=8) == 0
    assert status_of(BIASED, labels=LABELS, require=["verdict!=worse", "accuracy>=0.7"]) == 0
    assert status_of(BIASED, labels=LABELS, require="regressions<=100") == 3


def test_a_blind_scorer_passes_no_gate_because_it_saw_nothing_get_worse():
    right, people_b = np.ones(60, bool), np.arange(60) % 2 == 0
    assert status_of(results(right, right), gate=True) == 0
    few, many = (labels_of(right, people_b, range(count)) for count in (1, 30))
    assert status_of(results(right, right), labels=few, gate=True) == 3
    assert status_of(results(right, right), labels=many, gate=True) == 1


def test_a_slice_that_only_people_see_fall_fails_the_gate():
    kind = np.arange(600) % 3
    a, b = kind != 1, kind != 0
    frame = results(a, a, category=[f"c{code}" for code in kind])
    report = shiftmap.compare(frame, labels=labels_of(a, b, range(90)), gate=True)
    worst = report.slices[0]
    assert (report.delta, worst.value, worst.delta, worst.verdict) == (0, "c0", -1, "worse")
    assert report.exit_status == 1


@pytest.mark.parametrize("cluster", ["none", "page"])
def test_labels_on_every_item_give_peoples_own_comparison(cluster):
    tags = {"category": ["x", "y"] * 500, "page": np.arange(1000) // 7}
    people = shiftmap.compare(results(A, B, **tags), cluster=cluster, by="category")
    corrected = shiftmap.compare(
        results(A, SCORED_B, **tags), labels=labels_of(A, B), cluster=cluster, by="category"
    )

    def figures(report):
        parts = [report, *report.slices]
        return report.reach, [(x.verdict, x.delta, x.interval, x.p_value) for x in parts]

    assert figures(corrected) == figures(people)
    assert corrected.labels.regressions == people.counts.regressions


def test_an_empty_stratum_gives_no_verdict_and_says_what_to_label():
    only_regressions = labels_of(A, B, draw(RNG, SEEN, (50, 0, 0)))
    report = shiftmap.compare(BIASED, labels=only_regressions, require="verdict!=worse")
    assert (report.verdict, report.exit_status, report.labels.delta) == ("inconclusive", 3, None)
    assert f"{(SEEN > 0).sum()} items that got better" in codes_of(report)["empty_stratum"]


def test_labels_of_one_version_say_nothing_of_the_other():
    rows = [
        {"id": n, "expected": "yes", "output_a": "yes", "output_b": "yes" if n % 2 else "no"}
        for n in range(40)
    ]
    labels = [{"id": n, "version": "A", "label": "pass"} for n in range(40)]
    report = shiftmap.compare(rows, labels=labels, require="verdict!=worse")
    assert (report.exit_status, report.labels.b, report.labels.agreement) == (3, None, None)
    assert report.unusable.message.startswith("no output of B has a label")


def test_labels_that_avoid_part_of_a_direction_are_not_spread_over_it():
    chosen = [*draw(RNG, SEEN, (20, 0, 20)), *np.flatnonzero((SEEN == 0) & ~A)[:20]]
    report = shiftmap.compare(BIASED, labels=labels_of(A, B, chosen))
    assert "stayed level" in report.unusable.message
    by_chance = [*draw(RNG, SEEN, (20, 0, 20)), *np.flatnonzero((SEEN == 0) & A)[:5]]
    assert shiftmap.compare(BIASED, labels=labels_of(A, B, by_chance)).unusable is None


def test_unknown_ids_and_one_sided_labels_are_named_and_change_nothing():
    spare = np.setdiff1d(np.arange(1000), CHOSEN)[0]
    more = pl.DataFrame({"id": ["zz", f"q{spare}"], "version": "B", "label": 0.0})
    report = shiftmap.compare(BIASED, labels=[LABELS, more])
    assert report.interval == shiftmap.compare(BIASED, labels=LABELS).interval
    assert "'zz'" in codes_of(report)["unknown_labels"]
    assert "1 item" in codes_of(report)["one_sided_labels"]
    with pytest.raises(shiftmap.Error, match="none of the labels' ids"):
        shiftmap.compare(BIASED, labels=more.head(1).to_dicts())


def test_identical_outputs_need_no_labels():
    rows = [
        {"id": f"q{n}", "expected": "blue", "output_a": "blue", "output_b": "blue"}
        | ({"output_b": "azure"} if n < 12 else {})
        for n in range(50)
    ]
    right = np.ones(50, bool)
    assert status_of(rows, gate=True, metric="exact") == 1
    report = shiftmap.compare(
        rows, labels=labels_of(right, right, range(12)), gate=True, metric="exact"
    )
    assert (report.delta, report.b.score, report.nothing_worse, report.exit_status) == (
        0,
        1,
        True,
        0,
    )


def test_labels_settle_a_scorer_that_could_read_nothing():
    rows = [
        {"id": f"q{n}", "expected": "blue", "output_a": "azure", "output_b": "red"}
        for n in range(100)
    ]
    assert shiftmap.compare(rows, metric="exact").unusable
    labels = labels_of(np.ones(100), np.zeros(100), range(20))
    assert shiftmap.compare(rows, metric="exact", labels=labels).verdict == "worse"


def test_labels_settle_unsure_outputs():
    rows = [
        {"id": f"q{n}", "expected": "Stanford Cardinal", "output_a": "Stanford Cardinal"}
        | {"output_b": "Stanford" if n < 40 else "It was the Stanford Cardinal."}
        for n in range(200)
    ]
    assert shiftmap.compare(rows).unusable.code == "unsure_outputs_decide"
    right, chosen = np.ones(200), range(20, 120)
    assert status_of(rows, labels=labels_of(right, right, chosen), gate=True, margin=5) == 0
    assert status_of(rows, labels=labels_of(right, np.arange(200) >= 40, chosen), gate=True) == 1


def test_failed_calls_that_could_change_the_corrected_verdict_leave_none():
    scored_b = np.where(np.arange(1000) < 900, SCORED_B, np.nan)
    scored_a = np.where(np.arange(1000) < 900, A, np.nan)
    report = shiftmap.compare(results(scored_a, scored_b).fill_nan(None), labels=LABELS)
    assert report.unusable.code == "failed_calls_decide"
    scored_b[5:], scored_a[5:] = SCORED_B[5:], A[5:]
    scored_b[:2] = np.nan
    few = shiftmap.compare(results(scored_a, scored_b).fill_nan(None), labels=LABELS, margin=9)
    assert few.verdict == "no_worse"


def test_winners_count_as_a_win_and_a_loss_and_measure_no_accuracy():
    winners = np.array(["A", "tie", "B"])[1 + B[CHOSEN] - A[CHOSEN]]
    labels = pl.DataFrame({"id": [f"q{number}" for number in CHOSEN], "winner": winners})
    report = shiftmap.compare(BIASED, labels=labels, require="accuracy>=0.1")
    assert report.interval == shiftmap.compare(BIASED, labels=LABELS).interval
    assert report.exit_status == 3


@pytest.mark.parametrize("kind", ["label", "winner"])
def test_with_nothing_to_score_by_the_labels_alone_give_the_verdict(kind):
    rows = [{"id": f"q{n}", "output_a": "a", "output_b": "ab"[n < 200]} for n in range(400)]
    labels = labels_of(np.ones(400), np.arange(400) % 2, range(40))
    if kind == "winner":
        labels = [{"id": f"q{n}", "winner": ["A", "tie"][n % 2]} for n in range(40)]
    report = shiftmap.compare(rows, labels=labels, gate=True)
    assert (report.verdict, report.delta, report.exit_status) == ("worse", -0.25, 1)
    assert (report.labels.agreement, report.labels.favours) == (None, None)


def test_winners_overrule_a_judge_that_always_takes_the_first():
    def judge(question):
        return '{"reason": "It came first.", "winner": "first"}'

    rows = [{"id": n, "input": f"Q{n}", "output_a": "a", "output_b": "b"} for n in range(30)]
    options = {"judge": judge, "pairwise": True, "gate": True, "require": "win_rate>=0.9"}
    assert status_of(rows, **options) == 3
    report = shiftmap.compare(rows, labels=[{"id": n, "winner": "B"} for n in range(20)], **options)
    assert (report.verdict, report.b.score, report.exit_status) == ("better", 1, 0)
    assert "0 wins" not in report.summary


def test_labels_on_another_scale_are_not_shrunk_into_the_margin():
    scores = np.linspace(0, 100, 200)
    labels = labels_of(np.full(200, 5), np.full(200, 4), range(0, 200, 2))
    report = shiftmap.compare(results(scores, scores), labels=labels)
    assert (report.verdict, report.delta) == ("worse", -25)
    assert "label of 5 is the best and counts as 100" in report.labels.reading


def test_a_pass_is_good_even_where_lower_scores_are_better():
    labels = LABELS.with_columns(
        label=pl.when(version="A").then(pl.lit("pass")).otherwise(pl.lit("fail"))
    )
    assert shiftmap.compare(BIASED, labels=labels, lower_is_better=True).verdict == "worse"


def test_each_of_three_versions_is_corrected_and_repeats_add_no_items():
    sides = {"base": A, "same": SCORED_B, "bad": A}
    frame = pl.concat(
        pl.DataFrame({"id": BIASED["id"], "version": name, "repeat": repeat, "score": 1.0 * side})
        for name, side in sides.items()
        for repeat in range(2)
    )
    labels = [
        labels_of(A, B, CHOSEN, ("base", "same")),
        labels_of(A, A & (np.arange(1000) % 2 == 0), CHOSEN, ("base", "bad")),
    ]
    report = shiftmap.compare(frame, labels=labels, margin=9)
    verdicts = {pair.b.label: pair.verdict for pair in report.comparisons}
    assert verdicts == {"same": "no_worse", "bad": "worse"}
    assert "bad has people's labels on 200 items" in report.render("text")


def test_the_labels_said_to_settle_a_verdict_do_so():
    a, b = np.arange(2000) % 10 >= 1, np.arange(2000) % 10 != 1
    frame, same = results(a, b), np.ones(2000)

    def compare(count):
        chosen = draw(RNG, 1.0 * b - a, np.ceil(np.array([1, 4, 1]) * count / 6).astype(int))
        return shiftmap.compare(frame, labels=labels_of(same, same, chosen))

    needed = 30 + compare(30).labels.more_labels
    assert (compare(0.8 * needed).verdict, compare(needed).verdict) == ("inconclusive", "no_worse")


def test_a_run_is_corrected_and_bad_labels_cost_no_call():
    asked = []

    def old(text):
        asked.append(text)
        return "blue"

    def new(text):
        return "azure"

    rows = [{"id": f"q{n}", "input": f"colour {n}", "expected": "blue"} for n in range(40)]
    labels = labels_of(np.ones(40), np.ones(40))
    for options, message in (
        ({"targets": [old], "labels": labels}, "corrects a comparison"),
        ({"targets": [old, new], "labels": "absent.csv"}, "absent.csv|no such file"),
        ({"targets": [old, new], "labels": labels, "stop_early": True}, "stops early"),
    ):
        with pytest.raises(shiftmap.Error, match=message):
            shiftmap.run(rows, **options)
    assert not asked
    report = shiftmap.run(rows, targets=[old, new], labels=labels, metric="exact", gate=True)
    assert (report.comparison.delta, report.exit_status) == (0, 0)


def test_the_command_never_writes_over_the_labels(tmp_path):
    BIASED.write_csv(data := tmp_path / "results.csv")
    LABELS.write_csv(labels := tmp_path / "labels.csv")
    command = ["compare", str(data), "--labels", str(labels), "--items", str(labels)]
    assert CliRunner().invoke(app, command).exit_code != 0
    assert pl.read_csv(labels).equals(LABELS)


def test_a_suites_labels_start_from_its_folder(tmp_path):
    (tmp_path / "app.py").write_text("def old(text): return 'a'\ndef new(text): return 'b'\n")
    (tmp_path / "qa.csv").write_text("id,input,expected\nq0,x,a\nq1,y,a\n")
    labels_of(np.ones(2), np.ones(2)).write_csv(tmp_path / "people.csv")
    (suite := tmp_path / "shiftmap.yaml").write_text(
        "dataset: qa.csv\ntargets: [python:app.py:old, python:app.py:new]\nlabels: people.csv\n"
    )
    assert shiftmap.run(suite).comparison.delta == 0


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["pass_fail", "graded", "winner"])
def test_kappa_and_agreement_match_scikit_learn(kind):
    from sklearn.metrics import accuracy_score, cohen_kappa_score

    rng = np.random.default_rng(1)
    people = rng.integers(1, 6, (2, 500)) if kind == "graded" else rng.integers(0, 2, (2, 500))
    scorer = np.where(rng.random((2, 500)) < 0.3, rng.permutation(people, axis=1), people)
    seen = scorer[1] - scorer[0]
    strata = np.where((seen == 0) & (scorer[0] == scorer.min()), 2, np.sign(seen))
    chosen = draw(rng, seen, (60, 40, 20))
    weights = [np.sum(strata == code) / np.sum(strata[chosen] == code) for code in strata[chosen]]
    labels, rated = labels_of(*people, chosen), (scorer[1, chosen], people[1, chosen])
    if kind == "winner":
        rated = seen[chosen], (people[1] - people[0])[chosen]
        winners = np.array(["A", "tie", "B"])[1 + rated[1]]
        labels = pl.DataFrame({"id": labels["id"].head(120), "winner": winners})
    found = shiftmap.compare(results(*scorer), labels=labels).labels
    found = found if kind == "winner" else found.b
    linear = "linear" if kind == "graded" else None
    assert found.kappa == pytest.approx(
        cohen_kappa_score(*rated, weights=linear, sample_weight=weights)
    )
    if kind != "graded":
        assert found.agreement == pytest.approx(accuracy_score(*rated, sample_weight=weights))


def test_true_under_a_harms_name_is_the_harm_and_no_pass():
    a, b = np.arange(200) < 10, np.arange(200) < 80
    table = results(a, b).rename({"score_a": "hallucinated_a", "score_b": "hallucinated_b"})
    labels = labels_of(a, b).cast({"label": pl.Boolean})
    options = {"scorer": "hallucinated", "gate": True}
    named = shiftmap.compare(table, labels=labels.rename({"label": "hallucinated"}), **options)
    assert (named.verdict, named.exit_status) == ("worse", 1)
    unnamed = shiftmap.compare(table, labels=labels, **options)
    assert (unnamed.unusable.code, unnamed.exit_status) == ("labels_reversed", 3)


def test_labels_say_that_they_leave_classes_untested():
    kinds = ["billing", "refund", "shipping"] * 20
    rows = [
        {"id": f"q{n}", "expected": kind, "output_a": kind, "output_b": kind.title()}
        for n, kind in enumerate(kinds)
    ]
    report = shiftmap.compare(rows, labels=labels_of(np.ones(60), np.ones(60)))
    assert "parts_not_tested" in [warning.code for warning in report.warnings]
