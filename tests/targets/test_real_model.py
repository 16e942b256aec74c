"""SmolLM2-135M under a real Ollama server, which .ci/services/ollama.sh starts."""

import asyncio
import json
import os
import subprocess
import sys
from urllib.request import urlopen

import polars as pl
import pytest

from shiftmap.comparison.run_refs import resolve_ref
from shiftmap.targets.hosted.embeddings import embed

pytestmark = pytest.mark.heavy

MODEL = "ollama:smollm2-135m"
CAPITALS = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Germany": "Berlin"}


@pytest.fixture(autouse=True)
def _ollama(_no_real_credentials, monkeypatch):
    if not (address := os.environ.get("SHIFTMAP_TEST_OLLAMA")):
        pytest.skip("needs the server that .ci/services/ollama.sh starts")
    monkeypatch.setenv("OLLAMA_HOST", address)


def test_a_dataset_runs_against_a_real_model(tmp_path):
    rows = [f"What is the capital of {land}?,{city}\n" for land, city in CAPITALS.items()]
    (tmp_path / "capitals.csv").write_text("input,expected\n" + "".join(rows))
    command = [sys.executable, "-m", "shiftmap", "run", "capitals.csv", "--metric=contains"]
    command += [f"--target={MODEL},temperature=0,max_tokens={limit}" for limit in (20, 1)]
    command += ["--concurrency=2", "--format=json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    whole, cut = result["runs"]
    assert [(run["calls"], run["errors"]) for run in (whole, cut)] == [(4, 0), (4, 0)]
    assert whole["score"] >= 0.75
    assert result["comparison"]["delta"] < 0
    (stored,) = resolve_ref(cut["id"], None)
    facts = stored.trials.select("served_model", "finish", "output_tokens", pl.col("latency") > 0)
    assert set(facts.rows()) == {("smollm2-135m", "length", 1, True)}


def test_a_schema_holds_the_answer(ask):
    decision = {"type": "string", "enum": ["grant", "deny"]}
    schema = {"type": "object", "properties": {"decision": decision}, "required": ["decision"]}
    reply = ask(f"{MODEL},temperature=0,max_tokens=40", "Grant or deny access?", schema=schema)
    assert json.loads(reply.text)["decision"] in decision["enum"]


def test_repeats_are_new_samples(ask):
    target = f"{MODEL},temperature=1.5,max_tokens=12,extra.seed=42"
    assert len({ask(target, "Invent a story.", sample=sample).text for sample in range(4)}) > 1


def test_a_prompt_that_ollama_cuts_is_a_failed_call(ask, failure):
    assert ask(f"{MODEL},max_tokens=1", "word " * 300).input_tokens > 300
    error = failure(f"{MODEL},max_tokens=1", "word " * 1500)
    assert (error.failure, "OLLAMA_CONTEXT_LENGTH" in str(error)) == ("rejected", True)


def test_early_turns_are_not_dropped_from_a_long_chat(ask, failure):
    history = ({"role": "user", "content": "word " * 1100}, {"role": "assistant", "content": "Ok"})
    assert failure(f"{MODEL},max_tokens=1", history=history).failure == "rejected"
    assert ask(f"{MODEL},max_tokens=1,extra.num_ctx=2048", history=history).input_tokens > 1100


def test_the_models_own_temperature_is_used(ask):
    cold = {"model": "cold", "from": "smollm2-135m", "parameters": {"temperature": 0}}
    urlopen(f"{os.environ['OLLAMA_HOST']}/api/create", json.dumps(cold).encode()).read()
    stories = [ask("ollama:cold,max_tokens=12", "Invent a story.", sample=n) for n in range(4)]
    assert len({story.text for story in stories}) == 1


def test_embeddings():
    first, second, again = asyncio.run(embed(MODEL, ["a cat", "a tax form", "a cat"]))
    assert first == again != second


def test_an_unknown_model_is_fatal(failure):
    error = failure("ollama:absent")
    assert error.failure == "fatal"
    assert "ollama pull absent" in str(error)
