import re
import socket
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import event, make_url

from shiftmap import Error, Store
from shiftmap.store import database, tables
from tests.store.test_store import make_run


def test_an_older_store_is_upgraded_in_place(store, location, tmp_path, monkeypatch):
    import shutil

    store.save(make_run())
    migrations = shutil.copytree(database.MIGRATIONS, tmp_path / "migrations")
    (migrations / "versions" / "next.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', '{tables.REVISION}'\n"
        "def upgrade(): op.execute(\"UPDATE runs SET label = 'upgraded'\")\n"
    )
    monkeypatch.setattr(database, "MIGRATIONS", migrations)
    monkeypatch.setattr(tables, "REVISION", "9000")
    with Store(location) as later:
        assert later.load(1).label == "upgraded"
    monkeypatch.undo()
    with Store(location) as earlier, pytest.raises(Error, match="a newer shiftmap wrote"):
        earlier.find()


def test_opening_a_store_does_not_import_alembic(tmp_path):
    code = (
        "import sys; from shiftmap import Store\n"
        "with Store().database.writing(): pass\n"
        "Store().find(); assert 'alembic' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("kind", ["text", "database"])
def test_a_foreign_file_is_refused_and_left_untouched(tmp_path, kind):
    path = tmp_path / "theirs"
    if kind == "text":
        path.write_text("id,output\n" * 100)
    else:
        with closing(sqlite3.connect(path)) as theirs:
            theirs.execute("CREATE TABLE customers (name)")
    before = path.read_bytes()
    with pytest.raises(Error, match="not a shiftmap store"):
        Store(path).save(make_run())
    assert path.read_bytes() == before


def test_a_server_database_may_hold_other_tables_but_not_ours(postgres_url):
    with Store(postgres_url) as store:
        with store.database.engine.begin() as connection:
            connection.exec_driver_sql("CREATE TABLE runs (theirs int)")
        with pytest.raises(Error, match="not a shiftmap store"):
            store.save(make_run())
        with store.database.engine.begin() as connection:
            connection.exec_driver_sql("ALTER TABLE runs RENAME TO races")
        assert store.save(make_run()).info.id == 1


def test_a_path_that_cannot_be_a_file_is_explained(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "store.db"):
        with pytest.raises(Error, match="cannot use the store"):
            Store(path).save(make_run())


def test_the_default_store_is_in_wal_mode_and_kept_out_of_git(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SHIFTMAP_STORE")
    Store().save(make_run())
    with closing(sqlite3.connect(".shiftmap/store.db")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    assert Path(".shiftmap/.gitignore").read_text() == "*\n"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:{secret}@127.0.0.1:{port}/db",
        "postgres://me@127.0.0.1:{port}/db?password={secret}",
        "postgresql://me:a@{secret}@127.0.0.1:{port}/db",
        "postgresql://me:{secret}/127.0.0.1",
        "postgresql:/me:{secret}@127.0.0.1:{port}/db",
        "mysql://me:{secret}@127.0.0.1:{port}/db",
        "host=127.0.0.1 password={secret}",
    ],
)
def test_a_password_is_never_shown(url):
    secret = "hunter" + "2"
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        shown = []
        with pytest.raises(Error) as raised:
            store = Store(url.format(secret=secret, port=unanswered.getsockname()[1]))
            shown += [repr(store), repr(store.database.location)]
            store.find()
    assert secret not in "".join([*shown, *traceback.format_exception(raised.value)])


def test_a_wrong_password_is_explained_without_it(postgres_url):
    url = make_url(postgres_url).set(password="wrong-one").render_as_string(hide_password=False)
    with pytest.raises(Error, match="authentication failed") as raised:
        Store(url).find()
    assert "wrong-one" not in str(raised.value)


def test_look_ups_use_indexes():
    store = Store()
    store.save(make_run())
    queries = []
    event.listen(
        store.database.engine, "before_cursor_execute", lambda *it: queries.append(it[2:4])
    )
    store.find(project="p", limit=1)
    store.find(version="v", limit=1)
    store.newest_tagged("v")
    store.together_with(1)
    store.tallies([1])
    store.load(1)
    with store.database.engine.connect() as connection:
        steps = [
            step[-1]
            for sql, values in list(queries)
            if sql.startswith("SELECT")
            for step in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", values)
        ]
    assert steps
    # "anon" is a subquery's own result, not a table.
    assert [step for step in steps if step.startswith("SCAN") and "anon" not in step] == []


def test_every_column_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "store.md").read_text()
    named = set(re.findall(r"`(\w+)`", page))
    for table in tables.metadata.tables.values():
        assert {table.name, *table.c.keys()} - named == set(), table.name
