"""Nodes where branches meet, and that run twice or never."""

import itertools
from collections.abc import Iterator

from stepgraph.record.shape import UNKNOWN
from stepgraph_studio.analysis.checks.findings import Finding, listed
from stepgraph_studio.analysis.checks.flow import Flow, reach, reverse


def uneven_joins(flow: Flow) -> Iterator[Finding]:
    """One branch gets to a node while another, which leads there too, is still on its way."""
    before = reverse(flow.after)
    feeders: dict[tuple[str, str], set[str]] = {}
    reported: set[str] = set()
    for fork, a, b in flow.pairs:
        for node, other in ((a, b), (b, a)):
            if len(before[node]) < 2 or node in flow.sent or node in reported:
                continue
            if (fork, node) not in feeders:  # A way back round a loop is no second branch.
                later = reach(flow.after, [node], [fork])
                feeders[fork, node] = reach(before, before[node], later | {fork})
            if other in feeders[fork, node]:
                reported.add(node)
                yield _uneven(flow, node, fork, other, before[node])


def _uneven(flow: Flow, node: str, fork: str, other: str, sources: list[str]) -> Finding:
    harm = (
        f"The branches from {fork!r} reach {node!r} in different steps, so it runs once while "
        f"{other!r} is still at work, without that branch's results, and then again."
    )
    if all(edge.kind == "edge" for edge in flow.into[node]) and fork not in sources:
        mend = "Replace its edges with one that waits for all of them, or add it with defer=True."
        example = f"builder.add_edge({sources!r}, {node!r})"
    else:
        mend = "Defer it until the other branches are through."
        example = f"builder.add_node({node!r}, ..., defer=True)"
    return flow.finding("uneven-join", node, harm, mend, example)


def stuck_joins(flow: Flow) -> Iterator[Finding]:
    for node in flow.nodes:
        joins = {tuple(edge.needs) for edge in flow.into[node] if edge.kind == "join"}
        causes = [cause for needs in sorted(joins) if (cause := _never_met(flow, needs))]
        if (held := flow.seen[node].stuck) is not None:
            missing = [name for name in held.needs if name not in held.seen]
            causes.append(f"{listed(held.needs)}, but a run ended without {listed(missing)}")
        for cause in causes[:1]:
            harm = f"Node {node!r} waits for {cause}. The run then ends in silence without it."
            mend = "Give it a separate edge from each, and defer it so that it still runs once."
            example = f"builder.add_node({node!r}, ..., defer=True)"
            yield flow.finding("stuck-join", node, harm, mend, example)


def _never_met(flow: Flow, needs: tuple[str, ...]) -> str:
    if flow.into[UNKNOWN] or not flow.reachable.issuperset(needs):
        return ""
    before = reverse(flow.after)
    behind = {name: reach(before, [name]) for name in needs}
    for a, b in itertools.combinations(needs, 2):
        if a in behind[b] or b in behind[a]:
            continue
        if not any(_can_fork(flow, n, behind[a], behind[b]) for n in behind[a] & behind[b]):
            return f"both {a!r} and {b!r}, but a run takes the route to only one of them"
    return ""


def _can_fork(flow: Flow, node: str, first: set[str], second: set[str]) -> bool:
    """Whether one visit to a node can start a branch into each of two sets."""
    always = [edge for edge in flow.out[node] if edge.kind in ("edge", "join")]
    groups = [{edge.target} for edge in always]
    for edges in flow.choices(node):
        if flow.chooser(edges[0]).returns.single:
            groups.append({edge.target for edge in edges})
        else:
            groups += [{edge.target} for edge in edges]
    ones = [index for index, group in enumerate(groups) if not first.isdisjoint(group)]
    others = [index for index, group in enumerate(groups) if not second.isdisjoint(group)]
    return bool(ones and others) and len({*ones, *others}) > 1
