import pytest

from shiftmap import Store
from shiftmap.runner import caller


@pytest.fixture
def store():
    with Store() as store:
        yield store


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(caller, "FIRST_WAIT", {"transient": 0.0002, "throttled": 0.0005})
