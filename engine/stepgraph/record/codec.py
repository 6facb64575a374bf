"""Values to bytes and back, keeping their types.

The format is MessagePack. Any other type is a one-entry map, `{extension: parts}`, whose extension
holds a kind and a name. Equal values give equal bytes, which is how changes in place are noticed.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import msgpack
import msgspec

from stepgraph.errors import CodecError
from stepgraph.record import class_names, classes
from stepgraph.record.fixed_types import FIXED, fixed_for

ATOMS = frozenset({str, int, float, bool, bytes, type(None)})
"""Types whose values cannot change, so that the same object means the same bytes."""

MOST_BYTES = 256 << 20

_MESSAGE_TEXT = ("langchain_core.messages.base", "TextAccessor")
"""The type of `message.text`, a `str` that can also be called. It is kept as the text it is."""
_TEXTS = (("builtins", "str"), _MESSAGE_TEXT)
_FIXED_CODE = 100
_KIND_CODES = {kind.name: code for code, kind in enumerate(classes.KINDS)}


@dataclass(slots=True)
class Foreign:
    """An instance of a user's or a library's class, as data. It encodes to the same bytes again.

    `parts` by `kind`: model `[fields, names set, extra, private]`; dataclass and namedtuple
    `fields`; enum `[name, value]`; error `[args, attributes]`; subclass `[plain value,
    attributes]`; fixed, as in `fixed_types`.
    """

    kind: str
    qualified: str
    parts: Any

    @property
    def name(self) -> str:
        """The class's own name."""
        path, bracket, arguments = self.qualified.partition("#")[0].partition("[")
        return path.rpartition(":")[2].rpartition(".")[2] + bracket + arguments

    @property
    def fields(self) -> dict[str, Any] | None:
        """The named fields, for the kinds that have them."""
        if self.kind == "model":
            return {**self.parts[0], **(self.parts[2] or {})}
        return self.parts if self.kind in ("dataclass", "namedtuple") else None

    def __hash__(self) -> int:
        return hash(encode(self))


def is_table(items: list[Any]) -> bool:
    """Whether these are all plain dicts of atoms, so that `dict.copy` copies each one whole."""
    if set(map(type, items)) != {dict}:
        return False
    return ATOMS.issuperset(map(type, chain.from_iterable(map(dict.values, items))))


def encode(value: Any, *, known: bool = False) -> bytes:
    """Raises `CodecError` for a value that `decode` could not give back.

    `known` promises that every part of the value has been through the codec before, which spares
    the search for buffers.
    """
    try:
        packer = _packers.pop()
    except IndexError:
        packer = msgpack.Packer(default=_split, strict_types=True)
    try:
        try:
            data: bytes = packer.pack(value)
        except UnicodeEncodeError:
            return _pack_with_care(value)
        if len(data) < 1 << 24:  # A packer keeps its largest buffer.
            _packers.append(packer)
        elif len(data) > MOST_BYTES:
            raise ValueError(
                f"it takes {len(data) >> 20} MB, and the limit is {MOST_BYTES >> 20} MB"
            )
        if (_Buffer.seen or not known) and (b"\xc4" in data or b"\xc5" in data or b"\xc6" in data):
            return data if type(value) in ATOMS else _pack_with_care(value)
        return data
    except Exception as error:  # Taking a value apart can run a user's property or iterator.
        cause = (
            str(error) if isinstance(error, TypeError | ValueError | CodecError) else repr(error)
        )
        if "recursion" in cause:
            cause = "it contains itself, or is nested too deeply"
        raise CodecError(cause) from None


def decode(data: bytes) -> Any:
    """The value, made of the classes that this process has loaded."""
    return _unpack(data, _live_tag)


def decode_inert(data: bytes) -> Any:
    """The value with `Foreign` in place of anything outside the standard library."""
    return _unpack(data, _inert_tag)


_packers: list[Any] = []


class _Buffer:
    """Wraps a bytearray, which MessagePack would write as plain bytes without asking us."""

    seen = False

    def __init__(self, value: bytearray) -> None:
        self.value = value
        _Buffer.seen = True


def _pack_with_care(value: Any) -> bytes:
    """The slow way, for bytearrays and for text with lone surrogates."""
    data: bytes = msgpack.packb(
        _wrap_buffers(value),
        default=lambda item: _wrap_buffers(_split(item)),
        strict_types=True,
        unicode_errors="surrogatepass",
    )
    return data


def _wrap_buffers(value: Any) -> Any:
    kind = type(value)
    if kind is list:
        return value if ATOMS.issuperset(map(type, value)) else list(map(_wrap_buffers, value))
    if kind is dict and not ATOMS.issuperset(map(type, value.values())):
        return {key: _wrap_buffers(item) for key, item in value.items()}
    if kind is memoryview:
        raise TypeError("a memoryview cannot be stored; turn it into bytes")
    return _Buffer(value) if kind is bytearray else value


def _split(value: Any) -> Any:
    kind: Any = type(value)
    if kind is Foreign:
        code = _KIND_CODES.get(value.kind, _FIXED_CODE)
        return {msgpack.ExtType(code, value.qualified.encode()): value.parts}
    if kind is _Buffer:
        kind, value = bytearray, value.value
    extension, split = _splitter(kind)
    return {extension: split(value)} if extension else split(value)


@functools.lru_cache(maxsize=4096)
def _splitter(cls: type) -> tuple[Any, Callable[[Any], Any]]:
    if fixed := fixed_for(cls):
        split = _in_order if cls in (set, frozenset) else fixed.split
        return msgpack.ExtType(_FIXED_CODE, fixed.name.encode()), split
    if (cls.__module__, cls.__name__) == _MESSAGE_TEXT:
        return None, str.__str__
    for code, kind in enumerate(classes.KINDS):
        if kind.covers(cls):
            return msgpack.ExtType(code, class_names.name_of(cls).encode()), kind.split
    raise TypeError(
        f"a {cls.__module__}.{cls.__qualname__} cannot be stored; use plain data, a dataclass or "
        "a pydantic model, and pass clients and locks in the context"
    )


def _in_order(members: Any) -> list[Any]:
    """Equal sets must give equal bytes: in any process, and with inert members too."""
    kinds = set(map(type, members))
    if kinds == {int} or all((k.__module__, k.__name__) in _TEXTS for k in kinds):
        return sorted(members)
    return sorted(members, key=encode)


class _Tag(functools.partial[Any]):
    """A decoded extension: call it on the parts to get the value."""


class _TaggedError(Exception):
    pass


def _refuse_tag(code: int, name: memoryview) -> None:
    raise _TaggedError


_plain = msgspec.msgpack.Decoder(ext_hook=_refuse_tag)


def _unpack(data: bytes, tag: Callable[[int, bytes], _Tag]) -> Any:
    try:
        return _plain.decode(data)
    except (_TaggedError, msgspec.DecodeError, ValueError, TypeError, RecursionError):
        pass
    return _unpack_tagged(data, tag)


def _unpack_tagged(data: bytes, tag: Callable[[int, bytes], _Tag]) -> Any:
    tags: dict[tuple[int, bytes], _Tag] = {}
    unused = 0

    def read_tag(*name: Any) -> _Tag:
        nonlocal unused
        unused += 1
        return tags.get(name) or tags.setdefault(name, tag(*name))

    def build(entries: dict[Any, Any]) -> Any:
        nonlocal unused
        if len(entries) == 1:
            for key, parts in entries.items():
                if type(key) is _Tag:
                    unused -= 1
                    return key(parts)
        return entries

    try:
        value = msgpack.unpackb(
            data,
            ext_hook=read_tag,
            object_hook=build,
            strict_map_key=False,
            unicode_errors="surrogatepass",
        )
    except CodecError:
        raise
    except Exception as error:  # Damaged parts can fail in any way that a constructor can.
        cause = f"{type(error).__name__}: {error}"
        raise CodecError(f"a stored value cannot be rebuilt ({cause})") from error
    if unused:
        raise CodecError("a stored value cannot be rebuilt (a type's name stands without its data)")
    return value


def _live_tag(code: int, raw: bytes) -> _Tag:
    name = raw.decode()
    if code == _FIXED_CODE:
        _Buffer.seen |= name == "bytearray"
        return _Tag(FIXED[name].build, FIXED[name].load())
    kind = classes.KINDS[code]
    cls = class_names.find(name, kind.covers)
    if cls is None:
        raise CodecError(
            f"it holds a {name.partition('#')[0]}, and this program has loaded no such "
            f"{kind.name}; import or define the class first"
        )
    return _Tag(kind.build, cls)


def _inert_tag(code: int, raw: bytes) -> _Tag:
    name = raw.decode()
    if code != _FIXED_CODE:
        return _Tag(Foreign, classes.KINDS[code].name, name)
    return _live_tag(code, raw) if FIXED[name].standard else _Tag(Foreign, "fixed", name)
