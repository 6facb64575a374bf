"""The debugger's side of its websocket."""

import msgspec
from starlette.routing import WebSocketRoute

from stepgraph.errors import DisconnectedError, StepgraphError
from stepgraph_studio.web import sockets
from stepgraph_studio.web.debugger import (
    actions,
    comparing,
    editing,
    exporting,
    notes,
    probing,
    protocol,
    trying,
)
from stepgraph_studio.web.debugger.screen import Screen
from stepgraph_studio.web.debugger.session import Session
from stepgraph_studio.workspace import Workspace

ACTION_MODULES = (comparing, editing, exporting, notes, probing, trying)
"""Importing these adds their actions."""
PATH = "/stepgraph/debugger"


def route(workspace: Workspace) -> WebSocketRoute:
    return sockets.route(PATH, workspace, protocol.Request, lambda: Handler(Session(workspace)))


class Handler:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._screen = Screen(self._session)

    def __call__(self, request: protocol.Request | None) -> msgspec.Struct:
        session = self._session
        if isinstance(request, protocol.Want):
            return session.frames(request)
        try:
            if isinstance(request, protocol.Open):
                session.open(request)
            elif isinstance(request, protocol.Act):
                actions.perform(session, request)
            session.refresh()
        except DisconnectedError:
            raise
        except StepgraphError as error:  # A damaged thread must not take the page with it.
            session.switch_thread("")
            session.refresh()
            session.error = str(error)
        return self._screen.update(acted=isinstance(request, protocol.Act))
