"""Types and defaults as typed into the state's table, made into Python that the file can hold."""

import ast
import builtins
import re

from stepgraph.errors import UsageError, suggest
from stepgraph_studio.builder import imports, spelling
from stepgraph_studio.builder.code import expression, is_call
from stepgraph_studio.builder.draft import Draft

TYPES = ("str", "int", "float", "bool", "list[str]", "list[dict]", "dict", "list[AnyMessage]")
_EMPTY = {"str": '""', "int": "0", "float": "0.0", "bool": "False", "list": "[]", "dict": "{}"}
_FACTORIES = {"[]": "list", "{}": "dict", "set()": "set"}


def type_source(draft: Draft, text: str) -> str:
    return _checked(draft, text.strip(), "type")


def empty_value(type: str) -> tuple[str, str]:
    """The type and the default of a key that starts out empty."""
    if "None" in type or type.startswith(("Optional", "Any")):
        return type, "None"
    empty = _EMPTY.get(re.split(r"\W", type)[0].lower())
    return (type, empty) if empty else (f"{type} | None", "None")


def default_source(draft: Draft, type: str, text: str, *, in_dataclass: bool) -> str:
    """Text for a `str` needs no quotes. A dataclass makes a mutable default afresh for each run."""
    text = text.strip()
    is_code = re.fullmatch(r"""(["']).*\1|None|[Ff]ield\(.*\)""", text) or (
        text.isupper() and text in draft.wiring.scope
    )
    if re.match(r"str\b", type) and not is_code:
        return spelling.quote(text)
    text = {"true": "True", "false": "False", "null": "None"}.get(text, text)
    value = expression(_checked(draft, text, "default"))
    is_mutable = isinstance(value, ast.List | ast.Dict | ast.Set | ast.Call)
    if in_dataclass and is_mutable and not is_call(value, "field"):
        return f"field(default_factory={_FACTORIES.get(text, f'lambda: {text}')})"
    return text


def _checked(draft: Draft, text: str, what: str) -> str:
    try:
        tree = expression(text)
    except SyntaxError, ValueError:
        raise UsageError(f"The {what} {text!r} is not Python.") from None
    if ast.get_source_segment(text, tree) != text and text[0] != "(":
        raise UsageError(f"The {what} {text!r} has more in it than a {what}.")
    known = {*dir(builtins), *draft.code.bound, *imports.KNOWN}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id not in known:
            raise UsageError(f"The file has no name {node.id!r}. {suggest(node.id, known)}")
    return text
