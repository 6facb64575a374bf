"""Seeing that stored decisions reach a worker: new ones, and those that a crash left behind.

Any number of processes may do so at once. The worker's claim on the thread lets one of them act.
"""

import contextlib
import time

from stepgraph.errors import DisconnectedError, StepgraphError
from stepgraph.record.decisions import Decisions
from stepgraph_studio.review.wording import without_source
from stepgraph_studio.workspace import Workspace

_AT_ONCE = 8
_AT_ONCE_TO_A_TEAM = 256
"""Its workers take no more than they have room for, and the rest wait in the broker."""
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
        """While the database is away it does nothing, and forgets nothing."""
        with contextlib.suppress(DisconnectedError):
            for thread in list(self._sent):
                self._follow_up(thread)
            self._send_waiting()

    def _send_waiting(self) -> None:
        most = _AT_ONCE_TO_A_TEAM if self._workspace.has_team else _AT_ONCE
        threads = self._decisions.threads_with_errands()
        self.delays = {thread: self.delays[thread] for thread in self.delays.keys() & threads}
        self._not_before = {t: at for t, at in self._not_before.items() if at > time.monotonic()}
        for thread in threads:
            if len(self._sent) < most and not (thread in self._sent or thread in self._not_before):
                self._send(thread)

    def wait(self, seconds: float) -> None:
        """Blocks until what was sent has been carried out, or the time is up."""
        deadline = time.monotonic() + seconds
        for thread in () if self._workspace.has_team else self._sent:  # A team goes on alone.
            self._workspace.wait(thread, max(0, deadline - time.monotonic()))

    def _send(self, thread: str) -> None:
        if self._record.thread(thread) is None:
            for errand in self._decisions.errands(thread):
                self._decisions.conclude(errand, "overtaken", "The run was deleted.")
        elif self._workspace.has_team and self._workspace.live(thread).working:
            self._sent.add(thread)  # Another console has sent it, or a run is ahead of it.
        elif not self._record.is_busy(thread):
            try:
                self._workspace.carry_out(thread)
                self._sent.add(thread)
            except StepgraphError as error:
                self._delay(thread, str(error))

    def _follow_up(self, thread: str) -> None:
        live = self._workspace.live(thread)
        if live.working:
            if live.notice:
                self.delays[thread] = live.notice
            return
        found = self._record.thread(thread)
        if live.refusal:
            self._delay(thread, without_source(live.refusal.splitlines()))
        elif found and found.reason == "stopped" and not self._record.is_busy(thread):
            self._decisions.stop(thread)
        self._sent.remove(thread)

    def _delay(self, thread: str, cause: str) -> None:
        self.delays[thread] = cause
        self._not_before[thread] = time.monotonic() + _RETRY_SECONDS
