import contextlib

import pytest

from stepgraph.record.postgres import session
from stepgraph.record.store import Record
from tests.services.relay import Relay


@pytest.fixture
def record(postgres_url):
    with contextlib.closing(Record(postgres_url)) as record:
        yield record


@pytest.fixture
def relay(postgres, postgres_url, monkeypatch):
    """Heartbeats are put off, so that every round trip is the test's own."""
    monkeypatch.setattr(session, "CLAIM_SECONDS", 3600)
    with contextlib.closing(Relay(postgres, postgres_url)) as relay:
        yield relay


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(session, "PATIENCE", 0)
