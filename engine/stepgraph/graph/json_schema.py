"""Python types and metadata as the JSON that a record keeps, for forms and labels."""

import dataclasses
import json
import re
import typing
import warnings
from collections.abc import Mapping
from typing import Any

lazy from pydantic import ConfigDict, TypeAdapter
lazy from pydantic.json_schema import GenerateJsonSchema

from stepgraph.graph import hints
from stepgraph.record import secrets


def json_schema(schema: Any) -> dict[str, Any]:
    """The JSON Schema of a type. A part that has none accepts anything, so this never raises."""
    if schema is None:
        return {}
    with warnings.catch_warnings(action="ignore"):
        try:
            return _without_secrets(_generate(schema))
        except Exception:  # Users' types can fail in pydantic in any way.
            return _by_field(schema)


def _generate(annotation: Any) -> dict[str, Any]:
    class Lenient(GenerateJsonSchema):
        def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
            return {}

    # A list around the type lets the config reach it, whatever kind of type it is.
    adapter = TypeAdapter(list[annotation], config=ConfigDict(arbitrary_types_allowed=True))
    outer = adapter.json_schema(schema_generator=Lenient, by_alias=False)
    result, definitions = outer.get("items", {}), outer.get("$defs", {})
    if reference := result.get("$ref"):
        name = reference.rpartition("/")[2]
        recursive = json.dumps(reference) in json.dumps(definitions)
        result = definitions[name] if recursive else definitions.pop(name)
    return {**result, "$defs": definitions} if definitions else dict(result)


def _by_field(schema: Any) -> dict[str, Any]:
    names = hints.declared(schema) if isinstance(schema, type) else None
    return {"type": "object", "properties": {name: {} for name in names}} if names else {}


def _without_secrets(schema: dict[str, Any]) -> dict[str, Any]:
    """Defaults are often read from the environment."""
    for part in (schema, *schema.get("$defs", {}).values()):
        for name, field in part.get("properties", {}).items():
            if "default" in field and not secrets.storable({name: field["default"]}, "", []):
                del field["default"]
    return schema


def type_name(annotation: Any) -> str:
    """A type as a person would write it: `list[str]`, with no modules or reducers."""
    annotation = hints.bare(annotation)
    text = annotation.__name__ if type(annotation) is type else str(annotation)
    if "HumanMessage" in text and "ToolMessage" in text:
        return "list[AnyMessage]" if typing.get_origin(annotation) is list else "AnyMessage"
    text = re.sub(r"<(?:class|enum) '([^']*)'>", r"\1", text)
    return re.sub(r"""('[^']*'|"[^"]*")|(?:[A-Za-z_<][\w>]*\.)+""", lambda m: m[1] or "", text)


def plain_metadata(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    """A node's metadata as JSON data, without secrets."""
    kept = secrets.storable(metadata or {}, "", [])
    plain: dict[str, Any] = json.loads(json.dumps(kept, default=_as_plain, skipkeys=True))
    return plain


def _as_plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return sorted(value, key=str) if isinstance(value, set | frozenset) else str(value)
