"""A long-term store for a trial: it reads the real one, and keeps what is written to itself."""

from collections.abc import Iterable
from typing import Any

from stepgraph.record.items import BaseStore
from stepgraph.record.longterm import InMemoryStore


class OverlayStore(BaseStore):
    """A `get` sees the trial's own writes. A search sees the real items only."""

    def __init__(self, real: Any) -> None:
        """`real` is one of our stores, or one of LangGraph's."""
        self._real, self._own = real, InMemoryStore()
        self._written: set[tuple[tuple[str, ...], str]] = set()
        self.supports_ttl, self.ttl_config = real.supports_ttl, real.ttl_config

    def batch(self, ops: Iterable[Any]) -> list[Any]:
        return [self._store_for(op).batch([op])[0] for op in ops]

    async def abatch(self, ops: Iterable[Any]) -> list[Any]:
        return [(await self._store_for(op).abatch([op]))[0] for op in ops]

    def _store_for(self, op: Any) -> Any:
        kind = type(op).__name__
        if kind == "PutOp":
            self._written.add((op.namespace, op.key))
        is_own = kind in ("PutOp", "GetOp") and (op.namespace, op.key) in self._written
        return self._own if is_own else self._real
