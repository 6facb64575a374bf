"""What the source of one node or router does with the state, read without running it."""

import ast
import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from stepgraph.record.shape import Source
from stepgraph_studio.analysis.checks.returns import Function, Returns, called, text_of

_LIBRARY = re.compile(r"-packages[\\/](lang(chain|graph)\w*|deepagents)[\\/]|stepgraph.prebuilt")
_MUTATORS = frozenset(
    {"append", "appendleft", "extend", "insert", "pop", "popitem", "popleft", "remove", "clear"}
    | {"sort", "reverse", "update", "add", "discard", "setdefault"}
)
_INJECTED = frozenset({"config", "runtime", "store", "writer"})
_LOOPS = (ast.For, ast.AsyncFor, ast.While, ast.ListComp, ast.GeneratorExp)


@dataclass(slots=True)
class Usage:
    """The default stands for a function that cannot be read, which may do anything."""

    legible: bool = False
    reads: set[str] = field(default_factory=set)
    reads_more: bool = True
    """Whether the whole state goes somewhere that cannot be followed."""
    required: set[str] = field(default_factory=set)
    """The keys read as `state["key"]`, which fails without them."""
    optional: set[str] = field(default_factory=set)
    """The keys read as `state.get("key")`."""
    tested: set[str] = field(default_factory=set)
    """The keys whose values reach a condition."""
    mutated: set[str] = field(default_factory=set)
    """The keys whose values it changes from within."""
    assigned: set[str] = field(default_factory=set)
    """The keys that it sets on the state itself."""
    returns: Returns = field(default_factory=Returns)
    sends: dict[str, bool] = field(default_factory=dict)
    """The nodes that it Sends to, and whether many times. `""` is a computed name."""
    texts: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    """With `texts`, the identifiers and the string constants that it mentions."""


def usage_of(source: Source | None) -> Usage:
    """Shared between callers, so not to be changed."""
    return _read("" if source is None or _LIBRARY.search(source.file) else source.text)


@functools.lru_cache(maxsize=2048)
def _read(text: str) -> Usage:
    try:
        function = _parse(text)
        return _Reader(function).usage if function else Usage()
    except RecursionError:
        return Usage()


def _parse(text: str) -> Function | None:
    if re.match(r"@|(async )?def ", text):
        with contextlib.suppress(SyntaxError, ValueError):
            function = ast.parse(text).body[0]
            if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
                return function
        return None
    # A lambda comes with the rest of its lines: it ends at one of the commas or brackets.
    starts = [found.start() for found in re.finditer(r"\blambda\b", text)]
    rest = text[starts[0] :].rstrip() if len(starts) == 1 else ""
    for end in reversed([found.start() for found in re.finditer(r"[,)\]}]|$", rest)]):
        with contextlib.suppress(SyntaxError, ValueError):
            if isinstance(found := ast.parse(f"({rest[:end]}\n)", mode="eval").body, ast.Lambda):
                return found
    return None


class _Reader:
    def __init__(self, function: Function) -> None:
        names = [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]
        own = [name for name in names if name not in ("self", "cls")]
        # With more parameters it may be a partial, whose first arguments are its own.
        rest = own[1 : len(own) - len(function.args.defaults)]
        first = own[0] if own and _INJECTED.issuperset(rest) else ""
        self._state = "state" if "state" in own else first
        self._parents: dict[ast.AST, ast.AST] = {}
        nodes: list[ast.AST] = [function]
        for node in nodes:
            for child in ast.iter_child_nodes(node):
                self._parents[child] = node
                nodes.append(child)
        self._uses: dict[str, list[ast.Name]] = defaultdict(list)
        for node in nodes:
            if isinstance(node, ast.Name):
                self._uses[node.id].append(node)
        usage = self.usage = Usage(legible=True, reads_more=not self._state)
        usage.names = {*self._uses, *(n.attr for n in nodes if isinstance(n, ast.Attribute))}
        usage.texts = {text for node in nodes if (text := text_of(node)) is not None}
        for name in self._uses.get(self._state, ()):
            self._state_use(name)
        for node in nodes:
            if isinstance(node, ast.Call) and called(node) == "Send":
                self._send(node)
        usage.returns = Returns.of(function, self._state, self._uses, self._parents)
        if self._stores(self._state) or any(
            isinstance(node, ast.arg) and node.arg == self._state and node not in function.args.args
            for node in nodes
        ):  # The name may no longer mean the state.
            usage.required, usage.optional = set(), set()
            usage.mutated, usage.assigned, usage.reads_more = set(), set(), True

    def _stores(self, name: str) -> int:
        return sum(
            isinstance(use.ctx, ast.Store) and not isinstance(self._parents[use], ast.AugAssign)
            for use in self._uses.get(name, ())
        )

    def _state_use(self, name: ast.Name) -> None:
        usage, use = self.usage, self._parents[name]
        outer = self._parents.get(use)
        match use, outer:
            case ast.Subscript(slice=ast.Constant(value=str(key))), _:
                group = usage.required
            case ast.Attribute(attr="get"), ast.Call(args=[ast.Constant(value=str(key)), *_]):
                group, use = usage.optional, self._parents[use]
            case ast.Attribute(attr=key), _ if getattr(outer, "func", None) is not use:
                group = set()
            case ast.Compare(left=ast.Constant(value=str(key)), ops=[ast.In() | ast.NotIn()]), _:
                group = set()
            case _:
                usage.reads_more |= not isinstance(use, ast.Return)
                return
        if isinstance(getattr(use, "ctx", None), ast.Store | ast.Del):
            usage.assigned.add(key)
            if not isinstance(outer, ast.AugAssign):
                return
        group.add(key)
        usage.reads.add(key)
        self._follow_changes(use, key, set())
        self._follow_tests(use, key, set())

    def _follow_changes(self, value: ast.AST, key: str, followed: set[str]) -> None:
        """Follows a value of the state into its parts and the variables that stand for them."""
        use = self._parents[value]
        match use:
            case ast.Attribute(attr=method) if getattr(self._parents[use], "func", None) is use:
                if method in _MUTATORS:
                    self.usage.mutated.add(key)
            case ast.Subscript(value=owner) | ast.Attribute(value=owner) if owner is value:
                if not isinstance(use.ctx, ast.Load):
                    self.usage.mutated.add(key)
                elif not isinstance(getattr(use, "slice", None), ast.Slice):
                    self._follow_changes(use, key, followed)
            case ast.AugAssign(target=target, value=ast.List() | ast.ListComp()) if target is value:
                self.usage.mutated.add(key)
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=given)
                | ast.AnnAssign(target=ast.Name(id=name), value=given)
                | ast.For(target=ast.Name(id=name), iter=given)
            ) if given is value and self._stores(name) == 1 and name not in followed:
                for other in self._uses[name]:
                    self._follow_changes(other, key, followed | {name})

    def _follow_tests(self, value: ast.AST, key: str, followed: set[str]) -> None:
        for inner, outer in self._outwards(value):
            decides = inner in (getattr(outer, "test", None), getattr(outer, "subject", None))
            if decides or isinstance(outer, ast.Compare | ast.UnaryOp) or called(outer) == "bool":
                self.usage.tested.add(key)
                return
            if isinstance(outer, ast.Assign | ast.AnnAssign | ast.AugAssign):
                targets = outer.targets if isinstance(outer, ast.Assign) else [outer.target]
                names = {n.id for t in targets for n in ast.walk(t) if isinstance(n, ast.Name)}
                for name in names - followed - {self._state}:
                    followed.add(name)
                    for other in self._uses[name]:
                        self._follow_tests(other, key, followed)
            if isinstance(outer, ast.stmt):
                return

    def _send(self, call: ast.Call) -> None:
        named = [*call.args[:1], *(k.value for k in call.keywords if k.arg == "node")]
        target = (text_of(named[0]) if named else None) or ""
        many = False
        for _, outer in self._outwards(call):
            if isinstance(outer, ast.Return):  # A loop around a return ends with it.
                break
            many |= isinstance(outer, _LOOPS)
        self.usage.sends[target] = many or self.usage.sends.get(target, False)

    def _outwards(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        while (outer := self._parents.get(node)) is not None:
            yield node, outer
            node = outer
