"""What a branch cost: time, tokens and the size of the state, by step and by node."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass

from stepgraph.record.models import Task
from stepgraph.record.series import Series
from stepgraph_studio.analysis.columns import states_of
from stepgraph_studio.analysis.picture import node_key
from stepgraph_studio.analysis.trail import Trail


@dataclass(slots=True)
class Spent:
    tasks: int = 0
    seconds: float = 0.0
    model_calls: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    grown: int = 0
    """Bytes that the keys it wrote have gained."""

    def add(self, task: Task) -> None:
        self.tasks += 1
        self.seconds += task.ended - task.started
        for call in task.calls:
            self.model_calls += call.kind == "model"
            self.tool_calls += call.kind == "tool"
            self.input_tokens += call.input_tokens or 0
            self.output_tokens += call.output_tokens or 0


@dataclass(slots=True, frozen=True)
class Usage:
    """One node's model calls in one step."""

    position: int
    node: str
    input_tokens: int
    output_tokens: int


class Cost:
    def __init__(self, trail: Trail) -> None:
        self.total = Spent()
        self.by_node: dict[str, Spent] = defaultdict(Spent)
        self.usage: list[Usage] = []
        self.prompts: dict[str, list[int]] = defaultdict(list)
        """By node, the input tokens of each of its model calls."""
        self.sizes: list[int] = []
        """The encoded state after each step, in bytes."""
        states = states_of(trail.timeline, trail.steps)
        series = Series(trail.timeline.history, (r for state in states for r in state.values()))
        last: dict[str, dict[str, int]] = {}
        for position, (step, state) in enumerate(zip(trail.steps, states, strict=True)):
            before = last.get(step.checkpoint.ns, {})
            sizes = last[step.checkpoint.ns] = {key: series.size(r) for key, r in state.items()}
            self.sizes.append(sum(sizes.values()))
            if step.kind == "input":
                continue
            writers = Counter(w.key for task in step.ran for w in task.writes)
            for task in step.ran:
                spent = self._count(position, node_key(*step.scope, task.node), task)
                for write in task.writes:
                    gain = sizes.get(write.key, 0) - before.get(write.key, 0)
                    spent.grown += gain // writers[write.key]
            # Calls are paid for even if the task then failed, or paused and started over.
            for task in trail.unfinished(step):
                if task.calls:
                    self._count(position, node_key(*step.scope, task.node), task)
        self.total.seconds = sum(step.seconds for step in trail.steps if not step.scope)

    def _count(self, position: int, node: str, task: Task) -> Spent:
        spent = self.by_node[node]
        spent.add(task)
        if task.calls:
            own = Spent()
            own.add(task)
            self.total.add(task)
            if own.input_tokens or own.output_tokens:
                self.usage.append(Usage(position, node, own.input_tokens, own.output_tokens))
            self.prompts[node] += [call.input_tokens for call in task.calls if call.input_tokens]
        return spent

    def growing(self) -> dict[str, list[int]]:
        """The nodes whose prompt has been longer at every call, three times or more."""
        return {
            node: sizes
            for node, sizes in self.prompts.items()
            if len(sizes) > 3 and all(a < b for a, b in itertools.pairwise(sizes))
        }
