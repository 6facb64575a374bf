import contextlib
import functools
import sys

import pytest

from stepgraph.record.store import Record
from tests.exchange.projects import RUNTIMES, Project


@pytest.fixture
def record(tmp_path):
    with contextlib.closing(Record(tmp_path / "runs.db")) as record:
        yield record


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    return request.param


@pytest.fixture
def project(tmp_path, record, runtime, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return functools.partial(Project, tmp_path, record, runtime)
