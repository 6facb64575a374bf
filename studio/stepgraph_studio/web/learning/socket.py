"""A lesson's websocket. Each has a worker of its own, so killing it disturbs nothing else."""

import asyncio

import msgspec
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket

from stepgraph.errors import StepgraphError
from stepgraph_studio.lessons.library import Desk, find_lesson
from stepgraph_studio.web import sockets
from stepgraph_studio.web.debugger import protocol
from stepgraph_studio.web.debugger.socket import Handler
from stepgraph_studio.web.learning.prose import phrase, prose
from stepgraph_studio.web.learning.session import LessonSession
from stepgraph_studio.web.views.templates import render
from stepgraph_studio.workspace import Workspace

PATH = "/stepgraph/lesson"


def route(workspace: Workspace) -> WebSocketRoute:
    def open_desk(lesson: str) -> Desk:
        return Desk(find_lesson(workspace.project, lesson))

    async def endpoint(socket: WebSocket) -> None:
        try:
            desk = await asyncio.to_thread(open_desk, socket.query_params.get("lesson", ""))
        except StepgraphError:
            return await socket.close(1008)  # The page has read the lesson too, and says why.
        try:
            await sockets.converse(socket, desk.workspace, protocol.Request, _Handler(desk))
        finally:
            await asyncio.to_thread(desk.close)

    return WebSocketRoute(PATH, endpoint)


class _Handler:
    """The debugger's own, with two more regions: the lesson's pane and the code editor."""

    def __init__(self, desk: Desk) -> None:
        self._session = LessonSession(desk)
        self._debugger = Handler(self._session)
        self._sent: dict[str, str] = {}

    def __call__(self, request: protocol.Request | None) -> msgspec.Struct:
        reply = self._debugger(request)
        if isinstance(reply, protocol.Update):
            regions = self._regions()
            reply.regions |= {k: html for k, html in regions.items() if self._sent.get(k) != html}
            self._sent = regions
        return reply

    def _regions(self) -> dict[str, str]:
        session = self._session
        desk, card = session.desk, session.course.card
        text, later = (prose(part, desk.entry.file.parent) for part in (card.text, card.later))
        return {
            "lesson": render("lesson", "pane", session, text, later, session.verdicts(), phrase),
            "code": render("lesson", "editor", desk, card.cue.find) if card.cue.code else "",
        }
