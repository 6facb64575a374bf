"""Many similar texts, stored so that each costs about what it adds to those before it.

A text is cut into lines and sentences, and these are gathered into a tree. Where a group ends
depends only on its last member, so a change makes new groups only on its own way to the root.
"""

import re
import zlib

from markupsafe import Markup

_PIECE = re.compile(r"<@(\d+)>|([^\n.]{1,400}[\n.]*|[\n.]+)")
_NEAR = 200
_GROUP = 8
"""The mean number of members."""


class Fragments:
    def __init__(self) -> None:
        self._numbers: dict[str | tuple[int, ...], int] = {}

    @property
    def table(self) -> list[str | tuple[int, ...]]:
        """By number: a text, or the numbers of the fragments that make it up.

        A near one is given by its distance, below zero, as such patterns repeat and so compress.
        """
        return [
            one if isinstance(one, str) else tuple(n - at if at - n < _NEAR else n for n in one)
            for at, one in enumerate(self._numbers)
        ]

    def put(self, text: str) -> int:
        level = [int(held) if held else self._number(own) for held, own in _PIECE.findall(text)]
        while len(level) > 1:
            level = self._gather(level)
        return level[0] if level else self._number("")

    def hold(self, html: str) -> Markup:
        """Stores HTML, and gives a line that stands for it in a later `put`.

        Users' text cannot pass for such a line, as its `<` is always escaped.
        """
        return Markup("\n<@%d>") % self.put(html)

    def _number(self, fragment: str | tuple[int, ...]) -> int:
        return self._numbers.setdefault(fragment, len(self._numbers))

    def _gather(self, level: list[int]) -> list[int]:
        groups, start = [], 0
        for end, number in enumerate(level, 1):
            is_cut = zlib.crc32(number.to_bytes(4)) % _GROUP == 0 or end - start >= 4 * _GROUP
            if (is_cut and end - start > 1) or end == len(level):
                groups.append(self._number(tuple(level[start:end])))
                start = end
        return groups
