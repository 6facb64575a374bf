"""One thread as a record of its own, less what its owner leaves out. Every export starts here."""

import contextlib
from dataclasses import dataclass

import msgspec

from stepgraph.errors import UsageError, suggest
from stepgraph.record.history import History
from stepgraph.record.models import Run, Task
from stepgraph.record.shape import Shape
from stepgraph.record.store import Record
from stepgraph_studio.exchange.redacted_shape import drop_source, graphs_in
from stepgraph_studio.exchange.redaction import Redaction
from stepgraph_studio.exchange.rows import Rows


@dataclass(slots=True, frozen=True)
class Omit:
    keys: frozenset[str] = frozenset()
    """State keys, of the graph or of its subgraphs."""
    source: bool = False


NOTHING = Omit()


def copy_of(record: Record, thread: str, omit: Omit = NOTHING) -> Record:
    """A new record in memory, which the caller closes. The thread may be running."""
    rows = Rows.read(record, thread)
    if omit.keys:
        with contextlib.closing(Record(":memory:")) as snapshot:
            rows.write(snapshot)
            history = snapshot.history(thread)
            require_keys(omit, state_keys(history, list(rows.shapes.values())))
            Redaction(history, rows, omit.keys).apply()
    copy = Record(":memory:")
    if omit != NOTHING:
        _restate_shapes(rows, copy, omit.source)
    rows.write(copy)
    return copy


def state_keys(history: History, shapes: list[Shape]) -> list[str]:
    """Those that are declared, and any others that were written."""
    keys = [key.name for shape in shapes for graph in graphs_in(shape) for key in graph.keys]
    keys += [write.key for task in history.task_rows() for write in task.writes]
    last = {checkpoint.ns: checkpoint for checkpoint in history.checkpoints()}
    keys += [key for checkpoint in last.values() for key in history.refs(checkpoint)]
    return list(dict.fromkeys(keys))


def require_keys(omit: Omit, known: list[str]) -> None:
    """A misspelt key would otherwise be exported in silence."""
    for key in sorted(omit.keys.difference(known)):
        raise UsageError(f"The thread has no state key {key!r} to leave out. {suggest(key, known)}")


def _restate_shapes(rows: Rows, copy: Record, without_source: bool) -> None:
    """A changed shape has another digest. Tracebacks quote source, so they go with it."""
    digests = {"": ""}
    for digest, shape in rows.shapes.items():
        if without_source:
            drop_source(shape)
        digests[digest] = copy.put_shape(shape)
    rows.shapes = {}
    for table, kind in (("sg_runs", Run), ("sg_tasks", Task)):
        decoder = msgspec.msgpack.Decoder(kind)
        for index, (*columns, body) in enumerate(rows.tables[table]):
            row = decoder.decode(body)
            assert isinstance(row, Run | Task)
            if isinstance(row, Run):
                row.shape = digests[row.shape]
            if without_source and row.error is not None:
                row.error.traceback = ""
            rows.tables[table][index] = (*columns, msgspec.msgpack.encode(row))
