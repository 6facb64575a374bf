"""The long-term store: items that outlive a thread, in one table of a record's database.

Values go through the record's codec, so what is read is a copy with its types kept. An item whose
time is up is never returned, and the next write removes it.
"""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self
lazy import asyncio

from stepgraph.errors import CodecError, UnsupportedError, UsageError
from stepgraph.record import codec, item_index
from stepgraph.record.database import Database
from stepgraph.record.item_filters import compile_filter, select_namespaces
from stepgraph.record.item_index import Index, Vector
from stepgraph.record.items import (
    BaseStore,
    GetOp,
    IndexConfig,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Namespace,
    Op,
    PutOp,
    SearchItem,
    SearchOp,
    TTLConfig,
    checked,
)
from stepgraph.record.sources import Source, open_database, postgres_source

__all__ = [
    "BaseStore",
    "GetOp",
    "InMemoryStore",
    "IndexConfig",
    "InvalidNamespaceError",
    "Item",
    "ListNamespacesOp",
    "MatchCondition",
    "PostgresStore",
    "PutOp",
    "RecordStore",
    "SearchItem",
    "SearchOp",
    "SqliteStore",
    "TTLConfig",
]

_OPS: dict[str, Any] = {op.__name__: op for op in (GetOp, SearchOp, PutOp, ListNamespacesOp)}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ALL = 2**62
_LIVE = "(expires is null or expires > ?)"
_SELECT = (
    f"select namespace, key, value, created, updated, ttl, vectors from sg_items where {_LIVE}"
)
_SWEEP = "delete from sg_items where expires <= ?"
_PUT = """insert into sg_items values (?, ?, ?, ?, ?, ?, ?, ?)
on conflict (namespace, key) do update
set updated = excluded.updated, ttl = excluded.ttl, expires = excluded.expires,
value = excluded.value, vectors = excluded.vectors"""


class _Row(NamedTuple):
    """Times are microseconds since 1970."""

    namespace: str
    key: str
    value: bytes
    created: int
    updated: int
    ttl: int | None
    vectors: bytes | None


class RecordStore(BaseStore):
    """A store in a database, which may also hold a record. Unranked results come newest first."""

    supports_ttl = True
    _order = "updated desc"

    def __init__(
        self,
        conn: Source | Database,
        *,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        if unknown := sorted((ttl or {}).keys() - TTLConfig.__annotations__.keys()):
            raise UnsupportedError(f"A store's ttl does not support {', '.join(unknown)}.")
        if ttl and not ttl.get("omit_expired", True):
            raise UnsupportedError("omit_expired=False is not supported: expired items are gone.")
        self.index_config, self.ttl_config = index, ttl
        self._index = Index(index) if index else None
        self._shared = isinstance(conn, Database)
        self.db = conn if isinstance(conn, Database) else open_database(conn)
        self._last_write = 0
        self._stop_sweeping = threading.Event()

    @classmethod
    @contextlib.contextmanager
    def from_conn_string(
        cls, conn_string: str, *, index: IndexConfig | None = None, ttl: TTLConfig | None = None
    ) -> Iterator[Self]:
        with contextlib.closing(cls(conn_string, index=index, ttl=ttl)) as store:
            yield store

    def setup(self) -> None:
        """Opening the store has made its table already."""

    def close(self) -> None:
        self.stop_ttl_sweeper()
        if not self._shared:
            self.db.close()

    def batch(self, ops: Iterable[Op]) -> list[Any]:
        own = [_own(op) for op in ops]
        texts, queries = self._to_embed(own)
        vectors = self._index.embed(texts, queries) if self._index and (texts or queries) else []
        return self._run(own, texts, queries, vectors)

    async def abatch(self, ops: Iterable[Op]) -> list[Any]:
        own = [_own(op) for op in ops]
        texts, queries = self._to_embed(own)
        index = self._index
        vectors = await index.aembed(texts, queries) if index and (texts or queries) else []
        if not self.db.shared:  # There is no disk to wait for.
            return self._run(own, texts, queries, vectors)
        return await asyncio.to_thread(self._run, own, texts, queries, vectors)

    def browse(
        self, prefix: Namespace = (), text: str = "", *, limit: int = 100, offset: int = 0
    ) -> list[Item]:
        """Items as inert data, for a reader without the graph's code. It extends no item's life.

        `text` is looked for in namespaces, keys and values, ignoring case.
        """
        wanted = text.casefold()
        rows = self._under(prefix) if text else self._under(prefix, offset + limit)
        found = (
            row
            for row in rows
            if wanted in f"{row.namespace} {row.key} {row.value.decode(errors='ignore')}".casefold()
        )
        page = itertools.islice(found, offset, offset + limit)
        return [Item(**_fields(row, codec.decode_inert)) for row in page]

    def sweep_ttl(self) -> int:
        """Removes the expired items, and counts them."""
        with self.db.writing("sg_items"):
            return self.db.change(_SWEEP, [(_now(),)])

    def start_ttl_sweeper(self, sweep_interval_minutes: float | None = None) -> None:
        """Removes expired items at intervals, for a store that is seldom written to."""
        minutes = sweep_interval_minutes or (self.ttl_config or {}).get("sweep_interval_minutes")
        self.stop_ttl_sweeper()
        stop = self._stop_sweeping = threading.Event()

        def sweep() -> None:
            while not stop.wait((minutes or 5) * 60):
                with self.db.lock:
                    if not stop.is_set():
                        self.sweep_ttl()

        threading.Thread(target=sweep, name="stepgraph-sweeper", daemon=True).start()

    def stop_ttl_sweeper(self) -> bool:
        with self.db.lock:
            self._stop_sweeping.set()
        return True

    def _to_embed(self, ops: list[Op]) -> tuple[list[str], list[str]]:
        if self._index is None:
            return [], []
        texts = (text for op in ops if isinstance(op, PutOp) for text in self._index.texts(op))
        queries = (op.query for op in ops if isinstance(op, SearchOp) and op.query)
        return list(dict.fromkeys(texts)), list(dict.fromkeys(queries))

    def _run(
        self, ops: list[Op], texts: list[str], queries: list[str], vectors: list[Vector]
    ) -> list[Any]:
        if len(vectors) != len(texts) + len(queries):
            raise UsageError(
                f"`embed` gave {len(vectors)} vectors for {len(texts + queries)} texts."
            )
        asked = dict(zip(queries, vectors[len(texts) :], strict=True))
        results = [self._read(op, asked) for op in ops]
        if puts := [op for op in ops if isinstance(op, PutOp)]:
            embedded = dict(zip(texts, vectors, strict=False))
            with self.db.writing("sg_items"):
                self.db.send(_SWEEP, [(_now(),)])
                for op in puts:
                    self._write(op, embedded)
        return results

    def _read(self, op: Op, asked: dict[str, Vector]) -> Any:
        if isinstance(op, GetOp):
            sql = f"{_SELECT} and namespace = ? and key = ?"
            rows = [_Row(*row) for row in self.db.rows(sql, _now(), _path(op.namespace), op.key)]
            self._refresh(rows, op)
            return Item(**_fields(rows[0], codec.decode)) if rows else None
        if isinstance(op, SearchOp):
            return self._search(op, asked.get(op.query or ""))
        if isinstance(op, ListNamespacesOp):
            paths = self.db.rows(f"select distinct namespace from sg_items where {_LIVE}", _now())
            return select_namespaces((_labels(path) for (path,) in paths), op)
        return None

    def _search(self, op: SearchOp, query: Vector | None) -> list[SearchItem]:
        if op.limit < 0 or op.offset < 0:
            raise UsageError("A search's limit and offset cannot be negative.")
        end = op.offset + op.limit
        rows = self._under(op.namespace_prefix, _ALL if op.filter or query else end)
        scored: Iterable[tuple[float | None, _Row]] = ((None, row) for row in rows)
        if query:
            scored = [(item_index.nearness(query, row.vectors), row) for row in rows]
            scored.sort(key=lambda pair: 2.0 if pair[0] is None else -pair[0])
        if op.filter:
            test = compile_filter(op.filter)
            scored = (pair for pair in scored if test(_value(pair[1], codec.decode)))
        page = list(itertools.islice(scored, op.offset, end))
        self._refresh([row for _, row in page], op)
        return [SearchItem(**_fields(row, codec.decode), score=score) for score, row in page]

    def _under(self, prefix: Namespace, limit: int = _ALL) -> list[_Row]:
        path = _path(prefix)
        span = [path, f"{path[:-1]}/"] if path else []  # "/" is the character after ".".
        where = "and namespace >= ? and namespace < ?" if span else ""
        sql = f"{_SELECT} {where} order by {self._order} limit ?"
        return [_Row(*row) for row in self.db.rows(sql, _now(), *span, limit)]

    def _refresh(self, rows: list[_Row], op: GetOp | SearchOp) -> None:
        timed = [(_now(), row.namespace, row.key) for row in rows if row.ttl is not None]
        if timed and op.refresh_ttl:
            with self.db.writing("sg_items"):
                sql = "update sg_items set expires = ? + ttl where namespace = ? and key = ?"
                self.db.send(sql, timed)

    def _write(self, op: PutOp, embedded: dict[str, Vector]) -> None:
        place = (_path(op.namespace), op.key)
        if op.value is None:
            self.db.send("delete from sg_items where namespace = ? and key = ?", [place])
            return
        try:
            value = codec.encode(dict(op.value))
        except CodecError as error:
            raise CodecError(f"Cannot store item {op.key!r} of {op.namespace}: {error}.") from None
        texts = self._index.texts(op) if self._index else []
        vectors = item_index.pack([embedded[text] for text in texts])
        now = self._last_write = max(_now(), self._last_write + 1)  # Times also give the order.
        ttl = None if op.ttl is None else round(op.ttl * 60e6)
        expires = None if ttl is None else _now() + ttl
        self.db.send(_PUT, [(*place, now, now, ttl, expires, value, vectors)])


class SqliteStore(RecordStore):
    """A store in a file."""


class PostgresStore(RecordStore):
    """A store on a PostgreSQL server, given by its URL."""

    def __init__(
        self, conn: Any, *, index: IndexConfig | None = None, ttl: TTLConfig | None = None
    ) -> None:
        super().__init__(postgres_source(conn), index=index, ttl=ttl)


class InMemoryStore(RecordStore):
    """A store that ends with the process. Unranked results come oldest first, by namespace."""

    _order = "min(created) over (partition by namespace), created"

    def __init__(self, *, index: IndexConfig | None = None, ttl: TTLConfig | None = None) -> None:
        super().__init__(":memory:", index=index, ttl=ttl)


def _own(op: Any) -> Op:
    """Takes LangGraph's operations too, which have the same names and fields."""
    if type(op).__name__ not in _OPS:
        raise UsageError(f"A store's batch holds {', '.join(_OPS)}, not {op!r}.")
    own: Op = _OPS[type(op).__name__](*op)
    if isinstance(own, PutOp) and not isinstance(own.value, Mapping | None):
        raise UsageError(f"Item {own.key!r} must be a dict, not a {type(own.value).__name__}.")
    return own


def _now() -> int:
    return time.time_ns() // 1000


def _path(namespace: Namespace) -> str:
    return "".join(f"{label}." for label in checked(namespace))


def _labels(path: str) -> Namespace:
    return tuple(path.split(".")[:-1])


def _value(row: _Row, decode: Callable[[bytes], Any]) -> Any:
    try:
        return decode(row.value)
    except CodecError as error:
        where = f"{row.key!r} of {_labels(row.namespace)}"
        raise CodecError(f"Cannot read item {where}: {error}.") from None


def _fields(row: _Row, decode: Callable[[bytes], Any]) -> dict[str, Any]:
    return {
        "namespace": _labels(row.namespace),
        "key": row.key,
        "value": _value(row, decode),
        "created_at": _EPOCH + timedelta(microseconds=row.created),
        "updated_at": _EPOCH + timedelta(microseconds=row.updated),
    }
