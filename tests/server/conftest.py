import pytest
from fastapi.testclient import TestClient

import shiftmap
from shiftmap.server.app import create_app
from shiftmap.server.site import ServerSettings
from tests.server.serving import BASE, RESULTS, running


@pytest.fixture
def client_for():
    def make(client="127.0.0.1", **settings):
        return TestClient(create_app(ServerSettings(**settings)), BASE, client=(client, 50000))

    return make


@pytest.fixture
def client(client_for):
    with client_for() as client:
        yield client


@pytest.fixture
def stored():
    """Runs 1 (tagged v1) and 2 (v2): the two versions of the example file."""
    with shiftmap.Store() as store:
        for number, run in enumerate(shiftmap.read(RESULTS), 1):
            store.save(run, version=f"v{number}")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A real `shiftmap serve`, with its own store."""
    with running(tmp_path_factory.mktemp("server") / "store.db") as server:
        yield server
