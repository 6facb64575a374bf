"""Two branches or threads side by side: where they first part, and what made them.

Steps are paired by the nodes that ran. Where one side went round a loop more often, the shortest
detour after which both go on alike is left unpaired, so that what follows the loop lines up.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from stepgraph.record.models import Ref, Task
from stepgraph.record.series import Series
from stepgraph_studio.analysis import versions
from stepgraph_studio.analysis.columns import states_of
from stepgraph_studio.analysis.timeline import Step
from stepgraph_studio.analysis.trail import Trail

type Cause = Literal["input", "edit", "answer", "code", "settings", "output", "route", "length"]
_AGREEING = 3
"""Steps that must be alike for two sides to count as having met again."""
_MESSAGE_ID = re.compile(
    rb"\xa2id\xd9.(?:lc_run--)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.S
)


@dataclass(slots=True, frozen=True)
class Pair:
    left: int | None
    right: int | None
    """With `left`, positions. One is `None` where only the other side took the step."""
    keys: tuple[str, ...] = ()
    """The state keys that differ after it."""

    @property
    def same(self) -> bool:
        return self.left is not None and self.right is not None and not self.keys


@dataclass(slots=True, frozen=True)
class Divergence:
    row: int
    cause: Cause
    node: str = ""


class Side:
    def __init__(self, trail: Trail) -> None:
        self.trail = trail
        # A replay's first step only repeats the state that it starts from.
        self.positions = [at for at, step in enumerate(trail.steps) if step.kind != "replay"]
        self.states = states_of(trail.timeline, trail.steps)
        refs = (ref for state in self.states for ref in state.values())
        self.series = Series(trail.timeline.history, refs)

    def marks(self) -> list[Hashable]:
        steps = (self.trail.steps[at] for at in self.positions)
        return [(s.kind, s.scope, *sorted(task.node for task in s.ran)) for s in steps]

    def due(self, position: int) -> list[str]:
        return sorted(due.node for due in self.trail.steps[position].checkpoint.due)


class Comparison:
    def __init__(self, left: Trail, right: Trail) -> None:
        self.left, self.right = Side(left), Side(right)
        threads = [side.timeline.history.thread for side in (left, right)]
        self._one_thread = threads[0].salt == threads[1].salt
        self._last: dict[str, tuple[Ref, Ref, bool]] = {}
        self.pairs = [self._pair(i, j) for i, j in align(self.left.marks(), self.right.marks())]
        self.first = self._divergence()

    def _pair(self, i: int | None, j: int | None) -> Pair:
        left = None if i is None else self.left.positions[i]
        right = None if j is None else self.right.positions[j]
        if left is None or right is None:
            return Pair(left, right)
        return Pair(left, right, self.differing(self.left.states[left], self.right.states[right]))

    def differing(self, left: Mapping[str, Ref], right: Mapping[str, Ref]) -> tuple[str, ...]:
        return tuple(k for k in {**left, **right} if not self._equal(k, left.get(k), right.get(k)))

    def _equal(self, key: str, left: Ref | None, right: Ref | None) -> bool:
        if left is None or right is None or (isinstance(left, bytes) and isinstance(right, bytes)):
            return left == right
        if self._one_thread and left == right:
            return True
        ours, theirs = self.left.series, self.right.series
        old_left, old_right, was_equal = self._last.get(key, (b"", b"", False))
        if (old_left, old_right) == (left, right):
            return was_equal
        here, there = ours.appended(old_left, left), theirs.appended(old_right, right)
        if here and there and here.start == there.start:
            equal = was_equal and alike(here.items, there.items)
        else:
            equal = ours.size(left) == theirs.size(right) and alike(
                ours.data(left), theirs.data(right)
            )
        self._last[key] = left, right, equal
        return equal

    def _divergence(self) -> Divergence | None:
        row = next((row for row, pair in enumerate(self.pairs) if not pair.same), None)
        if row is None:
            return None
        pair = self.pairs[row]
        if pair.left is not None and pair.right is not None:
            return Divergence(row, *self._why_unequal(pair.left, pair.right, pair.keys))
        ahead = [self._next_step(side, row) for side in (self.left, self.right)]
        kinds = {step.kind for step in ahead if step and not (step.kind == "input" and step.scope)}
        if "edit" in kinds or "input" in kinds:
            return Divergence(row, "edit" if "edit" in kinds else "input")
        before = self.pairs[row - 1] if row else Pair(None, None)
        if before.left is None or before.right is None:
            return Divergence(row, "length")
        if self.left.due(before.left) == self.right.due(before.right) and None in ahead:
            return Divergence(row, "length")
        # The code that chose may be that of a later run, which started from this step.
        steps = self.left.trail.steps[before.left], self.right.trail.steps[before.right]
        nodes = [task.node for task in steps[0].ran]
        cause, node = self._outside_cause(steps, nodes) or ("route", next(iter(nodes), ""))
        return Divergence(row, cause, node)

    def _next_step(self, side: Side, row: int) -> Step | None:
        """All rows before the first divergence are paired, so both sides have that many steps."""
        return next((side.trail.steps[at] for at in side.positions[row : row + 1]), None)

    def _why_unequal(self, left: int, right: int, keys: Sequence[str]) -> tuple[Cause, str]:
        steps = self.left.trail.steps[left], self.right.trail.steps[right]
        if steps[0].kind == "edit":
            return "edit", ""
        if steps[0].kind == "input":
            return "input", ""
        tasks = [sorted(step.ran, key=lambda task: task.node) for step in steps]
        unequal = [(a, b) for a, b in zip(*tasks, strict=True) if not self._wrote_alike(a, b)]
        for a, b in unequal:
            if a.supplied or b.supplied:
                return "edit", a.node
            if _answers(self.left, a) != _answers(self.right, b):
                return "answer", a.node
        nodes = [a.node for a, _ in unequal] or [task.node for task in tasks[0]]
        return self._outside_cause(steps, nodes) or ("output", nodes[0])

    def _wrote_alike(self, left: Task, right: Task) -> bool:
        ours, theirs = ({w.key: w.value for w in (*t.in_place, *t.writes)} for t in (left, right))
        return not self.differing(ours, theirs)

    def _outside_cause(self, steps: Sequence[Step], nodes: list[str]) -> tuple[Cause, str] | None:
        timelines = self.left.trail.timeline, self.right.trail.timeline
        ours, theirs = (t.shape(s.checkpoint) for t, s in zip(timelines, steps, strict=True))
        for node in nodes:
            if versions.differs(ours, theirs, steps[0].scope, node):
                return "code", node
        if settings_of(self.left.trail, steps[0]) != settings_of(self.right.trail, steps[1]):
            return "settings", next(iter(nodes), "")
        return None


def alike(left: bytes, right: bytes) -> bool:
    """An `id` that is a UUID is passed over: messages get random ones in every run."""
    return left == right or _MESSAGE_ID.sub(b"", left) == _MESSAGE_ID.sub(b"", right)


def settings_of(trail: Trail, step: Step) -> dict[str, object]:
    """The context and the configurable values that a step ran with."""
    history, run = trail.timeline.history, trail.timeline.runs.get(step.checkpoint.run)
    if run is None:
        return {}
    context = {} if run.context is None else history.inert(run.context)
    return {"context": context, "config": history.inert(run.config).get("configurable", {})}


def _answers(side: Side, task: Task) -> list[bytes]:
    return [side.series.data(q.answer) for q in task.questions if q.answer is not None]


def align(
    left: Sequence[Hashable], right: Sequence[Hashable]
) -> Iterator[tuple[int | None, int | None]]:
    """Pairs of indexes. The work grows with the steps and the detours, never with their product."""
    i = j = 0
    while i < len(left) or j < len(right):
        if i < len(left) and j < len(right) and left[i] == right[j]:
            yield i, j
            i, j = i + 1, j + 1
            continue
        next_i, next_j = _meeting(left, i, right, j)
        yield from ((index, None) for index in range(i, next_i))
        yield from ((None, index) for index in range(j, next_j))
        i, j = next_i, next_j


def _meeting(
    left: Sequence[Hashable], i: int, right: Sequence[Hashable], j: int
) -> tuple[int, int]:
    """The nearest place where the sides agree for a while, or else at all."""
    for width in (_AGREEING, 1):
        ours: dict[Hashable, int] = {}
        theirs: dict[Hashable, int] = {}
        for distance in range(max(len(left) - i, len(right) - j)):
            a, b = i + distance, j + distance
            here, there = tuple(left[a : a + width]), tuple(right[b : b + width])
            ours.setdefault(here, a)
            theirs.setdefault(there, b)
            if here and here in theirs:
                return a, theirs[here]
            if there and there in ours:
                return ours[there], b
    return len(left), len(right)
