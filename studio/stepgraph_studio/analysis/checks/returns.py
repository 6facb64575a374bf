"""What a function's source says that it returns: updates, labels and Commands."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass(slots=True)
class Returns:
    writes: set[str] = field(default_factory=set)
    always: set[str] = field(default_factory=set)
    """The keys that every return writes."""
    emptied: set[str] = field(default_factory=set)
    """The keys that some return sets to nothing, such as `[]`."""
    writes_more: bool = True
    """Whether some return cannot be read."""
    whole_state: bool = False
    """Whether it returns the state that it was given."""
    single: bool = False
    """Whether each route that it returns is one name, never a list or a Send."""
    together: list[tuple[str, ...]] = field(default_factory=list)
    """The lists of names that it routes to at once."""

    @staticmethod
    def of(
        function: Function,
        state: str,
        uses: Mapping[str, list[ast.Name]],
        parents: Mapping[ast.AST, ast.AST],
    ) -> Returns:
        if getattr(function, "decorator_list", None):  # A decorator may return anything.
            return Returns()
        reader = _Reader(state, uses, parents)
        if isinstance(function, ast.Lambda):
            results: list[ast.expr | None] = [function.body]
        else:
            own = list(_own(function))
            if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own):
                return Returns()
            results = [node.value for node in own if isinstance(node, ast.Return)]
            results += [] if _always_leaves(function.body) else [None]
        certain = [reader.update(result) for result in results]
        reader.found.always = set.intersection(*certain) if certain else set()
        return reader.found


class _Reader:
    def __init__(
        self, state: str, uses: Mapping[str, list[ast.Name]], parents: Mapping[ast.AST, ast.AST]
    ) -> None:
        self.found = Returns(writes_more=False, single=True)
        self._state, self._uses, self._parents = state, uses, parents
        self._following: set[str] = set()

    def update(self, e: ast.expr | None) -> set[str]:
        """Notes what an expression may write or route to, and gives the keys it surely writes."""
        match e:
            case None | ast.Constant() | ast.Compare() | ast.Name(id="END"):
                return set()
            case ast.IfExp():
                return self.update(e.body) & self.update(e.orelse)
            case ast.Dict():
                return self._entries(list(zip(e.keys, e.values, strict=True)))
            case ast.Call(args=[]) if called(e) == "dict":
                pairs = [(ast.Constant(k.arg) if k.arg else None, k.value) for k in e.keywords]
                return self._entries(list(pairs))
            case ast.Call(args=[]) if called(e) == "Command":
                return self._command({k.arg: k.value for k in e.keywords})
            case ast.BinOp(op=ast.BitOr()):
                return self.update(e.left) | self.update(e.right)
            case ast.Name(id=name) if name == self._state:
                self.found.whole_state = True
                return set()
            case ast.Name(id=name) if name not in self._following:
                return self._variable(name)
        self._route(e)
        self.found.writes_more = True
        return set()

    def _route(self, e: ast.expr | None) -> None:
        match e:
            case None | ast.Constant() | ast.Name(id="END"):
                pass
            case ast.IfExp():
                self._route(e.body)
                self._route(e.orelse)
            case _:
                self.found.single = False
                if isinstance(e, ast.List | ast.Tuple):
                    self.found.together.append(tuple(filter(None, map(text_of, e.elts))))

    def _command(self, given: dict[str | None, ast.expr]) -> set[str]:
        if None in given:
            self.found.writes_more, self.found.single = True, False
        if "graph" in given:  # Its keys and its targets are the parent's.
            return set()
        self._route(given.get("goto"))
        return self.update(given.get("update"))

    def _entries(self, entries: list[tuple[ast.expr | None, ast.expr]]) -> set[str]:
        certain: set[str] = set()
        for name, value in entries:
            if name is None:
                certain |= self.update(value)
            elif (key := text_of(name)) is None:
                self.found.writes_more = True
            else:
                certain.add(key)
                self.found.writes.add(key)
                if isinstance(value, ast.Constant) or getattr(value, "elts", None) == []:
                    self.found.emptied.add(key)
        return certain

    def _variable(self, name: str) -> set[str]:
        """An update built up in a variable is read only if nothing else is done with it."""
        values: list[ast.expr] = []
        entries: list[tuple[ast.expr | None, ast.expr]] = []
        plain = True
        for use in self._uses[name]:
            outer = self._parents[use]
            match outer, self._parents.get(outer):
                case ((ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value)), _) if (
                    isinstance(use.ctx, ast.Store)
                ):
                    values.append(value)
                case ast.Subscript(ctx=ast.Store(), slice=key), ast.Assign(value=value):
                    entries.append((key, value))
                case ast.Attribute(attr="update"), ast.Call(args=[value], keywords=[]):
                    entries.append((None, value))
                case ((ast.Return() | ast.keyword(arg="update") | ast.Dict()), _):
                    pass
                case _:
                    plain = False
        if not (plain and values):
            self.found.writes_more, self.found.single = True, False
            return set()
        self._following.add(name)
        certain = set.intersection(*map(self.update, values))
        self._entries(entries)
        self._following.remove(name)
        return certain


def called(node: ast.AST) -> str:
    """The last name of what a call calls."""
    function = getattr(node, "func", None)
    function = function.value if isinstance(function, ast.Subscript) else function
    return str(getattr(function, "id", None) or getattr(function, "attr", ""))


def text_of(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _own(tree: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(tree):
        if not isinstance(child, Function):
            yield child
            yield from _own(child)


def _always_leaves(body: list[ast.stmt]) -> bool:
    match body[-1] if body else None:
        case ast.Return() | ast.Raise():
            return True
        case ast.If(body=first, orelse=second):
            return _always_leaves(first) and _always_leaves(second)
        case ast.With(body=inner) | ast.AsyncWith(body=inner):
            return _always_leaves(inner)
        case ast.Try(body=inner, orelse=after, handlers=handlers):
            return _always_leaves(after or inner) and all(_always_leaves(h.body) for h in handlers)
    return False
