"""The Build page's side of its websocket."""

import functools
import gc
import importlib
import threading

from starlette.routing import WebSocketRoute

from stepgraph.errors import StepgraphError
from stepgraph_studio.builder.code import ParseError
from stepgraph_studio.builder.desk import Desk
from stepgraph_studio.builder.functions import ChangedError
from stepgraph_studio.web import sockets
from stepgraph_studio.web.building import actions
from stepgraph_studio.web.building.launching import launched
from stepgraph_studio.web.building.protocol import Act, Update
from stepgraph_studio.web.building.screen import Screen
from stepgraph_studio.web.building.session import Session
from stepgraph_studio.workspace import Workspace

PATH = "/stepgraph/builder"


def route(workspace: Workspace) -> WebSocketRoute:
    desk = Desk(workspace)

    def new_handler() -> Handler:
        threading.Thread(target=_warm_up, daemon=True).start()
        return Handler(desk)

    return sockets.route(PATH, workspace, Act, new_handler)


@functools.cache
def _warm_up() -> None:
    """Keeps two long pauses out of edits: importing libcst, and the collector's full passes.

    Syntax trees set those off, and each would go through all the imported libraries again.
    """
    importlib.import_module("stepgraph_studio.builder.brackets")
    gc.freeze()


class Handler:
    def __init__(self, desk: Desk) -> None:
        self.session = Session(desk)
        self._screen = Screen(self.session)

    def __call__(self, act: Act | None) -> Update:
        session, thread, error = self.session, None, None
        with session.desk.lock:
            before = session.document and session.document.data
            try:
                if act:
                    session.notes = []
                    actions.ACTIONS[act.action](session, act)
            except StepgraphError as refusal:
                error = refusal
            session.refresh(saved=before != (session.document and session.document.data))
            try:
                thread = launched(session)
            except StepgraphError as refusal:
                error = refusal
            update = self._screen.update()
        update.acted, update.thread, update.error = act is not None, thread, str(error or "")
        update.error_line = error.line if isinstance(error, ParseError) else 0
        update.conflict = isinstance(error, ChangedError)
        return update
