"""A LangGraph graph's shape, read from its builder: `get_graph` drops and invents edges."""

from collections.abc import Collection
from typing import Any

from langgraph.pregel import Pregel

from stepgraph.bridge.internals import PREVIOUS
from stepgraph.bridge.private import RESULT_KEYS
from stepgraph.graph.describe import label_text
from stepgraph.graph.json_schema import json_schema, plain_metadata, type_name
from stepgraph.graph.source import graphs_used_by, inferred_edges, name_of, source_of
from stepgraph.record.models import END, START
from stepgraph.record.shape import UNKNOWN, EdgeShape, KeyShape, NodeShape, RouterShape, Shape

RUNTIME = "langgraph"


def describe(graph: Any, name: str = "", _outer: tuple[Any, ...] = ()) -> Shape:
    shape = Shape(
        name or graph.get_name(),
        RUNTIME,
        [
            _node(graph, node, (*_outer, graph))
            for node, spec in graph.nodes.items()
            if node != START and not getattr(spec, "is_error_handler", False)
        ],
        [],
        [
            KeyShape(key, type_name(channel.ValueType), _reducer(channel))
            for key, channel in state_channels(graph).items()
        ],
        context_schema=json_schema(graph.context_schema),
    )
    names = [node.name for node in shape.nodes]
    before, after = graph.interrupt_before_nodes, graph.interrupt_after_nodes
    shape.interrupt_before = names if before == "*" else list(before)
    shape.interrupt_after = names if after == "*" else list(after)
    if (builder := getattr(graph, "builder", None)) is None:
        _add_functions(shape, graph)
        return shape
    shape.edges = [edge for node in (START, *names) for edge in _edges(builder, node, names)]
    shape.routers = [
        RouterShape(node, router, source_of(function(branch.path)))
        for node, branches in builder.branches.items()
        for router, branch in branches.items()
    ]
    shape.input_schema = json_schema(builder.input_schema)
    shape.state_schema = json_schema(builder.state_schema)
    shape.output_keys = list(builder.schemas[builder.output_schema])
    return shape


def state_channels(graph: Any) -> dict[str, Any]:
    if hasattr(graph, "builder"):
        return dict(graph.builder.channels)
    if PREVIOUS in graph.channels:
        return {key: graph.channels[channel] for channel, key in RESULT_KEYS.items()}
    return {k: c for k, c in graph.channels.items() if k[:2] != "__" and hasattr(c, "ValueType")}


def subgraphs(graph: Any, node: str) -> list[Any]:
    """The graphs that a node is or calls, so far as its source shows."""
    if (spec := graph.nodes.get(node)) is None:
        return []
    found = [inner for inner in spec.subgraphs if isinstance(inner, Pregel)]
    return found or graphs_used_by(function(spec.bound), lambda v: issubclass(type(v), Pregel))


def function(runnable: Any) -> Any:
    """The user's function inside LangGraph's wrapper."""
    return getattr(runnable, "func", None) or getattr(runnable, "afunc", None) or runnable


def _reducer(channel: Any) -> str:
    reducer = getattr(channel, "operator", None) or getattr(channel, "reducer", None)
    if reducer is None:
        kind = type(channel).__name__
        if kind == "TranscriptChannel":
            return "add_messages"
        takes_one = kind.startswith("LastValue") or getattr(channel, "guard", False)
        return "" if takes_one else kind
    return name_of(reducer).removeprefix("_")


def _node(graph: Any, name: str, outer: tuple[Any, ...]) -> NodeShape:
    spec = graph.nodes[name]
    inner = next((g for g in subgraphs(graph, name) if all(g is not o for o in outer)), None)
    declared = graph.builder.nodes[name] if hasattr(graph, "builder") else None
    is_library = isinstance(spec.bound, Pregel) or hasattr(spec.bound, "tools_by_name")
    return NodeShape(
        name,
        source=None if is_library else source_of(function(spec.bound)),
        subgraph=describe(inner, _outer=outer) if inner else None,
        metadata=plain_metadata(spec.metadata),
        defer=bool(declared and declared.defer),
        policies=_policies(graph, spec),
    )


def _policies(graph: Any, spec: Any) -> dict[str, str]:
    policies = {}
    if retries := spec.retry_policy or graph.retry_policy:
        policies["retry"] = f"up to {max(policy.max_attempts for policy in retries)} attempts"
    if timeout := getattr(spec, "timeout", None):
        limits = {"in all": timeout.run_timeout, "idle": timeout.idle_timeout}
        policies["timeout"] = ", ".join(f"{s:g} s {kind}" for kind, s in limits.items() if s)
    if cache := spec.cache_policy or graph.cache_policy:
        policies["cache"] = f"for {cache.ttl:g} s" if cache.ttl else "until cleared"
    if handler := getattr(spec, "error_handler_node", None):
        policies["error handler"] = name_of(function(graph.nodes[handler].bound))
    return policies


def _edges(builder: Any, node: str, names: Collection[str]) -> list[EdgeShape]:
    edges = [EdgeShape(node, end) for start, end in sorted(builder.edges) if start == node]
    for starts, end in sorted(builder.waiting_edges):
        if node in starts:
            edges.append(EdgeShape(node, end, "join", needs=list(starts)))
    for router, branch in builder.branches.get(node, {}).items():
        if not branch.ends:
            edges += inferred_edges(node, router, function(branch.path), names)
        for label, end in (branch.ends or {}).items():
            edges.append(EdgeShape(node, end, "route", label_text(label), router))
    if (spec := builder.nodes.get(node)) is None:
        return edges
    labels = spec.ends if isinstance(spec.ends, dict) else dict.fromkeys(spec.ends or (), "")
    edges += [EdgeShape(node, end, "goto", label or "") for end, label in labels.items()]
    if not labels and not isinstance(spec.runnable, Pregel):
        edges += inferred_edges(node, "", function(spec.runnable), names)
    if not edges:  # A run that gets here ends here.
        edges.append(EdgeShape(node, END, inferred=True))
    if handler := getattr(spec, "error_handler_node", None):
        for edge in inferred_edges(node, "", function(builder.nodes[handler].runnable), names):
            edge.label = "on error"
            edges.append(edge)
    return edges


def _add_functions(shape: Shape, graph: Any) -> None:
    """An `@entrypoint` and the tasks that it names. A bare Pregel declares only where it starts."""
    inputs = graph.input_channels
    inputs = {inputs} if isinstance(inputs, str) else set(inputs)
    functional = PREVIOUS in graph.channels
    for node in list(shape.nodes):
        spec = graph.nodes[node.name]
        if inputs & set(spec.triggers):
            shape.edges.append(EdgeShape(START, node.name))
        shape.edges.append(EdgeShape(node.name, END if functional else UNKNOWN))
        for task in graphs_used_by(function(spec.bound), _is_task) if functional else ():
            name = name_of(task.func)
            shape.nodes.append(NodeShape(name, source_of(task.func)))
            shape.edges.append(EdgeShape(node.name, name, "goto", "calls", inferred=True))
    if functional:
        shape.input_schema = json_schema(graph.channels[START].ValueType)


def _is_task(value: Any) -> bool:
    return type(value).__name__ == "_TaskFunction"
