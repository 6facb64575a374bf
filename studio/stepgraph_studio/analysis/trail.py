"""The way that one branch took through the graph: visits and edges, up to any step."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

from stepgraph.record.models import END, Due, Task, Why, node_path
from stepgraph_studio.analysis.picture import Hop, node_key
from stepgraph_studio.analysis.timeline import Step, Timeline, number_of


class Trail:
    """A step's position is its index in `steps`."""

    def __init__(self, timeline: Timeline, branch: int) -> None:
        self.timeline, self.branch = timeline, branch
        self.line = timeline.history.line(branch)
        self.steps: list[Step] = []
        self.visited: dict[str, list[int]] = defaultdict(list)
        """By node key, the position of each of its tasks."""
        self.hops: dict[Hop, int] = {}
        """Each edge taken, with the position at which it first was."""
        self.catch_up()

    def catch_up(self) -> int:
        """Takes in the timeline's new steps, and returns how many stay as they were."""
        steps, kept = self.timeline.steps(self.branch), len(self.steps)
        if steps[kept - 1 : kept] != self.steps[-1:]:
            kept, self.visited, self.hops = 0, defaultdict(list), {}
        self.steps = steps
        for position, step in enumerate(steps[kept:], kept):
            for task in step.ran:
                self.visited[node_key(*step.scope, task.node)].append(position)
            if step.checkpoint.ended:
                self.visited[node_key(*step.scope, END)].append(position)
            for hop in self._hops_into(step):
                self.hops.setdefault(hop, position)
        return kept

    def _hops_into(self, step: Step) -> Iterator[Hop]:
        """Edges count once their target has run, since an edit may still turn the run aside."""
        checkpoint, ran = step.checkpoint, {task.id for task in step.ran}
        if step.parent:
            yield from hops_to(step.scope, (due for due in step.parent.due if due.id in ran))
        yield from (_hop(step.scope, why, END) for why in checkpoint.ended)
        if step.kind == "input" and (outer := self.timeline.checkpoints.get(checkpoint.outer or 0)):
            entered = (due for due in outer.due if due.id == checkpoint.outer_task)
            yield from hops_to(node_path(outer.ns), entered)

    def position(self, checkpoint: int) -> int:
        """That of a checkpoint's step, or of the first one after it."""
        return min(bisect_left(self.steps, checkpoint, key=number_of), len(self.steps) - 1)

    def visits(self, position: int) -> dict[str, int]:
        counts = ((key, bisect_right(at, position)) for key, at in self.visited.items())
        return {key: count for key, count in counts if count}

    def last_visit(self, key: str, position: int) -> int | None:
        """The last position, up to this one, at which a node ran."""
        visits = self.visited.get(key, [])
        return visits[count - 1] if (count := bisect_right(visits, position)) else None

    def taken(self, position: int) -> list[Hop]:
        return [hop for hop, first in self.hops.items() if first <= position]

    def failures(self, step: Step) -> list[Task]:
        """The times that a step's tasks failed before it was completed."""
        return [task for task in self.unfinished(step) if task.status == "failed"]

    def unfinished(self, step: Step) -> list[Task]:
        """The times that they failed or paused."""
        rows = self.timeline.task_rows(step.parent) if step.parent and step.ran else []
        return [t for t in rows if t.status in ("failed", "paused") and self.line.holds(t)]


def hops_to(scope: tuple[str, ...], due: Iterable[Due]) -> Iterator[Hop]:
    """The edges by which tasks were scheduled."""
    return (_hop(scope, why, task.node) for task in due for why in task.why if why.source)


def _hop(scope: tuple[str, ...], why: Why, target: str) -> Hop:
    return Hop(scope, why.source, target, why.kind, why.label)
