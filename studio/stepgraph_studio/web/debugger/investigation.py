"""What a live session adds to the record's own views: watches, checks, blame and stacks."""

from markupsafe import Markup

from stepgraph.errors import UsageError
from stepgraph.record.models import Thread
from stepgraph_studio.web.debugger.findings import Findings, Report
from stepgraph_studio.web.debugger.watching import Watches
from stepgraph_studio.web.views import frames
from stepgraph_studio.web.views.scene import Focus, Scene
from stepgraph_studio.web.views.tabs import TABS, StepView, Tab
from stepgraph_studio.web.views.templates import render
from stepgraph_studio.web.views.why import blame_panel
from stepgraph_studio.workspace import Live, RunningTask, Workspace
from stepgraph_studio.workspace.inquiries import Inquiry
from stepgraph_studio.workspace.models import StackFrame


class Investigation:
    def __init__(self, workspace: Workspace) -> None:
        self.watches, self.findings = Watches(workspace), Findings(workspace)
        self.watches_added = 0
        self._tabs = TABS | {
            "blame": Tab("blame", "Blame", blame_panel),
            "checks": Tab("checks", "Checks", self._checks),
        }
        """These two take a tab's place on demand, and have no button among the tabs."""
        self.is_local = not workspace.has_team
        """Whether runs are in this studio's own worker, the only one that can be probed."""
        self.followed = ""
        """The id of the running task whose stack is shown."""
        self._workspace = workspace
        self._tab = self._refusal = ""
        self._report: Report | None = None
        self._stacks: list[list[StackFrame]] | None = None
        self._asked: Inquiry[list[list[StackFrame]]] | None = None

    def frame(self, scene: Scene, position: int, focus: Focus) -> frames.Frame:
        self._tab = focus.tab
        frame = frames.frame(scene, position, focus, self._tabs)
        if self.watches.rows:
            frame.watched = self.watches.at(frame.checkpoint)
        return frame

    def refresh(self, graph: str, scene: Scene, thread: Thread | None, live: Live) -> bool:
        """Says whether the frames that the page has are out of date."""
        self.findings.refresh(scene.shape, thread, working=live.working)
        report, self._report = self._report, self.findings.report
        if self._asked is not None and self._asked.wait():
            try:
                self._stacks, self._refusal = self._asked.result(), ""
            except UsageError as error:
                self._refusal = str(error)
            self._asked = None
        watched = self.watches.refresh(graph, thread.id if thread else "", scene.steps)
        return watched or (report is not self._report and self._tab == "checks")

    def regions(self, scene: Scene, live: Live) -> dict[str, str]:
        tripped = dict.fromkeys(gate.watch for gate in live.gates if gate.watch)
        rows = self.watches.rows
        return {
            "watches": render("probes", "watches", rows, len(scene.steps), self.is_local),
            "watch_form": render("probes", "watch_form", self.watches_added),
            "tripped": render("probes", "tripped", tripped),
            "checks": render("probes", "checks_button", self._report),
        }

    def follow(self, thread: str, task: RunningTask | None) -> None:
        """Asks for a running task's stack, or with `None` stops showing one."""
        if task is None or task.id != self.followed:
            self.followed, self._stacks, self._asked = task.id if task else "", None, None
        if task is not None and self._asked is None:
            self._asked = self._workspace.probes.stacks(thread, task.path)

    def stack(self, task: RunningTask) -> Markup:
        if task.id != self.followed:
            return Markup()
        return Markup(render("probes", "stacks", self._stacks, self._refusal))

    def _checks(self, scene: Scene, focus: Focus, view: StepView | None) -> str:
        return render("probes", "checks", scene, self._report, focus.folding)
