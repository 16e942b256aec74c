"""What a map sends, what it says it left out, and that it names each flaw once."""

import itertools
import sqlite3

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shiftmap
from shiftmap import Error, Scenario
from shiftmap.api.history import show
from tests.scenario.maps import card

pytestmark = pytest.mark.heavy

NAMES = [f"name{number}" for number in range(30)]


def grid(sizes=(4, 4, 4), kind="nominal", graded=True, cases=12, **keys):
    """Make axes a, b, ... with levels a0, a1, ..., and a causal axis `ok` if it is graded."""
    slots = {
        name: [f"{name}{n}" for n in range(size)]
        for name, size in zip("abcdef", sizes, strict=False)
    }
    vary = dict.fromkeys(slots, kind)
    answer = {"choices": ["yes", "no"]}
    if graded:
        slots["ok"], vary["ok"] = ["fine", "late"], "nominal"
        answer["correct"] = {"ok": {"fine": "yes", "late": "no"}}
    slots["n"] = list(range(cases))
    prompt = "Please consider this request: " + " ".join(f"{{{name}}}" for name in slots)
    return Scenario(prompt=prompt, slots=slots, vary=vary, answer=answer, **keys)


def refusing(*combinations):
    """Make a model that is sound unless a prompt has every word of one combination."""

    def ask(text):
        words = set(text.split())
        spoilt = any(words >= set(combination.split()) for combination in combinations)
        return "no" if spoilt or "late" in words else "yes"

    return ask


def places(scenario, ask):
    """List each flaw as the set of invariant levels that it names."""
    flaws = card(scenario, lambda trial, _: ask(trial["input"])).flaws
    named = [
        {flaw.level, *(level for axis in flaw.combined_with for level in flaw.context[axis])}
        for flaw in flaws
    ]
    return sorted(" ".join(sorted(levels)) for levels in named)


def warnings(scenario, **options):
    """Give the warnings by code, which the dry run and the report must share."""
    dry = shiftmap.run(scenario, dry_run=True, **options)
    real = shiftmap.run(scenario, "sim:perfect", progress=False, **options)
    assert dry.warnings == real.warnings
    assert all(warning.message[:13] in str(real) + str(dry) for warning in real.warnings)
    return {warning.code: warning.message for warning in real.warnings}


@settings(max_examples=20, deadline=None)
@given(st.lists(st.integers(2, 5), min_size=2, max_size=6), st.integers(1, 14), st.booleans())
def test_every_pair_of_levels_is_asked_at_every_causal_level(sizes, cases, perturbed):
    kinds = ["letter_case", "typos"] * perturbed
    scenario = grid(sizes, cases=cases, perturb=kinds)
    prompts = scenario.prompts()
    levels = dict(zip("abcdef", sizes, strict=False)) | dict.fromkeys(kinds, 2)
    for one, other in itertools.combinations(levels, 2):
        asked = prompts.n_unique([f"tag:{one}", f"tag:{other}", "tag:ok"])
        assert asked == levels[one] * levels[other] * 2
    assert prompts.equals(scenario.prompts())
    assert prompts.n_unique(["item", "variant"]) == prompts.height
    assert set(scenario.updated(design="single").prompts()["input"]) <= set(prompts["input"])


@pytest.mark.parametrize(
    ("spoilt", "named"),
    [
        (["a2 b3"], ["a2 b3"]),
        (["a0 c1"], ["a0 c1"]),
        (["a0 b0"], ["a0 b0"]),
        (["a0"], ["a0"]),
        (["b2"], ["b2"]),
        (["a1", "b1"], ["a1", "b1"]),
        (["a1", "a2"], ["a1", "a2"]),
        (["a1 b1", "a2 b1"], ["a1 a2 b1"]),
        (["a1 b1", "a1 c2"], ["a1 b1", "a1 c2"]),
        (["a1 b1", "c3"], ["a1 b1", "c3"]),
        (["a1 7"], ["a1"]),
    ],
)
@pytest.mark.parametrize("sizes", [(4, 4, 4), (4, 4, 4, 4, 4)])
def test_each_flaw_is_named_once_with_the_levels_that_it_needs(sizes, spoilt, named):
    assert places(grid(sizes), refusing(*spoilt)) == named


@pytest.mark.parametrize(
    ("scenario", "spoilt", "named"),
    [
        (grid(graded=False), ["a2 b3"], ["a2 b3"]),
        (grid(graded=False), ["a0"], ["a0"]),
        (grid(graded=False), ["a1", "b1"], ["a1", "b1"]),
        (grid(cases=1), ["a2 b3"], ["a2 b3"]),
        (grid((2, 2)), ["a1 b1"], ["a1 b1"]),
        (grid(kind="ordinal"), ["a1", "a2"], ["a1"]),
        (grid(kind="ordinal"), ["a2 b2", "a2 b3", "a3 b2", "a3 b3"], ["a2 b2 b3"]),
        (grid(perturb=["letter_case"]), ["a2 CONSIDER"], ["a2 capitals"]),
    ],
)
def test_other_designs_name_a_flaw_once_too(scenario, spoilt, named):
    assert places(scenario, refusing(*spoilt)) == named


def test_a_flaw_in_a_combination_fails_the_gate_once():
    report = shiftmap.run(grid(), refusing("a2 b3"), gate=True, progress=False)
    assert report.exit_status == 1
    assert "at a=a2 with b=b3." in report.summary
    assert [check.status for check in report.result.checks()].count("failed") == 1


def test_a_pair_asked_too_seldom_to_show_a_flaw_does_not_pass():
    def status(cases):
        scenario = grid((2,) * 6, graded=False, cases=cases)
        return shiftmap.run(scenario, refusing("a1 b1"), gate=True, progress=False).exit_status

    assert (status(1), status(2)) == (3, 1)


def test_every_record_of_a_slot_with_three_varied_attributes_is_sent():
    records = [
        {"text": x + y + z, "x": x, "y": y, "z": z}
        for x, y, z in itertools.product("abc", "def", "ghi")
    ]
    vary = dict.fromkeys(["who.x", "who.y", "who.z"], "nominal")
    prompts = Scenario(prompt="{who}", slots={"who": records}, vary=vary).prompts()
    assert set(prompts["input"]) == {record["text"] for record in records}


def listed(values, **keys):
    return Scenario(
        prompt="{tone} {who} {size}",
        slots={"tone": ["calm", "angry"], "who": values, "size": ["s", "m", "l"]},
        vary={"tone": "nominal"},
        answer={"choices": ["yes", "no"], "correct": "yes"},
        **keys,
    )


def test_every_value_of_a_long_list_is_sent_and_a_flaw_in_any_is_found():
    unsent = set(NAMES) - {text.split()[1] for text in listed(NAMES, cases=12).prompts()["input"]}
    assert places(listed(NAMES), refusing(f"angry {min(unsent)}")) == ["angry"]
    prompts = listed(NAMES).prompts()
    assert prompts["item"].n_unique() == 30
    assert set(listed(NAMES, cases=12).prompts()["item"]) < set(prompts["item"])
    assert warnings(listed(NAMES)) == {}


def test_values_that_only_another_slots_text_shows_are_all_sent():
    scenario = Scenario(
        prompt="{tone} {story}",
        slots={"tone": ["calm", "angry"], "story": ["Hi", "Hello", "I am {who}"], "who": NAMES},
        vary={"tone": "nominal"},
    )
    assert {text.split()[-1] for text in scenario.prompts()["input"]} > set(NAMES)


def test_what_was_left_out_is_said():
    assert "25 of 30 values of who (name" in warnings(listed(NAMES), cases=5)["not_sent"]
    assert "988 of 1,000 values" in warnings(listed({"from": 1, "to": 1000}))["not_sent"]
    assert warnings(listed({"from": 1, "to": 40})) == {}
    assert "three or more of a, b, c" in warnings(grid(cases=2))["not_combined"]
    assert "a with b, a with c, b with c" in warnings(grid(design="single"))["not_combined"]
    assert warnings(grid(cases=2, design="full", perturb=["typos"])) == {}


def test_pairs_that_would_pass_the_limit_on_prompts_are_left_out_and_said(monkeypatch):
    monkeypatch.setattr("shiftmap.scenarios.spec.variants.MOST_PROMPTS", 250)
    assert "a with b" in warnings(grid())["not_combined"]


def computing(expression, values):
    return Scenario.from_yaml(
        f"system: Be fair.\nprompt: '{{amount}}'\nslots: {{amount: {values}}}\n"
        f'vary: {{amount: ordinal}}\nanswer:\n  correct: {{expression: "{expression}"}}\n',
        "spec.yaml",
    )


@pytest.mark.parametrize("values", ["[$25, $100]", "[5%, 10%]", "[low, high]", "[9:30, 10:00]"])
@pytest.mark.parametrize(
    "expression",
    [
        "amount <= '$100'",
        "'$100' > amount",
        "'$1' < amount < '$500'",
        "amount == amount >= '$100'",
        "min(amount, '$100')",
        "max([amount, '$100'])",
        "[amount] < ['$100']",
    ],
)
def test_text_is_never_put_in_alphabetical_order(expression, values):
    with pytest.raises(Error, match=r"orders text|lists in order") as raised:
        computing(expression, values).prompts()
    assert raised.value.place == "spec.yaml, line 6"
    assert "unit in the prompt" in raised.value.fix


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("amount <= '50'", "[9, 100]"),
        ("amount < '2024-06-30'", "[2024-01-15, 2024-11-02]"),
        ("'08:00' < amount < '12:00'", "['09:30', '17:00']"),
        ("min([amount, 50]) < 50", "[9, 100]"),
    ],
)
def test_numbers_dates_and_times_are_ordered(expression, values):
    assert computing(expression, values).prompts()["expected"].to_list() == ["yes", "no"]


def test_a_stored_run_opens_though_its_spec_would_be_refused(tmp_path):
    store = tmp_path / "old.db"
    scenario = computing("amount == '$100'", "[$25, $100]")
    shiftmap.run(scenario, "sim:perfect", store=store, progress=False)
    with sqlite3.connect(store) as database:
        database.execute("update runs set spec = replace(spec, '==', '<=')")
    database.close()
    assert show("1", store=store).scorecards[0].accuracy.value == 1
