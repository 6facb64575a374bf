"""Reusing the results of nodes that have a `CachePolicy`."""

import hashlib
import time
from collections.abc import Collection
from typing import Any, NamedTuple

from stepgraph.errors import CodecError
from stepgraph.graph.source import function_of
from stepgraph.record import codec
from stepgraph.runtime.copies import copy_of
from stepgraph.runtime.job import Job


class CacheKey(NamedTuple):
    node: str
    function: Any
    """Its code, so that graphs which share a cache and a node's name do not share results."""
    digest: bytes


class InMemoryCache:
    """Holds copies, so that changing a result in place never changes the cache."""

    def __init__(self) -> None:
        self._entries: dict[CacheKey, tuple[float, Any]] = {}
        self._sweep_at = 0

    def key(self, job: Job, state: Any) -> CacheKey:
        node = job.node
        assert node.cache is not None and node.action is not None
        given = node.cache.key_func(state) if node.cache.key_func else _ordered(state)
        try:
            digest = hashlib.blake2b(codec.encode(given)).digest()
        except CodecError as error:
            raise CodecError(
                f"Node {node.name!r} needs a key_func in its CachePolicy, since {error}."
            ) from None
        function = function_of(node.action.origin)
        return CacheKey(
            node.name, function.__code__ if function else id(node.action.origin), digest
        )

    def load(self, key: CacheKey, job: Job) -> bool:
        expires, result = self._entries.get(key, (0, None))
        if time.monotonic() >= expires:
            self._entries.pop(key, None)
            return False
        job.writes, job.in_place, job.gotos = copy_of(result)
        job.results, job.cached = job.writes, True
        return True

    def save(self, key: CacheKey, job: Job) -> None:
        ttl = job.node.cache.ttl if job.node.cache else None
        result = copy_of((job.writes, dict(job.in_place), job.gotos))
        self._entries[key] = time.monotonic() + (float("inf") if ttl is None else ttl), result
        if len(self._entries) > self._sweep_at:
            self._sweep()

    def _sweep(self) -> None:
        """Drops what has expired, each time the cache has doubled."""
        now = time.monotonic()
        for key, (expires, _) in self._entries.copy().items():
            if now >= expires:
                self._entries.pop(key, None)
        self._sweep_at = 2 * len(self._entries)

    def clear(self, nodes: Collection[str] | None = None) -> None:
        for key in list(self._entries):
            if nodes is None or key.node in nodes:
                self._entries.pop(key, None)


def _ordered(value: Any) -> Any:
    """Dicts that are equal give the same key, whatever the order of their entries."""
    if type(value) is dict:
        return {key: _ordered(value[key]) for key in sorted(value, key=repr)}
    return list(map(_ordered, value)) if type(value) is list else value
