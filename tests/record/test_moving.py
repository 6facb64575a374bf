"""A whole SQLite record is imported into a record of either kind."""

import contextlib

import pytest

from stepgraph import Command, SqliteSaver
from stepgraph.errors import RecordError
from stepgraph.record.decisions import Decisions
from stepgraph.record.longterm import RecordStore
from stepgraph.record.notes import read_notes, write_note
from stepgraph.record.reviewers import Reviewers
from stepgraph.record.store import Record
from stepgraph_studio.exchange import import_run
from tests.engine.graphs import THREAD, ask, line, say
from tests.record import logs

GRAPH = line(a=say("a" * 200), b=ask("?"))


@pytest.fixture
def old(tmp_path):
    """A thread that waits, with a note and a decision under way; a past decision; an item."""
    with SqliteSaver(tmp_path / "old.db") as saver:
        record, log = saver.record, Decisions(saver.record.db)
        GRAPH.compile(saver).invoke({}, THREAD)
        write_note(record, "t", record.history("t").moment().root.n, "Look here")
        logs.decision(record, "gone", "past")
        log.conclude(log.errands("gone")[0], "finished", "Ran send.")
        logs.decision(record, "t")
        RecordStore(record.db).put(("users",), "k", {"likes": ("tea",)})
        Reviewers(record.db).admit("tester", "digest", 1.0)
    return tmp_path / "old.db"


def held(record):
    log = Decisions(record.db)
    return (
        record.thread("t"),
        read_notes(record, "t"),
        list(log.every()),
        log.errands("t"),
        record.db.rows("select * from sg_outcomes"),
        record.db.rows("select * from sg_items"),
    )


def test_all_but_reviewers_links_arrives_once_and_the_run_goes_on(old, record):
    import_run(old, record)
    import_run(old, record)
    with contextlib.closing(Record(old)) as original:
        assert held(record) == held(original)
    assert Reviewers(record.db).all() == []
    with SqliteSaver(record.db.source) as saver:
        seen = GRAPH.compile(saver).invoke(Command(resume=1), THREAD)["seen"]
    assert seen == ["a" * 200, ("?", 1)]


def test_what_is_there_stays_and_a_decision_follows_its_renamed_thread(old, record):
    logs.thread(record)
    logs.decision(record, "t", "own")
    store, log = RecordStore(record.db), Decisions(record.db)
    store.put(("users",), "k", {"newer": True})
    import_run(old, record)
    assert store.get(("users",), "k").value == {"newer": True}
    assert [(d.thread, d.item) for d in log.every()] == [
        ("t-2", "item"),
        ("gone", "past"),
        ("t", "own"),
    ]
    assert [errand.item for errand in log.errands("t-2")] == ["item"]


def test_a_decision_cannot_act_on_a_thread_that_did_not_come_with_it(old, record):
    with contextlib.closing(Record(old)) as original:
        original.delete("t")
    logs.thread(record)
    import_run(old, record)
    log = Decisions(record.db)
    assert (log.errands("t"), log.latest_on("item").outcome) == ([], "overtaken")


def test_a_damaged_item_stops_the_whole_import(old, record):
    with contextlib.closing(Record(old)) as original:
        original.db.rows("update sg_items set value = x'c1'")
    with pytest.raises(RecordError, match="Nothing was imported"):
        import_run(old, record)
    assert record.threads() == []
