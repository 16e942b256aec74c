"""A store that release 0.1.0 wrote, on both databases."""

import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from sqlalchemy import event, func, inspect, select

import shiftmap
from shiftmap import Run
from shiftmap.api.history import show
from shiftmap.store import tables
from tests.store.test_store import make_run
from tests.store.test_written import WRITTEN

ADDED = {"transcripts", "texts", "snapshots"}
OLD_TABLES = [table for table in tables.metadata.sorted_tables if table.name not in ADDED]


def select_old_columns(table):
    is_extended = table in (tables.scores, tables.judgements)
    columns = (column for column in table.c if not (is_extended and column.name == "reason"))
    return select(*columns).order_by(*table.primary_key)


def read_rows(store):
    with store.database.engine.connect() as connection:
        return {
            table: connection.execute(select_old_columns(table)).mappings().all()
            for table in (*OLD_TABLES, tables.version)
        }


def get_revision(store):
    return read_rows(store)[tables.version][0]["version_num"]


def report_all(store):
    reports = [show(run_id, store=store) for run_id in range(1, 7)]
    reports.append(shiftmap.compare("baseline", "v2", store=store))
    return [report.to_dict() for report in reports]


@pytest.fixture
def old(store, tmp_path):
    if path := store.database.location.path:
        path.parent.mkdir()
        shutil.copy(WRITTEN / "0001.db", path)
        return store
    with (
        shiftmap.Store(shutil.copy(WRITTEN / "0001.db", tmp_path / "source.db")) as source,
        store.database.engine.begin() as connection,
    ):
        connection.exec_driver_sql((WRITTEN / "0001.postgres.sql").read_text())
        for table, rows in read_rows(source).items():
            if rows:
                connection.execute(table.insert(), rows)
        for table in (tables.runs, tables.scorers):
            connection.execute(select(func.setval(f"{table.name}_id_seq", func.max(table.c.id))))
    return store


def test_the_first_write_upgrades_it_to_the_current_schema_with_the_same_figures(old):
    from alembic.autogenerate import compare_metadata
    from alembic.migration import MigrationContext

    rows, reports = read_rows(old), report_all(old)
    assert get_revision(old) == "0001"
    with old.database.writing() as connection:
        options = {"version_table": tables.VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == tables.REVISION
    assert read_rows(old) | {tables.version: None} == rows | {tables.version: None}
    assert report_all(old) == reports
    assert old.save(make_run()).info.id == 7


def test_it_can_be_read_where_nothing_may_be_written(old, location):
    with shiftmap.Store(location) as reader:

        @event.listens_for(reader.database.engine, "connect")
        def forbid_writes(driver, _):
            sqlite = reader.database.location.path
            driver.execute(
                "PRAGMA query_only = 1" if sqlite else "SET default_transaction_read_only = 1"
            )
            driver.commit()

        assert report_all(reader) == report_all(old)
        assert [turn["role"] for turn in reader.load(1).conversations([0])[0]] == [
            "user",
            "assistant",
        ]
        with pytest.raises(shiftmap.Error, match=r"read-?only"):
            reader.save(make_run())
    assert get_revision(old) == "0001"


def test_its_unfinished_run_is_resumed(old):
    sums = [{"id": n, "input": f"What is {n} + 1?", "expected": str(n + 1)} for n in range(40)]
    sums = [row | {"category": "odd" if row["id"] % 2 else "even"} for row in sums]
    shiftmap.run(sums, "sim:good", store=old, max_calls=35, progress=False)
    assert [info.id for info in old.find()] == [6, 5, 4, 3, 2, 1]
    assert (old.load(4).info.status, old.load(4).trials.height) == ("finished", 40)


def test_an_upgrade_that_is_killed_changes_nothing(old, location):
    code = f"""
import os, shiftmap, sqlalchemy
store = shiftmap.Store({location!r})
@sqlalchemy.event.listens_for(store.database.engine, "after_cursor_execute")
def die(connection, cursor, sql, *_):
    if "CREATE TABLE texts" in sql:
        os.kill(os.getpid(), {signal.SIGKILL})
store.delete([4])
"""
    rows = read_rows(old)
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == -signal.SIGKILL
    assert read_rows(old) == rows
    assert not ADDED & set(inspect(old.database.engine).get_table_names())
    assert old.save(make_run()).info.id == 7


def test_eight_writers_upgrade_it_at_once_and_an_earlier_reader_sees_their_transcripts(
    old, location
):
    def write(number):
        with shiftmap.Store(location) as store:
            run = make_run(["a"])
            trials = run.trials.with_columns(system=pl.lit(f"prompt {number}"))
            return store.save(Run(run.info, trials)).info.id

    assert len(old.find()) == 6
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(write, range(8)))
    assert sorted(ids) == list(range(7, 15))
    systems = [old.load(run_id).conversations([0])[0][0]["content"] for run_id in ids]
    assert systems == [f"prompt {number}" for number in range(8)]


def test_a_damaged_one_is_not_upgraded(old):
    with old.database.engine.begin() as connection:
        connection.exec_driver_sql("DROP TABLE modes")
    with pytest.raises(shiftmap.Error, match="modes"):
        old.save(make_run())
    assert old.query(select(tables.version)) == [{"version_num": "0001"}]
