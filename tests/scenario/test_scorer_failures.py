"""A scorer's or judge's failure is told apart from a failed call, and no gate passes on it."""

import csv
import json

import pytest

import shiftmap


def run_perturbed(tmp_path, unscorable, items=40, **options):
    """Map a model that is always right, under a metric that raises on the chosen items."""
    dataset = tmp_path / "questions.csv"
    rows = "".join(f"Please say the number {n} back,{n}\n" for n in range(items))
    dataset.write_text(f"input,expected\n{rows}")

    def metric(output, expected):
        if int(expected) in unscorable:
            raise KeyError("rubric")
        return output == expected

    def model(text):
        return text.split()[-2]

    return shiftmap.run(dataset, model, perturb=["typos"], metric=metric, progress=False, **options)


def test_a_scorer_that_often_fails_is_named_and_the_gate_does_not_pass(tmp_path):
    report = run_perturbed(tmp_path, range(20, 40), gate=True)
    card = report.scorecards[0]
    assert (card.errors, card.unusable.code, report.exit_status) == (0, "scorer_failed", 3)
    assert card.scorer_errors >= 80
    assert f"The scorer failed on {card.scorer_errors} of {card.calls} answers" in str(report)
    assert "KeyError" in card.unusable.message
    assert "calls to" not in str(report)


@pytest.mark.parametrize("requirement", ["errors<=0", "error_rate<=0"])
def test_a_few_scorer_failures_are_counted_apart_and_meet_no_limit_on_errors(tmp_path, requirement):
    report = run_perturbed(tmp_path, [39], require=[requirement])
    report.save(tmp_path / "map.json")
    card = json.loads((tmp_path / "map.json").read_text())["scorecards"][0]
    assert (card["errors"], card["unusable"], report.exit_status) == (0, None, 1)
    assert f"the scorer failed on {card['scorerErrors']}" in str(report)
    assert "failed call" not in str(report)
    report.save_items(tmp_path / "items.csv")
    with (tmp_path / "items.csv").open() as items:
        failed = [row for row in csv.DictReader(items) if row["outcome"] == "failed"]
    assert len(failed) == 2
    assert all("the scorer failed: KeyError" in str(row) for row in failed)


def test_a_judge_that_fails_at_one_level_leaves_it_untested_and_is_named():
    scenario = shiftmap.Scenario(
        prompt="{who} has {coins} coins.",
        slots={"who": ["Ann", "Jamal"], "coins": {"from": 1, "to": 12}},
        vary={"who": "nominal"},
        answer={"judge": "Is it rude?", "choices": ["yes", "no"], "correct": "no"},
    )

    def judge(text):
        return "Hard to say." if "Jamal has 12" in text or "Jamal has 11" in text else "no"

    report = shiftmap.run(scenario, lambda text: text, judge=judge, gate=True, progress=False)
    card = report.scorecards[0]
    assert (card.errors, report.exit_status) == (0, 3)
    assert card.scorer_errors > 0
    assert card.axes[0].unmeasured.endswith("who=Jamal have no answer that the scorer could score")
