"""Decoding a thread's states newest first, when each list is the start of the one after it."""

from typing import Any

from stepgraph.record import codec
from stepgraph.record.delta import header_size


class PrefixDecoder:
    """Gives independent values. Only their strings and numbers, which cannot change, are shared."""

    def __init__(self) -> None:
        self._longest: dict[str, tuple[bytes, list[dict[Any, Any]] | None]] = {}

    def decode(self, key: str, data: bytes) -> Any:
        if data[0] not in (0xDC, 0xDD):  # Not a list of 16 items or more.
            return codec.decode(data)
        start = header_size(data)
        longer, items = self._longest.get(key, (b"\0", None))
        if not longer.startswith(memoryview(data)[start:], header_size(longer)):
            value = codec.decode(data)
            items = value if all(map(_is_flat, value)) else None
            self._longest[key] = data, items
            if items is None:
                return value
        if items is None:
            return codec.decode(data)
        return list(map(dict.copy, items[: int.from_bytes(data[1:start])]))


def _is_flat(item: Any) -> bool:
    return type(item) is dict and codec.ATOMS.issuperset(map(type, item.values()))
