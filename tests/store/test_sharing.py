"""Several writers, and a database that fails them."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import event, make_url

from shiftmap import Error, Store
from shiftmap.core.options import RunOptions
from shiftmap.core.run import Provenance
from shiftmap.store import journal
from shiftmap.store.claims import Claims, WantedRun
from tests.runner.fakes import Scripted, collect, gather, plan_of

WANTED = [WantedRun(Provenance("model", fingerprint="same"), [], may_resume=True)]


def claim(claims):
    return claims.claim(WANTED)[0].run_id


def test_eight_writers_create_and_fill_one_store(store, location):
    def write(number):
        with Store(location) as own:
            return gather(plan_of(100), [Scripted(fingerprint=str(number))], own)[0].info.id

    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(write, range(8)))
    assert len(set(ids)) == 8
    assert [tally.calls for tally in store.tallies(ids).values()] == [100] * 8


@pytest.mark.heavy
def test_eight_processes_run_the_same_command_at_once(store, location, tmp_path):
    dataset = tmp_path / "qa.csv"
    dataset.write_text("input,expected\n" + "".join(f"q{n},{n}\n" for n in range(300)))
    command = [sys.executable, "-m", "shiftmap", "run", dataset, "--store", location]
    command += ["--target", "sim:good,latency=0.05"]
    subprocess.run([*command, "--max-calls", "50"], check=True)
    writers = [subprocess.Popen(command) for _ in range(8)]
    assert [writer.wait() for writer in writers] == [0] * 8
    runs = store.find()
    assert [info.status for info in runs] == ["finished"] * 8
    for info in runs:
        assert store.load(info.id).trials["item"].n_unique() == 300


def test_a_run_is_adopted_only_once_its_owner_has_gone(store, location):
    with Store(location) as other, closing(Claims(store)) as owner, closing(Claims(other)) as rival:
        assert (claim(owner), claim(rival)) == (1, 2)
        assert other.delete([1]) == []
        owner.close()
        with closing(Claims(store)) as heir:
            _settle(store)
            assert claim(heir) == 1


def test_of_eight_at_once_only_one_adopts_an_unfinished_run(store, location):
    with closing(Claims(store)) as killed:
        claim(killed)
    _settle(store)
    rivals = [Claims(Store(location)) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(claim, rivals))
    for rival in rivals:
        rival.close()
        rival.store.close()
    assert sorted(ids) == list(range(1, 9))


def _settle(store):
    """The server lets go of a closed connection's locks a moment after the client does."""
    if not store.database.location.path:
        asyncio.run(asyncio.sleep(0.2))


def test_answers_with_nul_and_half_a_surrogate_pair_are_kept(store):
    (run,) = gather(plan_of(2), [Scripted(lambda text: f"{text}\0 \ud83d")], store)
    assert run.trials["output"].to_list() == ["q0\0 \\ud83d", "q1\0 \\ud83d"]


def test_dropped_connections_lose_no_answer_and_no_lock(server, postgres_url, monkeypatch):
    monkeypatch.setattr(journal, "RENEW_LOCKS_EVERY", 0)
    drop = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
    name, rivals = make_url(postgres_url).database, []

    async def script(text):
        if len(target.requests) in (20, 60):
            server.execute(drop, [name])
        if len(target.requests) == 100:
            await asyncio.sleep(0.6)
            with Store(postgres_url) as other:
                options = RunOptions(progress=False)
                rivals.extend(await collect(plan_of(120), [Scripted()], other, options))
        await asyncio.sleep(0.005)

    target, writes = Scripted(script), []
    with Store(postgres_url) as store:

        @event.listens_for(store.database.engine, "after_cursor_execute")
        def drop_inside_a_write(connection, cursor, sql, *_):
            if sql.startswith("INSERT INTO trials"):
                writes.append(sql)
                if len(writes) == 1:
                    server.execute(drop, [name])

        (run,) = gather(plan_of(120), [target], store, concurrency=1)
    assert run.trials["output"].to_list() == [f"q{number}" for number in range(120)]
    assert len(target.requests) == 120
    assert (run.info.id, rivals[0].info.id) == (1, 2)


def test_a_full_disk_stops_the_calls_and_the_same_command_resumes(monkeypatch):
    monkeypatch.setattr(journal, "FILE_PATIENCE", 0.1)

    async def script(text):
        await asyncio.sleep(0.005)
        return text.ljust(4000)

    cramped = Store()
    limit = "PRAGMA max_page_count = 150"
    event.listen(cramped.database.engine, "connect", lambda driver, _: driver.execute(limit))
    first, second = Scripted(script), Scripted()
    with pytest.raises(Error, match="disk is full"):
        gather(plan_of(1000), [first], cramped, concurrency=2)
    kept = Store().tallies([1])[1].calls
    assert 0 < kept < len(first.requests) < 400

    (run,) = gather(plan_of(1000), [second], Store())
    assert (run.info.id, run.trials.height, len(second.requests)) == (1, 1000, 1000 - kept)
