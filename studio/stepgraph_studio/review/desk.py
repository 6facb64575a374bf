"""The one object that review pages work through. It keeps the queue fresh and decisions moving."""

import contextlib
import logging
import threading
from collections.abc import Callable
from typing import Self

from stepgraph.errors import DisconnectedError
from stepgraph.record.decisions import Decisions
from stepgraph_studio.review import deciding
from stepgraph_studio.review.courier import Courier
from stepgraph_studio.review.inbox import Inbox
from stepgraph_studio.review.items import Item
from stepgraph_studio.review.requests import Choice
from stepgraph_studio.workspace import Workspace

_LOOK_SECONDS = 1.0
"""A process that dies writes nothing, so what it left is looked for this often."""
_REST_SECONDS = 0.05
_CLOSING_SECONDS = 10.0
"""For decisions under way, since a node that is cut off would run again after the restart."""
_BATCH = 200


class Desk:
    """Opening one carries out the decisions that were stored and not yet acted on."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.inbox = Inbox(workspace.record)
        self.decisions = Decisions(workspace.record.db)
        self.courier = Courier(workspace)
        self.is_behind = False
        """Whether the queue is still taking in a backlog."""
        self._listeners: dict[object, Callable[[], None]] = {}
        self._closed, self._due = threading.Event(), threading.Event()
        self._unsubscribe = workspace.subscribe(self._due.set)
        self._due.set()
        self._thread = threading.Thread(target=self._work, name="stepgraph-desk", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._unsubscribe()
        self._closed.set()
        self._due.set()
        self._thread.join()
        self.courier.wait(_CLOSING_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def subscribe(self, listener: Callable[[], None]) -> Callable[[], None]:
        """Calls `listener` from a background thread when the queue or the log may have changed."""
        token = object()
        self._listeners[token] = listener

        def unsubscribe() -> None:
            del self._listeners[token]

        return unsubscribe

    def catch_up(self) -> None:
        """Takes in the oldest changes at once. Any backlog follows in the background."""
        self.is_behind = self.inbox.catch_up(_BATCH) == _BATCH
        if self.is_behind:
            self._due.set()

    def decide(self, reviewer: str, item: Item, choices: list[Choice]) -> int:
        number = deciding.decide(self.workspace, self.inbox, reviewer, item, choices)
        self._due.set()
        return number

    def _work(self) -> None:
        while not self._closed.is_set():
            if has_changed := self._due.wait(_LOOK_SECONDS):
                self._due.clear()
            try:
                self.courier.deliver()
                if has_changed and self._listeners:
                    # Pages must hear of an outage too. Its end is a change, and wakes us again.
                    with contextlib.suppress(DisconnectedError):
                        self.catch_up()
                    for listener in list(self._listeners.values()):
                        listener()
            except Exception:  # Decisions must go on being carried out, whatever failed once.
                logging.getLogger(__name__).exception("The review desk met an error.")
            self._closed.wait(_REST_SECONDS)
