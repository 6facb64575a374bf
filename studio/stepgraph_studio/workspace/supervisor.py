"""Keeping a worker ready: starting, reloading, replacing and ending them.

- New work goes to the current worker. One that was replaced finishes what it has, and is ended.
- All state is guarded by `signals.changed`, and nothing blocks while holding it except `wait_for`.
- A run that its worker did not finish is closed in the record before its thread shows as idle.
"""

import itertools
import threading
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from stepgraph.errors import StepgraphError, UsageError
from stepgraph.record.models import Failure
from stepgraph.record.store import Record
from stepgraph_studio.workspace import protocol, recovery, stamps
from stepgraph_studio.workspace.catalog import Catalog
from stepgraph_studio.workspace.project import find_project, with_files
from stepgraph_studio.workspace.protocol import Worker
from stepgraph_studio.workspace.runs import Active, Runs
from stepgraph_studio.workspace.signals import POLL_SECONDS, Signals

HOLD_SECONDS = 30.0
_NODE_GRACE = 0.3
"""Seconds that a stopped run's nodes get to end by themselves."""
_LAST_GRACE = 2.0
"""Further seconds for a run that is only saving, and for the worker's other runs to move."""
_ENDED = Failure("WorkerExited", "The worker process was ended to stop another thread.")


class Supervisor:
    def __init__(
        self,
        opening: protocol.Open,
        record: Record,
        signals: Signals,
        start: Callable[[protocol.Listener], Worker],
        *,
        watch: bool,
        recover: Callable[[Record, Active, Failure], str] = recovery.close_run,
    ) -> None:
        self.remote: Worker | None = None
        """A team's workers. If it is set, runs go there, and only queries stay on this machine."""
        self._close_run = recover
        self.catalog = Catalog()
        self.runs = Runs(signals, self._dispatch, self._enforce)
        self._opening, self._record, self._start, self._watch = opening, record, start, watch
        self._signals, self._lock = signals, signals.changed
        self._current: Worker | None = None
        self._workers: dict[Worker, Failure | None] = {}
        """Those alive, each with the reason that we ended it, if we have."""
        self._stamps: dict[str, str] = {}
        self._included: list[Path] = []
        self._asked: dict[int, Worker] = {}
        self._replies: dict[int, protocol.Reply] = {}
        self._numbers = itertools.count()
        self._closing = False
        with self._lock:
            self._replace()
        if watch:
            threading.Thread(target=self._poll, name="stepgraph-files", daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._closing = True
            self.runs.halt_all(only_held=self.remote is not None)
            self._lock.wait_for(lambda: self.remote or not self.runs.active)
            for worker in self._workers:
                worker.kill()
            self._lock.wait_for(lambda: not self._workers)
        if self.remote is not None:
            self.remote.kill()

    def wait_loaded(self, timeout: float | None) -> None:
        with self._lock:
            self._lock.wait_for(lambda: self.catalog.loading() is None, timeout)

    def reload(self) -> None:
        with self._lock:
            project = self._opening.project
            self._stamps = {path: stamps.stamp(path) for path in self._stamps}
            try:
                project = find_project(project.opened) if project.opened else project
                project = with_files(project, self._included)
            except UsageError as error:
                self.catalog.fail_all(Failure("UsageError", str(error)))
            else:
                self._opening = replace(self._opening, project=project)
                self._replace()
            self._dispatch()
            self._signals.notify()

    def include(self, file: Path) -> str:
        with self._lock:
            self._included.append(file)
            self.reload()
            sources = self._opening.project.sources
            return next((source.id for source in sources if source.file == str(file)), "")

    def submit(self, order: protocol.Order) -> None:
        self.reload_if_saved()
        self.runs.submit(order)

    def ask[T](
        self,
        query: protocol.Query | protocol.FindSecrets,
        kind: type[T],
        graph: str | None = None,
        cancelled: threading.Event | None = None,
    ) -> T:
        """Puts a query to the worker once `graph`, or all the code, has loaded. Blocks."""
        self.reload_if_saved()
        with self._lock:
            if self._current is None:
                self._replace()
            self._lock.wait_for(
                lambda: not (self.catalog.is_loading(graph) if graph else self.catalog.loading())
            )
            refusal = self.catalog.why_not(graph) if graph else ""
            if refusal or self._current is None:
                raise UsageError(refusal or "The worker is not running. Reload the project.")
            number = next(self._numbers)
            worker = self._asked[number] = self._running(query) or self._current
            worker.send(protocol.Ask(number, query))
            self._lock.wait_for(
                lambda: number in self._replies or (cancelled and cancelled.is_set())
            )
            if number not in self._replies:
                self._abandon(number)
            reply = self._replies.pop(number)
        if reply.refusal:
            raise UsageError(reply.refusal)
        return msgspec.msgpack.decode(reply.body, type=kind)

    def _running(self, query: object) -> Worker | None:
        active = self.runs.active.get(query.thread) if isinstance(query, protocol.Stacks) else None
        if active and self.remote:
            raise UsageError(
                "The node runs on one of the team's workers, so it cannot be seen into."
            )
        return active.worker if active else None

    def _abandon(self, number: int) -> None:
        """A thread cannot be killed, so the worker is retired, and ends with its last run."""
        if self._asked.pop(number) is self._current:
            self._replace()
        self._end_retired()
        self._replies[number] = protocol.Reply(number, refusal="It was cancelled.")

    def _poll(self) -> None:
        while not self._signals.closed.wait(POLL_SECONDS):
            self.reload_if_saved()

    def reload_if_saved(self) -> None:
        with self._lock:
            if self._watch and stamps.any_changed(self._stamps):
                self.reload()

    def _replace(self) -> None:
        if not self._closing:
            if self._current is not None:
                self._current.send(protocol.Retire())
            self._current = self._start(self._on_event)
            self._workers[self._current] = None
            self._current.send(self._opening)
            self.catalog.expect(self._opening.project)
            self._end_retired()

    def _dispatch(self) -> None:
        for thread, active in list(self.runs.active.items()):
            graph = active.order.place.graph
            if active.worker is None and self.remote is not None:
                self.runs.assign(active, self.remote)
            if active.worker is None and self._current is None:
                self._replace()
            if active.worker is None and not self.catalog.is_loading(graph):
                if (refusal := self.catalog.why_not(graph)) or self._current is None:
                    self.runs.end(protocol.Ended(thread, refusal or "The workspace is closed."))
                else:
                    self.runs.assign(active, self._current)

    def _runs_of(self, worker: Worker | None) -> list[Active]:
        return [active for active in self.runs.active.values() if active.worker is worker]

    def _end_retired(self) -> None:
        for worker in self._workers.keys() - {self._current, *self._asked.values()}:
            if not self._runs_of(worker):
                worker.kill()

    def _enforce(self, active: Active) -> None:
        if self.remote is None:  # A team's worker sees to it itself.
            threading.Thread(target=self._see_halted, args=(active,), daemon=True).start()

    def _see_halted(self, active: Active) -> None:
        """A thread cannot be killed, so a node that does not end costs its whole worker."""
        worker = active.worker

        def gone() -> bool:
            return active not in self._runs_of(worker)

        with self._lock:
            self._lock.wait_for(gone, _NODE_GRACE)
            if active.held or not active.tasks:
                self._lock.wait_for(gone, _LAST_GRACE)
            if worker is None or gone():
                return
            if worker is self._current:
                self._current = None
                worker.send(protocol.Retire())
                self._keep_ready()
            self._lock.wait_for(
                lambda: all(run.halt and not run.held for run in self._runs_of(worker)), _LAST_GRACE
            )
            if not gone():
                self._workers[worker] = _ENDED
                worker.kill()

    def _keep_ready(self) -> None:
        """A studio wants its next worker at once. A command that is about to exit does not."""
        if self._watch and self._current is None:
            self._replace()

    def _on_event(self, worker: Worker, event: protocol.Event) -> None:
        if isinstance(event, protocol.Exited):
            self._on_exit(worker, event.cause)
            return
        with self._lock:
            match event:
                case protocol.RunEvent():
                    self.runs.follow(worker, event)
                case protocol.Reply():
                    self._asked.pop(event.id, None)
                    self._replies[event.id] = event
                case protocol.Read() if worker is self._current:
                    self._stamps[event.file] = event.stamp
                    return
                case protocol.Loaded() if worker is self._current:
                    self.catalog.loaded(event.source, event.graphs)
                    self._dispatch()
            if worker is not self._current:
                self._end_retired()
            self._signals.notify()

    def _on_exit(self, worker: Worker, cause: Failure) -> None:
        with self._lock:
            cause = self._workers[worker] or cause
            lost = self._runs_of(worker)
            if worker is self._current:
                self._current = None
                self._carry_on(cause, had_runs=bool(lost))
        refusals = [self._recover(active, cause) for active in lost]
        with self._lock:
            for active in self._runs_of(worker):
                refusal = refusals[lost.index(active)]
                self.runs.end(protocol.Ended(active.order.place.thread, refusal))
            for number in [n for n, asked in self._asked.items() if asked is worker]:
                del self._asked[number]
                self._replies[number] = protocol.Reply(number, refusal=cause.message)
            del self._workers[worker]
            self._dispatch()
            self._signals.notify()

    def _carry_on(self, cause: Failure, had_runs: bool) -> None:
        """A source that took its worker down is passed over until the next reload."""
        if (culprit := self.catalog.loading()) is not None and not had_runs:
            project = self._opening.project
            problem = f"{cause.message} It was importing this graph's code."
            sources = tuple(
                replace(source, problem=problem) if source.id == culprit else source
                for source in project.sources
            )
            if sources == project.sources or self._closing:
                self.catalog.fail_all(cause)
                return
            self._opening = replace(self._opening, project=replace(project, sources=sources))
        if culprit is not None:
            self._replace()
        elif had_runs:
            self._keep_ready()

    def _recover(self, active: Active, cause: Failure) -> str:
        try:
            return self._close_run(self._record, active, cause)
        except StepgraphError as error:
            return f"{cause.message} {error}"
