"""Which loaded graph a recorded thread belongs to.

A run from the studio is filed under its graph's id. An app files its runs under the name that it
compiled the graph with, often a default, and an imported thread has no name at all. Those are
matched by their nodes.
"""

from stepgraph.record.models import START, Thread
from stepgraph.record.shape import Shape
from stepgraph.record.store import Record
from stepgraph_studio.workspace.models import GraphInfo

_ALIKE = 0.5
"""The least share of nodes in common: code has often been edited since a thread ran."""


class Matcher:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._traces: dict[tuple[int, int], tuple[Shape | None, set[str]]] = {}

    def graph_of(self, thread_id: str, loaded: list[GraphInfo]) -> GraphInfo:
        return self._match(self._record.history(thread_id).thread, loaded)

    def without_code(self, loaded: list[GraphInfo]) -> list[GraphInfo]:
        if any(info.state == "loading" and info.shape is None for info in loaded):
            return []
        return [info for info in self._by_name(loaded).values() if info.state == "recorded"]

    def recorded_names(self, graph: str, loaded: list[GraphInfo]) -> list[str]:
        return [graph, *(name for name, info in self._by_name(loaded).items() if info.id == graph)]

    def _by_name(self, loaded: list[GraphInfo]) -> dict[str, GraphInfo]:
        """For each recorded name that is no graph's id, where its newest thread belongs."""
        ids = {info.id for info in loaded}
        return {
            name: self._match(thread, loaded)
            for name in self._record.graph_names()
            if name not in ids
            for thread in self._record.threads(graphs=[name], limit=1)
        }

    def _match(self, thread: Thread, loaded: list[GraphInfo]) -> GraphInfo:
        for info in loaded:
            if info.id == thread.graph:
                return info
        shape, nodes = self._trace(thread)
        scores = [(_likeness(info.shape, thread, shape, nodes), info) for info in loaded]
        score, best = max(scores, key=lambda pair: pair[0], default=(0, None))
        if best is not None and score >= _ALIKE:
            return best
        return GraphInfo(thread.graph or "unnamed", "recorded", shape)

    def _trace(self, thread: Thread) -> tuple[Shape | None, set[str]]:
        """The last shape recorded for a thread, and the nodes that it is known to have."""
        key = (thread.key, thread.last)
        if (trace := self._traces.get(key)) is None:
            history = self._record.history(thread.id)
            digest = next((run.shape for run in reversed(history.runs()) if run.shape), "")
            shape = self._record.shape(digest)
            if shape is not None:
                nodes = {node.name for node in shape.nodes}
            else:
                recent = next(history.newest(""), [])
                nodes = {due.node for checkpoint in recent for due in checkpoint.due} - {START}
            if len(self._traces) > 256:
                self._traces = {}
            trace = self._traces[key] = shape, nodes
        return trace


def _likeness(code: Shape | None, thread: Thread, shape: Shape | None, nodes: set[str]) -> float:
    if code is None or code.runtime != thread.runtime or not nodes:
        return 0
    own = {node.name for node in code.nodes}
    overlap = len(own & nodes) / len(own | nodes)
    if shape is None:  # Only the nodes that ran are known.
        return len(own & nodes) / len(nodes) + overlap / 100
    same_keys = [key.name for key in code.keys] == [key.name for key in shape.keys]
    same_files = _files(code) & _files(shape)
    return overlap + (same_keys + bool(same_files) + (code.name == shape.name)) / 100


def _files(shape: Shape) -> set[str]:
    return {node.source.file for node in shape.nodes if node.source}
