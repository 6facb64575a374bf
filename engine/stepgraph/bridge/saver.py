"""The checkpointer that an app on LangGraph uses to leave a record for the studio."""

import contextlib
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable
from typing import Any, Self

from langgraph.types import Command

from stepgraph.bridge.arrivals import Report, Snapshot
from stepgraph.bridge.checkpointer import Checkpointer
from stepgraph.bridge.describe import describe
from stepgraph.bridge.internals import RUNTIME, Caller, save_inline
from stepgraph.bridge.loading import check_version
from stepgraph.bridge.session import PATIENCE, Session
from stepgraph.bridge.visits import Visit
from stepgraph.record import codec
from stepgraph.record.history import History
from stepgraph.record.models import Failure
from stepgraph.record.store import Record

_LAG = 4
"""How many checkpoints a run may get ahead of the disk. Each waits in memory, whole."""


class Saver(Checkpointer):
    """A LangGraph checkpointer, sync and async: `builder.compile(checkpointer=Saver("runs.db"))`.

    `graph` is the name that new threads are filed under, such as the graph's id in langgraph.json.
    By default it is the name that the graph was compiled with.
    """

    def __init__(
        self, source: str | os.PathLike[str] | sqlite3.Connection, *, graph: str = ""
    ) -> None:
        check_version()
        super().__init__(Record(source))
        self._name = graph
        self._lock = threading.Lock()
        # A run's hooks keep its session alive.
        self._sessions: weakref.WeakValueDictionary[str, Session] = weakref.WeakValueDictionary()
        self._holding: set[Session] = set()
        self._claiming: weakref.WeakSet[Visit] = weakref.WeakSet()
        self._shapes: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()

    def close(self) -> None:
        with self._lock:
            sessions = list(self._sessions.values())
        for session in sessions:  # A stream may have been left half read.
            session.settle()
        self.record.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _session(self, thread: str) -> Session:
        with self._lock:
            if (session := self._sessions.get(thread)) is None:
                session = self._sessions[thread] = Session(self.record, thread, "app")
            return session

    def _ignores_branches(self, history: History) -> bool:
        """It does so until the studio makes or chooses a branch, which the app then follows."""
        branches = history.branches() if history.thread.branch else []
        is_newest = bool(branches) and branches[-1].n == history.thread.branch
        return is_newest and all(branch.origin in ("app", "import") for branch in branches)

    def _entered(self, session: Session, visit: Visit) -> None:
        def open_run() -> None:
            visit.open_run = None
            given, config = visit.loop.input, visit.loop.config
            context = getattr(config["configurable"].get(RUNTIME), "context", None)
            resumes = given is None or isinstance(given, Command)
            kind: Any = "resume" if resumes else "start"
            session.begin(kind, self._identify(visit.graph), config, context, given)

        visit.inline = save_inline(visit.loop)
        if not visit.ns:
            visit.open_run = open_run

    def _before_step(
        self, session: Session, visit: Visit, first: bool
    ) -> Callable[[], None] | None:
        """The claim waits for the first step, because a loop that fails to start never closes."""

        def start() -> None:
            session.claim()
            self._claiming.add(visit)
            with session.changed:
                if visit.open_run is not None:
                    visit.open_run()
                    session.commit_soon()
                if visit.current == visit.loaded:
                    session.rewind(visit)

        def catch_up() -> None:
            with session.changed:
                session.changed.wait_for(
                    lambda: len(visit.frozen) < _LAG or session.error, PATIENCE
                )

        if first and not visit.ns:
            return start
        return catch_up if len(visit.frozen) >= _LAG else None

    def _left(self, session: Session, visit: Visit, error: BaseException | None) -> None:
        with session.changed:
            try:
                if session.visits.get("") is visit and (visit.open_run is None or session.held):
                    self._close_run(session, visit, error)
            finally:
                try:
                    session.leave(visit)
                finally:
                    if not visit.ns:
                        session.lost = None
                    if visit in self._claiming:
                        session.release()

    def _close_run(self, session: Session, visit: Visit, error: BaseException | None) -> None:
        """The run's last rows and its outcome share a commit."""
        try:
            session.raise_if_lost()
            with session.writing():
                session.leave(visit)
                if visit.open_run is None:
                    session.end(error or _out_of_steps(visit.loop))
        except Exception as failure:
            if visit.open_run is None:
                with contextlib.suppress(Exception), session.writing():
                    session.end(error or failure)
            raise

    def _receive(
        self, session: Session, arrival: Snapshot | Report, config: Any, caller: Caller
    ) -> None:
        if session.visits and not caller.updating:
            session.receive(arrival)
            return
        with session.writing():
            self._receive_alone(session, arrival, config, caller)
        (self._holding.add if session.held else self._holding.discard)(session)

    def _receive_alone(
        self, session: Session, arrival: Snapshot | Report, config: Any, caller: Caller
    ) -> None:
        """Stores what comes from no run that we follow, as `update_state`'s checkpoint does."""
        journal = session.scribe.journal
        status, reason = journal.thread.status, journal.thread.reason
        if isinstance(arrival, Snapshot):
            given = arrival.schedule.input if not arrival.ns else None
            graph = self._identify(None if arrival.ns else caller.graph)
            if caller.updating:
                session.begin("edit", graph, config)
            elif given is not None or not journal.thread.key:
                value = codec.decode_inert(given) if isinstance(given, bytes) else None
                session.begin("start", graph, config, input=value)
            elif journal.run is None:
                journal.run = next(reversed(journal.history.runs()), None)
        session.receive(arrival)
        if caller.updating and isinstance(arrival, Snapshot):
            session.reason = reason if status == "paused" and reason != "question" else ""
            session.end()
        elif not caller.updating and journal.thread.key:
            session.end(arrival.error if isinstance(arrival, Report) else None)

    def _identify(self, graph: Any) -> tuple[str, str]:
        """A graph's name, and the digest of its shape."""
        if graph is None:
            return self._name, ""
        name = self._name or graph.get_name()
        if graph not in self._shapes:
            self._shapes[graph] = ""
            with contextlib.suppress(Exception):  # An app must not fail for want of a picture.
                self._shapes[graph] = self.record.put_shape(describe(graph, name))
        return name, self._shapes[graph]


def _out_of_steps(loop: Any) -> Failure | None:
    if loop.status != "out_of_steps":
        return None
    limit = loop.config["recursion_limit"]
    return Failure("GraphRecursionError", f"The run used all {limit} steps of its recursion_limit.")
