"""Serving the studio: on the loopback address only, behind the guard, with nothing sent out."""

import contextlib
import secrets
from collections.abc import AsyncIterator
from typing import Any

import streamlit as st
from streamlit.web import bootstrap

from stepgraph_studio.review.desk import Desk
from stepgraph_studio.web import hosting
from stepgraph_studio.web.building import socket as building_socket
from stepgraph_studio.web.console import routes as console
from stepgraph_studio.web.debugger import exporting
from stepgraph_studio.web.debugger import socket as debugger_socket
from stepgraph_studio.web.guard import Guard
from stepgraph_studio.web.learning import socket as lesson_socket
from stepgraph_studio.web.pages import shell
from stepgraph_studio.workspace import Workspace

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
    "server.address": hosting.ADDRESS,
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
    with hosting.listen(port) as listener, Desk(workspace) as desk:
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        url = f"http://{hosting.ADDRESS}:{port}/?token={token}"

        @contextlib.asynccontextmanager
        async def announce(_: st.App) -> AsyncIterator[None]:
            hosting.announce(url, open_browser)
            yield

        # `st.App.run` would bind its own socket, and write under the home folder.
        bootstrap.load_config_options(_OPTIONS | {"server.port": port})
        lines = (debugger_socket, building_socket, lesson_socket)
        routes = [line.route(workspace) for line in lines]
        guarded = [*routes, exporting.route(), *console.routes(desk)]
        app = st.App(shell.script(workspace), routes=guarded, lifespan=announce)
        hosting.run(Guard(app, port=port, token=token), listener)
