"""The names that source code spells out: in wiring, in a router's returns and in a `goto`."""

import ast
from collections.abc import Iterator, Mapping

from stepgraph.record.models import END, START
from stepgraph_studio.builder.code import Function, argument, is_call, keyword_of, last_name

type Scope = Mapping[str, ast.AST]
_ENDS = {"START": START, "END": END}


def constant(node: ast.AST | None, scope: Scope) -> ast.Constant | None:
    """The literal that an expression is, or that a constant or an enum's member stands for."""
    if isinstance(node, ast.Name | ast.Attribute) and last_name(node) in _ENDS:
        return ast.Constant(_ENDS[last_name(node)])
    match node:
        case ast.Name(id=name):
            node = scope.get(name)
        case ast.Attribute(value=ast.Name(id=owner), attr=member):
            for statement in getattr(scope.get(owner), "body", ()):
                if isinstance(statement, ast.Assign) and last_name(statement.targets[0]) == member:
                    node = statement.value
    return node if isinstance(node, ast.Constant) else None


def text_of(node: ast.AST | None, scope: Scope) -> str | None:
    found = constant(node, scope)
    return found.value if found and isinstance(found.value, str) else None


def own_nodes(tree: ast.AST) -> Iterator[ast.AST]:
    """What a function holds, without the functions inside it."""
    for child in ast.iter_child_nodes(tree):
        if not isinstance(child, Function | ast.Lambda):
            yield child
            yield from own_nodes(child)


def returned(function: Function | ast.Lambda) -> list[ast.expr]:
    """Each expression that may be the router's choice."""
    if isinstance(function, ast.Lambda):
        return _choices(function.body)
    returns = (node.value for node in own_nodes(function) if isinstance(node, ast.Return))
    return [choice for value in returns if value for choice in _choices(value)]


def gotos(function: Function) -> list[ast.expr]:
    commands = (n for n in own_nodes(function) if isinstance(n, ast.Call) and is_call(n, "Command"))
    given = (argument(call, -1, "goto") for call in commands if not keyword_of(call, "graph"))
    return [choice for goto in given if goto for choice in _choices(goto)]


def sent_to(function: Function | ast.Lambda) -> list[ast.expr]:
    sends = (n for n in ast.walk(function) if isinstance(n, ast.Call) and is_call(n, "Send"))
    return [choice for send in sends for choice in _choices(send)]


def unaliased(hint: ast.expr | None, scope: Scope) -> ast.expr | None:
    """The annotation that a name of this file stands for, or else the hint itself."""
    held = scope.get(hint.id) if isinstance(hint, ast.Name) else None
    held = held.value if isinstance(held, ast.TypeAlias) else held
    return held if isinstance(held, ast.Subscript) else hint


def annotated(function: Function | None, scope: Scope, *, command: bool = False) -> list[ast.expr]:
    """The members of a return annotation `Literal[...]`, or of `Command[Literal[...]]`."""
    hint = unaliased(function.returns, scope) if function else None
    if command:
        is_command = last_name(hint) == "Command"
        inner = hint.slice if isinstance(hint, ast.Subscript) and is_command else None
        hint = unaliased(inner, scope)
    if isinstance(hint, ast.Subscript) and last_name(hint) == "Literal":
        return _choices(hint.slice)
    return []


def listed(node: ast.expr | None, scope: Scope) -> list[ast.expr]:
    """The members of a list, which may be held by a constant or be chosen by a condition."""
    held = scope.get(node.id) if isinstance(node, ast.Name) else None
    node = held if isinstance(held, ast.List | ast.Tuple) else node
    return _choices(node) if node else []


def _choices(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.IfExp():
            return _choices(node.body) + _choices(node.orelse)
        case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.BoolOp(values=parts):
            return [choice for part in parts for choice in _choices(part)]
        case ast.ListComp(elt=inner):
            return _choices(inner)
        case ast.Call() if is_call(node, "Send") and (target := argument(node, 0, "node")):
            return _choices(target)
    return [node]
