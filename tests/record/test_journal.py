import dataclasses
import threading

import pytest

from stepgraph.errors import RecordError, ThreadBusyError, UsageError
from stepgraph.record.migrations import THREAD_TABLES
from stepgraph.record.shape import Shape
from tests.record import logs


def test_nothing_is_on_disk_until_a_flush(record):
    journal = record.journal("t", "stepgraph")
    row = logs.checkpoint(journal)
    assert record.thread("t") is None
    journal.flush()
    assert not journal.dirty
    assert record.history("t").checkpoints() == [row]


@pytest.mark.parametrize("existing", [False, True])
def test_an_overtaken_journal_is_refused_and_writes_nothing(record, existing):
    if existing:
        logs.thread(record)
    late = record.journal("t", "stepgraph")
    logs.checkpoint(late, {"by": "late" * 100})
    logs.thread(record, by="early")
    with pytest.raises(ThreadBusyError, match="'t'"):
        late.flush()
    history = record.history("t")
    assert history.values(history.moment().root) == {"by": "early"}
    assert record.db.rows("select * from sg_values") == []


def test_a_journal_cannot_write_into_a_thread_that_was_deleted_and_made_again(record):
    stale = logs.thread(record)
    record.delete("t")
    logs.thread(record)
    logs.checkpoint(stale)
    with pytest.raises(ThreadBusyError):
        stale.flush()


@pytest.mark.parametrize("source", ["sqlite"], indirect=True)
def test_a_full_disk_leaves_the_record_whole_and_the_rows_held(record):
    journal = logs.thread(record, n=1)
    record.db.rows("pragma max_page_count = 1")
    logs.checkpoint(journal, {"n": "x" * 100_000})
    with pytest.raises(RecordError, match="full"):
        journal.flush()
    assert len(record.history("t").checkpoints()) == 1
    record.db.rows("pragma max_page_count = 100000")
    journal.flush()
    assert len(record.history("t").checkpoints()) == 2


def test_a_thread_keeps_to_its_runtime(record):
    logs.thread(record)
    with pytest.raises(UsageError, match="recorded on stepgraph"):
        record.journal("t", "langgraph")


def test_a_run_keeps_its_settings_and_lists_what_it_left_out(record):
    context = dataclasses.make_dataclass("Context", ["user", "api_key"])("u1", "abc")
    settings = {"thread_id": "t", "model": "small", "db": threading.Lock()}
    journal = record.journal("t", "stepgraph")
    journal.begin("start", "app", "graph", "", {"configurable": settings}, context)
    journal.flush()
    journal.end("paused", "before")
    journal.flush()
    history = record.history("t")
    (run,) = history.runs()
    assert history.value(run.config) == {"configurable": {"model": "small"}}
    assert history.value(run.context) == {"user": "u1"}
    assert run.omitted == ["configurable.db", "context.api_key"]
    assert (run.status, history.thread.status, history.thread.reason) == ("paused",) * 2 + (
        "before",
    )


def test_threads_are_searched_as_text_and_deleted_alone(record):
    for name in ("100%", "1000", "it's"):
        logs.thread(record, name, text=name * 100)
    record.rename("it's", "A Title")
    assert [thread.id for thread in record.threads(search="0%")] == ["100%"]
    assert [thread.id for thread in record.threads(search="a title")] == ["it's"]
    record.delete("1000")
    assert {thread.id for thread in record.threads()} == {"100%", "it's"}
    record.delete("100%")
    history = record.history("it's")
    assert history.values(history.moment().root) == {"text": "it's" * 100}
    record.delete("it's")
    assert [record.db.rows(f"select * from {table}") for table in THREAD_TABLES] == [[]] * len(
        THREAD_TABLES
    )


def test_a_shape_is_stored_once(record):
    shape = Shape("graph", "stepgraph", [], [])
    assert record.put_shape(shape) == record.put_shape(shape)
    assert record.shape(record.put_shape(shape)) == shape
