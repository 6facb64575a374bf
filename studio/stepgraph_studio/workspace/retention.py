"""Removing finished threads once they are old. The decision log and the store are never touched."""

from collections.abc import Sequence

from stepgraph.errors import ThreadBusyError
from stepgraph.record.decisions import Decisions
from stepgraph.record.history import History
from stepgraph.record.models import LAST_ROW, Thread
from stepgraph.record.orders import Orders
from stepgraph.record.store import Record
from stepgraph_studio.analysis import waiting


def expired(record: Record, before: float, graphs: Sequence[str] = ()) -> list[Thread]:
    """The threads that finished before a time and that nobody waits on, oldest first."""
    finished = record.threads(graphs=graphs, status="finished", limit=LAST_ROW)
    deciding = set(Decisions(record.db).threads_with_errands())
    return [
        thread
        for thread in reversed(finished)
        if thread.updated < before
        and thread.id not in deciding
        and Orders(record.db).open_on(thread.id) is None
        and not _hides_a_wait(record, thread)
    ]


def remove(record: Record, thread: Thread) -> bool:
    """Removes a thread that `expired` gave, unless it is in use or has changed since."""
    try:
        with record.db.claims.lend(thread.id), record.db.writing(thread.id):
            if record.thread(thread.id) != thread or Decisions(record.db).errands(thread.id):
                return False
            if Orders(record.db).open_on(thread.id) is not None:
                return False
            record.delete(thread.id)
    except ThreadBusyError:
        return False
    return True


def _hides_a_wait(record: Record, thread: Thread) -> bool:
    """A developer's fork may have finished while the real run still waits on its own branch."""
    if not thread.branch:
        return False
    history = History(record.db, thread)
    return bool(waiting.set_aside(history, waiting.recorded_shape(history, record.shape)))
