"""Users' text as Python: strings, names, and long expressions broken as a formatter would."""

import ast
import builtins
import keyword
import re
import unicodedata
from collections.abc import Collection

from stepgraph.record.models import END, START
from stepgraph_studio.builder.code import Code, Placed

WIDTH = 88
_ENDS = {START: "START", END: "END"}
_AVOIDED = frozenset({*keyword.kwlist, *dir(builtins), "l", "I", "O", "state"})


def quote(text: str, mark: str = '"') -> str:
    other = "'" if mark == '"' else '"'
    mark = other if text.count(mark) > text.count(other) else mark
    return mark + "".join(f"\\{c}" if c == mark else repr(c)[1:-1] for c in text) + mark


def literal(value: object, mark: str = '"') -> str:
    """A node's name or a route's label."""
    if isinstance(value, str):
        return _ENDS.get(value) or quote(value, mark)
    return repr(value)


def identifier(text: str, taken: Collection[str] = ()) -> str:
    """A free Python name that reads like `text`."""
    letters = unicodedata.normalize("NFKC", text.lower())
    name = re.sub("_+", "_", "".join(c if f"a{c}".isidentifier() else "_" for c in letters))
    name = unicodedata.normalize("NFKC", name.strip("_"))
    name = name if name.isidentifier() else f"node_{name}".rstrip("_")
    options = (name, f"{name}_node", *(f"{name}_{n}" for n in range(2, len(taken) + 3)))
    return next(option for option in options if option not in taken and option not in _AVOIDED)


def width(line: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line.expandtabs(4))


def flow(text: str, indent: str, unit: str, around: int = 0) -> str:
    """A call or a collection within the line width. `around` is the room that its line has used."""
    code = Code(f"({text})")
    statement = code.tree.body[0]
    assert isinstance(statement, ast.Expr)
    return _flow(code, statement.value, indent, unit, around)


def _flow(code: Code, node: ast.expr, indent: str, unit: str, around: int) -> str:
    line, parts = _flat(code, node), _parts(code, node)
    if parts is None or not parts[1] or width(indent + line) + around <= WIDTH:
        return line
    opening, items, closing = parts
    inner = indent + unit
    together = inner + ", ".join(lead + _flat(code, item) for lead, item in items)
    if isinstance(node, ast.Call) and width(together) <= WIDTH:
        return f"{opening}\n{together}\n{indent}{closing}"
    comma = "" if isinstance(node, ast.Call) and len(items) == 1 else ","
    rows = (
        f"{inner}{lead}{_flow(code, item, inner, unit, width(lead + comma))}{comma}\n"
        for lead, item in items
    )
    return f"{opening}\n{''.join(rows)}{indent}{closing}"


def _flat(code: Code, node: ast.expr) -> str:
    if "\n" not in code.source(node) or (parts := _parts(code, node)) is None:
        return code.source(node)
    opening, items, closing = parts
    return opening + ", ".join(lead + _flat(code, item) for lead, item in items) + closing


def _parts(code: Code, node: Placed) -> tuple[str, list[tuple[str, ast.expr]], str] | None:
    match node:
        case ast.Call():
            named = [(f"{k.arg}=" if k.arg else "**", k.value) for k in node.keywords]
            return f"{code.source(node.func)}(", [*(("", a) for a in node.args), *named], ")"
        case ast.List():
            return "[", [("", item) for item in node.elts], "]"
        case ast.Dict():
            leads = (f"{code.source(key)}: " if key else "**" for key in node.keys)
            return "{", list(zip(leads, node.values, strict=True)), "}"
    return None
