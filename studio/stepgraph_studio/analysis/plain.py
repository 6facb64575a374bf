"""A record's inert values as JSON, for scripts and for the editor, and users' JSON as values.

The JSON names no types: a model is its fields, a set is a list, a date is its ISO text. The editor
gets the types back from the value that it replaces.
"""

import base64
import datetime
import json
import re
import types
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

from stepgraph.errors import CodecError, UsageError
from stepgraph.record import codec
from stepgraph.record.codec import Foreign

MOST_JSON = 64 << 20
"""Characters in one input, answer or edit."""
_SCALARS = (str, int, types.NoneType, float, bool)
_SEQUENCES = (list, tuple, deque)
_TEXT = frozenset({str})


def to_plain(value: Any) -> Any:
    """An inert value, made of only what JSON holds. Floats that are not finite stay as they are."""
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, _SEQUENCES):
        return [item if type(item) in _SCALARS else to_plain(item) for item in value]
    if type(value) is dict and _TEXT.issuperset(map(type, value)):
        return {k: item if type(item) in _SCALARS else to_plain(item) for k, item in value.items()}
    if isinstance(value, Foreign):
        return _foreign(value)
    if isinstance(value, Mapping):
        return dict(zip(key_names(value), map(to_plain, value.values()), strict=True))
    if isinstance(value, set | frozenset):
        return sorted(map(to_plain, value), key=_set_order)
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, types.SimpleNamespace):
        return to_plain(vars(value))
    return value.pattern if isinstance(value, re.Pattern) else str(value)


def key_names(keys: Iterable[Any]) -> list[str]:
    """A distinct JSON name for each key of a mapping. Text keys keep their own."""
    keys = list(keys)
    taken = {key for key in keys if type(key) is str}
    names = []
    for key in keys:
        name = key
        if type(key) is not str:
            shown = to_plain(key)
            name = shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
            while name in taken:
                name += f" ({type(key).__name__})"
            taken.add(name)
        names.append(name)
    return names


def to_text(value: Any, *, indent: int | None = None) -> str:
    """An inert value as JSON."""
    text = json.dumps(to_plain(value), indent=indent, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()  # Lone surrogates become escapes.


def parse(text: str, what: str) -> Any:
    """A user's JSON, with big integers, `1.0` and `NaN` exact. `what` names it in an error."""
    if len(text) > MOST_JSON:
        raise UsageError(f"{what} is over the limit of {MOST_JSON >> 20} MB of JSON.")
    try:
        return json.loads(text.removeprefix("\ufeff"), object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        cause = _cause(error)
    except RecursionError:
        cause = "it is nested too deeply"
    except ValueError as error:
        cause = str(error)
    raise UsageError(f"{what} is not valid JSON: {cause}.")


def parse_object(text: str, what: str) -> dict[str, Any]:
    value = parse(text, what)
    if not isinstance(value, dict):
        raise UsageError(f'{what} must be a JSON object, such as {{"key": "value"}}.')
    return value


def _cause(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return "it is empty"
    near = error.doc[max(0, error.pos - 12) : error.pos + 20]
    words = error.msg.removesuffix(" at")
    return f"{words} at line {error.lineno}, column {error.colno}, near {' '.join(near.split())!r}"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key in entries:
            raise ValueError(f"the key {key!r} is given twice")
        entries[key] = value
    return entries


def _set_order(item: Any) -> tuple[float, str]:
    return (item, "") if isinstance(item, int | float) else (0, json.dumps(item))


def _foreign(value: Foreign) -> Any:
    if (fields := value.fields) is not None:
        if value.qualified.startswith("langchain_core.messages."):
            fields = {k: v for k, v in fields.items() if k == "content" or v not in (None, {}, [])}
        return to_plain(fields)
    if value.kind == "enum":
        return to_plain(value.parts[1])
    if value.kind == "error":
        return {"error": value.name, "args": to_plain(value.parts[0])}
    if value.kind == "subclass":
        return to_plain(value.parts[0])
    if value.name.startswith("Secret"):
        return "**********"
    if value.name in ("ndarray", "generic"):
        try:
            return to_plain(codec.decode(codec.encode(value)).tolist())
        except CodecError:
            return f"a NumPy array of shape {tuple(value.parts[1])}"
    return to_plain(value.parts)
