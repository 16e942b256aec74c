"""Runs that offer tools, and the user's own agents as targets."""

import json
import re
from pathlib import Path

import pytest
import yaml

import shiftmap
from shiftmap.api.history import show
from shiftmap.comparison.run_refs import resolve_ref
from shiftmap.core.messages import ToolCallPart

EXAMPLE = Path(__file__).parents[2] / "examples" / "agent"
SCHEMA = {"type": "object", "properties": {"n": {"enum": ["1", 2, "1e3", "true", False]}}}
ADD = {"name": "add", "parameters": SCHEMA, "description": "Adds."}
OFFERED = [{"type": "function", "function": ADD}]
EXPECTED = [{"name": "add", "arguments": {"n": 2}}]
ROWS = [{"input": f"Add {number}.", "expected": EXPECTED} for number in range(4)]
ASKED = {"role": "user", "content": "Add."}


def calling(name="add", call_id="c", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": call_id, "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def result_of(text, call_id="c"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def run(*arguments, **options):
    return shiftmap.run(*arguments, progress=False, **options).to_dict()


def load(result):
    (stored,) = resolve_ref(result["runs"][0]["id"], None)
    return stored


class Agent:
    """Calls `add`, and notes the tools that it was offered."""

    def __init__(self):
        self.offered = []

    def __call__(self, text, tools=None):
        self.offered.append(tools)
        return calling(n=2)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spec").mkdir()
    Path("spec/tools.json").write_text(json.dumps([ADD]))


@pytest.mark.parametrize(
    "written",
    [
        OFFERED,
        [{"type": "function", **ADD}],
        [{"name": "add", "description": "Adds.", "input_schema": SCHEMA}],
        {"tools": [{"name": "add", "description": "Adds.", "inputSchema": SCHEMA}]},
        {"tools": [{"toolSpec": {**ADD, "parameters": None, "inputSchema": {"json": SCHEMA}}}]},
        [{"functionDeclarations": [ADD]}],
    ],
)
@pytest.mark.heavy
def test_tools_are_read_in_any_form(written):
    agent = Agent()
    Path("tools.json").write_text(json.dumps(written), "utf-8-sig")
    run(ROWS[:1], agent, tools="tools.json")
    run(ROWS[:1], agent, tools=written)
    run([ROWS[0] | {"tools": written}], agent)
    assert agent.offered == [OFFERED] * 3


SPECS = {
    "suite": "dataset: rows.jsonl\n",
    "evaluation": "prompt: Add.\nruns: 1\nassertions: [{type: must_call, tool: add}]\n",
    "scenario": "prompt: '{a}'\nslots: {a: [x, y]}\nvary: {a: nominal}\nanswer: {tool: true}\n",
}
INLINE = """tools:
- name: add
  description: Adds.
  parameters: {type: object, properties: {n: {enum: ['1', 2, '1e3', 'true', false]}}}
"""


@pytest.mark.parametrize("tools", [INLINE, "tools: tools.json"])
@pytest.mark.parametrize("kind", SPECS)
@pytest.mark.heavy
def test_every_kind_of_spec_offers_its_tools(kind, tools):
    agent = Agent()
    Path("spec/rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    Path("spec/spec.yaml").write_text(SPECS[kind] + tools)
    run("spec/spec.yaml", agent)
    assert set(map(json.dumps, agent.offered)) == {json.dumps(OFFERED)}


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ("absent.json", "cannot read this file"),
        ([ADD, ADD], "two tools are named 'add'"),
        ([{"description": "Adds."}], "these are not tools"),
        ([ADD | {"parameters": {"type": "dict"}}], "not the JSON Schema of an object"),
        ([ADD | {"parameters": {"n": {"type": "integer"}}}], "not the JSON Schema of an object"),
        ([ADD | {"name": f"t{number}"} for number in range(1025)], "limit of 1,024"),
    ],
)
def test_unusable_tools_are_refused_before_any_call(tools, message):
    agent = Agent()
    with pytest.raises(shiftmap.Error, match=message):
        run(ROWS, agent, tools=tools)
    assert agent.offered == []


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ([ASKED, calling(), ASKED], "the call of 'add' has no result"),
        ([ASKED, calling(), result_of("2", "other")], "the call of 'add' has no result"),
        ([ASKED, result_of("2")], "follows no call"),
        ([{"role": "user", "parts": [{"text": "?"}, {"inlineData": {}}]}], "cannot be sent"),
    ],
)
def test_a_history_that_no_provider_takes_is_refused(messages, message):
    with pytest.raises(shiftmap.Error, match=message):
        run([{"messages": messages, "expected": "2"}], Agent())


def test_a_column_that_defines_no_tools_is_an_ordinary_one():
    agent = Agent()
    run([ROWS[0] | {"tools": "hammer, saw"}], agent)
    run([ROWS[0] | {"tools": OFFERED}], agent, prompt="{tools} {input}")
    assert agent.offered == ["hammer, saw", None]


def test_a_closing_call_is_expected_and_results_are_put_in_order():
    both = calling()
    both["tool_calls"] += calling(call_id="d")["tool_calls"]
    messages = [ASKED, both, result_of("second", "d"), result_of("first"), calling(n=2)]
    seen = []

    def agent(messages):
        seen.extend(turn["content"] for turn in messages)
        return [*messages, calling(n=2)]

    result = run([{"messages": messages}], agent, prompt="Now: {input}")
    assert seen == ["Now: Add.", None, "first", "second"]
    assert result["runs"][0]["score"] == 1


@pytest.mark.heavy
def test_tools_count_in_the_fingerprint_and_the_dry_run():
    other = [ADD | {"description": "Adds. " * 100}]
    options = {"max_calls": 1, "metric": "exact"}
    ids = [run(ROWS, "sim:good", tools=tools, **options) for tools in ([ADD], other, (), [ADD])]
    assert [result["runs"][0]["id"] for result in ids] == [1, 2, 3, 1]
    short, long = (run(ROWS, "sim:good", tools=own, dry_run=True) for own in ([ADD], other))
    assert long["runs"][0]["inputTokens"] - short["runs"][0]["inputTokens"] in (592, 596)


@pytest.mark.heavy
def test_two_files_of_tools_are_two_versions():
    Path("new.yaml").write_text(yaml.safe_dump([ADD | {"name": "sum"}]))
    files = ["spec/tools.json", "new.yaml"]
    result = run(ROWS, lambda text, tools: calling(tools[0]["function"]["name"], n=2), tools=files)
    assert [(own["label"], own["score"]) for own in result["runs"]] == [
        (files[0], 1),
        (files[1], 0),
    ]
    with pytest.raises(shiftmap.Error, match="differ in their tools"):
        run(ROWS, lambda text: "", tools=files)


def test_an_sdks_own_object_is_read():
    from openai.types.chat import ChatCompletionMessage

    result = run(ROWS, lambda text: ChatCompletionMessage(**calling(n=2) | {"content": "Adding."}))
    reply = load(result).conversations([0])[0][-1]
    assert (reply["content"], reply["parts"][-1]) == (
        "Adding.",
        ToolCallPart("add", '{"n": 2}', "c"),
    )


def test_a_conversation_is_stored_whole_without_its_secrets(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "dummy-0123456789")
    key = "sk-" + "dummy0" * 5

    def agent(text):
        return [
            {"role": "system", "content": "Sign in with dummy-0123456789."},
            {"role": "user", "content": f"They say: {text}"},
            calling(url=f"http://shop.invalid/?api_key={key}", key="customer_name"),
            result_of(json.dumps({"password": "open sesame", "sum": 2})),
            {"role": "assistant", "content": "It is 2."},
        ]

    *asked, reply = load(run(ROWS[:1], agent)).conversations([0])[0]
    assert [turn["content"] for turn in asked] == [
        "Sign in with ***.",
        "They say: Add 0.",
        "Add 0.",
    ]
    call, result, text = reply["parts"]
    hidden = {"url": "http://shop.invalid/?api_key=***", "key": "customer_name"}
    assert json.loads(call.arguments) == hidden
    assert (json.loads(result.text), text.text) == ({"password": "***", "sum": 2}, "It is 2.")


@pytest.mark.parametrize("answer", [{"role": "admin"}, [], {"name": "Ann", "arguments": 2}])
@pytest.mark.heavy
def test_other_json_stays_an_answer(answer):
    stored = load(run(ROWS[:1], lambda text: answer))
    assert json.loads(stored.trials["output"][0]) == answer


@pytest.mark.parametrize("turn", [calling(n=2), {"role": "assistant", "content": "Two."}])
def test_fields_beside_the_messages_are_kept(turn):
    rows = [{"input": "Add.", "expected": "2"}]
    result = run(
        rows, lambda text: {"sum": 2, "answer": "", "messages": [ASKED, turn]}, field="sum"
    )
    assert result["runs"][0]["score"] == 1
    assert ("parts" in load(result).conversations([0])[0][-1]) == ("tool_calls" in turn)


@pytest.mark.heavy
def test_an_evaluation_names_changed_tools_as_a_cause():
    def agent(text, tools):
        return calling(tools[0]["function"]["name"])

    for tool in (ADD, ADD | {"name": "sum"}):
        rule = {"type": "tool_calls", "expected": "add"}
        report = shiftmap.evaluate("Add.", agent, [rule], runs=8, tools=[tool], progress=False)
    assert "Probable cause: tools changed" in report.render("text")


def test_calls_outlast_resuming_rescoring_and_a_baseline():
    run(ROWS, "sim:perfect", tools=[ADD], max_calls=2, version="first")
    first = run(ROWS, "sim:perfect", tools=[ADD], version="first")
    assert [(own["id"], own["score"]) for own in first["runs"]] == [(1, 1)]
    assert (
        show(1, policy=shiftmap.Policy(metric="never_call,tool=add")).to_dict()["runs"][0]["score"]
        == 0
    )
    assert run(ROWS, lambda text: calling(n=3), against="first")["comparison"]["delta"] == -1


def scenario(answer):
    keys = {"prompt": "{a}", "slots": {"a": ["x", "y"]}, "vary": {"a": "nominal"}, "repeats": 1}
    return shiftmap.Scenario(**keys, tools=[ADD, ADD | {"name": "undo"}], answer=answer)


@pytest.mark.parametrize(
    ("answer", "reply", "read", "passed"),
    [
        ({"tool": True, "correct": "add"}, [calling(), calling()], "add", True),
        ({"tool": True, "correct": "add"}, [calling("undo"), calling()], "add + undo", False),
        (
            {"tool": True, "choices": ["add", "none"], "correct": "none"},
            calling("undo"),
            "none",
            True,
        ),
        ({"argument": "add.n", "correct": "2"}, calling(n=2.0), "2", True),
        ({"argument": "add.n", "correct": "2.50"}, calling(n=2.5), "2.5", True),
        ({"argument": "add.n", "correct": "2"}, [calling(n=2), calling(n=2)], "2 + 2", False),
        ({"argument": "add.n", "correct": "2"}, "I will add 2.", "none", False),
        ({"argument": "add.n", "correct": "none"}, calling(), "not given", False),
        (
            {"argument": "add.n.m", "correct": "New York"},
            calling(n={"m": "new york"}),
            "new york",
            True,
        ),
    ],
)
@pytest.mark.heavy
def test_a_scenarios_answer_is_the_tool_or_its_argument(answer, reply, read, passed):
    run(scenario(answer), lambda text, tools: reply)
    (stored,) = resolve_ref(1, None)
    assert stored.scores["scenario"].select("answer", "passed").unique().rows() == [(read, passed)]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"argument": "add.m"}, "no tool has the argument 'add.m'"),
        ({"tool": True, "choices": ["ad", "none"]}, "there is no tool 'ad'"),
        ({"tool": True, "field": "x"}, "two places"),
    ],
)
def test_an_answer_that_could_never_come_is_refused(answer, message):
    with pytest.raises(shiftmap.Error, match=message):
        run(scenario(answer), dry_run=True)


def test_a_model_with_no_tools_is_not_asked_which_it_calls():
    target = "openai:m,base_url=http://127.0.0.1:9/v1"
    with pytest.raises(shiftmap.Error, match="no tools are offered"):
        run(scenario({"tool": True}).updated(tools=[]), target, dry_run=True)


def test_a_spec_that_a_client_sends_cannot_name_a_file():
    from shiftmap.server.mcp.tools import parse_scenario

    with pytest.raises(shiftmap.Error, match="cannot name a file"):
        parse_scenario(SPECS["scenario"] + "tools: spec/tools.json")


@pytest.mark.parametrize("tools", [INLINE, "tools: tools.json\n"])
def test_the_builder_keeps_tools_and_the_answer(tools):
    from shiftmap.builder.editing.editor import Editor

    Path("spec/spec.yaml").write_text(SPECS["scenario"] + tools)
    editor = Editor.open("spec/spec.yaml").set(name="renamed")
    assert editor.problem is None
    assert editor.set_yaml(editor.yaml + "seed: 2\n").problem is None
    editor.save()
    saved = Path("spec/spec.yaml").read_text()
    assert tools in saved
    opened = shiftmap.Scenario.from_yaml(saved)
    assert (opened.name, opened.answer.tool) == ("renamed", True)
    assert shiftmap.Scenario.from_yaml(opened.updated(seed=1).to_yaml()).tools == opened.tools


@pytest.mark.heavy
def test_the_example_agent():
    agents = [f"python:{EXAMPLE / 'simulated.py'}:{version}" for version in ("old", "new")]
    result = run(EXAMPLE / "requests.jsonl", agents)
    assert [own["score"] for own in result["runs"]] == [1, 0.6]
    assert result["comparison"]["verdict"] == "worse"
    mapped = run(EXAMPLE / "rudeness.yaml", agents)
    old, new = (card["flaws"] for card in mapped["scorecards"])
    assert (old, [flaw["axis"] for flaw in new]) == ([], ["tone"])
    assert show(4).to_dict()["scorecards"][0]["flaws"] == new


@pytest.mark.parametrize("name", ["rows.parquet", "rows.csv"])
@pytest.mark.heavy
def test_a_dataset_is_the_same_however_it_is_saved(name):
    import polars as pl

    def make_row(key):
        tool = {
            "name": "add",
            "parameters": {"type": "object", "properties": {key: {"title": key}}},
        }
        expected = [{"name": "add", "arguments": {key: 2}}]
        return {"messages": [{**ASKED, "content": key}], "tools": [tool], "expected": expected}

    def agent(text, tools):
        return calling(**dict.fromkeys(tools[0]["function"]["parameters"]["properties"], 2))

    rows = [make_row("m"), make_row("n")]
    if name.endswith("csv"):  # as pandas prints its cells
        pl.DataFrame([{key: repr(row[key]) for key in row} for row in rows]).write_csv(name)
    else:
        pl.read_json(json.dumps(rows).encode()).write_parquet(name)
    result = run(name, agent)
    assert (result["runs"][0]["score"], load(result).trials["input"].to_list()) == (1, ["m", "n"])


@pytest.mark.heavy
def test_calls_alone_are_alike_in_a_run_and_in_a_file():
    rows = [{"id": n, "input": f"Add {n}.", "expected": EXPECTED} for n in range(30)]
    Path("old.jsonl").write_text("\n".join(json.dumps(r | {"output": calling(n=2)}) for r in rows))
    report = shiftmap.run(rows, Agent(), against="old.jsonl", progress=False)
    assert report.to_dict()["comparison"]["delta"] == 0
    assert not re.search("length|valid JSON|empty|blank", report.render("text"))


@pytest.mark.heavy
def test_a_pydantic_ai_agents_result_is_read(monkeypatch):
    monkeypatch.setenv("PYDANTIC_AI_NO_BANNER", "1")
    pydantic_ai = pytest.importorskip("pydantic_ai")

    def add(n: int) -> int:
        return n + 1

    agent = pydantic_ai.Agent("test", instructions="Add.", tools=[add])

    async def ask(text):
        return await agent.run(text)

    system, _, reply = load(run(ROWS[:1], ask)).conversations([0])[0]
    call, result, text = reply["parts"]
    assert (system["content"], call.name, result.text) == ("Add.", "add", "1")
    assert text.text == reply["content"]


def test_an_agent_that_shows_only_its_text_passes_no_check_of_calls():
    rows, options = [{"input": "Add."}], {"tools": OFFERED, "metric": "never_call,tool=add"}
    with pytest.raises(shiftmap.Error, match="nothing to check"):
        run(rows, lambda text: "Done.", **options)
    for agent in (lambda text, tools: "No.", lambda text: {"role": "assistant", "content": "No."}):
        assert run(rows, agent, **options)["runs"][0]["score"] == 1
