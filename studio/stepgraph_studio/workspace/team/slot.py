"""One of a worker's places for a run, with a process of its own for the user's code.

So a node that crashes, or that Stop has to end, takes nobody else's run along. An order is ended
only once the record shows its run at rest. Otherwise it is given back, for any worker to take up.
"""

import contextlib
import threading

from msgspec.structs import replace

from stepgraph.errors import DisconnectedError, ThreadBusyError
from stepgraph.record.models import Failure
from stepgraph.record.orders import Orders, Ticket
from stepgraph.record.store import Record
from stepgraph_studio.workspace import protocol, recorded, recovery
from stepgraph_studio.workspace.process import LocalWorker
from stepgraph_studio.workspace.runs import Active
from stepgraph_studio.workspace.signals import Signals
from stepgraph_studio.workspace.supervisor import Supervisor
from stepgraph_studio.workspace.team import tickets

_TICK_SECONDS = 0.1
"""How often steering is read and progress is written. A shorter run writes none."""
_MOST_TRIES = 3
"""An order whose process dies this often has failed."""


class Slot:
    def __init__(
        self, opening: protocol.Open, record: Record, signals: Signals, leaving: threading.Event
    ) -> None:
        self._record, self._orders = record, Orders(record.db)
        self._lock, self._leaving = signals.changed, leaving
        self.supervisor = Supervisor(
            opening, record, signals, LocalWorker, watch=False, recover=self._recover
        )
        self._runs = self.supervisor.runs
        self._may_retry = self._has_died = False
        self._winding_down: Active | None = None
        self._obeyed = self._seen = 0
        """How many of the order's commands, and of its `Proceed`s, have been passed on."""

    def carry_out(self, ticket: Ticket) -> str:
        """Returns what became of it, in words for the log."""
        self._may_retry, self._has_died = ticket.mishaps + 1 < _MOST_TRIES, False
        try:
            if tickets.halt_of(ticket) is None:
                if not self._is_loaded(ticket.graph) and self._may_retry:
                    return self._give_back(ticket, "its graph did not load", mishap=True)
                self._start(ticket)
                self._follow(ticket)
            return self._settle(ticket)
        finally:
            self._runs.wait(ticket.thread, None)
            self._runs.forget(ticket.thread)

    def wind_down(self) -> None:
        """Ends the run before its next step. Unlike Stop, it lets the running nodes finish."""
        with self._lock:
            for thread, active in self._runs.active.items():
                if active.worker and active.halt is None and active is not self._winding_down:
                    self._winding_down = active
                    active.worker.send(protocol.Halt(thread, stop=not active.held))

    def _is_loaded(self, graph: str) -> bool:
        """A process that started while the database was away has loaded nothing."""
        if self.supervisor.catalog.why_not(graph):
            self.supervisor.reload()
            self.supervisor.wait_loaded(None)
        return not self.supervisor.catalog.why_not(graph)

    def _start(self, ticket: Ticket) -> None:
        order, steering = tickets.order_of(ticket), tickets.steering_of(ticket)
        self._obeyed, self._seen = 0, 0
        while self._seen < tickets.progress_of(ticket).seen:  # An earlier worker obeyed these.
            command = steering[self._obeyed]
            self._obeyed += 1
            if isinstance(command, protocol.Proceed):
                order, self._seen = replace(order, step=command.step, skip=None), self._seen + 1
            elif isinstance(command, protocol.Breakpoints):
                order = replace(order, breakpoints=command.paths)
        with self._lock:
            self._runs.set_breakpoints(ticket.graph, order.breakpoints)
            self._runs.submit(order)
            self._obey(ticket)

    def _follow(self, ticket: Ticket) -> None:
        thread, reported = ticket.thread, tickets.progress_of(ticket)
        while True:
            with self._lock:
                if self._lock.wait_for(lambda: thread not in self._runs.active, _TICK_SECONDS):
                    return
            with contextlib.suppress(DisconnectedError):
                latest = self._orders.get(ticket.id) or ticket
                with self._lock:
                    self._obey(latest)
                    if (active := self._runs.active.get(thread)) is None:
                        return
                    if self._leaving.is_set():
                        self.wind_down()
                    progress = active.progress(self._seen)
                if progress != reported:
                    self._orders.report(ticket.id, ticket.worker, tickets.pack(progress))
                    reported = progress

    def _obey(self, ticket: Ticket) -> None:
        for command in tickets.steering_of(ticket)[self._obeyed :]:
            self._obeyed += 1
            active = self._runs.active.get(ticket.thread)
            if active is None or active.halt is not None:
                continue
            if isinstance(command, protocol.Proceed):
                self._seen += 1
                self._runs.proceed(active, command.step)
            elif isinstance(command, protocol.Halt):
                self._runs.halt(active, command.stop)
            else:
                self._runs.set_breakpoints(ticket.graph, command.paths)

    def _recover(self, record: Record, active: Active, cause: Failure) -> str:
        """Unless it was stopped or has had its tries, the run stays open, to be taken up."""
        if self._may_retry and active.halt is None:
            self._has_died = True
            return cause.message
        return recovery.close_run(record, active, cause)

    def _settle(self, ticket: Ticket) -> str:
        latest, ended = self._orders.get(ticket.id), self._runs.last_end(ticket.thread)
        if latest is None or latest.outcome is not None or latest.worker != ticket.worker:
            return "is no longer this worker's"
        if tickets.halt_of(latest) is not None:
            try:
                tickets.end_halted(self._record, latest)
            except ThreadBusyError:
                return self._give_back(ticket, "its thread is busy")
            return "was stopped"
        if self._has_died:
            return self._give_back(ticket, "its process died", mishap=True)
        if ended.unsettled or (not ended.refusal and self._was_cut_short(latest)):
            return self._give_back(ticket, "it was cut short")
        outcome = replace(ended, seen=self._seen)
        self._orders.end(ticket.id, ticket.worker, tickets.pack(outcome))
        if ended.refusal:
            return f"was refused: {ended.refusal.splitlines()[-1]}"
        thread = self._record.thread(ticket.thread)
        return thread.status if thread else "was deleted"

    def _was_cut_short(self, ticket: Ticket) -> bool:
        if not self._leaving.is_set() or self._record.thread(ticket.thread) is None:
            return False
        return recorded.was_cut_short(self._record.history(ticket.thread))

    def _give_back(self, ticket: Ticket, cause: str, *, mishap: bool = False) -> str:
        self._orders.give_back(ticket.id, ticket.worker, mishap=mishap)
        return f"will be taken up again, since {cause}"
