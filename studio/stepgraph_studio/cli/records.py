"""Commands that need only a record, and none of the graph's code."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from stepgraph.record.history import History
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.plain_changes import PlainChanges
from stepgraph_studio.cli.options import Db, ThreadId, existing_record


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


def _entries(history: History) -> Iterator[dict[str, Any]]:
    """The root graph's checkpoints, from all branches."""
    checkpoints = {row.n: row for row in history.checkpoints() if not row.ns}
    nodes = {task.n: task.node for task in history.task_rows()}
    changes = PlainChanges(history, checkpoints.values())
    for checkpoint in checkpoints.values():
        parent = checkpoints.get(checkpoint.parent or 0)
        yield {
            "checkpoint": history.thread.checkpoint_id(checkpoint.n),
            "parent": parent and history.thread.checkpoint_id(parent.n),
            "step": checkpoint.step,
            "nodes": [nodes[n] for n in checkpoint.ran],
            "next": [due.node for due in checkpoint.due],
            "changes": changes.by_key(checkpoint),
        }
