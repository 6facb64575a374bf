"""Decoding a thread's states newest first, when each list is the start of the one after it."""

from typing import Any

from stepgraph.record import codec
from stepgraph.record.delta import list_length
from stepgraph.record.models import Ref
from stepgraph.record.values import ValueReader


class PrefixDecoder:
    """Gives independent values. Only their strings and numbers, which cannot change, are shared."""

    def __init__(self) -> None:
        self._tables: dict[str, tuple[list[dict[Any, Any]], dict[Ref, int]]] = {}
        """Per key, the last table decoded, and how many of its rows each earlier value has."""

    def knows(self, key: str, ref: Ref) -> bool:
        return key in self._tables and ref in self._tables[key][1]

    def decode(self, reader: ValueReader, key: str, ref: Ref) -> Any:
        if not self.knows(key, ref):
            data = reader.get(ref).data
            value = codec.decode(data)
            if isinstance(ref, bytes) or (list_length(data) or 0) < 16 or not codec.is_table(value):
                return value
            if len(lengths := reader.prefixes(ref)) < 2:
                return value
            self._tables[key] = value, lengths
        rows, lengths = self._tables[key]
        return list(map(dict.copy, rows[: lengths[ref]]))
