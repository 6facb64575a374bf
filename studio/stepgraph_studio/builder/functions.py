"""Edits to functions as text."""

import ast
import re
import textwrap

from stepgraph.errors import UsageError
from stepgraph_studio.builder import key_uses, state
from stepgraph_studio.builder.code import Code, Function, Splice, first_line, with_line_feeds
from stepgraph_studio.builder.draft import Draft


class ChangedError(UsageError):
    """The code that the user typed over is no longer what the file holds."""

    def __init__(self) -> None:
        super().__init__("This code has changed in the file since you began. Nothing was saved.")


def retype_file(code: Code, base: str, typed: str) -> Code:
    """Saves what was typed and no more: imports are the user's to keep here."""
    if with_line_feeds(code.text) != base:
        raise ChangedError
    new = code.retyped(0, len(code.text), typed)
    new.check()
    return new


def retype(draft: Draft, name: str, base: str, typed: str) -> None:
    """`typed` may hold helpers too. If it gives the function another name, the wiring follows."""
    function = next((f for f in draft.wiring.functions() if f.name == name), None)
    if function is None or draft.code.block(function).rstrip("\n") != base:
        raise ChangedError
    indent, references = draft.code.indent(function.lineno), len(draft.references(function))
    if not typed.lstrip("\n").startswith(indent):
        typed = textwrap.indent(typed, indent)
    start, end = draft.code.line_span(function)
    new = draft.code.retyped(start, end, typed.rstrip() + "\n")
    new.check()
    lines = range(first_line(function), first_line(function) + typed.count("\n") + 1)
    defined = [
        node
        for node in new.nodes
        if isinstance(node, Function) and node.lineno in lines and new.indent(node.lineno) == indent
    ]
    if all(other.name != name for other in defined):
        if len(defined) != 1:
            raise UsageError(f"The graph needs a function {name}, which this code does not define.")
        wanted = defined[0].name
        if wanted in draft.wiring.scope:
            raise UsageError(f"The file already has something named {wanted}.")
        if references:
            draft.code = new.spliced([_naming(new, defined[0], name)])
            _keep_node_names(draft, name)
            rename(draft, next(f for f in draft.wiring.functions() if f.name == name), wanted)
            return
    draft.code = new
    _note_lookups(draft, name)


def _note_lookups(draft: Draft, name: str) -> None:
    """Those who know TypedDict states write `state["key"]` from habit."""
    function = next((f for f in draft.wiring.functions() if f.name == name), None)
    parameter, table = state.parameter_of(draft, function), state.table(draft)
    if function and not table.is_dict:
        for node, key in key_uses.reads(function, parameter):
            if table.key(key) and not isinstance(node, ast.Attribute):
                wrong, right = draft.code.source(node), table.access(draft, key, parameter)
                draft.notes.append(f"This state is not a dict: write {right} for {wrong}.")
                return


def rename(draft: Draft, function: Function, name: str) -> None:
    code = draft.code
    splices = [_naming(code, function, name)]
    for place in draft.references(function):
        end = code.span(place)[1]
        is_name = isinstance(place, ast.Name)
        splices.append(
            code.replacing(place, name) if is_name else Splice(end - len(function.name), end, name)
        )
    draft.apply(splices)


def _naming(code: Code, function: Function, name: str) -> Splice:
    found = re.compile(r"def\s+([^\s(\[]+)").search(code.text, code.span(function)[0])
    assert found is not None
    return Splice(*found.span(1), name)


def _keep_node_names(draft: Draft, name: str) -> None:
    node = draft.wiring.nodes.get(name)
    if node and node.named_by is None:
        pair = f"{draft.literal(name)}, {draft.code.source(node.action)}"
        draft.replace(node.action, f"({pair})" if node.call.method == "add_sequence" else pair)
