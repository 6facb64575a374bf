"""The command that carries out a team's runs and decisions."""

import logging
import os
import signal
import sys
from typing import Annotated

import typer

from stepgraph.errors import UsageError
from stepgraph.record.secrets import scrub
from stepgraph_studio.cli.options import Broker, Db
from stepgraph_studio.workspace import find_project
lazy from stepgraph_studio.workspace.team.crew import Crew


def worker(
    path: Annotated[
        str | None,
        typer.Argument(help="A file or folder. By default, this project or the samples."),
    ] = None,
    concurrency: Annotated[
        int, typer.Option(min=1, metavar="N", help="Runs at once, each in a process of its own.")
    ] = 4,
    db: Db = None,
    broker: Broker = None,
) -> None:
    """Carry out the runs and decisions that are sent through a broker."""
    if not broker:
        raise UsageError("A worker needs a broker: --broker redis://HOST:6379/0")
    _log_to_stderr()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Crew(find_project(path), db, broker, concurrency) as crew:
        loaded = crew.load()
        for info in loaded:
            for notice in info.notices:
                print(notice, file=sys.stderr)
            if info.error is not None:
                print(info.error.traceback, end="", file=sys.stderr)
                print(f"Graph {info.id!r} did not load. {info.error.message}", file=sys.stderr)
        if not (graphs := [info.id for info in loaded if info.state == "ready"]):
            raise UsageError("No graph has loaded, so there is nothing for a worker to do.")

        def leave(*_: object) -> None:
            if crew.leaving.is_set():
                os._exit(130)  # To the other workers this is a kill, and they take its runs up.
            crew.leaving.set()

        signal.signal(signal.SIGINT, leave)
        signal.signal(signal.SIGTERM, leave)
        ready = f"Ready for {', '.join(graphs)} on {crew.record.db.name} and {crew.broker.name}"
        crew.serve(graphs, lambda: print(ready, flush=True))


class _Scrubbed(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return scrub(super().format(record))


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Scrubbed("%(asctime)s  %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("stepgraph_studio").setLevel(logging.INFO)
    for name in ("consumer", "request"):  # They repeat what the worker says once of an outage.
        logging.getLogger(f"celery.worker.{name}").setLevel(logging.CRITICAL + 1)
