"""Step, Continue, Stop and breakpoints, as a watcher that blocks in `gate`.

- A run passes the gates at which it stood when it was resumed: that is the step it was asked for.
- Parallel subgraphs each have a gate. The run is held once every running task only encloses one,
  and a Step opens them all, so they advance side by side.
- While it is held the record says `paused`, although the claim is still this run's.
"""

import threading
from collections.abc import Callable
from typing import Any, Literal

from stepgraph.record.models import Output, PauseReason, Status, node_path
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Gate, Halted, LiveTask, Watcher
from stepgraph_studio.workspace import protocol
from stepgraph_studio.workspace.models import HeldGate, RunningTask, Watch
from stepgraph_studio.workspace.worker import watching
from stepgraph_studio.workspace.worker.output import Transcript
from stepgraph_studio.workspace.worker.skipping import StandIn

_SETTLE_SECONDS = 0.015
"""In a subgraph, the time that a sibling gets to start or be stored before the run is held."""


class Stepper(Watcher):
    def __init__(
        self,
        order: protocol.Order,
        record: Record,
        send: Callable[[protocol.Event], None],
        hold_seconds: float,
    ) -> None:
        self.breakpoints, self.watches = order.breakpoints, order.watches
        self.stand_in: StandIn | None = None
        self._thread, self._record, self._send = order.place.thread, record, send
        self._hold_seconds = hold_seconds
        self._starts = order.input is not None
        self._decided = order.decided
        self._last_row = thread.last if (thread := record.thread(self._thread)) else 0
        self._changed = threading.Condition()
        self._stepping = order.step
        self._steps_owed = 0
        self._entered: set[str] = set()
        self._gates: dict[str, HeldGate] = {}
        self._tasks: dict[LiveTask, Transcript] = {}
        self._held = False
        self._seen = 0
        self._halt: PauseReason = ""
        self._retiring = self._moved = self._halted = False

    def proceed(self, step: bool) -> None:
        with self._changed:
            if not self._halt:
                self._seen += 1
                early = step and self._stepping and not self._gates
                self._steps_owed = self._steps_owed + early if step else 0
                self._stepping = step
                self._open()

    def halt(self, stop: bool) -> None:
        with self._changed:
            self._halt = "stopped" if stop else self._reason()
            self._changed.notify_all()

    def retire(self) -> None:
        with self._changed:
            self._retiring = True
            if self._held:
                self.halt(stop=False)

    def ended(self, refusal: str) -> protocol.Ended:
        return protocol.Ended(self._thread, refusal, self._halted, self._moved, self._seen)

    def supplied(self, task: str) -> Any:
        return self.stand_in.update_for(task) if self.stand_in else None

    def gate(self, gate: Gate) -> None:
        if self.stand_in is not None:
            self.stand_in.notice(gate)
        watch = self._tripped(gate)  # Outside the lock, so that a slow one cannot keep Stop out.
        with self._changed:
            first = gate.ns not in self._entered
            self._entered.add(gate.ns)
            passes = self._decided or gate.reentry or (first and self._stood_at(gate))
            if not (self._halt or passes):
                path = node_path(gate.ns)
                if watch or any((*path, node) in self.breakpoints for node in gate.nodes):
                    self._stepping, self._steps_owed = True, 0
                    self._wait(gate, "breakpoint", watch)
                elif self._stepping and not (first and self._starts and not gate.ns):
                    self._wait(gate, "step")
                elif self._retiring and not gate.ns:
                    self._halt, self._moved = "stopped", True
            if self._halt:
                self._halted = True
                raise Halted(self._halt)

    def saved(self) -> None:
        self._send(protocol.Saved(self._thread))

    def task_started(self, task: LiveTask) -> None:
        with self._changed:
            self._tasks.setdefault(task, Transcript(task.output))
            started = RunningTask(task.id, task.ns, task.node, task.started)
            self._send(protocol.TaskStarted(self._thread, started))
            if self._held and self._is_busy():
                self._hold(False)

    def task_ended(self, task: LiveTask) -> None:
        with self._changed:
            if (transcript := self._tasks.pop(task, None)) is not None:
                transcript.close()
            self._send(protocol.TaskEnded(self._thread, task.id))
            self._changed.notify_all()

    def token(self, task: LiveTask, text: str) -> None:
        self._send(protocol.Token(self._thread, task.id, text.encode(errors="replace").decode()))

    def printed(self, task: LiveTask, output: Output) -> bool:
        """Takes what a task printed, unless the task is not one of this run's."""
        if (transcript := self._tasks.get(task)) is None:
            return False
        if (kept := transcript.add(output)) is not None:
            self._send(protocol.Printed(self._thread, task.id, kept))
        return True

    def _tripped(self, gate: Gate) -> Watch | None:
        pausing = [watch for watch in self.watches if watch.pause]
        if not pausing:
            return None
        return watching.tripped(self._record.history(self._thread), gate.checkpoint, pausing)

    def _stood_at(self, gate: Gate) -> bool:
        if self._starts:
            return False
        if gate.checkpoint <= self._last_row:
            return True
        return self._record.history(self._thread).checkpoint(gate.checkpoint).source == "fork"

    def _wait(
        self, gate: Gate, reason: Literal["step", "breakpoint"], watch: Watch | None = None
    ) -> None:
        own = HeldGate(gate.ns, gate.checkpoint, tuple(gate.nodes), reason, watch)
        self._gates[gate.ns] = own

        def shut() -> bool:
            return self._gates.get(gate.ns) is own and not self._halt

        if self._is_busy():
            self._report()
        while shut():
            if self._is_busy() or (self._held and gate.ns):
                self._changed.wait()
            elif self._held:
                if not self._changed.wait(self._hold_seconds) and shut():
                    self.halt(stop=False)
            else:
                quiet = not gate.ns or not self._changed.wait(_SETTLE_SECONDS)
                if quiet and shut() and not self._held and not self._is_busy():
                    self._settle()

    def _is_busy(self) -> bool:
        return any(not any(task.id in ns for ns in self._gates) for task in self._tasks)

    def _settle(self) -> None:
        if self._steps_owed:
            self._steps_owed -= 1
            self._open()
        elif self._retiring:
            self.halt(stop=False)
        else:
            self._hold(True)

    def _open(self) -> None:
        self._gates = {}
        self._hold(False)

    def _hold(self, held: bool) -> None:
        if held != self._held:
            self._held = held
            self._mark("paused" if held else "running", self._reason() if held else "")
        self._report()
        self._changed.notify_all()

    def _reason(self) -> PauseReason:
        at_breakpoint = any(gate.reason == "breakpoint" for gate in self._gates.values())
        return "breakpoint" if at_breakpoint else "step"

    def _report(self) -> None:
        gates = tuple(self._gates.values())
        self._send(protocol.Gates(self._thread, gates, self._held, self._seen))

    def _mark(self, status: Status, reason: PauseReason) -> None:
        """Adds no row, so the run's own journal goes on as if nothing had been written."""
        with self._record.db:
            runtime = self._record.history(self._thread).thread.runtime
            journal = self._record.journal(self._thread, runtime)
            journal.mark(status, reason)
            journal.flush()
