"""A step's changes as JSON data, for scripts."""

from typing import Any

from stepgraph.record.history import History
from stepgraph.record.models import Checkpoint
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.changes import changes_between
from stepgraph_studio.analysis.diff import Change
from stepgraph_studio.analysis.values import LongList, spell_path


def changes_by_key(
    history: History, before: Checkpoint | None, after: Checkpoint
) -> dict[Any, list[dict[str, Any]]]:
    changes: dict[Any, list[dict[str, Any]]] = {}
    for change in changes_between(history, before, after):
        changes.setdefault(change.path[0], []).append(_change(change))
    return changes


def _change(change: Change) -> dict[str, Any]:
    entry = {"path": spell_path(change.path), "kind": change.kind}
    for side, value, absent in (
        ("before", change.before, "added"),
        ("after", change.after, "removed"),
    ):
        if change.kind != absent:
            entry[side] = plain.to_plain(value[:] if isinstance(value, LongList) else value)
    return entry
