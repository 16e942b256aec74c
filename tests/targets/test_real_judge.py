"""SmolLM2-135M as the judge, under the real Ollama server that .ci/services/ollama.sh starts."""

import json

import pytest

import shiftmap
from shiftmap.scorers.judging.replies import VerdictForm
from tests.targets.test_real_model import CAPITALS, MODEL, _ollama  # noqa: F401

pytestmark = pytest.mark.heavy

ROWS = [
    {"input": f"What is the capital of {land}?", "output_a": f"It is {city}.", "output_b": "No."}
    for land, city in CAPITALS.items()
]


@pytest.mark.parametrize("question", [{"criterion": "names a city"}, {"pairwise": True}])
def test_a_real_models_verdicts_are_read_and_kept(tmp_path, monkeypatch, question):
    replies, read = [], VerdictForm.read

    def record(form, reply, reviewed):
        replies.append(json.loads(reply))  # a model this small writes JSON only if held to it
        return read(form, reply, reviewed)

    monkeypatch.setattr(VerdictForm, "read", record)
    options = {"judge": f"{MODEL},temperature=0,max_tokens=200", **question}
    options |= {"store": tmp_path / "s.db", "concurrency": 2}
    report = shiftmap.compare(ROWS, gate=True, **options)
    off_scale = sum(not 0 <= reply.get("score", 0) <= 1 for reply in replies)
    assert (len(replies), report.judge.failed, report.exit_status) == (8, off_scale, 3)
    items = report.to_frame()
    assert items["score_a"].null_count() + items["score_b"].null_count() == off_scale
    assert shiftmap.compare(ROWS, dry_run=True, **options).calls == off_scale
