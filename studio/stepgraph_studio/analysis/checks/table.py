"""What each node and router reads and writes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from stepgraph.record.models import START
from stepgraph_studio.analysis.checks.flow import Flow


@dataclass(slots=True, frozen=True)
class Access:
    """Keys come in the state's order. Reads are known from the source, writes also from runs."""

    path: tuple[str, ...]
    """The node's name, after those of the nodes that enclose it."""
    router: str
    """The router after that node, or `""` for the node itself."""
    reads: tuple[str, ...]
    writes: tuple[str, ...] = ()
    in_place: tuple[str, ...] = ()
    reads_more: bool = False
    writes_more: bool = False
    """With `reads_more`, whether code that cannot be followed may use other keys too."""


def rows_of(flow: Flow) -> Iterator[Access]:
    def ordered(keys: Collection[str]) -> tuple[str, ...]:
        return tuple(key for key in flow.keys if key in keys)

    for node in (START, *flow.nodes):
        path = (*flow.scope, node)
        if (usage := flow.usage.get(node)) is not None:
            inner = flow.nodes[node].subgraph if flow.is_graph(node) else None
            yield Access(
                path,
                "",
                ordered(inner.input_schema.get("properties", ()) if inner else usage.reads),
                ordered(flow.writes(node)),
                ordered(usage.mutated | flow.seen[node].in_place),
                usage.reads_more and not inner,
                usage.returns.writes_more or usage.returns.whole_state,
            )
        for name, router in flow.routers[node].items():
            changed = ordered(router.mutated)
            yield Access(path, name, ordered(router.reads), (), changed, router.reads_more)
