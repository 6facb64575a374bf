"""Whether a thread from another's file holds together, so that every page can read it."""

from collections.abc import Sequence
from typing import Any

import msgspec

from stepgraph.errors import RecordError
from stepgraph.record import codec
from stepgraph.record.history import History
from stepgraph.record.models import LAST_ROW, Checkpoint, Ref, Run, Task, Thread
from stepgraph_studio.exchange.rows import Rows
from stepgraph_studio.exchange.stored import added_items, refs_in

_COLUMNS: dict[str, Any] = {
    "sg_checkpoints": list[tuple[int, int, str, str | None, bytes]],
    "sg_tasks": list[tuple[int, int, bytes]],
    "sg_values": list[tuple[int, int | None, int, bytes]],
    "sg_runs": list[tuple[int, bytes]],
    "sg_branches": list[tuple[int, bytes]],
    "sg_notes": list[tuple[int, str, float]],
}
_LATEST = 2**35
"""In seconds: about the year 3000, where some systems' calendars end."""


def verify(history: History, rows: Rows) -> None:
    """Reads every row and value once, and follows every reference between them."""
    thread = msgspec.convert(msgspec.structs.asdict(rows.thread), Thread)
    for table, columns in _COLUMNS.items():  # SQLite lets any column hold any type.
        msgspec.convert(rows.tables[table], columns, builtin_types=(bytes,))
    if not all(0 <= moment < _LATEST for moment in (thread.created, thread.updated)):
        raise RecordError("its dates are impossible")
    if not 0 <= thread.last <= LAST_ROW or any(
        table and table[-1][0] > thread.last for table in rows.tables.values()
    ):
        raise RecordError("it has rows beyond its last")
    checkpoints, tasks, runs = history.checkpoints(), history.task_rows(), history.runs()
    _verify_links(history, rows, checkpoints, tasks, runs)
    _verify_values(history, checkpoints, [*checkpoints, *tasks, *runs])


def _verify_links(
    history: History, rows: Rows, checkpoints: list[Checkpoint], tasks: list[Task], runs: list[Run]
) -> None:
    branches = history.branches()
    indexed: dict[str, list[tuple[object, ...]]] = {
        "sg_checkpoints": [(c.n, c.branch, c.ns, c.alias) for c in checkpoints],
        "sg_tasks": [(task.n, task.opened) for task in tasks],
        "sg_runs": [(run.n,) for run in runs],
        "sg_branches": [(branch.n,) for branch in branches],
    }
    for table, columns in indexed.items():
        if [row[:-1] for row in rows.tables[table]] != columns:
            raise RecordError(f"a row of {table} is filed in the wrong place")
    on_branches: list[Checkpoint | Task | Thread] = [*checkpoints, *tasks, rows.thread]
    wanted: list[tuple[set[Any], list[Any]]] = [
        ({n for c in checkpoints for n in (c.parent, c.outer, c.opened)}, checkpoints),
        ({task.opened for task in tasks}, checkpoints),
        ({n for c in checkpoints for n in c.ran}, tasks),
        ({c.run for c in checkpoints}, runs),
        ({row.branch for row in on_branches} | {b.parent for b in branches}, branches),
    ]
    for numbers, found in wanted:
        if missing := set(filter(None, numbers)) - {row.n for row in found}:
            raise RecordError(f"row {min(missing)} is missing")
    if any(max(c.parent or 0, c.outer or 0) >= c.n for c in checkpoints) or any(
        branch.parent >= branch.n for branch in branches
    ):
        raise RecordError("its steps go round in a circle")


def _verify_values(
    history: History, checkpoints: list[Checkpoint], every: Sequence[Checkpoint | Task | Run]
) -> None:
    named: list[tuple[str, Ref]] = [item for c in checkpoints for item in history.refs(c).items()]
    named += [("", ref) for row in every for ref in refs_in(row)]
    last: dict[str, bytes] = {}
    for key, ref in dict.fromkeys(named):
        if not (data := history.stored(ref).data):
            raise RecordError("a value is empty")
        codec.decode_inert(added_items(last.get(key, b""), data) or data)
        last[key] = data
