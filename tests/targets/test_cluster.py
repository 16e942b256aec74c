"""A real Ray cluster on loopback. Start one only through `connect_to_ray`, which keeps it there."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from shiftmap import Error
from shiftmap.core.target import CallError, Request
from shiftmap.targets.python.cluster import connect_to_ray
from shiftmap.targets.resolve import resolve_target

MODEL = """
import os, pathlib, signal, time
from helper import GREETING

STATE = pathlib.Path({state!r})
(STATE / f"loaded-{{os.getpid()}}").touch()

def ask(text):
    if text == "7" and not (STATE / "killed").exists():
        (STATE / "killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if text == "hang":
        time.sleep(3600)
    if text == "raise":
        raise ValueError("no")
    return GREETING + text
"""


@pytest.fixture
def model(tmp_path):
    folder = tmp_path / "code"
    folder.mkdir()
    (folder / "model.py").write_text(MODEL.format(state=str(tmp_path)))
    (folder / "helper.py").write_text("GREETING = 'Hi '")
    return f"python:{folder}/model.py:ask"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The cluster's address, and the environment for another process to join it from."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))  # where Ray keeps its token
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        with connect_to_ray("local") as ray:
            yield ray.get_runtime_context().gcs_address, dict(os.environ)


def question(text):
    return Request(({"role": "user", "content": text},))


def loads(folder):
    return len(list(folder.glob("loaded-*")))


def test_actor_settings_need_a_cluster(model):
    with pytest.raises(Error, match="--ray"):
        resolve_target(f"{model},gpus=1")


def test_moving_to_a_cluster_does_not_prevent_resuming(model):
    moved = resolve_target(f"{model},actors=4", {"ray": "local"})
    assert moved.info.fingerprint == resolve_target(model).info.fingerprint


def test_the_missing_extra_is_named(model, ask, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(Error, match=r"\.\[ray\]"):
        ask(f"{model},ray=local")


@pytest.mark.heavy
def test_a_wrong_address_is_refused_at_once(model, ask, closed_port):
    with pytest.raises(Error, match="cannot connect to Ray"):
        ask(f"{model},ray=127.0.0.1:{closed_port}")


@pytest.mark.heavy
def test_the_local_cluster_is_private(cluster):
    import ray._private.worker

    assert cluster[0].startswith("127.0.0.1:")
    assert "dashboard" not in ray._private.worker.global_worker.node.all_processes


@pytest.mark.heavy
def test_code_travels_to_workers_and_loads_once_each(cluster, model, tmp_path):
    target = resolve_target(f"{model},ray=local,actors=2,cpus=0.5")
    shutil.rmtree(tmp_path / "code")  # as on another machine

    async def ask_all():
        async with target:
            while loads(tmp_path) < 2:
                await asyncio.sleep(0.1)
            with pytest.raises(CallError, match="ValueError: no"):
                await target.ask(question("raise"))
            return await asyncio.gather(*(target.ask(question(f"#{i}")) for i in range(40)))

    assert [reply.text for reply in asyncio.run(ask_all())] == [f"Hi #{i}" for i in range(40)]
    assert loads(tmp_path) == 2


@pytest.mark.heavy
def test_a_hung_actor_is_replaced(cluster, model):
    async def ask_after_a_time_out():
        async with resolve_target(f"{model},ray=local,actors=1") as target:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(target.ask(question("hang")), 0.5)
            return await target.ask(question("again"))

    assert asyncio.run(ask_after_a_time_out()).text == "Hi again"


@pytest.mark.heavy
def test_two_callables_divide_the_cluster(cluster):
    import ray

    async def shout(text):
        return text.upper()

    async def ask_both():
        settings = {"ray": "local", "cpus": ray.cluster_resources()["CPU"] / 2}
        a, b = resolve_target(shout, settings), resolve_target(lambda text: text * 2, settings)
        async with a, b:
            return [(it.capacity, (await it.ask(question("a"))).text) for it in (a, b)]

    assert asyncio.run(ask_both()) == [(1, "A"), (1, "aa")]


@pytest.mark.heavy
def test_what_cannot_start_is_reported_before_any_call(cluster, model, ask, tmp_path):
    with pytest.raises(Error, match="room for 0 actors"):
        ask(f"{model},ray=local,cpus=100000")
    Path(tmp_path, "code/helper.py").write_text("import no_such_package")
    with pytest.raises(Error, match="no_such_package"):
        ask(f"{model},ray=local,actors=1")


@pytest.mark.heavy
def test_a_killed_worker_loses_no_trial(cluster, model, tmp_path):
    address, environment = cluster
    dataset = tmp_path / "greetings.csv"
    dataset.write_text("input,expected\n" + "".join(f"{i},Hi {i}\n" for i in range(30)))
    command = [sys.executable, "-m", "shiftmap", "run", dataset, "--ray", address, "--format=json"]
    command += [f"--target={model},actors=2,cpus=0.5", f"--store={tmp_path}/store.db"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    (run,) = json.loads(done.stdout)["runs"]
    assert (tmp_path / "killed").exists()
    assert (run["items"], run["calls"], run["errors"], run["score"]) == (30, 30, 0, 1)
