"""Our long-term store, in the class that LangGraph asks for."""

from collections.abc import Iterable
from typing import Any

from langgraph.store import base

from stepgraph.record.longterm import BaseStore, Item, SearchItem


class _Store(base.BaseStore):
    def __init__(self, store: BaseStore) -> None:
        self._store = store
        self.supports_ttl = store.supports_ttl
        self.ttl_config: Any = store.ttl_config

    def batch(self, ops: Iterable[Any]) -> list[Any]:
        return [_theirs(result) for result in self._store.batch(ops)]

    async def abatch(self, ops: Iterable[Any]) -> list[Any]:
        return [_theirs(result) for result in await self._store.abatch(ops)]


def adapt(store: Any) -> Any:
    """Anything but one of our stores, such as `None`, is returned as it is."""
    return _Store(store) if isinstance(store, BaseStore) else store


def _theirs(result: Any) -> Any:
    if isinstance(result, list):
        return [_theirs(item) for item in result]
    if not isinstance(result, Item):
        return result
    fields = {name: getattr(result, name) for name in base.Item.__slots__}
    if isinstance(result, SearchItem):
        return base.SearchItem(**fields, score=result.score)
    return base.Item(**fields)
