"""Running an app, by default on the loopback address."""

import contextlib
import errno
import socket
import threading
import webbrowser

import uvicorn
from starlette.types import ASGIApp

from stepgraph.errors import UsageError
from stepgraph_studio.analysis.plain import MOST_JSON
from stepgraph_studio.review.site import LOOPBACK

ADDRESS = LOOPBACK
_USUAL_PORTS = range(8642, 8652)
"""Tried first, so that links to threads still work after a restart."""
_NO_SUCH_HOST = (errno.EADDRNOTAVAIL, socket.EAI_NONAME, socket.EAI_AGAIN)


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
        ws_max_size=MOST_JSON,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
    )
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run(sockets=[listener])


def listen(port: int | None, host: str = ADDRESS) -> socket.socket:
    if port is None:
        for usual in _USUAL_PORTS:
            with contextlib.suppress(OSError):
                return _bind(host, usual)
    try:
        return _bind(host, port or 0)
    except (OSError, OverflowError) as error:
        if isinstance(error, OSError) and error.errno in _NO_SUCH_HOST:
            raise UsageError(f"Cannot listen on {host!r}: it is not this machine's.") from None
        cause = "another program is using it" if "in use" in str(error) else str(error)
        raise UsageError(
            f"Cannot serve on port {port}: {cause}. Give another --port, or 0 to use a free one."
        ) from None


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    # Accepted sockets inherit this. Without it, a reply can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
