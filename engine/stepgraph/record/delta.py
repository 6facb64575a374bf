"""The difference between two byte strings, as splices that turn the old one into the new.

All searching and comparing is done by `bytes` methods, so the cost in Python grows with the number
of changed places and not with the length.
"""

type Splice = tuple[int, int, bytes]
"""`buffer[start:end] = data`. Positions count in the buffer as the earlier splices left it."""

_PROBE = 24
_FAR_SEARCHES = 24
_WIDE_HEADERS = {0xD9: 2, 0xDA: 3, 0xDB: 5, 0xDC: 3, 0xDD: 5, 0xDE: 3, 0xDF: 5}


def header_size(data: bytes) -> int:
    """How many bytes give the length of an encoded string, list or dict."""
    return min(_WIDE_HEADERS.get(data[0], 1), len(data)) if data else 0


def list_length(data: bytes) -> int | None:
    """How many items an encoded list has, from its header; `None` for any other value."""
    if data[0] in (0xDC, 0xDD):
        return int.from_bytes(data[1 : header_size(data)])
    return data[0] - 0x90 if 0x90 <= data[0] <= 0x9F else None


def diff(old: bytes, new: bytes) -> list[Splice]:
    was, now = header_size(old), header_size(new)
    if new.startswith(memoryview(old)[was:], now):  # The usual case: something was appended.
        end = now + len(old) - was
        return [(0, was, new[:now]), (end, end, new[end:])]
    splices: list[Splice] = []
    i = j = 0
    searches = _FAR_SEARCHES
    while True:
        same = _run(old, i, new, j)
        i, j = i + same, j + same
        if i == len(old) and j == len(new):
            return splices
        if len(splices) < 256 + len(new) // 2048:
            next_i, next_j, searches = _rejoin(old, i, new, j, searches)
        else:  # It has changed all over: more searching would cost more than it saves.
            next_i, next_j = len(old), len(new)
        splices.append((j, j + next_i - i, new[j:next_j]))
        i, j = next_i, next_j


def apply(buffer: bytearray, splices: list[Splice]) -> None:
    for start, end, data in splices:
        buffer[start:end] = data


def _run(old: bytes, i: int, new: bytes, j: int) -> int:
    """How many bytes are equal from these positions on."""
    view, limit = memoryview(old), min(len(old) - i, len(new) - j)
    length, stride, growing = 0, 64, True
    while stride:
        start = i + length
        if length + stride <= limit and new.startswith(view[start : start + stride], j + length):
            length += stride
            stride = stride * 4 if growing else stride // 2
        else:
            stride, growing = stride // 2, False
    return length


def _rejoin(old: bytes, i: int, new: bytes, j: int, searches: int) -> tuple[int, int, int]:
    """Where the two agree again after a difference, and how many far searches are left.

    Probes reach twice as far each time. Each is looked for nearby; a long one is also looked for in
    all the rest, which finds large deletions but costs a full scan.
    """
    skip = 4
    while j + skip + _PROBE <= len(new) and i < len(old):
        probe = new[j + skip : j + skip + _PROBE]
        found = i + skip if old.startswith(probe, i + skip) else -1
        if found < 0 or _run(old, found, new, j + skip) < skip // 2:
            found = old.find(probe, i, i + 2 * skip + 64)
        if found >= 0 and _run(old, found, new, j + skip) >= min(skip // 2, 1024):
            return *_back(old, i, found, new, j, j + skip), searches
        if skip >= 256 and searches:
            searches -= 1
            found = old.find(new[j + skip : j + skip + min(skip * 2, 2048)], i)
            if found >= 0:
                return *_back(old, i, found, new, j, j + skip), searches
        skip *= 2
    return *_back(old, i, len(old), new, j, len(new)), searches


def _back(old: bytes, i: int, end_i: int, new: bytes, j: int, end_j: int) -> tuple[int, int]:
    """Moves a point of agreement back to where the agreement starts."""
    room = min(end_i - i, end_j - j)
    same = _run(old[end_i - room : end_i][::-1], 0, new[end_j - room : end_j][::-1], 0)
    return end_i - same, end_j - same
