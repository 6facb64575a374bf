import time

import pytest

from stepgraph import Command, SqliteSaver
from stepgraph.record.decisions import Decisions
from stepgraph.record.longterm import RecordStore
from stepgraph.record.migrations import THREAD_TABLES
from stepgraph_studio.workspace import retention
from tests.engine.graphs import THREAD, ask, line
from tests.record import logs


def ended(record, name, status="finished", graph="shop"):
    journal = logs.thread(record, name, text=name * 100)
    journal.thread.graph = graph
    journal.mark(status)
    journal.flush()


def expired(record, *graphs):
    return [thread.id for thread in retention.expired(record, time.time(), graphs)]


def test_only_finished_threads_from_before_the_time_expire(record):
    for status in ("finished", "paused", "running", "failed"):
        ended(record, status, status)
    ended(record, "other", graph="bank")
    before = time.time()
    ended(record, "recent")
    assert [thread.id for thread in retention.expired(record, before)] == ["finished", "other"]
    assert expired(record, "bank") == ["other"]


def test_removing_leaves_no_row_of_the_thread_and_all_of_the_log_and_the_store(record):
    ended(record, "t")
    log, store = Decisions(record.db), RecordStore(record.db)
    store.put(("users",), "t", {})
    logs.decision(record, "t")
    assert expired(record) == []
    log.conclude(log.errands("t")[0], "finished", "")
    (thread,) = retention.expired(record, time.time())
    assert retention.remove(record, thread)
    assert not any(record.db.rows(f"select * from {t}") for t in ("sg_threads", *THREAD_TABLES))
    assert [decision.outcome for decision in log.every()] == ["finished"]
    assert store.get(("users",), "t") is not None


@pytest.mark.parametrize("change", [logs.thread, logs.decision])
def test_a_thread_that_changed_after_it_was_listed_is_kept(record, change):
    ended(record, "t")
    (thread,) = retention.expired(record, time.time())
    change(record, "t")
    assert not retention.remove(record, thread)
    assert record.thread("t") is not None


def test_a_thread_that_a_run_has_just_claimed_is_kept(record):
    ended(record, "t")
    with record.claim("t"):
        assert not retention.remove(record, record.thread("t"))


def test_a_question_that_a_finished_debugging_fork_has_displaced_keeps_its_thread(record):
    with SqliteSaver(record.db.source) as saver:
        graph = line(a=ask("?")).compile(saver)
        graph.invoke({}, THREAD)
        journal = record.journal("t", "stepgraph")
        journal.fork(journal.history.checkpoints()[0], "studio")
        journal.mark("finished")
        journal.flush()
        assert expired(record) == []
        graph.invoke({}, THREAD)
        graph.invoke(Command(resume="yes"), THREAD)
        assert expired(record) == ["t"]
