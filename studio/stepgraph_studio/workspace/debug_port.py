"""The port on which an editor's debugger may attach to the worker."""

import importlib.util
import socket

from stepgraph.errors import UsageError

HOST = "127.0.0.1"


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def check(port: int) -> None:
    if importlib.util.find_spec("debugpy") is None:
        raise UsageError("--debug-port needs debugpy. Install it with: pip install debugpy")
    if not (0 < port < 65536 and is_free(port)):
        raise UsageError(f"Port {port} is not free for a debugger. Give another --debug-port.")
