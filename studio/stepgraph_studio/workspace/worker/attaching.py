"""Letting an editor's debugger attach to this worker."""

import os
import sys
import threading
import time

lazy import debugpy

from stepgraph_studio.workspace.debug_port import HOST, is_free


def listen(port: int) -> None:
    """After a reload the worker before this one holds the port, until its last node has ended."""

    def when_free() -> None:
        while not is_free(port):
            time.sleep(0.1)
        os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")
        try:
            debugpy.configure(subProcess=False)
            debugpy.listen((HOST, port))
        except RuntimeError as error:
            print(f"A debugger cannot attach on port {port}: {error}", file=sys.stderr)

    threading.Thread(target=when_free, name="stepgraph-debugpy", daemon=True).start()
