"""Going through all of a thread's values, at a cost that follows what changed."""

from collections.abc import Iterator

import msgpack

from stepgraph.record.delta import header_size, list_length
from stepgraph.record.models import Checkpoint, Ref, Run, Task

_packer = msgpack.Packer()


def refs_in(row: Checkpoint | Task | Run) -> Iterator[Ref]:
    """The values that a row shows its readers, but for a checkpoint's state."""
    refs: list[Ref | None]
    if isinstance(row, Checkpoint):
        refs = [due.payload for due in row.due]
    elif isinstance(row, Run):
        refs = [row.config, row.context, *(write.value for write in row.input)]
    else:
        refs = [write.value for write in (*row.writes, *row.in_place)]
        refs += [ref for q in row.questions for ref in (q.value, q.schema, q.answer)]
        refs += [ref for call in row.calls for ref in (call.request, call.reply)]
    return (ref for ref in refs if ref is not None)


def added_items(old: bytes, new: bytes) -> bytes | None:
    """If one encoded list begins with all of another, the encoded list of its other items."""
    before, after = list_length(old) if old else None, list_length(new)
    if before is None or after is None or after < before:
        return None
    known = memoryview(old)[header_size(old) :]
    if not new.startswith(known, header_size(new)):
        return None
    return _header(after - before) + new[header_size(new) + len(known) :]


def joined(first: bytes, second: bytes) -> bytes:
    """Two encoded lists as one."""
    parts = (memoryview(data)[header_size(data) :] for data in (first, second))
    return b"".join((_header((list_length(first) or 0) + (list_length(second) or 0)), *parts))


def _header(length: int) -> bytes:
    return bytes(_packer.pack_array_header(length))
