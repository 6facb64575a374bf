"""Opening the studio."""

import signal
from typing import Annotated

import typer

from stepgraph_studio.cli.options import Broker, Db
from stepgraph_studio.workspace import Workspace, find_project
lazy from stepgraph_studio.web.server import serve


def open_studio(
    path: Annotated[
        str | None,
        typer.Argument(help="A file or folder. By default, this project or else the samples."),
    ] = None,
    db: Db = None,
    broker: Broker = None,
    port: Annotated[int | None, typer.Option(help="By default, a free one.")] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL.")] = False,
    debug_port: Annotated[
        int | None, typer.Option(help="Lets an editor's debugger attach to the worker (debugpy).")
    ] = None,
) -> None:
    """Open the studio, and print its URL."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that held runs are let go.
    with Workspace(find_project(path), db, broker=broker, debug_port=debug_port) as workspace:
        # Imported only now, so that the worker loads the graphs meanwhile.
        serve(workspace, port=port, open_browser=not no_browser)
