"""Agreement with the graders of published studies."""

import lzma

import polars as pl
import pytest

from shiftmap import Policy
from tests.scoring.helpers import score

AGREEMENT = {
    "llmdrift/prime_gpt4": 0.99,
    "llmdrift/prime_gpt35": 0.93,  # the authors let any "yes" win, even after a final "[No]"
    "llmdrift/happy_gpt4": 0.99,
    "llmdrift/happy_gpt35": 0.985,
    "bbh/direct_vs_cot": 0.99,
    "gsm8k/175b_finetuning_vs_6b_verification": 0.99,
    "gsm8k/6b_finetuning_vs_175b_finetuning": 0.99,
    "zeroeval/crux": 0.99,
}


def both_sides(shared, name, column):
    text = lzma.decompress((shared / "data" / f"{name}.csv.xz").read_bytes())
    rows = pl.read_csv(text, infer_schema=False).fill_null("")
    return pl.concat(rows.with_columns(output=f"{column}_{side}") for side in "ab")


def scores(shared, name, metric):
    return score(both_sides(shared, name, "output"), Policy(metric=metric))


def truth(shared, name):
    marks = both_sides(shared, f"{name}.truth", "correct")["output"]
    return marks.str.to_lowercase().is_in(["1", "true"])


@pytest.mark.parametrize(("name", "least"), AGREEMENT.items())
def test_auto_agrees_with_the_authors(shared, name, least):
    assert (scores(shared, name, "auto")["passed"] == truth(shared, name)).mean() >= least


@pytest.mark.parametrize(
    ("name", "variant", "metric"),
    [
        ("bbh/direct_vs_cot", ".extracted", "exact"),
        ("bbh/direct_vs_cot", ".regex", "regex"),
        ("llmdrift/prime_gpt4", ".regex", "regex"),
        ("gsm8k/175b_finetuning_vs_6b_verification", "", "numeric"),
        ("gsm8k/6b_finetuning_vs_175b_finetuning", "", "numeric"),
    ],
)
def test_the_named_metric_gives_the_authors_verdicts(shared, name, variant, metric):
    assert scores(shared, name + variant, metric)["passed"].equals(truth(shared, name))


@pytest.mark.parametrize("name", ["gpt35_vs_gpt4o_5runs", "gpt4o_run0_vs_run1"])
def test_auto_agrees_with_the_patterns_for_repeated_runs(shared, name):
    auto = scores(shared, f"llm-stability/{name}", "auto")["passed"]
    assert (auto == scores(shared, f"llm-stability/{name}.regex", "regex")["passed"]).mean() >= 0.99


@pytest.mark.parametrize("metric", ["exact", "normalized"])
def test_right_answers_after_long_reasoning_are_near_misses(shared, metric):
    strict = scores(shared, "llmdrift/prime_gpt4", metric)
    lenient = strict["passed"] | strict["flag"].eq_missing("near_miss")
    assert (lenient == truth(shared, "llmdrift/prime_gpt4")).mean() >= 0.99
