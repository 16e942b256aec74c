import os
import uuid

import pytest
from sqlalchemy import make_url

from shiftmap import Store

POSTGRES = os.environ.get("SHIFTMAP_TEST_POSTGRES")


@pytest.fixture
def server():
    """An administrator's connection to the PostgreSQL server."""
    if not POSTGRES:
        pytest.skip("needs SHIFTMAP_TEST_POSTGRES, which .ci/services/postgres.sh sets")
    import psycopg

    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        yield connection


@pytest.fixture
def postgres_url(server):
    name = f"test_{uuid.uuid4().hex}"
    server.execute(f"CREATE DATABASE {name}")
    yield make_url(POSTGRES).set(database=name).render_as_string(hide_password=False)
    server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "runs" / "store.db")
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def store(location):
    with Store(location) as store:
        yield store
