"""Seeing that stored decisions reach a worker: new ones, and those that a crash left behind.

Any number of processes may do so at once. The worker's claim on the thread lets one of them act.
"""

import time

from stepgraph.errors import StepgraphError
from stepgraph.record.decisions import Decisions, Outcome
from stepgraph_studio.workspace import Workspace

_AT_ONCE = 8
_RETRY_SECONDS = 2.0


class Courier:
    def __init__(self, workspace: Workspace) -> None:
        self.delays: dict[str, str] = {}
        """By thread, why its decisions cannot be carried out at present."""
        self._workspace, self._record = workspace, workspace.record
        self._decisions = Decisions(workspace.record.db)
        self._sent: set[str] = set()
        self._not_before: dict[str, float] = {}

    def deliver(self) -> None:
        for thread in [t for t in self._sent if not self._workspace.live(t).working]:
            self._sent.remove(thread)
            self._follow_up(thread)
        threads = self._decisions.threads_with_errands()
        self.delays = {thread: self.delays[thread] for thread in self.delays.keys() & threads}
        self._not_before = {t: at for t, at in self._not_before.items() if at > time.monotonic()}
        for thread in threads:
            if len(self._sent) < _AT_ONCE and thread not in (*self._sent, *self._not_before):
                self._send(thread)

    def wait(self, seconds: float) -> None:
        """Blocks until what was sent has been carried out, or the time is up."""
        deadline = time.monotonic() + seconds
        for thread in self._sent:
            self._workspace.wait(thread, max(0, deadline - time.monotonic()))

    def _send(self, thread: str) -> None:
        if self._record.thread(thread) is None:
            self._conclude(thread, "overtaken", "The run was deleted.")
        elif not self._record.is_busy(thread):
            try:
                self._workspace.carry_out(thread)
                self._sent.add(thread)
            except StepgraphError as error:
                self._delay(thread, str(error))

    def _follow_up(self, thread: str) -> None:
        found = self._record.thread(thread)
        if refusal := self._workspace.live(thread).refusal:
            self._delay(thread, refusal.splitlines()[-1])
        elif found and found.reason == "stopped" and not self._record.is_busy(thread):
            self._conclude(thread, "stopped", "A developer stopped the run.", only_begun=True)

    def _delay(self, thread: str, cause: str) -> None:
        self.delays[thread] = cause
        self._not_before[thread] = time.monotonic() + _RETRY_SECONDS

    def _conclude(self, thread: str, outcome: Outcome, why: str, only_begun: bool = False) -> None:
        for errand in self._decisions.errands(thread):
            if errand.begun or not only_begun:
                self._decisions.conclude(errand, outcome, why)
