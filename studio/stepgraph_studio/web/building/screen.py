"""What a Build page shows, and which of that it has not been sent yet."""

from pathlib import Path

from stepgraph.record.models import END
from stepgraph.record.shape import Shape
from stepgraph_studio.analysis.layout import lay_out
from stepgraph_studio.analysis.picture import Box, Picture, hues
from stepgraph_studio.builder import state, templates, values
from stepgraph_studio.builder.code import with_line_feeds
from stepgraph_studio.builder.desk import is_sample
from stepgraph_studio.web.building.inspector import inspect
from stepgraph_studio.web.building.protocol import Marks, Text, Update
from stepgraph_studio.web.building.session import Session
from stepgraph_studio.web.views.templates import render


class Screen:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._regions: dict[str, str] = {}
        self._editors: dict[str, Text | None] = {}
        self._drawn: tuple[Shape, Picture, str] | None = None

    def update(self) -> Update:
        session, document = self._session, self._session.document
        picture, drawing = self._drawing()
        panel, part = inspect(session)
        table = state.table(session.draft) if session.draft else None
        regions = {
            "graph": drawing,
            "part": panel,
            "state": render("builder_state", "table", session, table, state.MERGES, values.TYPES),
            "pickers": render("builder", "pickers", session),
            "history": render("builder", "history", session),
            "status": render("builder", "status", session, is_sample(Path(session.info.file))),
            "notes": render("builder", "notes", session),
            "checks": render("builder", "checks", session, hues(session.shape)),
            "dialog": render("builder_dialogs", "dialog", session, templates),
        }
        path = document.path if document else Path()
        text = with_line_feeds(document.code.text) if document else ""
        whole = Text(str(path), path.name, text) if document else None
        editors = {"part": part, "file": whole}
        update = Update(
            {name: html for name, html in regions.items() if self._regions.get(name) != html},
            {name: text for name, text in editors.items() if self._editors.get(name, 0) != text},
            self._marks(picture),
            session.info.id,
        )
        self._regions, self._editors = regions, editors
        return update

    def _drawing(self) -> tuple[Picture, str]:
        shape = self._session.shape
        if self._drawn is None or self._drawn[0] != shape:
            picture = Picture(shape, closed=[node.name for node in shape.nodes])
            if all(box.key != END for box in picture.boxes):  # So that an edge can be drawn to it.
                picture.boxes.append(Box(END, "end", "end"))
            name = f"{self._session.info.id} {self._session.key}"
            is_empty = not (shape.edges or self._session.draft)
            drawing = "" if is_empty else render("graph", "graph", lay_out(picture), name)
            self._drawn = shape, picture, drawing
        return self._drawn[1:]

    def _marks(self, picture: Picture) -> Marks:
        session, chosen = self._session, self._session.selection
        locked = {(edge.source, edge.target) for edge in session.extra.edges}
        marks = Marks(
            [chosen.node] if chosen.kind == "node" else [],
            [node.name for node in session.extra.nodes],
            [finding.path[0] for finding in session.findings if finding.path],
        )
        for key, arrow in picture.arrows.items():
            if (arrow.source, arrow.target) in locked:
                marks.locked.append(key)
            is_route = arrow.kind == "route"
            is_chosen = is_route if chosen.kind == "router" else chosen.kind == "edge"
            if is_chosen and arrow.source == chosen.node and chosen.target in ("", arrow.target):
                marks.selected.append(key)
        return marks
