"""What a step did to the state, as a whole and node by node."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stepgraph.record.history import History
from stepgraph.record.models import Checkpoint, Ref, Task
from stepgraph_studio.analysis.diff import Change, Kind, diff
from stepgraph_studio.analysis.values import read


@dataclass(slots=True, frozen=True)
class KeyChange:
    """One state key across a step. A `Ref` of `None` means that there was no value."""

    key: str
    before: Ref | None
    after: Ref | None
    wrote: Ref | None = None
    """What the node returned for it, before any reducer."""
    in_place: bool = False
    overwrite: bool = False
    shared: bool = False
    """Whether others wrote it too, so that the difference is not this node's alone."""

    @property
    def is_idle(self) -> bool:
        """Whether one node wrote it, to no effect."""
        return self.before == self.after and not self.shared

    def changes(self, history: History) -> Iterator[Change]:
        if self.before == self.after:
            return
        before = None if self.before is None else read(history, self.before)
        after = None if self.after is None else read(history, self.after)
        if self.before is None or self.after is None:
            yield Change((self.key,), "added" if self.before is None else "removed", before, after)
        else:
            yield from diff(before, after, (self.key,))


@dataclass(slots=True, frozen=True)
class StepChanges:
    by_task: list[tuple[Task, list[KeyChange]]]
    together: list[KeyChange]
    """The keys that several tasks wrote, or that changed with no write, as by a default."""


def changes_between(history: History, before: Checkpoint | None, after: Checkpoint) -> list[Change]:
    """Every nested difference between two states. Each path starts with its state key."""
    keys = changed_keys(history.refs(before) if before else {}, history.refs(after))
    return [change for key in keys for change in key.changes(history)]


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Iterator[Change]]:
    """For each key of either side, how its inert values differ."""

    def of(key: str) -> Iterator[Change]:
        if key in before and key in after:
            yield from diff(before[key], after[key], (key,))
        else:
            kind: Kind = "added" if key in after else "removed"
            yield Change((key,), kind, before.get(key), after.get(key))

    return {key: of(key) for key in {**before, **after}}


def changed_keys(before: Mapping[str, Ref], after: Mapping[str, Ref]) -> list[KeyChange]:
    return [
        KeyChange(key, before.get(key), after.get(key))
        for key in {**after, **before}
        if before.get(key) != after.get(key)
    ]


def step_changes(
    before: Mapping[str, Ref], after: Mapping[str, Ref], tasks: Sequence[Task]
) -> StepChanges:
    """Shares out the difference between two states among the tasks that made it."""
    writers = Counter(
        key for task in tasks for key in {write.key for write in (*task.writes, *task.in_place)}
    )
    by_task = []
    for task in tasks:
        mutated = {write.key for write in task.in_place}
        written = Counter(write.key for write in task.writes)
        writes = [*task.writes, *(w for w in task.in_place if w.key not in written)]
        # A subgraph passes up one write for each of its own, so a key may come several times.
        last = {write.key: write for write in writes}
        keys = [
            KeyChange(
                write.key,
                before.get(write.key),
                after.get(write.key),
                write.value if writers[write.key] > 1 or written[write.key] == 1 else None,
                write.key in mutated,
                write.overwrite,
                writers[write.key] > 1,
            )
            for write in writes
            if writers[write.key] > 1 or write is last[write.key]
        ]
        by_task.append((task, keys))
    together = [key for key in changed_keys(before, after) if writers[key.key] != 1]
    return StepChanges(by_task, together)
