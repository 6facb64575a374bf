"""A reader's end of a run: which events it wants, and in what form."""

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from stepgraph.errors import UnsupportedError
from stepgraph.graph.blueprint import Blueprint
from stepgraph.graph.schema import Schema
from stepgraph.runtime.context import ignore

MODES = ("values", "updates", "custom", "messages", "tasks", "checkpoints", "debug")
INTERRUPT = "__interrupt__"


class Sink:
    def __init__(
        self, blueprint: Blueprint, mode: str | Sequence[str], subgraphs: bool, version: str
    ) -> None:
        self.modes = frozenset([mode] if isinstance(mode, str) else mode)
        for unknown in self.modes.difference(MODES):
            raise UnsupportedError(f"There is no stream mode {unknown!r}; there are {MODES}.")
        self.subgraphs = subgraphs
        self.live = subgraphs or not self.modes.isdisjoint(("custom", "messages"))
        """Whether events can come while a node runs, so that nodes must run beside the reader."""
        self.chunks: collections.deque[Any] = collections.deque()
        self.late: list[Any] = []
        """A subgraph's last events before a pause, held until the thread is free."""
        self.seen: set[str] = set()
        """The ids of the messages that it has had, or that were input."""
        self.wake: Callable[[], None] = ignore
        self._blueprint, self._named, self._typed = (
            blueprint,
            not isinstance(mode, str),
            version == "v2",
        )

    def chunk(self, path: tuple[str, ...], mode: str, data: Any, own: bool = False) -> Any:
        if self._typed:
            return self._part(path, mode, data, own)
        if self.subgraphs:
            return (path, mode, data) if self._named else (path, data)
        return (mode, data) if self._named else data

    def _part(self, path: tuple[str, ...], mode: str, data: Any, own: bool) -> dict[str, Any]:
        part = {"type": mode, "ns": path, "data": data}
        if mode == "values":
            part["interrupts"] = data.pop(INTERRUPT, ()) if isinstance(data, dict) else ()
            part["data"] = typed(self._blueprint.output, data) if own else data
        elif own and mode in ("checkpoints", "debug"):
            payload = data.get("payload", data)
            if "values" in payload and "__start__" not in payload["next"]:
                payload["values"] = typed(self._blueprint.state, payload["values"])
        return part

    def send(self, path: tuple[str, ...], mode: str, data: Any) -> None:
        """Passes on an event from inside a node at once."""
        if mode in self.modes:
            self.chunks.append(self.chunk(path, mode, data))
            self.wake()

    def drain(self) -> Iterator[Any]:
        while self.chunks:
            yield self.chunks.popleft()


def typed(schema: Schema, values: Any) -> Any:
    """Values as their schema's class, as `version="v2"` gives them, once they are complete."""
    if schema.kind in ("model", "dataclass") and isinstance(values, dict):
        try:
            return schema.build(values)
        except TypeError, ValueError:
            return values
    return values
