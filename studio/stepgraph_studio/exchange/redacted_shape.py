"""A graph's shape without its source, or without some of its state keys."""

import json
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from stepgraph.record.shape import Shape, Source
from stepgraph_studio.exchange.censor import Censor


def graphs_in(shape: Shape) -> Iterator[Shape]:
    yield shape
    for node in shape.nodes:
        if node.subgraph is not None:
            yield from graphs_in(node.subgraph)


def drop_source(shape: Shape) -> None:
    for graph in graphs_in(shape):
        graph.nodes = [replace(node, source=None) for node in graph.nodes]
        graph.routers = [replace(router, source=None) for router in graph.routers]


def learn_defaults(shape: Shape, censor: Censor) -> None:
    for graph in graphs_in(shape):
        for schema in (graph.input_schema, graph.state_schema):
            for name, field in schema.get("properties", {}).items():
                if name in censor.keys:
                    censor.learn([field.get("default"), field.get("examples")])


def drop_keys(shape: Shape, censor: Censor) -> None:
    def cleaned(source: Source | None) -> Source | None:
        return source and replace(source, text=censor.code(source.text))

    for graph in graphs_in(shape):
        graph.keys = [key for key in graph.keys if key.name not in censor.keys]
        for key in graph.keys:
            key.type = censor.code(key.type) if "'" in key.type else key.type
        graph.output_keys = [key for key in graph.output_keys if key not in censor.keys]
        graph.input_schema = _schema(graph.input_schema, censor)
        graph.state_schema = _schema(graph.state_schema, censor)
        graph.context_schema = _schema(graph.context_schema, censor)
        for node in graph.nodes:
            node.source, node.metadata = cleaned(node.source), censor.value(node.metadata)
        for router in graph.routers:
            router.source = cleaned(router.source)


def _schema(schema: dict[str, Any], censor: Censor) -> dict[str, Any]:
    """Also drops the types that only those keys used, which have defaults of their own."""
    clean: dict[str, Any] = _part(schema, censor)
    unused = clean.pop("$defs", {})
    while used := [name for name in unused if json.dumps(f"#/$defs/{name}") in json.dumps(clean)]:
        clean.setdefault("$defs", {}).update({name: unused.pop(name) for name in used})
    return clean


def _part(part: Any, censor: Censor) -> Any:
    if isinstance(part, list):
        return [_part(item, censor) for item in part]
    if not isinstance(part, dict):
        return part
    clean: dict[str, Any] = {}
    for word, value in part.items():
        if word in ("properties", "$defs"):
            clean[word] = {k: _part(v, censor) for k, v in value.items() if k not in censor.keys}
        elif word == "required":
            clean[word] = [name for name in value if name not in censor.keys]
        elif word == "description":
            clean[word] = censor.code(value)
        elif word in ("default", "examples", "enum", "const"):
            clean[word] = censor.value(value)
        else:
            clean[word] = _part(value, censor)
    return clean
