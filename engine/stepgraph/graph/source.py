"""What a function's source says: its text, where it may route to, and which graphs it calls."""

import ast
import functools
import inspect
import linecache
from collections.abc import Callable, Collection, Iterator, Mapping
from types import CodeType, FunctionType, LazyImportType
from typing import Any

from stepgraph.record import secrets
from stepgraph.record.models import END
from stepgraph.record.shape import UNKNOWN, EdgeShape, Source

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def name_of(fn: Any) -> str:
    if isinstance(fn, functools.partial):
        return name_of(fn.func)
    if callable(getattr(fn, "get_name", None)):
        return str(fn.get_name())
    return str(getattr(fn, "__name__", None) or getattr(fn, "name", None) or type(fn).__name__)


def function_of(fn: Any) -> FunctionType | None:
    """The Python function inside partials, methods, decorators, runnables and callable objects."""
    for _ in range(20):
        fn = inspect.unwrap(fn) if inspect.isfunction(fn) else fn
        if inspect.isfunction(fn):
            return fn
        inner = (getattr(fn, name, None) for name in ("__func__", "func", "afunc", "__wrapped__"))
        fn = next(filter(callable, inner), None) or inspect.getattr_static(fn, "__call__", None)
    return None


def source_of(fn: Any) -> Source | None:
    function = function_of(fn)
    if function is None or (tree := _tree_of(function.__code__)) is None:
        return None
    file = function.__code__.co_filename
    first = min(part.lineno for part in (tree, *getattr(tree, "decorator_list", ())))
    lines = linecache.getlines(file)[first - 1 : tree.end_lineno]
    indent = len(lines[0]) - len(lines[0].lstrip())
    text = "".join(line[indent:] if line[:indent].isspace() else line for line in lines)
    return Source(file, first, secrets.scrub(text), _constants(function, tree))


def _constants(function: FunctionType, tree: _Function) -> dict[str, str]:
    """Only names in capitals: any other may be a counter, which differs from run to run."""
    outside = function.__globals__ | _closure(function)
    names = (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    values = {name: _resolved(outside.get(name)) for name in names if name.isupper()}
    return {
        name: secrets.scrub(repr(value))
        for name, value in values.items()
        if type(value) in (int, float, bool)
        and abs(value) < 1e100
        and not secrets.is_secret_name(name)
    }


def _resolved(value: Any) -> Any:
    """What a `lazy` import stands for, so that its first use does not change the shape."""
    try:
        return value.resolve() if type(value) is LazyImportType else value
    except Exception:  # The node that uses the name will fail, and say why.
        return None


def inferred_edges(node: str, router: str, fn: Any, names: Collection[str]) -> list[EdgeShape]:
    """Where a router's returns lead or, with `router=""`, a node's `Command(goto=...)`."""
    function = function_of(fn)
    tree = function and _tree_of(function.__code__)
    if function is None or tree is None:
        targets = [UNKNOWN] if router else []
    else:
        reader = _Reader(function, tree)
        expressions = reader.returns() if router else reader.gotos()
        targets = [target for e in expressions for target in reader.targets(e)]
    known = (target if target in names or target == END else UNKNOWN for target in targets)
    return [
        EdgeShape(node, target, "route" if router else "goto", router=router, inferred=True)
        for target in dict.fromkeys(known)
    ]


def graphs_used_by(fn: Any, is_graph: Callable[[Any], bool], _depth: int = 3) -> list[Any]:
    """The graphs that a function names, directly, in a dict or list, or through its helpers."""
    function = function_of(fn)
    if function is None:
        return []
    used = list(_names_in(function.__code__))
    reachable = [function.__globals__[name] for name in used if name in function.__globals__]
    reachable += [*_closure(function).values(), *(function.__defaults__ or ())]
    if isinstance(fn, functools.partial):
        reachable += [*fn.args, *fn.keywords.values()]
    for owner in [getattr(fn, "__self__", fn), *reachable]:
        attributes = getattr(owner, "__dict__", {})
        reachable += [attributes[name] for name in used if name in attributes]
    found: list[Any] = []
    for value in reachable:
        if type(value) in (dict, frozendict, list, tuple) and len(value) <= 100:
            found += filter(is_graph, value.values() if isinstance(value, Mapping) else value)
        elif is_graph(value):
            found.append(value)
        elif _depth and inspect.isfunction(value) and value.__module__ == function.__module__:
            found += graphs_used_by(value, is_graph, _depth - 1)
    return list({id(graph): graph for graph in found}.values())


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _closure(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # Not assigned yet.
            continue
    return values


def _tree_of(code: CodeType) -> _Function | None:
    text = "".join(linecache.getlines(code.co_filename))
    candidates = _functions(text).get((code.co_name, code.co_firstlineno), [])
    if len(candidates) > 1:  # Lambdas on one line: take the one whose body holds the code.
        places = {(line, column) for line, _, column, _ in code.co_positions()}
        for tree in candidates:
            body = (e for e in ast.walk(tree) if isinstance(e, ast.expr) and e is not tree)
            if any((e.lineno, e.col_offset) in places for e in body):
                return tree
    return candidates[0] if candidates else None


@functools.lru_cache(maxsize=32)
def _functions(text: str) -> dict[tuple[str, int], list[_Function]]:
    found: dict[tuple[str, int], list[_Function]] = {}
    try:
        module = ast.parse(text)
    except SyntaxError:  # The file has changed since it was imported.
        return found
    for tree in ast.walk(module):
        if isinstance(tree, _Function):
            first = min(part.lineno for part in (tree, *getattr(tree, "decorator_list", ())))
            found.setdefault((getattr(tree, "name", "<lambda>"), first), []).append(tree)
    return found


class _Reader:
    """Works out which names an expression in a function can stand for, without running it."""

    def __init__(self, function: FunctionType, tree: _Function) -> None:
        self._tree = tree
        self._outside = function.__globals__ | _closure(function)
        self._locals = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
        self._nodes = list(self._own(tree))
        self._following: set[str] = set()

    def _own(self, tree: ast.AST) -> Iterator[ast.AST]:
        for child in ast.iter_child_nodes(tree):
            if not isinstance(child, _Function):
                yield child
                yield from self._own(child)

    def returns(self) -> list[ast.expr | None]:
        if isinstance(self._tree, ast.Lambda):
            return [self._tree.body]
        return [node.value for node in self._nodes if isinstance(node, ast.Return)]

    def gotos(self) -> list[ast.expr | None]:
        commands = (node for node in self._nodes if _calls(node, "Command"))
        options = ({k.arg: k.value for k in getattr(call, "keywords", ())} for call in commands)
        return [given["goto"] for given in options if "goto" in given and "graph" not in given]

    def targets(self, e: ast.expr | None) -> list[str]:
        match e:
            case ast.IfExp():
                return self._all([e.body, e.orelse])
            case ast.BoolOp(values=parts) | ast.List(elts=parts) | ast.Tuple(elts=parts):
                return self._all(parts)
            case ast.BinOp(op=ast.Add(), left=ast.List() | ast.ListComp()):
                return self._all([e.left, e.right])
            case ast.ListComp(elt=inner) | ast.GeneratorExp(elt=inner) | ast.Starred(value=inner):
                return self.targets(inner)
            case ast.Call() if _calls(e, "Send"):
                return self._all([*e.args[:1], *(k.value for k in e.keywords if k.arg == "node")])
            case ast.Call(func=ast.Attribute(attr="get", value=table), args=[_, default]):
                return self._entries(table) + self.targets(default)
            case ast.Subscript(value=table):
                return self._entries(table)
            case ast.Name(id=name) if name in self._locals:
                return self._local(name)
        return _names(self._constant(e))

    def _all(self, parts: list[ast.expr]) -> list[str]:
        return [target for part in parts for target in self.targets(part)]

    def _entries(self, table: ast.expr) -> list[str]:
        if isinstance(table, ast.Dict):
            return self._all(table.values)
        value = self._constant(table)
        return _names(list(value.values()) if isinstance(value, dict | frozendict) else None)

    def _constant(self, e: ast.expr | None) -> Any:
        match e:
            case ast.Constant(value=value):
                return value
            case ast.Name(id=name) if name not in self._locals:
                return _resolved(self._outside.get(name))
            case ast.Attribute(value=owner, attr=name):
                holder = self._constant(owner)
                return getattr(holder, "__dict__", {}).get("_value_" if name == "value" else name)
        return None

    def _local(self, name: str) -> list[str]:
        """All that is assigned or appended to a variable; unknown if it is bound any other way."""
        if name in self._following:
            return []
        values: list[ast.expr] = []
        unexplained = sum(argument.arg == name for argument in self._tree.args.args)
        for node in self._nodes:
            match node:
                case ast.Name(id=found, ctx=ast.Store()) if found == name:
                    unexplained += 1
                case (
                    ast.Assign(targets=[ast.Name(id=found)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=found), value=ast.expr() as value)
                    | ast.AugAssign(target=ast.Name(id=found), value=value)
                ) if found == name:
                    unexplained -= 1
                    values.append(value)
                case ast.Call(
                    func=ast.Attribute(value=ast.Name(id=found), attr="append" | "extend"),
                    args=[value],
                ) if found == name:
                    values.append(value)
        self._following.add(name)
        targets = self._all(values) + [UNKNOWN] * bool(unexplained)
        self._following.remove(name)
        return targets


def _calls(node: ast.AST, name: str) -> bool:
    function = getattr(node, "func", None)
    return name in (getattr(function, "id", None), getattr(function, "attr", None))


def _names(value: Any) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [str.__str__(item) if isinstance(item, str) else UNKNOWN for item in values]
