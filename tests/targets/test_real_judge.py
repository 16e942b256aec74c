"""SmolLM2-135M as the judge, under the real Ollama server that .ci/services/ollama.sh starts."""

import pytest

import shiftmap
from tests.targets.test_real_model import CAPITALS, MODEL, _ollama  # noqa: F401

pytestmark = pytest.mark.heavy


def test_a_real_models_verdicts_are_kept_and_its_failures_are_no_zeros(tmp_path):
    rows = [
        {
            "input": f"What is the capital of {land}?",
            "output_a": f"It is {city}.",
            "output_b": "No.",
        }
        for land, city in CAPITALS.items()
    ]
    options = {"judge": f"{MODEL},temperature=0,max_tokens=80", "criterion": "names a city"}
    options |= {"store": tmp_path / "s.db", "concurrency": 2}
    report = shiftmap.compare(rows, **options)
    items, failed = report.to_frame(), report.judge.failed
    assert report.judge.calls == 8
    assert items["score_a"].null_count() + items["score_b"].null_count() == failed < 8
    assert shiftmap.compare(rows, dry_run=True, **options).calls == failed
