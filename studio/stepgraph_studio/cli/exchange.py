"""Exporting a thread to a file, and importing threads from one."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Annotated
lazy import tempfile

import typer

from stepgraph.errors import UsageError
from stepgraph.record.store import Record
from stepgraph_studio.cli.options import Db, ThreadId, existing_record, main_graph
from stepgraph_studio.workspace import Workspace, find_target
from stepgraph_studio.workspace.project import CONFIG, folder_project, open_record
lazy from stepgraph_studio import exchange
lazy from stepgraph_studio.exchange import GraphPlace
lazy from stepgraph_studio.web.player.page import as_html

_FORMATS = (".html", ".db", ".json", ".py")


def export(
    thread: ThreadId,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help=f"One of {', '.join(_FORMATS)}.")
    ],
    omit: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="A state key to leave out. Repeatable.")
    ] = None,
    no_source: Annotated[bool, typer.Option("--no-source", help="Leave out source code.")] = False,
    real: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE", help="In a test, a node that runs for real. Repeatable."),
    ] = None,
    graph: Annotated[
        str, typer.Option(metavar="TARGET", help="In a test, the graph. By default, the thread's.")
    ] = "",
    db: Db = None,
) -> None:
    """Write a thread as a player (.html), a run to import (.db), data (.json) or a test (.py)."""
    format = output.suffix.lower()
    if format not in _FORMATS:
        raise UsageError(f"Cannot export to {output}: its name must end in one of {_FORMATS}.")
    if format == ".py" and omit:
        raise UsageError("A test replays the whole state, so it cannot leave out keys.")
    if format != ".py" and (real or graph):
        raise UsageError("--real and --graph apply only to a test, whose name ends in .py.")
    with contextlib.closing(existing_record(db)) as record:
        _refuse_to_replace(output, record)
        if format == ".py":
            place = _place(graph or _target_of(record.history(thread).thread.graph))
            data = exchange.as_test(record, thread, place, output.parent, real or ())
        else:
            left_out = exchange.Omit(frozenset(omit or ()), no_source)
            summary = exchange.summarize(record, thread, left_out)
            for title, items in (("Included", summary.included), ("Left out", summary.left_out)):
                print(f"{title}:", *items, sep="\n  ", file=sys.stderr)
            write = {".html": as_html, ".db": exchange.as_db, ".json": exchange.as_json}[format]
            data = write(record, thread, left_out)
    _save(output, data)
    print(f"Wrote {output} ({len(data):,} bytes).")


def _refuse_to_replace(output: Path, record: Record) -> None:
    if not output.is_file():
        return
    if str(output.resolve()) == record.db.source or Path(f"{output}-wal").exists():
        raise UsageError(f"{output} is a record in use. Export to another file.")
    if output.name == CONFIG or (
        output.suffix.lower() == ".py" and b"stepgraph.testing" not in output.read_bytes()
    ):
        raise UsageError(f"{output} exists, and is not an export. Choose another name.")


def _save(output: Path, data: bytes) -> None:
    """A write that fails leaves an earlier export whole."""
    partial = output.with_name(f".{output.name}.{os.getpid()}")
    try:
        partial.write_bytes(data)
        partial.replace(output)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise UsageError(f"Cannot write {output}: {error.strerror}.") from None


def _target_of(graph: str) -> str:
    """A graph outside langgraph.json is filed under its file's path, less the suffix."""
    stem, colon, name = graph.partition(":")
    file = Path(folder_project(Path.cwd()).root, f"{stem}.py")
    with contextlib.suppress(UsageError):
        if not colon and find_target(graph).config:
            return graph
    if not file.is_file() and not colon:
        raise UsageError(f"Cannot find the file of graph {graph!r}. Name it with --graph.")
    return f"{file}{colon}{name}" if file.is_file() else graph


def _place(target: str) -> GraphPlace:
    project = find_target(target)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Workspace(project, f"{scratch}/runs.db", watch=False) as workspace,
    ):
        info = main_graph(workspace)
    names = [*filter(None, [project.sources[0].name]), *info.variables]
    if not names:
        raise UsageError(f"Graph {info.id!r} has no name in its file. Use --graph file.py:name.")
    return GraphPlace(Path(info.file), names[0], tuple(map(Path, project.paths)))


def import_threads(
    file: Annotated[
        Path, typer.Argument(help="An exported .db, a whole record, or a SqliteSaver's file.")
    ],
    graph: Annotated[str, typer.Option(metavar="ID", help="The graph to file them under.")] = "",
    db: Db = None,
) -> None:
    """Bring in a run, a record or LangGraph's threads from a file, which is left untouched."""
    if not file.is_file():
        raise UsageError(f"There is no file {file}.")
    if not exchange.is_run_file(file):
        _import_langgraph(file, graph, db)
        return
    contents = exchange.read_run(file)  # A refused file must not even create the record.
    with contextlib.closing(open_record(folder_project(Path.cwd()), db)) as record:
        for arrival in exchange.add_run(contents, record, graph):
            renamed = f" as {arrival.thread!r}" if arrival.thread != arrival.original else ""
            print(
                f"Imported thread {arrival.original!r}{renamed} ({arrival.checkpoints} "
                f"checkpoints) into {record.db.name}."
                if arrival.new
                else f"Thread {arrival.original!r} is there already{renamed}."
            )
    if (rest := contents.belongings).decisions or rest.items:
        print(f"With them came decisions: {len(rest.decisions)}; store items: {len(rest.items)}.")


def _import_langgraph(file: Path, graph: str, db: str | None) -> None:
    try:
        from stepgraph.bridge.importer import import_file
    except ModuleNotFoundError:
        raise UsageError('This needs LangGraph: pip install "stepgraph[langgraph]"') from None
    with contextlib.closing(open_record(folder_project(Path.cwd()), db)) as record:
        done = import_file(file, record, graph=graph)
        print(
            f"Imported {len(done.threads)} threads ({done.checkpoints} checkpoints) into "
            f"{record.db.name}. {len(done.unchanged)} were there already."
        )
    for thread, reason in done.skipped.items():
        print(f"Skipped thread {thread!r}: {reason}", file=sys.stderr)
    if done.skipped:
        raise typer.Exit(1)
