"""Nodes that nothing leads to, and nodes that lead two ways by mistake."""

from collections.abc import Iterator

from stepgraph.record.models import END, START
from stepgraph.record.shape import UNKNOWN, Shape
from stepgraph_studio.analysis.checks.findings import Finding, listed
from stepgraph_studio.analysis.checks.flow import Flow, reach
from stepgraph_studio.analysis.checks.usage import Usage, usage_of


def unreachable(flow: Flow) -> Iterator[Finding]:
    if flow.reachable.issuperset(flow.nodes):
        return
    links = {name: [*targets, *_undrawn(flow, name)] for name, targets in flow.after.items()}
    reached = reach(links, [START, *(name for name in flow.nodes if flow.seen[name].visits)])
    for node in (name for name in flow.nodes if name not in reached):
        harm = f"No edge, route or goto leads from START to {node!r}, so it never runs."
        mend = "Connect it, or remove it."
        yield flow.finding("unreachable", node, harm, mend, f"builder.add_edge(..., {node!r})")


def _undrawn(flow: Flow, name: str) -> set[str]:
    """Where a node may lead besides its edges: by a Send, or a Command made out of sight."""
    edges, everywhere = flow.out[name], set(flow.nodes)
    if any(edge.target == UNKNOWN for edge in edges):
        return everywhere
    targets = {target for usage in flow.functions(name) for target in usage.sends}
    if "" in targets:
        return everywhere
    if name == START:
        return targets & everywhere
    usage, inner = flow.usage[name], flow.nodes[name].subgraph
    if inner is not None and any(not u.legible or "PARENT" in u.names for u in within(inner)):
        return everywhere
    if usage.returns.writes_more and not flow.is_graph(name):
        if all(edge.target == END or edge.kind == "goto" for edge in edges) and any(
            edge.inferred for edge in edges
        ):
            return everywhere
        targets |= usage.texts
    return targets & everywhere


def within(shape: Shape) -> Iterator[Usage]:
    """The functions of a graph's nodes, at any depth."""
    for node in shape.nodes:
        if node.source is not None or node.subgraph is None:
            yield usage_of(node.source)
        if node.subgraph is not None:
            yield from within(node.subgraph)


def goto_and_edge(flow: Flow) -> Iterator[Finding]:
    for node, usage in flow.usage.items():
        fixed = flow.fixed[node]
        gotos = [
            "a computed node" if edge.target == UNKNOWN else edge.target
            for edge in flow.out[node]
            if edge.kind == "goto" and edge.label != "on error"
            if [edge.target] != fixed and edge.target not in usage.sends
        ]
        chooses = gotos and "Command" in usage.names and "" not in usage.sends
        if fixed and chooses and "PARENT" not in usage.names:
            harm = (
                f"Node {node!r} chooses {listed(gotos)} with Command(goto=...), and also has an "
                f"edge to {listed(fixed)}. A goto does not replace an edge, so both are followed."
            )
            mend = "Remove the edge, and name its target in a goto where it is wanted."
            example = f"return Command(goto={fixed[0]!r})  # With no add_edge from {node!r}."
            yield flow.finding("goto-and-edge", node, harm, mend, example)
