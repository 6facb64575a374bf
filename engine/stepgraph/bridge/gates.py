"""The checkpointer of one debugged run, which also holds each step at the watcher's gate."""

import asyncio
from collections.abc import Callable
from typing import Any

from langgraph.errors import GraphBubbleUp

from stepgraph.bridge.arrivals import Report, Snapshot
from stepgraph.bridge.checkpointer import Checkpointer, Writes
from stepgraph.bridge.internals import CONTROL, ERROR, RESUMING, Caller, stand_in
from stepgraph.bridge.reading import config_of
from stepgraph.bridge.session import Session
from stepgraph.bridge.tracer import Tracer
from stepgraph.bridge.visits import Visit
from stepgraph.record.models import START, node_path
from stepgraph.runtime.interface import Gate, Halted, Watcher


class Stopped(GraphBubbleUp):
    """Leaves a run as a pause does: running siblings finish, and no policy or handler sees it."""


class GatedSaver(Checkpointer):
    def __init__(
        self, session: Session, watcher: Watcher, graphs: dict[tuple[str, ...], Any]
    ) -> None:
        """`graphs` gains each graph that runs, under the names of the nodes that enclose it."""
        super().__init__(session.record)
        self.session, self.tracer = session, Tracer(session, watcher)
        self.halted: Halted | None = None
        self._watcher, self._graphs = watcher, graphs
        self._cut: set[str] = set()
        """The tasks whose subgraph was stopped. One may catch `Stopped`, but must not finish."""

    def close(self) -> None:
        """LangGraph saves nothing for a task that was stopped, or that called `sys.exit`."""
        for task, visit, error in self.tracer.unsaved():
            if isinstance(error, SystemExit):
                place = config_of(self.session.thread, visit.ns, visit.current)
                self.put_writes(place, [(ERROR, error)], task)
            self.tracer.finish(task)
        self.session.raise_if_lost()

    def _session(self, thread: str) -> Session:
        return self.session

    def _get(self, config: Any, visit: Visit | None) -> Any:
        found = super()._get(config, visit)
        if visit is not None:
            self._graphs[node_path(visit.ns)] = visit.graph
        if visit is not None and visit.ns and found is not None:
            given = visit.loop.config["configurable"]
            callers = given.get("checkpoint_map", {})
            before = found.metadata.get("parents", {})
            if ":" not in visit.ns and any(callers.get(ns) != id for ns, id in before.items()):
                given[RESUMING] = False  # What it keeps from an earlier call is not a pause.
        return found

    def _before_step(
        self, session: Session, visit: Visit, first: bool
    ) -> Callable[[], None] | None:
        tasks = [task for task in visit.loop.tasks.values() if not task.writes]
        nodes = [task.name for task in tasks if task.name != START]
        return (lambda: self._gate(visit, nodes, first)) if nodes else None

    def _gate(self, visit: Visit, nodes: list[str], first: bool) -> None:
        session = self.session

        def saved() -> Any:
            tip = session.scribe.tip(visit.ns)
            return tip if tip is not None and tip.row.alias == visit.current else None

        with session.changed:
            session.changed.wait_for(lambda: session.error or saved())
            if session.error is not None:
                raise session.error
            row, reentry = saved().row, False
            if first and visit.current == visit.loaded:
                moment = session.scribe.journal.history.moment()
                unfinished = {due.id for due in moment.unfinished(row)}
                reentry = any(inner.outer_task in unfinished for inner in moment.levels.values())
        try:
            if self.halted is None:
                self._watcher.gate(Gate(visit.ns, row.n, nodes, reentry))
        except Halted as halted:
            self.halted = halted
        if self.halted is not None:
            self._cut.update(part.partition(":")[2] for part in visit.ns.split("|"))
            raise Stopped
        tasks = visit.loop.tasks
        for id, task in list(tasks.items()):
            if not task.writes and (update := self._watcher.supplied(id)) is not None:
                tasks[id] = stand_in(task, update)

    def _put_writes(self, config: Any, writes: Writes, task: str, path: str) -> Callable[[], None]:
        errors = [value for channel, value in writes if channel == ERROR]
        if task in self._cut or any(isinstance(e, asyncio.CancelledError) for e in errors):
            return lambda: None  # It stays due.
        if errors:  # LangGraph would take a task whose router failed as finished, and lead nowhere.
            writes = [write for write in writes if write[0] in CONTROL]
        return super()._put_writes(config, writes, task, path)

    def _receive(
        self, session: Session, arrival: Snapshot | Report, config: Any, caller: Caller
    ) -> None:
        if isinstance(arrival, Report):
            arrival.observed = self.tracer.finish(arrival.task)
        elif self._follows_a_cut(arrival):
            return
        session.receive(arrival)
        self._watcher.saved()

    def _follows_a_cut(self, snapshot: Snapshot) -> bool:
        visit = self.session.visits.get(snapshot.ns)
        if visit is None or not self._cut:
            return False
        if any(not self._cut.isdisjoint(step.tasks) for step in list(visit.steps.values())):
            with self.session.changed:
                self.session.error = Stopped()
                self.session.changed.notify_all()
            return True
        return False
