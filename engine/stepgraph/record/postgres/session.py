"""This process's session on the server, which outlives any one connection, and its claims.

- Claims are advisory locks of the very connection that commits, so none commits without them.
- The server ends a connection that is silent for `CLAIM_SECONDS`. A live process keeps speaking.
- A new connection first ends the one before it. Whatever that had sent is then settled for good.
- A claim that went with a connection is taken again if it is still free. If someone has written
  in between, the journal's own check refuses the next step.
"""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from stepgraph.errors import DisconnectedError, RecordError, ThreadBusyError
from stepgraph.record.claims import Claims, lock_number
from stepgraph.record.database import BUSY_SECONDS
from stepgraph.record.postgres.link import Dropped, Link, Rejected, statement

CLAIM_SECONDS = 30.0
"""A host that has died, frozen or been cut off loses its claims within this time."""
PATIENCE = 30.0
"""Calls wait for a server until it has been away for this many seconds. Later ones fail at once."""

_END_EARLIER = """select pg_terminate_backend(pid) from pg_locks
where locktype = 'advisory' and objsubid = 1 and (classid::bigint << 32 | objid::bigint) = ?"""
_TAKE = "select case when pg_try_advisory_lock(?) then pg_advisory_lock(?) is not null end"
_FREE = "select pg_advisory_unlock(?), pg_advisory_unlock(?)"
_LOOK = "select case when pg_try_advisory_lock_shared(?) then pg_advisory_unlock_shared(?) end"


class Session(Claims):
    def __init__(self, address: dict[str, Any], name: str, lock: threading.RLock) -> None:
        super().__init__()
        self._address, self._name = address, name
        self._link: Link | None = None
        self.restart(lock)
        try:
            self.place: tuple[str, str | None] = self._connect()
            """The database's name and the schema."""
        except Dropped as error:
            raise DisconnectedError(f"Cannot connect to {name}: {error}.") from None
        except Rejected as error:
            raise RecordError(f"Cannot use {name}: {error}.") from None

    def restart(self, lock: threading.RLock) -> None:
        """Begins as a new writer with no claims, as a forked child must."""
        if self._link is not None:
            self._link.disown()
        self.forget()
        self._guard = self._lock = lock
        self.writer = 1 << 62 | int.from_bytes(os.urandom(7))
        self._locked: set[str] = set()
        """The claims that the present connection holds."""
        self._away_since: float | None = None
        self._closing = threading.Event()
        self._heart: threading.Thread | None = None

    def close(self) -> None:
        self._closing.set()
        with self._lock:
            for thread in list(self._locked):  # The server would free them only a moment later.
                self._free(thread)
            if self._link is not None:
                self._link.close()

    def number(self, kind: str, name: str = "") -> int:
        """An advisory lock's number. Records in other schemas of the database have their own."""
        return lock_number(f"{self.place[1]} {kind} {name}")

    def attempt[T](self, work: Callable[[Link], T], *, patient: bool = True) -> T:
        """Does some work, and does it again on a new connection for as long as that drops."""
        pause = 0.0
        while not self._closing.is_set():
            try:
                if self._link is None or self._link.closed:
                    self._connect()
                    self._regain()
                assert self._link is not None
                result = work(self._link)
            except Rejected as error:
                self._away_since = None
                if error.refusal is not None:
                    raise error.refusal() from None
                raise RecordError(f"Cannot use {self._name}: {error}.") from None
            except Dropped as error:
                self._away_since = self._away_since or time.monotonic()
                if pause and (not patient or time.monotonic() > self._away_since + PATIENCE):
                    raise DisconnectedError(f"Cannot reach {self._name}: {error}.") from None
                self._closing.wait(pause)
                pause = min(2 * pause + 0.01, 0.5)
            else:
                self._away_since = None
                return result
        raise RecordError(f"Cannot use {self._name}: it has been closed.")

    def confirm(self, threads: Iterable[str]) -> None:
        """Raises if a claim that this process took on one of these threads is now another's."""
        for thread in threads:
            if thread in self._held and thread not in self._locked and not self._lock_up(thread):
                raise ThreadBusyError(
                    f"Thread {thread!r} was taken over while this process was cut off from "
                    f"{self._name}. Its step was not stored."
                )

    def _connect(self) -> tuple[str, str | None]:
        self._locked.clear()
        link = Link(self._address)
        try:
            results = link.run(
                [
                    *(statement("select set_config(?, ?, false)", pair) for pair in _settings()),
                    statement(_END_EARLIER, [self.writer]),
                    statement("select pg_advisory_lock(?)", [self.writer]),
                    statement("select current_database()::text, current_schema()::text"),
                ]
            )
        except Rejected:
            link.close()
            raise
        self._link = link
        if self._heart is None:
            beat = (weakref.ref(self), self._closing)
            self._heart = threading.Thread(None, _beat, "stepgraph-claims", beat, daemon=True)
            self._heart.start()
        place: tuple[str, str | None] = link.rows(results[-1])[0]
        return place

    def _regain(self) -> None:
        for thread in self._held - self._locked:
            self._lock_up(thread)

    def _lock_up(self, thread: str) -> bool:
        first = self.number("claim", thread)
        if taken := self._ask(_TAKE, first, first + 1):
            self._locked.add(thread)
        return taken

    def _ask(self, sql: str, *locks: int) -> bool:
        assert self._link is not None
        (result,) = self._link.run([statement(sql, locks)])
        return bool(self._link.rows(result)[0][0])

    def _acquire(self, thread: str) -> bool:
        return self.attempt(lambda _: self._lock_up(thread))

    def _free(self, thread: str) -> None:
        if thread in self._locked:
            self._locked.remove(thread)
            first = self.number("claim", thread)
            if self._link is not None and not self._link.closed:
                with contextlib.suppress(Dropped):
                    self._ask(_FREE, first + 1, first)

    def _is_held_elsewhere(self, thread: str) -> bool:
        second = self.number("claim", thread) + 1
        return not self.attempt(lambda _: self._ask(_LOOK, second, second))

    def speak(self) -> None:
        with self._lock, contextlib.suppress(RecordError):
            if self._held or (self._link is not None and not self._link.closed):
                self.attempt(lambda _: self._ask("select true"), patient=False)


def _beat(session: weakref.ref[Session], closing: threading.Event) -> None:
    while not closing.wait(CLAIM_SECONDS / 10) and (alive := session()) is not None:
        alive.speak()
        del alive


def _settings() -> list[tuple[str, str]]:
    silence = f"{CLAIM_SECONDS * 1000:.0f}"
    return [
        ("idle_session_timeout", silence),
        ("idle_in_transaction_session_timeout", silence),
        # These are for a host that dies halfway through a message, when the session is not idle.
        ("tcp_user_timeout", silence),
        ("tcp_keepalives_idle", "10"),
        ("tcp_keepalives_interval", "5"),
        ("tcp_keepalives_count", "4"),
        ("lock_timeout", f"{BUSY_SECONDS}s"),
        ("default_transaction_isolation", "read committed"),
        ("jit", "off"),
        # A plan made while a table was small is kept as it grows, so none may count on its size.
        ("enable_seqscan", "off"),
        ("enable_material", "off"),
    ]
