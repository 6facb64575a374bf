"""One connection, which runs any number of statements in one round trip.

It drives psycopg's pipeline at the level of `psycopg.pq`, because a cursor for each of a step's
statements costs more than the server takes to commit them.
"""

import itertools
import os
import re
import selectors
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader, Transformer
from psycopg.pq import DiagnosticField, ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult

_MOST_PREPARED = 200
_DEFAULTS = {
    "fallback_application_name": "stepgraph",
    "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 10),
    # A server that has vanished without a word is noticed in 20 seconds.
    "keepalives_idle": 5,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
}


class Statement(NamedTuple):
    sql: str
    values: list[bytes | None]
    formats: list[int]
    refusal: Callable[[], Exception] | None = None
    """What it means if this statement divides by zero."""


class Dropped(Exception):
    """The connection has gone, or could not be made."""


class Rejected(Exception):
    """The server has turned a statement down."""

    def __init__(self, result: PGresult, statement: Statement) -> None:
        message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
        super().__init__(message.decode(errors="replace"))
        divided_by_zero = result.error_field(DiagnosticField.SQLSTATE) == b"22012"
        self.refusal = statement.refusal if divided_by_zero else None


def statement(
    sql: str, parameters: Sequence[Any] = (), refusal: Callable[[], Exception] | None = None
) -> Statement:
    """The server infers each parameter's type. Bytes travel as they are, and all else as text."""
    values: list[bytes | None] = []
    formats = [0] * len(parameters)
    for index, value in enumerate(parameters):
        if isinstance(value, int):
            values.append(b"%d" % value)
        elif isinstance(value, bytes):
            values.append(value)
            formats[index] = 1
        elif value is None:
            values.append(None)
        else:  # PostgreSQL's text cannot hold NUL. This way round it keeps the order of texts.
            values.append(str(value).encode().replace(b"\1", b"\1\2").replace(b"\0", b"\1\1"))
    return Statement(sql, values, formats, refusal)


class _Text(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> str:
        return str(data, "utf-8").replace("\1\1", "\0").replace("\1\2", "\1")


class Link:
    def __init__(self, address: dict[str, Any]) -> None:
        try:
            options: dict[str, Any] = _DEFAULTS | address | {"client_encoding": "utf8"}
            self._connection = psycopg.connect(autocommit=True, **options)
        except psycopg.Error as error:
            raise Dropped(_first_line(error)) from None
        self._connection.adapters.register_loader("text", _Text)
        self._loader = Transformer(self._connection)
        self._pq = self._connection.pgconn
        self._pq.enter_pipeline_mode()
        self._socket = self._pq.socket
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)
        self._prepared: dict[str, bytes] = {}
        self._names = itertools.count()
        self.closed = False

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._selector.close()
            self._connection.close()

    def disown(self) -> None:
        """For a forked child, whose goodbye to the server would end its parent's session."""
        if not self.closed:
            self.closed = True
            os.close(self._socket)

    def run(self, statements: Sequence[Statement]) -> list[PGresult]:
        """If one is rejected, the rest are not run and any open transaction is rolled back."""
        try:
            fresh: dict[str, bytes] = {}
            sent = [entry for each in statements for entry in self._send(each, fresh)]
            results = self._receive()
        except psycopg.Error as error:
            self.close()
            raise Dropped(_first_line(error)) from None
        except BaseException:  # After Ctrl-C, nobody knows how far the exchange has come.
            self.close()
            raise
        answers = []
        for (each, preparing), result in zip(sent, results, strict=False):
            if result.status == ExecStatus.FATAL_ERROR:
                if self._pq.transaction_status != TransactionStatus.IDLE:
                    self.run([statement("rollback")])
                raise Rejected(result, each)
            if preparing:
                self._prepared[each.sql] = fresh[each.sql]
            else:
                answers.append(result)
        return answers

    def rows(self, result: PGresult) -> list[Any]:
        if not result.ntuples:
            return []
        self._loader.set_pgresult(result)
        return self._loader.load_rows(0, result.ntuples, tuple)

    def _send(self, each: Statement, fresh: dict[str, bytes]) -> list[tuple[Statement, bool]]:
        """Tells, for each result to come, whether it is only that of preparing."""
        sent = [(each, False)]
        if not (name := self._prepared.get(each.sql) or fresh.get(each.sql)):
            if len(self._prepared) >= _MOST_PREPARED:
                self._pq.send_query_params(_numbered(each.sql), each.values, None, each.formats, 1)
                return sent
            name = fresh[each.sql] = b"s%d" % next(self._names)
            self._pq.send_prepare(name, _numbered(each.sql))
            sent.insert(0, (each, True))
        self._pq.send_query_prepared(name, each.values, each.formats, 1)
        return sent

    def _receive(self) -> list[PGresult]:
        pq = self._pq
        results: list[PGresult] = []
        pq.pipeline_sync()
        while pq.flush():  # The server stops reading once its answers have nowhere to go.
            self._selector.modify(self._socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            self._selector.select()
            self._selector.modify(self._socket, selectors.EVENT_READ)
            pq.consume_input()
        while True:
            while pq.is_busy():
                self._selector.select()
                pq.consume_input()
            if (result := pq.get_result()) is None:
                if pq.status == psycopg.pq.ConnStatus.BAD:
                    raise psycopg.OperationalError(pq.error_message.decode(errors="replace"))
            elif result.status == ExecStatus.PIPELINE_SYNC:
                return results
            else:
                results.append(result)


def _numbered(sql: str) -> bytes:
    numbers = itertools.count(1)
    return re.sub(
        r"'[^']*'|\?", lambda m: f"${next(numbers)}" if m[0] == "?" else m[0], sql
    ).encode()


def _first_line(error: Exception) -> str:
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")
