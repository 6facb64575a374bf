import pytest

from stepgraph import InMemorySaver, SqliteSaver
from tests.engine.graphs import App


@pytest.fixture(params=["sync", "async"])
def plain(request):
    """Compiles a graph with no checkpointer, for one of the drivers."""
    return lambda graph, **options: App(graph.compile(**options), request.param == "async")


@pytest.fixture(params=["memory", "file"])
def saver(request, tmp_path):
    with (
        InMemorySaver() if request.param == "memory" else SqliteSaver(tmp_path / "runs.db") as saver
    ):
        yield saver


@pytest.fixture
def saved(plain, saver):
    """Compiles a graph for one of the drivers and one of the savers."""
    return lambda graph, **options: plain(graph, checkpointer=saver, **options)
