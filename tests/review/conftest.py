import pytest

from stepgraph_studio.review.desk import Desk
from stepgraph_studio.workspace import Workspace, find_project
from tests.browser.projects import RUNTIMES
from tests.review.office import Office


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    return request.param


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    office = Office(tmp_path_factory.mktemp("office"))
    yield office
    office.close()


@pytest.fixture(scope="module")
def workspace(office):
    with Workspace(find_project(str(office.folder)), str(office.db), watch=False) as workspace:
        workspace.wait_loaded()
        yield workspace


@pytest.fixture
def desk(workspace):
    with Desk(workspace) as desk:
        yield desk
