"""Values with nothing cut, for a player, which has no server to ask for the rest.

A long list is rendered in blocks, and each block once, so a list that grows by an item in each step
does not cost its whole length in each.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from markupsafe import Markup

from stepgraph_studio.analysis.values import LongList, as_message
from stepgraph_studio.web.player.fragments import Fragments
from stepgraph_studio.web.views.templates import count, render
from stepgraph_studio.web.views.values import Folding, Shown

_BLOCK = 16
_DEEPEST = 40
_PLACE = re.compile(r' data-(?:fold|more)="[^"]*"')
"""Attributes that say where a value stood, and would make each copy of it differ."""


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


@dataclass(frozen=True)
class Unfolded(Folding):
    limits: Mapping[str, int] = field(default_factory=_NoLimits)
    fragments: Fragments = field(default_factory=Fragments)
    _blocks: dict[tuple[bool, int, bytes], Markup] = field(default_factory=dict)

    def value(self, value: Any, key: str, depth: int = 0) -> Shown:
        if isinstance(value, LongList):
            return self._long_list(value, key)
        return super().value(value, key, depth)

    def _long_list(self, items: LongList, key: str) -> Shown:
        is_talk = bool(as_message(items[0]) and as_message(items[-1]))
        blocks = [self._block(items, start, is_talk) for start in range(0, len(items), _BLOCK)]
        summary = f"list · {count(len(items), 'item')}"
        return Shown("rendered", Markup(render("player", "blocks", blocks, is_talk, summary, key)))

    def _block(self, items: LongList, start: int, is_talk: bool) -> Markup:
        content = (is_talk, start, b"".join(items.encoded[start : start + _BLOCK]))
        if content not in self._blocks:
            numbered = enumerate(items[start : start + _BLOCK], start)
            parts = [(str(n), self.value(item, "", 1)) for n, item in numbered]
            html = render("player", "block", Shown("parts", "", parts=parts), is_talk)
            self._blocks[content] = self.fragments.hold(_PLACE.sub("", html))
        return self._blocks[content]
