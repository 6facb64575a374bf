"""Where a branch stands at its tip: what is due, and what has become of it so far."""

from dataclasses import dataclass

from stepgraph.record.history import Moment
from stepgraph.record.models import Checkpoint, Due, Question, Task, node_path
from stepgraph_studio.analysis.picture import node_key


@dataclass(slots=True, frozen=True)
class Pending:
    """A task of a step that has not been completed."""

    checkpoint: Checkpoint
    due: Due
    task: Task | None = None

    @property
    def scope(self) -> tuple[str, ...]:
        return node_path(self.checkpoint.ns)

    @property
    def key(self) -> str:
        return node_key(*self.scope, self.due.node)

    @property
    def status(self) -> str:
        """A task's status; `due` if it has not run, and `stopped` if a person cut it short."""
        if self.task is None:
            return "due"
        stopped = self.task.error is not None and self.task.error.type == "Stopped"
        return "stopped" if stopped else self.task.status

    @property
    def questions(self) -> list[Question]:
        """Those still open."""
        asked = self.task.questions if self.task and self.status != "done" else []
        return [question for question in asked if question.answer is None and not question.inner]


def pending(moment: Moment) -> list[Pending]:
    """The innermost tasks only: one whose subgraph is under way is spoken for by those inside."""
    levels = moment.levels.values()
    under_way = {level.outer_task for level in levels if level.due}
    found = [Pending(level, due, moment.tasks.get(due.id)) for level in levels for due in level.due]
    failed_inside = {item.checkpoint.outer_task for item in found if item.status == "failed"}
    return [
        item
        for item in found
        if item.due.id not in under_way
        or (item.status == "failed" and item.due.id not in failed_inside)
    ]
