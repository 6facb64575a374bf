"""Writes that clash, are lost or are doubled, for want of the right reducer."""

import re
from collections import defaultdict
from collections.abc import Iterator

from stepgraph_studio.analysis.checks.findings import Finding, listed
from stepgraph_studio.analysis.checks.flow import Flow, reach, reverse

_LIST = re.compile(r"(Optional\[)?(list|List|Sequence)\b")
_APPENDING = ("add", "iadd", "concat")


def parallel_writers(flow: Flow) -> Iterator[Finding]:
    plain = {name for name, key in flow.keys.items() if not key.reducer and flow.has_keys}
    writes = {node: flow.writes(node, always=True) & plain for node in flow.nodes}
    rivals: dict[str, set[str]] = defaultdict(set)
    for _, a, b in flow.pairs:
        for key in writes[a] & writes[b]:
            rivals[key] |= {a, b}
    for node in flow.nodes:
        for key in writes[node] if flow.sent.get(node) else ():
            rivals[key].add(node)
        for key in flow.seen[node].rivals.keys() & plain:
            rivals[key] |= flow.seen[node].rivals[key]
    for key, names in sorted(rivals.items()):
        nodes = [name for name in flow.nodes if name in names]
        who = listed(nodes) if len(nodes) > 1 else f"Several Sends to {nodes[0]!r}"
        harm = f"{who} write {key!r} in the same step. It has no reducer, so the step fails."
        mend = "Give the key a reducer that combines their writes, or give each a key of its own."
        if any(map(flow.is_graph, nodes)):
            mend += " A subgraph that only reads the key can leave it out of its output_schema."
        yield flow.finding("missing-reducer", nodes[0], harm, mend, _declaration(flow, key), key)


def replaced_lists(flow: Flow) -> Iterator[Finding]:
    """A list that one node fills, and that a later one replaces before anybody has read it."""
    links = flow.links(lambda edge: edge.kind in ("edge", "join"))
    writes = {node: flow.writes(node, always=True) for node in flow.nodes}
    for key in (k.name for k in flow.keys.values() if not k.reducer and _LIST.match(k.type)):
        fillers = [
            node
            for node, usage in flow.usage.items()
            if key in writes[node] and usage.legible and key not in usage.returns.emptied
        ]
        if len(fillers) < 2:
            continue
        readers = {node for node in flow.nodes if flow.may_read(node, key)}
        # A reader beside the path, or a person at a pause, may be whom the first list was for.
        readers |= {*flow.shape.interrupt_before, *flow.shape.interrupt_after}
        served = {node for node in links if readers.intersection(flow.after[node])}
        onward = {node: [] if node in served else targets for node, targets in links.items()}
        starts = [t for node in fillers if not flow.routers[node] for t in onward[node]]
        blind = reach(onward, starts, readers)
        if later := [node for node in fillers if node in blind]:
            feeding = reach(reverse(onward), later)
            harm = (
                f"{listed(node for node in fillers if node in feeding)} each replace the list "
                f"{key!r} with their own items, so all but the last node's are lost unread."
            )
            mend = "Give the key a reducer that appends."
            yield flow.finding(
                "missing-reducer", later[0], harm, mend, _declaration(flow, key), key
            )


def _declaration(flow: Flow, key: str) -> str:
    kind = flow.keys[key].type
    if re.match(r"(?i)(dict|set)\b", kind):
        return f"{key}: Annotated[{kind}, operator.or_]"
    if _LIST.match(kind):
        return f"{key}: Annotated[{kind}, operator.add]"
    return f"{key}: Annotated[list[{kind}], operator.add]  # Each node returns a list of one."


def doubled_subgraphs(flow: Flow) -> Iterator[Finding]:
    """On LangGraph a subgraph returns its whole state, and the parent's reducer adds it again."""
    for name, node in flow.nodes.items() if flow.shape.runtime == "langgraph" else ():
        keys = set(flow.seen[name].doubled)
        if node.subgraph is not None and flow.is_graph(name) and flow.gets_state(name):
            before = reverse(flow.after)
            earlier = reach(before, before[name]) & flow.nodes.keys()
            keys.update(
                key.name
                for key in node.subgraph.keys
                if key.name in node.subgraph.output_keys
                and key.name in node.subgraph.input_schema.get("properties", ())
                and key.name in flow.keys
                and flow.keys[key.name].reducer in _APPENDING
                and (key.reducer in _APPENDING or not _is_replaced(flow, name, key.name))
                and any(key.name in flow.writes(other) for other in earlier)
            )
        for key in sorted(keys):
            harm = (
                f"The subgraph {name!r} hands back all of {key!r}, with what it was given, and the "
                "reducer adds that again: everything already there is doubled."
            )
            mend = "Keep the key out of the subgraph's input, so that it returns only what it adds."
            example = f"StateGraph(Inner, input_schema=Input)  # Input lacks {key!r}."
            yield flow.finding("doubled-subgraph", name, harm, mend, example, key)


def _is_replaced(flow: Flow, node: str, key: str) -> bool:
    """Whether the subgraph may put a value of its own in place of the one that it was given."""
    shape = flow.nodes[node].subgraph
    assert shape is not None
    inner = Flow(shape, (), {})
    return any(u.returns.writes_more or key in u.returns.writes for u in inner.usage.values())
