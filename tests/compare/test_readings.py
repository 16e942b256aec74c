"""No result passes or fails on unsure outputs alone, and no gate passes on near misses."""

import itertools

import polars as pl
import pytest

import shiftmap
from shiftmap import compare
from shiftmap.answers.auto import KINDS
from tests.compare.tables import paired
from tests.compare.test_verdicts import statuses

MUMBLE = "It is mumble."


@pytest.fixture(autouse=True)
def _unsure_of_mumbles(monkeypatch, tmp_path):
    """Make one output unsure, so that these tests do not depend on the rules that read answers."""
    number = KINDS["number"]

    def match(rows, settings):
        unsure = rows["output"] == MUMBLE
        answer = pl.when(unsure).then(pl.lit("mumble")).otherwise("answer")
        return number.match(rows, settings).with_columns(answer=answer, unsure=unsure)

    monkeypatch.setitem(KINDS, "number", number._replace(match=match))
    monkeypatch.chdir(tmp_path)


def mumbling(rows, side):
    return [{**row, f"output_{side}": MUMBLE} for row in rows]


def test_a_drop_that_only_unsure_outputs_cause_is_no_verdict():
    rows = paired(200) + mumbling(paired(20, start=200), "b")
    report = compare(rows)
    assert (report.verdict, report.unusable.code) == ("inconclusive", "unsure_outputs_decide")
    assert "0 of A's outputs and 20 of B's" in report.summary
    assert (report.a.unsure, report.b.unsure, len(report.unsure)) == (0, 20, 20)
    assert report.counts.regression_kinds["unsure"] == 20
    assert report.unsure_reading.verdict == "no_worse"
    assert statuses(rows) == (3, 3)


def test_unsure_outputs_of_the_baseline_cannot_hide_a_drop():
    rows = paired(200) + mumbling(paired(neither=20, start=200), "a")
    assert statuses(rows) == (3, 3)


def test_the_verdict_that_holds_under_both_readings_is_given():
    assert statuses(paired(200, 20) + mumbling(paired(9, start=300), "b")) == (1, 1)
    rows = paired(200) + mumbling(paired(20, start=200), "a")
    report = compare(rows)
    assert (report.verdict, report.warnings[0].code) == ("no_worse", "unsure_outputs_decide")
    assert statuses(rows) == (0, 0)


def test_a_slice_fails_only_if_it_does_under_both_readings():
    flat = paired(2000, 0, 12, category="prose")
    unsure = mumbling(paired(12, start=3000, category="math"), "b")
    assert statuses(flat + unsure) == (3, 3)
    rows = flat + unsure + paired(0, 12, start=4000, category="code")
    assert [part.value for part in compare(rows).slices if part.verdict == "worse"] == ["code"]
    assert statuses(rows) == (1, 1)


def test_a_requirement_must_hold_under_both_readings():
    rows = paired(180) + mumbling(mumbling(paired(20, start=200), "a"), "b")
    needs = ("accuracy>=0.9", "accuracy>=0.95", "accuracy<0.8")
    assert [compare(rows, require=need).exit_status for need in needs] == [0, 3, 1]


def test_no_gate_passes_where_near_misses_hide_a_drop():
    tidy = [{**row, "output_b": row["expected"]} for row in paired(100)]
    rows = tidy + paired(0, 100, start=100)
    report = compare(rows, metric="exact")
    assert (report.verdict, report.unusable.code) == ("inconclusive", "near_misses_decide")
    assert statuses(rows, metric="exact") == (3, 3)
    assert statuses(tidy, metric="exact") == (0, 0)


def test_a_broken_format_fails_a_strict_metric():
    rows = [{**row, "output_a": row["expected"]} for row in paired(100)]
    assert statuses(rows, metric="exact") == (1, 1)


@pytest.mark.parametrize("format", ["text", "markdown", "junit", "html"])
def test_reports_name_the_kind_of_answer_and_count_the_unsure(format):
    report = compare(paired(200, 20) + mumbling(paired(3, start=300), "b"))
    assert report.to_dict()["answerKinds"] == {"number": 1}
    text = report.render(format)
    assert "read as numbers" in text
    assert "3 of B" in text


def answering(unsure):
    """A model that repeats a number, but mumbles where `unsure` says so."""

    async def model(prompt):
        return MUMBLE if unsure(prompt) else prompt.split()[-1]

    return model


def test_one_run_gives_bounds_for_its_unsure_outputs():
    items = [{"input": str(number), "expected": str(number)} for number in range(20)]
    model = answering(lambda prompt: int(prompt) < 4)
    report = shiftmap.run(items, target=model, require="accuracy>=0.9")
    assert (report.runs[0].bounds, report.exit_status) == ((0.8, 1), 3)
    assert "4 outputs may be right or wrong" in str(report)


def test_an_evaluation_neither_regresses_nor_fails_on_unsure_outputs():
    def evaluate(model):
        assertions = [{"type": "auto", "expected": "7"}]
        return shiftmap.evaluate(
            prompt="Say 7", model=model, assertions=assertions, name="seven", runs=20
        )

    assert evaluate(answering(lambda _: False)).passed
    turns = itertools.cycle([True, False])
    result = evaluate(answering(lambda _: next(turns)))
    assert [check.status for check in result.findings] == ["unusable", "unusable"]
    assert result.pass_rate_bounds == (0.5, 1)


def test_a_map_has_no_flaw_that_only_unsure_outputs_make():
    items = [{"input": f"Say the number {number}", "expected": str(number)} for number in range(30)]
    model = answering(lambda prompt: len(prompt) > 20)
    report = shiftmap.run(items, target=model, perturb="distractor", gate=True)
    card = report.scorecards[0]
    assert (card.flaws, card.unusable.code) == ([], "unsure_outputs_decide")
    assert report.exit_status == 3


@pytest.mark.heavy
@pytest.mark.parametrize("against", [True, False])
def test_a_run_stops_early_only_when_both_readings_are_settled(against):
    items = [{"input": str(number), "expected": str(number)} for number in range(600)]

    def stop_early(baseline, candidate):
        if not against:
            return shiftmap.run(items, [baseline, candidate], stop_early=True).comparison
        stored = shiftmap.run(items, baseline).runs[0].id
        return shiftmap.run(items, candidate, against=f"id:{stored}", stop_early=True).comparison

    async def worse(prompt):
        return MUMBLE if int(prompt) % 2 else "-1" if int(prompt) % 20 == 0 else prompt

    # Half of the outputs are unsure, and counted wrong they would settle it within 30 items.
    result = stop_early(answering(lambda _: False), worse)
    assert (result.verdict, result.unsure_reading.verdict) == ("worse", "worse")
    assert 60 < result.stopping.tested_items < 600
