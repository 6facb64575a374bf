"""The console's websocket and its downloads. These are all that reach the record."""

import getpass
from collections.abc import Callable

from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from stepgraph.errors import DisconnectedError
from stepgraph_studio.review import exports
from stepgraph_studio.review.desk import Desk
from stepgraph_studio.web import sockets
from stepgraph_studio.web.console.protocol import Act, Update
from stepgraph_studio.web.console.screen import Screen
from stepgraph_studio.web.console.session import Session

PATH = "/stepgraph/review"
type Identify = Callable[[HTTPConnection], str | None]
"""Who is on a connection, or `None` once they may no longer review."""
_MEDIA = {"csv": "text/csv", "json": "application/json"}


def local_user(_: object = None) -> str:
    """The name in the log of whoever started the server."""
    try:
        return f"{getpass.getuser()} (local)"
    except KeyError, OSError:  # A container's user may have no name.
        return "the local user"


def routes(desk: Desk, identify: Identify = local_user) -> list[BaseRoute]:
    async def console(socket: WebSocket) -> None:
        await sockets.converse(socket, desk, Act, _Handler(desk, lambda: identify(socket)))

    def download(request: Request) -> Response:
        if (kind := request.path_params["kind"]) not in _MEDIA:
            return PlainTextResponse("The log comes as csv or json.", 404)
        decisions = desk.decisions.every(request.query_params.get("search", ""))
        headers = {
            "Content-Disposition": f'attachment; filename="decisions.{kind}"',
            "Cache-Control": "no-store",  # A proxy may take a .csv for a public file.
        }
        return StreamingResponse(exports.FORMATS[kind](decisions), 200, headers, _MEDIA[kind])

    return [WebSocketRoute(PATH, console), Route(f"{PATH}/decisions.{{kind}}", download)]


class _Handler:
    def __init__(self, desk: Desk, identify: Callable[[], str | None]) -> None:
        self._identify = identify
        self._session = Session(desk, "")
        self._screen = Screen(self._session)

    def __call__(self, act: Act | None) -> Update:
        try:
            return self._reply(act)
        except DisconnectedError:
            self._session.interrupt(act)
            return Update({}, away=True)

    def _reply(self, act: Act | None) -> Update:
        if (reviewer := self._identify()) is None:  # Asked every time, so revoking acts at once.
            return Update({}, revoked=True)
        self._session.reviewer = reviewer
        if act is not None and act.action != "refresh":
            self._session.perform(act)
        self._session.refresh()
        return self._screen.update(acted=act is not None and act.action != "refresh")
