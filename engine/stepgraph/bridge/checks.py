"""Refusing inputs and edits that LangGraph would drop in silence, or fail on once stored."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from stepgraph.bridge import values
from stepgraph.errors import InvalidUpdateError, UsageError, suggest
from stepgraph.record.models import ROOT_KEY


def check_input(graph: Any, input: Any) -> None:
    if input is None:
        raise UsageError("A run needs an input.")
    builder = getattr(graph, "builder", None)
    if builder is not None and ROOT_KEY not in builder.channels:
        if isinstance(input, dict):
            check_keys(input, builder.channels, "input")
        elif isinstance(input, str | int | float | list):
            raise InvalidUpdateError(
                f"The input must be a dict of state keys, not a {type(input).__name__}."
            )


def check_keys(given: Mapping[str, Any], keys: Mapping[str, Any], what: str) -> None:
    for key in given:
        if key not in keys:
            raise InvalidUpdateError(
                f"The {what} has the key {key!r}, which the state lacks. {suggest(key, keys)}"
            )


def check_state(schema: Any, state: Mapping[str, bytes]) -> None:
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        fields = {k: values.decode(v) for k, v in state.items() if k in schema.model_fields}
        try:
            schema.model_validate(fields, by_name=True)
        except ValidationError as error:
            if any(fault["type"] != "missing" or fault["loc"][1:] for fault in error.errors()):
                raise InvalidUpdateError(f"The edit does not fit the state: {error}") from None


def coerced(channel: Any, value: Any) -> Any:
    """Messages may be given as dicts, and need ids, also where they pass their reducer by."""
    reducer = getattr(channel, "operator", None)
    if getattr(reducer, "__name__", "").endswith("add_messages"):
        try:
            return channel.operator([], value)
        except (ValueError, NotImplementedError) as error:
            raise InvalidUpdateError(
                f"The edit of {channel.key!r} is no list of messages: {error}"
            ) from None
    return value
