"""A local worker: commands come on standard input, and events leave on standard output."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
lazy import ctypes

from stepgraph_studio.workspace import protocol
from stepgraph_studio.workspace.worker.server import Server

_PR_SET_PDEATHSIG = 1


def main() -> None:
    _die_with_parent()
    # Users' code gets other descriptors 0 and 1, so nothing it reads or prints touches the pipes.
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    outbox.write(b"\0")
    lock, own = threading.Lock(), os.getpid()

    def send(event: protocol.Event) -> None:
        if os.getpid() == own:  # A node's forked child does not speak for us.
            with lock:
                try:
                    protocol.write(outbox, event)
                except OSError:
                    _leave()

    commands = protocol.read(inbox, protocol.Command)
    server = Server(next(commands), send)
    listener = threading.Thread(target=_listen, args=(server, commands), name="stepgraph-commands")
    listener.start()
    server.load()  # On the main thread, where modules may set signal handlers.
    listener.join()


def _listen(server: Server, commands: Iterator[protocol.Command]) -> None:
    try:
        for command in commands:
            server.handle(command)
    except Exception:
        traceback.print_exc()
    _leave()


def _leave() -> None:
    """Exits without waiting for nodes' threads, and takes their child processes along."""
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _die_with_parent() -> None:
    """The closed pipe ends us too, but not while a node holds the interpreter's lock."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


if __name__ == "__main__":
    try:
        main()
    except Exception:
        traceback.print_exc()
    os._exit(1)
