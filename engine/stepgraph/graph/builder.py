"""Declaring a graph: nodes, edges and policies, checked and frozen into a blueprint."""

import dataclasses
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Self

from stepgraph.errors import InvalidGraphError, UnsupportedError, suggest
from stepgraph.graph.action import Action
from stepgraph.graph.blueprint import Blueprint, Compiled, Join, Node, Router
from stepgraph.graph.policies import CachePolicy, RetryPolicy, TimeoutPolicy
from stepgraph.graph.schema import Key, Schema
from stepgraph.graph.source import name_of
from stepgraph.record.models import EDIT, END, START, Why

type Retry = RetryPolicy | Sequence[RetryPolicy] | None
type Timeout = float | timedelta | TimeoutPolicy | None
type PathMap = Mapping[Any, str] | Sequence[str] | None

_IDLE = (("debug", False), ("print_mode", ()))
"""LangGraph's defaults, which ask for nothing."""
_RENAMED = {
    "config_schema": "context_schema",
    "input": "input_schema",
    "output": "output_schema",
    "retry": "retry_policy",
    "checkpoint_during": "durability",
}


def refuse(call: str, parameters: dict[str, Any]) -> None:
    """No parameter is ignored in silence."""
    for name, value in parameters.items():
        if value is None or (name, value) in _IDLE:
            continue
        advice = f" Use {_RENAMED[name]!r}." if name in _RENAMED else ""
        raise UnsupportedError(f"Stepgraph's {call}() has no parameter {name!r}.{advice}")


class GraphBuilder:
    def __init__(
        self,
        state_schema: Any,
        context_schema: Any = None,
        *,
        input_schema: Any = None,
        output_schema: Any = None,
        **unsupported: Any,
    ) -> None:
        refuse("StateGraph", unsupported)
        self.state_schema, self.context_schema = state_schema, context_schema
        self.input_schema = input_schema or state_schema
        self.output_schema = output_schema or state_schema
        self.nodes: dict[str, Node] = {}
        self._edges: dict[tuple[str, str], None] = {}
        self._joins: dict[Join, None] = {}
        self._routers: dict[str, list[Router]] = {}
        self._keys: dict[str, Key] = {}
        self._schemas: list[Schema] = []
        state = self._schema(state_schema)
        self._roles = state, self._schema(self.input_schema), self._schema(self.output_schema)
        self._defaults = Node("", state)

    def add_node(
        self,
        node: Any,
        action: Any = None,
        *,
        defer: bool = False,
        metadata: dict[str, Any] | None = None,
        input_schema: Any = None,
        retry_policy: Retry = None,
        cache_policy: CachePolicy | None = None,
        error_handler: Any = None,
        destinations: dict[str, str] | Sequence[str] | None = None,
        timeout: Timeout = None,
        **unsupported: Any,
    ) -> Self:
        """Adds a function, a runnable or a compiled graph, under its own name or a given one."""
        refuse("add_node", unsupported)
        name, action = (_text(node), action) if isinstance(node, str) else (name_of(node), node)
        if name in self.nodes:
            raise InvalidGraphError(
                f"There is already a node {name!r}. Give this one another name."
            )
        if name in (START, END, EDIT, "") or "|" in name or ":" in name:
            raise InvalidGraphError(
                f"A node cannot be named {name!r}: it is reserved, or has | or :."
            )
        if action is None:
            raise InvalidGraphError(f"Node {name!r} needs a function.")
        call = Action(action)
        schema = self._schema(input_schema or call.state_type() or self.state_schema)
        ends = call.goto_names() if destinations is None else destinations
        self.nodes[name] = Node(
            name,
            schema,
            call,
            subgraph=action if isinstance(action, Compiled) else None,
            metadata=dict(metadata or {}),
            defer=defer,
            retry=_policies(retry_policy),
            cache=cache_policy,
            timeout=TimeoutPolicy.coerce(timeout),
            handler=_handler(f"__error_handler__{name}", schema, error_handler),
            destinations=dict(ends) if isinstance(ends, Mapping) else dict.fromkeys(ends, ""),
        )
        return self

    def set_node_defaults(
        self,
        *,
        retry_policy: Retry = None,
        cache_policy: CachePolicy | None = None,
        error_handler: Any = None,
        timeout: Timeout = None,
        **unsupported: Any,
    ) -> Self:
        """Sets policies for every node of this graph that has none of its own."""
        refuse("set_node_defaults", unsupported)
        defaults = self._defaults
        handler = _handler("__default_error_handler__", defaults.schema, error_handler)
        defaults.retry = _policies(retry_policy) or defaults.retry
        defaults.cache = cache_policy or defaults.cache
        defaults.handler = handler or defaults.handler
        defaults.timeout = TimeoutPolicy.coerce(timeout) or defaults.timeout
        return self

    def add_edge(self, start_key: str | Sequence[str], end_key: str) -> Self:
        """With a list of sources, `end_key` waits for them all."""
        sources = [start_key] if isinstance(start_key, str) else start_key
        if END in sources or end_key == START:
            raise InvalidGraphError("An edge cannot start at END or lead to START.")
        if isinstance(start_key, str):
            self._edges[_text(start_key), _text(end_key)] = None
        else:
            self._joins[Join(tuple(dict.fromkeys(map(_text, sources))), _text(end_key))] = None
        return self

    def add_conditional_edges(self, source: str, path: Any, path_map: PathMap = None) -> Self:
        action = Action(path)
        routers = self._routers.setdefault(_text(source), [])
        name = "condition" if action.name == "<lambda>" else action.name
        if any(router.name == name for router in routers):
            name = f"{name} {len(routers) + 1}"
        ends: dict[Hashable, str]
        if isinstance(path_map, Mapping):
            ends = {label: _text(target) for label, target in path_map.items()}
        else:
            ends = {label: _text(label) for label in path_map or action.returned_labels()}
        cls = action.state_type()
        routers.append(Router(name, action, cls and self._schema(cls), ends or None))
        return self

    def add_sequence(self, nodes: Sequence[Any]) -> Self:
        if not nodes:
            raise InvalidGraphError("A sequence needs at least one node.")
        named = [node if isinstance(node, tuple) else (name_of(node), node) for node in nodes]
        for index, (name, action) in enumerate(named):
            self.add_node(name, action)
            if index:
                self.add_edge(named[index - 1][0], name)
        return self

    def set_entry_point(self, key: str) -> Self:
        return self.add_edge(START, key)

    def set_conditional_entry_point(self, path: Any, path_map: PathMap = None) -> Self:
        return self.add_conditional_edges(START, path, path_map)

    def set_finish_point(self, key: str) -> Self:
        return self.add_edge(key, END)

    def validate(self, interrupt: Sequence[str] | None = None) -> Self:
        links = [*self._edges, *((s, join.target) for join in self._joins for s in join.needs)]
        links += [(name, end) for name, node in self.nodes.items() for end in node.destinations]
        for source, routers in self._routers.items():
            links += [(source, end) for r in routers for end in (r.ends or {END: END}).values()]
        for source, target in links:
            self._require([source], "An edge starts at", START)
            self._require([target], f"An edge from {source!r} leads to", END)
        if all(source != START for source, _ in links):
            raise InvalidGraphError("The graph has no entry point. Add an edge from START.")
        self._require(interrupt or (), "A pause is set at", "*")
        return self

    def _require(self, names: Iterable[str], use: str, allowed: str) -> None:
        for name in names:
            if name != allowed and name not in self.nodes:
                raise InvalidGraphError(
                    f"{use} {name!r}, which is not a node. {suggest(name, self.nodes)}"
                )

    def _blueprint(self) -> Blueprint:
        """A copy that later changes to the builder do not reach."""
        nodes = {START: Node(START, self._roles[0])}
        nodes |= {name: self._with_defaults(node) for name, node in self.nodes.items()}
        for name, node in nodes.items():
            node.routers = tuple(
                dataclasses.replace(r, taken={}) for r in self._routers.get(name, ())
            )
            node.triggers = (f"branch:to:{name}",)
        for source, target in self._edges:
            nodes[source].edges += ((target, Why("edge", source)),)
        for join in self._joins:
            for source in join.needs:
                nodes[source].joins += (join,)
            if target_node := nodes.get(join.target):
                trigger = f"join:{'+'.join(join.needs)}:{join.target}"
                target_node.triggers = tuple(sorted((*target_node.triggers, trigger)))
        return Blueprint(nodes, self._keys, self._schemas, self._roles, self.context_schema)

    def _with_defaults(self, node: Node, *, is_handler: bool = False) -> Node:
        defaults = self._defaults
        node = dataclasses.replace(
            node, retry=node.retry or defaults.retry, timeout=node.timeout or defaults.timeout
        )
        if node.timeout and node.action and node.action.coroutine is None:
            raise InvalidGraphError(
                f"Node {node.name!r} has a timeout, but is a sync function, which Python cannot "
                "stop. Make it async."
            )
        if not is_handler:
            node.cache = node.cache or defaults.cache
            if handler := node.handler or defaults.handler:
                node.handler = self._with_defaults(handler, is_handler=True)
                node.handler.schema = node.schema
        return node

    def _schema(self, cls: Any) -> Schema:
        for schema in self._schemas:
            if schema.cls is cls:
                return schema
        schema = Schema(cls)
        for name, key in schema.keys.items():
            known = self._keys.setdefault(name, key)
            if key.reducer and not _same_reducer(known, key):
                raise InvalidGraphError(
                    f"Key {name!r} has another reducer in {name_of(cls)} than in an earlier schema."
                )
        self._schemas.append(schema)
        return schema


def _text(name: Any) -> Any:
    """Names may be members of a string enum."""
    return str.__str__(name) if isinstance(name, str) else name


def _policies(retry: Retry) -> tuple[RetryPolicy, ...]:
    return (retry,) if isinstance(retry, RetryPolicy) else tuple(retry or ())


def _handler(name: str, schema: Schema, fn: Any) -> Node | None:
    return None if fn is None else Node(name, schema, Action(fn, handles_errors=True))


def _same_reducer(a: Key, b: Key) -> bool:
    names = {name_of(a.reducer), name_of(b.reducer)}
    return a.reducer is not None and (len(names) == 1 or "<lambda>" in names)
