"""A graph as it was when it ran: enough to draw and explain it with no code present."""

from typing import Any, Literal

from msgspec import Struct

UNKNOWN = "__unknown__"
"""The target of an edge from a router whose source does not say where it leads."""


class Source(Struct, omit_defaults=True):
    file: str
    line: int
    text: str
    constants: dict[str, str] = {}
    """The numbers and flags that it takes from its module or closure, such as a limit."""


class KeyShape(Struct, omit_defaults=True):
    name: str
    type: str
    reducer: str = ""
    aliases: list[str] = []
    """Other names that an update may give it."""


class NodeShape(Struct, omit_defaults=True):
    name: str
    source: Source | None = None
    subgraph: Shape | None = None
    """The graph that the node is, or that its function calls."""
    metadata: dict[str, Any] = {}
    defer: bool = False
    policies: dict[str, str] = {}
    """Short descriptions, under `retry`, `timeout`, `cache` and `error handler`."""


class RouterShape(Struct, omit_defaults=True):
    node: str
    name: str
    source: Source | None = None


class EdgeShape(Struct, omit_defaults=True):
    source: str
    target: str
    kind: Literal["edge", "join", "route", "goto"] = "edge"
    label: str = ""
    router: str = ""
    inferred: bool = False
    """Whether it was read from a function's source, and not declared."""
    needs: list[str] = []
    """Of a join, all the nodes that it waits for."""


class Shape(Struct, omit_defaults=True):
    """START and END appear in `edges` only."""

    name: str
    runtime: str
    nodes: list[NodeShape]
    edges: list[EdgeShape]
    keys: list[KeyShape] = []
    routers: list[RouterShape] = []
    input_schema: dict[str, Any] = {}
    state_schema: dict[str, Any] = {}
    context_schema: dict[str, Any] = {}
    interrupt_before: list[str] = []
    interrupt_after: list[str] = []
    output_keys: list[str] = []
    """The keys that it gives back to its caller, or to the graph that it is a node of."""
