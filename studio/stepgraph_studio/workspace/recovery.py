"""Closing, in the record, a run whose worker has gone."""

import time

from msgspec.structs import replace

from stepgraph.record.journal import Journal
from stepgraph.record.models import Failure, Task
from stepgraph.record.store import Record
from stepgraph_studio.workspace.runs import Active, storable

_STOPPED = Failure("Stopped", "The node was stopped before it finished.")
_RELEASE_SECONDS = 2.0
"""A server frees a dead process's claim a moment after its death."""


def close_run(record: Record, active: Active, cause: Failure) -> str:
    """Stores the running tasks as failed. If the run had not begun, returns the cause instead."""
    id, stopped = active.order.place.thread, active.halt is not None
    deadline = time.monotonic() + _RELEASE_SECONDS
    while record.is_busy(id) and time.monotonic() < deadline:
        time.sleep(0.01)
    with record.claim(id):
        thread = record.thread(id)
        journal = thread and record.journal(id, thread.runtime)
        runs = journal.history.runs() if journal else []
        if not journal or not runs or runs[-1].started < active.since:
            return "" if stopped else cause.message
        journal.run = runs[-1]
        if journal.run.ended is None:
            if journal.thread.status == "paused":  # It was held, so nothing was lost.
                journal.end("paused", journal.thread.reason)
            elif stopped:
                _fail_tasks(journal, active, _STOPPED)
                journal.end("paused", "stopped")
            else:
                names = ", ".join(sorted({repr(task.node) for task in active.tasks.values()}))
                during = f" It was running {names}." if names else ""
                cause = Failure(cause.type, cause.message + during)
                _fail_tasks(journal, active, cause)
                journal.end("failed", error=cause)
            journal.flush()
    return ""


def _fail_tasks(journal: Journal, active: Active, cause: Failure) -> None:
    moment = journal.history.moment()
    for checkpoint in moment.levels.values():
        for due in moment.unfinished(checkpoint):
            if (running := active.tasks.get(due.id)) is not None:
                blank = Task(0, 0, checkpoint.opened, due.id, due.node, "failed", 0, 0)
                # An earlier row holds the answers that the task has had, which it must keep.
                row = replace(moment.tasks.get(due.id, blank), n=0, status="failed", error=cause)
                row.started, row.ended = running.started, time.time()
                row.output = list(storable(running).output)
                journal.add(row)
