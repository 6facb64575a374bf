"""Serving the studio: on the loopback address only, behind the guard, with nothing sent out."""

import contextlib
import secrets
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from typing import Any

import streamlit as st
import uvicorn
from streamlit.web import bootstrap

from stepgraph.errors import UsageError
from stepgraph_studio.web.building import socket as building_socket
from stepgraph_studio.web.debugger import socket as debugger_socket
from stepgraph_studio.web.guard import Guard
from stepgraph_studio.web.pages import shell
from stepgraph_studio.workspace import Workspace

ADDRESS = "127.0.0.1"
_USUAL_PORTS = range(8642, 8652)
"""Tried first, so that links to threads still work after a restart."""

# These win over any `.streamlit/config.toml`, which belongs to some other app of the user's.
_OPTIONS: dict[str, Any] = {
    "browser.gatherUsageStats": False,
    "client.allowedOrigins": [],
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "global.developmentMode": False,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,
    "server.address": ADDRESS,
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableStaticServing": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "theme.baseFontSize": 14,
    "theme.baseRadius": "6px",
    "theme.light.primaryColor": "#3f63e0",
    "theme.light.backgroundColor": "#f1f2f6",
    "theme.light.secondaryBackgroundColor": "#ffffff",
    "theme.light.textColor": "#1c212c",
    "theme.dark.primaryColor": "#5f80f0",
    "theme.dark.backgroundColor": "#0b0d11",
    "theme.dark.secondaryBackgroundColor": "#1d212b",
    "theme.dark.textColor": "#e4e7ee",
    "theme.showWidgetBorder": True,
}


def serve(workspace: Workspace, *, port: int | None, open_browser: bool) -> None:
    """Prints the studio's address, token included, and blocks until the process is told to end."""
    with _listen(port) as listener:
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        url = f"http://{ADDRESS}:{port}/?token={token}"

        @contextlib.asynccontextmanager
        async def announce(_: st.App) -> AsyncIterator[None]:
            print(url, flush=True)
            if open_browser:  # Some browsers' launchers do not return.
                threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
            yield

        # `st.App.run` would bind its own socket, and write under the home folder.
        bootstrap.load_config_options(_OPTIONS | {"server.port": port})
        routes = [debugger_socket.route(workspace), building_socket.route(workspace)]
        app = st.App(shell.script(workspace), routes=routes, lifespan=announce)
        config = uvicorn.Config(
            Guard(app, port=port, token=token),
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=2,
        )
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run(sockets=[listener])


def _listen(port: int | None) -> socket.socket:
    if port is None:
        for usual in _USUAL_PORTS:
            with contextlib.suppress(OSError):
                return _bind(usual)
    try:
        return _bind(port or 0)
    except (OSError, OverflowError) as error:
        cause = "another program is using it" if "in use" in str(error) else str(error)
        raise UsageError(
            f"Cannot serve on port {port}: {cause}. Give another --port, or none to use a free one."
        ) from None


def _bind(port: int) -> socket.socket:
    listener = socket.create_server((ADDRESS, port))
    # Accepted sockets inherit this. Without it, a reply can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
