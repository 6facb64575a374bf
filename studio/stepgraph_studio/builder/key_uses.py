"""Where a graph's code reads and writes a key of the state."""

import ast
from collections.abc import Iterator
from typing import cast

from stepgraph_studio.builder import reading, targets
from stepgraph_studio.builder.code import Function, Splice, argument, is_call, last_name
from stepgraph_studio.builder.draft import Draft
from stepgraph_studio.builder.wiring import Wiring

type Use = ast.expr | ast.keyword


def first_parameter(function: Function | ast.Lambda) -> ast.arg | None:
    return next((given for given in function.args.args if given.arg != "self"), None)


def reads(tree: ast.AST, parameter: str) -> Iterator[tuple[ast.expr, str]]:
    """Each `state.key`, `state["key"]` and `state.get("key")`, with its key."""
    for node in ast.walk(tree):
        match node:
            case (
                ast.Subscript(value=ast.Name(id=owner), slice=ast.Constant(value=str() as key))
                | ast.Attribute(value=ast.Name(id=owner), attr=key)
                | ast.Call(
                    func=ast.Attribute(value=ast.Name(id=owner), attr="get"),
                    args=[ast.Constant(value=str() as key), *_],
                )
            ) if owner == parameter:
                yield node, key


def uses(draft: Draft, name: str) -> Iterator[tuple[str, Use]]:
    """Where the functions that take this state read or write a key."""
    schema = last_name(draft.wiring.schema)
    for function, state in _takers(draft).items():
        title = getattr(function, "name", "a lambda")
        found: list[Use] = [node for node, key in reads(function, state) if key == name]
        results = [n.value for n in ast.walk(function) if isinstance(n, ast.Return)]
        results += [function.body] if isinstance(function, ast.Lambda) else []
        is_wired = not isinstance(function, Function) or function in _wired(draft)
        updates = [u for result in results if is_wired for u in _updates(result)]
        held = {update.id for update in updates if isinstance(update, ast.Name)} - {state}
        found += (node for one in held for node, key in reads(function, one) if key == name)
        for node in ast.walk(function):
            match node:
                case (
                    ast.Assign(targets=[ast.Name(id=one)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=one), value=value)
                ) if one in held:
                    updates += _updates(value)
                case ast.Compare(
                    left=left, ops=[ast.In() | ast.NotIn()], comparators=[ast.Name(id=owner)]
                ) if owner == state and getattr(left, "value", None) == name:
                    found.append(left)
                case ast.Call() if is_call(node, "Send"):
                    updates += _updates(argument(node, 1, "arg"))
        found += (entry for update in updates for entry in _entries(update, name, schema))
        yield from ((title, use) for use in found)


def _wired(draft: Draft) -> list[Function]:
    return [function for wiring in _sharing(draft) for function in wiring.functions()]


def _sharing(draft: Draft) -> list[Wiring]:
    """The file's graphs that have this state."""
    schema = last_name(draft.wiring.schema)
    wirings = reading.read(draft.code)
    return [w for w in wirings if last_name(w.schema) == schema]


def _takers(draft: Draft) -> dict[Function | ast.Lambda, str]:
    """Nodes, routers, and helpers that are annotated with the state, with its name in each."""
    calls = [call.node for wiring in _sharing(draft) for call in wiring.calls]
    inline = [given for call in calls for given in call.args if isinstance(given, ast.Lambda)]
    wired: list[Function | ast.Lambda] = [*_wired(draft), *inline]
    found = {function: getattr(first_parameter(function), "arg", "") for function in wired}
    for node in draft.code.nodes:
        for given in node.args.args if isinstance(node, Function) else ():
            if given.annotation and last_name(given.annotation) == last_name(draft.wiring.schema):
                found.setdefault(cast(Function, node), given.arg)
    return found


def _updates(result: ast.expr | None) -> list[ast.expr]:
    match result:
        case ast.IfExp(body=one, orelse=other) | ast.BinOp(left=one, right=other):
            return _updates(one) + _updates(other)
        case ast.Call() if is_call(result, "Command"):
            return _updates(argument(result, -1, "update"))
    return [result] if result else []


def _entries(update: ast.expr, name: str, schema: str) -> list[Use]:
    if isinstance(update, ast.Call) and is_call(update, "dict", schema):
        return [given for given in update.keywords if given.arg == name]
    keys = update.keys if isinstance(update, ast.Dict) else []
    return [key for key in keys if isinstance(key, ast.Constant) and key.value == name]


def inputs(draft: Draft, name: str) -> Iterator[tuple[ast.Dict, ast.expr]]:
    """A key's entries in `EXAMPLES`, and in dicts that the file runs the graph on."""
    examples = draft.wiring.scope.get("EXAMPLES")
    given = list(getattr(examples, "values", getattr(examples, "elts", ())))
    for node in draft.code.nodes:
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=graph)), args=[first, *_]):
                given += [first] if graph in draft.wiring.names[1:] else []
    for holder in given:
        if isinstance(holder, ast.Dict):
            yield from ((holder, k) for k in holder.keys if k and getattr(k, "value", 0) == name)


def renaming(draft: Draft, old: str, new: str) -> Iterator[Splice]:
    code = draft.code
    for node in (*(node for _, node in uses(draft, old)), *(k for _, k in inputs(draft, old))):
        if isinstance(node, ast.keyword):
            yield Splice(start := code.span(node)[0], start + len(old), new)
        elif isinstance(node, ast.Attribute):
            yield code.replacing(node, f"{code.source(node.value)}.{new}")
        else:
            text = node.args[0] if isinstance(node, ast.Call) else getattr(node, "slice", node)
            yield code.replacing(text, code.source(text).replace(old, new))


def note_leftovers(draft: Draft, name: str) -> None:
    """What may be the key, but is not known to be. LangGraph drops a wrong key in silence."""
    wiring, lines = draft.wiring, set()
    routes = [
        choice for r in wiring.routers if r.function for choice in targets.returned(r.function)
    ]
    naming = {*wiring.mentions, *routes}
    for node in draft.code.nodes:
        match node:
            case ast.Constant(value=word) | ast.Attribute(attr=word) | ast.keyword(arg=word):
                lines |= {node.lineno} if word == name and node not in naming else set()
    if lines:
        where = ("Lines " if len(lines) > 1 else "Line ") + ", ".join(map(str, sorted(lines)))
        draft.notes.append(f"{where}: if {name!r} there means this key, change it too.")
    elif any(
        not n.function and not isinstance(n.action, ast.Lambda) for n in wiring.nodes.values()
    ):
        draft.notes.append(f"Nodes whose code is elsewhere may still use {name!r}.")
