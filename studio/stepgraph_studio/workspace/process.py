"""A worker as a process on this machine, spoken to over its standard input and output."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
from typing import IO

from stepgraph.record.models import Failure
from stepgraph_studio.workspace import protocol

# -P keeps the project's folder off sys.path until the worker has imported what it needs itself.
_COMMAND = (sys.executable, "-P", "-m", "stepgraph_studio.workspace.worker")


class LocalWorker:
    def __init__(self, listener: protocol.Listener) -> None:
        self._listener = listener
        self._outbox: queue.SimpleQueue[protocol.Command | None] = queue.SimpleQueue()
        self._process: subprocess.Popen[bytes] | None = None
        launched = threading.Event()
        threading.Thread(target=self._own, args=(launched,), daemon=True).start()
        launched.wait()

    def send(self, command: protocol.Command) -> None:
        self._outbox.put(command)

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()

    def _own(self, launched: threading.Event) -> None:
        """Linux ties a child's life to the thread that started it, so this one outlives it."""
        try:
            # In a session of its own, Ctrl-C reaches only the studio, which ends runs in order.
            process = self._process = subprocess.Popen(
                _COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            launched.set()
            cause = f"The worker could not start: {error}."
        else:
            launched.set()
            cause = _describe(self._follow(process))
        self._listener(self, protocol.Exited(Failure("WorkerExited", cause)))

    def _follow(self, process: subprocess.Popen[bytes]) -> int:
        threading.Thread(target=self._write, args=(process.stdin,), daemon=True).start()
        reader = threading.Thread(target=self._read, args=(process.stdout,), daemon=True)
        reader.start()
        code = process.wait()
        if sys.platform != "win32":  # What its nodes started goes with it.
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        self._outbox.put(None)
        reader.join(5)  # A child that left the group may hold the pipe open.
        return code

    def _write(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(OSError), pipe:
            while (command := self._outbox.get()) is not None:
                protocol.write(pipe, command)

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            # Whatever printed as Python started, such as a sitecustomize, comes before this byte.
            while pipe.read(1) not in (b"\0", b""):
                pass
            for event in protocol.read(pipe, protocol.Event):
                self._listener(self, event)


def _describe(code: int) -> str:
    if code >= 0:
        return f"The worker process exited with status {code}."
    return f"The worker process was ended by signal {-code} ({signal.strsignal(-code)})."
