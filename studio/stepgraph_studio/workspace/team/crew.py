"""One `stepgraph worker`: its slots, and the rounds that make up for whatever was lost.

On a round, orders whose worker has died are given back, and as many are sent to the broker as it
lacks messages for. Every worker makes rounds. At worst two send the same id, and one takes it.
"""

import contextlib
import logging
import queue
import threading
import time
import uuid
from collections.abc import Callable
from typing import Self

from stepgraph.errors import DisconnectedError, RecordError
from stepgraph.record.orders import Orders, Roster
from stepgraph_studio.workspace import protocol
from stepgraph_studio.workspace.models import GraphInfo
from stepgraph_studio.workspace.project import Project, open_record
from stepgraph_studio.workspace.signals import Interruptible, Signals
from stepgraph_studio.workspace.supervisor import HOLD_SECONDS
from stepgraph_studio.workspace.team.broker import Broker, BrokerError
from stepgraph_studio.workspace.team.slot import Slot
from stepgraph_studio.workspace.worker import environment

_ROUND_SECONDS = 1.0
_ABSENCE_SECONDS = 3.0
"""A live worker has its claim back within this time of the database's return."""
_OUTCOME_SECONDS = 3600
"""How long an ended order's outcome is kept."""
log = logging.getLogger(__name__)


class Crew:
    def __init__(self, project: Project, db: str | None, broker: str, slots: int) -> None:
        self.leaving = threading.Event()
        """Once it is set, no order is taken, and runs are given back after their present step."""
        self._id = uuid.uuid4().hex
        self._in_hand: set[str] = set()
        self._hands = Interruptible()
        self._missed_since: dict[str, float] = {}
        self._tidied = 0.0
        self._trouble = ""
        with contextlib.ExitStack() as stack:
            self.broker = stack.enter_context(contextlib.closing(Broker(broker)))
            self.record = stack.enter_context(contextlib.closing(open_record(project, db)))
            signals = stack.enter_context(contextlib.closing(Signals(self.record)))
            opening = protocol.Open(project, self.record.db.source, False, HOLD_SECONDS)
            self._slots = [Slot(opening, self.record, signals, self.leaving) for _ in range(slots)]
            self._free: queue.LifoQueue[Slot] = queue.LifoQueue()
            for slot in self._slots:
                stack.callback(slot.supervisor.close)
                self._free.put(slot)
            environment.apply(project, lambda _: None)  # To know the secrets that nodes may print.
            self._cleanup = stack.pop_all()
        self._orders, self._roster = Orders(self.record.db), Roster(self.record.db)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def load(self) -> list[GraphInfo]:
        for slot in self._slots:
            slot.supervisor.wait_loaded(None)
        return self._slots[0].supervisor.catalog.graphs()

    def serve(self, graphs: list[str], ready: Callable[[], None]) -> None:
        """Carries out orders for these graphs until it is `leaving`, and its slots are free."""
        with (
            self._roster.alive_as(self._id),
            self.broker.consuming(graphs, len(self._slots), self._take) as consumer,
        ):
            self._roster.add(self._id, graphs)
            ready()
            while consumer.is_alive() and not self.leaving.is_set():
                self._try_round(graphs)
                time.sleep(_ROUND_SECONDS)  # A signal's handler sets `leaving`, and needs its lock.
            has_failed = not self.leaving.is_set()
            self.leaving.set()
            for slot in self._slots:
                slot.wind_down()
            with contextlib.suppress(DisconnectedError):
                self._roster.remove(self._id)
            with self._hands:
                if self._in_hand:
                    log.info("Waiting for the running nodes to finish. Ctrl-C ends them now.")
                self._hands.wait_for(lambda: not self._in_hand)
        if has_failed:
            raise BrokerError(f"Celery has given up on the broker at {self.broker.name}.")

    def _take(self, id: str) -> None:
        with self._hands:
            if id in self._in_hand or self.leaving.is_set():
                return
            self._in_hand.add(id)
        slot = self._free.get()
        try:
            if (ticket := self._orders.take(id, self._id)) is not None:
                log.info("Thread %r of %r %s", ticket.thread, ticket.graph, slot.carry_out(ticket))
        except DisconnectedError as error:  # The next round gives it back.
            log.warning("Order %s will be taken up again. %s", id, error)
        finally:
            self._free.put(slot)
            with self._hands:
                self._in_hand.remove(id)
                self._hands.notify_all()

    def _try_round(self, graphs: list[str]) -> None:
        try:
            self._free_orphans(graphs)
            self._send_again(graphs)
            if time.time() > self._tidied + 60:
                self._tidied = time.time()
                self._orders.drop_ended(self._tidied - _OUTCOME_SECONDS)
        except BrokerError as error:
            self._note(str(error))
        except RecordError as error:
            self._missed_since = {}
            self._note(str(error))
        else:
            self._note("")

    def _free_orphans(self, graphs: list[str]) -> None:
        if self._id not in (listed := self._roster.listed()):  # It was taken for dead.
            self._roster.add(self._id, graphs)
        taken = [row for row in self._orders.opened() if row.worker]
        others = {*listed, *(row.worker for row in taken)} - {self._id}
        missed, now = [id for id in others if not self._roster.is_alive(id)], time.monotonic()
        self._missed_since = {id: self._missed_since.get(id, now) for id in missed}
        dead = {id for id, since in self._missed_since.items() if now - since >= _ABSENCE_SECONDS}
        for row in taken:
            with self._hands:  # Or a slot could take it in between.
                if row.worker in dead or (row.worker == self._id and row.id not in self._in_hand):
                    self._orders.give_back(row.id, row.worker)
        for id in dead:
            self._roster.remove(id)

    def _send_again(self, graphs: list[str]) -> None:
        """Messages leave the queue oldest first, so it is the oldest orders that have none."""
        self.broker.check()
        free = [row for row in self._orders.opened() if not row.worker]
        for graph in {row.graph for row in free}.intersection(graphs):
            waiting = [row.id for row in free if row.graph == graph]
            if (lacking := len(waiting) - self.broker.waiting(graph)) > 0:
                self.broker.send(graph, waiting[:lacking])

    def _note(self, trouble: str) -> None:
        if trouble and not self._trouble:
            log.warning("%s Trying again until it is back.", trouble)
        elif self._trouble and not trouble:
            log.info("The record and the broker can be reached again.")
        self._trouble = trouble
