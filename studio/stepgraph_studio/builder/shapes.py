"""A graph's shape from its source alone, and with what only loading it can add."""

import ast
from dataclasses import dataclass, field

from msgspec.structs import replace

from stepgraph.graph.describe import label_text
from stepgraph.record.models import END, START
from stepgraph.record.shape import (
    UNKNOWN,
    EdgeShape,
    KeyShape,
    NodeShape,
    RouterShape,
    Shape,
    Source,
)
from stepgraph_studio.builder import policies, reading, state, targets
from stepgraph_studio.builder.code import Function, argument, first_line, is_call, last_name
from stepgraph_studio.builder.draft import Draft
from stepgraph_studio.builder.wiring import Node, Wiring

_REDUCERS = {"replace": "", "append": "add", "sum": "add", "merge messages": "add_messages"}


@dataclass(slots=True, frozen=True)
class CodeOnly:
    """What the loaded graph has beyond its readable source."""

    nodes: list[NodeShape] = field(default_factory=list)
    edges: list[EdgeShape] = field(default_factory=list)
    keys: list[KeyShape] = field(default_factory=list)
    routers: list[RouterShape] = field(default_factory=list)
    subgraphs: dict[str, Shape] = field(default_factory=dict)


def shape_of(draft: Draft, name: str = "", file: str = "") -> Shape:
    """Without the edges to the end that a node with no way out implies: see `merged`."""
    wiring, runtime = draft.wiring, reading.runtime_of(draft.code)

    def source(function: Function | None) -> Source | None:
        return Source(file, first_line(function), draft.code.block(function)) if function else None

    edges = [
        EdgeShape(one, e.target, "join", needs=list(e.sources))
        if e.is_join
        else EdgeShape(one, e.target)
        for e in wiring.edges
        for one in e.sources
    ]
    for router in wiring.routers:
        is_inferred = router.form == "inferred"
        for label, target in router.routes.items():
            is_known = target in (*wiring.nodes, END) or wiring.opaque or not is_inferred
            text, end = "" if is_inferred else label_text(label), target if is_known else UNKNOWN
            edges.append(EdgeShape(router.source, end, "route", text, router.name, is_inferred))
    nodes = []
    for node in wiring.nodes.values():
        edges += _gotos(draft, node)
        inner = Shape(node.name, runtime, [], []) if _is_graph(draft, node.action) else None
        nodes.append(NodeShape(node.name, source(node.function), inner))
    return Shape(
        name,
        runtime,
        nodes,
        edges,
        [
            KeyShape(k.name, k.type, _REDUCERS.get(k.merge, k.merge))
            for k in state.table(draft).keys
        ],
        [RouterShape(r.source, r.name, source(r.function)) for r in wiring.routers],
        interrupt_before=policies.pauses(wiring, "interrupt_before"),
        interrupt_after=policies.pauses(wiring, "interrupt_after"),
    )


def beyond(read: Shape, loaded: Shape) -> CodeOnly:
    """Both must be of the same text."""
    names, keys = {node.name for node in read.nodes}, {key.name for key in read.keys}
    known = {(edge.source, edge.target) for edge in read.edges}
    routed = {router.node for router in read.routers}
    return CodeOnly(
        [node for node in loaded.nodes if node.name not in names],
        [e for e in loaded.edges if (e.source, e.target) not in known and not is_implied(e)],
        [key for key in loaded.keys if key.name not in keys],
        [router for router in loaded.routers if router.node not in routed],
        {node.name: node.subgraph for node in loaded.nodes if node.subgraph},
    )


def merged(read: Shape, extra: CodeOnly) -> Shape:
    """`extra` may be of the text before an edit, so what no longer fits is left out."""
    own = {node.name for node in read.nodes}
    nodes = [replace(n, subgraph=extra.subgraphs.get(n.name, n.subgraph)) for n in read.nodes]
    nodes += (node for node in extra.nodes if node.name not in own)
    names = {START, END, UNKNOWN, *(node.name for node in nodes)}
    added = [edge for edge in extra.edges if edge.source in names and edge.target in names]
    explained = {edge.source for edge in added if edge.inferred}
    edges = [e for e in read.edges if e.target != UNKNOWN or e.source not in explained] + added
    leaving = {edge.source for edge in edges}
    edges += (EdgeShape(n.name, END, inferred=True) for n in nodes if n.name not in leaving)
    keys, routers = read.keys + extra.keys, read.routers + extra.routers
    return replace(read, nodes=nodes, edges=edges, keys=keys, routers=routers)


def is_implied(edge: EdgeShape) -> bool:
    return edge.kind == "edge" and edge.inferred


def _gotos(draft: Draft, node: Node) -> list[EdgeShape]:
    wiring, given = draft.wiring, argument(node.call.node, -1, "destinations")
    declared = getattr(given, "elts", getattr(given, "keys", None))
    declared = declared or targets.annotated(node.function, wiring.scope, command=True)
    places = declared
    if not declared and node.function and "goto" in draft.code.block(node.function):
        places = targets.gotos(node.function)
    names = dict.fromkeys(targets.text_of(place, wiring.scope) or UNKNOWN for place in places)
    return [EdgeShape(node.name, name, "goto", inferred=not declared) for name in names]


def inner_wiring(draft: Draft, action: ast.expr) -> Wiring | None:
    """The graph of this file that a node is."""
    while isinstance(action, ast.Call | ast.Attribute):
        action = action.func if isinstance(action, ast.Call) else action.value
    return next((w for w in reading.read(draft.code) if last_name(action) in w.names), None)


def _is_graph(draft: Draft, action: ast.expr) -> bool:
    return is_call(action, "compile") or is_call(
        draft.wiring.scope.get(last_name(action)), "compile"
    )
