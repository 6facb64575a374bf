"""A compiled graph as the shape that a record keeps and a picture shows."""

from stepgraph.graph.blueprint import Blueprint, Compiled, Node
from stepgraph.graph.json_schema import json_schema, plain_metadata, type_name
from stepgraph.graph.policies import seconds
from stepgraph.graph.source import inferred_edges, name_of, source_of
from stepgraph.record.models import END
from stepgraph.record.shape import EdgeShape, KeyShape, NodeShape, RouterShape, Shape

RUNTIME = "stepgraph"


def describe(graph: Compiled, name: str = "", _outer: tuple[Blueprint, ...] = ()) -> Shape:
    blueprint = graph.blueprint
    every = [blueprint.start, *blueprint.nodes.values()]
    state = json_schema(blueprint.state.cls)
    return Shape(
        name=name or graph.name,
        runtime=RUNTIME,
        nodes=[_node(node, (*_outer, blueprint)) for node in blueprint.nodes.values()],
        edges=edges_of(blueprint),
        keys=[
            KeyShape(
                key.name,
                type_name(key.type),
                name_of(key.reducer) if key.reducer else "",
                [alias for alias, name in blueprint.aliases.items() if name == key.name],
            )
            for key in blueprint.keys.values()
        ],
        routers=[
            RouterShape(node.name, router.name, source_of(router.action.origin))
            for node in every
            for router in node.routers
        ],
        input_schema=state
        if blueprint.input is blueprint.state
        else json_schema(blueprint.input.cls),
        state_schema=state,
        context_schema=json_schema(blueprint.context_type),
        interrupt_before=list(graph.interrupt_before),
        interrupt_after=list(graph.interrupt_after),
        output_keys=list(blueprint.output.names),
    )


def edges_of(blueprint: Blueprint) -> list[EdgeShape]:
    return [
        e for node in (blueprint.start, *blueprint.nodes.values()) for e in _edges(node, blueprint)
    ]


def _edges(node: Node, blueprint: Blueprint) -> list[EdgeShape]:
    name = node.name
    edges = [EdgeShape(name, target) for target, _ in node.edges]
    edges += [EdgeShape(name, join.target, "join", needs=list(join.needs)) for join in node.joins]
    for router in node.routers:
        if router.ends is None:
            edges += inferred_edges(name, router.name, router.action.origin, blueprint.nodes)
        for label, target in (router.ends or {}).items():
            edges.append(EdgeShape(name, target, "route", label_text(label), router.name))
    edges += [EdgeShape(name, end, "goto", label) for end, label in node.destinations.items()]
    for part in (None if node.destinations else node, node.handler):
        if part and part.action and not part.subgraph:
            for edge in inferred_edges(name, "", part.action.origin, blueprint.nodes):
                edge.label = "" if part is node else "on error"
                edges.append(edge)
    if all(edge.label == "on error" for edge in edges):  # A run that gets here ends here.
        edges.append(EdgeShape(name, END, inferred=True))
    return edges


def label_text(label: object) -> str:
    return str.__str__(label) if isinstance(label, str) else str(label)


def _node(node: Node, outer: tuple[Blueprint, ...]) -> NodeShape:
    inner = next((graph for graph in node.graphs() if graph.blueprint not in outer), None)
    return NodeShape(
        node.name,
        source=source_of(node.action.origin) if node.action and not node.subgraph else None,
        subgraph=describe(inner, _outer=outer) if inner else None,
        metadata=plain_metadata(node.metadata) if node.metadata else {},
        defer=node.defer,
        policies=_policies(node),
    )


def _policies(node: Node) -> dict[str, str]:
    policies = {}
    if node.retry:
        policies["retry"] = f"up to {max(policy.max_attempts for policy in node.retry)} attempts"
    if node.timeout:
        limits = {"in all": node.timeout.run_timeout, "idle": node.timeout.idle_timeout}
        policies["timeout"] = ", ".join(f"{seconds(s):g} s {k}" for k, s in limits.items() if s)
    if node.cache:
        policies["cache"] = f"for {node.cache.ttl:g} s" if node.cache.ttl else "until cleared"
    if node.handler and node.handler.action:
        policies["error handler"] = node.handler.action.name
    return policies
