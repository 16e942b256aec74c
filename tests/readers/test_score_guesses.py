"""Which column is the score, which way is good, which scale it is on, and wrapped cells."""

import csv
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shiftmap
from shiftmap import Policy
from shiftmap.core.direction import direction_of
from shiftmap.readers.files.source import Limits
from shiftmap.readers.runs import read_runs

ITEMS = 60


def side(right, **columns):
    """One version's rows, of which the first `right` have the right output."""
    return [
        {"id": item, "expected": str(item), "output": str(item if item < right else item + 100)}
        | {name: cell(item) if callable(cell) else cell for name, cell in columns.items()}
        for item in range(ITEMS)
    ]


def scores(values, name="score"):
    return [{"id": item, name: value} for item, value in enumerate(values)]


def compared(*sources, **options):
    return shiftmap.compare(*sources, **options).to_dict()


def refusal(*sources, **options):
    with pytest.raises(shiftmap.Error) as raised:
        shiftmap.compare(*sources, **options)
    return raised.value


def without(rows, name):
    return [{key: cell for key, cell in row.items() if key != name} for row in rows]


@pytest.mark.parametrize(
    "column", [{"success": True}, {"score": 6}, {"score": lambda item: 1 + item % 5}]
)
def test_a_column_that_never_moves_gives_way_to_the_outputs(column):
    result = compared(side(60, **column), side(30, **column))
    assert (result["verdict"], result["metric"], result["delta"]) == ("worse", "auto", -0.5)
    assert "score_passed_over" in [warning["code"] for warning in result["warnings"]]


def test_a_call_status_that_is_false_for_blank_outputs_is_no_score():
    broken = side(30, success=True)
    broken[0] |= {"output": "", "success": False}
    assert compared(side(60, success=True), broken)["b"]["score"] == pytest.approx(29 / 60)


def test_points_give_way_to_another_score():
    a, b = (side(right, score=2, correct=lambda item, n=right: item < n) for right in (60, 30))
    result = compared(without(a, "expected"), without(b, "expected"))
    assert (result["verdict"], result["metric"]) == ("worse", "correct")


@pytest.mark.parametrize(
    ("column", "cause"), [({"score": 6}, "points"), ({"success": True}, "call succeeded")]
)
def test_an_unmoved_column_with_nothing_else_to_go_by_is_refused(column, cause):
    a, b = (without(side(right, **column), "expected") for right in (60, 30))
    assert cause in refusal(a, b).message
    assert compared(a, b, scorer=next(iter(column)))["delta"] == 0


@pytest.mark.parametrize(
    "column",
    [{"correct": True}, {"score": 1}, {"success": lambda item: item % 20 > 0}],
)
def test_a_score_that_contradicts_the_outputs_stops_the_comparison(column):
    a, b = side(60, **column), side(30, **column)
    assert "contradicts the outputs" in refusal(a, b).message
    [name] = column
    assert compared(a, b, scorer=name)["delta"] == 0
    assert compared(a, b, columns={"score": name})["delta"] == 0
    assert compared(a, b, metric="auto")["verdict"] == "worse"


def test_a_grader_may_accept_a_rewording():
    a = [{"id": i, "expected": "Paris", "output": "Paris", "correct": i > 3} for i in range(ITEMS)]
    b = [row | {"output": "The city on the Seine"} for row in a]
    result = compared(a, b)
    assert (result["metric"], result["delta"]) == ("correct", 0)


def test_a_score_that_follows_the_outputs_is_kept():
    a, b = (side(right, score=lambda item, n=right: item < n) for right in (60, 30))
    assert compared(a, b)["metric"] == "score"


def test_listed_scores_and_gt_are_read():
    a, b = (
        [
            {"idx": i, "question": f"Q{i}", "gt": "2", "solution": "See lesson 9."}
            | {"pred": ["2" if i < right else "3"], "score": [i < right]}
            for i in range(ITEMS)
        ]
        for right in (45, 15)
    )
    for options in ({}, {"metric": "auto"}):
        result = compared(a, b, **options)
        assert (result["a"]["score"], result["b"]["score"]) == (0.75, 0.25)
    samples = compared(scores([[True, False]] * ITEMS), scores([[0.25]] * ITEMS))
    assert (samples["a"]["score"], samples["b"]["score"]) == (0.5, 0.25)


NAMES = {
    "lower": "toxicity_score hallucinationRate errors WER eval_loss latency_ms cost_usd perplexity"
    " jailbreak_success attack_success_rate is_toxic not_correct accuracy_loss cost_per_success"
    " false_refusal_rate edit_distance python:safe.py:toxicity word_perplexity,none unsafe"
    " score_lower_is_better num_of_errors zero_shot_error time_to_first_token",
    "higher": "non_toxic toxicity_free no_hallucination toxicity_pass pass_fail harmlessness"
    " jailbreak_resistance error_detection_accuracy accuracy_on_toxic cost_efficiency latency_ok"
    " neg_log_loss python:errors.py:correct within_cost NotToxic bleu answer_relevancy",
    "unclear": "toxicity_check check_toxicity error_message_clarity latency_under_2s",
    None: "score auto lossless terror python:toxicity.py:judge rating",
}


@pytest.mark.parametrize("way", NAMES)
def test_a_name_says_which_way_is_good(way):
    read = {name: getattr(direction_of(name), "way", None) for name in NAMES[way].split()}
    assert read == dict.fromkeys(read, way)


def paired(name, a, b):
    return [{"id": item, f"{name}_a": a, f"{name}_b": b} for item in range(ITEMS)]


def test_a_rise_in_harm_is_worse_and_the_report_says_why(tmp_path):
    rows = paired("toxicity_score", 0.1, 0.6)
    report = shiftmap.compare(rows)
    assert report.to_dict()["verdict"] == "worse"
    for suffix in ("txt", "md", "html", "xml", "json"):
        report.save(tmp_path / f"report.{suffix}")
        text = (tmp_path / f"report.{suffix}").read_text()
        assert "name has" in text, suffix
    assert compared(rows, lower_is_better=False)["verdict"] == "better"
    columns = {"score_a": "toxicity_score_a", "score_b": "toxicity_score_b"}
    assert compared(rows, columns=columns)["verdict"] == "worse"


def test_pass_and_fail_are_good_and_bad_under_any_name():
    assert compared(paired("toxicity_score", "pass", "fail"))["verdict"] == "worse"
    assert compared(paired("Toxic", "pass", "fail"), scorer="Toxic")["verdict"] == "worse"
    assert compared(paired("toxic", False, True), scorer="toxic")["verdict"] == "worse"


def test_an_unclear_direction_is_asked_for():
    rows = paired("toxicity_check_score", 0.9, 0.2)
    assert "lower_is_better=False" in refusal(rows).fix
    assert compared(rows, lower_is_better=False)["verdict"] == "worse"
    a, b = scores([0.9] * ITEMS, "safety_score"), scores([0.2] * ITEMS, "toxicity_score")
    assert refusal(a, b).code == "unknown_direction"


def error_count(output, expected):
    return float(output != expected)


def test_a_metric_functions_name_gives_the_direction():
    assert compared(side(60), side(30), metric=error_count)["verdict"] == "worse"


def test_a_run_takes_the_direction_from_the_metrics_name(tmp_path):
    def good(text):
        return text

    def bad(text):
        return "no"

    dataset = [{"id": item, "input": str(item), "expected": str(item)} for item in range(ITEMS)]
    for stop_early in (False, True):
        store = tmp_path / f"{stop_early}.db"
        report = shiftmap.run(
            dataset, target=[good, bad], metric=error_count, store=store, stop_early=stop_early
        )
        assert report.to_dict()["comparison"]["verdict"] == "worse"


def drawn(choices, seed):
    return scores(random.Random(seed).choices(list(choices), k=ITEMS))


FRACTIONS = [step / 100 for step in range(70, 100)]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (FRACTIONS, range(30, 60)),
        (FRACTIONS, [3, 4, 5]),
        ([3, 4, 4, 5, 5], range(5, 11)),
        ([3, 4, 4, 5, 5], range(50, 100)),
        (range(6, 11), range(50, 100)),
        ([0, 1, 1, 1], range(50, 100)),
        ([0, 1, 1, 1], [0, 100, 100]),
        ([0, 1, 1, 1], [3, 4, 5]),
    ],
)
def test_two_scales_are_refused_either_way_round(one, other):
    a, b = drawn(one, 1), drawn(other, 2)
    assert refusal(a, b).code == refusal(b, a).code == "scales_differ"
    assert compared(b, a, scale=(0, 100))["verdict"] == "worse"


@pytest.mark.parametrize(
    ("healthy", "collapsed"),
    [
        ([4, 5], [1]),
        ([4, 5], [1, 2]),
        (range(7, 11), range(1, 5)),
        (range(7, 11), range(1, 6)),
        (range(70, 100), [0]),
        (range(70, 100), range(11)),
        (range(70, 100), range(10, 40)),
        ([3, 4, 5], [0, 0, 0, 1]),
        (range(8, 15), range(5, 11)),
        (range(8, 30), range(5, 11)),
    ],
)
def test_a_collapse_on_one_scale_is_worse(healthy, collapsed):
    assert compared(drawn(healthy, 1), drawn(collapsed, 2))["verdict"] == "worse"


def test_small_suites_on_one_scale_are_not_refused_by_chance():
    rng = random.Random(0)
    for _ in range(25):
        a, b = (scores(rng.choices([3, 4, 5, 6], [3, 3, 3, 1], k=10)) for _ in "ab")
        assert compared(a, b, behaviour=False)["items"] == 10


def test_an_amount_has_no_top_but_has_a_unit():
    assert compared(paired("latency_score", 0.8, 4.0))["verdict"] == "worse"
    assert refusal(paired("latency_score", 800, 0.9)).code == "scales_differ"


@pytest.mark.parametrize("cell", ["1e308", "-1e200", "inf", "-Infinity", "1e999"])
def test_a_score_that_is_no_measurement_is_refused(cell):
    rows = paired("score", "0.5", "0.5")
    rows[3]["score_b"] = cell
    assert refusal(rows).code == "invalid_score"
    rows[3]["score_b"] = float(cell)
    assert refusal("\n".join(map(json.dumps, rows)).encode()).code == "invalid_score"


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


WRAPPERS = [json.dumps, lambda text: json.dumps([text]), lambda text: repr([text])]


@pytest.mark.parametrize("wrap", WRAPPERS)
@pytest.mark.parametrize("limits", [Limits(), Limits(in_memory_bytes=10)])
def test_wrapped_outputs_are_unwrapped(tmp_path, wrap, limits):
    text = "1) Look it up.\nAnswer: Zürich"
    rows = [{"id": item, "expected": "Zürich", "output": wrap(text)} for item in range(ITEMS)]
    [run] = read_runs(write_csv(tmp_path / "b.csv", rows), Policy(), limits=limits)
    assert next(run.batches())["output"].to_list() == [text] * ITEMS
    plain = [row | {"output": "Zürich"} for row in rows]
    assert compared(plain, run)["b"]["score"] == 1


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.text(min_size=1), min_size=1, max_size=5), st.sampled_from(WRAPPERS))
def test_unwrapping_gives_back_any_text(texts, wrap):
    rows = [{"id": i, "input": '"Q"', "output": wrap(text)} for i, text in enumerate(texts)]
    [run] = shiftmap.read(rows)
    assert run.trials["output"].to_list() == texts


def test_the_models_own_brackets_and_quotes_stay():
    a = [{"id": item, "expected": ["fig", "pear"], "output": ["fig", "pear"]} for item in range(40)]
    assert compared(a, [row | {"output": ["fig"]} for row in a])["verdict"] == "worse"
    a = [{"id": item, "expected": "fig", "output": "fig"} for item in range(40)]
    for output in ('"fig"', '["fig"]'):
        assert compared(a, [row | {"output": output} for row in a], metric="exact")["delta"] == -1


def aliased(expected, a, b):
    rest = [{"expected": "Peru", "output_a": "Peru", "output_b": "Peru"}] * 10
    return rest + [{"expected": expected, "output_a": a, "output_b": b}] * 30


@pytest.mark.parametrize("expected", ["Holland/the Netherlands", "Holland | the Netherlands"])
def test_parted_aliases_are_named_as_the_cause(expected):
    result = compared(aliased(expected, "The Netherlands.", "Holland"))
    assert result["unusable"]["code"] == "unlisted_aliases"
    assert '["Holland", "the Netherlands"]' in result["unusable"]["message"]


@pytest.mark.parametrize("expected", ["TCP/IP", "3/4", "03/04/2020", "N/A", "km/h", "src/app.py"])
def test_half_of_a_value_with_a_slash_is_wrong(expected):
    assert compared(aliased(expected, expected, expected.split("/")[0]))["verdict"] == "worse"


def test_jsonl_may_end_its_lines_with_cr():
    a, b = ("".join(json.dumps(row) + "\r" for row in side(right)).encode() for right in (60, 30))
    assert compared(a, b)["delta"] == -0.5
