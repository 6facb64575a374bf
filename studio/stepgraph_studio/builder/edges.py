"""Edits to plain edges and joins."""

import ast
from collections.abc import Sequence

from stepgraph.errors import UsageError
from stepgraph.record.models import END, START
from stepgraph_studio.builder.code import argument, has_comment
from stepgraph_studio.builder.draft import Draft, code_only
from stepgraph_studio.builder.wiring import Call, Edge


def connect(draft: Draft, source: str, target: str) -> None:
    """An edge from `source` to the end gives way, as the run no longer ends there."""
    draft.check_ends(source, target)
    if find(draft, source, target):
        raise UsageError("That edge is already there.")
    if (ending := find(draft, source, END)) and not ending.is_join:
        retarget(draft, source, END, target)
    else:
        add(draft, source, target)


def disconnect(draft: Draft, source: str, target: str) -> None:
    """Of a join, only this source's part goes."""
    edge = _own_call(draft, source, target)
    listed = argument(edge.call.node, 0, "start_key")
    if not isinstance(listed, ast.List | ast.Tuple) or len(edge.sources) == 1:
        draft.remove_call(edge.call)
    elif len(edge.sources) == 2:
        draft.replace(listed, draft.code.source(listed.elts[1 - edge.sources.index(source)]))
    else:
        draft.remove_item(listed, edge.sources.index(source))


def retarget(draft: Draft, source: str, old: str, new: str) -> None:
    draft.check_ends(source, new)
    edge = _own_call(draft, source, old)
    target = argument(edge.call.node, 0 if edge.call.method == "set_entry_point" else 1, "end_key")
    if target is None or any(find(draft, one, new) for one in edge.sources):
        disconnect(draft, source, old)
        if not find(draft, source, new):
            add(draft, source, new)
    elif edge.is_join:  # It moves below the nodes, as LangGraph wants them added first.
        draft.remove_call(edge.call)
        _add_join(draft, edge.sources, new)
    else:
        draft.replace(target, draft.literal(new))


def join(draft: Draft, target: str, sources: Sequence[str]) -> None:
    """Makes `target` wait for all of `sources`. Others that it waited for keep plain edges."""
    if len(sources) == 1 or START in sources or target == END:
        raise UsageError("A join is a node that waits for two or more other nodes.")
    for source in sources:
        draft.check_ends(source, target)
    while old := next((e for e in draft.wiring.edges if e.is_join and e.target == target), None):
        draft.remove_call(old.call)
        for source in old.sources:
            if source not in sources and not find(draft, source, target):
                add(draft, source, target)
    for source in sources:
        while find(draft, source, target):
            disconnect(draft, source, target)
    if sources:
        _add_join(draft, sources, target)


def find(draft: Draft, source: str, target: str) -> Edge | None:
    return next((e for e in draft.wiring.edges if source in e.sources and e.target == target), None)


def add(draft: Draft, source: str, target: str) -> None:
    """Right after the edge that leads to `source`, so that the wiring reads in the run's order."""
    wiring = draft.wiring
    calls = [e.call for e in wiring.edges if e.target == source or source in e.sources]
    after = next((call for call in reversed(calls) if call.method == "add_edge"), None)
    draft.add_call("add_edge", draft.literal(source), draft.literal(target), after=after)


def unroll(draft: Draft, sequence: Call) -> None:
    """Writes `add_sequence` as its nodes and edges, so that each can change by itself."""
    if sequence.method != "add_sequence":
        return
    code, wiring = draft.code, draft.wiring
    if has_comment(code.source(argument(sequence.node, 0, "nodes") or sequence.node)):
        raise code_only("A sequence with comments in it", sequence.node)
    nodes = [node for node in wiring.nodes.values() if node.call is sequence]
    calls = [
        ("add_node", *map(code.source, filter(None, (node.named_by, node.action))))
        for node in nodes
    ]
    links = [(edge.sources[0], edge.target) for edge in wiring.edges if edge.call is sequence]
    position = wiring.calls.index(sequence)
    for offset, (method, *arguments) in enumerate(calls):
        draft.add_call(method, *arguments, after=draft.wiring.calls[position + offset])
    draft.remove_call(draft.wiring.calls[position])
    for source, target in links:
        add(draft, source, target)


def _add_join(draft: Draft, sources: Sequence[str], target: str) -> None:
    listed = ", ".join(map(draft.literal, sources))
    draft.add_call("add_edge", f"[{listed}]", draft.literal(target))


def _own_call(draft: Draft, source: str, target: str) -> Edge:
    if (edge := find(draft, source, target)) is None:
        if draft.wiring.opaque:
            raise code_only("That edge", draft.wiring.opaque[0])
        raise UsageError(f"There is no edge from {source!r} to {target!r}.")
    unroll(draft, edge.call)
    return find(draft, source, target) or edge
