"""Transactions on PostgreSQL.

Statements are held until an answer is needed, so a step's lock, rows and commit are one round trip.
Each commit leaves a numbered receipt. If the connection drops, the receipt says whether the commit
took place. If it did not, a transaction that has read nothing is sent again, and any other fails.
"""

import contextlib
import itertools
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any

from stepgraph.errors import DisconnectedError, RecordError
from stepgraph.record.database import Database
from stepgraph.record.migrations import MIGRATIONS
from stepgraph.record.postgres import address, schema
from stepgraph.record.postgres.link import Link, Statement, statement
from stepgraph.record.postgres.session import Session

_BEGIN, _COMMIT, _ROLLBACK = map(statement, ("begin", "commit", "rollback"))
_LOCK_ALL = "select pg_advisory_xact_lock(?)"
_LOCK_ONE = "select pg_advisory_xact_lock_shared(?), pg_advisory_xact_lock(?)"
_RECEIPT = """insert into sg_receipts values (?, ?, now())
on conflict (writer) do update set serial = excluded.serial, written = excluded.written"""
_HAS_RECEIPT = "select from sg_receipts where writer = ? and serial = ?"
_OLD_RECEIPTS = """delete from sg_receipts where writer in (
select writer from sg_receipts where written < now() - interval '1 hour' for update skip locked)"""


@dataclass(slots=True)
class _Transaction:
    unsent: list[Statement] = field(default_factory=lambda: [_BEGIN])
    scopes: set[str | None] = field(default_factory=set)
    """What it has locked. `None` is everything."""
    writes: bool = False
    link: Link | None = None
    """Where it is open, once it has begun on the server."""
    failure: BaseException | None = None


class PostgresDatabase(Database):
    def __init__(self, source: str) -> None:
        super().__init__()
        parts = address.parse(source)
        self.name, self.source, self.shared = address.public_name(parts), source, True
        self.claims = self._session = Session(parts, self.name, self.lock)
        self._depth, self._transaction = 0, _Transaction()
        self._serials = itertools.count(1)
        self._everything = self._session.number("record")
        _open.add(self)
        try:
            if self._version() < len(MIGRATIONS):
                self._migrate(schema.OWN)
        except BaseException:
            self.close()
            raise

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        with self.lock:
            asked = self._statements(sql, [parameters])
            if not self._depth:
                return self._session.attempt(lambda link: link.rows(link.run(asked)[0]))
            self._transaction.writes |= not sql.startswith("select")
            link, results = self._ask(asked)
            return link.rows(results[0])

    def change(self, sql: str, rows: Sequence[Sequence[Any]]) -> int:
        if not rows:
            return 0
        count = sum(each.command_tuples for each in self._ask(self._statements(sql, rows))[1])
        self._transaction.writes |= count > 0
        return int(count)

    def send(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self._transaction.unsent += self._statements(sql, rows)
        self._transaction.writes = True

    def require(self, sql: str, row: Sequence[Any], refusal: Callable[[], Exception]) -> None:
        # The commit is on its way already, so the server itself has to fail: it divides by zero.
        self.send(f"with changed as ({sql} returning 1) select 1 / count(*) from changed", [row])
        unsent = self._transaction.unsent
        unsent[-1] = unsent[-1]._replace(refusal=refusal)

    def stamp(self) -> int:
        sql = "select coalesce(bit_xor(writer # serial), 0) from sg_receipts where writer <> ?"
        with self.lock:
            asked = [statement(sql, [self._session.writer])]
            rows = self._session.attempt(lambda link: link.rows(link.run(asked)[0]), patient=False)
        return int(rows[0][0])

    def is_same(self, other: Database) -> bool:
        if not isinstance(other, PostgresDatabase):
            return False
        return (self.name, self._session.place) == (other.name, other._session.place)

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> None:
        self._enter(None)

    @contextlib.contextmanager
    def writing(self, scope: str) -> Iterator[None]:
        self._enter(scope)
        try:
            yield
        except BaseException:
            self._leave(commit=False)
            raise
        self._leave(commit=True)

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        self._leave(commit=kind is None)

    def _enter(self, scope: str | None) -> None:
        if scope is None:
            locking = statement(_LOCK_ALL, [self._everything])
        else:
            locking = statement(_LOCK_ONE, [self._everything, self._session.number("write", scope)])
        self.lock.acquire()
        self._depth += 1
        if scope not in (scopes := self._transaction.scopes):
            if None not in scopes:  # A server has room for only so many locks.
                self._transaction.unsent.append(locking)
            scopes.add(scope)

    def _leave(self, *, commit: bool) -> None:
        self._depth -= 1
        try:
            if not self._depth:
                ending, self._transaction = self._transaction, _Transaction()
                try:
                    if commit and ending.failure is not None:
                        raise ending.failure
                    if commit and ending.writes:
                        self._commit(ending)
                finally:
                    if ending.link is not None and not ending.link.closed:
                        with contextlib.suppress(Exception):  # A dropped one is rolled back too.
                            ending.link.run([_ROLLBACK])
        finally:
            self.lock.release()

    def _ask(self, asked: list[Statement]) -> tuple[Link, list[Any]]:
        """Sends all that the open transaction holds, for the results of these last statements."""
        transaction = self._transaction
        if transaction.failure is not None:
            raise transaction.failure

        def work(link: Link) -> tuple[Link, list[Any]]:
            self._check(transaction, link)
            results = link.run(transaction.unsent + asked)
            transaction.link, transaction.unsent = link, []
            return link, results[-len(asked) :]

        try:
            return self._session.attempt(work)
        except BaseException as error:
            transaction.failure = error
            raise

    def _commit(self, transaction: _Transaction) -> None:
        receipt = (self._session.writer, next(self._serials))
        tidying = [statement(_OLD_RECEIPTS)] if receipt[1] == 1 else []
        statements = [*transaction.unsent, statement(_RECEIPT, receipt), *tidying, _COMMIT]
        in_doubt = False

        def work(link: Link) -> None:
            nonlocal in_doubt
            if in_doubt and link.run([statement(_HAS_RECEIPT, receipt)])[0].ntuples:
                return
            in_doubt = False
            self._check(transaction, link)
            in_doubt = True
            link.run(statements)
            transaction.link = None

        try:
            self._session.attempt(work)
        except DisconnectedError as error:
            outcome = "is stored either whole or not at all" if in_doubt else "was not stored"
            raise DisconnectedError(f"{error} The last change {outcome}.") from None

    def _check(self, transaction: _Transaction, link: Link) -> None:
        if transaction.link not in (None, link):
            raise DisconnectedError(f"The connection to {self.name} dropped during a transaction.")
        self._session.confirm(scope for scope in transaction.scopes if scope is not None)

    def _statements(self, sql: str, rows: Sequence[Sequence[Any]]) -> list[Statement]:
        try:
            return [statement(sql, row) for row in rows]
        except UnicodeEncodeError as error:
            raise RecordError(f"Cannot use {self.name}: {error}.") from error

    def _tables(self) -> set[str]:
        sql = "select tablename::text from pg_tables where schemaname = current_schema()"
        return {name for (name,) in self.rows(sql)}

    def _spell(self, definition: str) -> str:
        return schema.spell(definition)

    def _after_fork(self) -> None:
        self.lock, self._depth, self._transaction = threading.RLock(), 0, _Transaction()
        self._session.restart(self.lock)


_open: weakref.WeakSet[PostgresDatabase] = weakref.WeakSet()


def _after_fork() -> None:
    for database in _open:
        database._after_fork()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
