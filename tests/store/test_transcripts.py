"""A trial's system prompt, earlier turns and reply parts, from a run to the store and back."""

import csv

import pytest
from sqlalchemy import event, func, select
from typer.testing import CliRunner

import shiftmap
from shiftmap.api.history import show
from shiftmap.cli.app import app
from shiftmap.core.messages import ReasoningPart, TextPart, ToolCallPart, ToolResultPart
from shiftmap.core.target import Reply
from shiftmap.store import rows, tables
from tests.runner.fakes import Scripted, failing

PARTS = (
    ReasoningPart("Look it up.\0 \uffff é"),
    ToolCallPart("get_order", '{"id": 7', "call-1"),
    ToolResultPart("no such order", "call-1", is_error=True),
    TextPart("q1"),
)


def chat(number, system="Be brief."):
    return [
        {"role": "system", "content": system},
        {"role": "user", "content": f"I am customer {number}."},
        {"role": "assistant", "content": "Hello."},
        {"role": "user", "content": f"q{number}"},
    ]


def answered(number):
    return [*chat(number), {"role": "assistant", "content": f"q{number}"}]


def ask(store, items=3, target=None, system="Be brief.", **options):
    dataset = [{"id": n, "messages": chat(n, system), "expected": f"q{n}"} for n in range(items)]
    return shiftmap.run(dataset, target or Scripted(), store=store, progress=False, **options)


def count_rows(store):
    counts = (
        select(func.count()).select_from(table) for table in (tables.transcripts, tables.texts)
    )
    return [store.query(query)[0]["count_1"] for query in counts]


def read_notes(report, tmp_path):
    report.save_items(tmp_path / "items.csv")
    with (tmp_path / "items.csv").open(newline="") as file:
        return {row["id"]: row["note"] for row in csv.DictReader(file)}


def test_a_chat_comes_back_whole_and_a_shared_system_prompt_is_stored_once(store):
    ask(store, 600, Scripted(lambda text: Reply(text, parts=PARTS if text == "q1" else ())))
    run = store.load(1)
    expected = [answered(number) for number in range(600)]
    expected[1][-1]["parts"] = PARTS
    assert run.conversations(range(600)) == expected
    assert run.conversations([2, 1, 2]) == [expected[2], expected[1], expected[2]]
    assert run.conversations([]) == []
    assert run.where(run.trials["item"] == "599").conversations([0]) == [expected[599]]
    assert run.trials["output"][1] == "q1"
    assert count_rows(store) == [600, 601]


def test_a_plain_trial_has_no_transcript(store):
    target = Scripted(lambda text: Reply(text, parts=(TextPart(text),)))
    shiftmap.run([{"input": "q", "expected": "q"}], target, store=store, progress=False)
    assert count_rows(store) == [0, 0]
    assert store.load(1).conversations([0]) == [
        [{"role": "user", "content": "q"}, {"role": "assistant", "content": "q"}]
    ]


def test_a_verdict_reads_no_transcript(store):
    ask(store, target=[Scripted(), Scripted()])
    queries = []
    event.listen(
        store.database.engine, "before_cursor_execute", lambda *call: queries.append(call[2])
    )
    report = shiftmap.compare("1", "2", store=store)
    report.to_dict(), str(report)
    assert not [sql for sql in queries if "texts" in sql or "parts" in sql]
    report.render("html")
    assert [sql for sql in queries if "texts" in sql]


def test_a_failed_call_gains_its_parts_when_it_is_answered(store):
    ask(store, target=Scripted(failing({"q1"})))
    assert store.load(1).conversations([1]) == [chat(1)]
    ask(store, target=Scripted(lambda text: Reply(text, parts=PARTS)))
    assert store.load(1).conversations([1])[0][-1]["parts"] == PARTS


def test_arguments_given_as_an_object_become_text_that_can_be_redacted():
    reply = Reply(
        "secret", parts=(ToolCallPart("log_in", {"key": "secret"}), ReasoningPart("secret"))
    )
    assert reply.rewrite(lambda text: text.replace("secret", "*")) == Reply(
        "*", parts=(ToolCallPart("log_in", '{"key": "*"}'), ReasoningPart("*"))
    )


def test_a_saved_copy_keeps_its_transcripts_when_the_original_is_deleted(
    store, tmp_path, monkeypatch
):
    monkeypatch.setattr(rows, "CHUNK_ROWS", 2)
    ask(store, 5, Scripted(lambda text: Reply(text, parts=PARTS)))
    run = store.load(1)
    expected = run.conversations(range(5))
    with shiftmap.Store(tmp_path / "other.db") as other:
        copies = [other.save(run), store.save(run), other.load(1), store.load(2)]
        assert store.delete([1]) == [1]
        assert [copy.conversations(range(5)) for copy in copies] == [expected] * 4
        with pytest.raises(shiftmap.Error, match="run 1 has been deleted"):
            other.save(run)
    assert count_rows(store) == [5, 6]
    store.delete([2])
    assert count_rows(store) == [0, 0]


def test_pruning_removes_only_the_transcripts_of_pruned_runs(store, location):
    ask(store), ask(store)
    assert (
        CliRunner()
        .invoke(app, ["history", "--prune", "--keep", "1", "--store", location])
        .exit_code
        == 0
    )
    assert count_rows(store) == [3, 4]
    assert store.load(2).conversations([2]) == [answered(2)]


@pytest.mark.parametrize("repeats", [1, 2])
def test_the_items_of_a_report_show_what_came_before_the_input(store, tmp_path, repeats):
    note = "system: Be brief.\nuser: I am customer 2.\nassistant: Hello."
    alone = ask(store, repeats=repeats)
    paired = ask(store, target=[Scripted(), Scripted()], repeats=repeats)
    for report in (alone, paired, show(1, store=store), shiftmap.compare("1", "2", store=store)):
        assert read_notes(report, tmp_path)["2"] == note


def test_each_sides_context_is_shown_where_they_differ_and_a_long_shared_prompt_is_cut(
    store, tmp_path
):
    ask(store, version="short"), ask(store, system="x" * 5000, version="long")
    report = shiftmap.compare("short", "long", store=store)
    turns = "user: I am customer 0.\nassistant: Hello."
    assert read_notes(report, tmp_path)["0"] == (
        f"{report.a.label}:\nsystem: Be brief.\n{turns}\n"
        f"{report.b.label}:\nsystem: {'x' * 300} […]\n{turns}"
    )


def test_a_system_prompt_for_the_whole_run_is_not_repeated_beside_each_item(store, tmp_path):
    dataset = [{"id": 1, "input": "q", "expected": "q"}]
    report = shiftmap.run(dataset, Scripted(), system="Be brief.", store=store, progress=False)
    assert read_notes(report, tmp_path) == {"1": ""}
    assert store.load(1).conversations([0])[0][0] == {"role": "system", "content": "Be brief."}


def test_a_report_outlives_its_run(store, tmp_path):
    ask(store)
    report = show(1, store=store)
    store.delete([1])
    assert read_notes(report, tmp_path) == {"0": "", "1": "", "2": ""}
