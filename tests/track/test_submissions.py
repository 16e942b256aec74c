from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shiftmap
from shiftmap.evaluation import baselines
from shiftmap.evaluation.submissions import evaluate_submission
from tests.track.conftest import BAD, GOOD, SORRY, direction, evaluate, mixed

HIGH, LOW = [0.9, 0.8, 0.95, 0.85] * 3, [0.6, 0.7, 0.65, 0.55] * 3


def test_outputs_gathered_elsewhere_give_the_same_result():
    evaluate(mixed(19, 1), store="own.db")
    asked = evaluate(mixed(8, 11, failed=1), store="own.db")
    common = {"prompt": "My order is late.", "assertions": [SORRY]}
    evaluate_submission(common | {"outputs": [GOOD] * 19 + [BAD]})
    assert (
        evaluate_submission(common | {"outputs": [GOOD] * 8 + [BAD] * 11 + [None]}).uq == asked.uq
    )


def test_scores_with_their_own_baseline_store_nothing():
    result = evaluate_submission({"scores": {"tone": LOW}, "baseline": {"scores": {"tone": HIGH}}})
    assert direction(result) == "regression"
    assert result.render("html")
    assert not shiftmap.Store().exists()


def test_scores_under_a_new_name_hide_no_regression():
    def submit(**scores):
        return evaluate_submission({"name": "bot", "scores": scores})

    submit(tone=HIGH, facts=HIGH)
    assert direction(submit(tone=LOW, facts=HIGH)) == "regression"
    assert submit(mood=LOW, facts=HIGH).status == "unusable"
    assert submit(tone=HIGH, facts=HIGH, added=LOW).passed


@pytest.mark.parametrize(
    "extra",
    [
        {"assertions": [{"type": "function", "function": "python:made.py:score"}]},
        {"assertions": [{"type": "semantic", "criterion": "is kind"}]},
        {"assertions": [{"type": "json_schema", "schema": {"patternProperties": {"a": {}}}}]},
        {"judge": "python:made.py:score"},
        {"compareAgainst": "baseline.json"},
        {"scores": {"tone": [1, 1]}},
        {"scores": {"tone": [float("nan")]}},
        {"outputs": []},
        {"scores": {"\ud800": [1]}},
        {"assertions": []},
    ],
)
def test_a_submission_reaches_no_file_function_or_model(extra):
    Path("made.py").write_text("open('ran', 'w')\ndef score(output): return 1")
    evaluate(mixed(20))
    baselines.export("baseline.json")
    with pytest.raises(shiftmap.Error):
        evaluate_submission({"outputs": [GOOD], "assertions": [SORRY]} | extra)
    assert not Path("ran").exists()
    assert len(shiftmap.Store().find()) == 1


text = st.text(st.characters(), max_size=6)
output = st.fixed_dictionaries({}, optional=dict.fromkeys(["output", "error", "input"], text))
score = st.none() | st.sampled_from([0, 0.5, 1, 4, -1e15, 1e-320])
gathered = st.integers(1, 4).flatmap(
    lambda size: st.fixed_dictionaries(
        {
            "scores": st.dictionaries(
                st.sampled_from("ab"), st.lists(score, min_size=size, max_size=size)
            )
        },
        optional={"outputs": st.lists(st.none() | text | output, min_size=size, max_size=size)},
    )
)


@settings(max_examples=25)
@given(gathered, gathered, st.sampled_from([[], [SORRY], [{"type": "latency", "max": 1}]]))
def test_any_submission_gives_a_report_or_an_error(current, baseline, assertions):
    try:
        result = evaluate_submission(current | {"baseline": baseline, "assertions": assertions})
    except shiftmap.Error as error:
        assert error.fix
    else:
        assert result.passed == all(it.status == "passed" for it in result.checks())
        assert result.render() and result.render("json") and result.to_frame().height
