import contextlib

import pytest

from stepgraph.record import secrets
from stepgraph.record.store import Record


@pytest.fixture
def record(source):
    with contextlib.closing(Record(source)) as record:
        yield record


@pytest.fixture
def secret(monkeypatch):
    """A value that the process has been told never to store."""
    monkeypatch.setattr(secrets, "_known", [])
    secrets.register(["true", "s3cr3t-value"])
    return "s3cr3t-value"
