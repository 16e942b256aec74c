"""Free short answers: each rule's own example, and agreement with people."""

import lzma
import zlib

import polars as pl
import pytest

from shiftmap import Policy
from shiftmap.answers.free.claims import UNASSERTED_PARTS
from shiftmap.answers.free.variants import WORDING_RULES
from tests.scoring.helpers import outcomes, score, scored, trials


def test_each_wording_rule_gives_its_outcome_on_its_example():
    expected, outputs = zip(*(rule.example for rule in WORDING_RULES), strict=True)
    meant = {"right": True, "wrong": False, "unsure": "unsure"}
    wanted = [meant[rule.outcome] for rule in WORDING_RULES]
    found = outcomes(scored(list(expected), list(outputs)))
    assert [outcome != "cut_off" and outcome for outcome in found] == wanted


def test_a_name_that_is_not_asserted_is_no_answer():
    outputs = [*(rule.example for rule in UNASSERTED_PARTS), "It is Lima."]
    assert outcomes(scored("Lima", outputs)) == [False] * len(UNASSERTED_PARTS) + [True]


def test_only_its_own_questions_words_may_be_left_out_of_an_answer():
    questions = ["Which was it?", "Which was Apollo's command?"] * 2
    rows = trials("Apollo 11 command module", ["It was module 11."] * 4, input=questions)
    assert score(rows, Policy())["passed"].to_list() == [False, True] * 2


@pytest.mark.heavy
def test_auto_agrees_with_people_on_the_held_out_questions(shared):
    folder = shared / "data" / "evouna"
    rows, labels = (
        pl.read_csv(lzma.decompress((folder / name).read_bytes()), infer_schema=False)
        for name in ("nq.csv.xz", "nq.labels.csv.xz")
    )
    rows = rows.join(labels.rename({"version": "model"}), on=["id", "model"]).fill_null("")
    rows = rows.filter(pl.Series([zlib.crc32(name.encode()) % 2 == 1 for name in rows["id"]]))
    passed = score(rows.with_columns(item="id"), Policy())["passed"].fill_null(False)
    people = rows["label"] == "1"
    assert (passed == people).mean() >= 0.9
    assert (passed & ~people).mean() <= 0.04
