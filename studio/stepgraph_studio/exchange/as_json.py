"""A thread as JSON, for scripts. It holds each step's changes, so it grows with what changed."""

import contextlib
from typing import Any

import msgspec

from stepgraph.record.history import History
from stepgraph.record.models import Checkpoint, Ref, Run, Task, Write, node_path
from stepgraph.record.notes import read_notes
from stepgraph.record.store import Record
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.plain_changes import PlainChanges
from stepgraph_studio.exchange.copies import NOTHING, Omit, copy_of

FORMAT = 1
_fields = msgspec.structs.asdict


def as_json(record: Record, thread: str, omit: Omit = NOTHING) -> bytes:
    with contextlib.closing(copy_of(record, thread, omit)) as copy:
        return plain.to_text(_Writer(copy, copy.history(thread)).document()).encode() + b"\n"


class _Writer:
    def __init__(self, record: Record, history: History) -> None:
        self._record, self._history = record, history
        self._checkpoints = {row.n: row for row in history.checkpoints()}
        self._tasks = {task.n: task for task in history.task_rows()}
        self._changes = PlainChanges(history, self._checkpoints.values())
        self._notes = read_notes(record, history.thread.id)

    def document(self) -> dict[str, Any]:
        history, thread = self._history, self._history.thread
        tip, runs = history.latest("", history.line()), history.runs()
        digests = dict.fromkeys(run.shape for run in runs if run.shape)
        return {
            "format": FORMAT,
            "thread": thread.id,
            "title": thread.title,
            "graph": thread.graph,
            "runtime": thread.runtime.split()[0],
            "status": thread.status,
            "checkpoint": self._id(tip.n if tip else None),
            "values": history.values(tip, inert=True) if tip else {},
            "checkpoints": [self._checkpoint(row) for row in self._checkpoints.values()],
            "tasks": [self._task(task) for task in self._tasks.values()],
            "runs": [self._run(run) for run in runs],
            "shapes": {d: msgspec.to_builtins(self._record.shape(d)) for d in digests},
        }

    def _checkpoint(self, row: Checkpoint) -> dict[str, Any]:
        return {
            "checkpoint": self._id(row.n),
            "parent": self._id(row.parent),
            "branch": row.branch,
            "subgraph": node_path(row.ns),
            "outer": self._id(row.outer),
            "step": row.step,
            "source": row.source,
            "created": row.created,
            "nodes": [self._tasks[n].node for n in row.ran],
            "next": [due.node for due in row.due],
            "due": [
                {"task": due.id, "node": due.node, "why": [_fields(why) for why in due.why]}
                | self._optional(sent=due.payload)
                for due in row.due
            ],
            "changes": self._changes.by_key(row),
            "note": self._notes.get(row.n),
        }

    def _task(self, task: Task) -> dict[str, Any]:
        return {
            "task": task.id,
            "node": task.node,
            "after": self._id(task.opened),
            "branch": task.branch,
            "status": task.status,
            "started": task.started,
            "ended": task.ended,
            "attempts": task.attempts,
            "writes": self._writes(task.writes),
            "in_place": self._writes(task.in_place),
            "questions": [
                {"id": q.id} | self._optional(value=q.value, schema=q.schema, answer=q.answer)
                for q in task.questions
            ],
            "calls": [
                _fields(call) | self._optional(request=call.request, reply=call.reply)
                for call in task.calls
            ],
            "output": [_fields(output) for output in task.output],
            "error": task.error and _fields(task.error),
        }

    def _run(self, run: Run) -> dict[str, Any]:
        entry = _fields(run) | self._optional(config=run.config, context=run.context)
        del entry["n"]
        return entry | {"input": self._writes(run.input), "error": run.error and _fields(run.error)}

    def _writes(self, writes: list[Write]) -> list[dict[str, Any]]:
        return [_fields(write) | self._optional(value=write.value) for write in writes]

    def _optional(self, **refs: Ref | None) -> dict[str, Any]:
        return {name: self._history.inert(ref) for name, ref in refs.items() if ref is not None}

    def _id(self, n: int | None) -> str | None:
        return self._history.thread.checkpoint_id(n) if n else None
