"""Where a graph's code reads and writes a key of the state."""

import ast
from collections.abc import Iterator

from stepgraph_studio.builder.code import Function, Splice, argument, is_call
from stepgraph_studio.builder.draft import Draft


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


def uses(draft: Draft, name: str) -> Iterator[tuple[str, ast.expr]]:
    """Where the graph's functions read or return a key."""
    wiring = draft.wiring
    paths = (argument(router.call.node, 1, "path") for router in wiring.routers)
    inline = [
        f for f in (*paths, *(n.action for n in wiring.nodes.values())) if isinstance(f, ast.Lambda)
    ]
    for function in (*wiring.functions(), *inline):
        title = getattr(function, "name", "a lambda")
        first = getattr(first_parameter(function), "arg", "")
        yield from ((title, node) for node, key in reads(function, first) if key == name)
        results = [n.value for n in ast.walk(function) if isinstance(n, ast.Return)]
        for result in [function.body] if isinstance(function, ast.Lambda) else results:
            for update in _updates(result):
                yield from ((title, k) for k in update.keys if k and getattr(k, "value", 0) == name)


def _updates(result: ast.expr | None) -> list[ast.Dict]:
    if isinstance(result, ast.IfExp):
        return _updates(result.body) + _updates(result.orelse)
    if isinstance(result, ast.Call) and is_call(result, "Command"):
        return _updates(argument(result, -1, "update"))
    return [result] if isinstance(result, ast.Dict) else []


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
        if isinstance(node, ast.Attribute):
            yield code.replacing(node, f"{code.source(node.value)}.{new}")
        else:
            text = node.args[0] if isinstance(node, ast.Call) else getattr(node, "slice", node)
            yield code.replacing(text, code.source(text).replace(old, new))
