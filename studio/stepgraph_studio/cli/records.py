"""Commands that need only a record, and none of the graph's code."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from stepgraph.errors import UsageError
from stepgraph.record.history import History
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.changes import changes_between
from stepgraph_studio.analysis.diff import Change
from stepgraph_studio.analysis.values import LongList, spell_path
from stepgraph_studio.cli.options import Db, ThreadId, existing_record
from stepgraph_studio.workspace.project import folder_project, open_record


def history(
    thread: ThreadId,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
    db: Db = None,
) -> None:
    """List a thread's checkpoints, oldest first."""
    with contextlib.closing(existing_record(db)) as record:
        entries = list(_entries(record.history(thread)))
    if as_json:
        print(plain.to_text(entries, indent=2 if sys.stdout.isatty() else None))
        return
    previous = None
    for entry in entries:
        fork = f"  (from {entry['parent'][:8]})" if entry["parent"] not in (previous, None) else ""
        route = f"{', '.join(entry['nodes']) or 'input'} -> {', '.join(entry['next']) or 'end'}"
        print(f"{entry['checkpoint'][:8]}  step {entry['step']}  {route}{fork}")
        for change in (change for changes in entry["changes"].values() for change in changes):
            sides = [plain.to_text(change[side]) for side in ("before", "after") if side in change]
            shown = " -> ".join(text if len(text) <= 60 else f"{text[:57]}..." for text in sides)
            print(f"    {change['kind']:7} {change['path']}: {shown}")
        previous = entry["checkpoint"]


def import_threads(
    file: Annotated[Path, typer.Argument(help="A file written by LangGraph's SqliteSaver.")],
    graph: Annotated[str, typer.Option(metavar="ID", help="The graph to file them under.")] = "",
    db: Db = None,
) -> None:
    """Bring in the threads of a LangGraph SQLite file, which is left untouched."""
    if not file.is_file():
        raise UsageError(f"There is no file {file}.")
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


def _entries(history: History) -> Iterator[dict[str, Any]]:
    """The root graph's checkpoints, from all branches."""
    checkpoints = {row.n: row for row in history.checkpoints() if not row.ns}
    nodes = {task.n: task.node for task in history.task_rows()}
    for checkpoint in checkpoints.values():
        parent = checkpoints.get(checkpoint.parent or 0)
        changes: dict[Any, list[dict[str, Any]]] = {}
        for change in changes_between(history, parent, checkpoint):
            changes.setdefault(change.path[0], []).append(_change(change))
        yield {
            "checkpoint": history.thread.checkpoint_id(checkpoint.n),
            "parent": parent and history.thread.checkpoint_id(parent.n),
            "step": checkpoint.step,
            "nodes": [nodes[n] for n in checkpoint.ran],
            "next": [due.node for due in checkpoint.due],
            "changes": changes,
        }


def _change(change: Change) -> dict[str, Any]:
    entry = {"path": spell_path(change.path), "kind": change.kind}
    for side, value, absent in (
        ("before", change.before, "added"),
        ("after", change.after, "removed"),
    ):
        if change.kind != absent:
            entry[side] = plain.to_plain(value[:] if isinstance(value, LongList) else value)
    return entry
