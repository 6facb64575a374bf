"""The queue of a record. It needs none of the graphs' code."""

import functools
import threading

from stepgraph.errors import StepgraphError, UsageError
from stepgraph.record.history import History
from stepgraph.record.models import Thread
from stepgraph.record.queue import Entry, Queue
from stepgraph.record.store import Record
from stepgraph_studio.analysis import waiting
from stepgraph_studio.review.items import Item, items_in
from stepgraph_studio.review.wording import storable


class Inbox:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.queue = Queue(record.db)
        self._shape = functools.lru_cache(maxsize=256)(record.shape)
        self._reading = threading.Lock()

    def catch_up(self, limit: int = 500) -> int:
        """Reads up to `limit` changed threads into the queue, and says how many there were."""
        with self._reading:
            departed = self.queue.drop_departed()
            if threads := self.queue.unread(limit):
                self.queue.put([(thread, self._entries(thread)) for thread in threads])
            return len(threads) or int(departed)

    def item(self, thread_id: str, key: str) -> Item | None:
        """An item as the thread has it now, whatever the queue says."""
        thread = self.record.thread(thread_id)
        items = items_in(History(self.record.db, thread), self._shape) if thread else []
        return next((item for item in items if item.key == key), None)

    def restore(self, thread_id: str) -> None:
        """Makes the branch that a debugging fork displaced the current one again."""
        with self.record.claim(thread_id):
            history = self.record.history(thread_id)
            fork = waiting.debugging_fork(history)
            items = items_in(history, self._shape, aside=True)
            if fork is None or not items:
                raise UsageError(f"No request of thread {thread_id!r} was set aside by a fork.")
            journal = self.record.journal(thread_id, history.thread.runtime)
            journal.number()  # Readers tell that a thread has changed by its last number.
            journal.thread.branch = fork.parent
            journal.mark("paused", "question" if items[0].wait.question else "before")
            journal.flush()

    def _entries(self, thread: Thread) -> list[Entry]:
        history = History(self.record.db, thread)
        try:
            entries = [item.entry() for item in items_in(history, self._shape)]
            return entries or [i.entry("aside") for i in items_in(history, self._shape, aside=True)]
        except (StepgraphError, RecursionError) as error:  # It must not hide itself, or the rest.
            title, cause = "This request cannot be read", storable(str(error))
            place = (thread.salt, thread.id, thread.graph, "", "", thread.updated)
            return [Entry(*place, "question", title, cause, 0, thread.id.casefold())]
