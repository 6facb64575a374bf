"""The long-term store's interface: items, operations on them, and `BaseStore`."""

import builtins
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypedDict

from stepgraph.errors import UnsupportedError, UsageError

type Namespace = tuple[str, ...]
type Fields = Literal[False] | list[str] | None
_DEFAULT_TTL: Any = object()


class InvalidNamespaceError(UsageError):
    """A namespace is empty, or one of its labels is not allowed."""


@dataclass(kw_only=True, slots=True)
class Item:
    namespace: Namespace
    key: str
    value: builtins.dict[str, Any]
    created_at: datetime
    updated_at: datetime

    def __hash__(self) -> int:
        return hash((self.namespace, self.key))

    def dict(self) -> builtins.dict[str, Any]:
        return {
            "namespace": list(self.namespace),
            "key": self.key,
            "value": self.value,
            "created_at": self.created_at.isoformat(),
            "updated_at": self.updated_at.isoformat(),
        }


@dataclass(kw_only=True, slots=True, eq=False)
class SearchItem(Item):
    score: float | None = None
    """The cosine similarity to the query, in a store with an index."""

    def dict(self) -> builtins.dict[str, Any]:
        return {**Item.dict(self), "score": self.score}


class GetOp(NamedTuple):
    namespace: Namespace
    key: str
    refresh_ttl: bool = True


class SearchOp(NamedTuple):
    namespace_prefix: Namespace
    filter: dict[str, Any] | None = None
    limit: int = 10
    offset: int = 0
    query: str | None = None
    refresh_ttl: bool = True


class PutOp(NamedTuple):
    """A `value` of `None` deletes the item."""

    namespace: Namespace
    key: str
    value: Mapping[str, Any] | None
    index: Fields = None  # type: ignore[assignment]
    ttl: float | None = None


class MatchCondition(NamedTuple):
    match_type: Literal["prefix", "suffix"]
    path: Namespace


class ListNamespacesOp(NamedTuple):
    match_conditions: tuple[MatchCondition, ...] | None = None
    max_depth: int | None = None
    limit: int = 100
    offset: int = 0


type Op = GetOp | SearchOp | PutOp | ListNamespacesOp


class TTLConfig(TypedDict, total=False):
    """Times are in minutes."""

    default_ttl: float | None
    refresh_on_read: bool
    omit_expired: bool
    sweep_interval_minutes: float | None


class IndexConfig(TypedDict, total=False):
    dims: int
    embed: Any
    """LangChain embeddings, a function from texts to vectors, or `"provider:model"`."""
    fields: list[str] | None


def checked(namespace: Iterable[str]) -> Namespace:
    """The labels as a tuple. They are stored joined by dots, so none may hold one."""
    if isinstance(namespace, str):
        raise InvalidNamespaceError(f"A namespace is a tuple of labels: write ({namespace!r},).")
    labels = tuple(namespace)
    for label in labels:
        if not isinstance(label, str) or not label or "." in label or "\0" in label:
            raise InvalidNamespaceError(
                f"Label {label!r} of namespace {labels} must be text, not empty, "
                "and without periods or NUL characters."
            )
    return labels


class BaseStore(ABC):
    """Memory shared by all threads. A subclass supplies `batch` and `abatch`."""

    supports_ttl: bool = False
    ttl_config: TTLConfig | None = None

    @abstractmethod
    def batch(self, ops: Iterable[Op]) -> list[Any]:
        """One result for each operation. Reads see the store as it was before the batch."""

    @abstractmethod
    async def abatch(self, ops: Iterable[Op]) -> list[Any]: ...

    def get(
        self, namespace: Namespace, key: str, *, refresh_ttl: bool | None = None
    ) -> Item | None:
        item: Item | None = self.batch([self._get(namespace, key, refresh_ttl)])[0]
        return item

    async def aget(
        self, namespace: Namespace, key: str, *, refresh_ttl: bool | None = None
    ) -> Item | None:
        item: Item | None = (await self.abatch([self._get(namespace, key, refresh_ttl)]))[0]
        return item

    def put(
        self,
        namespace: Namespace,
        key: str,
        value: Mapping[str, Any],
        index: Fields = None,
        *,
        ttl: float | None = _DEFAULT_TTL,
    ) -> None:
        """`index` names the fields to embed, and `ttl` is the item's life in minutes."""
        self.batch([self._put(namespace, key, value, index, ttl)])

    async def aput(
        self,
        namespace: Namespace,
        key: str,
        value: Mapping[str, Any],
        index: Fields = None,
        *,
        ttl: float | None = _DEFAULT_TTL,
    ) -> None:
        await self.abatch([self._put(namespace, key, value, index, ttl)])

    def delete(self, namespace: Namespace, key: str) -> None:
        self.batch([PutOp(checked(namespace), str(key), None)])

    async def adelete(self, namespace: Namespace, key: str) -> None:
        await self.abatch([PutOp(checked(namespace), str(key), None)])

    def search(
        self,
        namespace_prefix: Namespace,
        /,
        *,
        query: str | None = None,
        filter: dict[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool | None = None,
    ) -> list[SearchItem]:
        refresh = self._refreshes(refresh_ttl)
        op = SearchOp(checked(namespace_prefix), filter, limit, offset, query, refresh)
        return list(self.batch([op])[0])

    async def asearch(
        self,
        namespace_prefix: Namespace,
        /,
        *,
        query: str | None = None,
        filter: dict[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool | None = None,
    ) -> list[SearchItem]:
        refresh = self._refreshes(refresh_ttl)
        op = SearchOp(checked(namespace_prefix), filter, limit, offset, query, refresh)
        return list((await self.abatch([op]))[0])

    def list_namespaces(
        self,
        *,
        prefix: Namespace | None = None,
        suffix: Namespace | None = None,
        max_depth: int | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Namespace]:
        """Sorted. A label of `"*"` in `prefix` or `suffix` matches any."""
        op = ListNamespacesOp(_conditions(prefix, suffix), max_depth, limit, offset)
        return list(self.batch([op])[0])

    async def alist_namespaces(
        self,
        *,
        prefix: Namespace | None = None,
        suffix: Namespace | None = None,
        max_depth: int | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Namespace]:
        op = ListNamespacesOp(_conditions(prefix, suffix), max_depth, limit, offset)
        return list((await self.abatch([op]))[0])

    def _refreshes(self, asked: bool | None) -> bool:
        return (self.ttl_config or {}).get("refresh_on_read", True) if asked is None else asked

    def _get(self, namespace: Namespace, key: str, refresh_ttl: bool | None) -> GetOp:
        return GetOp(checked(namespace), str(key), self._refreshes(refresh_ttl))

    def _put(
        self, namespace: Namespace, key: str, value: Any, index: Fields, ttl: float | None
    ) -> PutOp:
        if not namespace:
            raise InvalidNamespaceError("An item's namespace needs at least one label.")
        if ttl is _DEFAULT_TTL:
            ttl = (self.ttl_config or {}).get("default_ttl")
        elif ttl is not None and not self.supports_ttl:
            raise UnsupportedError(f"{type(self).__name__} does not support `ttl`.")
        return PutOp(checked(namespace), str(key), value, index, ttl)


def _conditions(prefix: Namespace | None, suffix: Namespace | None) -> tuple[MatchCondition, ...]:
    both = (
        MatchCondition("prefix", checked(prefix or ())),
        MatchCondition("suffix", checked(suffix or ())),
    )
    return tuple(condition for condition in both if condition.path)
