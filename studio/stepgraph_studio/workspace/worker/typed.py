"""From a person's JSON back to typed values.

The new JSON is walked beside the old value and the declared type. A part whose JSON has not changed
is the old part itself, so it stays exact and is not judged again. A changed part takes the old
one's class where the declared type allows, and is checked by pydantic in its strict JSON mode.
"""

import collections.abc
import contextlib
import dataclasses
import difflib
import json
import sys
import typing
from collections.abc import Iterator, Mapping
from typing import Any

import typing_extensions

from stepgraph.errors import UsageError, suggest
from stepgraph.graph.hints import declared, unwrapped
from stepgraph.record import codec
from stepgraph.record.models import ROOT_KEY
from stepgraph.record.shape import Shape
from stepgraph_studio.analysis import plain
from stepgraph_studio.workspace.worker import leaves
from stepgraph_studio.workspace.worker.leaves import ABSENT, MisfitError

_JSON = (str, int, float, bool, type(None))
_COLLECTIONS = (list, tuple, set, frozenset, collections.deque)


def fit_state(
    given: Mapping[str, Any], old: Mapping[str, Any], hints: Mapping[str, Any]
) -> dict[str, Any]:
    """Typed values for state keys. The error has one line for each key at fault."""
    values, faults = {}, []
    for key, new in given.items():
        try:
            if key not in hints:
                raise UsageError(f"The state has no key {key!r}. {suggest(key, hints)}")
            values[key] = fit(new, old.get(key, ABSENT), hints[key], key)
        except UsageError as error:
            faults.append(str(error))
    if faults:
        raise UsageError("\n".join(faults))
    return values


def fit_input(given: Any, shape: Shape, hints: Mapping[str, Any]) -> Any:
    """A run's input. What goes to a reducer need not be of the key's own type."""
    if ROOT_KEY in hints or not shape.keys or not shape.input_schema.get("properties"):
        return given
    if not isinstance(given, dict):
        example = json.dumps({next(iter(shape.input_schema["properties"])): "..."})
        raise UsageError(f"The input must be a JSON object, such as {example}.")
    reduced = {key.name for key in shape.keys if key.reducer}
    aliases = shape.input_schema["properties"].keys() - hints.keys()
    checked = {key: new for key, new in given.items() if key not in reduced and key not in aliases}
    try:
        values = given | fit_state(checked, {}, hints)
    except UsageError as error:
        raise UsageError(f"The input does not fit the graph's schema. {error}") from None
    for key in reduced & given.keys() & hints.keys():
        with contextlib.suppress(UsageError):
            values[key] = fit(given[key], ABSENT, hints[key], key)
    return values


def fit(new: Any, old: Any = ABSENT, hint: Any = Any, path: str = "") -> Any:
    if old is not ABSENT and _text(old) == json.dumps(new):
        return old
    hint = type(None) if hint is None else unwrapped(hint)
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is typing.Annotated:
        if leaves.is_message_hint(hint):
            return _message(new, old, path)
        return leaves.constrained(fit(new, old, arguments[0], path), hint, path)
    if origin is typing.Union:
        return _union(new, old, arguments, path)
    if hint in (Any, object) or isinstance(hint, typing.TypeVar | str | typing.ForwardRef):
        return _like_old(new, old, path)
    if leaves.is_message_hint(hint):
        return _message(new, old, path)
    if isinstance(origin, type) and isinstance(new, dict):
        if typing_extensions.is_typeddict(origin):
            return _typed_dict(new, old, origin, path)
        if _has_fields(origin):
            return _instance(new, old, type(old) if isinstance(old, origin) else origin, path)
        if issubclass(origin, Mapping):
            return _mapping(new, old, origin, arguments, path)
    if isinstance(origin, type) and isinstance(new, list):
        kind = type(old) if isinstance(old, origin) and type(old) in _COLLECTIONS else None
        if kind := kind or next((k for k in _COLLECTIONS if issubclass(k, origin)), None):
            return _collection(
                new, old, kind, arguments if origin is tuple else arguments[:1], origin, path
            )
    return leaves.leaf(new, old, hint, path)


def _text(value: Any) -> str:
    shown = value if type(value) in _JSON else codec.decode_inert(codec.encode(value))
    return json.dumps(plain.to_plain(shown))


def _like_old(new: Any, old: Any, path: str) -> Any:
    """With no declared type, a value keeps its class if the new JSON is of the same form."""
    if old is ABSENT or type(old) in _JSON:
        return new
    shown = json.loads(_text(old))
    numbers = type(new) in (int, float) and type(shown) in (int, float)
    return fit(new, old, type(old), path) if type(new) is type(shown) or numbers else new


def _union(new: Any, old: Any, arms: tuple[Any, ...], path: str) -> Any:
    def rank(arm: Any) -> tuple[bool, bool]:
        cls = typing.get_origin(arm) or arm
        return cls not in type(old).__mro__[:-1] or type(old) in _JSON, cls is not type(new)

    faults = []
    for arm in sorted(arms, key=rank):
        try:
            return fit(new, old, arm, path)
        except MisfitError as error:
            if arm is not type(None):
                faults.append(error)
    raise max(faults, key=lambda fault: len(fault.path))


def _message(new: Any, old: Any, path: str) -> Any:
    same_kind = isinstance(new, dict) and new.get("type") == getattr(old, "type", ABSENT)
    return _instance(new, old, type(old), path) if same_kind else leaves.message(new, path)


def _has_fields(cls: type) -> bool:
    is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
    return is_named_tuple or dataclasses.is_dataclass(cls) or hasattr(cls, "model_fields")


def _hints(cls: type) -> dict[str, Any]:
    if hasattr(cls, "model_fields"):
        return {name: field.annotation for name, field in cls.model_fields.items()}
    try:
        return typing.get_type_hints(cls, include_extras=True)
    except NameError:  # It names a class that is local, or imported only for type checkers.
        return {name: Any for base in cls.__mro__ for name in declared(base)}


def _known(new: dict[str, Any], names: Any, cls: type, path: str) -> None:
    for name in new:
        if name not in names:
            raise MisfitError(path, f"{cls.__name__} has no field {name!r}. {suggest(name, names)}")


def _typed_dict(new: dict[str, Any], old: Any, cls: Any, path: str) -> dict[str, Any]:
    hints, before = _hints(cls), old if isinstance(old, dict) else {}
    _known(new, [*hints, *before], cls, path)
    for name in sorted(cls.__required_keys__ - new.keys()):
        optional = typing.get_origin(hints[name]) is typing.NotRequired
        if not optional and (name in before or not before):
            raise MisfitError(f"{path}.{name}", "this field is required.")
    return {
        name: fit(item, before.get(name, ABSENT), hints.get(name, Any), f"{path}.{name}")
        for name, item in new.items()
    }


def _instance(new: dict[str, Any], old: Any, cls: Any, path: str) -> Any:
    old = old if type(old) is cls else ABSENT
    hints = _hints(cls)
    shown = {} if old is ABSENT else json.loads(_text(old))
    if not leaves.takes_other_names(cls):
        _known(new, [*hints, *shown], cls, path)
    before = {name: getattr(old, name) for name in shown}
    fields = dict(new)
    for name, item in new.items():
        try:
            was = before.get(name, ABSENT)
            fields[name] = fit(item, was, hints.get(name, Any), f"{path}.{name}")
        except MisfitError:
            if not leaves.converts(cls, name):
                raise
    untouched = {name for name in fields if fields[name] is before.get(name, ABSENT)}
    return leaves.build(cls, fields, old, untouched, before.keys() - fields.keys(), path)


def _mapping(new: dict[str, Any], old: Any, cls: Any, hints: tuple[Any, ...], path: str) -> Any:
    key_hint, item_hint = hints if len(hints) == 2 else (Any, Any)
    before = old if isinstance(old, Mapping) else {}
    shown_keys = (codec.decode_inert(codec.encode(key)) for key in before)
    keys = dict(zip(plain.key_names(shown_keys), before, strict=True))
    kinds = set(map(type, before))
    key_hint = kinds.pop() if key_hint is Any and len(kinds) == 1 else key_hint
    entries = {}
    for name, item in new.items():
        where = f"{path}.{name}"
        key = keys[name] if name in keys else _key(name, key_hint, where)
        entries[key] = fit(item, before.get(key, ABSENT), item_hint, where)
    if isinstance(old, dict) and isinstance(old, cls):
        rebuilt = codec.decode(codec.encode(old))  # A defaultdict keeps its factory.
        rebuilt.clear()
        for key, item in entries.items():
            rebuilt[key] = item
        return rebuilt
    cls = frozendict if type(old) is frozendict and isinstance(old, cls) else cls
    return (
        cls(entries)
        if cls in (collections.OrderedDict, collections.Counter, frozendict)
        else entries
    )


def _key(name: str, hint: Any, path: str) -> Any:
    try:
        return fit(name, ABSENT, hint, path)
    except MisfitError:
        with contextlib.suppress(json.JSONDecodeError):
            return fit(json.loads(name), ABSENT, hint, path)
        raise


def _collection(
    new: list[Any], old: Any, kind: Any, hints: tuple[Any, ...], origin: type, path: str
) -> Any:
    before = list(old) if isinstance(old, _COLLECTIONS) else []
    fixed = origin is tuple and hints and hints[-1] is not Ellipsis
    if fixed and len(new) != len(hints):
        raise MisfitError(path, f"it must have {len(hints)} items, and has {len(new)}.")
    items = []
    for index, (item, was) in enumerate(zip(new, _counterparts(new, before), strict=True)):
        hint = hints[index if fixed else 0] if hints else Any
        if hint is Any and was is ABSENT and isinstance(item, dict):
            hint = _shared_class(before)
        items.append(fit(item, was, hint, f"{path}[{index}]"))
    try:
        return kind(items, old.maxlen) if type(old) is kind is collections.deque else kind(items)
    except TypeError as error:
        raise MisfitError(path, f"{error}.") from None


def _shared_class(items: list[Any]) -> Any:
    """The class that a new item of an untyped list takes from its neighbours."""
    classes = set(map(type, items))
    if classes and all(map(leaves.is_message_hint, classes)):
        return sys.modules["langchain_core.messages.base"].BaseMessage
    return classes.pop() if len(classes) == 1 and _has_fields(type(items[0])) else Any


def _counterparts(new: list[Any], old: list[Any]) -> Iterator[Any]:
    """For each new item the old one that it stands for: unchanged, moved, or changed in place."""
    before, after = list(map(_text, old)), list(map(json.dumps, new))
    by_text = dict(zip(before, old, strict=True))
    for _, start, end, first, last in difflib.SequenceMatcher(None, before, after).get_opcodes():
        written = set(after[first:last])
        changed = [index for index in range(start, end) if before[index] not in written]
        for index in range(first, last):
            beside = start + index - first
            if beside < end and before[beside] == after[index]:
                yield old[beside]
            elif after[index] in by_text:
                yield by_text[after[index]]
            elif changed:
                nearest = max(changed[:50], key=lambda i: _likeness(before[i], new[index]))
                changed.remove(nearest)
                yield old[nearest]
            else:
                yield ABSENT


def _likeness(old_text: str, new: Any) -> int:
    old = json.loads(old_text)
    if not isinstance(old, dict) or not isinstance(new, dict):
        return 0
    return sum(1 + (old[name] == new[name]) for name in old.keys() & new.keys())
