"""One `StateGraph` as its source declares it. Each part points into the file's syntax tree."""

import ast
from dataclasses import dataclass, field
from typing import Literal

from stepgraph_studio.builder.code import Function, argument

type Label = str | bool | int | None
NODE_METHODS = ("add_node", "add_sequence")


@dataclass(slots=True)
class Call:
    """A call on the builder, or the one that makes it."""

    method: str
    node: ast.Call
    statement: ast.stmt
    alone: bool
    """Whether it is all that its statement does."""


@dataclass(slots=True)
class Node:
    name: str
    call: Call
    named_by: ast.expr | None
    """`None` if it takes its function's name."""
    action: ast.expr
    function: Function | None


@dataclass(slots=True)
class Edge:
    sources: tuple[str, ...]
    target: str
    call: Call
    is_join: bool = False


@dataclass(slots=True)
class Router:
    source: str
    name: str
    call: Call
    function: Function | None
    path: ast.expr | None
    routes: dict[Label, str]
    form: Literal["dict", "list", "annotation", "inferred"]
    """Where the routes were read from."""
    mapping: ast.expr | None


@dataclass(slots=True)
class Wiring:
    key: str
    """Tells it from the file's other graphs, and outlasts edits."""
    variable: str
    made: Call
    top: ast.stmt
    """The module's statement that holds `made`."""
    names: list[str]
    """What it goes by: its builder, its compiled graphs and its factory."""
    scope: dict[str, ast.AST]
    """The definitions and assigned values in sight."""
    calls: list[Call] = field(default_factory=list)
    nodes: dict[str, Node] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    routers: list[Router] = field(default_factory=list)
    compiles: list[ast.Call] = field(default_factory=list)
    """The first makes the graph that the file offers."""
    opaque: list[ast.stmt] = field(default_factory=list)
    """Statements that change the builder in ways that only running them would show."""
    mentions: list[ast.expr] = field(default_factory=list)
    """Where the calls name nodes."""

    @property
    def schema(self) -> ast.expr | None:
        return argument(self.made.node, 0, "state_schema")

    def routers_of(self, source: str) -> list[Router]:
        return [router for router in self.routers if router.source == source]

    def functions(self) -> list[Function]:
        parts: list[Node | Router] = [*self.nodes.values(), *self.routers]
        return list(dict.fromkeys(part.function for part in parts if part.function))
