"""LangGraph's checkpointer interface over a record. What a run means is left to subclasses."""

import asyncio
import heapq
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_metadata,
)

from stepgraph.bridge import arrivals, internals, reading
from stepgraph.bridge.arrivals import Report, Snapshot
from stepgraph.bridge.describe import RUNTIME
from stepgraph.bridge.internals import NULL_TASK, RESUME, Caller
from stepgraph.bridge.private import schedule_of
from stepgraph.bridge.session import Session
from stepgraph.bridge.visits import Step, Visit
from stepgraph.bridge.wiring import wiring_of
from stepgraph.record import models, secrets
from stepgraph.record.history import History
from stepgraph.record.store import Record

Writes = Sequence[tuple[str, Any]]


class Checkpointer(BaseCheckpointSaver[Any]):
    def __init__(self, record: Record) -> None:
        super().__init__()
        self.record = record

    def _session(self, thread: str) -> Session:
        raise NotImplementedError

    def _entered(self, session: Session, visit: Visit) -> None:
        """A graph or subgraph is about to load its checkpoint."""

    def _before_step(
        self, session: Session, visit: Visit, first: bool
    ) -> Callable[[], None] | None:
        """Returns the blocking work, if any, to do before a step's tasks start."""
        return None

    def _left(self, session: Session, visit: Visit, error: BaseException | None) -> None:
        session.leave(visit)

    def _receive(
        self, session: Session, arrival: Snapshot | Report, config: Any, caller: Caller
    ) -> None:
        session.receive(arrival)

    def get_next_version(self, current: Any, channel: None = None) -> Any:
        return internals.next_version(current)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._get(config, self._follow(config))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self._get, config, self._follow(config))

    def _follow(self, config: RunnableConfig) -> Visit | None:
        """Joins the run, if any, that is asking for its first checkpoint."""
        graph, loop, _ = internals.find_caller()
        thread, ns, _ = _place(config)
        if loop is None or _place(loop.checkpoint_config)[:2] != (thread, ns):
            return None
        session = self._session(thread)
        if (known := session.visits.get(ns)) is not None and known.loop is loop:
            return None
        visit = session.visits[ns] = Visit(graph, loop, ns)

        def before_step() -> Callable[[], None] | None:
            if (alias := loop.checkpoint["id"]) == visit.current:
                return None
            first, visit.current = not visit.current, alias
            settled = {task.id for task in loop.tasks.values() if task.writes}
            visit.steps[alias] = Step(loop.tasks, settled)
            if alias != visit.loaded and loop.durability != "exit":
                visit.freeze(loop.checkpoint)
            return self._before_step(session, visit, first)

        def cached(task: Any) -> None:
            visit.steps[visit.current].cached.add(task.id)
            if not internals.SAVES_CACHE_HITS:
                place = reading.config_of(thread, ns, visit.current)
                self.put_writes(place, task.writes, task.id, internals.path_of(task))

        internals.follow(
            loop, before_step, cached, lambda e: self._left(session, visit, e), asyncio.to_thread
        )
        self._entered(session, visit)
        return visit

    def _get(self, config: RunnableConfig, visit: Visit | None) -> CheckpointTuple | None:
        thread, ns, alias = _place(config)
        session = self._session(thread)
        if visit is not None and not alias and (session.claims or not ns):
            with session.changed:
                scribe = session.read_on(ns)
                if not self._ignores_branches(scribe.journal.history):
                    if not scribe.journal.thread.key or (tip := scribe.tip(ns)) is None:
                        return None
                    visit.loaded = tip.row.alias
                    return reading.from_rows(scribe.history, tip.row, tip.tasks.values())
        if (history := self._history(thread)) is None:
            return None
        line, is_flat = history.line(), self._ignores_branches(history)
        row = None
        if alias:
            row = reading.find(history, ns, alias, line)
        elif not is_flat:
            row = history.latest(ns, line)
        if row is None and not alias and (is_flat or visit is None):  # It is on another branch.
            row = next(history.newest(ns, page=1), [None])[0]
        if row is None:
            return None
        if visit is not None:
            visit.loaded = row.alias
        if is_flat:
            return reading.across_branches(history, row)
        return reading.checkpoint_tuple(
            history, row, line if line.holds(row) else history.line(row.branch)
        )

    def _ignores_branches(self, history: History) -> bool:
        """Whether to read a thread as LangGraph's own checkpointers do, which know no branches."""
        return False

    def _history(self, thread: str) -> History | None:
        if (session := self._session(thread)).held:
            session.settle()
        journal = self.record.journal(thread, RUNTIME)
        return journal.history if journal.thread.key else None

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """Newest first, from all branches."""
        return self._list(config, filter, before, limit, self._follow_replay(config))

    def _follow_replay(self, config: RunnableConfig | None) -> Visit | None:
        """In a replay, a subgraph looks for its first checkpoint in a list."""
        return (
            self._follow(config)
            if config and "thread_id" in config.get("configurable", {})
            else None
        )

    def _list(
        self,
        config: RunnableConfig | None,
        filter: dict[str, Any] | None,
        before: RunnableConfig | None,
        limit: int | None,
        visit: Visit | None,
    ) -> Iterator[CheckpointTuple]:
        given = (config or {}).get("configurable", {})
        if "thread_id" in given:
            threads = [str(given["thread_id"])]
        else:
            threads = [t.id for t in self.record.threads(limit=2**62) if t.runtime == RUNTIME]
        bound = (before or {}).get("configurable", {}).get("checkpoint_id")
        found = heapq.merge(
            *(_rows(h, given.get("checkpoint_ns")) for h in map(self._history, threads) if h),
            key=lambda pair: pair[1].alias or "",
            reverse=True,
        )
        count = 0
        for history, row in found:
            if limit is not None and count >= limit:
                return
            if (bound and row.alias >= bound) or given.get("checkpoint_id") not in (
                None,
                row.alias,
            ):
                continue
            if not filter or _fits(schedule_of(history, row)[0].metadata, filter):
                count += 1
                if visit is not None:
                    visit.loaded = row.alias
                if self._ignores_branches(history):
                    yield reading.across_branches(history, row)
                    continue
                line = history.line()
                if history.latest(row.ns, line) != row:
                    line = history.line(row.branch)
                yield reading.checkpoint_tuple(history, row, line)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        found = self._list(config, filter, before, limit, self._follow_replay(config))
        while (item := await asyncio.to_thread(next, found, None)) is not None:
            yield item

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return self._put(config, checkpoint, metadata)()

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await asyncio.to_thread(self._put(config, checkpoint, metadata))

    def _put(self, config: Any, checkpoint: Any, metadata: Any) -> Callable[[], RunnableConfig]:
        """Encodes at once, and returns the part that waits for the disk."""
        thread, ns, parent = _place(config)
        session, caller = self._session(thread), internals.find_caller()
        with session.encoding():
            snapshot = None
            if not caller.updating and (visit := session.visits.get(ns)) is not None:
                visit.freeze(checkpoint)
                snapshot = visit.frozen.pop(checkpoint["id"], None)
            wiring = wiring_of(_graph(session, ns, caller))
            snapshot = snapshot or arrivals.snapshot(ns, checkpoint, wiring)
            snapshot.place(parent, _metadata(config, metadata))

        def store() -> RunnableConfig:
            self._receive(session, snapshot, config, caller)
            saved: RunnableConfig = reading.config_of(thread, ns, snapshot.alias)
            return saved

        return store

    def put_writes(
        self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
    ) -> None:
        self._put_writes(config, writes, task_id, task_path)()

    async def aput_writes(
        self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
    ) -> None:
        await asyncio.to_thread(self._put_writes(config, writes, task_id, task_path))

    def _put_writes(self, config: Any, writes: Writes, task: str, path: str) -> Callable[[], None]:
        # An answer is stored with the task that takes it. Kept here too, it could be used twice.
        writes = [write for write in writes if task != NULL_TASK or write[0] != RESUME]
        thread, ns, alias = _place(config)
        session, caller = self._session(thread), internals.find_caller()
        report = Report(ns, alias or "", task, path, wiring_of(_graph(session, ns, caller)))
        visit = session.visits.get(ns)
        if caller.updating:
            report.node = models.EDIT
        elif (step := visit and visit.steps.get(report.alias)) and task in step.tasks:
            report.node, report.cached = step.tasks[task].name, task in step.cached
        with session.encoding():
            arrivals.report(report, writes)
        if not writes and task == NULL_TASK:
            return lambda: None
        return lambda: self._receive(session, report, config, caller)

    def delete_thread(self, thread_id: str) -> None:
        self.record.delete(str(thread_id))

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)


def _place(config: Mapping[str, Any]) -> tuple[str, str, str | None]:
    given = config["configurable"]
    return str(given["thread_id"]), given.get("checkpoint_ns") or "", given.get("checkpoint_id")


def _metadata(config: Any, given: CheckpointMetadata) -> dict[str, Any]:
    """LangGraph adds all plain `configurable` entries, an API key as much as any."""
    metadata: dict[str, Any] = dict(get_checkpoint_metadata(config, given))
    settings = {
        name: metadata.pop(name) for name in config["configurable"].keys() & metadata.keys()
    }
    return metadata | secrets.storable(settings, "configurable", [])


def _graph(session: Session, ns: str, caller: Caller) -> Any:
    visit = session.visits.get(ns)
    return caller.graph if caller.updating else visit and visit.graph


def _rows(history: History, ns: str | None) -> Iterator[tuple[History, Any]]:
    """Each id once: an edit stands for the checkpoint whose id it shares."""
    if ns is None:
        rows: Any = sorted(history.checkpoints(), key=lambda r: (r.alias, r.n), reverse=True)
    else:
        rows = (row for page in history.newest(ns) for row in page)
    seen = set()
    for row in rows:
        if (row.ns, row.alias) not in seen:
            seen.add((row.ns, row.alias))
            yield history, row


def _fits(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict) and isinstance(value, dict):
        return all(_fits(value.get(key), item) for key, item in wanted.items())
    return bool(value == wanted)
