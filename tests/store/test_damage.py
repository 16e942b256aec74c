"""A damaged store is bad input in every command, and is left as it is."""

import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

import shiftmap
from shiftmap.cli.app import app
from tests.runner.fakes import Scripted

pytestmark = pytest.mark.heavy

ROWS = [{"input": f"q{number}", "expected": f"q{number}"} for number in range(3)]


@pytest.fixture
def path(tmp_path):
    with shiftmap.Store() as store:
        shiftmap.run(ROWS, [Scripted(), Scripted()], store=store, progress=False)
    return tmp_path / "store.db"


def execute(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE runs SET settings = '{\"cut'",
        "UPDATE runs SET notices = '[1]'",
        "UPDATE runs SET created_at = 'junk'",
        "UPDATE runs SET status = 'junk'",
        "UPDATE runs SET planned_calls = 'junk'",
        "UPDATE runs SET label = x'ff00'",
        "UPDATE runs SET label = CAST(x'ff' AS TEXT)",
        "UPDATE shiftmap_version SET version_num = '0000'",
        "UPDATE runs SET spec = 'junk'",
        "DROP TABLE trials",
    ],
)
@pytest.mark.parametrize("command", [["history"], ["show", "1"], ["compare", "1", "2"]])
def test_a_value_that_cannot_be_read_is_named_as_damage(path, sql, command):
    execute(path, sql)
    error = CliRunner().invoke(app, command).exception
    assert isinstance(error, shiftmap.Error)
    assert error.code == "damaged_store"


@pytest.mark.parametrize("table", ["trials", "scores", "tags"])
def test_no_call_is_paid_for_and_nothing_written_when_a_page_is_damaged(path, table):
    ((page,),) = execute(path, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'")
    ((size,),) = execute(path, "PRAGMA page_size")
    execute(path, "PRAGMA wal_checkpoint(TRUNCATE)")
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    before, target = path.read_bytes(), Scripted()
    with pytest.raises(shiftmap.Error, match="the store is damaged"):
        shiftmap.run(ROWS, target, progress=False)
    assert (target.requests, path.read_bytes()) == ([], before)


@pytest.mark.parametrize(
    "column",
    ["evaluations.outcome", "evaluations.margin", "assertions.definition", "assertions.mean"],
)
def test_a_damaged_evaluation_is_named_as_damage(tmp_path, column):
    spec = tmp_path / "evaluation.yaml"
    spec.write_text("prompts: [hi]\ntarget: sim:good\nassertions:\n  - {type: length, max: 50}\n")
    shiftmap.run(spec, progress=False)
    execute(tmp_path / "store.db", "UPDATE {} SET {} = 'junk'".format(*column.split(".")))
    assert CliRunner().invoke(app, ["show", "1"]).exception.code == "damaged_store"
