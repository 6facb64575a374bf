import contextlib

import pytest

from stepgraph_studio.workspace import Workspace, find_project


@pytest.fixture(params=["stepgraph", "langgraph"])
def runtime(request):
    return request.param


@pytest.fixture
def opened(tmp_path):
    with contextlib.ExitStack() as stack:

        def open_project(path=tmp_path, **options):
            workspace = stack.enter_context(Workspace(find_project(path), **options))
            workspace.wait_loaded()
            return workspace

        yield open_project
