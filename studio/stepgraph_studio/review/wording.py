"""Names and values as someone who does not program would write them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stepgraph_studio.analysis.plain import to_plain
from stepgraph_studio.analysis.values import spell

_GIST = 140
_BARE = re.compile(r"Yes|No|[-+.,:\d]+")


def label(name: object) -> str:
    """`order_id` and `orderId` become `Order ID`. A position counts from 1."""
    if isinstance(name, int):
        return f"Item {name + 1}"
    words = re.sub(r"(?<=[a-z])([A-Z])(?![A-Z])", lambda m: f" {m[1].lower()}", str(name))
    words = re.sub(r"\b(id|url)\b", lambda m: m[1].upper(), words.replace("_", " ").strip())
    return words[:1].upper() + words[1:] or str(name)


def place(path: Iterable[object]) -> str:
    return " › ".join(map(label, path))


def step_name(node_key: str) -> str:
    name = node_key.rpartition(":")[2]
    return "Review" if name.startswith("HumanInTheLoopMiddleware.") else label(name)


def readable(value: Any) -> Any:
    """An inert value as dicts, lists and text."""
    value = to_plain(value)
    return _worded(value)


def _worded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _worded(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_worded(part) for part in value]
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, str):
        return storable(value)
    return "" if value is None else spell(value)


def storable(text: str) -> str:
    """Without the lone surrogates and null characters that databases refuse."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")


def without_source(lines: Sequence[str]) -> str:
    """A worker's refusal. Of a traceback, only the error itself is for a reviewer."""
    frames = [n for n, line in enumerate(lines) if line.lstrip(" |").startswith('File "')]
    if not frames:
        return "\n".join(lines)
    return "\n".join(line for line in lines[frames[-1] :] if not line.startswith(" "))


def texts(value: Any) -> Iterator[str]:
    """All the text in a readable value."""
    if isinstance(value, str):
        yield value
    else:
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts(part)


def gist(value: Any) -> str:
    """A line that tells one readable value from another."""
    line = " · ".join(filter(None, _phrases(value, "")))
    return line if len(line) <= _GIST else f"{line[: _GIST - 1]}…"


def _phrases(value: Any, name: str) -> Iterator[str]:
    """A figure, or a yes or no, says nothing without its name."""
    if isinstance(value, str):
        text = " ".join(value[: 2 * _GIST].split())
        yield f"{name}: {text}" if name and _BARE.fullmatch(text) else text
    elif isinstance(value, dict):
        for key, part in value.items():
            yield from _phrases(part, storable(label(key)))
    else:
        for part in value:
            yield from _phrases(part, name)
