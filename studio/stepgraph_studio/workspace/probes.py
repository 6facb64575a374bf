"""Questions that only a worker can answer, since they run code or look at running code."""

from collections.abc import Callable, Sequence

from stepgraph.record.store import Record
from stepgraph_studio.workspace import protocol, watches
from stepgraph_studio.workspace.inquiries import Inquiry
from stepgraph_studio.workspace.models import NodePath, Reading, StackFrame, Tried
from stepgraph_studio.workspace.supervisor import Supervisor


class Probes:
    """None of them stores anything. Each returns at once, and is answered in the background."""

    def __init__(
        self,
        record: Record,
        supervisor: Supervisor,
        notify: Callable[[], None],
        place: Callable[[str, int], protocol.Place],
    ) -> None:
        self._record, self._supervisor = record, supervisor
        self._notify, self._place = notify, place

    def watch(
        self, thread: str, expression: str, checkpoints: Sequence[int]
    ) -> Inquiry[list[Reading]]:
        """An expression at each of these checkpoints, given oldest first."""
        watches.parse(expression)
        query = protocol.Evaluate(thread, expression, list(checkpoints))
        return Inquiry(self._supervisor, self._notify, query, list[Reading])

    def try_node(self, thread: str, checkpoint: int, node: str, task: str = "") -> Inquiry[Tried]:
        """Runs a node on a checkpoint's state, with the code as it is now.

        `task` names a task due there, whose Send and answers the node is given too.
        """
        history, place = self._record.history(thread), self._place(thread, checkpoint)
        row = history.checkpoint(checkpoint)
        line = history.line() if history.line().holds(row) else history.line(row.branch)
        last = history.tasks(row, line).get(task)
        answers = [q.answer for q in last.questions if q.answer is not None] if last else []
        query = protocol.Try(place, node, task, answers)
        return Inquiry(self._supervisor, self._notify, query, Tried, place.graph)

    def stacks(self, thread: str, node: NodePath) -> Inquiry[list[list[StackFrame]]]:
        """Where a running node is, once for each distinct place that its tasks are in."""
        query = protocol.Stacks(thread, self._supervisor.runs.graph_of(thread) or "", node)
        return Inquiry(self._supervisor, self._notify, query, list[list[StackFrame]])
