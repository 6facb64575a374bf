"""`stepgraph review`: the console alone.

It is a separate app, and not the studio with pages hidden. It has one page, that page's files, one
websocket and the log's downloads, so there is no route by which to reach anything else.
"""

import contextlib
import json
import secrets
from collections.abc import AsyncIterator, Callable
from importlib import metadata
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from stepgraph_studio.review import links
from stepgraph_studio.review.desk import Desk
from stepgraph_studio.web import assets, hosting
from stepgraph_studio.web.console import files, routes
from stepgraph_studio.web.guard import Guard
from stepgraph_studio.web.views.templates import render
from stepgraph_studio.workspace import Workspace

_DATA = json.dumps({"socket": routes.PATH, "height": "100dvh"})
_MOUNT = f"mount({{ parentElement: document, data: {_DATA} }});"


class _PersonalGuard(Guard):
    """Lets in each reviewer's own token, besides that of whoever started the server."""

    no_token = "This link does not work, or has been revoked. Ask for a new personal link."

    def __init__(self, app: ASGIApp, desk: Desk, *, port: int, token: str) -> None:
        super().__init__(app, port=port, token=token)
        self._record = desk.workspace.record

    def identify(self, request: HTTPConnection) -> str | None:
        return self._holder(request.cookies.get(self._cookie, ""))

    def _holder(self, token: str) -> str | None:
        is_own = super()._is_token(token)
        return routes.local_user() if is_own else links.holder(self._record, token)

    def _is_token(self, given: str) -> bool:
        return self._holder(given) is not None


def serve(workspace: Workspace, *, port: int, open_browser: bool) -> None:
    """Prints a link for whoever runs it, and blocks until the process is told to end."""
    with hosting.listen(port) as listener, Desk(workspace) as desk:
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)

        @contextlib.asynccontextmanager
        async def announce(_: Starlette) -> AsyncIterator[None]:
            hosting.announce(links.address(port, token), open_browser)
            yield

        app = Starlette(routes=_pages(), lifespan=announce)
        guard = _PersonalGuard(app, desk, port=port, token=token)
        app.router.routes += routes.routes(desk, guard.identify)
        hosting.run(guard, listener)


def _pages() -> list[Route]:
    def fixed(body: str | bytes, media: str) -> Callable[[Request], Response]:
        return lambda _: Response(body, media_type=media)

    return [
        Route("/", fixed(render("review", "page"), "text/html")),
        Route("/review.css", fixed(files.css(), "text/css")),
        Route("/review.js", fixed(f"{files.js()}\n{_MOUNT}", "text/javascript")),
        Route("/icon.svg", fixed(assets.read("icon.svg"), "image/svg+xml")),
        *(Route("/font.woff2", fixed(font.read_bytes(), "font/woff2")) for font in _fonts()),
    ]


def _fonts() -> list[Path]:
    """The studio's typeface, which comes with Streamlit. Graphs are laid out for its widths."""
    folder = metadata.distribution("streamlit").locate_file("streamlit/static")
    return list(Path(str(folder)).glob("*/media/SourceSans*Upright*.woff2"))
