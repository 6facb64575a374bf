"""Values to bytes and back, keeping their types.

The format is MessagePack. Any other type is a one-entry map, `{extension: parts}`, whose extension
holds a kind and a name. Equal values give equal bytes, which is how changes in place are noticed.
"""

import functools
import gc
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
_PLAIN = ATOMS | {list, dict}
_LOOKALIKES = frozenset({bytearray, memoryview, frozendict})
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
    the search for lookalikes.
    """
    try:
        packer, parts = _packers.pop()
    except IndexError:
        parts = []
        packer = msgpack.Packer(default=functools.partial(_split, parts), strict_types=True)
    try:
        try:
            data: bytes = packer.pack(value)
        except UnicodeEncodeError:
            return _pack_with_care(value)
        if len(data) > MOST_BYTES:
            raise ValueError(
                f"it takes {len(data) >> 20} MB, and the limit is {MOST_BYTES >> 20} MB"
            )
        unsure = type(value) not in ATOMS and (_Lookalike.seen or not known)
        if unsure and _holds_lookalike([value, *parts]):
            return _pack_with_care(value)
        if len(data) < 1 << 24:  # A packer keeps its largest buffer.
            parts.clear()
            _packers.append((packer, parts))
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


_packers: list[tuple[Any, list[Any]]] = []
"""Idle packers, each with the list in which it notes the parts of the objects that it meets."""


class _Lookalike:
    """Wraps a value that MessagePack would write as bytes or a dict without asking us."""

    seen = False

    def __init__(self, value: Any) -> None:
        self.value = value
        _Lookalike.seen = True


def _holds_lookalike(level: list[Any]) -> bool:
    """Searches lists and dicts a level at a time, at C speed. What has packed has no cycle."""
    while not ATOMS.issuperset(kinds := set(map(type, level))):
        if not _PLAIN.issuperset(kinds):
            if not _LOOKALIKES.isdisjoint(kinds):
                return True
            level = [item for item in level if type(item) is list or type(item) is dict]
        level = gc.get_referents(*level)
    return False


def _pack_with_care(value: Any) -> bytes:
    """The slow way, for lookalikes and for text with lone surrogates."""
    data: bytes = msgpack.packb(
        _wrapped(value),
        default=lambda item: _wrapped(_split([], item)),
        strict_types=True,
        unicode_errors="surrogatepass",
    )
    return data


def _wrapped(value: Any) -> Any:
    kind = type(value)
    if kind is list:
        return value if ATOMS.issuperset(map(type, value)) else list(map(_wrapped, value))
    if kind is dict and not ATOMS.issuperset(map(type, chain(value, value.values()))):
        return {_wrapped(key): _wrapped(item) for key, item in value.items()}
    if kind is memoryview:
        raise TypeError("a memoryview cannot be stored; turn it into bytes")
    return _Lookalike(value) if kind in _LOOKALIKES else value


def _split(noted: list[Any], value: Any) -> Any:
    kind: Any = type(value)
    if kind is Foreign:
        code = _KIND_CODES.get(value.kind, _FIXED_CODE)
        extension, parts = msgpack.ExtType(code, value.qualified.encode()), value.parts
    else:
        if kind is _Lookalike:
            kind, value = type(value.value), value.value
        extension, split = _splitter(kind)
        parts = split(value)
    noted.append(parts)
    return {extension: parts} if extension else parts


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
    except _TaggedError, msgspec.DecodeError, ValueError, TypeError, RecursionError:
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
        _Lookalike.seen |= name in ("bytearray", "frozendict")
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
