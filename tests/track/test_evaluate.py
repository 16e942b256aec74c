import asyncio
import json

import pytest

import shiftmap
from shiftmap.api.history import show
from shiftmap.core.target import Reply
from shiftmap.demo.tour import demo_tracking
from shiftmap.report.blocks import Chart, Note, Table
from tests.track.conftest import BAD, GOOD, SORRY, direction, evaluate, mixed, replying

AS_SCORE = {"type": "function", "function": lambda output: float(output), "name": "quality"}


def test_a_planted_regression_is_reported_with_its_cause_and_again_on_a_rerun(location):
    def run(model, line, version):
        prompt = f"{line}\nMy order is late."
        return evaluate(model, prompt=prompt, version=version, project="support", store=location)

    first = run(mixed(19, 1), "Be kind.", "v2.0.0")
    assert first.passed
    assert first.to_dict()["uq"]["baselineComparison"] is None
    assert "first run" in str(first)
    for _ in range(2):
        result = run(mixed(8, 12), "Be brief.", "v2.1.0")
        found = result.to_dict()["uq"]["baselineComparison"]
        assert not result.passed
        assert found.items() >= {
            "baselineVersion": "v2.0.0",
            "baselinePassRate": 0.95,
            "currentPassRate": 0.4,
            "shift": -0.55,
            "significant": True,
            "direction": "regression",
            "evidence": "strong",
        }.items()  # fmt: skip
        assert found["ks"]["statistic"] == pytest.approx(0.55)
        assert "-Be kind.\n+Be brief." in result.diagnosis.causes[0].diff
        assert [it.output for it in result.diagnosis.examples] == [GOOD, BAD]
        assert {it.example: it.change for it in result.uq.modes} == {GOOD: "shrunk", BAD: "grown"}
    assert show(result.run_id, store=location).to_dict() == result.to_dict()
    assert run(mixed(19, 1), "Be kind.", "v2.2.0").passed


def test_the_async_twin_and_a_first_run_that_fails():
    result = asyncio.run(shiftmap.aevaluate("Hello", mixed(15, 5), [SORRY]))
    assert (result.passed, result.status, result.pass_rate) == (False, "failed", 0.75)
    assert evaluate(mixed(16, 4), name="at the mark").passed


@pytest.mark.parametrize(
    ("before", "after", "margin", "expected"),
    [
        ("0.91", "0.90", None, "changed"),
        ("0.91", "0.88", None, "regression"),
        ("0.91", "0.88", 5, "changed"),
        ("0.51", "0.49", None, "regression"),  # by its pass rate
        ("0.8", "0.9", None, "improvement"),
        ("0.9", "0.9", 0, "none"),
    ],
)
def test_a_shift_must_reach_the_margin(before, after, margin, expected):
    evaluate(replying(before), [AS_SCORE])
    result = evaluate(replying(after), [AS_SCORE], margin=margin)
    assert (direction(result), result.passed) == (expected, expected != "regression")


def test_ks_decides_on_request():
    evaluate(replying(*(f"0.{n}" for n in range(70, 90))), [AS_SCORE])
    found = evaluate(replying(*(f"0.{n}" for n in range(61, 81))), [AS_SCORE], test="ks")
    found = found.uq.baseline_comparison
    assert (found.p_value, found.direction) == (found.ks.p_value, "regression")


def test_slow_creep_is_a_regression_until_it_is_mended():
    results = [evaluate(replying(it), [AS_SCORE]) for it in ("0.9", "0.88", "0.86", "0.86", "0.9")]
    assert [it.passed for it in results] == [True, True, False, False, True]
    assert results[2].uq.baseline_comparison.creep.since_run_id == 1
    assert "since run 1" in str(results[2])


@pytest.mark.parametrize(
    ("model", "status", "moved"),
    [
        (mixed(19, failed=1), "passed", "none"),
        (mixed(15, 1, failed=4), "unusable", "none"),
        (mixed(10, failed=10), "failed", "regression"),
        (mixed(0, failed=20), "failed", "regression"),
    ],
)
def test_failed_calls(model, status, moved):
    evaluate(mixed(20))
    result = evaluate(model)
    assert (result.status, direction(result)) == (status, moved)
    assert "down" in str(result)
    assert result.render("html")
    healthy = mixed(20)
    baseline = evaluate(healthy, resume=True).baseline.run_id
    assert baseline == (2 if status == "passed" else 1)
    assert healthy.calls == (4 if status == "unusable" else 20)


def test_failed_calls_that_could_hide_a_regression_leave_no_verdict():
    evaluate(mixed(20))
    assert evaluate(mixed(15, 3, failed=2), min_pass_rate=0.5).status == "unusable"


def test_a_first_run_that_mostly_fails_is_neither_passed_nor_a_baseline():
    result = evaluate(mixed(4, failed=16), min_pass_rate=0.1, gate=True)
    assert (result.passed, result.exit_status) == (False, 3)
    assert evaluate(mixed(20)).baseline is None


def test_a_run_under_the_pass_rate_does_not_lower_the_bar():
    evaluate(mixed(10, 10))
    assert direction(evaluate(mixed(18, 2))) == "improvement"
    assert evaluate(mixed(15, 5)).status == "failed"
    assert evaluate(mixed(18, 2)).baseline.run_id == 2


def test_a_rerun_that_the_test_just_misses_is_not_green():
    goods = (20, 13, 16, 16, 19)
    statuses = [evaluate(mixed(good, 20 - good), min_pass_rate=0.5).status for good in goods]
    assert statuses == ["passed", "failed", "undecided", "undecided", "passed"]


def test_a_run_that_was_cut_short_has_no_verdict():
    evaluate(mixed(20))
    assert evaluate(mixed(20), max_calls=5).status == "unusable"
    assert evaluate(mixed(20)).baseline.run_id == 1


def test_one_of_a_few_prompts_failing_once_is_undecided_as_two_are():
    def status(*failing):
        assertions = [{"type": "contains", "expected": "sorry"}]
        return shiftmap.evaluate(
            list("abcde"),
            lambda text: "no" if text in failing else "sorry",
            assertions,
            runs=1,
            min_pass_rate=0.5,
        ).status

    assert [status(), status("a"), status("a", "b")] == ["passed", "undecided", "undecided"]


def test_a_fall_in_too_few_outputs_is_not_passed():
    evaluate(replying("0.95"), [AS_SCORE], runs=2)
    assert evaluate(replying("0.6"), [AS_SCORE], runs=2).status == "undecided"
    assert evaluate(replying("0.95"), [AS_SCORE], runs=2).passed


@pytest.mark.parametrize("name", [None, "support"])
@pytest.mark.parametrize(
    "edited",
    [
        [SORRY | {"name": "apologises"}],
        [SORRY | {"expected": "refund"}],
        [SORRY, {"type": "length", "max": 500}],
    ],
)
def test_editing_the_assertions_hides_no_regression(name, edited):
    evaluate(mixed(20), name=name)
    assert direction(evaluate(mixed(8, 12), edited, name=name, min_pass_rate=0)) == "regression"


def test_a_changed_scorer_or_threshold_is_no_change_in_the_model():
    weights = [1.0]
    scaled = {"type": "function", "function": lambda output: float(output) * weights[0]}
    evaluate(replying("0.9"), [scaled])
    weights[0] = 0.7
    for assertion in (scaled, scaled | {"threshold": 0.7}):
        found = evaluate(replying("0.9"), [assertion]).uq.baseline_comparison
        assert (found.direction, found.shift, found.baseline_mean) == ("none", 0, 0.63)


def test_evaluations_and_projects_keep_apart():
    evaluate(mixed(20), name="one")
    evaluate(mixed(20))
    other = [{"type": "length", "max": 99}]
    assert evaluate(mixed(20), name="two").baseline is None
    assert evaluate(mixed(20), name="one", project="other").baseline is None
    assert evaluate(mixed(20), other, prompt="Something else").baseline is None


def answering(wrong=()):
    return lambda prompt: BAD if any(word in prompt for word in wrong) else GOOD


PROMPTS = ["My parcel is late.", "The lamp arrived broken.", "You charged me twice."]


def test_one_of_a_few_prompts_collapsing_is_a_regression_though_it_was_reworded():
    evaluate(answering(), prompt=PROMPTS, runs=8)
    prompts = ["A lamp arrived broken!", PROMPTS[2], PROMPTS[0], "A new one."]
    result = evaluate(answering(["lamp"]), prompt=prompts, runs=8, min_pass_rate=0)
    found = result.uq.baseline_comparison
    assert (found.direction, found.paired, found.prompts) == ("regression", True, 3)
    assert [it.input for it in found.moved_prompts] == prompts[:1]
    assert result.diagnosis.causes[0].summary == "1 prompt changed"


def test_a_baseline_with_no_shared_prompts_passes_nothing_until_one_is_accepted():
    evaluate(answering(), prompt=PROMPTS, runs=2)
    others = ["Hello", "Good morning", "Any news?"]
    assert evaluate(answering(), prompt=others, runs=2).status == "unusable"
    assert evaluate(answering(), prompt=others, runs=2, accept=True).accepted
    assert evaluate(answering(), prompt=others, runs=2).passed


def test_a_corrected_expected_value_counts_on_both_sides():
    def run(expected):
        prompt = [{"input": "2 + 2?", "expected": expected}]
        return evaluate(replying("4"), [{"type": "numeric"}], prompt)

    assert not run(5).passed
    assert run(4).uq.baseline_comparison.baseline_pass_rate == 1


def test_the_diagnosis_names_what_differs():
    def model(output, served):
        return lambda text, system, temperature: Reply(output, served_model=served)

    evaluate(model(GOOD, "m-1"), system="Be kind.", temperature=0)
    causes = evaluate(model(BAD, "m-2"), system="Be brief.", temperature=1).diagnosis.causes
    assert [it.what for it in causes] == ["system", "served_model", "settings"]
    same = evaluate(model(BAD, "m-1"), system="Be kind.", temperature=0).diagnosis
    assert "provider, or the code behind the function" in same.probable_cause


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"assertions": []}, "no assertions"),
        ({"assertions": [{"type": "contians"}]}, "'contains'"),
        ({"assertions": [{"type": "contains"}]}, "expected"),
        ({"assertions": [{"type": "regex", "expected": "("}]}, "regular expression"),
        ({"assertions": [{"type": "numeric", "expected": "many"}]}, "number"),
        ({"assertions": [SORRY | {"treshold": 1}]}, "did you mean 'threshold'"),
        ({"assertions": [SORRY | {"threshold": 75}]}, "from 0 to 1"),
        ({"assertions": [SORRY | {"max": 5}]}, "leave out max"),
        ({"assertions": [{"type": "semantic"}]}, "criterion"),
        ({"assertions": [{"type": "latency", "max": 2000}]}, "seconds"),
        ({"assertions": [{"type": "length"}]}, "add max"),
        ({"assertions": [{"type": "function"}]}, "nothing to score with"),
        ({"assertions": [lambda a, b, c, d: 1]}, "nothing to pass"),
        ({"prompt": []}, "prompt"),
        ({"prompt": " "}, "blank"),
        ({"prompt": [{"id": 1, "input": "a"}, {"id": 1, "input": "b"}]}, "id of its own"),
        ({"runs": 0}, "runs"),
        ({"runs": 10**9}, "at most"),
        ({"min_pass_rate": 80}, "min_pass_rate"),
        ({"compare_against": "v9"}, "v9"),
        ({"compareAgainst": "v9"}, "did you mean 'compare_against'"),
        ({"embedder": "sim:good"}, "embedder"),
    ],
)
def test_bad_input_is_refused_before_any_call(keywords, words):
    model = mixed(20)
    with pytest.raises(shiftmap.Error, match=words):
        evaluate(model, **keywords)
    assert model.calls == 0


def test_require_reads_the_whole_and_each_assertion():
    evaluate(mixed(20), [SORRY | {"name": "kind"}])
    result = evaluate(mixed(18, 2), [SORRY | {"name": "kind"}])
    result.require().require("direction!=regression", "kind:pass_rate>=0.9")
    with pytest.raises(AssertionError):
        result.require("shift>=0")


def test_the_demo_links_each_number_to_its_outputs_and_leaves_no_store():
    result = demo_tracking()
    assert (direction(result), result.simulated) == ("regression", True)
    assert not shiftmap.Store().exists()
    assert json.loads(result.render("json"))["schemaVersion"] == 1
    index, linked = result.evidence.index, []
    for block in result.blocks():
        match block:
            case Chart():
                linked += [mark for series in block.series for mark in series.marks]
            case Table():
                linked += [cell for cells in block.rows for cell in cells]
            case Note():
                linked.append(block)
    counted = [it for it in linked if it.link and it.text.endswith(" of 20")]
    assert len(counted) >= 10
    assert all(set(it.link or ()) <= set(result.evidence.facets) for it in linked)
    for it in counted:
        rows = index.filter(**{facet: value for facet, (value,) in it.link.items()})
        assert it.text == f"{rows.height} of 20"
    assert result.to_frame()["output_a"].count() == 40


def test_a_failed_evaluation_is_false_so_that_a_bare_assert_catches_it():
    assertions = [{"type": "contains", "expected": "sorry"}]
    assert shiftmap.evaluate("Late?", lambda _: "Sorry.", assertions, name="kind")
    assert not shiftmap.evaluate("Late?", lambda _: "Yes.", assertions, name="curt")
