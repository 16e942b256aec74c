"""A store of each revision. The files in written/ are never made again."""

import shutil
from pathlib import Path

import pytest

import shiftmap
from shiftmap.api.history import history, show
from shiftmap.core.messages import ReasoningPart, TextPart, ToolCallPart, ToolResultPart
from shiftmap.store import tables

WRITTEN = Path(__file__).with_name("written")


def test_there_is_a_file_for_the_current_schema():
    assert (WRITTEN / f"{tables.REVISION}.db").exists()


@pytest.mark.parametrize("file", sorted(WRITTEN.glob("*.db")), ids=lambda file: file.stem)
def test_every_kind_of_run_is_reported_again_and_more_can_be_added(file, tmp_path):
    with shiftmap.Store(shutil.copy(file, tmp_path / "store.db")) as store:
        listed = history(store).to_dict()["runs"][::-1]
        assert [(run["kind"], run["status"]) for run in listed] == [
            ("dataset", "finished"),
            ("dataset", "finished"),
            ("dataset", "stopped_early"),
            ("dataset", "running"),
            ("scenario", "finished"),
            ("evaluation", "finished"),
        ]
        compared = shiftmap.compare("baseline", "v2", store=store)
        assert (compared.verdict, compared.a.score, compared.items) == ("worse", 1, 40)
        stopped = show("v3", store=store).comparison
        assert (stopped.verdict, stopped.test) == ("worse", "sequential")
        assert show(4, store=store).runs[0].calls == 5
        assert show(5, store=store).to_dict()["scorecards"][0]["cases"] == 2
        assert show(6, store=store).passed
        assert store.save(store.load(1)).info.id == 7


def test_the_transcripts_of_revision_0002_are_read(tmp_path):
    with shiftmap.Store(shutil.copy(WRITTEN / "0002.db", tmp_path / "store.db")) as store:
        assert store.load(4).conversations([0]) == [
            [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": "Ready?"},
                {"role": "assistant", "content": "Yes."},
                {"role": "user", "content": "What is 0 + 1?"},
                {
                    "role": "assistant",
                    "content": "1",
                    "parts": (
                        ReasoningPart("Add them."),
                        ToolCallPart("add", '{"a": 0, "b": 1}', "call-1"),
                        ToolResultPart("1", "call-1"),
                        TextPart("1"),
                    ),
                },
            ]
        ]
