"""Inert values as Python source, laid out as a formatter would. Text is only ever a literal."""

import datetime
import keyword
import math
import re
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from stepgraph.record import codec
from stepgraph.record.codec import Foreign

WIDTH = 88
_DEEPEST = 40
"""Python's parser takes only so many brackets."""
_TESTING = "stepgraph.testing"
_NAMED = {Decimal: "decimal", uuid.UUID: "uuid"}


@dataclass(slots=True)
class Text:
    value: str | bytes


@dataclass(slots=True)
class Group:
    """Brackets around items, each of which may follow a prefix such as `name=`."""

    opening: str
    items: list[tuple[str, Code]]
    closing: str
    flat: str | None = None
    """All of it on one line, if that could fit."""

    def __post_init__(self) -> None:
        parts = [(prefix, one_line(item)) for prefix, item in self.items[: WIDTH // 2]]
        if all(text is not None for _, text in parts):
            comma = "," if self.opening == "(" and len(parts) == 1 else ""
            inside = ", ".join(f"{prefix}{text}" for prefix, text in parts)
            flat = f"{self.opening}{inside}{comma}{self.closing}"
            self.flat = flat if len(flat) <= WIDTH else None


type Code = str | Text | Group


def one_line(code: Code) -> str | None:
    if isinstance(code, Text):
        return quote(code.value) if len(code.value) <= WIDTH else None
    return code if isinstance(code, str) else code.flat


def quote(text: str | bytes) -> str:
    shown = repr(text)
    if shown[-1] == "'" and '"' not in shown:
        return shown.replace("'", '"', 1)[:-1] + '"'
    return shown


def lines(code: Code, before: str = "", after: str = "", indent: str = "") -> list[str]:
    flat = one_line(code)
    if isinstance(code, str) or (flat and len(f"{indent}{before}{flat}{after}") <= WIDTH):
        return [f"{indent}{before}{flat}{after}"]
    deeper = indent + "    "
    if isinstance(code, Text):
        pieces = [deeper + piece for piece in _pieces(code.value, WIDTH - len(deeper))]
        return [f"{indent}{before}(", *pieces, f"{indent}){after}"]
    inside = [line for prefix, item in code.items for line in lines(item, prefix, ",", deeper)]
    return [f"{indent}{before}{code.opening}", *inside, f"{indent}{code.closing}{after}"]


def _pieces(text: Any, width: int) -> Iterable[str]:
    """Cuts after a line's end or a word, where there is one."""
    start, width = 0, max(width, 24)
    while start < len(text) or not start:
        piece = text[start : start + width]
        while (excess := len(quote(piece)) - width) > 0:
            piece = piece[: -max(1, excess // 10)]
        if start + len(piece) < len(text) and isinstance(piece, str):
            piece = piece[: piece.find("\n") + 1 or piece.rfind(" ") + 1 or None]
        yield quote(piece)
        start += len(piece) or 1


def call(name: str, *arguments: Code, **options: Code) -> Group:
    return _call(name, arguments, options)


def _call(name: str, arguments: Iterable[Code], options: Mapping[str, Code]) -> Group:
    named = [(f"{option}=", value) for option, value in options.items()]
    return Group(f"{name}(", [*(("", argument) for argument in arguments), *named], ")")


def listing(items: Iterable[Code], brackets: str = "[]") -> Group:
    return Group(brackets[0], [("", item) for item in items], brackets[1])


def is_name(text: Any) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", str(text))) and not keyword.iskeyword(text)


class Speller:
    """Collects the imports that its code needs. `module` gives the code for a user's module."""

    def __init__(self, module: Callable[[str], str]) -> None:
        self.imports: set[tuple[str, str]] = set()
        self._module, self._depth = module, 0

    def use(self, name: str, module: str = _TESTING) -> str:
        self.imports.add((module, name))
        return name

    def code(self, value: Any) -> Code:
        self._depth += 1
        try:
            found = self._literal(value) if self._depth <= _DEEPEST else None
        finally:
            self._depth -= 1
        return found or call(self.use("decode"), Text(codec.encode(value)))

    def _literal(self, value: Any) -> Code | None:
        kind = type(value)
        if kind in (str, bytes):
            return Text(value)
        if kind is float and not math.isfinite(value):
            return f'float("{value}")'
        if value is None or kind in (bool, float) or (kind is int and value.bit_length() < 200):
            return repr(value).replace("e+", "e")
        if kind in (list, tuple):
            return listing(map(self.code, value), "[]" if kind is list else "()")
        if kind in (set, frozenset):
            members = listing(map(self.code, sorted(value, key=repr)), "{}")
            return (
                members if value and kind is set else call(kind.__name__, *[members][: len(value)])
            )
        if kind is dict:
            return self.mapping((self.code(k), self.code(v)) for k, v in value.items())
        if kind is frozendict:
            return call("frozendict", self.code(dict(value)))
        return self._foreign(value) if kind is Foreign else self._standard(value)

    def mapping(self, entries: Iterable[tuple[Code, Code]]) -> Group:
        def prefix(key: Code) -> str:
            return (one_line(key) or "\n".join(lines(key))) + ": "

        return Group("{", [(prefix(key), value) for key, value in entries], "}")

    def _standard(self, value: Any) -> Code | None:
        kind = type(value)
        if kind in _NAMED:
            return call(self.use(kind.__name__, _NAMED[kind]), Text(str(value)))
        if kind is datetime.timedelta:
            return repr(value).replace("datetime.timedelta", self.use("timedelta", "datetime"))
        zone = getattr(value, "tzinfo", None)
        if kind in (datetime.date, datetime.datetime, datetime.time) and (
            zone is None or type(zone) is datetime.timezone
        ):
            name = self.use(kind.__name__, "datetime")
            return call(f"{name}.fromisoformat", Text(value.isoformat()))
        return None

    def _foreign(self, value: Foreign) -> Code | None:
        module, _, path = value.qualified.partition("#")[0].partition(":")
        fields = value.fields
        if not all(map(is_name, [*path.split("."), *(fields or ())])):
            return None
        if fields is not None and re.fullmatch(r"langchain_core\.messages\.\w+", module):
            empty: tuple[Any, ...] = (None, {}, [], "success")
            given = {k: v for k, v in fields.items() if k != "type" and v not in empty}
            given = given if path == "RemoveMessage" else {"content": fields["content"]} | given
            if path == "RemoveMessage":
                given.pop("content", None)
            name = self.use(path, "langchain_core.messages")
            return _call(name, (), {key: self.code(item) for key, item in given.items()})
        if value.kind == "enum" and is_name(value.parts[0]):
            return f"{self._module(module)}.{path}.{value.parts[0]}"
        if fields is None or (value.kind == "model" and (value.parts[2] or value.parts[3])):
            return None
        options = {key: self.code(item) for key, item in fields.items()}
        return _call(self.use("make"), [f"{self._module(module)}.{path}"], options)
