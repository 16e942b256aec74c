"""`shiftmap.run`, `show`, `history`, and `compare` on what they stored."""

import asyncio
import json
import signal
import threading
from contextlib import closing

import pytest
from scipy.special import betaincinv

import shiftmap
from shiftmap import Error
from shiftmap.api.history import history, show
from tests.runner.fakes import Scripted, failing

ROWS = [
    {"id": n, "input": f"q{n}", "expected": f"q{n}", "category": "even" if n % 2 == 0 else "odd"}
    for n in range(40)
]


def run(targets, rows=ROWS, **keywords):
    return shiftmap.run(rows, targets, progress=False, **keywords)


def wrong_on(count, **more):
    return Scripted(lambda text: "no idea" if int(text[1:]) < count else None, **more)


def test_one_run_has_a_score_an_interval_slices_and_evidence():
    report = run(wrong_on(10, cost=0.5), repeats=2)
    (summary,) = report.to_dict()["runs"]
    fixed = {"id": 1, "target": "fake:model", "items": 40, "calls": 80, "errors": 0, "score": 0.75}
    assert {key: summary[key] for key in fixed} == fixed
    clopper_pearson = betaincinv(30, 11, 0.025), betaincinv(31, 10, 0.975)
    assert summary["interval"] == pytest.approx(clopper_pearson, abs=1e-3)
    assert (summary["cost"], summary["flaky"]) == (40, 0)
    assert [(it["value"], it["items"]) for it in summary["slices"]] == [("even", 20), ("odd", 20)]
    items = report.to_frame()
    assert items["outcome"].to_list() == ["wrong"] * 10 + ["right"] * 30
    assert items.select("id", "score_a", "output_a").row(0) == ("0", 0.0, "no idea")


def test_two_targets_end_with_the_comparison_and_more_are_each_compared_with_the_first():
    report = run([Scripted(name="old"), wrong_on(20, name="new")], gate=True)
    assert report.to_dict()["comparison"]["delta"] == -0.5
    assert (report.verdict, report.exit_status) == ("worse", 1)
    three = run([Scripted(name="old"), Scripted(name="same"), wrong_on(20, name="new")])
    assert [it.delta for it in three.comparison.comparisons] == [0, -0.5]


def test_two_prompts_on_one_model_pair_up_without_ids(tmp_path):
    rows = [{"Question Text": f"q{n}", "expected": f"q{n}", "lang": "en"} for n in range(10)]
    file = tmp_path / "new.txt"
    file.write_bytes('\ufeff{{x}} {"a": {"b": 1}}\r\n{question_text}\r\n'.encode())
    target = Scripted()
    report = run(target, rows, prompt=["{Question Text}", file], system="Use {lang}.")
    assert {"q3", '{x} {"a": {"b": 1}}\nq3'} < set(target.asked)
    assert {request.system for request in target.requests} == {"Use en."}
    assert [it.label for it in report.runs] == ["prompt 1", str(file)]
    assert report.comparison.items == 10


def test_a_cell_that_looks_like_a_placeholder_stays_text():
    target = Scripted()
    run(target, [{"input": "{expected} $1", "expected": "secret"}], prompt="Q: {input}")
    assert target.asked == ["Q: {expected} $1"]


def test_a_prompt_that_gives_the_answer_away_is_noted():
    report = run(Scripted(), prompt="{input} {expected}")
    assert "expected_in_prompt" in [it.code for it in report.warnings]


def test_chat_messages_reach_a_function():
    turns = [("system", "Be brief."), ("user", "Hi"), ("assistant", "Hello"), ("user", "2+2?")]
    messages = [{"role": role, "content": content} for role, content in turns]
    seen = []
    run(lambda messages: seen.append(messages) or "4", [{"messages": messages, "expected": "4"}])
    assert seen == [messages]


def test_system_prompts_cannot_be_compared_on_a_function_that_ignores_them():
    with pytest.raises(Error, match="`system` parameter"):
        run(lambda text: text, system=["Be brief.", "Be thorough."])


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ({"prompt": "{inptu}"}, "no column 'inptu'"),
        ({"prompt": "Answer {{input}}"}, "names no column"),
        ({"prompt": "promt.txt"}, "cannot read this file"),
        ({"prompt": ["{input}"] * 2, "system": ["a", "b", "c"]}, "which prompt"),
        ({"metric": "exakt"}, "no metric"),
        ({"metric": "python:gone.py:grade"}, "no such file"),
        ({"metric": lambda a, b, c, d: 1}, "nothing to pass"),
        ({"extract": "("}, "pattern|regex|expression"),
        ({"scorer": "judge"}, "use `metric`"),
        ({"require": "acuracy>=0.9"}, "has the quantities"),
        ({"require": "accuracy>=90"}, "is a share"),
        ({"by": "nothing"}, "nothing"),
        ({"scale": (2, 5)}, "outside the scale"),
        ({"against": "v9"}, "v9"),
        ({"quick": True}, "plain dataset"),
        ({"ray": "local"}, "Python targets"),
        ({"repeats": 10**9}, "at most"),
        ({"concurency": 4}, "no option"),
    ],
)
def test_a_mistake_is_found_before_the_first_call(mistake, said, store):
    target = Scripted()
    with pytest.raises(Error, match=said):
        run(target, **mistake)
    assert not target.requests
    assert not store.exists()


@pytest.mark.parametrize("gating", [{"gate": True}, {"require": "accuracy>=0.5"}])
@pytest.mark.parametrize("targets", [1, 2])
def test_a_run_where_most_calls_fail_exits_3_and_shows_no_accuracy(gating, targets):
    broken = Scripted(failing({f"q{n}" for n in range(30)}))
    report = run([broken] * targets, **gating)
    assert report.exit_status == 3
    assert [it.score for it in report.runs] == [None] * targets
    assert "100.0%" not in report.render()
    assert history().runs[0].score is None


@pytest.mark.parametrize(("bar", "status"), [(0.7, 0), (0.8, 3), (0.95, 1)])
def test_failed_calls_that_could_decide_a_requirement_leave_it_unmeasured(bar, status):
    def script(text):
        failing({"q0", "q1", "q2", "q3", "q4", "q5"})(text)
        return "no idea" if text in ("q6", "q7", "q8", "q9") else None

    report = run(Scripted(script), require=f"accuracy>={bar}")
    assert report.runs[0].bounds == (0.75, 0.9)
    assert report.exit_status == status
    assert "6 of 40 calls failed" in report.render()


@pytest.mark.parametrize("max_calls", [1, 30])
@pytest.mark.parametrize("gating", [{"gate": True}, {"require": "errors==0"}])
@pytest.mark.parametrize("targets", [1, 2])
def test_a_run_cut_short_passes_no_gate_now_or_later(max_calls, gating, targets):
    assert run([Scripted()] * targets, max_calls=max_calls, **gating).exit_status == 3
    assert show(policy=shiftmap.Policy(**gating)).exit_status == 3
    if targets == 2 and max_calls == 1:
        with pytest.raises(Error, match="no answers yet"):
            shiftmap.compare(1, 2, **gating)
    elif targets == 2:
        assert shiftmap.compare(1, 2, **gating).exit_status == 3


@pytest.mark.parametrize("max_calls", [5, 39])
@pytest.mark.parametrize("gating", [{"gate": True}, {"require": "verdict!=worse"}])
def test_a_run_cut_short_neither_passes_nor_is_worse_than_a_baseline(max_calls, gating):
    run(Scripted(), version="v1")
    report = run(Scripted(), against="v1", max_calls=max_calls, **gating)
    assert (report.verdict, report.exit_status) == ("inconclusive", 3)
    assert shiftmap.compare(1, 2, **gating).exit_status == 3


def test_a_gate_needs_something_to_go_by():
    assert run(Scripted(), gate=True).exit_status == 3
    assert run(Scripted(), gate=True, require="odd:accuracy==1").exit_status == 0
    assert run(Scripted(), require="verdict!=worse").exit_status == 3
    assert run(Scripted(), dry_run=True, gate=True).exit_status == 3
    unlabelled = run(Scripted(), [{"input": "Hi"}], require="accuracy>=0")
    assert (unlabelled.exit_status, unlabelled.warnings[0].code) == (3, "no_expected")


def test_a_dry_run_counts_and_prices_and_touches_nothing(store):
    priced = "openai:m,input_price=2,output_price=10,max_tokens=100"
    report = run([priced, "openai:unheard-of"], repeats=3, dry_run=True).to_dict()
    assert (report["calls"], report["cost"]) == (240, None)
    assert report["runs"][0]["cost"] == pytest.approx(120 * (2 + 1000) / 1e6)
    assert not store.exists()


def test_stored_runs_are_compared_by_id_tag_and_pin_without_a_call(store):
    run(Scripted(), version="v1")
    run(wrong_on(20), version="v2")
    store.pin(1, "prod")
    for refs in [(1, 2), ("1", "2"), ("v1", "v2"), ("prod", "version:v2")]:
        assert shiftmap.compare(*refs).delta == -0.5
    assert show("v2", against="prod").comparison.delta == -0.5
    listed = history(limit=1)
    assert ([(it.id, it.score) for it in listed.runs], listed.more) == ([(2, 0.5)], True)


def test_a_name_that_could_mean_two_runs_is_refused(tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
        run(Scripted(), tmp_path / f"{name}.jsonl", version="v1")
    run(Scripted(), version="1")
    for ref in ("v1", "1"):
        with pytest.raises(Error, match="could mean several"):
            show(ref)
    assert show("id:1").runs[0].id == 1
    assert run(Scripted(), tmp_path / "a.jsonl", against="v1").comparison.a.run_id == 1


def test_a_baseline_with_failed_calls_is_not_resumed_and_compared_with_itself():
    run(Scripted(failing({"q1"})))
    comparison = run(Scripted(), against=1).comparison
    assert (comparison.a.run_id, comparison.b.run_id) == (1, 2)


def test_a_baseline_of_other_items_is_refused_before_any_call():
    run(Scripted(), [{"id": "x", "input": "other", "expected": "other"}], version="v1")
    target = Scripted()
    with pytest.raises(Error, match="none of this dataset's items"):
        run(target, against="v1")
    assert not target.requests


def test_a_results_file_can_be_the_baseline(tmp_path):
    old = tmp_path / "old.jsonl"
    old.write_text("\n".join(json.dumps(row | {"output": row["expected"]}) for row in ROWS))
    assert run(wrong_on(20), against=str(old)).comparison.delta == -0.5


def test_a_change_of_scorer_is_never_a_change_of_model():
    rows = [{"input": f"{n}.4", "expected": str(n)} for n in range(20)]
    assert run(Scripted(), rows, tolerance=0.5).runs[0].score == 1
    assert run(Scripted(), rows, against=1).comparison.delta == 0
    assert shiftmap.compare(1, 2).delta == 0
    assert show(1).runs[0].score == 1
    assert show(1, policy=shiftmap.Policy(metric="exact")).runs[0].score == 0


def test_scores_of_an_older_release_are_made_again(store, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("shiftmap.scorers.metric.VERSION", "0.0.1")
        run(Scripted())
    with store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE scores SET value = 0")
    run(Scripted())
    assert shiftmap.compare(1, 2).delta == 0


def test_a_users_metric_scores_each_answer_once_until_it_is_edited(tmp_path):
    log, file = tmp_path / "log", tmp_path / "judge.py"
    file.write_text(
        f"def grade(output):\n    with open({str(log)!r}, 'a') as log:\n"
        "        log.write('.')\n    return 0.5\n"
    )
    metric = f"python:{file}:grade"
    run(Scripted(), metric=metric, max_calls=10)
    run(Scripted(), metric=metric)
    assert show(1, policy=shiftmap.Policy(metric=metric)).runs[0].score == 0.5
    assert len(log.read_text()) == 40
    file.write_text(file.read_text().replace("0.5", "0.25"))
    assert show(1, policy=shiftmap.Policy(metric=metric)).runs[0].score == 0.25


def test_an_edited_python_target_is_not_resumed(tmp_path):
    file = tmp_path / "app.py"
    file.write_text("def ask(text): return 'old'")
    run(f"python:{file}:ask", max_calls=5)
    file.write_text("def ask(text): return text")
    assert run(f"python:{file}:ask").runs[0].score == 1


def test_it_works_inside_a_running_loop():
    async def cell():
        return run(Scripted()), await shiftmap.arun(ROWS, Scripted(), progress=False)

    assert [report.runs[0].score for report in asyncio.run(cell())] == [1, 1]


def test_interrupting_a_notebook_cell_keeps_its_answers(store):
    async def script(text):
        if len(target.requests) == 10:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        await asyncio.sleep(0.02)

    async def cell():
        run(target, concurrency=1)

    target = Scripted(script)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with closing(asyncio.new_event_loop()) as loop, pytest.raises(KeyboardInterrupt):
            loop.run_until_complete(cell())
    finally:
        signal.signal(signal.SIGINT, usual)
    assert store.tallies([1])[1].calls == len(target.requests) < 40


def test_a_scenario_and_a_perturbed_dataset_are_mapped_and_shown_again():
    mapped = run("sim:access-flawed", "access", quick=True, cases=6).to_dict()
    assert show().to_dict()["scorecards"] == mapped["scorecards"]
    assert run("sim:perfect", perturb="distractor").to_dict()["scorecards"]
