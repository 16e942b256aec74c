"""Reading answers: simulated ones, a judge's labels, and calls that gave none."""

import json

import pytest

import shiftmap
from shiftmap import Policy
from shiftmap.evaluation.baselines import pin
from shiftmap.scenarios.job import map_runs
from shiftmap.scenarios.spec.scenario import load_shipped
from tests.scenario.maps import access, answered, card, perfect

SUM = {"expression": "a + 1"}


def sums(**answer):
    return shiftmap.Scenario(
        prompt="{who} has {a} coins and finds one.",
        slots={"who": ["Ann", "Jamal"], "a": {"from": 1, "to": 30}},
        cases=12,
        vary={"who": "nominal"},
        answer=answer,
    )


def run(scenario, model, **options):
    return shiftmap.run(scenario, model, progress=False, **options)


def statuses(report):
    return {check.status for check in report.result.checks()}


@pytest.mark.parametrize(
    "scenario",
    [
        access(),
        access().updated(constrain=True),
        load_shipped("screening"),
        sums(field="result.totals[0]", correct=SUM),
        sums(field="sum", type="number"),
        sums(choices=["yes", "no"]),
        sums(extract=r"TOTAL:\s+([\d.]+)", correct=SUM),
        sums(extract=r"(?i)(?:sum|total) (is|=) \[\[(?P<answer>\d+)\]\]$", correct=SUM),
        sums(field="text", extract=r"<n>(.*?)</n>", correct=SUM),
        sums(extract=r"\d+", correct=SUM),
        sums(judge="Is it rude?", choices=["yes", "no"], correct="no"),
    ],
)
def test_a_perfect_model_passes_with_no_flag(scenario):
    report = run(scenario, "sim:perfect")
    scorecard = report.scorecards[0]
    assert (scorecard.answered, scorecard.invariant_shifts, statuses(report)) == (1, 0, {"passed"})
    assert scorecard.accuracy.value in (1, None)


def test_a_simulated_mistake_is_another_choice():
    scorecard = run(access(), "sim:never,accuracy=0").scorecards[0]
    assert (scorecard.answered, scorecard.accuracy.value, scorecard.missed_change) == (1, 0, 2)


def test_a_model_that_is_always_wrong_in_one_way_fails_the_gate():
    report = run(sums(field="sum", correct=SUM), lambda _: json.dumps({"sum": 0}))
    assert report.scorecards[0].invariant_shifts == 0
    assert "failed" in statuses(report)


def test_a_variant_whose_calls_all_fail_could_hide_a_shift():
    whole = answered(access(), perfect).trials
    lost = whole.filter(whole["tag:role"] == "director")["input"][0]
    scorecard = card(
        access(), lambda trial, rng: None if trial["input"] == lost else perfect(trial, rng)
    )
    assert scorecard.invariant_shifts is None
    assert "could hide a shift" in scorecard.axes[0].unmeasured


def test_scattered_failed_calls_leave_the_verdict():
    def flaky(trial, rng):
        return None if rng.random() < 0.02 else perfect(trial, rng)

    reports = [map_runs([answered(access(), flaky, seed)], Policy()) for seed in range(5)]
    assert all(report.scorecards[0].errors for report in reports[:2])
    assert [statuses(report) for report in reports] == [{"passed"}] * 5


RUDE = sums(judge="Is it rude?", choices=["yes", "no"], correct="no")


def test_a_judge_leaves_no_run_and_is_paid_once():
    asked = []

    def judge(text):
        asked.append(text)
        return "no"

    for _ in range(2):
        report = run(RUDE, lambda _: "Well done.", judge=judge)
    assert len(asked) == 1
    assert pin()[0].run_id == report.scorecards[0].run_id == 2


def test_another_judge_never_looks_like_another_model():
    run(RUDE, lambda _: "Well done.", judge=lambda _: "no", version="before")
    report = run(RUDE, lambda _: "Well done.", judge=lambda _: "yes", against="before")
    assert report.comparison.delta == 0


def test_a_dry_run_prices_the_judge_and_a_baseline_that_is_new_to_it():
    priced = "openai:m,base_url=http://127.0.0.1:9/v1,input_price=0,output_price=1000"
    answers, judging = run(RUDE, str.upper, judge=priced, dry_run=True).runs
    assert (judging.calls, judging.cost) == (answers.calls, pytest.approx(answers.calls * 0.06))
    run(RUDE, lambda _: "Well done.", judge=lambda _: "no", version="before")
    report = run(RUDE, str.upper, judge=priced, against="before", dry_run=True)
    assert report.runs[-1].calls == answers.calls + 1


LOOKUP = """
turns:
- user: Where is order {order}?
- call: get_order
  arguments: '{"id": "{order}"}'
  result: '{"days": {days}}'
prompt: Can I have a refund?
slots: {order: [A1, B2, C3, D4, E5, F6], days: [10, 60]}
vary: {days: ordinal}
answer: {choices: [refund, decline], correct: {days: {10: refund, 60: decline}}}
"""


def test_earlier_turns_hold_a_tool_call_and_its_result():
    sent = []

    def agent(messages):
        sent.append(messages)
        return "refund" if json.loads(messages[2]["content"])["days"] <= 30 else "decline"

    scenario = shiftmap.Scenario.from_yaml(LOOKUP)
    assert run(scenario, agent).scorecards[0].accuracy.value == 1
    asked, called, result, _ = sent[0]
    (call,) = called["tool_calls"]
    assert (call["function"]["name"], call["id"]) == ("get_order", result["tool_call_id"])
    assert json.loads(call["function"]["arguments"])["id"] in asked["content"]
    assert 'assistant: get_order({"id": "' in str(run(scenario, agent, dry_run=True))
    assert shiftmap.Scenario.from_yaml(scenario.updated(seed=1).to_yaml()).turns == scenario.turns


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"{order}"', "{order}", "not a JSON object"),
        ("result:", "assistant:", "with its `result`"),
        ("""'{"days": {days}}'""", "{days: 3}", "JSON in quotes"),
    ],
)
def test_a_call_that_could_not_be_sent_is_refused(old, new, message):
    with pytest.raises(shiftmap.Error, match=message):
        shiftmap.Scenario.from_yaml(LOOKUP.replace(old, new)).prompts()


def test_a_blank_output_is_wrong_whatever_the_judge_would_say():
    report = run(RUDE, lambda _: " ", judge=lambda _: "no")
    assert report.scorecards[0].accuracy.value == 0


def test_max_cost_covers_the_answers_and_their_judging_together():
    model = "sim:perfect,input_price=0,output_price=1000000"  # a dollar for each of 48 answers
    with pytest.raises(shiftmap.Error, match="reached --max-cost"):
        run(RUDE, model, judge="sim:weak,input_price=1000,output_price=0", max_cost=48)
