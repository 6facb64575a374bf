"""Faults that a graph's shape, its source and its recorded runs give away.

A check speaks only when it is sure. Where source cannot be read, or hands the state to a helper,
it is taken to do the right thing until a run shows otherwise.
"""

from collections.abc import Iterator

from stepgraph.record.shape import Shape
from stepgraph_studio.analysis.checks import joins, keys, loops, reducers, routes
from stepgraph_studio.analysis.checks.evidence import Evidence, gather
from stepgraph_studio.analysis.checks.findings import CODES, Finding
from stepgraph_studio.analysis.checks.flow import Flow
from stepgraph_studio.analysis.checks.table import Access, rows_of

__all__ = ["CODES", "Access", "Evidence", "Finding", "access_table", "check", "gather"]

_CHECKS = (
    reducers.parallel_writers,
    reducers.replaced_lists,
    loops.unbounded_loops,
    routes.unreachable,
    keys.unknown_keys,
    keys.in_place_changes,
    routes.goto_and_edge,
    joins.uneven_joins,
    joins.stuck_joins,
    reducers.doubled_subgraphs,
    loops.growing_context,
)


def check(shape: Shape, evidence: Evidence | None = None) -> list[Finding]:
    """The findings for a graph and its subgraphs. `gather` makes the evidence from runs."""
    found: dict[tuple[object, ...], Finding] = {}
    for flow in _flows(shape, (), evidence or {}):
        for finding in (finding for one in _CHECKS for finding in one(flow)):
            found.setdefault((finding.code, finding.path, finding.key), finding)
    return list(found.values())


def access_table(shape: Shape, evidence: Evidence | None = None) -> list[Access]:
    """What each node and router reads and writes, subgraphs included."""
    return [row for flow in _flows(shape, (), evidence or {}) for row in rows_of(flow)]


def _flows(shape: Shape, scope: tuple[str, ...], evidence: Evidence) -> Iterator[Flow]:
    yield Flow(shape, scope, evidence)
    for node in shape.nodes:
        if node.subgraph is not None:
            yield from _flows(node.subgraph, (*scope, node.name), evidence)
