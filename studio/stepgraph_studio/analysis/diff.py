"""What differs between two inert values, down to nested parts and single words.

Values are compared by their encoding, so `1`, `1.0` and `True` differ, and NaN equals itself.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Literal

from stepgraph.record import codec
from stepgraph_studio.analysis.values import LongList, Path, fields_of, items_of, type_name

type Kind = Literal["added", "removed", "changed"]
type Span = tuple[Literal["same", "added", "removed"], str]

_MOST_PAIRS = 1_000_000
"""Matching takes quadratic time; past this, the middle of two sequences counts as replaced."""
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+|\s+|.", re.DOTALL)


@dataclass(slots=True, frozen=True)
class Change:
    path: Path
    """A removed item has its old position, and any other its new one."""
    kind: Kind
    before: Any = None
    after: Any = None


def diff(before: Any, after: Any, path: Path = ()) -> Iterator[Change]:
    """The smallest parts that differ, found as they are asked for."""
    if type_name(before) == type_name(after):
        old_items, new_items = items_of(before), items_of(after)
        if old_items is not None and new_items is not None:
            ordered = not isinstance(after, set | frozenset)
            yield from _diff_items(old_items, new_items, path, ordered)
            return
        if codec.encode(before) == codec.encode(after):
            return
        old_fields, new_fields = fields_of(before), fields_of(after)
        if old_fields is not None and new_fields is not None:
            yield from _diff_fields(old_fields, new_fields, path)
            return
    yield Change(path, "changed", before, after)


def diff_words(before: str, after: str) -> list[Span]:
    """Both texts as one: leave out the added spans for `before`, the removed for `after`."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    spans: list[Span] = []
    done = 0
    for start, end, new_start, new_end in _join_near(_gaps(old, new), old):
        spans.append(("same", "".join(old[done:start])))
        spans.append(("removed", "".join(old[start:end])))
        spans.append(("added", "".join(new[new_start:new_end])))
        done = end
    spans.append(("same", "".join(old[done:])))
    return [span for span in spans if span[1]]


def counterpart(
    items: Sequence[Any], others: Sequence[Any], index: int, *, ordered: bool = True
) -> int | None:
    """Where an item, or the one that replaced it, stands in another version of its list."""
    shift = 0
    for start, end, other_start, other_end in _item_gaps(items, others):
        if start <= index < end:
            there = other_start + index - start
            return there if ordered and there < other_end else None
        if end <= index:
            shift = other_end - end
    return index + shift


def _item_gaps(old: Sequence[Any], new: Sequence[Any]) -> list[_Gap]:
    if isinstance(old, LongList) and isinstance(new, LongList):
        shorter, longer = sorted((old, new), key=len)
        if longer.starts_with(shorter):
            return [(len(shorter), len(old), len(shorter), len(new))]
    return _gaps(_encoded(old), _encoded(new))


def _diff_fields(old: Mapping[Any, Any], new: Mapping[Any, Any], path: Path) -> Iterator[Change]:
    for key, value in new.items():
        if key in old:
            yield from diff(old[key], value, (*path, key))
        else:
            yield Change((*path, key), "added", after=value)
    for key, value in old.items():
        if key not in new:
            yield Change((*path, key), "removed", before=value)


def _diff_items(
    old: Sequence[Any], new: Sequence[Any], path: Path, ordered: bool
) -> Iterator[Change]:
    for start, end, new_start, new_end in _item_gaps(old, new):
        paired = min(end - start, new_end - new_start) if ordered else 0
        for offset in range(paired):
            at = new_start + offset
            yield from diff(old[start + offset], new[at], (*path, at))
        for at in range(start + paired, end):
            yield Change((*path, at), "removed", before=old[at])
        for at in range(new_start + paired, new_end):
            yield Change((*path, at), "added", after=new[at])


def _encoded(items: Sequence[Any]) -> list[bytes]:
    if isinstance(items, LongList):
        return list(map(bytes, items.encoded))
    return list(map(codec.encode, items))


type _Gap = tuple[int, int, int, int]


def _gaps(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[_Gap]:
    """The stretches that differ: start and end in `old`, then in `new`."""
    shortest = min(len(old), len(new))
    if old[:shortest] == new[:shortest]:
        return [(shortest, len(old), shortest, len(new))]
    head = next(i for i in range(shortest) if old[i] != new[i])
    tail = next((i for i in range(shortest - head) if old[~i] != new[~i]), shortest - head)
    end, new_end = len(old) - tail, len(new) - tail
    if (end - head) * (new_end - head) > _MOST_PAIRS:
        return [(head, end, head, new_end)]
    matcher = SequenceMatcher(None, old[head:end], new[head:new_end])
    return [
        (head + a, head + b, head + c, head + d)
        for tag, a, b, c, d in matcher.get_opcodes()
        if tag != "equal"
    ]


def _join_near(gaps: list[_Gap], words: list[str]) -> list[_Gap]:
    """Makes one gap of those with only a space between, so a new phrase reads as a phrase."""
    joined: list[_Gap] = []
    for start, end, new_start, new_end in gaps:
        if joined and "".join(words[joined[-1][1] : start]).isspace():
            start, _, new_start, _ = joined.pop()
        joined.append((start, end, new_start, new_end))
    return joined
