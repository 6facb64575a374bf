"""One thread while LangGraph works on it: putting its saves in order, and keeping its status.

LangGraph saves in the background, so a task's writes may arrive before their checkpoint or after
the next one, and a subgraph's checkpoint before its parent's. An arrival is therefore held until
all that it builds on is stored. Under `durability="sync"`, saving a checkpoint returns only once it
is on disk. Under `"exit"`, a subgraph's has to wait for the end of the enclosing run.

What is ready may also be put off, to share a commit with what follows. It then waits at most
`_LINGER`, and is stored before this process reads the thread.
"""

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from langgraph.errors import GraphBubbleUp

from stepgraph.bridge import task_rows, values
from stepgraph.bridge.alarm import Alarm
from stepgraph.bridge.arrivals import Report, Snapshot
from stepgraph.bridge.describe import RUNTIME
from stepgraph.bridge.internals import is_refusal
from stepgraph.bridge.scribe import Scribe
from stepgraph.bridge.visits import Visit
from stepgraph.errors import ThreadBusyError
from stepgraph.record import positions
from stepgraph.record.failures import failure_of
from stepgraph.record.history import Moment
from stepgraph.record.models import ROOT_KEY, Failure, Origin, PauseReason, Thread, Write
from stepgraph.record.store import Record

PATIENCE = 10.0
"""Seconds that a checkpoint waits for writes that are on their way, before it is stored anyhow."""

_LINGER = 0.02
"""Seconds for which a commit may be put off."""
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
        self._alarm = Alarm()
        self._safe = time.monotonic()
        """When there was last no unsaved work: at a commit, or the start of a run."""
        self.lost: Exception | None = None
        """Why a commit that was put off failed. All that the run saves later builds on it."""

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
                self._safe = time.monotonic()
            except BaseException as error:
                self.error, self._scribe = error, None
                if run is not None and run.n <= self.scribe.journal.thread.last:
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
        self.refresh()

    def refresh(self) -> None:
        """Forgets what was remembered of the thread, if someone else has changed it."""
        if self._scribe is not None:
            known, stored = self._scribe.journal.thread, self.record.thread(self.thread)
            if _version(known) != _version(stored):
                self._scribe = None

    def read_on(self, ns: str) -> Scribe:
        """The scribe, up to date for a run that starts. Call it while holding `changed`."""
        if any(held.arrival.ns == ns for held in self.held):
            self.drain(force=True)
        if not self.claims:
            self.refresh()
        return self.scribe

    def claim(self) -> None:
        """Runs in one process share the claim: a stream that was left half read may linger."""
        with self.changed:
            if not self.claims:
                self.record.db.claims.take(self.thread)
                try:
                    self.refresh()
                except BaseException:
                    self.record.db.claims.release(self.thread)
                    raise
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
        """Opens a run of the graph with this name and shape. The next commit stores it."""
        self.error, self.reason, self._safe = None, "", time.monotonic()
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
            self.raise_if_lost()
            self.held.append(held)
            visit = self.visits.get(arrival.ns)
            if visit is not None and self._is_brought_along(arrival, visit):
                return
            self.drain()
            if isinstance(arrival, Report) or (visit and visit.loop.durability == "exit"):
                return
            self.changed.wait_for(lambda: held not in self.held or self.error, PATIENCE)
            if held in self.held:
                self.drain(force=True)
            if not held.stored and self.error is not None:
                raise self.error

    def _is_brought_along(self, arrival: Snapshot | Report, visit: Visit) -> bool:
        """Whether a commit that is on its way will store this arrival."""
        if visit.inline and visit.loop.durability == "exit" and not visit.ns:
            return True  # The run is closing.
        if isinstance(arrival, Report):
            if arrival.alias in visit.unsaved:
                return True
            if ends_step := visit.ends_step(arrival):
                self.commit_soon()
            return ends_step
        self.changed.notify_all()  # The run may be waiting to get further ahead.
        if len(visit.unsaved) >= _BATCH:
            return False
        if visit.inline and not visit.current:  # Its input. START's step comes next, at once.
            self.commit_soon()
            return True
        if visit.inline and visit.loop.durability == "async":
            self.commit_soon(self._safe)  # So a slow step is stored at once.
            return True
        return bool(visit.frozen)

    def commit_soon(self, since: float | None = None) -> None:
        """Has what is held stored in the background, unless something else stores it first."""
        now = time.monotonic()
        self._alarm.set((now if since is None else since) + _LINGER - now, self.settle)

    def settle(self) -> None:
        """Stores what was put off. If that fails, it is the run that is told."""
        with self.changed:
            self._alarm.clear()
            try:
                if self.held or (self._scribe is not None and self._scribe.journal.dirty):
                    self.drain()
            except Exception as error:
                self.lost = error if self.visits else None

    def raise_if_lost(self) -> None:
        if self.lost is not None:
            raise self.lost

    def drain(self, *, force: bool = False) -> None:
        with self.changed:
            if self.claims and not (self._next(force) or self.scribe.journal.dirty):
                return  # A checkpoint has overtaken its last task's writes, which will bring it.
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
            if self.visits.get(visit.ns) is visit:
                self.reason = self.reason or _STATIC.get(visit.loop.status, "")
                try:
                    if not visit.ns:
                        self._alarm.clear()
                    if any(not visit.ns or held.arrival.ns == visit.ns for held in self.held):
                        self.drain(force=not visit.ns)
                finally:
                    del self.visits[visit.ns]
                    if visit.ns:
                        self.scribe.forget(visit.ns)
                    else:
                        self.held.clear()

    def end(self, error: BaseException | Failure | None = None, *, cut_short: bool = False) -> None:
        """Closes the run with the status that its rows show. Call it while `writing`."""
        journal = self.scribe.journal
        moment = self._moment()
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

    def _moment(self) -> Moment:
        """The thread's moment, or only its root if subgraphs cannot change the status."""
        if (tip := self.scribe.tip("")) is not None:
            tasks = {id: task for id, task in tip.tasks.items() if id in tip.by_id}
            moment = Moment(self.scribe.line, {"": tip.row}, tasks)
            if not tip.row.due or moment.questions():
                return moment
        return self.scribe.history.moment()


def _version(thread: Thread | None) -> tuple[int, int, int]:
    return (thread.key, thread.last, thread.branch) if thread else (0, 0, 0)
