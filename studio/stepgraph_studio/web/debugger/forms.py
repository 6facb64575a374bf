"""Form fields from a JSON Schema, and values from what was typed in them.

A field that was not touched keeps its value exactly, and one that was emptied is left out.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from stepgraph.record.secrets import is_secret_name
from stepgraph_studio.analysis import plain

type Schema = Mapping[str, Any]
type Kind = Literal["text", "secret", "number", "choice", "chat", "json"]
_DEEPEST = 2
_FORMATS = {"date": "YYYY-MM-DD", "date-time": "YYYY-MM-DD hh:mm", "time": "hh:mm"}


@dataclass(slots=True, frozen=True)
class Field:
    name: str
    """Its name in the page: a prefix, a dot and the key."""
    key: str
    kind: Kind
    text: str
    hint: str = ""
    about: str = ""
    declared: str = ""
    """Its Python type, where that is known."""
    choices: tuple[tuple[str, str], ...] = ()
    """Each as JSON, with its label."""
    wanted: bool = True
    """Whether it is required or filled in. The others are folded away."""
    within: tuple[str, ...] = ()
    """The keys of the objects around it."""

    @property
    def label(self) -> str:
        return ".".join((*self.within, self.key))


def properties(schema: Schema) -> Mapping[str, Schema]:
    found: Mapping[str, Schema] = _resolve(schema, schema).get("properties", {})
    return found


def fields(schema: Schema, values: Mapping[str, Any], prefix: str) -> list[Field]:
    return list(_fields(schema, _resolve(schema, schema), values, prefix, ()))


def _fields(
    root: Schema, schema: Schema, values: Mapping[str, Any], prefix: str, within: tuple[str, ...]
) -> Iterator[Field]:
    """An object with declared keys gets a field for each, if they can hold its value."""
    for key, declared in schema.get("properties", {}).items():
        part, value = _resolve(declared, root), values.get(key, {})
        keys = part.get("properties", {}).keys()
        is_required = key in schema.get("required", ())
        if keys and len(within) < _DEEPEST and isinstance(value, dict) and value.keys() <= keys:
            for inner in _fields(root, part, value, f"{prefix}.{key}", (*within, key)):
                yield inner if is_required or key in values else replace(inner, wanted=False)
        else:
            yield field(part, key, values, prefix, is_required, within)


def field(
    schema: Schema,
    key: str,
    values: Mapping[str, Any],
    prefix: str,
    required: bool = True,
    within: tuple[str, ...] = (),
) -> Field:
    choices = schema.get("enum") or ([True, False] if schema.get("type") == "boolean" else [])
    kind = _kind(schema, key, choices)
    if kind == "json" and key == "messages" and not within:
        kind = "chat"
    text = _text(kind, values[key], choices) if key in values else ""
    if text is None:  # The value is not one that this kind of field can show.
        kind, text = "json", plain.to_text(values[key], indent=2)
    hint = {"array": "JSON list", "object": "JSON object"}.get(str(schema.get("type")), "JSON")
    if schema.get("default") is not None:
        default = schema["default"]
        hint = default if isinstance(default, str) else plain.to_text(default)
    elif kind != "json":
        hint = "number" if kind == "number" else _FORMATS.get(schema.get("format", ""), "")
    labelled = tuple((json.dumps(c), c if isinstance(c, str) else json.dumps(c)) for c in choices)
    about = str(schema.get("description", ""))
    wanted = key in values or kind == "chat" or (required and not values)
    return Field(f"{prefix}.{key}", key, kind, text, hint, about, "", labelled, wanted, within)


def read(form: list[Field], values: Mapping[str, Any], typed: Mapping[str, str]) -> dict[str, Any]:
    """`values`, with what was typed laid over them."""
    result = dict(values)
    for item in form:
        if item.name in typed:
            _lay(result, item.within, item, typed[item.name])
    return result


def _lay(values: dict[str, Any], within: tuple[str, ...], item: Field, text: str) -> None:
    if within:
        values[within[0]] = inner = dict(values.get(within[0], {}))
        _lay(inner, within[1:], item, text)
        if not inner:
            del values[within[0]]
    elif not text.strip():
        values.pop(item.key, None)
    elif item.kind in ("text", "secret"):
        values[item.key] = text
    elif item.kind == "chat":
        values[item.key] = [{"role": "user", "content": text}]
    else:
        values[item.key] = plain.parse(text, f"The value of {item.label!r}")


def _resolve(part: Any, root: Schema) -> Schema:
    """Looks through references, and through `Optional`."""
    if not isinstance(part, dict):
        return {}
    options = [o for o in part.get("anyOf", ()) if o != {"type": "null"}]
    if len(options) == 1:
        return {**_resolve(options[0], root), **part}
    return {**root.get("$defs", {}).get(str(part.get("$ref")).rpartition("/")[2], {}), **part}


def _kind(schema: Schema, key: str, choices: list[Any]) -> Kind:
    if choices:
        return "choice"
    if schema.get("type") == "string":
        return "secret" if is_secret_name(key) and key != "key" else "text"
    if schema.get("type") in ("integer", "number"):
        return "number"
    return "json"


def _text(kind: Kind, value: Any, choices: list[Any]) -> str | None:
    match kind, value:
        case "text" | "secret", str():
            return str(value)
        case "number", int() | float():
            return json.dumps(value)
        case "choice", _ if value in choices:
            return json.dumps(value)
        case "chat", [{"role": "user", "content": str(text)}] | [["user" | "human", str(text)]]:
            return text
        case "chat", [{"type": "human", "content": str(text)}]:
            return text
    return None
