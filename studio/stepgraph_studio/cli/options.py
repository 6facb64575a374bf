"""Arguments that several commands take."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from stepgraph.errors import UsageError
from stepgraph.record.store import Record
from stepgraph_studio.workspace import GraphInfo, Workspace
from stepgraph_studio.workspace.project import folder_project, open_existing

Target = Annotated[
    str,
    typer.Argument(
        metavar="TARGET", help="file.py, file.py:name, package.module:name, or a graph's id."
    ),
]
Db = Annotated[
    str | None,
    typer.Option(
        metavar="PATH|URL",
        envvar="STEPGRAPH_DB",
        help="The record: a file or a PostgreSQL URL. By default, .stepgraph/runs.db.",
    ),
]
Broker = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="STEPGRAPH_BROKER",
        help="A Redis URL, through which runs and decisions go to `stepgraph worker` processes.",
    ),
]
ThreadId = Annotated[str, typer.Option("--thread", metavar="ID", help="The thread's id.")]


def existing_record(db: str | None) -> Record:
    return open_existing(folder_project(Path.cwd()), db)


def json_text(argument: str | None) -> str:
    """The argument itself, or for `@file` what the file holds. `@-` is standard input."""
    if argument is None or not argument.startswith("@"):
        return argument or ""
    try:
        data = sys.stdin.buffer.read() if argument == "@-" else Path(argument[1:]).read_bytes()
        return data.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {argument[1:]}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{argument[1:]} is not UTF-8 text.") from None


def main_graph(workspace: Workspace) -> GraphInfo:
    """The graph that a TARGET names, once it has loaded."""
    info = workspace.wait_loaded()[0]
    for notice in info.notices:
        print(notice, file=sys.stderr)
    if info.error is not None:
        print(info.error.traceback, end="", file=sys.stderr)
        raise UsageError(f"Graph {info.id!r} did not load. {info.error.message}")
    return info
