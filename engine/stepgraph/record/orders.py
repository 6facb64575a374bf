"""What a team's workers have been asked to do, and which workers there are.

A thread has at most one open order, and an order at most one worker. A worker is alive for as long
as it holds the claim on its id. What an order says, and how far it has come, are opaque here.
"""

import contextlib
import json
import time
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from stepgraph.errors import ThreadBusyError
from stepgraph.record.database import Database


class Ticket(Struct):
    """An order's row."""

    id: str
    thread: str
    graph: str
    body: bytes
    steering: str
    """What was asked since it was placed, a line at a time."""
    worker: str
    begun: int | None
    """The thread's last row before the order first touched it."""
    mishaps: int
    """How often the process that was to carry it out has failed."""
    progress: bytes
    outcome: bytes | None
    version: int


class Opened(Struct):
    id: str
    graph: str
    worker: str
    version: int


_SELECT = f"select {', '.join(Ticket.__struct_fields__)} from sg_orders"
_PLACE = """insert into sg_orders
(id, thread, graph, body, progress, changed, steering, worker, mishaps, version)
values (?, ?, ?, ?, ?, ?, '', '', 0, 0) on conflict do nothing"""


class Orders:
    def __init__(self, db: Database) -> None:
        self._db = db

    def place(self, id: str, thread: str, graph: str, body: bytes) -> None:
        """Does nothing the second time."""
        with self._db.writing(id):
            self._db.send(_PLACE, [(id, thread, graph, body, b"", time.time())])
        if self.get(id) is None:
            raise ThreadBusyError(
                f"Thread {thread!r} is already with a worker. Wait for it to end or pause."
            )

    def get(self, id: str) -> Ticket | None:
        return self._one("id = ?", id)

    def open_on(self, thread: str) -> Ticket | None:
        return self._one("thread = ? and outcome is null", thread)

    def opened(self) -> list[Opened]:
        """Oldest first."""
        sql = "select id, graph, worker, version from sg_orders where outcome is null"
        return [Opened(*row) for row in self._db.rows(f"{sql} order by changed")]

    def take(self, id: str, worker: str) -> Ticket | None:
        """Gives an order to a worker, unless it has ended or another has it."""
        self._set(id, "worker = ?", worker, held_by="")
        ticket = self.get(id)
        return ticket if ticket and ticket.worker == worker and ticket.outcome is None else None

    def give_back(self, id: str, worker: str, *, mishap: bool = False) -> None:
        self._set(id, "worker = '', mishaps = mishaps + ?", int(mishap), held_by=worker)

    def steer(self, id: str, line: str) -> None:
        self._set(id, "steering = steering || ?", f"{line}\n")

    def begin(self, id: str, last_row: int) -> None:
        self._set(id, "begun = ?", last_row)

    def report(self, id: str, worker: str, progress: bytes) -> None:
        self._set(id, "progress = ?", progress, held_by=worker)

    def end(self, id: str, worker: str, outcome: bytes) -> None:
        """Only the outcome is kept, for those who follow the order."""
        changes = "outcome = ?, changed = ?, body = ?, progress = ?, steering = ''"
        self._set(id, changes, outcome, time.time(), b"", b"", held_by=worker)

    def drop_ended(self, before: float) -> None:
        with self._db.writing("sg_orders"):
            sql = "delete from sg_orders where outcome is not null and changed < ?"
            self._db.change(sql, [(before,)])

    def _one(self, test: str, value: str) -> Ticket | None:
        return next((Ticket(*row) for row in self._db.rows(f"{_SELECT} where {test}", value)), None)

    def _set(self, id: str, changes: str, *values: Any, held_by: str | None = None) -> None:
        """It reads nothing, so a dropped connection sends it again."""
        sql = f"""update sg_orders set {changes}, version = version + 1
        where id = ? and outcome is null and worker = coalesce(?, worker)"""
        with self._db.writing(id):
            self._db.send(sql, [(*values, id, held_by)])


class Roster:
    def __init__(self, db: Database) -> None:
        self._db = db

    @contextlib.contextmanager
    def alive_as(self, worker: str) -> Iterator[None]:
        with self._db.claims.lend(_claim(worker)):
            yield

    def is_alive(self, worker: str) -> bool:
        return bool(worker) and self._db.claims.is_held(_claim(worker))

    def listed(self) -> dict[str, list[str]]:
        """By worker, the graphs that it runs. Some may have died since."""
        rows = self._db.rows("select id, graphs from sg_workers")
        return {worker: json.loads(graphs) for worker, graphs in rows}

    def serves(self, graph: str) -> bool:
        return any(graph in own and self.is_alive(id) for id, own in self.listed().items())

    def add(self, worker: str, graphs: list[str]) -> None:
        with self._db.writing(worker):
            sql = "insert into sg_workers values (?, ?) on conflict do nothing"
            self._db.send(sql, [(worker, json.dumps(graphs))])

    def remove(self, worker: str) -> None:
        with self._db.writing(worker):
            self._db.send("delete from sg_workers where id = ?", [(worker,)])


def _claim(worker: str) -> str:
    """Apart from the names of threads."""
    return f"\0worker {worker}"
