"""Skipping a node: a person's JSON stands in for what it would return."""

import contextlib
from typing import Any

from stepgraph.errors import UsageError
from stepgraph.record.history import History
from stepgraph.record.models import ROOT_KEY, Checkpoint, node_path
from stepgraph.runtime.interface import Gate, Runner
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.picture import shape_at
from stepgraph_studio.workspace import protocol
from stepgraph_studio.workspace.worker import typed


class StandIn:
    """A new branch gives its tasks new ids, so the task is found again by its node and rank."""

    def __init__(self, runner: Runner, history: History, skip: protocol.Skip) -> None:
        checkpoint = history.checkpoint(skip.checkpoint)
        due = next((due for due in checkpoint.due if due.id == skip.task), None)
        if due is None:
            raise UsageError("That task is not due at this step.")
        self._history, self._ns, self._node = history, checkpoint.ns, due.node
        self._rank = self._ids(checkpoint).index(due.id)
        self._update = _typed(runner, checkpoint.ns, skip.text)
        self._task: str | None = None

    def notice(self, gate: Gate) -> None:
        if self._task is None and gate.ns == self._ns:
            ids = self._ids(self._history.checkpoint(gate.checkpoint))
            self._task = next(iter(ids[self._rank :]), "")

    def update_for(self, task: str) -> Any:
        return self._update if task == self._task else None

    def _ids(self, checkpoint: Checkpoint) -> list[str]:
        return [due.id for due in checkpoint.due if due.node == self._node]


def _typed(runner: Runner, ns: str, text: str) -> Any:
    """What goes to a reducer need not be of the key's own type."""
    hints = runner.state_types(ns)
    if ROOT_KEY in hints:
        return plain.parse(text, "The output")
    given = plain.parse_object(text, "The output")
    shape = shape_at(runner.describe(), node_path(ns))
    reduced = {key.name for key in shape.keys if key.reducer} if shape else set()
    update = given | typed.fit_state({k: given[k] for k in given if k not in reduced}, {}, hints)
    for key in reduced & given.keys():
        with contextlib.suppress(UsageError):
            update |= typed.fit_state({key: given[key]}, {}, hints)
    return update
