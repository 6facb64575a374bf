"""A thread as steps: each checkpoint with the tasks that made it, on a tree of branches."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

from stepgraph.record.history import History
from stepgraph.record.models import START, Branch, Checkpoint, Due, Run, Task, node_path
from stepgraph.record.shape import Shape

_OVERLAP = 256
"""Rows are numbered before they are stored, so a few may arrive after higher numbers have."""


@dataclass(slots=True, eq=False)
class Step:
    checkpoint: Checkpoint
    parent: Checkpoint | None
    tasks: list[Task]
    scope: tuple[str, ...]
    """The nodes whose subgraphs it lies in, outermost first."""

    @property
    def kind(self) -> Literal["input", "nodes", "edit", "replay"]:
        if self.checkpoint.source == "update":
            return "edit"
        if self.checkpoint.source == "fork":
            return "replay"
        return "nodes" if any(task.node != START for task in self.tasks) else "input"

    @property
    def ran(self) -> list[Task]:
        """The tasks that nodes ran, which leaves out a person's edit."""
        return self.tasks[:-1] if self.kind == "edit" else self.tasks

    @property
    def seconds(self) -> float:
        if not self.tasks:
            return 0.0
        return max(task.ended for task in self.tasks) - min(task.started for task in self.tasks)

    def due(self, task: Task) -> Due | None:
        """How one of its tasks was scheduled."""
        return next((d for d in self.parent.due if d.id == task.id), None) if self.parent else None


class TreeRow(NamedTuple):
    """A line of the tree: a step, or with no step the heading of a branch."""

    branch: int
    depth: int
    position: int
    """How many steps lead to it."""
    step: Step | None


class Timeline:
    """Holds a thread's checkpoints and tasks, but none of its values."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.checkpoints: dict[int, Checkpoint] = {}
        self.branches: dict[int, Branch] = {}
        self.runs: dict[int, Run] = {}
        self._tasks: dict[int, Task] = {}
        self._filed: dict[int, list[Task]] = defaultdict(list)
        self._steps: dict[int, list[Step]] = defaultdict(list)
        self._shapes: dict[str, Shape | None] = {}
        self._seen = 0
        self.refresh()

    def refresh(self) -> bool:
        """Reads what has been added, and says whether there was anything."""
        after = max(0, self._seen - _OVERLAP)
        # Checkpoints first: whatever they refer to is then sure to be there.
        found = [c for c in self.history.checkpoints(after) if c.n not in self.checkpoints]
        tasks = [task for task in self.history.task_rows(after) if task.n not in self._tasks]
        self.branches = {branch.n: branch for branch in self.history.branches()}
        self.runs |= {run.n: run for run in self.history.runs(max(self.runs, default=1) - 1)}
        for task in tasks:
            self._tasks[task.n] = task
            self._filed[task.opened].append(task)
        for checkpoint in found:
            self._add(checkpoint)
        self._seen = max([self._seen, *(c.n for c in found), *(task.n for task in tasks)])
        return bool(found or tasks)

    def _add(self, checkpoint: Checkpoint) -> None:
        self.checkpoints[checkpoint.n] = checkpoint
        if checkpoint.source == "input" and all(due.node == START for due in checkpoint.due):
            return  # It holds the state before the input; the next one shows the input.
        tasks = [self._tasks.get(n) or self.history.task(n) for n in checkpoint.ran]
        parent = self.checkpoints.get(checkpoint.parent or 0)
        steps = self._steps[checkpoint.branch]
        at = bisect_right(steps, checkpoint.n, key=number_of)
        steps.insert(at, Step(checkpoint, parent, tasks, node_path(checkpoint.ns)))

    def steps(self, branch: int) -> list[Step]:
        """All that lead to a branch's tip, oldest first, those inside subgraphs included."""
        steps: list[Step] = []
        for number, upto in reversed(self.history.line(branch).upto.items()):
            own = self._steps[number]
            steps += own[: bisect_right(own, upto, key=number_of)]
        return steps

    def task_rows(self, checkpoint: Checkpoint) -> list[Task]:
        """Every row, on any branch, of the tasks that a checkpoint schedules."""
        return self._filed.get(checkpoint.opened, [])

    def shape(self, checkpoint: Checkpoint) -> Shape | None:
        """The graph as it was in the run that made a checkpoint."""
        if (run := self.runs.get(checkpoint.run)) is None:
            return None
        if run.shape not in self._shapes:
            self._shapes[run.shape] = self.history.shape(run)
        return self._shapes[run.shape]

    def branch_name(self, branch: int) -> str:
        return f"branch {list(self.branches).index(branch) + 2}" if branch else "main"

    def branch_cause(self, branch: int) -> str:
        """`edit`, `replay`, `input` or `answer`: what set the branch apart."""
        first = self._steps[branch][:1]
        return first[0].kind if first and first[0].kind != "nodes" else "answer"

    def tree(self) -> list[TreeRow]:
        """Each branch's steps follow the step that it left, one level deeper."""
        forks: dict[int, list[Branch]] = defaultdict(list)
        for branch in self.branches.values():
            forks[branch.parent].append(branch)

        def rows_of(branch: int, depth: int, start: int) -> list[TreeRow]:
            own = self._steps[branch]
            rows = [TreeRow(branch, depth, start + i, step) for i, step in enumerate(own)]
            for fork in sorted(forks[branch], key=lambda fork: (fork.at, fork.n), reverse=True):
                shared = bisect_right(own, fork.at, key=number_of)
                heading = TreeRow(fork.n, depth + 1, start + shared, None)
                rows[shared:shared] = [heading, *rows_of(fork.n, depth + 1, start + shared)]
            return rows

        return rows_of(0, 0, 0)


def number_of(step: Step) -> int:
    return step.checkpoint.n
