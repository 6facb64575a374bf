"""A graph as a node of another: what goes in, and what comes back up."""

import contextlib
import copy
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from stepgraph.graph.commands import Overwrite
from stepgraph.graph.schema import Key
from stepgraph.record.history import History
from stepgraph.record.models import START, Checkpoint
from stepgraph.runtime.copies import ConflictError, merged, same
from stepgraph.runtime.job import Job
from stepgraph.runtime.keeper import value_of
from stepgraph.runtime.private import step_notes
from stepgraph.runtime.run import Run


class Written:
    """What a subgraph's own nodes wrote, which is all that it passes up."""

    def __init__(self, run: Run, outer: Job) -> None:
        self._run, self._outer = run, outer
        ours, theirs = run.blueprint.keys, outer.run.blueprint.keys
        self._keys = {name: theirs[name] for name in run.blueprint.output.names if name in theirs}
        self.shared = {
            name
            for name, key in ours.items()
            if key.reducer and name in theirs and theirs[name].reducer
        }
        """The keys that both graphs reduce."""
        self.seeded = self.shared if outer.send is None else set()
        """Those that start from the parent's value as it is, without passing the reducer again."""
        self._writes: dict[str, list[Any]] = {}
        self._in_place: set[str] = set()
        self._watched: dict[str, tuple[Any, Any]] = {}
        """Reduced values, each with a shallow copy."""
        self._given: dict[str, Any] = {}
        """Its input, if it began in an earlier run, since when the parent may have been edited."""

    def add(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if job.name != START:
                writes = job.results
                if job.node.subgraph is not None:
                    writes = [write for write in writes if write[0] not in job.in_place]
                self._note(writes, (*job.in_place, *job.stored_in_place))
        if self._run.keeper is None:
            # Only what a reducer has made anew needs watching: the rest is shared with the parent.
            ours, theirs = self._run.values, self._outer.run.values
            self._watched = {
                name: (value, copy.copy(value))
                for name in (key.name for key in self._run.blueprint.reduced)
                if isinstance(value := ours.get(name), list | dict | set)
                and name in self._keys
                and value is not theirs.get(name)
            }

    def notice(self) -> None:
        """With no checkpointer to do so, finds what a step's nodes have changed in place."""
        self._in_place.update(name for name, pair in self._watched.items() if not same(*pair))

    def recall(self, history: History, checkpoint: Checkpoint) -> None:
        """Reads back what was written before the subgraph paused."""
        rows: list[int] = []
        while checkpoint.source != "input" and checkpoint.parent is not None:
            rows += reversed(checkpoint.ran)
            checkpoint = history.checkpoint(checkpoint.parent)
        for task in map(history.task, reversed(rows)):
            if task.node != START:
                writes = ((w.key, value_of(history, w)) for w in task.writes if w.key in self._keys)
                self._note(writes, [write.key for write in task.in_place])
        self._given = {w.key: history.value(w.value) for w in step_notes(checkpoint).input}

    def _note(self, writes: Iterable[tuple[str, Any]], in_place: Iterable[str]) -> None:
        self._in_place.update(in_place)
        for name, value in writes:
            if name in self._keys:
                self._writes.setdefault(name, []).append(value)

    def hand_up(self) -> None:
        """Makes it the outer job's result."""
        values = self._run.values
        writes: list[tuple[str, Any]] = []
        within: list[tuple[str, Any]] = []  # Part of a change in place, and only shown to readers.
        in_place = {}
        for name, key in self._keys.items():
            own = self._writes.get(name, [])
            if name in self._in_place and (name in self.seeded or not own):
                if self._outer.send is None:
                    in_place[name] = self._with_edits(name, values[name])
                    within += [(name, value) for value in _folded(key, own)]
            elif name not in self.shared:
                writes += [(name, values[name])] if own else []
            elif any(type(value) is Overwrite for value in own):
                writes.append((name, Overwrite(values[name])))
            else:
                writes += [(name, value) for value in _folded(key, own)]
        self._outer.writes, self._outer.in_place = writes, in_place
        self._outer.results = writes + within

    def _with_edits(self, name: str, value: Any) -> Any:
        if name in self._given:
            with contextlib.suppress(ConflictError):  # The later change stands.
                return merged(self._given[name], self._outer.run.values.get(name), value)
        return value


def _folded(key: Key, writes: list[Any]) -> list[Any]:
    """Several writes as one, where the reducer is known to give the same result."""
    if len(writes) < 2:
        return writes
    if key.prepare is not None:
        return [[item for write in writes for item in (write if type(write) is list else [write])]]
    if key.reducer is operator.add and len(set(map(type, writes))) == 1:
        if type(writes[0]) is list:
            return [[item for write in writes for item in write]]
        if type(writes[0]) is int:
            return [sum(writes)]
        if type(writes[0]) is str:
            return ["".join(writes)]
    return writes
