import contextlib
import time

import pytest

from stepgraph.errors import ThreadBusyError
from stepgraph.record import database, sqlite
from stepgraph.record.orders import Orders, Roster
from stepgraph.record.postgres import database as postgres_database
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Request
from stepgraph.runtime.runner import EngineRunner
from tests.browser import graphs


@pytest.fixture
def record(source):
    with contextlib.closing(Record(source)) as record:
        yield record


def test_a_thread_has_one_open_order_and_an_order_one_worker(record):
    orders = Orders(record.db)
    for _ in range(2):
        orders.place("a", "t", "g", b"input")
    with pytest.raises(ThreadBusyError, match="'t' is already with a worker"):
        orders.place("b", "t", "g", b"")
    assert (orders.take("a", "one").body, orders.take("a", "two")) == (b"input", None)
    orders.give_back("a", "one", mishap=True)
    assert orders.take("a", "two").mishaps == 1
    orders.end("a", "one", b"late")
    assert orders.open_on("t").worker == "two"
    orders.end("a", "two", b"done")
    assert (orders.get("a").outcome, orders.get("a").body) == (b"done", b"")
    assert orders.take("a", "two") is None
    orders.place("b", "t", "g", b"")
    orders.drop_ended(time.time() + 1)
    assert (orders.get("a"), [row.id for row in orders.opened()]) == (None, ["b"])


def test_a_worker_serves_its_graphs_while_it_holds_its_claim(record):
    roster = Roster(record.db)
    with roster.alive_as("one"):
        roster.add("one", ["g"])
        assert (roster.serves("g"), roster.serves("h")) == (True, False)
    assert not roster.serves("g")


def test_a_record_from_before_orders_opens_whole(source, monkeypatch):
    with monkeypatch.context() as patch:
        for module in (database, sqlite, postgres_database):
            patch.setattr(module, "MIGRATIONS", database.MIGRATIONS[:1])
        with contextlib.closing(Record(source)) as old:
            EngineRunner(graphs.loop, old, name="loop").start(
                Request(thread="t"), {"n": 0, "limit": 2}
            )
            before = old.history("t").checkpoints()
            assert old.db.rows("select version from sg_format") == [(1,)]
    with contextlib.closing(Record(source)) as record:
        assert record.history("t").checkpoints() == before != []
        assert Orders(record.db).opened() == []
