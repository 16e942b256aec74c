"""Files that the tools themselves wrote, and a published table, against their right answers."""

import pytest

from shiftmap import compare
from tests.readers.saving import read, values

MAIN = (48 / 60, 36 / 60, (8, 6, 2, 1, 3), 0.2891)
INSPECT = "inspect/model-a.eval inspect/model-b.eval"
GENERATED = "lm-eval/model-a lm-eval/model-b"
CHOSEN = "lm-eval/mc-seed1 lm-eval/mc-seed2"


def cells(found):
    return tuple(found["contingency"].values())


@pytest.mark.parametrize(
    ("files", "scorer", "a", "b", "table", "p"),
    [
        ("promptfoo/results.json", None, *MAIN),
        ("promptfoo/results.jsonl", None, *MAIN),
        ("promptfoo/results.csv", None, *MAIN),
        ("promptfoo/results.csv", "correct", *MAIN),
        (INSPECT, None, *MAIN),
        ("inspect/model-a.json inspect/model-b.json", None, *MAIN),
        ("pydantic-evals/model-a.json pydantic-evals/model-b.json", None, *MAIN),
        (INSPECT, "match", 42 / 60, 18 / 60, (2, 10, 2, 3, 3), 0.0386),
        ("promptfoo/two-prompts.json", None, 16 / 20, 15 / 20, (15, 1, 0, 4, 0), 1),
        (GENERATED, None, 14 / 20, 7 / 20, (4, 10, 3, 3, 0), 0.0923),
        (GENERATED, "majority", 14 / 20, 7 / 20, (4, 10, 3, 3, 0), 0.0923),
        (CHOSEN, None, 8 / 20, 10 / 20, (4, 4, 6, 6, 0), 0.7539),
        (CHOSEN, "acc_norm", 3 / 20, 1 / 20, (1, 2, 0, 17, 0), 0.5),
    ],
)
def test_the_right_answers(shared, files, scorer, a, b, table, p):
    found = compare(*(shared / "formats" / name for name in files.split()), scorer=scorer).to_dict()
    assert (found["items"], cells(found)) == (20, table)
    assert (found["a"]["score"], found["b"]["score"]) == pytest.approx((a, b))
    assert found["mcnemarP"] == pytest.approx(p, abs=1e-4)


@pytest.mark.parametrize(
    "files",
    [
        "promptfoo/errors.json",
        "promptfoo/errors.csv",
        "inspect/model-a.eval inspect/model-b-err.eval",
        "pydantic-evals/model-a.json pydantic-evals/model-b-err.json",
    ],
)
def test_failed_calls_stay_out_of_accuracy(shared, files):
    runs = read(*(shared / "formats" / name for name in files.split()))
    assert [(values(run).count(1), values(run).count(0)) for run in runs] == [(48, 12), (33, 21)]
    found = compare(*runs).to_dict()
    assert (found["b"]["errors"], found["b"]["score"]) == (6, pytest.approx(33 / 54))


def test_slices_and_rescoring(shared):
    paths = [shared / "formats" / name for name in INSPECT.split()]
    changes = {part["value"]: part["delta"] for part in compare(*paths).to_dict()["slices"]}
    assert changes == pytest.approx({"geo": 1 / 21, "math": -8 / 21, "science": -5 / 18})
    chosen = compare(*(shared / "formats" / name for name in CHOSEN.split()), metric="exact")
    assert cells(chosen.to_dict()) == (4, 4, 6, 6, 0)


@pytest.mark.parametrize(
    ("pattern", "passed", "scored"),
    [
        ("promptfoo/simple-test-output.json", 4, 4),
        ("promptfoo/node-package-output.json", 8, 16),
        ("promptfoo/simple-cli-output.json", 8, 8),
        ("promptfoo/simple-cli-output.csv", 8, 8),
        ("lm-eval/samples_gsm8k_*13-42-42*", 2, 3),
        ("lm-eval/samples_gsm8k_*13-31-53*", 1, 3),
        ("lm-eval/results_*15-11-56*", 6, 9),
        ("lm-eval/results_*14-44-39*", 3, 9),
        ("inspect-json/*qwen.json", 1, 3),
        ("inspect-json/*sonnet.json", 5, 5),
        ("inspect-eval/log_streaming.eval", 3, 4),
        ("inspect-eval/*15-18-04*", 8, 10),
    ],
)
def test_logs_of_older_versions(shared, pattern, passed, scored):
    [path] = (shared / "data/harness-logs").glob(pattern)
    found = [value for run in read(path) for value in values(run)]
    assert (sum(found), len(found)) == (passed, scored)


def test_older_inspect_logs_compare(shared):
    folder = shared / "data/harness-logs"
    assert compare(*sorted(folder.glob("inspect-json/*.json"))).to_dict()["items"] == 3
    assert compare(*sorted(folder.glob("inspect-eval/2025*"))).to_dict()["metric"] == "auto"


def test_the_authors_own_table_of_four_models(shared):
    path = shared / "data/llmdrift/PRIME_FULL_EVAL.csv.xz"
    found = compare(path, a="gpt-4-0314", b="gpt-4-0613").to_dict()
    assert (found["a"]["score"], found["b"]["score"]) == pytest.approx((0.84, 0.511))
    assert cells(found) == (364, 476, 147, 13, 0)
