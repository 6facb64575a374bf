"""What a form needs to know of a value's type: from its JSON Schema, or else from the value."""

import datetime
import decimal
from typing import Any

from stepgraph.record.answers import schema_errors
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.values import fields_of, items_of
from stepgraph_studio.review.requests import Schema, resolve

_SAYS_TYPE = {"type", "enum", "const", "anyOf", "oneOf", "properties"}
_FORMATS = {datetime.datetime: "date-time", datetime.date: "date", decimal.Decimal: "decimal"}
_OPTION_KEYS = ("options", "choices")
_RULES = {
    "minimum": "This must be at least {}.",
    "maximum": "This must be at most {}.",
    "exclusiveMinimum": "This must be more than {}.",
    "exclusiveMaximum": "This must be less than {}.",
    "multipleOf": "This must be a multiple of {}.",
    "minLength": "This is too short: the least number of characters is {}.",
    "maxLength": "This is too long: the greatest number of characters is {}.",
    "minItems": "Add more: the least number of items is {}.",
    "maxItems": "Remove some: the greatest number of items is {}.",
    "uniqueItems": "The same item is here twice.",
    "pattern": "This is not written the way it must be: {}",
}


def infer(value: Any) -> dict[str, Any]:
    """The schema of values like an inert one."""
    if (fields := fields_of(value)) is not None:
        names = plain.key_names(fields)
        properties = dict(zip(names, map(infer, fields.values()), strict=True))
        return {"type": "object", "properties": properties, "additionalProperties": not fields}
    if (items := items_of(value)) is not None:
        kinds = list(map(infer, items))
        alike = kinds and all(kind == kinds[0] for kind in kinds)
        return {"type": "array", "items": kinds[0] if alike else {}}
    if type(value) in _FORMATS:
        return {"type": "string", "format": _FORMATS[type(value)]}
    shown = plain.to_plain(value)
    if shown is None:
        return {"type": ["string", "null"]}
    if isinstance(shown, bool):
        return {"type": "boolean"}
    # A model writes 50 for an amount as readily as for a count, so neither is held to be whole.
    return {"type": "number" if isinstance(shown, int | float) else "string"}


def arms(schema: Any, root: Schema, value: Any) -> tuple[list[dict[str, Any]], bool]:
    """The forms that a value may take, and whether it may also be left without one."""
    whole = resolve(schema, root)
    if _SAYS_TYPE.isdisjoint(whole):
        return [whole | infer(value)], value is None
    options = whole.pop("anyOf", None) or whole.pop("oneOf", None)
    if options is None and isinstance(whole.get("type"), list):
        options = [{"type": kind} for kind in whole.pop("type")]
    found = [resolve(option, root) for option in options or [{}]]
    solid = [arm for arm in found if arm.get("type") != "null"] or [{}]
    if len(solid) > 1 and all("const" in arm for arm in solid):
        return [whole | {"enum": [arm["const"] for arm in solid]}], len(solid) < len(found)
    if len(solid) > 1:
        whole = {key: part for key, part in whole.items() if key not in ("title", "description")}
    merged = [arm | whole for arm in solid]
    merged = [arm | infer(value) if _SAYS_TYPE.isdisjoint(arm) else arm for arm in merged]
    return merged, len(solid) < len(found)


def free_answer(asked: Any) -> dict[str, Any]:
    """The kinds of answer offered where a question does not say what it expects."""
    fields = fields_of(asked) or {}
    kinds: list[dict[str, Any]] = [
        {"type": "string", "title": "Text"},
        {"type": "boolean", "title": "Yes or no"},
        {"type": "number", "title": "Number"},
    ]
    for key in _OPTION_KEYS:
        options = items_of(fields.get(key))
        if options and all(isinstance(option, str | int | float) for option in options):
            kinds.insert(0, {"enum": list(options), "title": "One of the options"})
    if fields or items_of(asked):
        kinds.append(infer(asked) | {"title": "An edited copy", "default": plain.to_plain(asked)})
    kinds.append({"type": "object", "title": "Named values"})
    return {"anyOf": kinds}


def misfits(schema: Schema, value: Any) -> list[tuple[tuple[str | int, ...], str]]:
    """Where a value breaks its schema, and how, in plain words."""
    return [
        (
            tuple(error.absolute_path),
            _RULES[rule].format(error.validator_value)
            if (rule := str(error.validator)) in _RULES
            else f"This does not fit: {error.message}.",
        )
        for error in schema_errors(schema, value)
    ]


def is_vague(schema: Schema) -> bool:
    """Whether a value says more about its own parts than its schema does."""
    is_bare = "properties" not in schema and not schema.get("items")
    is_holder = schema.get("type") in ("object", "array")
    return not (_SAYS_TYPE | {"$ref"}) & schema.keys() or (is_holder and is_bare)
