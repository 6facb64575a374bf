"""A thread's rows as they are stored, for moving them between records unchanged."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from stepgraph.errors import RecordError
from stepgraph.record.migrations import THREAD_TABLES
from stepgraph.record.models import LAST_ROW, Thread
from stepgraph.record.shape import Shape
from stepgraph.record.store import Record

_COLUMNS = Thread.__struct_fields__[1:]


@dataclass(slots=True)
class Rows:
    thread: Thread
    tables: dict[str, list[tuple[Any, ...]]]
    """With row numbers in place of database ids."""
    shapes: dict[str, Shape]

    @staticmethod
    def read(record: Record, thread: str) -> Rows:
        with record.db.writing(thread):  # No step may arrive between one table and the next.
            history = record.history(thread)
            first = history.thread.key << 32
            tables = {}
            for table in THREAD_TABLES:
                sql = f"select * from {table} where id between ? and ? order by id"
                tables[table] = _moved(table, record.db.rows(sql, first, first + LAST_ROW), -first)
            shapes = {}
            for digest in dict.fromkeys(run.shape for run in history.runs() if run.shape):
                if (shape := record.shape(digest)) is None:
                    raise RecordError(f"The graph of thread {thread!r} is missing from its record.")
                shapes[digest] = shape
        return Rows(history.thread, tables, shapes)

    def write(self, record: Record) -> None:
        """Adds the thread whole, or not at all. Its id must be free."""
        db = record.db
        sql = f"insert into sg_threads ({', '.join(_COLUMNS)}) values ({_marks(len(_COLUMNS))})"
        with db:
            [(key,)] = db.rows(f"{sql} returning key", *msgspec.structs.astuple(self.thread)[1:])
            for table, rows in self.tables.items():
                if rows:
                    sql = f"insert into {table} values ({_marks(len(rows[0]))})"
                    db.change(sql, _moved(table, rows, key << 32))
            db.change(
                "insert into sg_shapes values (?, ?) on conflict do nothing",
                [(digest, msgspec.json.encode(shape)) for digest, shape in self.shapes.items()],
            )


def _moved(table: str, rows: Iterable[tuple[Any, ...]], by: int) -> list[tuple[Any, ...]]:
    if table == "sg_tasks":
        return [(n + by, opened + by, body) for n, opened, body in rows]
    return [(row[0] + by, *row[1:]) for row in rows]


def _marks(count: int) -> str:
    return ", ".join("?" * count)
