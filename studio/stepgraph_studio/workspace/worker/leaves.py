"""Making one value of a declared type, with pydantic doing the judging."""

import base64
import contextlib
import copy
import dataclasses
import datetime
import json
import sys
import types
import typing
from collections.abc import Iterator, Set
from typing import Any

lazy import pydantic
lazy from langchain_core.messages import convert_to_messages

from stepgraph.errors import UsageError

ABSENT: Any = object()
"""Stands where there is no old value."""


class MisfitError(UsageError):
    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.path = path


def leaf(new: Any, old: Any, hint: Any, path: str) -> Any:
    if type(new) is hint:
        return new
    cls = typing.get_origin(hint) or hint
    if isinstance(cls, type) and isinstance(old, cls) and type(old) not in (bool, int):
        hint = cls = type(old)
    with _judged(path):
        if cls in (bytes, bytearray) and isinstance(new, str):
            return cls(base64.b64decode(new, validate=True))
        if cls is types.SimpleNamespace and isinstance(new, dict):
            return cls(**new)
        if getattr(cls, "__module__", "").partition(".")[0] == "numpy":
            array = sys.modules["numpy"].array(new, getattr(old, "dtype", None))
            return array if array.ndim or cls.__name__ == "ndarray" else array[()]
        if cls is datetime.timedelta and type(new) in (int, float):
            return cls(seconds=new)
        return _in_old_zone(_validated(new, hint), old)


def constrained(value: Any, hint: Any, path: str) -> Any:
    """Applies what `Annotated` adds to a plain value, such as `Field(ge=0)`."""
    if type(value) not in (str, int, float, list):
        return value
    base = type(value)
    with _judged(path):
        _adapter(typing.Annotated[(base, *typing.get_args(hint)[1:])]).validate_python(value)
    return value


def is_message_hint(hint: Any) -> bool:
    """Whether it is one of LangChain's message classes, or their union `AnyMessage`."""
    base = getattr(sys.modules.get("langchain_core.messages.base"), "BaseMessage", None)
    if base is None:
        return False
    if typing.get_origin(hint) is typing.Annotated:
        return is_message_hint(typing.get_args(hint)[0])
    if typing.get_origin(hint) is typing.Union:
        return all(map(is_message_hint, typing.get_args(hint)))
    return isinstance(hint, type) and typing.get_origin(hint) is None and base in hint.__mro__


def message(new: Any, path: str) -> Any:
    with _judged(path):
        return convert_to_messages([new])[0]


def takes_other_names(cls: Any) -> bool:
    """Whether a model knows names other than its fields': aliases, or any at all."""
    fields = getattr(cls, "model_fields", {}).values()
    allows_extra = getattr(cls, "model_config", {}).get("extra") == "allow"
    return allows_extra or any(field.alias or field.validation_alias for field in fields)


def converts(cls: Any, name: str) -> bool:
    """Whether a model's own validators see a field's raw value, which may be of any type."""
    if name not in getattr(cls, "model_fields", {}):
        return False
    own = cls.__pydantic_decorators__
    validators = [v for v in own.field_validators.values() if {name, "*"} & set(v.info.fields)]
    annotated = {type(item).__name__ for item in cls.model_fields[name].metadata}
    return any(v.info.mode != "after" for v in (*validators, *own.model_validators.values())) or (
        bool(annotated & {"BeforeValidator", "WrapValidator", "PlainValidator"})
    )


def build(
    cls: Any, fields: dict[str, Any], old: Any, untouched: Set[str], removed: Set[str], path: str
) -> Any:
    """A model, dataclass or named tuple. Its validators judge all, and alter only what changed."""
    with _judged(path):
        if hasattr(cls, "model_fields"):
            built = cls.model_validate(fields, by_name=True)
            if old is ABSENT:
                return built
            changed = (fields.keys() - untouched) | removed
            result = old.model_copy(update={n: v for n, v in built if n in changed})
            for name in removed:
                (result.model_extra or {}).pop(name, None)
            return result
        if not dataclasses.is_dataclass(cls):
            return cls(**fields)
        given = {field.name for field in dataclasses.fields(cls) if field.init}
        built = typing.cast(Any, cls)(**{name: fields[name] for name in fields.keys() & given})
        result = built if old is ABSENT else copy.copy(old)
        for name in (fields.keys() - untouched) | (removed & given):
            value = getattr(built, name) if name in given else fields[name]
            object.__setattr__(result, name, value)
        return result


def _adapter(hint: Any) -> Any:
    return pydantic.TypeAdapter(hint)


def _validated(new: Any, hint: Any) -> Any:
    try:
        adapter = _adapter(hint)
    except pydantic.PydanticUserError:
        if isinstance(hint, type) and issubclass(hint, str | int | float | list | dict):
            if type(new) in hint.__mro__:
                return hint(new)
            raise ValueError(f"it must be a {hint.__name__}") from None
        name = getattr(hint, "__name__", hint)
        raise ValueError(f"a {name} cannot be made from this JSON") from None
    return adapter.validate_json(json.dumps(new), strict=True)


def _in_old_zone(value: Any, old: Any) -> Any:
    """ISO text holds only an offset. If the old value's zone has that offset, it is the zone."""
    if isinstance(value, datetime.datetime) and isinstance(old, datetime.datetime):
        zoned = value.replace(tzinfo=old.tzinfo)
        return zoned if zoned.utcoffset() == value.utcoffset() else value
    return value


@contextlib.contextmanager
def _judged(path: str) -> Iterator[None]:
    """Users' validators and constructors may raise anything."""
    try:
        yield
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise (misfits(error, path) or [MisfitError(path, f"{cause}.")])[0] from None


def misfits(error: BaseException, path: str = "") -> list[MisfitError]:
    """Each fault of a pydantic error, in short. Any other error has none."""
    pydantic = sys.modules.get("pydantic_core")
    found = []
    for fault in error.errors() if pydantic and isinstance(error, pydantic.ValidationError) else ():
        where = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in fault["loc"])
        place = (path + where).removeprefix(".") or "The value"
        found.append(MisfitError(place, f"{fault['msg'].rstrip('.')}."))
    return found
