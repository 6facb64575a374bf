"""The changes of a thread's steps as JSON data, for scripts."""

from collections.abc import Iterable, Iterator
from typing import Any

from stepgraph.record import codec
from stepgraph.record.history import History
from stepgraph.record.models import Checkpoint
from stepgraph.record.series import Series
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.changes import KeyChange, changed_keys
from stepgraph_studio.analysis.diff import Change
from stepgraph_studio.analysis.values import LongList, spell_path


class PlainChanges:
    """A list that only grew is never read whole, so a long thread costs what changed in it."""

    def __init__(self, history: History, checkpoints: Iterable[Checkpoint]) -> None:
        self._history = history
        self._refs = {checkpoint.n: history.refs(checkpoint) for checkpoint in checkpoints}
        every = (ref for refs in self._refs.values() for ref in refs.values())
        self._series = Series(history, every)

    def by_key(self, checkpoint: Checkpoint) -> dict[str, list[dict[str, Any]]]:
        """How it differs from its parent."""
        keys = changed_keys(self._refs.get(checkpoint.parent or 0, {}), self._refs[checkpoint.n])
        changes = {key.key: list(map(_entry, self._changes(key))) for key in keys}
        return {key: entries for key, entries in changes.items() if entries}

    def _changes(self, key: KeyChange) -> Iterator[Change]:
        grown = self._series.appended(key.before, key.after) if key.before and key.after else None
        if grown is None:
            return key.changes(self._history)
        items = enumerate(codec.decode_inert(grown.items), grown.start)
        return (Change((key.key, index), "added", after=item) for index, item in items)


def _entry(change: Change) -> dict[str, Any]:
    entry = {"path": spell_path(change.path), "kind": change.kind}
    for side, value, absent in (
        ("before", change.before, "added"),
        ("after", change.after, "removed"),
    ):
        if change.kind != absent:
            entry[side] = plain.to_plain(value[:] if isinstance(value, LongList) else value)
    return entry
