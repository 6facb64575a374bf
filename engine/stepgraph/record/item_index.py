"""Search by meaning in the long-term store: which texts are embedded, and how near they are."""

import importlib
import inspect
import json
import math
import re
import struct
from collections.abc import Iterator, Sequence
from typing import Any
lazy import asyncio

from stepgraph.errors import UnsupportedError, UsageError
from stepgraph.record.items import IndexConfig, PutOp

Vector = Sequence[float]
_STEP = re.compile(r"\[[^\]]*\]|\{[^}]*\}|[^.\[{]+")


class Index:
    def __init__(self, config: IndexConfig) -> None:
        if unknown := sorted(config.keys() - IndexConfig.__annotations__.keys()):
            raise UnsupportedError(f"A store's index does not support {', '.join(unknown)}.")
        self._embed: Any = config.get("embed")
        if isinstance(self._embed, str):
            self._embed = _named_embeddings(self._embed)
        self._is_model = hasattr(self._embed, "embed_documents")
        if not (self._is_model or callable(self._embed)):
            raise UsageError("A store's index needs `embed`: embeddings, or a function of texts.")
        self._fields = config.get("fields") or ["$"]
        self._dims = config.get("dims")

    def texts(self, op: PutOp) -> list[str]:
        if op.value is None or op.index is False:
            return []
        paths = self._fields if op.index is None else op.index
        found = (part for path in paths for part in _follow(dict(op.value), _steps(path)))
        return [_text(part) for part in found if part is not None]

    def embed(self, texts: list[str], queries: list[str]) -> list[Vector]:
        """The vectors of the texts, and then those of the queries."""
        if self._is_model:
            documents = self._embed.embed_documents(texts) if texts else []
            return self._units([*documents, *map(self._embed.embed_query, queries)])
        vectors = self._embed(texts + queries)
        if inspect.iscoroutine(vectors):
            vectors.close()
            raise UsageError("This store's `embed` is async, so use aput, asearch and abatch.")
        return self._units(vectors)

    async def aembed(self, texts: list[str], queries: list[str]) -> list[Vector]:
        if self._is_model:
            documents = await self._embed.aembed_documents(texts) if texts else []
            asked = await asyncio.gather(*map(self._embed.aembed_query, queries))
            return self._units([*documents, *asked])
        vectors = await asyncio.to_thread(self._embed, texts + queries)
        return self._units(await vectors if inspect.isawaitable(vectors) else vectors)

    def _units(self, vectors: Sequence[Vector]) -> list[Vector]:
        """Scaled to length 1, so that a search needs only dot products."""
        units: list[Vector] = []
        for vector in vectors:
            if self._dims and len(vector) != self._dims:
                raise UsageError(f"`embed` gave {len(vector)} numbers, but `dims` is {self._dims}.")
            length = math.hypot(*vector) or 1.0
            units.append([float(number) / length for number in vector])
        return units


def pack(vectors: list[Vector]) -> bytes | None:
    """Little-endian 32-bit floats, after the length of one vector."""
    if not vectors:
        return None
    numbers = [number for vector in vectors for number in vector]
    return struct.pack(f"<I{len(numbers)}f", len(vectors[0]), *numbers)


def nearness(query: Vector, packed: bytes | None) -> float | None:
    """The best cosine among an item's vectors. Those of a model of another size do not count."""
    if packed is None or int.from_bytes(packed[:4], "little") != len(query):
        return None
    vectors = struct.iter_unpack(f"<{len(query)}f", memoryview(packed)[4:])
    best: float = max(math.sumprod(query, vector) for vector in vectors)
    return best


def _named_embeddings(name: str) -> Any:
    try:
        embeddings = importlib.import_module("langchain.embeddings")
    except ImportError:
        raise UsageError(f"Embeddings named {name!r} need `pip install langchain`.") from None
    return embeddings.init_embeddings(name)


def _steps(path: str) -> list[str]:
    return [] if path == "$" else _STEP.findall(path)


def _follow(value: Any, steps: list[str]) -> Iterator[Any]:
    """What lies at a path such as `title`, `pages[*].text`, `tags[-1]` or `{title,meta.note}`."""
    if not steps:
        yield value
        return
    step, children = steps[0], []
    if step[0] == "{":
        children = [
            v for path in step[1:-1].split(",") for v in _follow(value, _steps(path.strip()))
        ]
    elif isinstance(value, dict | frozendict):
        children = list(value.values()) if step == "*" else [value.get(step)]
    elif isinstance(value, list | tuple):
        if step in ("*", "[*]"):
            children = list(value)
        elif re.fullmatch(r"\[-?\d+\]", step) and -len(value) <= int(step[1:-1]) < len(value):
            children = [value[int(step[1:-1])]]
    for child in children:
        yield from _follow(child, steps[1:])


def _text(value: Any) -> str:
    if isinstance(value, dict | frozendict | list | tuple):
        return json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)
    return str(value)
