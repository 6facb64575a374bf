"""A shape as the flat set of boxes and arrows that a drawing shows.

A node's key is its name after those of the subgraphs around it, joined by colons, which no name
may hold. An arrow's key is made of its ends' keys and its label.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from stepgraph.record.models import END, START
from stepgraph.record.shape import UNKNOWN, EdgeShape, NodeShape, Shape

HUES = (217, 152, 32, 280, 188, 330, 84, 250, 14, 48)
"""Node colours, in the order they are handed out. Neighbours are far apart."""


@dataclass(slots=True, frozen=True)
class Hop:
    """An edge that a run took, in the subgraph that `scope` leads to."""

    scope: tuple[str, ...]
    source: str
    target: str
    kind: str
    label: str


@dataclass(slots=True)
class Box:
    key: str
    label: str
    kind: Literal["node", "start", "end", "unknown", "closed", "open"]
    """`closed` and `open` are subgraphs."""
    hue: int = 0
    pauses: bool = False
    inside: list[Box] = field(default_factory=list)


@dataclass(slots=True, frozen=True)
class Arrow:
    source: str
    target: str
    label: str
    kind: str
    basis: Literal["declared", "inferred", "observed"]

    @property
    def key(self) -> str:
        return f"{self.source}|{self.target}|{self.label}"


def node_key(*path: str) -> str:
    return ":".join(path)


def walk(shape: Shape, scope: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], NodeShape]]:
    """Every node with its path: a graph's own first, then those of its subgraphs."""
    for node in shape.nodes:
        yield (*scope, node.name), node
    for node in shape.nodes:
        if node.subgraph:
            yield from walk(node.subgraph, (*scope, node.name))


def shape_at(shape: Shape | None, scope: Sequence[str]) -> Shape | None:
    """The subgraph that a path of node names leads to."""
    for name in scope:
        shape = next((n.subgraph for n in shape.nodes if n.name == name), None) if shape else None
    return shape


def hues(shape: Shape) -> dict[str, int]:
    """Each node's colour, by key."""
    return {node_key(*path): HUES[i % len(HUES)] for i, (path, _) in enumerate(walk(shape))}


class Picture:
    """Every declared edge, and each edge in `hops` that the shape does not declare."""

    def __init__(
        self, shape: Shape, hops: Iterable[Hop] = (), closed: Collection[str] = ()
    ) -> None:
        self.name = shape.name
        self.arrows: dict[str, Arrow] = {}
        self.taken: dict[Hop, str] = {}
        """The key of the arrow that stands for each hop in view."""
        self._hops, self._closed, self._hues = list(hops), closed, hues(shape)
        self.boxes = self._level(shape, ())

    def _level(self, shape: Shape, scope: tuple[str, ...]) -> list[Box]:
        boxes = {START: Box(node_key(*scope, START), "start", "start")}
        for node in shape.nodes:
            key = node_key(*scope, node.name)
            pauses = node.name in (*shape.interrupt_before, *shape.interrupt_after)
            box = boxes[node.name] = Box(key, node.name, "node", self._hues[key], pauses)
            if node.subgraph and key in self._closed:
                box.kind = "closed"
            elif node.subgraph:
                box.kind, box.inside = "open", self._level(node.subgraph, (*scope, node.name))

        def add(edge: EdgeShape | Hop, basis: Literal["declared", "inferred", "observed"]) -> str:
            target = f"{UNKNOWN}{edge.source}" if edge.target == UNKNOWN else edge.target
            for name in (edge.source, target):
                boxes.setdefault(name, _undeclared(node_key(*scope, name), name))
            arrow = Arrow(boxes[edge.source].key, boxes[target].key, edge.label, edge.kind, basis)
            return self.arrows.setdefault(arrow.key, arrow).key

        between: dict[tuple[str, str], list[tuple[EdgeShape, str]]] = {}
        for edge in shape.edges:
            key = add(edge, "inferred" if edge.inferred else "declared")
            between.setdefault((edge.source, edge.target), []).append((edge, key))
        for hop in self._hops:
            if hop.scope == scope:
                declared = between.get((hop.source, hop.target))
                self.taken[hop] = _closest(declared, hop) if declared else add(hop, "observed")
        return list(boxes.values())


def _closest(declared: list[tuple[EdgeShape, str]], hop: Hop) -> str:
    return max(declared, key=lambda d: (d[0].label == hop.label, d[0].kind == hop.kind))[1]


def _undeclared(key: str, name: str) -> Box:
    """END, a router's unknown target, or a node that ran and has since left the graph."""
    if name == END:
        return Box(key, "end", "end")
    return Box(key, "unknown" if name.startswith(UNKNOWN) else name, "unknown")
