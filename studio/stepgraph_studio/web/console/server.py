"""`stepgraph review`: the console alone.

It is a separate app, and not the studio with pages hidden. It has one page, that page's files, one
websocket, the log's downloads and the steps of signing in, so no route reaches anything else.
"""

import contextlib
import json
import secrets
from collections.abc import AsyncIterator
from importlib import metadata
from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import Response
from starlette.routing import Route
lazy from starlette.middleware.sessions import SessionMiddleware

from stepgraph_studio.review import links
from stepgraph_studio.review.desk import Desk
from stepgraph_studio.review.provider import Provider
from stepgraph_studio.review.site import Site
from stepgraph_studio.web import assets, guard, hosting
from stepgraph_studio.web.console import files, routes
from stepgraph_studio.web.console.entrance import ConsoleGate, Entrance, Links
from stepgraph_studio.web.views.templates import render
from stepgraph_studio.workspace import Workspace
lazy from stepgraph_studio.web.console.sign_in import SignIn

_DATA = json.dumps({"socket": routes.PATH, "height": "100dvh"})
_MOUNT = f"mount({{ parentElement: document, data: {_DATA} }});"


def serve(
    workspace: Workspace, site: Site, provider: Provider | None, *, port: int, open_browser: bool
) -> None:
    """Prints the console's address, and blocks until the process is told to end.

    With a provider, signing in is the only way in. Without, personal links are, and a console that
    only this machine reaches prints one for whoever runs it.
    """
    with hosting.listen(port, site.host) as listener:
        port = listener.getsockname()[1]
        origin = site.origin(port)
        url, origins, for_anyone, middleware = f"{origin}/", [origin], _files(), []
        entrance: Entrance
        if provider is not None:
            entrance = sign_in = SignIn(workspace.record, provider, origin)
            for_anyone += sign_in.routes()
            pending = f"{guard.cookie_name(port)}-signing-in"
            middleware = [Middleware(SessionMiddleware, sign_in.secret, pending, max_age=3600)]
        elif site.is_shared:
            entrance = Links(workspace.record, port, None)
        else:
            token = secrets.token_urlsafe(24)
            entrance, url = Links(workspace.record, port, token), links.address(origin, token)
            origins += guard.local_origins(port)

        @contextlib.asynccontextmanager
        async def announce(_: Starlette) -> AsyncIterator[None]:
            hosting.announce(url, open_browser and not site.is_shared)
            yield

        with Desk(workspace) as desk:
            page = _fixed("/", render("review", "page", provider is not None), "text/html")
            every = [page, *for_anyone, *routes.routes(desk, entrance.identify)]
            app = Starlette(routes=every, middleware=middleware, lifespan=announce)
            app.router.redirect_slashes = False  # It would redirect from https to http.
            open_paths = {route.path for route in for_anyone}
            hosting.run(ConsoleGate(app, origins, entrance, open_paths), listener)


def _fixed(path: str, body: str | bytes, media: str) -> Route:
    return Route(path, lambda _: Response(body, media_type=media))


def _files() -> list[Route]:
    return [
        _fixed("/review.css", files.css(), "text/css"),
        _fixed("/review.js", f"{files.js()}\n{_MOUNT}", "text/javascript"),
        _fixed("/icon.svg", assets.read("icon.svg"), "image/svg+xml"),
        *(_fixed("/font.woff2", font.read_bytes(), "font/woff2") for font in _fonts()),
    ]


def _fonts() -> list[Path]:
    """The studio's typeface, which comes with Streamlit. Graphs are laid out for its widths."""
    folder = metadata.distribution("streamlit").locate_file("streamlit/static")
    return list(Path(str(folder)).glob("*/media/SourceSans*Upright*.woff2"))
