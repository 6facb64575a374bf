"""Running an app on the loopback address."""

import contextlib
import socket
import threading
import webbrowser

import uvicorn
from starlette.types import ASGIApp

from stepgraph.errors import UsageError

ADDRESS = "127.0.0.1"
_USUAL_PORTS = range(8642, 8652)
"""Tried first, so that links to threads still work after a restart."""


def announce(url: str, open_browser: bool) -> None:
    print(url, flush=True)
    if open_browser:  # Some browsers' launchers do not return.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Blocks until the process is told to end."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
    )
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run(sockets=[listener])


def listen(port: int | None) -> socket.socket:
    if port is None:
        for usual in _USUAL_PORTS:
            with contextlib.suppress(OSError):
                return _bind(usual)
    try:
        return _bind(port or 0)
    except (OSError, OverflowError) as error:
        cause = "another program is using it" if "in use" in str(error) else str(error)
        raise UsageError(
            f"Cannot serve on port {port}: {cause}. Give another --port, or 0 to use a free one."
        ) from None


def _bind(port: int) -> socket.socket:
    listener = socket.create_server((ADDRESS, port))
    # Accepted sockets inherit this. Without it, a reply can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
