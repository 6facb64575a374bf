"""Values and differences cut down to what a panel shows. The rest comes on demand.

Every part that can be cut has a key. To see more of it, the page asks for the same panel again
with a higher limit under that key, so nothing has to be remembered between requests.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

from stepgraph_studio.analysis.diff import Change, Span, diff_words
from stepgraph_studio.analysis.values import (
    Message,
    as_message,
    fields_of,
    items_of,
    name_of,
    spell,
    spell_path,
    type_name,
)
from stepgraph_studio.web.views.templates import count

_PARTS_BY_DEPTH = (20, 12, 6, 4, 0)
_MESSAGES = 12
_CHANGES = 20
_GLANCE = 4
_CHARACTERS = 1200
_CONTEXT = 120
"""Characters of unchanged text kept on each side of a changed word."""


@dataclass(slots=True, frozen=True)
class More:
    key: str
    limit: int
    label: str


@dataclass(slots=True)
class Shown:
    kind: Literal["text", "atom", "parts", "conversation", "message", "rendered"]
    text: str
    """Of parts, a summary; of a message, its role; of what is rendered already, its `Markup`."""
    note: str = ""
    """Of an atom, its type; of a message, the speaker's name."""
    parts: list[tuple[str, Shown]] = field(default_factory=list)
    more: More | None = None
    key: str = ""


@dataclass(slots=True, frozen=True)
class ShownChange:
    path: str
    kind: str
    before: Shown | None = None
    after: Shown | None = None
    words: Sequence[Span] = ()
    more: More | None = None
    names: Sequence[str] = ()
    """The parts of `path`, as blame takes them."""


@dataclass(slots=True, frozen=True)
class Folding:
    """How much of each part to show."""

    limits: Mapping[str, int] = field(default_factory=dict)

    def value(self, value: Any, key: str, depth: int = 0) -> Shown:
        if isinstance(value, str) and value:
            return self.text(value, key)
        if message := as_message(value):
            return self._message(message, value, key)
        if (fields := fields_of(value)) is not None:
            named = ((k if isinstance(k, str) else spell(k), v) for k, v in fields.items())
            summary = f"{type_name(value)} · {count(len(fields), 'key')}"
            return self._parts(named, len(fields), summary, key, depth)
        if (items := items_of(value)) is not None:
            if items and as_message(items[0]) and as_message(items[-1]):
                return self._conversation(items, key)
            numbered = ((str(i), item) for i, item in enumerate(items))
            summary = f"{type_name(value)} · {count(len(items), 'item')}"
            return self._parts(numbered, len(items), summary, key, depth)
        shown = self.text(spell(value), key)
        shown.kind, shown.note = "atom", type_name(value)
        return shown

    def text(self, text: str, key: str) -> Shown:
        limit = self.limits.get(key, _CHARACTERS)
        return Shown("text", text[:limit], more=_more(key, limit, len(text), "more character"))

    def first(
        self, items: Sequence[Any], key: str, noun: str, limit: int = 20
    ) -> tuple[Sequence[Any], More | None]:
        limit = self.limits.get(key, limit)
        return items[:limit], _more(key, limit, len(items), f"more {noun}")

    def changes(self, changes: Iterable[Change], key: str) -> tuple[list[ShownChange], More | None]:
        limit = self.limits.get(key, _CHANGES)
        found = list(islice(changes, limit + 1))
        more = More(key, limit * 4, "Show more changes") if len(found) > limit else None
        return [self._change(change, key) for change in found[:limit]], more

    def by_key(
        self, changes: Mapping[str, Iterable[Change]]
    ) -> dict[str, tuple[list[ShownChange], More | None]]:
        return {key: self.changes(found, key) for key, found in changes.items()}

    def glance(self, value: Any, key: str) -> Shown:
        """Like `value`, where there is less room."""
        if items_of(value) is None:
            return self.value(value, key, 2)
        return Folding({key: _GLANCE, **self.limits}).value(value, key, 1)

    def _parts(
        self, parts: Iterable[tuple[str, Any]], size: int, summary: str, key: str, depth: int
    ) -> Shown:
        limit = self.limits.get(key, _PARTS_BY_DEPTH[min(depth, len(_PARTS_BY_DEPTH) - 1)])
        depth = min(depth, 1) if key in self.limits else depth
        shown = [
            (name[:200], self.value(part, f"{key}/{name}", depth + 1))
            for name, part in islice(parts, limit)
        ]
        return Shown("parts", summary, "", shown, _more(key, limit, size, "more item"), key)

    def _conversation(self, items: Sequence[Any], key: str) -> Shown:
        limit = self.limits.get(key, _MESSAGES)
        start = max(0, len(items) - limit)
        parts = [(str(i), self.value(items[i], f"{key}/{i}", 1)) for i in range(start, len(items))]
        more = _more(key, limit, len(items), "earlier message")
        return Shown("conversation", count(len(items), "message"), "", parts, more, key)

    def _message(self, message: Message, value: Any, key: str) -> Shown:
        parts = [("", self.text(message.text, f"{key}/text"))] if message.text else []
        parts += [("", self.value(b, f"{key}/b{i}", 2)) for i, b in enumerate(message.blocks)]
        for i, (name, arguments) in enumerate(message.tool_calls):
            parts.append((name, self.value(arguments, f"{key}/call{i}", 1)))
        raw = f"{key}/fields"
        if raw in self.limits and (fields := fields_of(value)):
            named = ((str(name), part) for name, part in fields.items())
            parts.append(("", self._parts(named, len(fields), type_name(value), raw, 1)))
        more = None if raw in self.limits else More(raw, 50, "Fields")
        return Shown("message", message.role, message.name, parts, more, key)

    def _change(self, change: Change, key: str) -> ShownChange:
        path, names = spell_path(change.path[1:]), [name_of(part) for part in change.path[1:]]
        key = f"{key}/{path}:{change.kind}"
        before, after = change.before, change.after
        if isinstance(before, str) and isinstance(after, str) and " " in before and after:
            words, more = self._words(diff_words(before, after), key)
            return ShownChange(path, "changed", words=words, more=more, names=names)
        return ShownChange(
            path,
            change.kind,
            None if change.kind == "added" else self.value(before, f"{key}-"),
            None if change.kind == "removed" else self.value(after, f"{key}+"),
            names=names,
        )

    def _words(self, spans: list[Span], key: str) -> tuple[list[Span], More | None]:
        limit = room = self.limits.get(key, 2 * _CHARACTERS)
        size = sum(len(text) for _, text in spans)
        kept: list[Span] = []
        for kind, text in spans:
            if size > limit and kind == "same" and len(text) > 3 * _CONTEXT:
                text = f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}"
            elif size > limit and len(text) > limit // 2:
                text = f"{text[: limit // 2]} … "
            if room > 0:
                kept.append((kind, text))
            room -= len(text)
        return kept, More(key, limit * 8, "Show more of the text") if size > limit else None


def _more(key: str, limit: int, size: int, noun: str) -> More | None:
    if size <= limit:
        return None
    raised = max(limit * 5, 50)
    label = f"Show {count(min(size, raised) - limit, noun)}"
    return More(key, raised, f"{label} of {size - limit:,}" if size > raised else label)
