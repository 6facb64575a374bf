"""Who put a value there, and what it was before and after.

A part is followed from version to version as the Changes tab would show it. So a list item keeps
its author when others are removed ahead of it, and only an item replaced where it stands has
earlier values.
"""

import functools
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from stepgraph.errors import UsageError
from stepgraph.record import codec
from stepgraph.record.history import History
from stepgraph.record.models import Ref, Task, Write
from stepgraph.record.series import Series
from stepgraph_studio.analysis.columns import states_of
from stepgraph_studio.analysis.diff import counterpart
from stepgraph_studio.analysis.trail import Trail
from stepgraph_studio.analysis.values import (
    LongList,
    Path,
    as_message,
    fields_of,
    items_of,
    name_of,
    narrow,
    read,
    shared_items,
    unpack,
)

_ABSENT: Any = object()


@dataclass(slots=True, frozen=True)
class Version:
    position: int
    """The step that gave it this value."""
    path: Path | None
    """Where it then stood. `None` if the step removed it."""
    ref: Ref | None
    """The value of the whole key."""


@dataclass(slots=True, frozen=True)
class Author:
    task: Task
    write: Write
    in_place: bool


class Blame:
    """The life of one part of the state on one branch."""

    def __init__(self, trail: Trail, position: int, names: Sequence[str]) -> None:
        """`names` are a state key and the parts within it, as shown at that position."""
        self.trail, self.key = trail, names[0]
        self.ns = ns = trail.steps[position].checkpoint.ns
        self._positions: list[int] = []
        self._refs: list[Ref | None] = []
        own = [at for at, step in enumerate(trail.steps) if step.checkpoint.ns == ns]
        states = states_of(trail.timeline, [trail.steps[at] for at in own])
        last = None
        for at, state in zip(own, states, strict=True):
            if (ref := state.get(self.key)) != last:
                self._positions.append(at)
                self._refs.append(last := ref)
        self._series = Series(trail.timeline.history, self._refs)
        start = bisect_right(self._positions, position) - 1
        if start < 0:
            raise UsageError(f"The state has no key {self.key!r} at step {position}.")
        self.path: Path = (self.key, *_resolve(self._value(start), names[1:]))
        self.versions = self._versions(start)
        """Oldest first."""

    def at(self, position: int) -> int:
        """The index of the version in force at a step, or -1 before the first."""
        return bisect_right(self.versions, position, key=lambda version: version.position) - 1

    def value(self, version: Version) -> Any:
        assert version.path is not None and version.ref is not None
        data, rest = narrow(self._series.data(version.ref), version.path[1:])
        return _part(unpack(data), rest)

    def authors(self, version: Version) -> list[Author]:
        """Of several tasks that wrote the key, those whose write holds this part."""
        found = [
            Author(task, write, in_place)
            for task in self.trail.steps[version.position].tasks
            for in_place, writes in ((False, task.writes), (True, task.in_place))
            for write in writes
            if write.key == self.key
        ]
        if len(found) < 2 or version.path is None or len(version.path) < 2:
            return found
        history = self.trail.timeline.history
        step = version.path[1]
        part = self.value(Version(0, version.path[:2], version.ref))
        return [one for one in found if _holds(history, one.write, step, part)] or found

    def _value(self, index: int) -> Any:
        ref = self._refs[index]
        return _ABSENT if ref is None else unpack(self._series.data(ref))

    def _versions(self, start: int) -> list[Version]:
        places = list(zip(self._positions, self._refs, strict=True))
        if len(self.path) == 1:
            return [Version(at, None if ref is None else self.path, ref) for at, ref in places]
        earlier = [(index + 1, path) for index, path, _ in self._changes(start, -1)]
        later = [(index, path) for index, _, path in self._changes(start, 1)]
        return [
            Version(places[i][0], None if path is None else (self.key, *path), places[i][1])
            for i, path in (*reversed(earlier), *later)
        ]

    def _changes(self, start: int, way: int) -> Iterator[tuple[int, Path | None, Path | None]]:
        """Each index at which the part differs from the one just passed, with both its paths."""
        path, value = self.path[1:], self._value(start)
        known: bytes | None = codec.encode(_part(value, path))
        narrowed = functools.lru_cache(maxsize=2)(self._narrowed)
        for index in range(start + way, len(self._refs) if way > 0 else -1, way):
            if known is not None and self._only_grew(index + (way < 0), path):
                value = None  # Such a version need not be read.
                continue
            (old, rest), (new, new_rest) = narrowed(index - way, path), narrowed(index, path)
            if known is not None and new and rest == new_rest:
                if old == new or (rest and _is_among(rest[0], shared_items(old, new))):
                    value = None
                    continue
                if not rest:
                    yield index, path, path
                    value, known = None, new
                    continue
            value = self._value(index - way) if value is None else value
            other = self._value(index)
            moved = _follow(value, other, path)
            part = _ABSENT if moved is None else _part(other, moved)
            encoded = None if part is _ABSENT else codec.encode(part)
            if encoded != known:
                yield index, None if known is None else path, None if encoded is None else moved
            if moved is None:
                return
            path, value, known = moved, other, encoded
        if way < 0 and known is not None:
            yield -1, path, None

    def _narrowed(self, index: int, path: Path) -> tuple[bytes, Path]:
        ref = self._refs[index]
        return (b"", path) if ref is None else narrow(self._series.data(ref), path)

    def _only_grew(self, index: int, path: Path) -> bool:
        """Whether a version only appended to a list that held the item already."""
        before, after = self._refs[index - 1], self._refs[index]
        if before is None or after is None:
            return False
        grown = self._series.appended(before, after)
        return grown is not None and _is_among(path[0], grown.start)


def _is_among(step: Any, items: int) -> bool:
    return isinstance(step, int) and step < items


def _resolve(value: Any, names: Sequence[str]) -> Path:
    """As far as the names lead."""
    path: list[Any] = []
    for name in names:
        fields = fields_of(value)
        steps = fields if fields is not None else range(len(items_of(value) or ()))
        step = next((step for step in steps if name_of(step) == name), _ABSENT)
        if step is _ABSENT:
            break
        path.append(step)
        value = _part(value, (step,))
    return tuple(path)


def _part(value: Any, path: Path) -> Any:
    for step in path:
        if (fields := fields_of(value)) is not None:
            value = fields.get(step, _ABSENT)
        elif (items := items_of(value)) is not None and isinstance(step, int) and step < len(items):
            value = items[step]
        else:
            return _ABSENT
    return value


def _follow(value: Any, other: Any, path: Path) -> Path | None:
    """Where a part of one version stands in another. `None` once a list no longer has its item."""
    moved = []
    for step in path:
        there = step
        if isinstance(step, int) and fields_of(value) is None:
            items, others = items_of(value), items_of(other)
            if items is None or others is None:
                return None
            there = counterpart(items, others, step, ordered=not isinstance(value, set | frozenset))
            if there is None:
                return None
        moved.append(there)
        if len(moved) < len(path):
            value, other = _part(value, (step,)), _part(other, (there,))
    return tuple(moved)


def _holds(history: History, write: Write, step: Any, part: Any) -> bool:
    """A message is known by its text, since a reducer gives it a class and an id."""
    wrote, encoded = read(history, write.value), codec.encode(part)
    if (message := as_message(part)) and message.text:
        return message.text.encode(errors="surrogatepass") in history.stored(write.value).data
    if not isinstance(wrote, LongList) and codec.encode(wrote) == encoded:
        return True
    if (fields := fields_of(wrote)) is not None:
        return step in fields
    return any(codec.encode(item) == encoded for item in items_of(wrote) or ())
