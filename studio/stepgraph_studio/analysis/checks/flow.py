"""One graph, without its subgraphs, laid out for checks: who follows whom, and who does what."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property

from stepgraph.record.models import END, ROOT_KEY, START
from stepgraph.record.shape import UNKNOWN, EdgeShape, Shape
from stepgraph_studio.analysis.checks.evidence import Evidence, Seen
from stepgraph_studio.analysis.checks.findings import Code, Finding
from stepgraph_studio.analysis.checks.usage import Usage, usage_of

_UNSEEN = Seen()
_MOST_PAIRS = 50_000


class Flow:
    def __init__(self, shape: Shape, scope: tuple[str, ...], evidence: Evidence) -> None:
        self.shape, self.scope = shape, scope
        self.nodes = {node.name: node for node in shape.nodes}
        self.keys = {key.name: key for key in shape.keys}
        self.has_keys = bool(shape.state_schema) and ROOT_KEY not in self.keys
        """Whether updates are dicts of keys, as they are not for a bare type or a function."""
        self.seen = {name: evidence.get((*scope, name), _UNSEEN) for name in self.nodes}
        self.usage = {node.name: usage_of(node.source) for node in shape.nodes}
        self.routers: dict[str, dict[str, Usage]] = defaultdict(dict)
        for router in shape.routers:
            self.routers[router.node][router.name] = usage_of(router.source)
        self.out: dict[str, list[EdgeShape]] = defaultdict(list)
        self.into: dict[str, list[EdgeShape]] = defaultdict(list)
        for edge in shape.edges:
            self.out[edge.source].append(edge)
            self.into[edge.target].append(edge)
        self.after = self.links(lambda edge: True)
        self.fixed = self.links(lambda edge: edge.kind == "edge")

    def finding(
        self, code: Code, node: str, harm: str, mend: str, example: str = "", key: str = ""
    ) -> Finding:
        source = self.nodes[node].source if node in self.nodes else None
        file, line = (source.file, source.line) if source else ("", 0)
        return Finding(code, (*self.scope, node), harm, mend, example, key, file, line)

    def links(self, counts: Callable[[EdgeShape], bool]) -> dict[str, list[str]]:
        """For START and each node, the nodes that such edges lead to."""
        return {
            name: list(
                {e.target: 0 for e in self.out[name] if e.target in self.nodes and counts(e)}
            )
            for name in (START, *self.nodes)
        }

    def functions(self, node: str) -> list[Usage]:
        """A node's own function, and its routers."""
        return [*([self.usage[node]] if node in self.usage else []), *self.routers[node].values()]

    def chooser(self, edge: EdgeShape) -> Usage:
        """The function that decides whether a route or a goto is taken."""
        if edge.kind == "route":
            return self.routers[edge.source].get(edge.router) or Usage()
        return self.usage.get(edge.source) or Usage()

    def choices(self, node: str) -> list[list[EdgeShape]]:
        """Its edges that are not always taken, grouped by who decides."""
        groups: dict[tuple[str, str], list[EdgeShape]] = defaultdict(list)
        for edge in self.out[node]:
            if edge.kind in ("route", "goto") and edge.label != "on error":
                groups[edge.kind, edge.router].append(edge)
        return list(groups.values())

    def is_graph(self, node: str) -> bool:
        return self.nodes[node].subgraph is not None and self.nodes[node].source is None

    def writes(self, node: str, *, always: bool = False) -> set[str]:
        """The keys that it may write or, with `always`, those that it writes on every visit."""
        returns, seen = self.usage[node].returns, self.seen[node]
        keys = set(returns.always if always else returns.writes)
        if returns.whole_state and not always:
            keys |= self.usage[node].assigned
        if returns.writes_more or not always:
            keys |= {key for key, n in seen.writes.items() if n == seen.visits or not always}
        if self.is_graph(node) and (inner := self.nodes[node].subgraph) is not None:
            own = [usage_of(part.source).returns for part in inner.nodes]
            written = {key for part in own for key in part.always}
            if self.shape.runtime == "langgraph" and node not in self.sent:
                written |= set(inner.input_schema.get("properties", ()))  # It hands back its input.
            keys |= written & set(inner.output_keys)
        return keys & self.keys.keys()

    def may_read(self, node: str, key: str) -> bool:
        return any(
            usage.reads_more or key in usage.reads or usage.returns.whole_state
            for usage in self.functions(node)
        )

    @cached_property
    def sent(self) -> dict[str, bool]:
        """The nodes that are known to get Sends, and whether many in one step."""
        found: dict[str, bool] = {}
        for usage in (usage for node in self.after for usage in self.functions(node)):
            for target, many in usage.sends.items():
                found[target] = many or found.get(target, False)
        return found

    def gets_state(self, node: str) -> bool:
        """Whether its argument is surely the state, and never a Send's payload."""
        return (
            bool(self.into[node])
            and not (self.into[UNKNOWN] or node in self.sent or "" in self.sent)
            and all(
                edge.kind in ("edge", "join") or self.chooser(edge).returns.single
                for edge in self.into[node]
            )
        )

    @cached_property
    def reachable(self) -> set[str]:
        return reach(self.after, [START])

    @cached_property
    def pairs(self) -> list[tuple[str, str, str]]:
        """Two nodes that can share a step, after the node where their branches part.

        Two branches are followed in step until they meet, or wait at a join. Only one of them may
        pass routers, since two routers' choices may well exclude each other.
        """
        free = {name for name, node in self.nodes.items() if not node.defer}
        chosen = self.links(lambda e: e.kind in ("route", "goto") and e.label != "on error")
        queue = [
            (fork, a, b)
            for fork in self.after
            if fork in self.reachable
            for first, second in self._forks(fork)
            for a, b in ((first, second), (second, first))
        ]
        found: dict[tuple[str, str], str] = {}
        for fork, a, b in queue:
            if a != b and a in free and b in free and (a, b) not in found:
                found[a, b] = fork
                if len(found) > _MOST_PAIRS:
                    break
                for following in (*self.fixed[a], *chosen[a]):
                    queue += [(fork, following, other) for other in self.fixed[b]]
        return [(fork, a, b) for (a, b), fork in found.items()]

    def _forks(self, node: str) -> Iterator[tuple[str, str]]:
        yield from itertools.combinations(self.fixed[node], 2)
        for edges in self.choices(node):
            targets = {edge.label or edge.target: edge.target for edge in edges}
            if edges[0].kind == "route":  # A goto beside an edge has a check of its own.
                yield from itertools.product(self.fixed[node], set(targets.values()) - {END})
            for labels in self.chooser(edges[0]).returns.together:
                yield from itertools.combinations([targets.get(x, x) for x in labels], 2)


def reach(
    links: Mapping[str, Collection[str]], starts: Iterable[str], avoid: Collection[str] = ()
) -> set[str]:
    """The starts, and all that follows them without passing a node to avoid."""
    queue = [name for name in starts if name not in avoid]
    found = set(queue)
    for name in queue:
        for following in links.get(name, ()):
            if following not in found and following not in avoid:
                found.add(following)
                queue.append(following)
    return found


def reverse(links: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    before: dict[str, list[str]] = defaultdict(list)
    for source, targets in links.items():
        for target in targets:
            before[target].append(source)
    return before


def cycles(links: Mapping[str, Collection[str]], among: Collection[str]) -> Iterator[list[str]]:
    """Each largest group of nodes that all lead to each other, in the order of `links`."""
    before, done = reverse(links), links.keys() - set(among)
    for name in links:
        if name not in done:
            behind = reach(before, before[name], done)
            group = reach(links, [name], links.keys() - behind) if name in behind else set()
            done |= group | {name}
            if group:
                yield [member for member in links if member in group]
