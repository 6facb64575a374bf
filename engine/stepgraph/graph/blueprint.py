"""A compiled graph's fixed structure: all that a run needs to know, worked out once."""

import zlib
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stepgraph.graph.action import Action
from stepgraph.graph.policies import CachePolicy, RetryPolicy, TimeoutPolicy
from stepgraph.graph.schema import Key, Schema, Values
from stepgraph.graph.source import graphs_used_by
from stepgraph.record.models import START, Why


@dataclass(slots=True, frozen=True)
class Router:
    name: str
    action: Action
    schema: Schema | None
    ends: dict[Hashable, str] | None
    """The node for each label, or `None` if it returns node names."""
    taken: dict[str, tuple[Any, Why]] = field(default_factory=dict)
    """Where each text label that it has returned led."""


class Join(NamedTuple):
    needs: tuple[str, ...]
    target: str


@dataclass(slots=True, eq=False)
class Node:
    name: str
    schema: Schema
    action: Action | None = None
    """`None` for START, for an edit, and for a recorded node that the graph no longer has."""
    subgraph: Compiled | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    defer: bool = False
    retry: tuple[RetryPolicy, ...] = ()
    cache: CachePolicy | None = None
    timeout: TimeoutPolicy | None = None
    handler: Node | None = None
    destinations: dict[str, str] = field(default_factory=dict)
    """Where its Commands are declared to go, each with a label for the picture."""
    edges: tuple[tuple[str, Why], ...] = ()
    joins: tuple[Join, ...] = ()
    routers: tuple[Router, ...] = ()
    triggers: tuple[str, ...] = ()
    """LangGraph's names for what can schedule it, which streams and metadata show."""
    _called: list[Compiled] | None = None

    def graphs(self) -> list[Compiled]:
        """The graph that it is, or those that its source names."""
        if self._called is None:
            origin = self.action and self.action.origin
            self._called = (
                [self.subgraph]
                if self.subgraph
                else graphs_used_by(origin, lambda value: issubclass(type(value), Compiled))
            )
        return self._called


class Blueprint:
    def __init__(
        self,
        nodes: dict[str, Node],
        keys: dict[str, Key],
        schemas: list[Schema],
        roles: tuple[Schema, Schema, Schema],
        context_type: Any,
    ) -> None:
        self.with_start = nodes.copy()
        self.start = nodes.pop(START)
        self.nodes = nodes
        self.state, self.input, self.output = roles
        self.context_type = context_type
        self.keys = {name: key for name, key in keys.items() if not key.managed}
        self.ignored = {name for name, key in keys.items() if key.managed} | {"__interrupt__"}
        """Names that an update may carry along from a node's input or a run's output."""
        self.aliases = {a: name for s in schemas for a, name in s.aliases.items() if a not in keys}
        self.reduced = [key for key in self.keys.values() if key.reducer]
        self.prepared = {key.name for key in self.reduced if key.prepare}
        self.impure = {key.name for key in self.reduced if not key.pure}
        self.validates = any(schema.kind == "model" for schema in roles)
        self.signature = zlib.crc32("|".join(sorted(nodes)).encode(errors="replace"))
        """Tells the subgraphs that one node calls apart."""

    def initial(self, supplied: Collection[str] = ()) -> Values:
        """Reduced keys before their first write: the schema's default, unless input replaces it."""
        values = {}
        for key in self.reduced:
            make = key.default if key.default and key.name not in supplied else key.empty
            value = make() if make else None
            if value is None and key.empty:
                value = key.empty()
            if value is not None:
                values[key.name] = value
        return values


class Compiled:
    """What this package needs to know of a compiled graph; the runtime adds the rest."""

    blueprint: Blueprint
    name: str
    interrupt_before: tuple[str, ...]
    interrupt_after: tuple[str, ...]
