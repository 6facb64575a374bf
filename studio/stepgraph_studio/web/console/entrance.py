"""Who gets into the console when it is served alone."""

import asyncio
import functools
import secrets
from typing import Protocol

import msgspec
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket

from stepgraph.errors import DisconnectedError
from stepgraph.record.store import Record
from stepgraph_studio.review import links
from stepgraph_studio.web import guard
from stepgraph_studio.web.console.protocol import Update
from stepgraph_studio.web.console.routes import local_user
from stepgraph_studio.web.views.templates import render


class Entrance(Protocol):
    def identify(self, request: HTTPConnection) -> str | None:
        """The reviewer's name in the log. It looks in the record every time."""

    def intercept(self, request: HTTPConnection) -> Response | None:
        """The answer to a request that may not go in."""


def notice(reason: str, status: int, *details: str) -> Response:
    """The page that stands in for the console."""
    page = render("review_door", "page", reason, *details)
    return HTMLResponse(page, status, {"Cache-Control": "no-store"})


class Links:
    """Lets in each reviewer's token, and `own`, which is for whoever started the server."""

    def __init__(self, record: Record, port: int, own: str | None) -> None:
        self._record, self._cookie, self._own = record, guard.cookie_name(port), own

    def identify(self, request: HTTPConnection) -> str | None:
        return self._holder(request.cookies.get(self._cookie, ""))

    def intercept(self, request: HTTPConnection) -> Response | None:
        if "token" in request.query_params:  # A dead link must not open as an earlier visitor.
            is_good = self._holder(request.query_params["token"]) is not None
            return guard.keep_token(request, self._cookie) if is_good else notice("link", 403)
        return None if self.identify(request) else notice("link", 403)

    def _holder(self, token: str) -> str | None:
        if self._own and secrets.compare_digest(token.encode(), self._own.encode()):
            return local_user()
        return links.holder(self._record, token)


class ConsoleGate(guard.Gate):
    """Only the `open_paths`, which hold nothing from the record, are served to strangers."""

    def __init__(
        self, app: ASGIApp, origins: list[str], entrance: Entrance, open_paths: set[str]
    ) -> None:
        super().__init__(app, origins)
        self._entrance, self._open_paths = entrance, open_paths

    async def intercept(self, request: HTTPConnection) -> ASGIApp | None:
        is_socket = request.scope["type"] == "websocket"
        if request.scope["path"] in self._open_paths and not is_socket:
            return None
        try:  # In a thread, as the record's server may take its time.
            answer = await asyncio.to_thread(self._entrance.intercept, request)
        except DisconnectedError:
            return _last_word(Update({}, away=True)) if is_socket else notice("away", 503)
        return _last_word(Update({}, revoked=True)) if is_socket and answer else answer


def _last_word(update: Update) -> ASGIApp:
    """A page cannot learn why its websocket was refused, so it is told before it is closed."""
    return functools.partial(_say, msgspec.json.encode(update).decode())


async def _say(text: str, scope: Scope, receive: Receive, send: Send) -> None:
    socket = WebSocket(scope, receive, send)
    await socket.accept()
    await socket.send_text(text)
    await socket.close(1008)
