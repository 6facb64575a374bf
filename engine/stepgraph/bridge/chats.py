"""Encoding a list of pydantic models, such as a conversation, that grows from step to step.

Taking a model apart runs Python code, while encoding its bare fields does not. So the fields of the
models seen before are encoded just to see that they are the same, and only new models are taken
apart. Nothing rests on identity, because a node may change an old message in place.
"""

from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import msgpack
from pydantic import BaseModel

from stepgraph.bridge import values
from stepgraph.errors import CodecError
from stepgraph.record import codec, delta

_SHORTEST = 16
_fields = attrgetter("__dict__", "__pydantic_extra__", "__pydantic_private__")
_given = attrgetter("__pydantic_fields_set__")


class _Chat(NamedTuple):
    types: list[type]
    given: list[set[str]]
    fields: bytes
    whole: bytes


_EMPTY = _Chat([], [], b"\x90", b"\x90")


class Chats:
    """Gives the bytes of `values.encode`, and remembers each state key's last list."""

    def __init__(self) -> None:
        self._last: dict[str, _Chat] = {}

    def encode(self, value: Any, where: str) -> bytes:
        last = self._last.pop(where, _EMPTY)
        if type(value) is list and len(value) >= _SHORTEST and isinstance(value[0], BaseModel):
            try:
                chat = self._last[where] = _grown(last, value)
            except CodecError, AttributeError:  # Not all are models that the codec takes.
                pass
            else:
                if len(chat.whole) <= codec.MOST_BYTES:
                    return chat.whole
        return values.encode(value, where)


def _grown(last: _Chat, items: list[Any]) -> _Chat:
    count, types = len(last.types), list(map(type, items))
    old = items[:count]
    if not (
        types[:count] == last.types
        and list(map(_given, old)) == last.given
        and _bare(old) == last.fields
    ):
        last, count = _EMPTY, 0
    new = items[count:]
    return _Chat(
        types,
        last.given + [set(_given(item)) for item in new],
        _joined(last.fields, _bare(new), 3 * len(items)),
        _joined(last.whole, codec.encode(new), len(items)),
    )


def _bare(models: list[Any]) -> bytes:
    return codec.encode(list(chain.from_iterable(map(_fields, models))), known=True)


def _joined(first: bytes, second: bytes, length: int) -> bytes:
    """Two encoded lists as one."""
    bodies = (memoryview(data)[delta.header_size(data) :] for data in (first, second))
    return b"".join((msgpack.Packer().pack_array_header(length), *bodies))
