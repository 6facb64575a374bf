"""Following a replay step by step, and giving each task its recorded part."""

import copy
import threading
from collections import deque
from collections.abc import Iterator, Sequence

from stepgraph.record.history import History
from stepgraph.record.models import Checkpoint, Due, node_path
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Gate, Halted, Watcher
from stepgraph.testing.steps import ANY, Edit, Node, Step, Subgraph

THREAD = "replay"


class Script(Watcher):
    """Halts the run before an edit, at the end of the steps, and where it strays from them."""

    def __init__(self, record: Record, steps: Sequence[Step]) -> None:
        self._record, self._lock = record, threading.Lock()
        self.left: dict[str, deque[Step]] = {"": deque(copy.deepcopy(step) for step in steps)}
        """The steps still to come: the root graph's, and by task id those of each subgraph."""
        self.parts: dict[str, Node | Subgraph] = {}
        self._order: dict[str, list[Due]] = {"": []}
        self.edits: dict[int, deque[Step]] = {}
        """By checkpoint, the steps of each subgraph that waits for an edit."""
        self.strayed = ""

    def gate(self, gate: Gate) -> None:
        with self._lock:
            history = self._record.history(THREAD)
            checkpoint = history.checkpoint(gate.checkpoint)
            steps = self.left.get(checkpoint.outer_task)
            new = [due for due in checkpoint.due if due.id not in self.parts]
            if steps is None or not new:  # A real node calls this graph, or the step has begun.
                return
            if not (steps and isinstance(steps[0], Node | Subgraph)):
                if checkpoint.ns and steps and isinstance(steps[0], Edit):
                    self.edits[checkpoint.n] = steps
                elif checkpoint.ns:
                    self._stray(checkpoint, f"ended, but now goes on to {_names(new)}")
                raise Halted
            self._cast(history, checkpoint, new, steps)

    def _cast(
        self, history: History, checkpoint: Checkpoint, due: list[Due], steps: deque[Step]
    ) -> None:
        parts: list[Node | Subgraph] = []
        while steps and len(parts) < len(due) and isinstance(step := steps[0], Node | Subgraph):
            parts.append(step)
            steps.popleft()
        if sorted(part.name for part in parts) != sorted(task.node for task in due):
            recorded = ", ".join(repr(part.name) for part in parts)
            self._stray(checkpoint, f"went on to {recorded}, but now goes to {_names(due)}")
        parts.sort(key=lambda part: part.name)
        for task, part in zip(sorted(due, key=lambda task: task.node), parts, strict=True):
            sent = None if task.payload is None else history.value(task.payload)
            if part.sent is not ANY and sent != part.sent:
                self._stray(checkpoint, f"sent {part.name!r} {part.sent!r}, but now sends {sent!r}")
            self.parts[task.id] = part
            if isinstance(part, Subgraph):
                self.left[task.id], self._order[task.id] = deque(part.steps), []
        self._order[checkpoint.outer_task] += due

    def _stray(self, checkpoint: Checkpoint, how: str) -> None:
        where = "".join(f" in {name!r}" for name in reversed(node_path(checkpoint.ns)))
        earlier = self._order[checkpoint.outer_task][-1:]
        after = f"After {_names(earlier)}" if earlier else "At the start"
        self.strayed = self.strayed or f"{after}{where}, the recorded run {how}."
        raise Halted

    def path(self, task: str = "", prefix: str = "") -> Iterator[str]:
        """The nodes that the graph chose, with each subgraph's own after it."""
        for due in self._order.get(task, ()):
            yield prefix + due.node
            yield from self.path(due.id, f"{prefix}{due.node}/")


def _names(due: list[Due]) -> str:
    return ", ".join(repr(task.node) for task in due)
