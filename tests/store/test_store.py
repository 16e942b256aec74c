from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from shiftmap import Error, Run
from shiftmap.core.run import Notice, Provenance, ScorerKey
from shiftmap.core.schema import SCORES, TRIALS, with_missing
from shiftmap.store import rows
from shiftmap.store.store import Pin, RunTotals


def make_run(outputs=("a", None, ""), **info):
    trials = pl.DataFrame(
        {
            "item": [f"q{number}" for number in range(len(outputs))],
            "variant": "",
            "repeat": 0,
            "output": outputs,
            "error": ["failed" if output is None else None for output in outputs],
        },
        schema_overrides={name: TRIALS[name] for name in ("repeat", "output", "error")},
    )
    return Run(Provenance(**{"label": "model", **info}), trials)


def make_scores(*values, flag=None):
    frame = pl.DataFrame({"value": values, "flag": flag}, strict=False)
    return with_missing(frame, SCORES).select(SCORES.names()).cast(SCORES)


def test_a_run_comes_back_as_it_was_saved(store):
    run = make_run(
        kind="dataset",
        source="qa.csv",
        project="p",
        version="v1",
        created_at=datetime(2026, 1, 2, 3, 4, tzinfo=timezone(timedelta(hours=9))),
        planned_calls=3,
        target="openai:m",
        simulated=True,
        settings={"temperature": 0.5, "extra": {"stop": ["\0", "é"]}},
        prompt="Q: {input}",
        system="Be brief.",
        spec='{"name": "x"}',
        commit="abc",
        scorer="auto",
        slice_by=("topic",),
        notices=(Notice("code", "message"),),
    )
    trials = with_missing(run.trials, TRIALS).select(TRIALS.names())
    trials = trials.with_columns(
        pl.Series("tag:topic", ["x", None, "y"]),
        pl.Series("tag:error", [None] * 3, pl.String),
        latency=0.1,
        input_tokens=pl.lit(2**40),
        cost=1e-9,
    )
    scores = make_scores(1.0, None, 0.0, flag=[None, None, "empty"])
    saved = store.save(Run(run.info, trials, {"auto": scores}))
    loaded = store.load(saved.info.id)
    assert loaded.info == saved.info == replace(run.info, id=saved.info.id)
    assert loaded.info.created_at.tzinfo == UTC
    assert_frame_equal(loaded.trials, trials)
    assert_frame_equal(loaded.scores["auto"], scores)


def test_an_imported_run_of_scores_alone_still_has_no_outputs(store):
    run = make_run(["a", "b"], scorer="judge")
    run = Run(run.info, run.trials.drop("output"), {"judge": make_scores(4.0, 2.5)})
    loaded = store.load(store.save(run).info.id)
    assert not loaded.has("output")
    assert loaded.scores["judge"]["value"].to_list() == [4.0, 2.5]
    assert store.tallies([1])[1] == RunTotals(2, 0, None, 3.25, graded=True)


def test_a_run_whose_text_is_on_disk_is_saved_whole_and_in_order(store, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_ROWS", 4)
    run = make_run([str(number) for number in range(11)])
    on_disk = SimpleNamespace(
        names=["output"], batches=lambda: run.trials[["output"]].iter_slices(3)
    )
    store.save(Run(run.info, run.trials.drop("output"), text=on_disk))
    assert_frame_equal(store.load(1).trials, run.trials)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("\0\uffff01\\'%é😀\n", max_size=8), min_size=1, max_size=8))
def test_any_text_survives(store, texts):
    run = make_run(texts, label=texts[0], version=texts[0], prompt=texts[-1])
    tag = f"tag:{texts[0]}"
    run = replace(run, trials=run.trials.with_columns(pl.Series(tag, texts)))
    loaded = store.load(store.save(run).info.id)
    assert loaded.trials["output"].to_list() == loaded.trials[tag].to_list() == texts
    assert (loaded.label, loaded.info.prompt) == (texts[0], texts[-1])


def test_rescoring_adds_rows_and_a_changed_definition_is_another_scorer(store):
    run = store.save(make_run())
    old, new = ScorerKey("judge", "old prompt"), ScorerKey("judge", "new prompt")
    store.add_scores(run, old, make_scores(1.0, None, 1.0), as_default=True)
    assert store.scores(run, new)["value"].null_count() == 3
    store.add_scores(run, new, make_scores(0.0, None, 0.5))
    store.add_scores(run, old, make_scores(0.0, None, 0.0))
    assert store.scorers(1) == [old, new]
    assert store.scores(run, old)["value"].to_list() == [1.0, None, 1.0]
    assert store.load(1).scores["judge"]["value"].to_list() == [0.0, None, 0.5]


def test_a_score_is_replaced_only_where_the_scorer_failed(store):
    run, judge = store.save(make_run(["a", "b"])), ScorerKey("judge")
    store.add_scores(run, judge, make_scores(1.0, None, flag=[None, "scorer_failed"]))
    store.add_scores(run, judge, make_scores(0.0, 0.0))
    assert store.scores(run, judge)["value"].to_list() == [1.0, 0.0]


def test_scores_that_miss_some_answers_are_not_loaded_as_the_runs(store):
    run = store.save(make_run(["a", "b"]))
    part = replace(run, trials=run.trials.tail(1))
    store.add_scores(part, ScorerKey("judge"), make_scores(1.0), as_default=True)
    assert (store.load(1).scores, store.load(1).info.scorer) == ({}, None)
    assert store.scores(run, ScorerKey("judge"))["value"].to_list() == [None, 1.0]


def test_finding_runs(store):
    for project, version in [("a", "v1"), ("a", "v2"), ("b", "v1"), (None, "v1"), ("a", "v1")]:
        store.save(make_run(), project=project, version=version)
    store.save(make_run(status="running"), project="a", version="v1")

    def ids(**conditions):
        return [info.id for info in store.find(**conditions)]

    assert ids(project="a", version="v1") == [6, 5, 1]
    assert ids(project="a", status="finished", limit=1) == [5]
    assert ids(project="a", before=5) == [2, 1]
    assert ids(project="") == [4]
    assert ids(run_id=10**30) == []
    assert [info.id for info in store.newest_tagged("v1")] == [5, 4, 3]


def test_a_pin_moves_and_protects_its_run(store):
    for _ in range(3):
        store.save(make_run(), project="p")
    store.add_scores(store.load(3), ScorerKey("auto"), make_scores(1.0, None, 0.0))
    store.pin(1)
    store.pin(2)
    assert store.pins() == [Pin("baseline", "p", 2)]
    assert store.delete([1, 2, 3, 99]) == [1, 3]
    with store.database.reading() as connection:
        left = [
            connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar()
            for table in ("trials", "scorers", "scores")
        ]
    assert left == [3, 0, 0]
    assert store.save(make_run()).info.id == 4
    assert store.unpin(project="p")
    assert store.delete([2]) == [2]


def test_an_unfinished_run_cannot_be_pinned(store):
    store.save(make_run(status="running"))
    with pytest.raises(Error, match="not finished"):
        store.pin(1)


def test_reading_never_creates_a_store(store, tmp_path):
    assert (store.find(), store.pins(), store.delete([1]), store.unpin()) == ([], [], [], False)
    for attempt in (store.load, store.pin):
        with pytest.raises(Error, match="no run 1"):
            attempt(1)
    assert not store.exists()
    assert list(tmp_path.iterdir()) == []
