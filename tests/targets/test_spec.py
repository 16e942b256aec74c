import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftmap import Error
from shiftmap.targets.resolve import resolve_target
from shiftmap.targets.spec import parse_spec

ARN = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.amazon.nova-lite-v1:0"


@pytest.mark.parametrize(
    "name", ["ollama:hf.co/a/b:Q8_0", "openai:@cf/meta/llama", "google:m@001", f"bedrock:{ARN}"]
)
def test_model_names_keep_their_punctuation(name):
    info = resolve_target(f"{name}, temperature=0.5").info
    assert (info.name, info.settings["temperature"]) == (name, 0.5)


def test_the_string_wins_over_defaults_field_by_field():
    defaults = {"temperature": 1, "max_tokens": 9, "extra": {"a": 1, "b": 2}, "label": None}
    info = resolve_target("openai:m,temperature=0,extra.b=3", defaults).info
    assert info.settings == {"temperature": 0, "max_tokens": 9, "extra": {"a": 1, "b": 3}}
    assert info.label == "openai:m,temperature=0,extra.a=1,extra.b=3"


def test_defaults_for_another_kind_are_passed_over():
    assert resolve_target("sim:good", {"temperature": 0, "ray": "local"}).info.settings == {}


def test_values_are_read_as_they_are_typed():
    text = 'openai:m,label=4.0, old,max-tokens=5,extra.a.b=low,extra.c=4o,extra={"d":[1, ",e=2"]}'
    settings = parse_spec(text, {}).settings
    assert (settings.label, settings.max_tokens) == ("4.0, old", 5)
    assert settings.extra == {"a": {"b": "low"}, "c": "4o", "d": [1, ",e=2"]}


leaves = st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.text()


@given(st.recursive(leaves, lambda it: st.lists(it) | st.dictionaries(st.text(), it), max_leaves=6))
def test_any_json_value_survives(value):
    spec = parse_spec(f"openai:m,extra.x={json.dumps(value)},label=after", {})
    assert (spec.settings.extra, spec.settings.label) == ({"x": value}, "after")


@given(
    st.sampled_from(["openai:", "ollama:m,base_url=", "azure:m,extra", "google:m,header", ""]),
    st.text(':,=."[]{}/@ a1\n', max_size=12),
)
def test_any_string_gives_a_target_or_a_clear_error(start, rest):
    try:
        assert resolve_target(start + rest).info.fingerprint
    except Error as error:
        assert error.fix


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("gpt-4o", "openai:"),
        ("openai:", "openai:MODEL"),
        ("openai:m?temperature=0", "openai:MODEL,label=new"),
        ("openai:a,openai:b", "openai:MODEL"),
        ("openai:m,temprature=0", "did you mean 'temperature'?"),
        ("openai:m,top_p=0.5", "extra.top_p=VALUE"),
        ("openai:m,temperature=hot", "value of temperature"),
        ("openai:m,temperature=nan", "value of temperature"),
        ("openai:m,max_tokens=0", ">= 1"),
        ("openai:m,extra.stop=[END]", "not JSON"),
        ("openai:m,extra.n=5", "--repeats"),
        ("openai:m,extra.stream=true", "read whole"),
        ("openai:m,input_price=1", "output_price"),
        ("openai:m,base_url=localhost:8000", "whole URL"),
        ("openai:m,ray=local", "no setting 'ray'"),
        ("sim:nobody", "strong"),
    ],
)
def test_mistakes_name_their_fix(text, said):
    with pytest.raises(Error) as caught:
        resolve_target(text)
    assert said in str(caught.value)


def test_an_unknown_default_is_an_error():
    with pytest.raises(Error, match="no setting 'heat'"):
        resolve_target("openai:m", {"heat": 1})


@pytest.mark.parametrize(
    "setting",
    ["api_key=hunter2", "key_env=hunter2", "base_url=ftp://u:hunter2@h", "header.A=hunter2é"],
)
def test_a_pasted_key_is_not_repeated(setting):
    with pytest.raises(Error) as caught:
        resolve_target(f"openai:m,{setting}")
    assert "hunter2" not in str(caught.value)


def test_settings_and_labels_hold_no_secret():
    text = (
        "openai:m,base_url=http://me:hunter2@localhost/v1?code=hunter2,header.X-Team=hunter2,"
        "extra.auth.api_key=hunter2,extra.stop_token=END,extra.max_new_tokens=7"
    )
    info = resolve_target(text).info
    assert "hunter2" not in repr(info)
    assert info.settings["extra"]["max_new_tokens"] == 7
    assert info.settings["extra"]["stop_token"] == "END"


def test_the_fingerprint_follows_what_decides_answers(monkeypatch):
    def fingerprint(settings=""):
        return resolve_target(f"openai:m{settings}").info.fingerprint

    plain = fingerprint()
    assert fingerprint(",label=x,key_env=K,input_price=1,output_price=1") == plain
    assert fingerprint(",header.Api-Key=1") == fingerprint(",header.Api-Key=2")
    changed = [
        ",temperature=0",
        ",extra.a=1",
        ",header.Route=1",
        ",header.Route=2",
        ",schema=false",
    ]
    changed += [f",base_url=http://localhost/v1?route={route}" for route in "ab"]
    found = {plain, *map(fingerprint, changed)}
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:1/v1")
    assert len({*found, fingerprint()}) == len(changed) + 2


def test_making_a_target_imports_no_sdk():
    program = (
        "import sys; from shiftmap.targets.resolve import resolve_target\n"
        "for kind in 'openai azure anthropic bedrock google ollama'.split():\n"
        "    resolve_target(f'{kind}:m,base_url=http://localhost:1').price(1, 1)\n"
        "print(*{'openai', 'anthropic', 'boto3', 'google.genai', 'genai_prices'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


@pytest.mark.parametrize(
    ("target", "start"),
    [
        ("openai:m,temperature=0,max_tokens=1e3,extra.a.b=1,schema=false", "e79047fdf2444c3e"),
        ("azure:m,api_version=2024-06-01,base_url=http://localhost:1", "8c622189cb7e5c07"),
        ("sim:good,accuracy=1", "380eca4ce2925e9e"),
    ],
)
def test_fingerprints_are_those_that_0_1_0_stored(target, start):
    assert resolve_target(target).info.fingerprint.startswith(start)
