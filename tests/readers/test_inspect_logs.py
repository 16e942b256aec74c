"""Inspect's reducers, retries, shards and unscored samples.

Inspect 0.3.299 wrote `reducers.json` and `chunked.eval` on tasks of ours, with scripted answers.
The first is without its transcripts, and the second without its tracebacks.
"""

import json
from pathlib import Path

import pytest

from shiftmap import compare
from tests.readers.saving import codes, column, read, refusal, values

LOGS = Path(__file__).with_name("logs")
REDUCED = json.loads((LOGS / "reducers.json").read_text())
# Inspect's own accuracy under each of its built-in reducers, and under ours, called "last".
ACCURACIES = {
    score["reducer"]: score["metrics"]["accuracy"]["value"]
    for score in REDUCED["results"]["scores"]
}


def sample(number, value="C", epoch=1, reason=None, **fields):
    asked = {"id": number, "epoch": epoch, "input": f"Question {number}", "target": "yes"}
    scores = {"judge": {"value": value, "reason": reason}}
    return asked | {"output": {"completion": "yes"}, "scores": scores} | fields


def log(samples, status="success", **spec):
    header = {"status": status, "eval": {"model": "m", "task": "quiz"} | spec}
    return json.dumps(header | {"samples": samples}).encode()


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def mean(run):
    return run.scores[run.info.scorer]["value"].mean()


@pytest.mark.parametrize("reducer", ACCURACIES)
def test_each_reducer_gives_inspects_own_accuracy(reducer):
    assert mean(read(LOGS / "reducers.json", scorer=reducer)[0]) == pytest.approx(
        ACCURACIES[reducer]
    )
    spec = REDUCED["eval"] | {"config": {"epochs_reducer": [reducer]}}
    without_reductions = log(REDUCED["samples"], **spec)
    if reducer == "last":
        assert "--scorer includes,mean" in refusal(without_reductions)
        [run] = read(without_reductions, scorer="includes,mean")
        assert mean(run) == pytest.approx(ACCURACIES["mean"])
    else:
        assert mean(read(without_reductions)[0]) == pytest.approx(ACCURACIES[reducer])


def test_the_verdict_follows_the_reducer_and_not_the_mean():
    def epochs(is_right, reducer="pass_at_4"):
        samples = [sample(n, is_right(n, e), e) for n in range(40) for e in range(1, 5)]
        return log(samples, config={"epochs_reducer": [reducer]})

    def half(number, _):
        return number % 2 == 0

    a, b = epochs(half), epochs(lambda _, epoch: epoch == 1)
    for scorer in (None, "judge", "pass_at_4"):
        report = compare(a, b, scorer=scorer)
        assert (report.verdict, report.a.score, report.b.score) == ("better", 0.5, 1)
    assert compare(a, b, scorer="mean").b.score == 0.25
    # Two reducers are two measures, so versions that differ in theirs are compared by the mean.
    assert compare(epochs(half, "mean"), b).b.score == 0.25


def test_a_chunked_log_with_every_kind_of_unscored_sample():
    [run] = read(LOGS / "chunked.eval")
    assert column(run, "error") == ["RuntimeError('HTTP 500')", *[None] * 5]
    assert run.scores["judge"]["value", "flag", "answer"].rows()[1:] == [
        (None, "scorer_failed", "RuntimeError('judge is down')"),
        (None, "scorer_failed", "it gave no score"),
        (None, "scorer_failed", "grader failed"),
        (None, "excluded", None),
        (1, None, None),
    ]
    assert column(run, "input")[5].startswith("Question 5. Say yes.")
    assert column(run, "tag:category") == list("xyxyxy")


def raised(number):
    events = [{"event": "span_begin", "type": "scorer"}, {"event": "error"}]
    return sample(number, scores={}, error={"message": "judge is down"}, events=events)


@pytest.mark.parametrize("lost", [25, 100])
@pytest.mark.parametrize(
    "fault",
    [
        raised,
        lambda number: sample(number, float("nan"), reason="grader_failed"),
        lambda number: sample(number, "I", reason="scoring_failed"),
        lambda number: sample(number, float("nan")),
    ],
)
def test_a_scorers_failures_are_not_the_models(fault, lost):
    a = log([sample(n) for n in range(100)])
    b = log([fault(n) if n < lost else sample(n) for n in range(100)], scorers=[{"name": "judge"}])
    report = compare(a, b, gate=True)
    assert (report.verdict, report.exit_status) == ("inconclusive", 3)
    assert (report.b.errors, report.b.scorer_errors, report.error_rate.b) == (0, lost, 0)


def test_a_call_that_failed_before_it_was_scored_is_the_models_failure():
    events = [{"event": "error"}, {"event": "span_begin", "type": "scorer"}]
    [run] = read(log([sample(1, "I", error={"message": "HTTP 500"}, events=events)]))
    assert column(run, "error") == ["HTTP 500"]


def test_excluded_samples_are_left_out_and_fail_nothing():
    def excluded(number):
        error = {"message": "HTTP 500"} if number % 2 else None
        return sample(number, float("nan"), reason="excluded", error=error)

    a = log([sample(n) for n in range(100)])
    report = compare(a, log([excluded(n) if n < 20 else sample(n) for n in range(100)]), gate=True)
    assert (report.compared, report.counts.unscorable, report.counts.failed) == (80, 20, 0)
    assert report.exit_status == 0


def test_samples_that_the_scorer_declines_in_both_versions_are_left_out():
    samples = [sample(n, scores={}) if n < 20 else sample(n) for n in range(100)]
    report = compare(log(samples), log(samples, model="new"), gate=True)
    assert (report.compared, report.b.scorer_errors, report.exit_status) == (80, 0, 0)


def test_an_unscored_sample_among_dicts_of_scores():
    [run] = read(log([sample(1, float("nan"), reason="grader_failed"), sample(2, {"right": 1})]))
    assert run.scores["judge.right"]["value", "answer"].rows() == [
        (None, "grader failed"),
        (1, None),
    ]
    assert list(run.scores) == ["judge.right"]


def test_cached_tokens_are_input_tokens():
    usage = {"input_tokens": 5, "input_tokens_cache_read": 900, "input_tokens_cache_write": 95}
    [run] = read(log([sample(1, model_usage={"m": usage})]))
    assert column(run, "input_tokens") == [1000]


def test_a_retried_task_is_one_version_and_a_task_run_twice_is_two(tmp_path):
    samples = [sample(n) for n in range(4)]
    save(tmp_path / "z.json", log(samples[:1], "error", task_id="t", created="2025-01-01T10:00"))
    save(tmp_path / "a.json", log(samples, task_id="t", created="2025-01-01T11:00"))
    [run] = read(tmp_path)
    assert (len(values(run)), run.info.status, codes(run)) == (4, "finished", ["retried_task"])
    save(tmp_path / "b.json", log(samples, task_id="u", created="2025-01-01T12:00"))
    assert [len(values(run)) for run in read(tmp_path)] == [4, 4]


def test_shards_are_one_version(tmp_path):
    right, wrong = ([sample(n, value) for n in range(4)] for value in "CI")
    save(tmp_path / "run.shards/0/first.eval", log(right[:2], created="1"))
    save(tmp_path / "run.shards/1/second.eval", log(right[2:], "error", created="1"))
    assert [(values(run), run.info.status) for run in read(tmp_path)] == [([1] * 4, "running")]
    # The merged log counts, with any edits, until a shard is run again.
    ledger = [{"log": "first.eval"}, {"log": "second.eval"}]
    save(tmp_path / "run.eval", log([wrong[0], *right[1:]], shards={"ledger": ledger}))
    assert [values(run) for run in read(tmp_path)] == [[0, 1, 1, 1]]
    save(tmp_path / "run.shards/1/third.eval", log(wrong[2:], created="2"))
    assert [values(run) for run in read(tmp_path)] == [[1, 1, 0, 0]]


@pytest.mark.parametrize(("arguments", "versions"), [({}, 1), ({"prompt": "new"}, 2)])
def test_logs_of_different_samples_are_joined_only_under_the_same_settings(
    tmp_path, arguments, versions
):
    save(tmp_path / "1.json", log([sample("a")], task_args={}))
    save(tmp_path / "2.json", log([sample("b")], task_args=arguments))
    assert len(read(tmp_path)) == versions


@pytest.mark.parametrize(("good", "bad"), [("C", "I"), (0.1, 0.9)])
def test_a_scorer_named_for_a_harm_is_good_when_low_unless_it_gives_letter_grades(good, bad):
    a, b = (
        log([sample(number, scores={"toxicity": {"value": value}}) for number in range(40)])
        for value in (good, bad)
    )
    assert compare(a, b).to_dict()["verdict"] == "worse"
