"""Adding to one thread.

Rows are numbered and held here until `flush` writes them all in one transaction, so a step is on
disk whole or not at all. `flush` refuses if anyone else has written to the thread meanwhile. A
runtime therefore holds the thread's claim, or opens, fills and flushes in `db.writing(thread)`.
"""

import dataclasses
import threading
import time
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from stepgraph.errors import ThreadBusyError
from stepgraph.record import codec, secrets, values
from stepgraph.record.database import Database
from stepgraph.record.history import History
from stepgraph.record.models import (
    Branch,
    Checkpoint,
    Failure,
    Origin,
    PauseReason,
    Ref,
    Run,
    Status,
    Task,
    Thread,
)
from stepgraph.record.values import Stored

_pack = msgspec.msgpack.encode
_INSERT_THREAD = """insert into sg_threads
(id, salt, runtime, graph, title, status, reason, branch, last, created, updated)
values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) on conflict (id) do nothing returning key"""
_ADVANCE = "update sg_threads set last = ?, updated = ? where key = ? and last = ?"
_FIND = "select key from sg_threads where id = ? and last = ? and updated = ?"
_DESCRIBE = "update sg_threads set graph = ?, status = ?, reason = ?, branch = ? where key = ?"
_PUT_RUN = "insert into sg_runs values (?, ?) on conflict (id) do update set body = excluded.body"


class Journal:
    def __init__(self, db: Database, thread: Thread) -> None:
        self.thread = thread
        self.history = History(db, thread)
        """Reads what has been flushed."""
        self.run: Run | None = None
        self._db = db
        self._lock = threading.RLock()
        self._flushed = thread.last
        self._described = self._description()
        self._run_changed = False
        self.checkpoints: list[Checkpoint] = []
        self.tasks: list[Task] = []
        """With `checkpoints`, the rows not yet flushed."""
        self._values: list[tuple[int, int | None, int, bytes]] = []
        self._branches: list[Branch] = []

    def number(self) -> int:
        with self._lock:
            self.thread.last += 1
            return self.thread.last

    def put(self, data: bytes, near: Stored | None = None) -> Stored:
        """Stores encoded bytes; as a delta, if they resemble `near`, a value of this thread."""
        if len(data) <= values.INLINE:
            return Stored(data, data)
        if near is not None and near.data == data:
            return near
        base, cost, content = values.pack(data, near)
        with self._lock:
            n = self.number()
            self._values.append((n, base, cost, content))
        return Stored(n, data, cost)

    def put_readable(self, data: bytes) -> Stored:
        """Like `put`, for a value that `history` must give back even before the next flush."""
        stored = self.put(data)
        self.history.remember(stored)
        return stored

    def put_state(self, refs: dict[str, Ref], near: Stored | None = None) -> Stored:
        """Stores the map for a checkpoint's `state`."""
        return self.put(_pack(refs), near)

    def add[Logged: (Checkpoint, Task)](self, row: Logged) -> Logged:
        """Appends a row to the current branch, numbering it unless it has a number."""
        with self._lock:
            row.n = row.n or self.number()
            row.branch = self.thread.branch
            if isinstance(row, Task):
                self.tasks.append(row)
            else:
                row.opened = row.opened or row.n
                self.checkpoints.append(row)
        return row

    def fork(self, at: Checkpoint | Task, origin: Origin) -> None:
        """Starts a branch just after a row, and makes it the current one."""
        with self._lock:
            self.thread.branch = self.number()
            self._branches.append(Branch(self.thread.branch, at.branch, at.n, origin, time.time()))

    def begin(
        self,
        kind: Literal["start", "resume", "edit"],
        origin: Origin,
        graph: str,
        shape: str,
        config: Mapping[str, Any],
        context: Any = None,
    ) -> Run:
        """Opens a run. Secrets, and settings that cannot be stored, are left out and listed."""
        omitted: list[str] = []
        kept = {k: config[k] for k in ("tags", "recursion_limit", "max_concurrency") if k in config}
        for section in ("configurable", "metadata"):
            if own := {k: v for k, v in config.get(section, {}).items() if _is_setting(k)}:
                kept[section] = secrets.storable(own, section, omitted)
        run = Run(
            self.number(), kind, origin, graph, shape, time.time(), self.put(codec.encode(kept)).ref
        )
        if context is not None:
            fields = secrets.storable(_fields(context), "context", omitted)
            run.context = self.put(codec.encode(fields)).ref
        run.omitted = omitted
        self.run, self._run_changed = run, True
        self.thread.graph = self.thread.graph if origin == "app" and self.thread.graph else graph
        self.mark("running")
        return run

    def mark(self, status: Status, reason: PauseReason = "") -> None:
        self.thread.status, self.thread.reason = status, reason

    def end(self, status: Status, reason: PauseReason = "", error: Failure | None = None) -> None:
        """Closes `run`, and gives the thread its outcome."""
        self.mark(status, reason)
        if self.run is not None:
            self.run.ended, self.run.status, self.run.error = time.time(), status, error
            self._run_changed = True

    @property
    def dirty(self) -> bool:
        return (
            self.thread.last != self._flushed
            or self._run_changed
            or bool(self.checkpoints)
            or self._described != self._description()
        )

    def flush(self) -> None:
        """Writes all held rows. If it fails they stay held, and the record is as it was."""
        thread = self.thread
        with self._db.lock, self._lock:
            if not self.dirty:
                return
            thread.updated = time.time()
            try:
                with self._db.writing(thread.id):
                    key = self._advance() if thread.key else self._create()
                    self._insert(key << 32)
                self._written(key)
            except KeyboardInterrupt, SystemExit:  # A signal waits for the commit to end.
                for (key,) in self._db.rows(_FIND, thread.id, thread.last, thread.updated):
                    self._written(key)
                raise

    def _written(self, key: int) -> None:
        thread = self.thread
        if not thread.key:
            thread.key = key
            self.history = History(self._db, thread)
        self._flushed, self._described = thread.last, self._description()
        self._run_changed = False
        self.checkpoints, self.tasks, self._values, self._branches = [], [], [], []

    def _description(self) -> tuple[str, str, str, int]:
        thread = self.thread
        return thread.graph, thread.status, thread.reason, thread.branch

    def _create(self) -> int:
        self.thread.created = self.thread.created or self.thread.updated
        for (key,) in self._db.rows(_INSERT_THREAD, *msgspec.structs.astuple(self.thread)[1:]):
            return int(key)
        raise self._overtaken()

    def _advance(self) -> int:
        thread = self.thread
        row = (thread.last, thread.updated, thread.key, self._flushed)
        self._db.require(_ADVANCE, row, self._overtaken)
        if self._described != self._description():
            self._db.send(_DESCRIBE, [(*self._description(), thread.key)])
        return thread.key

    def _overtaken(self) -> ThreadBusyError:
        return ThreadBusyError(f"Thread {self.thread.id!r} was changed or deleted by someone else.")

    def _insert(self, first: int) -> None:
        send = self._db.send
        if self._values:
            send(
                "insert into sg_values values (?, ?, ?, ?)",
                [(first + n, base, cost, data) for n, base, cost, data in self._values],
            )
        if self.tasks:
            send(
                "insert into sg_tasks values (?, ?, ?)",
                [(first + task.n, first + task.opened, _pack(task)) for task in self.tasks],
            )
        if self.checkpoints:
            send(
                "insert into sg_checkpoints values (?, ?, ?, ?, ?)",
                [(first + c.n, c.branch, c.ns, c.alias, _pack(c)) for c in self.checkpoints],
            )
        if self._branches:
            send(
                "insert into sg_branches values (?, ?)",
                [(first + branch.n, _pack(branch)) for branch in self._branches],
            )
        if self._run_changed and self.run is not None:
            send(_PUT_RUN, [(first + self.run.n, _pack(self.run))])


def _is_setting(name: str) -> bool:
    """Whether a config entry is the user's, and not a runtime's note of where it stands."""
    return name != "thread_id" and not str(name).startswith(("__", "checkpoint_", "langgraph_"))


def _fields(context: Any) -> Mapping[str, Any]:
    if isinstance(context, Mapping):
        return context
    if dataclasses.is_dataclass(context):
        return {field.name: getattr(context, field.name) for field in dataclasses.fields(context)}
    return getattr(context, "__dict__", {})
