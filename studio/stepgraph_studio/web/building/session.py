"""One open Build page: its graph, what is selected, and the shape that is drawn."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stepgraph.errors import UsageError
from stepgraph.record.models import START
from stepgraph.record.shape import Shape
from stepgraph_studio.analysis.checks import Finding, check
from stepgraph_studio.builder import reading, shapes, state
from stepgraph_studio.builder.code import Code
from stepgraph_studio.builder.desk import Desk, is_sample
from stepgraph_studio.builder.document import Document
from stepgraph_studio.builder.draft import Draft
from stepgraph_studio.builder.wiring import Wiring
from stepgraph_studio.web.views.scene import NO_SHAPE
from stepgraph_studio.workspace import GraphInfo


@dataclass(slots=True, frozen=True)
class Selection:
    kind: Literal["", "node", "edge", "router"] = ""
    node: str = ""
    target: str = ""
    """Of an edge; or, for a router that is not yet made, where its first rule should lead."""
    index: int = 0
    """Among the node's routers. One past the last is a new one."""


class Session:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.workspace = desk, desk.workspace
        self.info = GraphInfo("", "loading")
        self.document: Document | None = None
        self.draft: Draft | None = None
        """For reading only. `None` if the file does not parse, or does not wire the graph."""
        self.wirings: list[Wiring] = []
        self.key = ""
        self.shape = NO_SHAPE
        self.extra = shapes.CodeOnly()
        self.findings: list[Finding] = []
        self.selection = Selection()
        self.problem = ""
        """Why the file cannot be read."""
        self.notes: list[str] = []
        self.dialog: tuple[str, str] = ("", "")
        """Its name, and the node that it is about."""
        self.launch: str | None = None
        """After Run: the thread, or `""` while the saved code loads."""
        self._seen: tuple[Code, str] | None = None
        self._read = NO_SHAPE
        self._loaded: Shape | None = None

    def open(self, graph: str) -> None:
        graphs = self.desk.graphs()
        info = next((info for info in graphs if info.id == graph), next(iter(graphs), None))
        if info and info.id != self.info.id:
            self.info, self.document = info, None
            self.show_wiring("")

    def show_wiring(self, key: str) -> None:
        self.key, self.selection, self.extra, self.findings = (
            key,
            Selection(),
            shapes.CodeOnly(),
            [],
        )
        self.shape, self._seen, self._loaded = NO_SHAPE, None, None

    def edit(self, title: str, change: Callable[[Draft, Path], None]) -> None:
        """`change` is also given the file that is saved, which for a sample is a new copy."""

        def apply(document: Document) -> None:
            self.notes += document.edit(self.key, title, lambda draft: change(draft, document.path))

        self.save(apply)

    def save(self, change: Callable[[Document], None]) -> None:
        if self.document is None:
            raise UsageError(self.problem or "There is no graph file to change.")
        if not is_sample(self.document.path):
            change(self.document)
            return
        graph = self.desk.on_copy(self.document, change)
        self.info = self.workspace.graph(graph)
        self.notes.append(
            f"The sample stays as it was. You are now editing a copy: {self.info.file}"
        )

    def refresh(self, *, saved: bool = False) -> None:
        """Right after a save, the picture does not wait for a new worker to be started."""
        if not saved:
            self.workspace.catch_up()
        graphs = self.desk.graphs()
        if all(info.id != self.info.id for info in graphs):
            self.open("")
        self.info = next((info for info in graphs if info.id == self.info.id), self.info)
        self.problem = ""
        try:
            self._read_file()
        except UsageError as error:
            self.problem, self.draft, self._seen = str(error), None, None
        is_fresh = self.info.state == "ready" and not saved and not self.problem
        self._draw(self.info.shape if is_fresh else None)
        if self.selection.node not in ("", START, *(node.name for node in self.shape.nodes)):
            self.selection = Selection()

    def _read_file(self) -> None:
        if not self.info.file:
            return
        self.document = None
        document = self.desk.document(self.info.file)
        document.sync()
        self.document, code = document, document.code
        if self._seen == (code, self.key):
            return
        self.wirings = reading.read(code)
        if all(wiring.key != self.key for wiring in self.wirings):
            self.key = own.key if (own := self.desk.wiring_of(self.info)) else ""
        self.draft = Draft(code, self.key) if self.key else None
        self._read = (
            shapes.shape_of(self.draft, self.info.id, self.info.file) if self.draft else NO_SHAPE
        )
        self._seen, self._loaded = (code, self.key), None

    def _draw(self, loaded: Shape | None) -> None:
        if self.problem:  # The last picture stays.
            self.shape = self.info.shape or NO_SHAPE if self.shape is NO_SHAPE else self.shape
            return
        is_new = loaded is not None and loaded is not self._loaded and self._is_loaded_graph()
        if loaded is not None and is_new:
            self.extra, self._loaded = shapes.beyond(self._read, loaded), loaded
            self.findings = check(loaded)
        elif self.draft and not self.draft.wiring.opaque and self._loaded is None:
            self.extra = shapes.CodeOnly(keys=self.extra.keys, subgraphs=self.extra.subgraphs)
        shape = shapes.merged(self._read, self.extra)
        is_whole = (
            self.draft and not self.draft.wiring.opaque and state.table(self.draft).is_complete
        )
        if shape != self.shape and self._loaded is None and is_whole:
            self.findings = check(shape)
        self.shape = shape

    def _is_loaded_graph(self) -> bool:
        """The file may hold other graphs than the one that the workspace has loaded."""
        return not self.key or getattr(self.desk.wiring_of(self.info), "key", "") == self.key
