"""Finding a file's graphs without running it.

A call is read only if it runs exactly once, in the block that makes the builder, with names that
the source spells out. Any other statement that touches the builder is opaque: it is never edited.
"""

import ast
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import cast

from stepgraph.record.models import END, START
from stepgraph.record.shape import UNKNOWN
from stepgraph_studio.builder import targets
from stepgraph_studio.builder.code import Code, Function, argument, is_call, keyword_of, last_name
from stepgraph_studio.builder.wiring import Call, Edge, Label, Node, Router, Wiring

PAUSES = ("interrupt_before", "interrupt_after")
MAIN_NAMES = ("graph", "app", "agent", "workflow")
_HARMLESS = ("compile", "validate", "set_node_defaults")


class _UnreadableError(Exception):
    pass


@functools.lru_cache(maxsize=4)
def read(code: Code) -> list[Wiring]:
    """The result is shared, and must not be changed."""
    found: list[Wiring] = []
    _search(code, code.tree.body, {}, [], found)
    return found


def main_wiring(wirings: Sequence[Wiring], names: Sequence[str] = ()) -> Wiring | None:
    """The one that goes by one of `names`, or else the one that the studio would open."""
    named = (w for name in (*names, *MAIN_NAMES) for w in reversed(wirings) if name in w.names)
    return next(named, wirings[-1] if wirings else None)


def runtime_of(code: Code) -> str:
    imports = (node for node in code.tree.body if isinstance(node, ast.ImportFrom))
    origins = [i.module or "" for i in imports if any(a.name == "StateGraph" for a in i.names)]
    origin = next(
        iter(origins), "langgraph" if re.search(r"(from|import) langgraph", code.text) else ""
    )
    return "langgraph" if origin.startswith("langgraph") else "stepgraph"


def _search(
    code: Code, body: list[ast.stmt], outer: targets.Scope, path: list[ast.stmt], out: list[Wiring]
) -> None:
    scope = {**outer, **_definitions(body)}
    for index, statement in enumerate(body):
        _, chain = _chain(statement)
        if chain and is_call(chain[0], "StateGraph"):
            wiring = _open(statement, chain[0], scope | _current(body, index), path, out)
            _Reader(code, wiring).follow(body[index:])
            _add_callers(wiring, code.tree.body)
            out.append(wiring)
        elif "body" in statement._fields and "StateGraph" in code.block(statement):
            for block in ("body", "orelse"):
                _search(code, getattr(statement, block, []), scope, [*path, statement], out)


def _definitions(body: list[ast.stmt]) -> dict[str, ast.AST]:
    found: dict[str, ast.AST] = {}
    for statement in body:
        if isinstance(statement, Function | ast.ClassDef):
            found[statement.name] = statement
        elif isinstance(statement, ast.TypeAlias):
            found[statement.name.id] = statement
        elif isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            name = _assigned(statement)  # A name that is assigned twice is no constant.
            found[name] = statement if name in found else statement.value
    return found


def _current(body: list[ast.stmt], index: int) -> dict[str, ast.AST]:
    """A notebook's export defines a name anew for each graph. These are a builder's own."""
    later = range(index + 1, len(body))
    ends = (
        i for i in later if any(is_call(c, "compile", "StateGraph") for c in _chain(body[i])[1])
    )
    above = body[: next(ends, index)]
    return {s.name: s for s in above if isinstance(s, Function | ast.ClassDef)}


def _assigned(statement: ast.stmt) -> str:
    match statement:
        case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
            return _dotted(target)
    return ""


def _dotted(node: ast.AST | None) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _chain(statement: ast.stmt) -> tuple[str, list[ast.Call]]:
    """`b` and the calls of `b.one().two()`, first to last."""
    calls: list[ast.Call] = []
    node = getattr(statement, "value", None)
    while isinstance(node, ast.Call):
        calls.insert(0, node)
        is_method = isinstance(node.func, ast.Attribute) and not is_call(node, "StateGraph")
        node = cast(ast.Attribute, node.func).value if is_method else None
    return _dotted(node), calls


def _open(
    statement: ast.stmt,
    made: ast.Call,
    scope: dict[str, ast.AST],
    path: list[ast.stmt],
    earlier: list[Wiring],
) -> Wiring:
    owners = [part.name for part in path if isinstance(part, Function)]
    variable = _assigned(statement)
    name = owners[-1] if owners else variable or "graph"
    options = itertools.chain([name], (f"{name} {n}" for n in itertools.count(2)))
    key = next(key for key in options if all(other.key != key for other in earlier))
    call = Call("StateGraph", made, statement, getattr(statement, "value", None) is made)
    return Wiring(key, variable, call, (*path, statement)[0], [name], scope)


def _add_callers(wiring: Wiring, module: list[ast.stmt]) -> None:
    """A factory's graph also goes by the variables that hold it, and may be compiled there."""
    if wiring.top is not wiring.made.statement:
        for statement in module:
            _, chain = _chain(statement)
            if chain and is_call(chain[0], wiring.names[0]):
                wiring.names += filter(None, [_assigned(statement)])
                wiring.compiles += (call for call in chain if is_call(call, "compile"))


class _Reader:
    def __init__(self, code: Code, wiring: Wiring) -> None:
        self._code, self._wiring, self._scope = code, wiring, wiring.scope

    def follow(self, statements: list[ast.stmt]) -> None:
        wiring, variable = self._wiring, self._wiring.variable
        for statement in statements:
            root, chain = _chain(statement)
            is_first = statement is wiring.made.statement
            if is_first or (chain and root == variable):
                self._statement(statement, chain[is_first:], is_first)
                is_compiled = any(is_call(call, "compile") for call in chain)
                if is_compiled and wiring.top is wiring.made.statement:
                    if wiring.names[1:2] == [_assigned(statement)]:  # It replaces the first.
                        wiring.compiles.insert(0, wiring.compiles.pop())
                    wiring.names += filter(None, [_assigned(statement)])
                if not variable or (is_compiled and _assigned(statement) == variable):
                    break
            elif _assigned(statement) == variable and is_call(
                next(iter(chain), None), "StateGraph"
            ):
                break
            elif variable in self._code.block(statement):
                self._other(statement)
        for call in wiring.compiles:
            lists = (argument(call, -1, pause) for pause in PAUSES)
            wiring.mentions += (
                name for given in lists for name in targets.listed(given, self._scope)
            )

    def _statement(self, statement: ast.stmt, chain: list[ast.Call], is_first: bool) -> None:
        wiring = self._wiring
        is_plain = isinstance(statement, ast.Expr) or _assigned(statement) == wiring.variable
        for node in chain:
            call = Call(last_name(node.func), node, statement, False)
            call.alone = is_plain and len(chain) == 1 and not is_first
            if call.method == "compile":
                wiring.compiles.append(node)
                return
            known = len(wiring.mentions)
            try:
                if call.method not in _HARMLESS:
                    self._call(call)
                    wiring.calls.append(call)
            except _UnreadableError:
                del wiring.mentions[known:]
                wiring.opaque += [statement] * (statement not in wiring.opaque)

    def _other(self, statement: ast.stmt) -> None:
        wiring, nodes = self._wiring, list(_in_scope(statement, self._wiring.variable))
        compiles = [
            node
            for node in nodes
            if isinstance(node, ast.Call) and _dotted(node.func) == f"{wiring.variable}.compile"
        ]
        wiring.compiles += compiles
        uses = sum(_dotted(node) == wiring.variable for node in nodes)
        if uses > len(compiles) + (_dotted(getattr(statement, "value", None)) == wiring.variable):
            wiring.opaque.append(statement)

    def _call(self, call: Call) -> None:
        node, wiring = call.node, self._wiring
        if not self._code.stands_alone(call.statement):
            raise _UnreadableError
        match call.method:
            case "add_node":
                found = self._node(call, argument(node, 0, "node"), argument(node, 1, "action"))
                wiring.nodes[found.name] = found
                ends = argument(node, -1, "destinations")
                wiring.mentions += filter(None, getattr(ends, "elts", getattr(ends, "keys", ())))
            case "add_sequence":
                self._sequence(call)
            case "add_edge":
                start = argument(node, 0, "start_key")
                starts = start.elts if isinstance(start, ast.List | ast.Tuple) else [start]
                sources, target = tuple(map(self._name, starts)), argument(node, 1, "end_key")
                wiring.edges.append(Edge(sources, self._name(target), call, starts != [start]))
            case "set_entry_point":
                wiring.edges.append(Edge((START,), self._name(argument(node, 0, "key")), call))
            case "set_finish_point":
                wiring.edges.append(Edge((self._name(argument(node, 0, "key")),), END, call))
            case "add_conditional_edges":
                self._router(call, self._name(argument(node, 0, "source")), 1)
            case "set_conditional_entry_point":
                self._router(call, START, 0)
            case _:
                raise _UnreadableError

    def _name(self, node: ast.expr | None) -> str:
        if node is None or (name := targets.text_of(node, self._scope)) is None:
            raise _UnreadableError
        self._wiring.mentions.append(node)
        return name

    def _function(self, node: ast.expr | None) -> Function | None:
        is_method = _dotted(node).rpartition(".")[0] == "self"
        found = self._scope.get(last_name(node) if is_method else _dotted(node))
        return found if isinstance(found, Function) else None

    def _node(self, call: Call, first: ast.expr | None, second: ast.expr | None) -> Node:
        if second is not None:
            return Node(self._name(first), call, first, second, self._function(second))
        if first is None:
            raise _UnreadableError
        function, made = self._function(first), self._scope.get(_dotted(first), first)
        if (
            isinstance(made, ast.Call)
            and is_call(made, "ToolNode")
            and not keyword_of(made, "name")
        ):
            return Node("tools", call, None, first, None)
        if function is None and not (isinstance(first, ast.Name) and made is first):
            raise _UnreadableError
        name = last_name(first)
        if function is None:  # It is imported, and goes by the name that it has at home.
            aliases = (node for node in self._code.nodes if isinstance(node, ast.alias))
            name = next((alias.name for alias in aliases if alias.asname == name), name)
        return Node(name, call, None, first, function)

    def _sequence(self, call: Call) -> None:
        listed = argument(call.node, 0, "nodes")
        if not isinstance(listed, ast.List | ast.Tuple):
            raise _UnreadableError
        pairs = (e.elts if isinstance(e, ast.Tuple) else [e] for e in listed.elts)
        nodes = [self._node(call, pair[0], pair[1] if pair[1:] else None) for pair in pairs]
        self._wiring.nodes |= {node.name: node for node in nodes}
        self._wiring.edges += (Edge((a.name,), b.name, call) for a, b in itertools.pairwise(nodes))

    def _router(self, call: Call, source: str, position: int) -> None:
        path = argument(call.node, position, "path")
        mapping = argument(call.node, position + 1, "path_map")
        name = "condition" if isinstance(path, ast.Lambda) else last_name(path)
        own = self._function(path)
        router = Router(source, name or "router", call, own, path, {}, "dict", mapping)
        hinted = [
            targets.text_of(e, self._scope) for e in targets.annotated(router.function, self._scope)
        ]
        if isinstance(mapping, ast.Dict):
            pairs = zip(mapping.keys, mapping.values, strict=True)
            router.routes = {self._label(label): self._name(target) for label, target in pairs}
        elif isinstance(mapping, ast.List | ast.Tuple):
            router.form, router.routes = "list", {n: n for n in map(self._name, mapping.elts)}
        elif mapping is not None:
            raise _UnreadableError
        elif name == "tools_condition" and not router.function:
            router.form, router.routes = "annotation", {"tools": "tools", END: END}
        elif hinted and all(hinted):
            router.form, router.routes = "annotation", {n: n for n in hinted if n}
        else:
            function = path if isinstance(path, ast.Lambda) else router.function
            choices = targets.returned(function) if function else [None]
            names = (targets.text_of(choice, self._scope) or UNKNOWN for choice in choices)
            router.form, router.routes = "inferred", {n: n for n in names}
        self._wiring.routers.append(router)

    def _label(self, node: ast.expr | None) -> Label:
        found = targets.constant(node, self._scope)
        if found is None or not isinstance(found.value, str | int | None):
            raise _UnreadableError
        return found.value


def _in_scope(node: ast.AST, variable: str) -> Iterator[ast.AST]:
    """A statement's parts, except functions that have their own variable of that name."""
    if isinstance(node, Function):
        stores = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", None), ast.Store))
        if variable in (*(a.arg for a in node.args.args), *map(_dotted, stores)):
            return
    yield node
    for child in ast.iter_child_nodes(node):
        yield from _in_scope(child, variable)
