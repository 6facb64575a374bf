"""Telling subscribers and waiters that something has changed."""

import logging
import threading
from collections.abc import Callable

from stepgraph.errors import RecordError
from stepgraph.record.store import Record

POLL_SECONDS = 0.25
_BURST_SECONDS = 0.02


class Interruptible(threading.Condition):
    """For `wait_for`, so that Ctrl-C always ends it.

    Python runs a signal's handler only when the main thread is awake. One that arrives just as that
    thread goes to sleep does not wake it, so it sleeps in short spells.
    """

    def wait(self, timeout: float | None = None) -> bool:
        if threading.current_thread() is threading.main_thread():
            timeout = POLL_SECONDS if timeout is None else min(timeout, POLL_SECONDS)
        return super().wait(timeout)


class Signals:
    def __init__(self, record: Record) -> None:
        self.changed = Interruptible()
        """Guards all of a workspace's state, and is notified with every change."""
        self.version = 0
        self.closed = threading.Event()
        self._record = record
        self._written: int | None = record.db.stamp()
        self._due = threading.Event()
        self._listeners: dict[object, Callable[[], None]] = {}
        self._thread = threading.Thread(target=self._deliver, name="stepgraph-signals", daemon=True)
        self._thread.start()

    def notify(self) -> None:
        with self.changed:
            self.version += 1
            self.changed.notify_all()
        self._due.set()

    def subscribe(self, listener: Callable[[], None]) -> Callable[[], None]:
        token = object()
        self._listeners[token] = listener

        def unsubscribe() -> None:
            self._listeners.pop(token, None)

        return unsubscribe

    def close(self) -> None:
        self.closed.set()
        self._due.set()
        self._thread.join()

    def _writes(self) -> int | None:
        """`None` while the record's server is away, so that its return counts as a change."""
        try:
            return self._record.db.stamp()
        except RecordError:
            return None

    def _deliver(self) -> None:
        while not self.closed.is_set():
            self._due.wait(POLL_SECONDS)
            written, self._written = self._written, self._writes()
            if self._due.is_set() or written != self._written:
                if written != self._written:
                    self.notify()
                self._due.clear()
                self._call_listeners()
                self.closed.wait(_BURST_SECONDS)

    def _call_listeners(self) -> None:
        for listener in list(self._listeners.values()):
            try:
                listener()
            except Exception:  # One page's fault must not silence the others.
                logging.getLogger(__name__).exception("A subscriber failed.")
