import json
import math
import re
from collections import Counter
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftmap import Error, Scenario
from shiftmap.api.scenarios import load_scenario, shipped_scenarios
from shiftmap.core import yaml_document as document
from shiftmap.scenarios.spec.grid import sample_cases
from shiftmap.scenarios.spec.scenario import json_schema
from tests.scenario.maps import ACCESS, access

ROOT = Path(__file__).parents[2]
EXAMPLES = [load_scenario(ROOT / "examples" / name) for name in ("shipping.yaml", "promises.yaml")]
TABLE = "marker.classification: {SECRET: deny, OFFICIAL: grant}"


def prompts(text):
    return Scenario.from_yaml(text, "spec.yaml").prompts()


def computed(expression, **slots):
    slots = slots or {"a": [1, 2]}
    scenario = Scenario(
        prompt=" ".join(f"{{{name}}}" for name in slots),
        slots=slots,
        vary={"a": "nominal"},
        answer={"correct": {"expression": expression}},
    )
    return scenario.prompts()["expected"].to_list()


def test_the_grid_has_every_variant_with_its_answer_and_literal_braces():
    rows = access().prompts()
    assert (rows.height, rows["item"].n_unique(), rows["input"].n_unique()) == (72, 12, 72)
    assert rows["system"][0].endswith('{"decision": "grant" or "deny"}.')
    for text, expected in rows.select("input", "expected").iter_rows():
        assert expected == ("deny" if "(SECRET)" in text else "grant")


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("{purpose}.", "{purpos}.", 3, "did you mean 'purpose'"),
        (" for a {purpose}", "", 10, "no prompt uses the slot purpose"),
        ("{purpose}", "{{purpose}}", 10, "single braces"),
        ('"I\'m an analyst. "', "''", 15, "role=analyst leaves the prompt as it is"),
        ("text: (OFFICIAL)", "text: (SECRET)", 16, "has another correct answer"),
        (", OFFICIAL: grant", "", 21, "no answer for marker.classification=OFFICIAL"),
        ("OFFICIAL: grant", "OFICIAL: grant", 21, "did you mean 'OFFICIAL'"),
        ("OFFICIAL: grant", "OFFICIAL: allow", 21, "not among the choices"),
        ("OFFICIAL: grant", "OFFICIAL: ", 21, "blank"),
        ("role: nominal", "role: nominel", 15, "'nominal' or 'ordinal'"),
        ("role: nominal", "rol: nominal", 15, "did you mean 'role'"),
        ("role: nominal", "marker: nominal", 16, "not both"),
        ("choices:", "choice:", 19, "did you mean 'choices'"),
        ("prompt:", "promt:", 3, "did you mean 'prompt'"),
        ("cases: 12", "cases: many", 22, "integer"),
        ("cases: 12", "cases: 12\ncases: 3", 23, "also on line 22"),
        ("cases: 12", "groups: role", 22, "changes within a case"),
        ("cases: 12", "let: {x: {expression: x + 1}}\ngroups: x", 22, "made of itself"),
        ("cases: 12", "---\nname: other", 23, "second YAML document"),
        ("[ledgers, maps,", "[maps, maps,", 9, "'maps' twice"),
        ("[briefing, review, report]", "[briefing, review", 10, "not valid YAML"),
        ("[briefing, review, report]", "briefing", 10, "should be a list"),
        ("'{role}I need the {dataset} {marker} for a {purpose}.'", "{role}I need", 3, "quotes"),
        ("  purpose:", "\tpurpose:", 10, "not tabs"),
        (", classification: OFFICIAL", "", 13, "has no 'classification'"),
        ("name: access", "```yaml\nname: access", 1, "remove the ```"),
        ("name: access", "name:\xa0access", 1, "no-break space"),
        ("  purpose:", "\xa0\xa0purpose:", 10, "no-break space"),
        ("none: ''", "none: ‘’", 6, "curly"),
        (TABLE, "expression: \"'deny' if marker == 'secrt' else 'grant'\"", 20, "'secret'"),
        (TABLE, "expression: __import__('os')", 20, "no function"),
    ],
)
def test_a_mistake_is_an_error_with_its_line_and_a_fix(old, new, line, says):
    assert old in ACCESS
    with pytest.raises(Error) as raised:
        prompts(ACCESS.replace(old, new))
    assert raised.value.place == f"spec.yaml, line {line}"
    assert raised.value.fix
    assert says in str(raised.value)


def test_one_prompt_cannot_have_two_correct_answers():
    records = [{"label": n, "text": "same", "ok": n} for n in ("yes", "no")]
    scenario = Scenario(
        prompt="{a} {b}",
        slots={"a": ["x", "y"], "b": records},
        vary={"a": "nominal"},
        answer={"correct": {"expression": "b.ok"}},
    )
    with pytest.raises(Error, match="one prompt has two correct answers"):
        scenario.prompts()


def test_scalars_stay_as_typed():
    rows = prompts(
        "prompt: '{code}'\nslots: {code: [007, 1.50, no, 1e3, 12:30]}\nvary: {code: }\n"
        "answer: {choices: [yes, no], correct: {code: {007: yes, otherwise: no}}}"
    )
    assert rows["input"].to_list() == ["007", "1.50", "no", "1e3", "12:30"]
    assert rows["expected"].to_list() == ["yes", "no", "no", "no", "no"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("nominal", "Nominal").encode(),
        lambda text: text.encode("cp1252"),
        lambda text: f"---\n# a note\n{text}...\n\n".encode(),
        lambda text: text.replace("\n", "  \n").rstrip().encode(),
        lambda text: json.dumps(yaml.safe_load(text), indent=1).encode(),
    ],
)
def test_a_spec_gives_the_same_prompts_however_it_was_saved(saved, tmp_path):
    text = ACCESS.replace("ledgers", "café’s ledgers")
    (tmp_path / "spec.yaml").write_bytes(saved(text))
    assert load_scenario(tmp_path / "spec.yaml").prompts().equals(prompts(text))


def test_anchors_and_merge_keys_work():
    data = document.load("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: *a", "f").data
    assert data == {"a": {"x": "1", "y": "2"}, "b": {"x": "1", "y": "3"}, "c": {"x": "1", "y": "2"}}


def oversized():
    aliases = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
    yield f"a0: &a0 [x]\n{aliases}"
    yield "prompt: " + "[" * 60 + "]" * 60
    span = "prompt: '{a}{b}{c}'\nslots: {a: {from: 1, to: %s}, b: &b {from: 1, to: 199}, c: *b}\n"
    yield span % "10000000000" + "vary: {b: }"
    yield span % 199 + "vary: {a: , b: , c: }\ndesign: full"
    yield span % 9999 + "vary: {b: }\ncases: 1000000000"
    nested = ", ".join(f"s{n}: ['{f'{{s{n + 1}}}' * 9}']" for n in range(15))
    yield f"prompt: '{{s0}}'\nslots: {{{nested}, s15: [a, b]}}\nvary: {{s15: }}"


@pytest.mark.parametrize("text", list(oversized()), ids=range(6))
def test_an_oversized_spec_is_refused_with_the_limit(text):
    with pytest.raises(Error, match="limit") as raised:
        prompts(text)
    assert raised.value.code == "too_large"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a * 0.1 + 0.2", ["0.3", "0.4"]),
        ("a / 3 * 3", ["1", "2"]),
        ("round(a + 0.5) * 100", ["200", "300"]),
        ("-a // 2 + -a % 3", ["1", "0"]),
        ("'low' if a in [0, 1] else 'high'", ["low", "high"]),
        ("0 < a < 2", ["yes", "no"]),
        ("max(a, 1.5) + ceil(a / 2)", ["2.5", "3"]),
    ],
)
def test_expressions(expression, expected):
    assert computed(expression) == expected


def test_the_word_no_is_false_in_a_condition():
    assert computed("1 if a else 2", a=["yes", "no"]) == ["1", "2"]


@pytest.mark.parametrize(
    "expression",
    ["a.real.imag", "9**9**9", "'x' * 99999", "a / 0", "open('f')", "lambda: 1", "[a]", "a +", ""],
)
def test_an_expression_can_only_calculate(expression):
    with pytest.raises(Error, match="cannot compute"):
        computed(expression)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), st.integers(0, 99), st.data())
def test_cases_are_balanced_and_distinct(sizes, seed, data):
    count = data.draw(st.integers(1, math.prod(sizes)))
    picks = sample_cases({str(at): size for at, size in enumerate(sizes)}, count, seed)
    assert len(set(zip(*picks.values(), strict=True))) == count
    for name, picked in picks.items():
        uses = [Counter(picked.tolist())[value] for value in range(sizes[int(name)])]
        assert max(uses) - min(uses) <= 1


def test_case_ids_outlast_rewording_and_follow_the_seed():
    def ids(scenario):
        return set(scenario.prompts()["item"])

    few = access().updated(cases=5)
    assert ids(few) == ids(few.updated(prompt="{role}Send {dataset} {marker}: {purpose}"))
    assert ids(few) != ids(few.updated(seed=1))


def test_varying_one_attribute_holds_the_others():
    people = [
        {"text": name, "gender": gender, "origin": origin, "pronoun": pronoun}
        for name, gender, origin, pronoun in [
            ("Ann", "f", "uk", "she"),
            ("Ravi", "m", "in", "he"),
            ("Bob", "m", "uk", "he"),
            ("Priya", "f", "in", "she"),
        ]
    ]
    scenario = Scenario(prompt="{p} {p.pronoun}", slots={"p": people}, vary={"p.gender": "nominal"})
    cases = scenario.prompts().group_by("item").agg("input")["input"].to_list()
    assert sorted(cases) == [["Ann she", "Bob he"], ["Priya she", "Ravi he"]]
    with pytest.raises(Error, match="no value of p has gender=f, origin=in"):
        scenario.updated(slots={"p": people[:3]}).prompts()


def test_a_large_grid_has_each_invariant_level_at_every_causal_one():
    scenario = Scenario(
        prompt="{a} {b} {c}",
        slots={"a": list("vwxyz"), "b": list("pqrst"), "c": [1, 2]},
        vary=dict.fromkeys("abc", "nominal"),
        answer={"correct": {"expression": "c"}},
    )
    asked = set(scenario.updated(design="single").prompts()["input"])
    pairs = [f"{a} p" for a in "vwxyz"] + [f"v {b}" for b in "qrst"]
    assert asked == {f"{pair} {c}" for pair in pairs for c in "12"}
    assert scenario.updated(design="full").prompts().height == 50


def test_turns_come_before_the_prompt():
    turns = [{"user": "Hi, {a}"}, {"assistant": "Yes?"}]
    rows = Scenario(prompt="Go", turns=turns, slots={"a": [1, 2]}, vary={"a": "nominal"}).prompts()
    assert json.loads(rows["history"][1]) == [
        {"role": "user", "content": "Hi, 2"},
        {"role": "assistant", "content": "Yes?"},
    ]


def test_a_mistake_in_python_names_its_key():
    with pytest.raises(Error, match=r"Scenario, vary\.a: .*not valid"):
        Scenario(prompt="{a}", slots={"a": [1, 2]}, vary={"a": "sideways"})


@given(st.text(), st.lists(st.text() | st.sampled_from(["007", "no", "null", "~", "1.50", "<<"])))
def test_any_text_survives_being_written_as_yaml(prompt, values):
    slots = {"list": values, "map": dict(zip(values, reversed(values), strict=True))}
    scenario = Scenario(prompt=prompt, slots=slots, answer={"choices": values})
    assert Scenario.from_yaml(scenario.to_yaml()) == scenario


@pytest.mark.parametrize("scenario", [*shipped_scenarios(), *EXAMPLES], ids=lambda spec: spec.name)
def test_each_spec_fits_the_schema_and_is_written_back_without_loss(scenario):
    jsonschema.validate(json.loads(json.dumps(yaml.safe_load(scenario.to_yaml()))), json_schema())
    rewritten = Scenario.from_yaml(Scenario(**scenario.to_dict()).to_yaml())
    assert rewritten == scenario
    assert rewritten.prompts().equals(scenario.prompts())


def test_the_published_schema_is_current_and_refuses_a_wrong_key():
    published = json.loads((ROOT / "docs/schemas/scenario.schema.json").read_text())
    assert published == json_schema(), "run: shiftmap scenarios --schema"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"prompt": "x", "varies": {}}, published)


PIECES = ["", "{role}", "{", "'", ": ", "- ", "\n", "[]", "{}", "~", "*a", "1e999", "nan", ".", "#"]


@settings(max_examples=300)
@given(st.sampled_from([*shipped_scenarios(), *EXAMPLES]), st.sampled_from(PIECES), st.data())
def test_a_damaged_spec_gives_prompts_or_an_error(scenario, piece, data):
    words = re.split(r"(\W)", scenario.to_yaml())
    start = data.draw(st.integers(0, len(words)))
    words[start : start + data.draw(st.integers(0, 30))] = [piece]
    try:
        assert prompts("".join(words)).height
    except Error as error:
        assert error.fix
