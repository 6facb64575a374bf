"""Looking into inert values: their parts, and the messages among them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, overload
from weakref import WeakKeyDictionary

import msgspec

from stepgraph.record import codec, delta
from stepgraph.record.codec import Foreign
from stepgraph.record.history import History
from stepgraph.record.models import Ref

type Path = tuple[Hashable, ...]
"""The keys, field names and positions that lead into a value."""

_LONG_LIST_HEADS = (b"\xdc", b"\xdd")  # MessagePack arrays of 16 items or more.
_split = msgspec.msgpack.Decoder(list[msgspec.Raw])
_DICT_HEADS = frozenset((*range(0x80, 0x90), 0xDE, 0xDF))
_split_dict = msgspec.msgpack.Decoder(dict[str, msgspec.Raw])
_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}


class LongList(Sequence[Any]):
    """A stored list that decodes only the items asked for, as a page shows few of them."""

    def __init__(self, data: bytes) -> None:
        self.encoded = _split.decode(data)
        self._data = data

    def starts_with(self, other: LongList) -> bool:
        return shared_items(self._data, other._data) == len(other)

    def __len__(self) -> int:
        return len(self.encoded)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [codec.decode_inert(bytes(item)) for item in self.encoded[index]]
        return codec.decode_inert(bytes(self.encoded[index]))


_recent: WeakKeyDictionary[History, tuple[tuple[Ref, LongList], ...]] = WeakKeyDictionary()
"""The last lists read from each thread. One frame reads the same two many times."""


def read(history: History, ref: Ref) -> Any:
    """Like `History.inert`, but a long list comes as a `LongList`."""
    recent = _recent.get(history, ())
    for known, items in recent:
        if known == ref:
            return items
    value = unpack(history.stored(ref).data)
    if isinstance(value, LongList):
        _recent[history] = (ref, value), *recent[:2]
    return value


def unpack(data: bytes) -> Any:
    return LongList(data) if data.startswith(_LONG_LIST_HEADS) else codec.decode_inert(data)


def narrow(data: bytes, path: Path) -> tuple[bytes, Path]:
    """Goes down through encoded dicts without decoding them. Gives a part and the path left."""
    while path and isinstance(step := path[0], str) and data[0] in _DICT_HEADS:
        try:
            data, path = bytes(_split_dict.decode(data)[step]), path[1:]
        except KeyError, ValueError, msgspec.DecodeError:
            break
    return data, path


def shared_items(one: bytes, other: bytes) -> int:
    """Of two encoded long lists, the shorter one's length if the other starts with it, or 0."""
    shorter, longer = sorted((one, other), key=len)
    if not (shorter.startswith(_LONG_LIST_HEADS) and longer.startswith(_LONG_LIST_HEADS)):
        return 0
    body = memoryview(shorter)[delta.header_size(shorter) :]
    is_start = longer.startswith(body, delta.header_size(longer))
    return (delta.list_length(shorter) or 0) if is_start else 0


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """The named parts of a dict or an object."""
    if isinstance(value, Foreign):
        return fields_of(value.parts[0]) if value.kind == "subclass" else value.fields
    if isinstance(value, SimpleNamespace):
        return vars(value)
    return value if isinstance(value, dict | frozendict) else None


def items_of(value: Any) -> Sequence[Any] | None:
    """The items of a list, a tuple or the like; those of a set in a fixed order."""
    if isinstance(value, Foreign) and value.kind == "subclass":
        return items_of(value.parts[0])
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, list | tuple | LongList):
        return value
    whole = isinstance(value, str | bytes | bytearray | range)
    return list(value) if isinstance(value, Sequence) and not whole else None


def type_name(value: Any) -> str:
    if isinstance(value, Foreign):
        return value.name
    return "list" if isinstance(value, LongList) else type(value).__name__


def spell(value: Any) -> str:
    """A value without parts, much as Python would write it."""
    if not isinstance(value, Foreign):
        return hex(value) if type(value) is int and value.bit_length() > 10_000 else repr(value)
    if value.kind == "enum":
        return f"{value.name}.{value.parts[0]}"
    if value.kind == "error":
        return f"{value.name}({', '.join(map(spell, value.parts[0]))})"
    if value.name.startswith("Secret"):
        return f"{value.name}('**********')"
    if value.qualified in ("ndarray", "generic"):
        return repr(codec.decode(codec.encode(value))) if _is_numeric(value) else "array(…)"
    return f"{value.name}({spell(value.parts[0] if value.kind == 'subclass' else value.parts)})"


def _is_numeric(array: Foreign) -> bool:
    """An array of objects may hold users' classes, which are not ours to rebuild."""
    return isinstance(array.parts[2], bytes)


def name_of(part: Hashable) -> str:
    """A key or a position, as a page shows it and names it."""
    return (part if isinstance(part, str) else spell(part))[:200]


def spell_path(path: Iterable[Hashable]) -> str:
    """Such as `order.items[2].price`."""
    parts = (
        f".{part}" if isinstance(part, str) and part.isidentifier() else f"[{spell(part)}]"
        for part in path
    )
    return "".join(parts).removeprefix(".")


@dataclass(slots=True, frozen=True)
class Message:
    role: str
    name: str
    text: str
    blocks: list[Any]
    """The content that is not text, such as images, which are never fetched."""
    tool_calls: list[tuple[str, Any]]


def as_message(value: Any) -> Message | None:
    """A LangChain message, or a dict with a role and content, as part of a conversation."""
    fields = fields_of(value)
    if fields is None or not isinstance(content := fields.get("content"), str | list):
        return None
    is_class = isinstance(value, Foreign) and "Message" in value.name
    role = fields.get("role") or (fields.get("type") if is_class else None)
    if not isinstance(role, str) or role == "remove":
        return None
    texts, blocks = [], []
    for block in [content] if isinstance(content, str) else content:
        text = block.get("text") if isinstance(block, dict) else block
        if isinstance(text, str):
            texts.append(text)
        else:
            blocks.append(block)
    calls = [
        (str(call.get("name", "tool")), call.get("args", call))
        for call in items_of(fields.get("tool_calls")) or ()
        if isinstance(call, dict)
    ]
    name = str(fields.get("name") or "")
    return Message(_ROLES.get(role, role), name, "\n".join(texts), blocks, calls)
