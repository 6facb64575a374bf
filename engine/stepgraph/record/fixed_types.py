"""The standard and library types that a record may hold, and how each is taken apart and rebuilt.

Types are listed by name, so that none of their modules is imported until a value needs it.
"""

import importlib
import re
from collections.abc import Callable
from typing import Any, NamedTuple

lazy import numpy
lazy from numpy.lib.format import descr_to_dtype, dtype_to_descr


class Fixed(NamedTuple):
    module: str
    name: str
    split: Callable[[Any], Any]
    build: Callable[[Any, Any], Any]
    """Takes the type and what `split` returned."""

    def load(self) -> Any:
        return getattr(importlib.import_module(self.module), self.name)

    @property
    def standard(self) -> bool:
        return self.module.partition(".")[0] not in ("numpy", "pydantic")


def _call(cls: Any, part: Any) -> Any:
    return cls(part)


def _spread(cls: Any, parts: Any) -> Any:
    return cls(*parts)


def _build_buffer(cls: Any, data: bytes) -> Any:
    return cls(memoryview(data))  # Were it damaged into a number, that would be taken as a size.


def _clock(value: Any) -> list[Any]:
    return [value.replace(tzinfo=None).isoformat(), value.tzinfo, value.fold]


def _build_clock(cls: Any, parts: list[Any]) -> Any:
    return cls.fromisoformat(parts[0]).replace(tzinfo=parts[1], fold=parts[2])


_ZONE_NAME = re.compile(r"[\w+-]+(?:/[\w+-]+)*")
_FACTORIES = {kind.__name__: kind for kind in (list, dict, set, tuple, int, float, str, bool)}


def _split_defaultdict(value: Any) -> list[Any]:
    factory = value.default_factory
    if factory is not None and factory not in _FACTORIES.values():
        raise TypeError(f"a defaultdict's factory must be one of {', '.join(_FACTORIES)}")
    return [factory and factory.__name__, dict(value)]


def _split_array(value: Any) -> list[Any]:
    data = value.ravel().tolist() if value.dtype.hasobject else value.tobytes()
    kind = "T" if value.dtype.kind == "T" else dtype_to_descr(value.dtype)
    return [kind, list(value.shape), data]


def _build_array(_: Any, parts: list[Any]) -> Any:
    dtype, shape, data = descr_to_dtype(parts[0]), parts[1], parts[2]
    if dtype.hasobject:
        return numpy.fromiter(data, dtype, len(data)).reshape(shape)
    if not dtype.itemsize:
        return numpy.zeros(shape, dtype)
    return numpy.frombuffer(data, dtype).reshape(shape).copy()


def _split_zone(value: Any) -> str:
    if value.key is None:
        raise TypeError("a ZoneInfo that was read from a file has no name to store")
    return str(value.key)


def _split_zone_file(value: Any) -> str:
    path = value._filename.replace("\\", "/")
    name = getattr(value, "key", None) or path.rpartition("zoneinfo/")[2]
    if not _ZONE_NAME.fullmatch(name):
        raise TypeError("a dateutil zone that was read from a file has no name to store")
    return str(name)


def _build_zone_file(cls: Any, name: str) -> Any:
    """`gettz` would also open a path, which a record must not be able to ask for."""
    gettz = importlib.import_module("dateutil.tz").gettz
    if not (_ZONE_NAME.fullmatch(name) and isinstance(zone := gettz(name), cls)):
        raise ValueError(f"there is no time zone {name!r}")
    return zone


def _split_int(value: int) -> bytes:
    return value.to_bytes(value.bit_length() // 8 + 1, signed=True)


_BY_TEXT = {
    "decimal": "Decimal",
    "uuid": "UUID",
    "pathlib": "PurePosixPath PureWindowsPath PosixPath WindowsPath",
    "ipaddress": "IPv4Address IPv6Address IPv4Network IPv6Network IPv4Interface IPv6Interface",
    "pydantic": "AnyUrl AnyHttpUrl HttpUrl FileUrl",
}

_TYPES = [
    Fixed("builtins", "tuple", list, _call),
    Fixed("builtins", "set", list, _call),
    Fixed("builtins", "frozenset", list, _call),
    Fixed("builtins", "frozendict", dict, _call),
    Fixed("builtins", "bytearray", bytes, _build_buffer),
    Fixed("builtins", "int", _split_int, lambda cls, data: cls.from_bytes(data, signed=True)),
    Fixed("builtins", "complex", lambda v: [v.real, v.imag], _spread),
    Fixed("builtins", "range", lambda v: [v.start, v.stop, v.step], _spread),
    Fixed("builtins", "slice", lambda v: [v.start, v.stop, v.step], _spread),
    Fixed("collections", "OrderedDict", lambda v: dict(v.items()), _call),
    Fixed("collections", "Counter", dict, _call),
    Fixed("collections", "deque", lambda v: [list(v), v.maxlen], _spread),
    Fixed(
        "collections",
        "defaultdict",
        _split_defaultdict,
        lambda cls, parts: cls(parts[0] and _FACTORIES[parts[0]], parts[1]),
    ),
    Fixed("types", "SimpleNamespace", vars, lambda cls, fields: cls(**fields)),
    Fixed("fractions", "Fraction", lambda v: [v.numerator, v.denominator], _spread),
    Fixed("re", "Pattern", lambda v: [v.pattern, v.flags], lambda _, p: re.compile(*p)),
    Fixed("datetime", "datetime", _clock, _build_clock),
    Fixed("datetime", "time", _clock, _build_clock),
    Fixed("datetime", "date", str, lambda cls, text: cls.fromisoformat(text)),
    Fixed("datetime", "timedelta", lambda v: [v.days, v.seconds, v.microseconds], _spread),
    Fixed("datetime", "timezone", lambda v: list(v.__getinitargs__()), _spread),
    Fixed("zoneinfo", "ZoneInfo", _split_zone, _call),
    Fixed("dateutil.tz", "tzutc", lambda _: [], _spread),
    Fixed("dateutil.tz", "tzlocal", lambda _: [], _spread),
    Fixed("dateutil.tz", "tzoffset", lambda v: [v.tzname(None), v.utcoffset(None)], _spread),
    Fixed("dateutil.tz", "tzfile", _split_zone_file, _build_zone_file),
    Fixed("pydantic_core", "TzInfo", lambda v: v.utcoffset(None).total_seconds(), _call),
    Fixed("pydantic", "SecretStr", lambda v: v.get_secret_value(), _call),
    Fixed("pydantic", "SecretBytes", lambda v: v.get_secret_value(), _call),
    Fixed("numpy", "ndarray", _split_array, _build_array),
    Fixed("numpy", "generic", _split_array, lambda cls, parts: _build_array(cls, parts)[()]),
    *(Fixed(mod, name, str, _call) for mod, names in _BY_TEXT.items() for name in names.split()),
]

FIXED = {fixed.name: fixed for fixed in _TYPES}


def fixed_for(cls: type) -> Fixed | None:
    """The entry for exactly this type. All NumPy scalars share one."""
    package = cls.__module__.partition(".")[0]
    if package == "numpy" and issubclass(cls, FIXED["generic"].load()):
        return FIXED["generic"]
    fixed = FIXED.get(cls.__name__)
    same_package = fixed and fixed.module.partition(".")[0] == package
    return fixed if fixed and same_package and fixed.load() is cls else None
