"""A record as a whole: its threads and the shapes of the graphs that ran."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence

import msgspec

from stepgraph.errors import UsageError
from stepgraph.record.history import History, read_shape
from stepgraph.record.journal import Journal
from stepgraph.record.migrations import THREAD_TABLES
from stepgraph.record.models import LAST_ROW, Status, Thread
from stepgraph.record.shape import Shape
from stepgraph.record.sources import Source, open_database

_THREADS = f"select {', '.join(Thread.__struct_fields__)} from sg_threads"


class Record:
    """An SQLite file or a PostgreSQL URL. Threads may share one, and processes open the same."""

    def __init__(self, source: Source) -> None:
        self.db = open_database(source)

    def close(self) -> None:
        self.db.close()

    def thread(self, thread_id: str) -> Thread | None:
        for row in self.db.rows(f"{_THREADS} where id = ?", thread_id):
            return Thread(*row)
        return None

    def threads(
        self,
        *,
        graphs: Sequence[str] = (),
        status: Status | None = None,
        search: str = "",
        limit: int = 100,
        offset: int = 0,
    ) -> list[Thread]:
        """The most recently changed first. `search` looks in ids and titles."""
        tests: list[str] = ["1 = 1"]
        parameters: list[str] = []
        if graphs:
            tests.append(f"graph in ({', '.join('?' * len(graphs))})")
            parameters += graphs
        if status:
            tests.append("status = ?")
            parameters.append(status)
        if search:
            tests.append("lower(id || ' ' || title) like ? escape '!'")
            lowered = search.encode(errors="replace").lower().decode()  # As SQL does: only ASCII.
            escaped = lowered.replace("!", "!!").replace("%", "!%").replace("_", "!_")
            parameters.append(f"%{escaped}%")
        # Sorting the keys alone takes a third of the time.
        keys = f"select key from sg_threads where {' and '.join(tests)} order by updated desc"
        sql = f"{_THREADS} where key in ({keys} limit ? offset ?) order by updated desc"
        return [Thread(*row) for row in self.db.rows(sql, *parameters, limit, offset)]

    def graph_names(self) -> list[str]:
        return [
            name for (name,) in self.db.rows("select distinct graph from sg_threads order by 1")
        ]

    def history(self, thread_id: str) -> History:
        thread = self.thread(thread_id)
        if thread is None:
            raise UsageError(f"There is no thread {thread_id!r} in {self.db.name}.")
        return History(self.db, thread)

    def journal(self, thread_id: str, runtime: str) -> Journal:
        """A journal on a thread, which is created by its first flush if it is new."""
        thread = self.thread(thread_id) or Thread(0, thread_id, _new_salt(), runtime)
        if thread.runtime != runtime:
            raise UsageError(
                f"Thread {thread_id!r} was recorded on {thread.runtime}, and cannot go on with a "
                f"{runtime} graph. Use a new thread."
            )
        return Journal(self.db, thread)

    @contextlib.contextmanager
    def claim(self, thread_id: str) -> Iterator[None]:
        """Makes the caller the thread's only writer, or raises `ThreadBusyError`."""
        self.db.claims.take(thread_id)
        try:
            yield
        finally:
            self.db.claims.release(thread_id)

    def is_busy(self, thread_id: str) -> bool:
        return self.db.claims.is_held(thread_id)

    def rename(self, thread_id: str, title: str) -> None:
        with self.db.writing(thread_id):
            self.db.send("update sg_threads set title = ? where id = ?", [(title, thread_id)])

    def delete(self, thread_id: str) -> None:
        with self.claim(thread_id), self.db.writing(thread_id):
            if (thread := self.thread(thread_id)) is not None:
                span = [(thread.key << 32, (thread.key << 32) + LAST_ROW)]
                for table in THREAD_TABLES:
                    self.db.send(f"delete from {table} where id between ? and ?", span)
                self.db.send("delete from sg_threads where key = ?", [(thread.key,)])

    def put_shape(self, shape: Shape) -> str:
        """Stores a shape once, and returns the digest that runs name it by."""
        body = msgspec.json.encode(shape)
        digest = hashlib.blake2b(body, digest_size=10).hexdigest()
        if not self.db.rows("select 1 from sg_shapes where digest = ?", digest):
            with self.db.writing(digest):
                sql = "insert into sg_shapes values (?, ?) on conflict do nothing"
                self.db.send(sql, [(digest, body)])
        return digest

    def shape(self, digest: str) -> Shape | None:
        return read_shape(self.db, digest)


def _new_salt() -> str:
    digits = os.urandom(12).hex()
    return f"{digits[:4]}-{digits[4:8]}-{digits[8:12]}-{digits[12:]}"
