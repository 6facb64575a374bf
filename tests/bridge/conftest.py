import contextlib

import pytest

from stepgraph.record.store import Record


@pytest.fixture
def record(tmp_path):
    with contextlib.closing(Record(tmp_path / "runs.db")) as record:
        yield record


@pytest.fixture
def saver(record):
    """An app's checkpointer, on the database that `record` reads."""
    from stepgraph.bridge import Saver

    with Saver(record.db.source) as saver:
        yield saver
