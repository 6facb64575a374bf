"""Writing LangGraph's checkpoints as rows. The saver, the runner and the importer all use it.

The caller hands over arrivals in causal order, holds the thread for itself, and flushes.
"""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from stepgraph.bridge import planning, reading, values
from stepgraph.bridge.arrivals import Snapshot
from stepgraph.bridge.internals import HANDLER, PUSH
from stepgraph.bridge.private import Schedule, Sent, ledger_of, schedule_of
from stepgraph.bridge.wiring import Route
from stepgraph.record import codec
from stepgraph.record.history import History
from stepgraph.record.journal import Journal
from stepgraph.record.models import EDIT, Checkpoint, Due, Line, Origin, Ref, Task, Write
from stepgraph.record.values import Stored

Source = Literal["input", "loop", "update", "fork"]
_SMALL_SCHEDULE = 512
"""Up to this many bytes, a schedule stays in its row: a delta would save little, and take time."""


@dataclass(slots=True)
class Level:
    """A checkpoint, with what is needed to store its tasks and its successor."""

    row: Checkpoint
    schedule: Schedule
    refs: dict[str, Ref]
    state: Stored
    private: Stored
    tasks: dict[str, Task] = field(default_factory=dict)
    """The last row of each task, on the current line."""
    values: dict[str, Stored] = field(default_factory=dict)
    """The state's values, so far as they have been needed."""
    by_path: dict[str, Due] = field(default_factory=dict)
    by_id: dict[str, Due] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.by_path = planning.paths(self.row, self.schedule)
        self.by_id = {due.id: due for due in self.row.due}


class Scribe:
    def __init__(self, journal: Journal, origin: Origin) -> None:
        self.journal = journal
        self.origin: Origin = origin
        self.used: dict[str, Ref] = {}
        """By question id, the answers that nodes were seen to take."""
        self.asked: dict[str, str] = {}
        """By question id, the namespace where it was first asked."""
        self._tips: dict[str, Level | None] = {}
        self._line: Line | None = None

    @property
    def line(self) -> Line:
        if self._line is None:
            self._line = self.journal.history.line()
        return self._line

    def tip(self, ns: str) -> Level | None:
        """Where a namespace stands on the current line."""
        if ns not in self._tips:
            row = self.history.latest(ns, self.line)
            self._tips[ns] = self.load(row) if row else None
        return self._tips[ns]

    def level(self, ns: str, alias: str) -> Level | None:
        tip = self.tip(ns)
        if tip is not None and tip.row.alias == alias:
            return tip
        row = reading.find(self.history, ns, alias, self.line)
        return self.load(row) if row else None

    def load(self, row: Checkpoint) -> Level:
        history = self.history
        schedule, private = schedule_of(history, row)
        line = self.line if self.line.holds(row) else history.line(row.branch)
        tasks = {task.id: task for task in history.step_rows(row, line)}
        return Level(row, schedule, history.refs(row), history.stored(row.state), private, tasks)

    def forget(self, ns: str) -> None:
        """Frees the memory of a subgraph that has ended."""
        self._tips.pop(ns, None)

    def fork(self, at: Checkpoint | Task) -> None:
        self.journal.fork(at, self.origin)
        self.journal.flush()  # The new line is read from the record.
        self.switch(self.journal.thread.branch)

    def switch(self, branch: int) -> None:
        self.journal.thread.branch = branch
        self._tips, self._line, self.used = {}, None, {}

    def value(self, level: Level, key: str) -> Stored | None:
        if key not in level.values and key in level.refs:
            level.values[key] = self.journal.history.stored(level.refs[key])
        return level.values.get(key)

    @property
    def history(self) -> History:
        """Reads all that has been added, even in the transaction that is still open."""
        if self.journal.checkpoints or self.journal.tasks:
            self.journal.flush()
        return self.journal.history

    def put(self, data: Ref, near: Stored | None = None) -> Ref:
        """Stores a value that an arrival holds whole."""
        return self.journal.put(data, near).ref if isinstance(data, bytes) else data

    def checkpoint(self, snapshot: Snapshot) -> Level:
        """Stores a checkpoint, on a new branch if its parent is not where its namespace stands."""
        schedule = snapshot.schedule
        parent = self.level(snapshot.ns, schedule.parent) if schedule.parent else None
        if parent and parent is not self.tip(snapshot.ns) and not self._is_new_call(snapshot):
            self.fork(parent.row)
            parent = self.tip(snapshot.ns)
        source: Any = schedule.metadata.get("source")
        source = source if source in ("input", "update", "fork") else "loop"
        state = self._whole_state(snapshot, parent)
        ran = _ran(parent, source) if parent else []
        routes = planning.carried(parent.row, due=source in ("update", "fork")) if parent else []
        if source == "update" and any(_routes(task) for task in ran):
            routes = [route for route in routes if not route[1]]
        routes += [route for task in ran for route in _routes(task)]
        if source == "update" and parent is not None and not ran:
            changed = {k: v for k, v in state.items() if self._data(parent, k) != v}
            ran = [self.edit_row(parent, changed)] if changed else []
        row = self.new_row(snapshot.ns, parent, source, snapshot.alias, schedule.step)
        row.ran, row.created = [task.n for task in ran], snapshot.created
        self._place(row, snapshot)
        schedule = self.with_refs(schedule, [task for task in ran if schedule.sends])
        planning.plan(row, schedule, snapshot.wiring, routes, state)
        return self.add(row, schedule, state, parent)

    def _is_new_call(self, snapshot: Snapshot) -> bool:
        """A subgraph that remembers may start from another branch, but belongs to its caller's."""
        outer = snapshot.outer
        tip = outer and snapshot.schedule.metadata.get("source") == "input" and self.tip(outer[0])
        return bool(outer and tip and tip.row.alias == outer[1])

    def new_row(
        self, ns: str, parent: Level | None, source: Source, alias: str, step: int
    ) -> Checkpoint:
        run = self.journal.run.n if self.journal.run else 0
        row = Checkpoint(0, 0, ns, None, 0, step, source, run, time.time(), b"", [], alias=alias)
        if parent is not None:
            row.parent = parent.row.n
            row.step += parent.row.step - parent.schedule.step  # Our edits count as steps too.
            row.outer, row.outer_task = parent.row.outer, parent.row.outer_task
        return row

    def add(
        self, row: Checkpoint, schedule: Schedule, state: dict[str, bytes], parent: Level | None
    ) -> Level:
        journal = self.journal
        stored = {
            key: journal.put(data, self.value(parent, key) if parent else None)
            for key, data in state.items()
        }
        refs = {key: value.ref for key, value in stored.items()}
        packed = journal.put_state(refs, parent.state if parent else None)
        data = schedule.pack()
        private = Stored(data, data)
        if len(data) > _SMALL_SCHEDULE:
            private = journal.put(data, parent.private if parent else None)
        row.state, row.private = packed.ref, msgspec.msgpack.encode(private.ref)
        journal.add(row)
        level = self._tips[row.ns] = Level(row, schedule, refs, packed, private, values=stored)
        if parent is not None and row.opened == parent.row.opened:
            level.tasks = parent.tasks
        return level

    def edit_row(self, level: Level, changed: dict[str, bytes]) -> Task:
        writes = [
            Write(key, self.put(data, self.value(level, key)), overwrite=True)
            for key, data in changed.items()
        ]
        n, now = self.journal.number(), time.time()
        row = Task(n, 0, level.row.opened, f"{EDIT}:{n}", EDIT, "done", now, now, writes)
        return self.journal.add(row)

    def _data(self, level: Level | None, key: str) -> bytes | None:
        stored = level and self.value(level, key)
        return stored.data if stored else None

    def _whole_state(self, snapshot: Snapshot, parent: Level | None) -> dict[str, bytes]:
        """Adds the keys that LangGraph saves in pieces, or not at all."""
        wiring, state = snapshot.wiring, dict(snapshot.state)
        for key, (kept, tail) in snapshot.appended.items():
            before = codec.decode_inert(self._data(parent, key) or b"\x90")
            state[key] = codec.encode(before[:kept] + codec.decode_inert(tail))
        for key, channel in wiring.replayed.items():
            if key not in state and key in snapshot.schedule.head["channel_versions"] and parent:
                state[key] = self._replay(key, channel, parent)
        state = wiring.defaults | state
        return {key: state[key] for key in wiring.channels if key in state} | state

    def _replay(self, key: str, channel: Any, level: Level) -> bytes:
        """A DeltaChannel's value, from the last checkpoint that has it and the writes since."""
        history = self.history
        writes: list[tuple[str, str, Any]] = []
        while True:
            ledgers = reading.ledgers_of(level.tasks.values())
            entries = [e for ledger in ledgers for e in ledger.entries if e.channel == key]
            writes[:0] = [("", key, reading.written(history, entry)) for entry in entries]
            before = self._data(level, key)
            if before is not None or level.row.parent is None:
                break
            earlier = self.load(history.checkpoint(level.row.parent))
            if earlier.row.opened == level.row.opened:
                earlier.tasks = {}
            level = earlier
        if before is not None and not writes:
            return before
        rebuilt = channel.from_checkpoint(before and values.decode(before))
        rebuilt.replay_writes(writes)
        return values.encode(rebuilt.get(), f"key {key!r}")

    def _place(self, row: Checkpoint, snapshot: Snapshot) -> None:
        """Ties a subgraph's checkpoint to the task that runs it."""
        outer = snapshot.outer and self.level(*snapshot.outer)
        if not outer:
            return
        parts, around = (
            [part for part in ns.split("|") if part and not part.isdigit()]
            for ns in (row.ns, outer.row.ns)
        )
        node, _, task = next(iter(parts[len(around) :] or parts[-1:]), "").partition(":")
        node = node.removeprefix(HANDLER)
        named = [due for due in outer.row.due if due.node == node] or outer.row.due
        row.outer = outer.row.n
        row.outer_task = task if task in outer.by_id or not named else named[0].id

    def with_refs(self, schedule: Schedule, senders: list[Task]) -> Schedule:
        """Stores a schedule's values. A Send shares its argument with the write that made it."""
        if schedule.input is not None:
            schedule = schedule._replace(input=self.put(schedule.input))
        if not schedule.sends:
            return schedule
        history = self.history
        known = {
            history.stored(entry.value).data: entry.value
            for ledger in reading.ledgers_of(senders)
            for entry in ledger.entries
            if entry.sent
        }
        sends = [
            s and Sent(s.node, known.get(s.payload) or self.put(s.payload), s.timeout)  # type: ignore[arg-type]
            for s in schedule.sends
        ]
        return schedule._replace(sends=sends)


def _routes(task: Task) -> list[Route]:
    ledger = ledger_of(task)
    return ledger.routes if ledger else []


def _ran(parent: Level, source: str) -> list[Task]:
    """The rows whose writes LangGraph applied, in its order."""
    if source not in ("loop", "update"):
        return []
    found = []
    for task in parent.tasks.values():
        if (ledger := ledger_of(task)) is None:
            continue
        is_call = task.id not in parent.by_id and ledger.path.count("~") > 1
        has_ended = task.status == "done" or ledger.is_handled
        if has_ended and (not is_call or parent.schedule.functional):
            # A task's calls end before it does.
            found.append((not (is_call and PUSH in ledger.path), ledger.path, task.n, task))
    return [task for *_, task in sorted(found)]
