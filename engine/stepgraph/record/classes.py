"""Users' data classes in a record: naming them, finding them again, and rebuilding instances.

A record never makes the program import or call what it names. A class is looked up among those
already loaded, must be of the recorded kind, and is filled in without running its constructor.
"""

import builtins
import dataclasses
import enum
import importlib
import itertools
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

_BASES = (str, bytes, int, float, tuple, list, dict, frozenset, set)
_set = object.__setattr__


def _is_model(cls: type) -> bool:
    pydantic = sys.modules.get("pydantic.main")
    return pydantic is not None and issubclass(cls, pydantic.BaseModel)


def _split_model(value: Any) -> list[Any]:
    fields, declared = value.__dict__, value.__pydantic_fields__
    if len(fields) > len(declared):  # Cached properties sit among the fields.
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
    _set(value, "__pydantic_extra__", extra)
    _set(value, "__pydantic_private__", private)
    return value


def _split_dataclass(value: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(value))
    fields = {name: getattr(value, name) for name in names if hasattr(value, name)}
    return fields | {k: v for k, v in getattr(value, "__dict__", {}).items() if k[:2] != "__"}


def _build_dataclass(cls: Any, fields: dict[str, Any]) -> Any:
    value = object.__new__(cls)
    for field in dataclasses.fields(cls):
        if field.name not in fields and field.default_factory is not dataclasses.MISSING:
            fields[field.name] = field.default_factory()
    for name, item in fields.items():
        if name[:2] != "__":
            _set(value, name, item)
    return value


def _base_of(cls: type) -> Any:
    """The built-in type that a plain Python subclass extends."""
    native = next(c for c in cls.__mro__ if c.__flags__ & (1 << 8))  # Immutable: written in C.
    return native if native in _BASES and native is not cls else None


def _split_subclass(value: Any) -> list[Any]:
    base = _base_of(type(value))
    plain = str.__str__(value) if base is str else base(value)
    return [plain, getattr(value, "__dict__", {})]


def _build_subclass(cls: Any, parts: list[Any]) -> Any:
    base = _base_of(cls)
    value = base.__new__(cls, parts[0])
    if base in (list, dict, set):
        base.__init__(value, parts[0])
    if parts[1]:
        value.__dict__.update(parts[1])
    return value


def _build_error(cls: Any, parts: list[Any]) -> Any:
    native: Any = next(c for c in cls.__mro__ if c.__module__ == "builtins")
    value = native.__new__(cls, *parts[0])
    native.__init__(value, *parts[0])
    value.__dict__.update(parts[1])
    return value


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
    Kind(
        "error",
        lambda cls: issubclass(cls, BaseException),
        lambda error: [list(error.args), vars(error)],
        _build_error,
    ),
    Kind("dataclass", dataclasses.is_dataclass, _split_dataclass, _build_dataclass),
    Kind(
        "namedtuple",
        lambda cls: issubclass(cls, tuple) and hasattr(cls, "_fields"),
        lambda value: dict(zip(value._fields, value, strict=True)),
        lambda cls, fields: tuple.__new__(cls, fields.values()),
    ),
    Kind("subclass", lambda cls: _base_of(cls) is not None, _split_subclass, _build_subclass),
)
"""A kind's position is its code in the stored format."""

_local: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
_serial = itertools.count(1)


def name_of(cls: type) -> str:
    """`module:qualified name`, and `#serial` where that does not single the class out."""
    name = f"{cls.__module__}:{cls.__qualname__}"
    if _in_module(cls.__module__, cls.__qualname__) is not cls:
        name = f"{name}#{next(_serial)}"
        _local[name] = cls
    return name


def find(name: str, kind: Kind) -> type | None:
    """The loaded class that a recorded name stands for."""
    module, _, qualname = name.partition("#")[0].partition(":")
    if module.startswith("langchain_core."):  # Ours to import: `add_messages` loads it only late.
        importlib.import_module("langchain_core.messages.utils")
        importlib.import_module("langchain_core.documents.base")
    cls = _local.get(name) or _in_module(module, qualname) or _among_loaded(module, qualname, kind)
    return cls if isinstance(cls, type) and kind.covers(cls) else None


def _in_module(module: str, qualname: str) -> Any:
    found: Any = sys.modules.get(module)
    for part in qualname.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found


def _among_loaded(module: str, qualname: str, kind: Kind) -> type | None:
    """Finds classes made in functions, and those of a script that is now imported, or moved."""
    named = [cls for cls in _loaded() if cls.__qualname__ == qualname and kind.covers(cls)]
    if same_module := [cls for cls in named if cls.__module__ == module]:
        return same_module[-1]
    file = module.rpartition(".")[2]
    moved = [
        cls
        for cls in named
        if "__main__" in (module, cls.__module__) or cls.__module__.rpartition(".")[2] == file
    ]
    if len(moved) == 1:
        return moved[0]
    return _parametrised(module, qualname, kind) if qualname.endswith("]") else None


def _parametrised(module: str, qualname: str, kind: Kind) -> type | None:
    """A generic model, such as `Page[int]`, that this process has not spelled out yet."""
    origin_name, _, arguments = qualname[:-1].partition("[")
    origin: Any = find(f"{module}:{origin_name}", kind)
    if origin is None or kind.name != "model":
        return None
    types = [_in_module(module, a) or vars(builtins).get(a) for a in arguments.split(", ")]
    found: type = origin[tuple(types)] if all(isinstance(t, type) for t in types) else origin
    return found


def _loaded() -> Iterator[type]:
    seen: set[int] = set()
    stack: list[type] = [object]
    while stack:
        for cls in type.__subclasses__(stack.pop()):
            if id(cls) not in seen:
                seen.add(id(cls))
                stack.append(cls)
                yield cls
