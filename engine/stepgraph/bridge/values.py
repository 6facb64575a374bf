"""LangGraph's values in our codec, including those that only LangGraph's serializer takes apart.

Reading its format imports and calls nothing that the data names. A user's object becomes a `Saved`,
which is plain data, and is built again only from a data class that the program has loaded.
"""

import dataclasses
import datetime
import enum
import pathlib
import re
from collections import deque
from collections.abc import Callable
from typing import Any

import msgpack
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import Item
from langgraph.types import Send
lazy import numpy

from stepgraph.errors import CodecError
from stepgraph.record import class_names, codec
from stepgraph.record.fixed_types import FIXED

# The extension codes of LangGraph's format.
_ONE_ARGUMENT, _ARGUMENTS, _KEYWORDS, _ISO_TEXT, _MODEL_V1, _MODEL, _ARRAY, _SNAPSHOT = range(8)
_LIBRARIES = ("langchain_core", "langgraph")
_serializer = JsonPlusSerializer()


@dataclasses.dataclass(eq=False)
class Saved:
    """An object as LangGraph's serializer keeps it."""

    type: str
    value: Any
    form: int


_MARK = class_names.name_of(Saved).encode()


def encode(value: Any, where: str) -> bytes:
    try:
        return codec.encode(value)
    except CodecError as cause:
        try:
            return codec.encode(_storable(value))
        except CodecError, TypeError, RecursionError:
            raise CodecError(f"Cannot store {where}: {cause}.") from None


def decode(data: bytes) -> Any:
    value = codec.decode(data)
    return revive(value) if _MARK in data else value


def unpack(kind: str, data: bytes) -> Any:
    """A value from LangGraph's serializer, with `Saved` for the objects of users' classes."""
    if kind in ("null", "bytes", "bytearray"):
        return _serializer.loads_typed((kind, data))
    if kind != "msgpack":
        raise CodecError(f"it holds values saved as {kind!r}, which cannot be read safely")
    try:
        return _unpack(data)
    except Exception as error:  # Damaged parts can fail in any way that a constructor can.
        raise CodecError(f"it holds a damaged value ({error!r})") from error


def revive(value: Any) -> Any:
    """Rebuilds each `Saved` or, as LangGraph does, leaves its data if its class is gone."""
    kind = type(value)
    if kind is Saved:
        parts = revive(value.value)
        cls = _find(value)
        return parts if cls is None else _build(cls, value.form, parts)
    if kind in (dict, frozendict):
        return kind({revive(key): revive(item) for key, item in value.items()})
    if kind in (list, tuple, set, frozenset, deque):
        return kind(map(revive, value))
    if dataclasses.is_dataclass(value) and kind.__module__.startswith("langgraph."):
        for field in dataclasses.fields(value):
            object.__setattr__(value, field.name, revive(getattr(value, field.name)))
    return value


def _storable(value: Any) -> Any:
    """Hands to LangGraph's serializer only the parts that the codec refuses."""
    if type(value) in (dict, frozendict):
        return type(value)({key: _storable(item) for key, item in value.items()})
    if type(value) in (list, tuple):
        return type(value)(map(_storable, value))
    try:
        codec.encode(value)
    except CodecError:
        return unpack(*_serializer.dumps_typed(value))
    return value


def _unpack(data: bytes) -> Any:
    return msgpack.unpackb(
        data, ext_hook=_extension, object_pairs_hook=_mapping, strict_map_key=False
    )


def _mapping(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    return {_hashable(key): item for key, item in pairs}


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if type(value) is list else value


def _extension(form: int, data: bytes) -> Any:
    parts = _unpack(data)
    if form == _SNAPSHOT:
        return parts
    if form == _ARRAY:
        dtype, shape, order, buffer = parts
        return numpy.frombuffer(buffer, dtype).reshape(shape, order=order)
    module, name, payload = parts[:3]
    package = module.partition(".")[0]
    if (module, name) == ("re", "compile"):
        return re.compile(*payload)
    if (fixed := FIXED.get(name)) is not None and fixed.module == package and fixed.standard:
        return _build(fixed.load(), form, payload)
    saved = Saved(f"{module}:{name}", payload, form)
    cls = _find(saved) if package in _LIBRARIES else None
    if cls is None or cls.__module__ != module or issubclass(cls, Send | Item):
        return saved
    return _build(cls, form, payload)


def _build(cls: Any, form: int, parts: Any) -> Any:
    if cls is Send:
        return send(*parts)
    if cls in (set, frozenset):
        return cls(map(_hashable, parts))
    try:
        if form == _ISO_TEXT:
            return cls.fromisoformat(parts)
        if form == _ONE_ARGUMENT:
            return cls(parts)
        return cls(*parts) if form == _ARGUMENTS else cls(**parts)
    except Exception:  # The class has changed since; LangGraph carries on in the same way.
        return cls.model_construct(**parts) if hasattr(cls, "model_construct") else parts


def send(node: str, argument: Any, timeout: Any = None) -> Send:
    return Send(node, argument) if timeout is None else Send(node, argument, timeout=timeout)


_COVERS: dict[int, Callable[[type], bool]] = {
    _ONE_ARGUMENT: lambda cls: (
        issubclass(cls, enum.Enum | set | frozenset | deque) or hasattr(cls, "get_secret_value")
    ),
    _ARGUMENTS: lambda cls: issubclass(
        cls, Send | pathlib.PurePath | datetime.date | datetime.timedelta
    ),
    _KEYWORDS: lambda cls: (
        dataclasses.is_dataclass(cls) or hasattr(cls, "_asdict") or issubclass(cls, datetime.time)
    ),
    _ISO_TEXT: lambda cls: issubclass(cls, datetime.datetime),
    _MODEL_V1: lambda cls: callable(getattr(cls, "dict", None)),
    _MODEL: lambda cls: hasattr(cls, "model_dump"),
}
"""Per form, the classes whose instances LangGraph saves that way. No other may be called."""


def _find(saved: Saved) -> type | None:
    return class_names.find(saved.type, _COVERS[saved.form]) if saved.form in _COVERS else None
