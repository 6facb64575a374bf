"""Reading many versions of one value, in any order, at the cost of their differences."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from stepgraph.errors import RecordError
from stepgraph.record import delta
from stepgraph.record.history import History
from stepgraph.record.models import Ref
from stepgraph.record.values import CACHE_BYTES

_splices = msgspec.msgpack.Decoder(list[delta.Splice])
_WIDE_LISTS = (b"\xdc", b"\xdd")


class Appended(NamedTuple):
    start: int
    """How many items the list had."""
    items: bytes
    """The new ones, as an encoded list."""


class Series:
    def __init__(self, history: History, refs: Iterable[Ref | None]) -> None:
        self._history = history
        self._whole: dict[int, bytes] = {}
        self._links: dict[int, tuple[int, list[delta.Splice]]] = {}
        self._sizes: dict[int, int] = {}
        self._built: dict[int, bytes] = {}
        self._built_bytes = 0
        for n, base, data in history.value_rows({ref for ref in refs if isinstance(ref, int)}):
            if base is None:
                self._whole[n], self._sizes[n] = data, len(data)
                continue
            try:
                splices = _splices.decode(data)
            except msgspec.DecodeError as error:
                raise RecordError(f"Value {n} is damaged: {error}") from None
            size = self.size(base)
            for start, end, new in splices:
                size += len(new) - end + start
            self._links[n], self._sizes[n] = (base, splices), size

    def size(self, ref: Ref) -> int:
        """In bytes, as encoded."""
        if isinstance(ref, bytes):
            return len(ref)
        return self._sizes.get(ref) or len(self._history.stored(ref).data)

    def appended(self, before: Ref, after: Ref) -> Appended | None:
        """What a long list gained at its end, if its stored form shows that this was all."""
        base, splices = self._links.get(after, (0, [])) if isinstance(after, int) else (0, [])
        if base != before or len(splices) != 2:
            return None
        (first, old_head, head), (start, end, items) = splices
        is_head = first == 0 and head.startswith(_WIDE_LISTS) and old_head in (3, 5)
        if not (is_head and old_head == len(head) == delta.header_size(head)):
            return None
        length = self._length(base)
        if length is None or not start == end == self.size(base):
            return None
        added = int.from_bytes(head[1:]) - length
        return Appended(length, b"\xdd" + added.to_bytes(4) + items) if added > 0 else None

    def _length(self, n: int) -> int | None:
        """Of a long list, where its own row says so."""
        head = self._whole.get(n, b"")
        if n in self._links:
            start, _, head = self._links[n][1][0]
            head = b"" if start else head
        size = delta.header_size(head)
        is_whole = head.startswith(_WIDE_LISTS) and size == (3 if head[0] == 0xDC else 5)
        return int.from_bytes(head[1:size]) if is_whole else None

    def data(self, ref: Ref) -> bytes:
        if isinstance(ref, bytes):
            return ref
        chain: list[int] = []
        while ref not in self._built and ref in self._links:
            chain.append(ref)
            ref = self._links[ref][0]
        data = self._built.get(ref) or self._whole.get(ref) or self._history.stored(ref).data
        if not chain:
            return data
        if self._built_bytes > CACHE_BYTES:
            self._built, self._built_bytes = {}, 0
        # Some versions on the way are kept, for a reader who goes from the newest to the oldest.
        stride = max(len(chain) // 32, 4 * len(chain) * self._sizes[chain[0]] // CACHE_BYTES) + 1
        buffer = bytearray(data)
        while chain:
            n = chain.pop()
            delta.apply(buffer, self._links[n][1])
            if len(chain) % stride == 0:
                data = self._built[n] = bytes(buffer)
                self._built_bytes += len(data)
        return data


def states(history: History, refs: list[Ref]) -> list[dict[str, Ref]]:
    """`History.refs` for many checkpoints, given each one's `state`."""
    series = Series(history, refs)
    return [history.state_map(series.data(ref)) for ref in refs]
