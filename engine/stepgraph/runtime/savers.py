"""What a graph is compiled with, to keep its threads."""

import os
import sqlite3
from types import TracebackType
from typing import Any, Self
lazy import asyncio

from stepgraph.graph.builder import refuse
from stepgraph.record.sources import postgres_source
from stepgraph.record.store import Record


class Saver:
    def __init__(self, record: Record) -> None:
        self.record = record

    def setup(self) -> None:
        """Does nothing: the tables are made when the saver is."""

    def delete_thread(self, thread_id: Any) -> None:
        self.record.delete(str(thread_id))

    async def adelete_thread(self, thread_id: Any) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)

    def close(self) -> None:
        self.record.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self.close()


class InMemorySaver(Saver):
    """Keeps threads for as long as the saver lives."""

    def __init__(self, **unsupported: Any) -> None:
        refuse("InMemorySaver", unsupported)
        super().__init__(Record(":memory:"))


class SqliteSaver(Saver):
    """Keeps threads in a file, which the studio can open while the program runs."""

    def __init__(
        self, conn: str | os.PathLike[str] | sqlite3.Connection, **unsupported: Any
    ) -> None:
        refuse("SqliteSaver", unsupported)
        super().__init__(Record(conn))

    @classmethod
    def from_conn_string(cls, conn_string: str | os.PathLike[str]) -> Self:
        return cls(conn_string)


class PostgresSaver(Saver):
    """Keeps threads on a PostgreSQL server, for programs and studios on any number of hosts.

    It makes its own connection, also when given psycopg's connection or pool in place of a URL.
    """

    def __init__(self, conn: Any, **unsupported: Any) -> None:
        refuse("PostgresSaver", unsupported)
        super().__init__(Record(postgres_source(conn)))

    @classmethod
    def from_conn_string(cls, conn_string: str, *, pipeline: bool = True) -> Self:
        """`pipeline` changes nothing: a step is always one round trip."""
        return cls(conn_string)
