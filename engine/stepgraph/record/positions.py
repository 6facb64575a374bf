"""Finding where in a thread a call acts: at an open tip, or on a new branch."""

from collections.abc import Collection

from stepgraph.record.history import History, Moment
from stepgraph.record.models import EDIT, LAST_ROW, Checkpoint, Task


def open_tip(history: History, checkpoint: Checkpoint) -> Moment | None:
    """The moment in which a checkpoint's step is still open, on the current branch or its own."""
    for branch in dict.fromkeys((history.thread.branch, checkpoint.branch)):
        moment = history.moment(history.line(branch))
        level = moment.levels.get(checkpoint.ns)
        if level is not None and level.n == checkpoint.n:
            return moment
    return None


def own_rows(checkpoint: Checkpoint, rows: list[Task]) -> list[Task]:
    """Of a step's rows, those from before the checkpoint was superseded by an edit."""
    edits = (row.n for row in rows if row.n > checkpoint.n and row.node == EDIT)
    end = next(edits, LAST_ROW)
    return [row for row in rows if row.n < end]


def pause_row(
    history: History, checkpoint: Checkpoint, ids: Collection[str]
) -> Checkpoint | Task | None:
    """The last row of the pause in which a checkpoint's questions were open.

    That is the last such pause, or the last in which one of the questions `ids` was open.
    """
    rows = history.step_rows(checkpoint, history.line(checkpoint.branch))
    for row in reversed(own_rows(checkpoint, rows)):
        waiting = {question.id for question in row.questions if question.answer is None}
        if row.status == "paused" and waiting and (not ids or not waiting.isdisjoint(ids)):
            # An edit's checkpoint comes after the rows of the pause that it was made in.
            start = row if row.n > checkpoint.n else checkpoint
            next_run = next((run.n for run in history.runs(after=start.n)), LAST_ROW)
            later = history.task_rows(start.n, next_run)
            return next((task for task in reversed(later) if task.branch == start.branch), start)
    return None
