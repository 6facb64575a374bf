"""What the record asks of a database. SQL is written once, with `?` for each parameter."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from types import TracebackType
from typing import Any

from stepgraph.errors import RecordError
from stepgraph.record.claims import Claims
from stepgraph.record.migrations import MIGRATIONS

BUSY_SECONDS = 60
"""How long a writer waits for another."""


class Database(ABC):
    """One connection, shared by threads.

    `with database:` is a write transaction that keeps out all other writers, on every host.
    It nests, and holds `lock` throughout. Every write belongs in one.
    """

    name: str
    """What to call it in front of people."""
    source: str
    """What another process opens it by, or `""` in memory. It may hold a password."""
    shared: bool
    """Whether it lies outside this process: others may read it, and using it means waiting."""
    claims: Claims

    def __init__(self) -> None:
        self.lock = threading.RLock()

    @abstractmethod
    def __enter__(self) -> None: ...

    @abstractmethod
    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None: ...

    def writing(self, scope: str) -> AbstractContextManager[None]:
        """A transaction that need keep out only the writers of one thread, or of one table."""
        return self

    @abstractmethod
    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        """Runs one statement to its end, so that it pins no snapshot."""

    @abstractmethod
    def change(self, sql: str, rows: Sequence[Sequence[Any]]) -> int:
        """Runs a statement for each row, inside a transaction, and counts the rows it changed."""

    @abstractmethod
    def send(self, sql: str, rows: Sequence[Sequence[Any]]) -> object:
        """Like `change`, but it may travel with the next read or the commit, and fail there."""

    def require(self, sql: str, row: Sequence[Any], refusal: Callable[[], Exception]) -> None:
        """Like `send`, for an update that fails the transaction unless it changes a row."""
        if not self.change(sql, [row]):
            raise refusal()

    @abstractmethod
    def stamp(self) -> int:
        """A number that differs once another connection has committed."""

    def is_same(self, other: Database) -> bool:
        return self.claims is other.claims

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _tables(self) -> set[str]: ...

    def _spell(self, definition: str) -> str:
        """A migration's statement in this database's words."""
        return definition

    def _version(self) -> int:
        if "sg_format" not in self._tables():
            return 0
        version: int = self.rows("select coalesce(max(version), 0) from sg_format")[0][0]
        if version > len(MIGRATIONS):
            raise RecordError(
                f"{self.name} has format {version}, and this Stepgraph reads up to "
                f"{len(MIGRATIONS)}. Upgrade Stepgraph."
            )
        return version

    def _migrate(self, first: Sequence[str] = ()) -> None:
        """`first` makes what only this kind of database needs, in a new record."""
        with self:  # Another process may be doing the same, so look again under the lock.
            if not (version := self._version()):
                for statement in first:
                    self.rows(statement)
            self.rows("create table if not exists sg_format (version integer primary key)")
            for number, statements in enumerate(MIGRATIONS[version:], version + 1):
                for statement in statements:
                    self.rows(self._spell(statement))
                self.rows("insert into sg_format values (?)", number)
