"""One thread while LangGraph works on it: putting its saves in order, and keeping its status.

LangGraph saves in the background, so a task's writes may arrive before their checkpoint or after
the next one, and a subgraph's checkpoint before its parent's. An arrival is therefore held until
all that it builds on is stored. Saving a checkpoint returns only once it is on disk, unless the run
has already made a later one, or under `durability="exit"`, where a subgraph's has to wait for the
end of the enclosing run.
"""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from langgraph.errors import GraphBubbleUp

from stepgraph.bridge import task_rows, values
from stepgraph.bridge.arrivals import Report, Snapshot
from stepgraph.bridge.describe import RUNTIME
from stepgraph.bridge.internals import is_refusal
from stepgraph.bridge.scribe import Scribe
from stepgraph.bridge.visits import Visit
from stepgraph.errors import ThreadBusyError
from stepgraph.record import positions
from stepgraph.record.failures import failure_of
from stepgraph.record.models import ROOT_KEY, Failure, Origin, PauseReason, Write
from stepgraph.record.store import Record

PATIENCE = 10.0
"""Seconds that a checkpoint waits for writes that are on their way, before it is stored anyhow."""

_LINGER = 0.02
"""Seconds that a step's last result waits for the step's checkpoint, to share a commit with it."""
_BATCH = 16
"""How many checkpoints may share a commit, when a run does not wait for its saves."""
_STATIC: dict[str, PauseReason] = {"interrupt_before": "before", "interrupt_after": "after"}


@dataclass(slots=True, eq=False)
class _Held:
    arrival: Snapshot | Report
    stored: bool = False


class Session:
    def __init__(self, record: Record, thread: str, origin: Origin, *, claimed: bool = False):
        self.record, self.thread = record, thread
        self.changed = threading.Condition()
        """Guards all below, and is notified whenever something has been stored."""
        self.claims = int(claimed)
        self.visits: dict[str, Visit] = {}
        self.held: list[_Held] = []
        self.error: BaseException | None = None
        """Why a save of the present run failed."""
        self.reason: PauseReason = ""
        self._origin: Origin = origin
        self._depth = 0
        self._scribe: Scribe | None = None

    @property
    def scribe(self) -> Scribe:
        if self._scribe is None:
            self._scribe = Scribe(self.record.journal(self.thread, RUNTIME), self._origin)
        return self._scribe

    @contextlib.contextmanager
    def writing(self) -> Iterator[Scribe]:
        """One transaction. If it fails, what was remembered of the thread is read again."""
        with self.changed:
            run = self._scribe.journal.run if self._scribe else None
            self._depth += 1
            try:
                with self.record.db.writing(self.thread):
                    if not self.claims and self._depth == 1:
                        self._catch_up()
                    yield self.scribe
                    self.scribe.journal.flush()
            except BaseException as error:
                self.error, self._scribe = error, None
                if run is not None:
                    self.scribe.journal.run = run
                raise
            finally:
                self._depth -= 1
                self.changed.notify_all()

    @contextlib.contextmanager
    def encoding(self) -> Iterator[None]:
        """Tells those who wait for an arrival that it will never come."""
        try:
            yield
        except Exception as error:
            with self.changed:
                self.error = error
                self.changed.notify_all()
            raise

    def _catch_up(self) -> None:
        if self.record.is_busy(self.thread):
            raise ThreadBusyError(
                f"Thread {self.thread!r} is busy with another run. Wait for it to end or pause."
            )
        stored = self.record.thread(self.thread)
        known = self._scribe and self._scribe.journal.thread
        if known and (known.key, known.last) != ((stored.key, stored.last) if stored else (0, 0)):
            self._scribe = None

    def claim(self) -> None:
        """Runs in one process share the claim: a stream that was left half read may linger."""
        with self.changed:
            if not self.claims:
                self._catch_up()
                self.record.db.claims.take(self.thread)
            self.claims += 1

    def release(self) -> None:
        with self.changed:
            self.claims -= 1
            if not self.claims:
                self.record.db.claims.release(self.thread)

    def begin(
        self,
        kind: Literal["start", "resume", "edit"],
        graph: tuple[str, str],
        config: Mapping[str, Any],
        context: Any = None,
        input: Any = None,
    ) -> None:
        """Opens a run of the graph with this name and shape. Call it while `writing`."""
        self.error, self.reason = None, ""
        run = self.scribe.journal.begin(kind, self._origin, *graph, config, context)
        if kind == "start" and input is not None:
            fields = input if type(input) is dict else {ROOT_KEY: input}
            run.input = [
                Write(str(key), self.scribe.put(values.encode(value, f"input {key!r}")))
                for key, value in fields.items()
            ]

    def rewind(self, visit: Visit) -> None:
        """Starts a branch if a run goes on with a step that had completed."""
        scribe = self.scribe
        level = scribe.level(visit.ns, visit.loaded or "")
        if level is not None and level is not scribe.tip(visit.ns):
            scribe.fork(positions.pause_row(scribe.journal.history, level.row, ()) or level.row)

    def receive(self, arrival: Snapshot | Report) -> None:
        """Stores an arrival in its turn."""
        held = _Held(arrival)
        with self.changed:
            self.held.append(held)
            visit = self.visits.get(arrival.ns)
            if visit is not None and self._is_brought_along(held, visit):
                return
            self.drain()
            if isinstance(arrival, Report) or (visit and visit.loop.durability == "exit"):
                return
            self.changed.wait_for(lambda: held not in self.held or self.error, PATIENCE)
            if held in self.held:
                self.drain(force=True)
            if not held.stored and self.error is not None:
                raise self.error

    def _is_brought_along(self, held: _Held, visit: Visit) -> bool:
        """Whether a checkpoint that is on its way will commit this arrival with its own."""
        arrival = held.arrival
        if isinstance(arrival, Snapshot):
            self.changed.notify_all()  # The run may be waiting to get further ahead.
            return bool(visit.frozen) and len(visit.unsaved) < _BATCH
        if arrival.alias in visit.unsaved:
            return True
        return visit.ends_step(arrival) and self.changed.wait_for(lambda: held.stored, _LINGER)

    def drain(self, *, force: bool = False) -> None:
        with self.changed:
            taken: list[_Held] = []
            try:
                with self.writing():
                    while held := self._next(force):
                        self.held.remove(held)
                        taken.append(held)
                        self._store(held.arrival)
            except BaseException:
                self.held.clear()  # They build on what was lost.
                raise
            for held in taken:
                held.stored = True

    def _next(self, force: bool) -> _Held | None:
        ready = (held for held in self.held if self._is_ready(held.arrival))
        forced = (held for held in self.held if force and isinstance(held.arrival, Snapshot))
        return next(ready, None) or next(forced, None)

    def _is_ready(self, arrival: Snapshot | Report) -> bool:
        scribe = self.scribe
        if isinstance(arrival, Report):
            visit = self.visits.get(arrival.ns)
            is_ahead = visit is not None and arrival.alias in visit.unsaved
            return not is_ahead and scribe.level(arrival.ns, arrival.alias) is not None
        outer, visit = arrival.outer, self.visits.get(arrival.ns)
        if outer and outer[0] in self.visits and not scribe.level(*outer):
            return False
        parent = arrival.schedule.parent or ""
        step = visit.steps.get(parent) if visit and visit.loop.durability != "exit" else None
        if step is None or step.settled.issuperset(step.tasks):
            return True
        level = scribe.level(arrival.ns, parent)
        rows = level.tasks if level else {}
        missing = step.tasks.keys() - step.settled  # A call that had ended is not saved again.
        return all(step.tasks[t].path[-1] is True and t in rows for t in missing)

    def _store(self, arrival: Snapshot | Report) -> None:
        scribe, visit = self.scribe, self.visits.get(arrival.ns)
        root = self.visits.get("")
        if root is not None and root.open_run is not None:
            root.open_run()
            if isinstance(arrival, Report) and arrival.alias == root.loaded:
                self.rewind(root)
        if isinstance(arrival, Snapshot):
            scribe.checkpoint(arrival)
            if visit is not None:
                visit.unsaved.discard(arrival.alias)
                visit.steps.pop(arrival.schedule.parent or "", None)
        elif level := scribe.level(arrival.ns, arrival.alias):
            task_rows.add_task(scribe, level, arrival)
            if step := visit and visit.steps.get(arrival.alias):
                step.settled.add(arrival.task)

    def leave(self, visit: Visit) -> None:
        with self.changed:
            self.reason = self.reason or _STATIC.get(visit.loop.status, "")
            if self.visits.get(visit.ns) is visit:
                if not visit.ns and self.held:
                    self.drain(force=True)
                    self.held.clear()
                del self.visits[visit.ns]
                if visit.ns:
                    self.scribe.forget(visit.ns)

    def end(self, error: BaseException | Failure | None = None, *, cut_short: bool = False) -> None:
        """Closes the run with the status that its rows show. Call it while `writing`."""
        journal = self.scribe.journal
        journal.flush()
        moment = journal.history.moment()
        passing = isinstance(error, GraphBubbleUp) or is_refusal(error)
        if isinstance(error, Exception | SystemExit) and not passing:
            error = failure_of(error)
        if isinstance(error, Failure):
            journal.end("failed", error=error)
        elif moment.questions() and not cut_short:
            journal.end("paused", "question")
        elif moment.root is None or moment.root.due or self.reason == "after":
            journal.end("paused", self.reason or "stopped")
        else:
            journal.end("finished")
