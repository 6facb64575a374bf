"""Copying, comparing and merging data without encoding it.

Data is containers, dataclasses, models and arrays. Anything else, such as a client or a lock, and
any dataclass or model that holds such a thing, is passed by reference.
"""

import collections
import copy
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal

from stepgraph.graph.schema import is_model
from stepgraph.record.codec import ATOMS, is_table
from stepgraph.record.fixed_types import fixed_for

_ABSENT: Any = object()
_Kind = Literal["sequence", "mapping", "frozen", "tuple", "object", "flat", "value", "resource"]


def _classify(cls: type) -> _Kind:
    if issubclass(cls, list | collections.deque):
        return "sequence"
    if issubclass(cls, dict):
        return "mapping"
    if issubclass(cls, frozendict):
        return "frozen"
    if issubclass(cls, tuple):
        return "tuple"
    if dataclasses.is_dataclass(cls) or is_model(cls) or cls.__name__ == "SimpleNamespace":
        return "object"
    fixed = fixed_for(cls)
    if issubclass(cls, set | bytearray) or (fixed and fixed.name == "ndarray"):
        return "flat"
    is_value = fixed or issubclass(cls, str | int | float) or hasattr(cls, "__members__")
    return "value" if is_value else "resource"


_kind: Callable[[type], _Kind] = functools.lru_cache(maxsize=4096)(_classify)


def _fields(value: Any) -> dict[str, Any]:
    if hasattr(value, "__dict__"):
        return dict(vars(value))
    return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}


def _with_fields(value: Any, fields: dict[str, Any]) -> Any:
    twin = copy.copy(value)
    for name, item in fields.items():
        object.__setattr__(twin, name, item)
    return twin


class _Copier:
    def __init__(self) -> None:
        self._made: dict[int, Any] = {}
        self._resources = 0

    def __call__(self, value: Any) -> Any:
        cls = type(value)
        if cls in ATOMS:
            return value
        if (twin := self._made.get(id(value))) is not None:
            return twin
        if (cls is dict and ATOMS.issuperset(map(type, value.values()))) or (
            cls is list and ATOMS.issuperset(map(type, value))
        ):
            twin = self._made[id(value)] = value.copy()
            return twin
        if cls is list and len(value) > 16 and is_table(value):
            rows = map(self._made.setdefault, map(id, value), map(dict.copy, value), strict=True)
            twin = self._made[id(value)] = list(rows)
            return twin
        return self._nested(value, _kind(cls))

    def _nested(self, value: Any, kind: _Kind) -> Any:
        if kind == "tuple":
            return (
                value
                if hasattr(value, "n_fields")
                else tuple.__new__(type(value), map(self, value))
            )
        if kind == "frozen":
            return frozendict.__new__(type(value), {key: self(v) for key, v in value.items()})
        if kind == "object":
            return self._object(value)
        if kind in ("value", "resource"):
            self._resources += kind == "resource"
            return value
        twin = self._made[id(value)] = copy.copy(value)
        if kind != "flat":
            for key, item in value.items() if kind == "mapping" else enumerate(value):
                if type(item) not in ATOMS:
                    twin[key] = self(item)
        return twin

    def _object(self, value: Any) -> Any:
        self._made[id(value)] = value  # Until it is known to hold no resource.
        resources = self._resources
        fields = {
            k: self(v) for k, v in _fields(value).items() if type(v) not in ATOMS and k[:2] != "__"
        }
        for private in (getattr(value, "__pydantic_private__", None) or {}).values():
            self(private)
        if self._resources == resources:
            self._made[id(value)] = _with_fields(value, fields)
        return self._made[id(value)]


def copy_of(value: Any) -> Any:
    return value if type(value) in ATOMS else _Copier()(value)


def same(a: Any, b: Any) -> bool:
    """Equality that also copes with arrays, whose `==` gives no single truth."""
    try:
        if a is b or a == b:
            return True
        cls: Any = type(a)  # A dataclass with `eq=False` is never equal to its copy.
        unequal = cls.__eq__ is object.__eq__ and cls is type(b) and _kind(cls) == "object"
        return unequal and _fields(a) == _fields(b)
    except ValueError, TypeError:
        if type(a) is not type(b):
            return False
        match _kind(type(a)):
            case "sequence" | "tuple":
                return len(a) == len(b) and all(map(same, a, b, strict=True))
            case "mapping" | "frozen":
                return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
            case "object":
                return same(_fields(a), _fields(b))
            case "flat":
                return bool(a.shape == b.shape and a.tobytes() == b.tobytes())
        return False


class ConflictError(Exception):
    """Two changes to the same place."""


def merged(base: Any, a: Any, b: Any) -> Any:
    """One value with both `a`'s and `b`'s changes to `base`."""
    if same(base, a) or same(base, b):
        return b if same(base, a) else a
    if type(base) is type(a) is type(b):
        match _kind(type(base)):
            case "mapping":
                result = copy.copy(a)
                for key in {**base, **b}:
                    result[key] = merged(*(side.get(key, _ABSENT) for side in (base, a, b)))
                    if result[key] is _ABSENT:
                        del result[key]
                return result
            case "frozen":
                return frozendict.__new__(type(a), merged(dict(base), dict(a), dict(b)))
            case "sequence" if len(a) >= len(base) <= len(b):
                result = copy.copy(a)
                for index, item in enumerate(base):
                    result[index] = merged(item, a[index], b[index])
                result.extend(list(b)[len(base) :])
                return result
            case "object":
                return _with_fields(a, merged(_fields(base), _fields(a), _fields(b)))
            case "flat" if isinstance(base, set):
                return (a | b) - (base - a) - (base - b)
    if isinstance(a, str | bool) and a == b:  # Equal numbers or lists may be two additions.
        return a
    if a is b is _ABSENT:
        return a
    raise ConflictError
