import pytest

from tests.services import postgres as postgres_service
from tests.services import redis as redis_service


@pytest.fixture(scope="session")
def postgres():
    """The server, which a test may stop and restart. Each pytest process has its own."""
    postgres_service.require()
    with postgres_service.Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    with postgres.database() as url:
        yield url


@pytest.fixture(scope="session")
def redis():
    """The server, which a test may stop and restart. Each pytest process has its own."""
    redis_service.require()
    with redis_service.Redis() as server:
        yield server


@pytest.fixture
def redis_url(redis):
    with redis.database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def source(request, tmp_path):
    """Where a new record may be made, on each kind of database."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(tmp_path / "my runs" / "runs.db")
