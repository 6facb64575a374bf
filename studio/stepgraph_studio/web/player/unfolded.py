"""Values for a player, which has no server to ask for what a panel cut off.

Neither a value that a step left alone, nor the items that a key's list had before it grew, are
rendered again. Any other changed value is, and `Fragments` then finds what is new in it.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from markupsafe import Markup

from stepgraph.record.models import Ref
from stepgraph_studio.analysis.values import LongList, as_message
from stepgraph_studio.web.player.fragments import Fragments
from stepgraph_studio.web.views.tabs import StepView
from stepgraph_studio.web.views.templates import count, render
from stepgraph_studio.web.views.values import Folding, Shown

_FAN = 8
_DEEPEST = 40
_PLACE = re.compile(r' data-(?:fold|more)="[^"]*"')
"""Attributes that say where a value stood, and would make each copy of it differ."""
_CUT = re.compile(r'data-more="(?![^"]*/fields")')


class _NoLimits(Mapping[str, int]):
    """Has a limit for whatever is asked, but holds no key, so messages keep their short form."""

    def get(self, key: str, default: Any = None) -> Any:
        return 0 if key.count("/") > _DEEPEST else sys.maxsize // 16

    def __getitem__(self, key: str) -> int:
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0


class _Listed(NamedTuple):
    items: LongList
    is_talk: bool
    spans: dict[tuple[int, int], Markup]
    """By start and end, the runs of items that have been stored."""


@dataclass(frozen=True)
class Unfolded(Folding):
    limits: Mapping[str, int] = field(default_factory=_NoLimits)
    fragments: Fragments = field(default_factory=Fragments)
    _lists: dict[str, _Listed] = field(default_factory=dict)
    _items: dict[tuple[int | None, bytes], Markup] = field(default_factory=dict)

    def value(self, value: Any, key: str, depth: int = 0) -> Shown:
        if not isinstance(value, LongList):
            return super().value(value, key, depth)
        is_talk = bool(as_message(value[0]) and as_message(value[-1]))
        old = self._lists.get(key)
        spans = old.spans if old and old.is_talk == is_talk and value.starts_with(old.items) else {}
        listed = self._lists[key] = _Listed(value, is_talk, spans)
        summary = f"list · {count(len(value), 'item')}"
        html = render("player", "items", self._span(listed, 0, len(value)), is_talk, summary, key)
        return Shown("rendered", Markup(html))

    def _span(self, listed: _Listed, start: int, end: int) -> Markup:
        if end - start == 1:
            return self._item(listed, start)
        if (start, end) not in listed.spans:
            size = 1
            while size * _FAN < end - start:
                size *= _FAN
            parts = (self._span(listed, at, min(at + size, end)) for at in range(start, end, size))
            listed.spans[start, end] = self.fragments.hold("".join(parts))
        return listed.spans[start, end]

    def _item(self, listed: _Listed, index: int) -> Markup:
        number = None if listed.is_talk else index
        content = number, bytes(listed.items.encoded[index])
        if content not in self._items:
            html = render("player", "item", number, self.value(listed.items[index], "", 1))
            self._items[content] = self.fragments.hold(_PLACE.sub("", html))
        return self._items[content]


class Held(NamedTuple):
    ref: Ref
    shown: Shown
    is_cut: bool


@dataclass(frozen=True)
class HoldingView(StepView):
    """A step whose values are stored apart from its panels."""

    fragments: Fragments
    held: dict[str, Held]
    """By key, the last value shown with this folding. Views share it."""
    used: list[Held] = field(default_factory=list)

    def value(self, ref: Ref, key: str) -> Shown:
        if key not in self.held or self.held[key].ref != ref:
            html = render("values", "value", super().value(ref, key))
            shown = Shown("rendered", self.fragments.hold(html))
            self.held[key] = Held(ref, shown, bool(_CUT.search(html)))
        self.used.append(self.held[key])
        return self.held[key].shown

    def has_cut(self, panel: str) -> bool:
        """Whether the panel that was just rendered leaves anything out."""
        is_cut = any(value.is_cut for value in self.used)
        self.used.clear()
        return is_cut or bool(_CUT.search(panel))
