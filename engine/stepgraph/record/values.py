"""Encoded values in the record: short ones inline, long ones as deltas against a similar value.

A value row holds whole bytes, or splices on its `base` row. `cost` adds up the work of rebuilding a
chain, in bytes; once it passes a multiple of the value's size the value is stored whole again. So
storage grows with what changed, and reading costs in proportion to size.
"""

from collections import OrderedDict
from typing import NamedTuple

import msgspec

from stepgraph.errors import RecordError
from stepgraph.record import delta
from stepgraph.record.database import Database
from stepgraph.record.models import Ref

INLINE = 96
_LINK_COST = 32
CACHE_BYTES = 32 << 20
_splices = msgspec.msgpack.Decoder(list[delta.Splice])

_CHAIN = """
with recursive chain(id, base) as (
    select id, base from sg_values where id = ?
    union all
    select v.id, v.base from sg_values v join chain c on v.id = ? + c.base where v.id < c.id
) select base, data from sg_values where id in (select id from chain) order by id
"""
"""Only ids go through the recursion and the sort, which would copy a large value many times."""


class Stored(NamedTuple):
    ref: Ref
    data: bytes
    cost: int = 0


def pack(data: bytes, near: Stored | None) -> tuple[int | None, int, bytes]:
    """The base, cost and content of the row for a value that may resemble `near`."""
    size = len(data)
    if near is not None and isinstance(near.ref, int) and size * 4 > len(near.data):
        splices = delta.diff(near.data, data)
        packed = msgspec.msgpack.encode(splices)
        moved = sum(size - start for start, end, new in splices if end - start != len(new))
        cost = near.cost + len(packed) + _LINK_COST + moved // 256
        if len(packed) < size * 0.8 and cost < max(4 * size, size + 4096):
            return near.ref, cost, packed
    return None, size, data


class ValueReader:
    """Rebuilds one thread's values. Reading them oldest first applies each delta only once."""

    def __init__(self, db: Database, first_id: int) -> None:
        self._db, self._first = db, first_id
        self._cache: OrderedDict[int, Stored] = OrderedDict()
        self._cached_bytes = 0
        self.unflushed: dict[Ref, Stored] = {}

    def __contains__(self, ref: Ref) -> bool:
        return ref in self._cache

    def get(self, ref: Ref) -> Stored:
        if isinstance(ref, bytes):
            return Stored(ref, ref)
        with self._db.lock:
            if (stored := self._cache.get(ref)) is not None:
                self._cache.move_to_end(ref)
                return stored
            stored = self._cache[ref] = self.unflushed.get(ref) or self._load(ref)
            self._cached_bytes += len(stored.data)
            while self._cached_bytes > CACHE_BYTES and len(self._cache) > 2:
                self._cached_bytes -= len(self._cache.popitem(last=False)[1].data)
            return stored

    def prefixes(self, n: int) -> dict[Ref, int]:
        """A stored list, and those that it grew from by appending alone, each with its length."""
        lengths: dict[Ref, int] = {}
        size, replaced = len(self.get(n).data), None
        row = "select base, data from sg_values where id = ?"
        while found := self._db.rows(row, self._first + n):
            base, content = found[0]
            splices = [] if base is None else _splices.decode(content)
            header = content if base is None else splices[0][2] if splices else b""
            length = delta.list_length(header) if header else None
            if length is None or replaced not in (None, delta.header_size(header)):
                break
            if splices and (splices[0][0] or len(header) != delta.header_size(header)):
                break
            lengths[n] = length
            if len(splices) != 2 or not splices[1][0] == splices[1][1] == size - len(splices[1][2]):
                break
            replaced = splices[0][1]
            n, size = base, splices[1][0] - len(header) + replaced
        return lengths

    def _load(self, n: int) -> Stored:
        rows = self._db.rows("select base, cost, data from sg_values where id = ?", self._first + n)
        if not rows:
            raise RecordError(f"Value {n} is missing from {self._db.name}.")
        base, cost, data = rows[0]
        if base is None:
            return Stored(n, data, cost)
        if base in self._cache:
            chain = [(None, self._cache[base].data)]
        else:
            chain = self._db.rows(_CHAIN, self._first + base, self._first)
        if not chain or chain[0][0] is not None:
            raise RecordError(f"Value {n} in {self._db.name} has lost the value it builds on.")
        buffer = bytearray(chain[0][1])
        try:
            for _, link in (*chain[1:], (base, data)):
                delta.apply(buffer, _splices.decode(link))
        except msgspec.DecodeError as error:
            raise RecordError(f"Value {n} in {self._db.name} is damaged: {error}") from None
        return Stored(n, bytes(buffer), cost)
