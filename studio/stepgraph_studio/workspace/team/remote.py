"""All of a team's workers, as one `protocol.Worker` of a studio.

Commands become changes to an order's row, and changes to the row become events. So Stop, Step and
progress need only the record, and any studio can follow an order that another has placed.
"""

import collections
import contextlib
import logging
import threading
import time
import uuid
from dataclasses import dataclass

from msgspec.structs import replace

from stepgraph.errors import DisconnectedError, StepgraphError, ThreadBusyError
from stepgraph.record.orders import Opened, Orders, Roster, Ticket
from stepgraph.record.store import Record
from stepgraph_studio.workspace import protocol
from stepgraph_studio.workspace.runs import Runs
from stepgraph_studio.workspace.signals import Signals
from stepgraph_studio.workspace.team import tickets
from stepgraph_studio.workspace.team.broker import Broker, BrokerError

_LOOK_SECONDS = 0.05
_FRESH_SECONDS = 1.0
"""How long it is taken as known whether the broker and a worker are there."""
_RETURN_SECONDS = 3.0
"""The time that workers get to show themselves, as they must after the database has restarted."""


@dataclass(slots=True)
class _Followed:
    id: str
    shown: tuple[int, str] = (-1, "")
    """The row's version and the notice, as last passed on."""
    halted: bool = False


class Remote:
    def __init__(self, broker: Broker, record: Record, signals: Signals, runs: Runs) -> None:
        self._broker, self._record, self._signals, self._runs = broker, record, signals, runs
        self._orders, self._roster = Orders(record.db), Roster(record.db)
        self._outbox: collections.deque[protocol.Order | tickets.Steering] = collections.deque()
        self._followed: dict[str, _Followed] = {}
        """By thread. Each has a run in `runs`, and the two change together, under its lock."""
        self._obstacles: dict[str, tuple[float, str]] = {}
        self._due, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="stepgraph-remote", daemon=True)
        self._thread.start()

    def send(self, command: protocol.Command) -> None:
        if isinstance(command, protocol.Order):
            self._outbox.append(replace(command, ticket=uuid.uuid4().hex, watches=()))
        elif isinstance(command, protocol.Breakpoints):
            self._outbox.append(replace(command, watches=()))
        elif isinstance(command, protocol.Proceed | protocol.Halt):
            self._outbox.append(command)
        self._due.set()

    def kill(self) -> None:
        """Stores what was sent, and stops following. The workers go on."""
        self._closed.set()
        self._due.set()
        self._thread.join()
        self._broker.close()

    def require(self, graph: str, *, patient: bool) -> None:
        """Raises unless an order for this graph would reach a worker."""
        deadline = time.monotonic() + _RETURN_SECONDS * patient
        while obstacle := self._obstacle(graph):
            if time.monotonic() >= deadline or self._closed.wait(_LOOK_SECONDS):
                raise BrokerError(obstacle)

    def adopt(self, thread: str) -> None:
        """Follows the thread's open order, whoever placed it."""
        if thread not in self._runs.active and (ticket := self._orders.open_on(thread)):
            with self._signals.changed:
                if thread not in self._runs.active:
                    self._runs.adopt(tickets.order_of(ticket), self)
                    self._runs.follow(self, tickets.progress_of(ticket))
                    self._followed[thread] = _Followed(ticket.id)
            self._due.set()

    def _obstacle(self, graph: str) -> str:
        until, obstacle = self._obstacles.get(graph, (0, ""))
        if time.monotonic() >= until:
            try:
                self._broker.check()
                obstacle = "" if self._roster.serves(graph) else self._no_worker(graph)
            except BrokerError as error:
                obstacle = str(error)
            self._obstacles[graph] = time.monotonic() + _FRESH_SECONDS, obstacle
        return obstacle

    def _no_worker(self, graph: str) -> str:
        return (
            f"No worker is running graph {graph!r} on {self._record.db.name}. Start one in the "
            "project's folder, with the same --db and --broker: stepgraph worker"
        )

    def _work(self) -> None:
        while True:
            is_last = self._closed.is_set()
            self._due.clear()
            try:
                next_look = time.monotonic() + _FRESH_SECONDS  # A flood must not hide progress.
                while self._outbox and (is_last or time.monotonic() < next_look):
                    self._deliver(self._outbox[0])
                    self._outbox.popleft()
                if self._followed and not is_last:
                    self._look()
            except DisconnectedError:  # All of it can be done again.
                self._closed.wait(_FRESH_SECONDS)
            except Exception:
                logging.getLogger(__name__).exception("The workers' orders cannot be followed.")
                self._closed.wait(_FRESH_SECONDS)
            if is_last:
                return
            self._due.wait(_LOOK_SECONDS if self._followed or self._outbox else None)

    def _deliver(self, command: protocol.Order | tickets.Steering) -> None:
        if isinstance(command, protocol.Order):
            self._place(command)
        elif followed := self._followed.get(command.thread):
            tickets.steer(self._orders, followed.id, command)
            followed.halted |= isinstance(command, protocol.Halt)

    def _place(self, order: protocol.Order) -> None:
        thread, graph = order.place.thread, order.place.graph
        try:
            self._orders.place(order.ticket, thread, graph, tickets.pack(order))
        except DisconnectedError:
            raise
        except (StepgraphError, UnicodeError) as error:
            self._tell(protocol.Ended(thread, str(error)))
        else:
            self._followed[thread] = _Followed(order.ticket)
            with contextlib.suppress(BrokerError):  # The workers find it, and send it themselves.
                self._broker.send(graph, [order.ticket])

    def _look(self) -> None:
        followed = dict(self._followed)
        opened = {row.id: row for row in self._orders.opened()}
        for thread, own in followed.items():
            row = opened.get(own.id)
            notice = self._notice(row) if row else ""
            if row and own.halted and not self._roster.is_alive(row.worker):
                self._end_unattended(own.id)
            elif row is None or own.shown != (row.version, notice):
                self._pass_on(thread, own, self._orders.get(own.id), notice)

    def _notice(self, row: Opened) -> str:
        obstacle = self._obstacle(row.graph)
        return "" if not obstacle or self._roster.is_alive(row.worker) else obstacle

    def _end_unattended(self, id: str) -> None:
        """Its halt is stored, so a worker that takes it from now on starts nothing."""
        ticket = self._orders.get(id)
        if ticket and ticket.outcome is None and not self._roster.is_alive(ticket.worker):
            with contextlib.suppress(ThreadBusyError):
                tickets.end_halted(self._record, ticket)

    def _pass_on(self, thread: str, own: _Followed, ticket: Ticket | None, notice: str) -> None:
        if ticket is None or ticket.outcome is not None:
            self._tell(tickets.outcome_of(ticket) if ticket else protocol.Ended(thread))
            return
        own.shown = ticket.version, notice
        progress = tickets.progress_of(ticket)
        if notice or not ticket.worker:
            progress = protocol.Progress(thread, seen=progress.seen, notice=notice)
        self._tell(progress)

    def _tell(self, event: protocol.RunEvent) -> None:
        with self._signals.changed:
            if isinstance(event, protocol.Ended):
                self._followed.pop(event.thread, None)
            self._runs.follow(self, event)
            self._signals.notify()
