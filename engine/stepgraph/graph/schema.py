"""State schemas: their keys, each key's reducer, and building the object that a node receives."""

import collections.abc
import dataclasses
import functools
import operator
import sys
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from stepgraph.errors import InvalidGraphError, UnsupportedError
from stepgraph.graph import hints
from stepgraph.graph.source import name_of
from stepgraph.record.models import ROOT_KEY

type Reducer = Callable[[Any, Any], Any]
type Values = dict[str, Any]


class _StepsLeft:
    """Marks a key that the engine fills in."""


RemainingSteps = Annotated[int, _StepsLeft]

_PURE = (operator.add, operator.concat, operator.or_, operator.and_, operator.mul, max, min)
_LANGGRAPH_ONLY = ("langgraph.channels", "langgraph.managed")
_CONCRETE = {
    collections.abc.Sequence: list,
    collections.abc.MutableSequence: list,
    collections.abc.Set: set,
    collections.abc.MutableSet: set,
    collections.abc.Mapping: dict,
    collections.abc.MutableMapping: dict,
}


@dataclass(slots=True)
class Key:
    name: str
    type: Any
    reducer: Reducer | None = None
    pure: bool = True
    """Whether the reducer is known to leave its arguments alone."""
    prepare: Callable[[Any], Any] | None = None
    """Settles a write before it is stored; `add_messages` gives ids this way."""
    empty: Callable[[], Any] | None = None
    """Makes what the reducer starts from."""
    default: Callable[[], Any] | None = None
    managed: bool = False


class Schema:
    def __init__(self, cls: Any) -> None:
        self.cls = cls = hints.unwrapped(cls)
        self.kind: Literal["dict", "dataclass", "model", "root"]
        self.aliases: dict[str, str] = {}
        self.keys: dict[str, Key]
        if is_model(cls):
            self.kind, self.keys = "model", self._model_keys()
        elif isinstance(cls, type) and dataclasses.is_dataclass(cls):
            self.kind, self.keys = "dataclass", self._dataclass_keys()
        elif types := has_fields(cls) and _hints(cls):
            self.kind, self.keys = "dict", {name: _key(name, hint) for name, hint in types.items()}
        else:
            self.kind, self.keys = "root", {ROOT_KEY: _key(ROOT_KEY, cls)}
        self.names = tuple(name for name, key in self.keys.items() if not key.managed)
        self.managed = tuple(name for name, key in self.keys.items() if key.managed)

    def build(self, values: Mapping[str, Any], steps_left: int = 0) -> Any:
        """The state as this schema's type. Raises what the type's validation raises."""
        kind = self.kind
        if kind == "root":
            return values.get(ROOT_KEY)
        fields = {name: values[name] for name in self.names if name in values}
        for name in self.managed:
            fields[name] = steps_left
        if kind == "dict":
            return fields
        if kind == "model":
            return self.cls.__pydantic_validator__.validate_python(fields, by_name=True)
        late = {name: fields.pop(name) for name in self._not_in_init if name in fields}
        state = self.cls(**fields)
        for name, value in late.items():
            object.__setattr__(state, name, value)
        return state

    def _model_keys(self) -> dict[str, Key]:
        keys = {}
        for name, field in self.cls.model_fields.items():
            hint: Any = field.annotation
            key = keys[name] = _key(
                name, Annotated[hint, *field.metadata] if field.metadata else hint
            )
            if not field.is_required() and not field.default_factory_takes_validated_data:
                key.default = functools.partial(field.get_default, call_default_factory=True)
            choices = getattr(field.validation_alias, "choices", [field.validation_alias])
            self.aliases |= {a: name for a in (field.alias, *choices) if isinstance(a, str)}
        return keys

    def _dataclass_keys(self) -> dict[str, Key]:
        types, keys = _hints(self.cls), {}
        fields = dataclasses.fields(self.cls)
        self._not_in_init = [field.name for field in fields if not field.init]
        for field in fields:
            key = keys[field.name] = _key(field.name, types[field.name])
            if field.default_factory is not dataclasses.MISSING:
                key.default = field.default_factory
            elif field.default is not dataclasses.MISSING:
                key.default = functools.partial(getattr, field, "default")
        return keys


def is_model(cls: Any) -> bool:
    pydantic = sys.modules.get("pydantic.main")
    return pydantic is not None and isinstance(cls, type) and issubclass(cls, pydantic.BaseModel)


def converted_keys(cls: Any) -> list[str]:
    """The keys that a pydantic state's own validators convert, so that they take other types."""
    if not is_model(cls):
        return []
    declared = cls.__pydantic_decorators__
    names = {
        name
        for validator in declared.field_validators.values()
        if validator.info.mode != "after"
        for name in validator.info.fields
    }
    whole = "*" in names or any(v.info.mode != "after" for v in declared.model_validators.values())
    return [key for key in cls.model_fields if whole or key in names]


def has_fields(cls: Any) -> bool:
    """Whether a type declares keys, as a TypedDict, a dataclass or a model does."""
    cls = typing.get_origin(cls) if typing.get_origin(cls) not in (None, Annotated) else cls
    return isinstance(cls, type) and any(hints.declared(base) for base in cls.__mro__)


def _hints(cls: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(typing.get_origin(cls) or cls, include_extras=True)
    except NameError as error:
        raise InvalidGraphError(
            f"The schema {cls.__name__} names a type that its module does not have: {error}."
        ) from None


def _key(name: str, hint: Any) -> Key:
    try:
        hint, extras = hints.split(hint)
    except NameError as error:
        raise InvalidGraphError(
            f"Key {name!r} has a type that its module does not have: {error}."
        ) from None
    reducer = None
    for extra in extras:
        if extra is _StepsLeft:
            return Key(name, hint, managed=True)
        if str(getattr(extra, "__module__", "")).startswith(_LANGGRAPH_ONLY):
            raise UnsupportedError(
                f"Key {name!r} uses LangGraph's {name_of(extra)}. "
                "Stepgraph has reducers and its own RemainingSteps, but no raw channels."
            )
        reducer = extra if callable(extra) else reducer
    checks = [extra for extra in extras if not callable(extra)]
    key = Key(name, Annotated[hint, *checks] if checks else hint)
    if reducer is not None:
        _check_reducer(name, reducer)
        key.reducer, key.empty = reducer, _maker(hint)
        key.pure = reducer in _PURE or getattr(reducer, "pure", False)
        key.prepare = getattr(reducer, "prepare", None)
    return key


def _check_reducer(name: str, reducer: Reducer) -> None:
    try:
        hints.signature(reducer).bind(None, None)
    except ValueError:  # Some built-ins, such as max, have no signature.
        return
    except TypeError:
        raise InvalidGraphError(
            f"The reducer of key {name!r} must take two values, the old and the written."
        ) from None


def _maker(hint: Any) -> Callable[[], Any] | None:
    cls: Any = typing.get_origin(hint) or hint
    maker: Callable[[], Any] = _CONCRETE.get(cls, cls)
    if maker is object:
        return None
    try:
        maker()
    except Exception:  # A type with no empty value starts from its first write.
        return None
    return maker
