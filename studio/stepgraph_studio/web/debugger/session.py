"""One open page: which graph, thread and branch it looks at, and what it has been sent.

A session's methods are called one at a time. It keeps nothing that matters: a page that
reconnects opens a new one at the same place.
"""

import contextlib
from typing import Any

from stepgraph.errors import StepgraphError, UsageError
from stepgraph.record.models import Thread
from stepgraph.record.notes import read_notes
from stepgraph.record.shape import Shape
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.inputs import gist, inputs_of
from stepgraph_studio.analysis.picture import node_key, walk
from stepgraph_studio.analysis.timeline import Timeline
from stepgraph_studio.analysis.trail import Trail
from stepgraph_studio.web.debugger import protocol
from stepgraph_studio.web.debugger.answers import AnswerForm, answer_form
from stepgraph_studio.web.debugger.dialogs import Dialog
from stepgraph_studio.web.debugger.draft import Draft
from stepgraph_studio.web.debugger.investigation import Investigation
from stepgraph_studio.web.views import frames
from stepgraph_studio.web.views.scene import NO_SHAPE, Focus, Scene
from stepgraph_studio.web.views.templates import render
from stepgraph_studio.web.views.values import Folding
from stepgraph_studio.workspace import Example, GraphInfo, Live, Workspace

TIP = -1
_OPEN_NODES = 40
"""A graph with more nodes than this starts with its subgraphs closed."""
_EARLIER = 8
_QUESTIONS = 20
"""More open questions than this are answered in rounds."""


class Session:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.info = GraphInfo("", "loading")
        self.thread_id = ""
        self.thread: Thread | None = None
        """`None` until a new thread's input has been accepted."""
        self.live = Live()
        self.scene = Scene(NO_SHAPE, None)
        self.drawing = ""
        self.branch: int | None = None
        """The branch in view, if the reader chose one other than the thread's current one."""
        self.toggled: frozenset[str] = frozenset()
        """The subgraphs that the reader has opened or closed."""
        self.folding = Folding()
        self.draft = Draft()
        self.earlier: list[Example] = []
        self.dialog: Dialog | None = None
        self.error = ""
        self.awaiting = ""
        """The last order that this page gave, whose refusal it should show."""
        self.if_refused: tuple[Dialog, int, int] | None = None
        """The dialog that gave that order, to open again, with its branch and checkpoint."""
        self.investigation = Investigation(workspace)
        self.go: int | None = None
        """The checkpoint to move to in the next update, or `TIP`."""
        self._title = ""
        self._timeline: Timeline | None = None
        self._closed: frozenset[str] = frozenset()
        self._kept: int | None = 0

    @property
    def trail(self) -> Trail:
        if self.scene.trail is None or not self.scene.steps:
            raise UsageError("Nothing has run yet. Press Run or Step first.")
        return self.scene.trail

    def open(self, place: protocol.Open) -> None:
        """A link that names something missing opens what is left of it, and says so."""
        graphs = self.workspace.graphs()
        info = next((info for info in graphs if info.id == place.graph), None)
        if info is None and graphs:
            info = graphs[0]
        if info and info.id != self.info.id:
            self.info, self.draft, self.toggled = info, Draft(), frozenset()
        self.switch_thread("")
        self.close_dialog()
        try:
            if place.thread:
                history = self.workspace.record.history(place.thread)
                self.switch_thread(place.thread)
                self.draft.clear_settings()
                self.info = self.workspace.graph_of(place.thread)
                if place.checkpoint:
                    self.view_checkpoint(history.find(place.checkpoint).n)
            elif place.graph:
                self.workspace.graph(place.graph)
        except StepgraphError as error:
            self.error = str(error)
        self.earlier = self._earlier_inputs()

    def switch_thread(self, thread_id: str, title: str = "") -> None:
        """A new thread gets `title` once it is in the record, so that a search can find it."""
        self.thread_id, self.thread, self._timeline, self._title = thread_id, None, None, title
        self.error, self.awaiting, self.branch, self.go = "", "", None, TIP

    def close_dialog(self) -> None:
        if self.dialog is not None:
            self.dialog.close()
        self.dialog = None

    def refuse(self, message: str) -> None:
        """Shows it in the open dialog if there is one, and otherwise over the graph."""
        if self.dialog:
            self.dialog.note = render("dialogs", "errors", message.splitlines())
        else:
            self.error = message

    def open_questions(self) -> list[AnswerForm]:
        asked = [(item.key, q) for item in self.scene.pending for q in item.questions]
        return [
            answer_form(self.trail.timeline.history, key, question, self.folding)
            for key, question in asked[:_QUESTIONS]
        ]

    def view_checkpoint(self, n: int) -> None:
        """Stays on the branch in view if that leads through the checkpoint."""
        history = self.workspace.record.history(self.thread_id)
        checkpoint = history.checkpoint(n)
        if not history.line(self.branch).holds(checkpoint):
            self.branch = checkpoint.branch
        self.go = n

    def remember_input(self, text: str) -> Example:
        example = _example(plain.parse(text, "The input"))
        self.earlier = [example, *(e for e in self.earlier if e != example)][:_EARLIER]
        return example

    def frames(self, want: protocol.Want) -> protocol.Frames:
        self.folding = Folding(want.limits)
        focus, scene = Focus(want.tab, want.node, self.folding, want.subject), self.scene
        positions = (p for p in want.frames if 0 <= p < max(1, len(scene.steps)))
        return protocol.Frames(
            [self.investigation.frame(scene, position, focus) for position in positions],
            {number: frames.page(scene, number) for number in want.pages},
        )

    def refresh(self) -> None:
        """Catches up with the workspace and the record."""
        # The live state comes first: once it says that a run has ended, the record has the rest.
        self.live = self.workspace.live(self.thread_id) if self.thread_id else Live()
        thread = self.workspace.record.thread(self.thread_id) if self.thread_id else None
        if self.thread and (thread is None or thread.salt != self.thread.salt):
            self.switch_thread(self.thread_id if thread else "")  # It has been deleted.
        self.thread = thread
        if thread and self._title:
            self.workspace.rename(thread.id, self._title)
            self._title = ""
        self._refresh_graph()
        if self.awaiting and self.live.refusal:
            self._take_refusal()
        self._refresh_scene()
        if self.investigation.refresh(self.info.id, self.scene, thread, self.live):
            self._kept = 0
        if self.dialog:
            self.dialog.refresh()

    def take_extent(self) -> protocol.Extent | None:
        """How the timeline has changed since this was last called."""
        if self._kept is None and self.go is None:
            return None
        steps, go = len(self.scene.steps), self.go
        if go is not None and go != TIP:
            go = self.trail.position(go) if steps else TIP
        kept = steps + 1 if self._kept is None else self._kept
        self._kept = self.go = None
        return protocol.Extent(steps, len(self.scene.tree), kept, go)

    def _take_refusal(self) -> None:
        if self.if_refused:
            self.dialog, self.branch, self.go = self.if_refused
            self.refuse(self.live.refusal)
        else:
            self.error = self.live.refusal
        self.awaiting, self.if_refused = "", None

    def _refresh_graph(self) -> None:
        graphs = self.workspace.graphs()
        info = next((info for info in graphs if info.id == self.info.id), None)
        if self.thread and (info is None or info.state == "recorded"):
            info = self.workspace.graph_of(self.thread_id)  # Its code may have loaded by now.
        self.info = info or (graphs[0] if graphs else GraphInfo("", "recorded"))
        if self.info.examples and self.draft.is_blank:
            self.draft.text, self.draft.is_blank = self.info.examples[0].text, False

    def _refresh_scene(self) -> None:
        old = self.scene
        trail, kept = self._refresh_trail(old.trail)
        shape = self.info.shape or self._recorded_shape()
        nodes = list(walk(shape))
        subgraphs = frozenset(node_key(*path) for path, node in nodes if node.subgraph)
        closed = subgraphs - self.toggled if len(nodes) > _OPEN_NODES else self.toggled
        redrawn = shape != old.shape or closed != self._closed
        notes = read_notes(self.workspace.record, self.thread_id) if trail else {}
        kept = kept if notes == old.notes else 0
        if kept is None and not redrawn:
            return
        self.scene, self._closed = Scene(shape, trail, closed), closed
        self.scene.notes = notes
        if redrawn or self.scene.picture.arrows.keys() != old.picture.arrows.keys():
            self.drawing = frames.graph(self.scene)
        kept = 0 if redrawn or kept is None else kept
        self._kept = kept if self._kept is None else min(kept, self._kept)

    def _refresh_trail(self, old: Trail | None) -> tuple[Trail | None, int | None]:
        """The trail in view, and how many of its frames still hold; `None` if nothing changed."""
        if self.thread is None:
            return None, 0 if old else None
        if self.branch == self.thread.branch:
            self.branch = None
        branch = self.thread.branch if self.branch is None else self.branch
        if self._timeline is None:
            self._timeline = Timeline(self.workspace.record.history(self.thread_id))
        grew = self._timeline.refresh()
        if old is None or old.timeline is not self._timeline or old.branch != branch:
            return Trail(self._timeline, branch), 0
        # The frame at the old tip showed what was pending there, so it goes too.
        return old, max(0, old.catch_up() - 1) if grew else None

    def _recorded_shape(self) -> Shape:
        runs = self._timeline.runs.values() if self._timeline else ()
        digest = next((run.shape for run in reversed(list(runs)) if run.shape), "")
        return self.workspace.record.shape(digest) or NO_SHAPE

    def _earlier_inputs(self) -> list[Example]:
        examples: list[Example] = []
        for thread in self.workspace.threads(self.info.id, limit=_EARLIER) if self.info.id else ():
            with contextlib.suppress(StepgraphError):  # A damaged thread says so when it is opened.
                inputs = inputs_of(self.workspace.record.history(thread.id))
                examples += map(_example, reversed(inputs[-_EARLIER:]))
        return list(dict.fromkeys(examples))[:_EARLIER]


def _example(value: Any) -> Example:
    return Example(gist(value) or "empty", plain.to_text(value, indent=2))
