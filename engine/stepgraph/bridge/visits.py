"""One run of a graph or subgraph, as its checkpointer follows it."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from stepgraph.bridge import arrivals
from stepgraph.bridge.arrivals import Report, Snapshot
from stepgraph.bridge.chats import Chats
from stepgraph.bridge.wiring import wiring_of


@dataclass(slots=True)
class Step:
    tasks: Mapping[str, Any]
    """LangGraph's own table, to which it adds the calls and handlers that tasks lead to."""
    settled: set[str]
    cached: set[str] = field(default_factory=set)


@dataclass(eq=False)
class Visit:
    """One run of a graph or subgraph."""

    graph: Any
    loop: Any
    ns: str
    loaded: str | None = None
    """The id of the checkpoint that it started from."""
    steps: dict[str, Step] = field(default_factory=dict)
    """By checkpoint id, those whose successor is not stored yet."""
    current: str = ""
    open_run: Callable[[], None] | None = None
    """Set until the run's row is made, at the first sign that it has begun."""
    frozen: dict[str, Snapshot] = field(default_factory=dict)
    """By id, the checkpoints that are encoded and have yet to be saved."""
    unsaved: set[str] = field(default_factory=set)
    """The ids of those, and of the ones that are held."""
    inline: bool = False
    """Whether it saves in its own threads, and not in the background."""
    _chats: Chats = field(default_factory=Chats)
    _newest: str = ""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def ends_step(self, report: Report) -> bool:
        """Whether a checkpoint, or the end of the whole run, is about to follow these writes."""
        step = self.steps.get(report.alias)
        if step is None or report.error is not None:
            return False
        is_last = len(step.settled) + 1 == len(step.tasks)
        return is_last and (report.has_result or not self.ns)

    def freeze(self, checkpoint: Mapping[str, Any]) -> None:
        """Encodes a new checkpoint, once: when its save begins, or else before its tasks do.

        LangGraph saves beside the next step, which may change the same objects in place.
        """
        with self._lock:
            if checkpoint["id"] > self._newest:
                self._newest = checkpoint["id"]
                wiring = wiring_of(self.graph)
                snapshot = arrivals.snapshot(self.ns, checkpoint, wiring, self._chats.encode)
                self.unsaved.add(self._newest)
                self.frozen[self._newest] = snapshot
