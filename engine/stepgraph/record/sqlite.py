"""A record in an SQLite file, or in memory."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Any

from stepgraph.errors import RecordError
from stepgraph.record.claims import claims_for
from stepgraph.record.database import BUSY_SECONDS, Database
from stepgraph.record.migrations import MIGRATIONS


class SqliteDatabase(Database):
    def __init__(self, source: str | os.PathLike[str] | sqlite3.Connection) -> None:
        super().__init__()
        self._depth = 0
        self._borrowed = isinstance(source, sqlite3.Connection)
        self.name = "the given connection" if self._borrowed else str(source)
        try:
            self.connection = source if isinstance(source, sqlite3.Connection) else _open(source)
            self._cursor = self.connection.cursor()
        except (OSError, sqlite3.Error) as error:
            raise self._explain(error) from error
        self._cursor.row_factory = None
        try:
            self.path: str = self.rows("pragma database_list")[0][2]
            """The file, or `""` for a database in memory."""
            self.source, self.shared = self.path, bool(self.path)
            self.name = self.path or "the record in memory"
            self._prepare()
        except RecordError:
            self.close()
            raise
        self.claims = claims_for(self.path)

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        with self.lock:
            try:
                return self._cursor.execute(sql, parameters).fetchall()
            except (sqlite3.Error, UnicodeEncodeError) as error:
                raise self._explain(error) from error

    def change(self, sql: str, rows: Sequence[Sequence[Any]]) -> int:
        try:
            return self._cursor.executemany(sql, rows).rowcount
        except (sqlite3.Error, UnicodeEncodeError) as error:
            raise self._explain(error) from error

    send = change

    def stamp(self) -> int:
        return int(self.rows("pragma data_version")[0][0])

    def __enter__(self) -> None:
        self.lock.acquire()
        try:
            if not self._depth:
                self.rows("begin immediate")  # A deferred one fails at once under contention.
        except BaseException:
            if not self._depth and self.connection.in_transaction:  # Ctrl-C came just after it.
                self.connection.rollback()
            self.lock.release()
            raise
        self._depth += 1

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        self._depth -= 1
        try:
            if not self._depth:
                try:
                    if kind is None:
                        self.rows("commit")
                finally:
                    if self.connection.in_transaction:
                        self.connection.rollback()
        finally:
            self.lock.release()

    def close(self) -> None:
        if not self._borrowed:
            with self.lock:
                self.connection.close()

    def _prepare(self) -> None:
        version = self._version()
        if self.path:
            self._use_wal()
            # A short log is soon reused, and syncing costs less where a file does not grow.
            self.rows("pragma wal_autocheckpoint = 256")
            if not self._borrowed:
                self.rows("pragma synchronous = full")
        if version < len(MIGRATIONS):
            self._migrate()

    def _tables(self) -> set[str]:
        tables = {name for (name,) in self.rows("select name from sqlite_master")}
        if "sg_format" in tables:
            return tables
        if {"checkpoints", "writes"} <= tables:
            raise RecordError(
                f"{self.name} holds LangGraph's checkpoints. Use a new file, and bring these "
                "threads into it with `stepgraph import`."
            )
        if tables and not self._borrowed and not any(name[:3] == "sg_" for name in tables):
            raise RecordError(f"{self.name} is another program's database, not a Stepgraph record.")
        return tables

    def _use_wal(self) -> None:
        """Changing the journal mode ignores the busy timeout, so it is tried again."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self.rows("pragma journal_mode = wal")
                return
            except RecordError as error:
                if "locked" not in str(error.__cause__) or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    def _explain(self, error: Exception) -> RecordError:
        if "not a database" in str(error):
            return RecordError(f"{self.name} is not a Stepgraph record, nor any SQLite database.")
        advice = " Open it with check_same_thread=False." if "same thread" in str(error) else ""
        return RecordError(f"Cannot use {self.name}: {error}.{advice}")


class _Connection(sqlite3.Connection):
    def __del__(self) -> None:
        """A saver may be dropped unclosed, as LangGraph's are. Nothing is lost, so none warns."""
        with contextlib.suppress(sqlite3.ProgrammingError):  # It may never have opened.
            self.close()


def _open(path: str | os.PathLike[str]) -> sqlite3.Connection:
    if path != ":memory:":
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    return sqlite3.connect(
        path,
        timeout=BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        factory=_Connection,
    )
