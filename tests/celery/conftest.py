import pytest

from tests.browser.projects import RUNTIMES
from tests.celery.team import Team


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    return request.param


@pytest.fixture
def team(tmp_path, postgres_url, redis_url, request):
    """With no worker yet. Unless the test asks for each runtime, it has only Stepgraph's."""
    runtime = request.getfixturevalue("runtime") if "runtime" in request.fixturenames else None
    with Team(tmp_path, postgres_url, redis_url, [runtime or "stepgraph"]) as team:
        yield team


@pytest.fixture
def workspace(team):
    with team.workspace() as workspace:
        yield workspace
