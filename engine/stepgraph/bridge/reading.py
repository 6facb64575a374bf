"""A thread's rows as LangGraph's checkpoints and pending writes."""

from collections.abc import Iterable
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
lazy from langgraph.types import Overwrite

from stepgraph.bridge import planning, values
from stepgraph.bridge.internals import PULL, TASKS
from stepgraph.bridge.private import RESULT_KEYS, Entry, Ledger, ledger_of, schedule_of
from stepgraph.errors import CodecError
from stepgraph.record import codec
from stepgraph.record.history import History
from stepgraph.record.models import EDIT, LAST_ROW, START, Checkpoint, Line, Ref, Task

_CHANNELS = {key: channel for channel, key in RESULT_KEYS.items()}


def find(history: History, ns: str, alias: str, line: Line) -> Checkpoint | None:
    """An edit shares its id with what it edits: the last on the line counts, or else the last."""
    rows = [row for row in history.aliased(alias) if row.ns == ns]
    return next(reversed([row for row in rows if line.holds(row)] or rows), None)


def config_of(thread: str, ns: str, alias: str | None) -> Any:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": ns, "checkpoint_id": alias}}


def checkpoint_tuple(history: History, row: Checkpoint, line: Line) -> CheckpointTuple:
    return from_rows(history, row, history.step_rows(row, line))


def across_branches(history: History, row: Checkpoint) -> CheckpointTuple:
    """With the writes of every branch. A task's first result is the one that counts."""
    branches = [0, *(branch.n for branch in history.branches())]
    tasks: dict[str, Task] = {}
    for task in history.step_rows(row, Line(dict.fromkeys(branches, LAST_ROW))):
        known = tasks.get(task.id, task)
        if known.branch == task.branch or known.status != "done" or task.node == EDIT:
            tasks[task.id] = task
    return from_rows(history, row, tasks.values())


def from_rows(history: History, row: Checkpoint, tasks: Iterable[Task]) -> CheckpointTuple:
    schedule, _ = schedule_of(history, row)
    channels = dict(schedule.signals)
    for key, ref in history.refs(row).items():
        channel = _CHANNELS.get(key, key) if schedule.functional else key
        channels[channel] = read(history, ref, f"key {key!r}")
    if schedule.input is not None:
        channels[START] = read(history, schedule.input, "the input")
    if schedule.sends is not None:
        channels[TASKS] = [
            s and values.send(s.node, read(history, s.payload, "a Send"), s.timeout)
            for s in schedule.sends
        ]
    ledgers = ledgers_of(_first_results(tasks))
    if row.opened != row.n:  # An edit may have taken tasks away.
        kept = planning.paths(row, schedule)
        ledgers = [x for x in ledgers if x.path in kept or not _is_scheduled(x.path)]
    writes = [(x.id, e.channel, written(history, e)) for x in ledgers for e in x.entries]
    checkpoint: Any = {**schedule.head, "channel_values": channels}
    metadata: Any = schedule.metadata
    thread = history.thread.id
    parent = config_of(thread, row.ns, schedule.parent) if schedule.parent else None
    return CheckpointTuple(
        config_of(thread, row.ns, row.alias), checkpoint, metadata, parent, writes
    )


def _first_results(rows: Iterable[Task]) -> list[Task]:
    """`update_state` writes under the id of a node that is due, and so competes with its result."""
    writers: dict[str, str] = {}
    return [
        row
        for row in rows
        if row.status != "done"
        or (ledger := ledger_of(row)) is None
        or writers.setdefault(ledger.id, row.id) == row.id
    ]


def ledgers_of(rows: Iterable[Task]) -> list[Ledger]:
    """Each task's last, in the order in which LangGraph applies writes."""
    last = {row.id: row for row in rows}
    return sorted(filter(None, map(ledger_of, last.values())), key=lambda x: (x.path, x.id))


def written(history: History, entry: Entry) -> Any:
    value = read(history, entry.value, f"a write to {entry.channel!r}")
    if entry.sent:
        return values.send(entry.sent, value, codec.decode(entry.timeout or b"\xc0"))
    if entry.overwrite:
        return Overwrite(value)
    return value


def read(history: History, ref: Ref, what: str) -> Any:
    try:
        return values.decode(history.stored(ref).data)
    except CodecError as error:
        raise CodecError(f"Cannot read {what} of thread {history.thread.id!r}: {error}.") from None


def _is_scheduled(path: str) -> bool:
    """Whether a path is a due task's, and not that of a call or handler that a task led to."""
    return path.count("~") == 1 and path.count(", ") == (1 if PULL in path else 2)
