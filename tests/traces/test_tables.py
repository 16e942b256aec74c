"""Tables whose outputs are messages or conversations."""

import json

import polars as pl
import pytest

from shiftmap.core.chat.calls import has_calls, with_calls
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.readers.files.source import Limits
from shiftmap.readers.runs import read_all

TOOLS = [{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}]


def says(text, **calls):
    message = {"role": "assistant", "content": text}
    listed = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for name, args in calls.items()
    ]
    return message | ({"tool_calls": listed} if listed else {})


def user(text):
    return {"role": "user", "content": text}


def calls_of(run):
    calls = with_calls(run).trials["calls"].to_list()
    return [[(call["name"], call["arguments"]) for call in row] for row in calls]


def read(*sources, **options):
    return read_all(sources, Policy(), **options)


ROWS = [
    {
        "id": "q1",
        "input": "Où est 7?",
        "tools": TOOLS,
        "expected": [{"name": "find", "arguments": {"id": 7}}],
        "output_a": says("Looking.", find={"id": 7}),
        "output_b": says(None, delete={"z": 1, "a": "é"}),
    },
    {
        "id": "q2",
        "input": "Hi",
        "tools": TOOLS,
        "expected": [],
        "output_a": says("Hello."),
        "output_b": says(None, find={}),
    },
]


def save(rows, path):
    def as_cells(write):
        return [{k: v if isinstance(v, str) else write(v) for k, v in row.items()} for row in rows]

    match path.name:
        case "rows.jsonl" | "large.jsonl":
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        case "rows.json":
            path.write_text(json.dumps(rows, indent=2))
        case "rows.csv" | "large.csv":
            pl.DataFrame(as_cells(json.dumps)).write_csv(path)
        case "pandas.csv":
            pl.DataFrame(as_cells(repr)).write_csv(path)
        case "rows.parquet":
            pl.read_json(json.dumps(rows).encode()).write_parquet(path)
    return path


@pytest.mark.parametrize(
    "name",
    [
        *("rows.jsonl", "rows.json", "rows.csv", "rows.parquet"),
        *("pandas.csv", "large.jsonl", "large.csv"),
    ],
)
def test_every_kind_of_file_gives_the_same_text_calls_and_tools(tmp_path, name):
    limits = Limits(in_memory_bytes=10) if name.startswith("large") else Limits()
    a, b = read(save(ROWS, tmp_path / name), limits=limits)
    assert a.trials["output"].to_list() == ["Looking.", "Hello."]
    assert b.trials["output"].to_list() == ["", ""]
    assert calls_of(a) == [[("find", '{"id":7}')], []]
    assert calls_of(b) == [[("delete", '{"a":"é","z":1}')], [("find", "{}")]]
    assert list(map(json.loads, a.trials["expected"])) == [row["expected"] for row in ROWS]
    assert json.loads(b.trials["tools"][1]) == [{"name": "find", "parameters": {"type": "object"}}]
    assert a.tags == []


def test_the_padding_of_typed_columns_is_no_argument(tmp_path):
    blocks = [{"type": "tool_use", "id": "t", "name": "f", "input": {key: 1}} for key in "xy"]
    rows = [{"output": {"role": "assistant", "content": [block]}} for block in blocks]
    [run] = read(save(rows, tmp_path / "rows.parquet"))
    assert calls_of(run) == [[("f", '{"x":1}')], [("f", '{"y":1}')]]


def chat(question, tool="find"):
    result = {"role": "tool", "tool_call_id": tool, "content": "ok"}
    system = {"role": "system", "content": "Help."}
    return [system, user(question), says(None, **{tool: {}}), result, says("Done.")]


@pytest.mark.parametrize("extra", [{}, {"output": "Done."}])
def test_a_messages_column_is_paired_by_its_question(extra):
    a, b = read(
        [{"messages": chat(question), **extra} for question in "xy"],
        [{"messages": chat(question, "drop"), **extra} for question in "yx"],
    )
    assert a.trials["item"].to_list() == b.trials["item"].to_list()[::-1]
    assert a.trials.select("system", "input", "output").row(0) == ("Help.", "x", "Done.")
    assert calls_of(b) == [[("drop", "{}")]] * 2


def test_turns_before_the_input_are_history_and_not_behaviour():
    messages = [*chat("First.", "drop"), user("Second."), says(None, find={})]
    [run] = read([{"input": "Second.", "output": messages}])
    assert calls_of(run) == [[("find", "{}")]]
    roles = [message["role"] for message in run.conversations([0])[0]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user", "assistant"]


def test_messages_that_are_only_the_prompt_stay_the_input():
    prompt = [*chat("First."), user("Second.")]
    [run] = read([{"messages": prompt, "output": "Yes."}])
    assert not has_calls(run)
    assert json.loads(run.trials["input"][0]) == prompt


def test_a_simulated_user_may_word_each_trial_differently():
    rows = [
        {"task_id": task, "trial": trial, "reward": 1.0, "traj": [*chat(hello), user("Bye.")]}
        for task in range(2)
        for trial, hello in enumerate(["Hi.", "Hello."])
    ]
    [run] = read(rows)
    assert run.info.scorer == "reward"
    assert run.trials["repeat"].to_list() == [0, 1, 0, 1]
    parts = run.conversations([1])[0][-1]["parts"]
    assert (parts[0].text, parts[-1].text) == ("Hello.", "Bye.")


def test_calls_may_have_a_column_beside_the_text():
    rows = [
        {"id": 1, "output": "On it.", "tool_calls": says(None, find={"id": 7})["tool_calls"]},
        {"id": 2, "output": "No.", "tool_calls": []},
    ]
    [run] = read(rows)
    assert run.trials["output"].to_list() == ["On it.", "No."]
    assert calls_of(run) == [[("find", '{"id":7}')], []]


def test_text_that_a_citation_cut_is_whole():
    blocks = [{"type": "text", "text": text} for text in ("It is Par", "is.")]
    [run] = read([{"output": says(blocks)}])
    assert run.trials["output"].to_list() == ["It is Paris."]


def test_an_expected_message_is_its_calls_or_its_text():
    rows = [{"expected": one, "output": one} for one in (says("Ok.", find={"id": 7}), says("No."))]
    [run] = read(rows)
    assert run.trials["expected"].to_list() == ['[{"name": "find", "arguments": {"id": 7}}]', "No."]


@pytest.mark.parametrize(
    "answer",
    [
        {"name": "Ada", "role": "assistant"},
        {"name": "Ada", "role": "assistant", "content": "Takes notes", "salary": 4},
        {"role": "user", "content": "Hi"},
        {"role": "model", "content": {"height": 180}},
        {"type": "function", "function": "sort", "id": 3},
        {"type": "phone_call", "id": 3, "status": "missed"},
        {"type": "sales_call", "id": 3, "name": "Ada", "action": "ring back"},
        [{"type": "text", "text": "A heading", "role": "title"}],
        [{"role": "admin", "content": "all"}, {"role": "user", "content": "some"}],
        [{"role": "user", "content": "can read"}, {"role": "system", "content": "can write"}],
        {"messages": [{"role": "assistant", "content": "Hi"}], "topic": "greeting"},
        {"name": "find", "arguments": {"role": "assistant"}},
        TOOLS,
    ],
)
def test_an_ordinary_json_answer_is_left_as_it_is(answer):
    [run] = read([{"id": 1, "output": answer}])
    assert json.loads(run.trials["output"][0]) == answer
    assert not run.has("parts")


def test_a_dialogue_that_a_model_was_asked_to_write_is_left_as_it_is():
    dialogue = [user("Hi"), says("Hello.")]
    [run] = read([{"id": 1, "expected": dialogue, "output": dialogue}])
    assert json.loads(run.trials["output"][0]) == dialogue


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ('{"role": "assistant", "content": ' + "[" * 50_000 + "]" * 50_000 + "}", "too deeply"),
        (json.dumps([user("Go."), says("On.")] * 10_001), "limit of 20,000"),
    ],
    ids=["deep", "long"],
)
def test_an_absurd_trace_is_refused_with_its_place(output, cause):
    with pytest.raises(Error, match=cause) as refusal:
        read([{"id": 1, "output": "Fine."}, {"id": 2, "output": output}])
    assert (refusal.value.code, refusal.value.place) == ("too_large", "data, record 2")


@pytest.mark.parametrize("column", ["messages", "output"])
def test_a_conversation_that_was_cut_off_is_a_failed_call_and_not_a_wrong_answer(column):
    whole = json.dumps([user("Go."), says("On.", find={})])
    cells = [(whole, None), (whole[:-9], None), (whole, "timeout")]
    rows = [
        {"id": at, f"{column}_a": whole, f"{column}_b": cell, "error": error}
        for at, (cell, error) in enumerate(cells)
    ]
    a, b = (run.trials["error"].str.head(31).to_list() for run in read(rows))
    assert a == [None, None, "timeout"]
    assert b == [None, "the conversation cannot be read", "timeout"]
