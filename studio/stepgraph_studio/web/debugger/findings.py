"""A session's checks. They run in the background, so that stepping never waits for them."""

import contextlib
import threading
from dataclasses import dataclass

from stepgraph.errors import StepgraphError
from stepgraph.record.models import Thread
from stepgraph.record.shape import Shape
from stepgraph_studio.analysis.checks import Access, Finding, access_table, check, gather
from stepgraph_studio.workspace import Workspace

_LULL = 0.3
"""Seconds that a thread must stand still before it is read again."""


@dataclass(slots=True, frozen=True)
class Report:
    findings: list[Finding]
    access: list[Access]


class Findings:
    def __init__(self, workspace: Workspace) -> None:
        self.report: Report | None = None
        self._workspace = workspace
        self._wanted: tuple[Shape, list[str], int] | None = None
        self._timer: threading.Timer | None = None

    def refresh(self, shape: Shape, thread: Thread | None, *, working: bool) -> None:
        wanted = shape, [thread.id] if thread else [], thread.last if thread else 0
        if wanted == self._wanted:
            return
        if self._timer is not None:
            self._timer.cancel()
        is_new = self._wanted is None or self._wanted[0].name != shape.name
        self.report = None if is_new or not shape.nodes else self.report
        self._wanted = (shape, [], -1) if working else wanted
        if shape.nodes and not working:
            self._timer = threading.Timer(0 if is_new else _LULL, self._check, [wanted])
            self._timer.daemon = True
            self._timer.start()

    def _check(self, wanted: tuple[Shape, list[str], int]) -> None:
        shape, threads, _ = wanted
        with contextlib.suppress(StepgraphError):  # The thread is gone, or the page says why not.
            evidence = gather(shape, self._workspace.record, threads)
            report = Report(check(shape, evidence), access_table(shape, evidence))
            if wanted is self._wanted and report != self.report:
                self.report = report
                self._workspace.notify()
