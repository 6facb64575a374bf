"""Users' data classes in a record: taking instances apart, and rebuilding them.

A record never makes the program import or call what it names. A class is looked up among those
already loaded, must be of the recorded kind, and is filled in without running its constructor.
"""

import dataclasses
import enum
import functools
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, MemberDescriptorType
from typing import Any, NamedTuple

_BASES = (str, bytes, int, float, tuple, list, dict, frozendict, frozenset, set)
_IMMUTABLE_TYPE = 1 << 8
_set = object.__setattr__


class _Layout(NamedTuple):
    """Where the instances of a class keep their data."""

    native: Any
    """The nearest base that is not written in Python."""
    fields: tuple[dataclasses.Field[Any], ...]
    slots: dict[str, Any]
    cached: frozenset[str]
    """Cached properties, which are left out: reading one must not count as a change."""


@functools.lru_cache(maxsize=4096)
def _layout(cls: Any) -> _Layout:
    native = next(
        base
        for base in cls.__mro__
        if base.__flags__ & _IMMUTABLE_TYPE
        or isinstance(vars(base).get("__new__"), BuiltinFunctionType)
    )
    own = [base for base in reversed(cls.__mro__) if base not in native.__mro__]
    members = {name: member for base in own for name, member in vars(base).items()}
    return _Layout(
        native,
        dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else (),
        {name: m for name, m in members.items() if isinstance(m, MemberDescriptorType)},
        frozenset(name for name, m in members.items() if isinstance(m, functools.cached_property)),
    )


def _attributes(value: Any, layout: _Layout) -> dict[str, Any]:
    found = {name: getattr(value, name) for name in layout.slots if hasattr(value, name)}
    for name, item in getattr(value, "__dict__", {}).items():
        if name not in layout.cached and (name[:2] != "__" or name == "__notes__"):
            found[name] = item
    return found


def _filled(value: Any, layout: _Layout, attributes: dict[str, Any]) -> Any:
    """Sets attributes past any property or `__setattr__`, which are the user's code."""
    for name, item in attributes.items():
        if name in layout.slots:
            layout.slots[name].__set__(value, item)
        elif hasattr(value, "__dict__"):  # If not, the class has lost this field since.
            value.__dict__[name] = item
    return value


def _is_model(cls: type) -> bool:
    base = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    return base is not None and base in cls.__mro__


def _split_model(value: Any) -> list[Any]:
    fields, declared = value.__dict__, value.__pydantic_fields__
    if len(fields) != len(declared):  # Cached properties sit among the fields.
        fields = {name: fields[name] for name in declared if name in fields}
    given = sorted(value.__pydantic_fields_set__)
    return [fields, given, value.__pydantic_extra__, value.__pydantic_private__]


def _build_model(cls: Any, parts: list[Any]) -> Any:
    fields, given, extra, private = parts
    if fields.keys() != cls.__pydantic_fields__.keys():  # The class has changed since.
        for name, field in cls.__pydantic_fields__.items():
            if name not in fields and not field.is_required():
                fields[name] = field.get_default(call_default_factory=True, validated_data=fields)
    value = object.__new__(cls)
    _set(value, "__dict__", fields)
    _set(value, "__pydantic_fields_set__", set(given))
    if not cls.__pydantic_root_model__:  # A root model has no slots for these two.
        _set(value, "__pydantic_extra__", extra)
        _set(value, "__pydantic_private__", private)
    elif private is not None:
        _set(value, "__pydantic_private__", private)
    return value


def _is_dataclass(cls: type) -> bool:
    declared = dataclasses.is_dataclass(cls) or hasattr(cls, "__attrs_attrs__")
    return declared and _layout(cls).native is object


def _split_dataclass(value: Any) -> dict[str, Any]:
    layout = _layout(value.__class__)
    fields = {f.name: getattr(value, f.name) for f in layout.fields if hasattr(value, f.name)}
    return fields | _attributes(value, layout)


def _build_dataclass(cls: Any, fields: dict[str, Any]) -> Any:
    layout = _layout(cls)
    for field in layout.fields:
        if field.name not in fields:  # The class has gained it since.
            if field.default_factory is not dataclasses.MISSING:
                fields[field.name] = field.default_factory()
            elif field.default is not dataclasses.MISSING:
                fields[field.name] = field.default
    return _filled(object.__new__(cls), layout, fields)


def _is_namedtuple(cls: type) -> bool:
    return hasattr(cls, "_fields") and _layout(cls).native is tuple


def _split_namedtuple(value: Any) -> dict[str, Any]:
    fields = dict(zip(value._fields, value, strict=True))
    return fields | _attributes(value, _layout(value.__class__))


def _build_namedtuple(cls: Any, fields: dict[str, Any]) -> Any:
    items = [fields.pop(n) if n in fields else cls._field_defaults[n] for n in cls._fields]
    return _filled(tuple.__new__(cls, items), _layout(cls), fields)


def _is_subclass(cls: type) -> bool:
    return cls not in _BASES and _layout(cls).native in _BASES


def _split_subclass(value: Any) -> list[Any]:
    layout = _layout(value.__class__)
    plain = str.__str__(value) if layout.native is str else layout.native(value)
    return [plain, _attributes(value, layout)]


def _build_subclass(cls: Any, parts: list[Any]) -> Any:
    layout = _layout(cls)
    base, (plain, attributes) = layout.native, parts
    if type(plain) is not base:
        raise TypeError(f"{cls.__name__} does not extend {type(plain).__name__}")
    value = base.__new__(cls, plain)
    if base in (list, dict, set):
        layout.native.__init__(value, plain)
    return _filled(value, layout, attributes)


def _is_error(cls: type) -> bool:
    """Exceptions of compiled libraries keep their data where it cannot be put back."""
    return BaseException in cls.__mro__ and _layout(cls).native.__module__ == "builtins"


def _split_error(error: Any) -> list[Any]:
    layout = _layout(error.__class__)
    # Unlike `args`, this has an OSError's file name and an ImportError's module.
    _, args, *state = layout.native.__reduce__(error)
    own = getattr(error, "__dict__", {})
    hidden = {k: v for k, v in (state[0] if state else {}).items() if k not in own}
    return [list(args), hidden | _attributes(error, layout)]


def _build_error(cls: Any, parts: list[Any]) -> Any:
    layout = _layout(cls)
    args, attributes = parts
    value = layout.native.__new__(cls, *args)
    layout.native.__init__(value, *args)
    for name in list(attributes):
        if isinstance(member := getattr(layout.native, name, None), MemberDescriptorType):
            member.__set__(value, attributes.pop(name))
    return _filled(value, layout, attributes)


class Kind(NamedTuple):
    name: str
    covers: Callable[[type], bool]
    split: Callable[[Any], Any]
    build: Callable[[Any, Any], Any]


KINDS = (
    Kind("model", _is_model, _split_model, _build_model),
    Kind(
        "enum",
        lambda cls: issubclass(cls, enum.Enum),
        lambda member: [member.name, member.value],
        lambda cls, parts: (
            cls.__members__[parts[0]] if parts[0] in cls.__members__ else cls(parts[1])
        ),
    ),
    Kind("error", _is_error, _split_error, _build_error),
    Kind("dataclass", _is_dataclass, _split_dataclass, _build_dataclass),
    Kind("namedtuple", _is_namedtuple, _split_namedtuple, _build_namedtuple),
    Kind("subclass", _is_subclass, _split_subclass, _build_subclass),
)
"""A kind's position is its code in the stored format."""
