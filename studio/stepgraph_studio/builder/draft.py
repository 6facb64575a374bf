"""A file while one of its graphs is being edited, and the steps that edits are made of.

Every step reads the graph again, so a part found before a step must be looked up anew after it.
"""

import ast
import re
from collections.abc import Iterable, Sequence

from stepgraph.errors import UsageError, suggest
from stepgraph.record.models import END, START
from stepgraph_studio.builder import imports, reading, spelling
from stepgraph_studio.builder.code import (
    Code,
    Function,
    Splice,
    has_comment,
    keyword_of,
    last_line,
    last_name,
)
from stepgraph_studio.builder.wiring import NODE_METHODS, Call, Node, Router, Wiring
lazy from stepgraph_studio.builder import brackets

_DOT = re.compile(r"\.\s*\w+\Z")


class Draft:
    def __init__(self, code: Code, key: str) -> None:
        self.code = self._original = code
        self.notes: list[str] = []
        """What the user should know of the edit."""
        self._key = key

    @property
    def wiring(self) -> Wiring:
        for wiring in reading.read(self.code):
            if wiring.key == self._key:
                return wiring
        raise UsageError("The file does not wire this graph itself. Edit it as code.")

    def finish(self) -> Code:
        code = imports.tidy(self._original, self.code, reading.runtime_of(self._original))
        code.check()
        return code

    # Finding

    def node(self, name: str) -> Node:
        if name not in self.wiring.nodes:
            if self.wiring.opaque:
                raise code_only(f"Node {name!r}", self.wiring.opaque[0])
            raise UsageError(f"There is no node {name!r}. {suggest(name, self.wiring.nodes)}")
        return self.wiring.nodes[name]

    def router(self, source: str, index: int = 0) -> Router:
        if index >= len(routers := self.wiring.routers_of(source)):
            raise UsageError(f"{source!r} has no router that can be edited here.")
        return routers[index]

    def check_ends(self, source: str, target: str) -> None:
        if source == END or target == START:
            raise UsageError("An edge cannot leave the end or lead to the start.")
        for name in {source, target} - {START, END}:
            if not self.wiring.opaque:  # Otherwise it may be a node that only the code makes.
                self.node(name)

    def references(self, function: Function) -> Sequence[ast.Name | ast.Attribute]:
        """Where the file names a function. Any attribute of a method's name may be that method."""
        code, name = self.code, function.name
        if function in code.tree.body:
            return code.loads(name)
        owner = next(n for n in code.nodes if function in ast.iter_child_nodes(n))
        if isinstance(owner, ast.ClassDef):
            return [n for n in code.nodes if isinstance(n, ast.Attribute) and n.attr == name]
        return [n for part in ast.iter_child_nodes(owner) for n in code.loads(name, part)]

    def is_offered(self, function: Function) -> bool:
        """Whether code outside the file is meant to find it, by `__all__` or a decorator."""
        return bool(function.decorator_list) or (
            "__all__" in self.code.module_names and function.name in self.code.quoted
        )

    def free_name(self, text: str) -> str:
        # A local variable may share the name, unless the wiring sits beside it.
        code, top = self.code, self.wiring.top
        taken = {*self.wiring.scope, *code.module_names, *(code.used - code.bound), *imports.KNOWN}
        if top is not self.wiring.made.statement:
            taken |= Code(code.block(top)).bound
        return spelling.identifier(text, taken)

    def literal(self, value: object) -> str:
        """In the quotes that the wiring uses."""
        marks = (self.code.source(mention)[0] for mention in self.wiring.mentions)
        return spelling.literal(value, next((mark for mark in marks if mark in "'\""), '"'))

    # Changing

    def apply(self, splices: Iterable[Splice]) -> None:
        self.code = self.code.spliced(splices)

    def replace(self, node: ast.expr, text: str) -> None:
        self.apply([self.code.replacing(node, text)])

    def add_item(self, holder: ast.expr, item: str, position: int | None = None) -> None:
        self.replace(holder, brackets.with_item(self.code.source(holder), item, position))

    def remove_item(self, holder: ast.expr, position: int) -> None:
        self.replace(holder, brackets.without_item(self.code.source(holder), position))

    def set_keyword(self, call: ast.Call, name: str, value: str | None) -> None:
        given = keyword_of(call, name)
        if given and value is None:
            self.remove_item(call, len(call.args) + call.keywords.index(given))
        elif given and value is not None:
            self.replace(given.value, value)
        elif value is not None:
            self.add_item(call, f"{name}={value}")

    def add_call(self, method: str, *arguments: str, after: Call | None = None) -> None:
        """Nodes go after the last node, and edges after everything."""
        wiring, code = self.wiring, self.code
        is_node = method in NODE_METHODS
        calls = [call for call in wiring.calls if not is_node or call.method in NODE_METHODS]
        anchor = after or (calls[-1] if calls else wiring.made)
        text, statement = f"{method}({', '.join(arguments)})", anchor.statement
        if not (after or is_node):  # LangGraph wants a join's nodes to be added before it.
            stop = wiring.compiles[0].lineno if wiring.compiles else len(code.lines) + 1
            later = [
                s for s in wiring.opaque if statement.lineno < s.lineno and last_line(s) < stop
            ]
            statement = later[-1] if later else statement
        if not code.stands_alone(statement):
            raise code_only("This graph's wiring", statement)
        if (anchor.alone and wiring.variable) or statement is not anchor.statement:
            indent = code.indent(statement.lineno)
            text = spelling.flow(f"{wiring.variable}.{text}", indent, code.indent_unit)
            self.apply([code.below(statement, f"{indent}{text}\n")])
        else:
            self._chain_on(anchor, text)

    def remove_call(self, call: Call) -> None:
        code = self.code
        if call.alone:
            self.apply([code.removing(call.statement)])
            return
        dot, line = self._dot(call)
        if code.fills_lines(dot, line, call.node):
            self.apply([Splice(code.line_start(line), code.line_start(last_line(call.node) + 1))])
        else:
            self.apply([Splice(dot, code.span(call.node)[1])])

    def add_definition(self, text: str) -> None:
        """Puts code after the graph's last function above the wiring, or else right above that."""
        code, wiring = self.code, self.wiring
        text = re.sub(r"(?m)^(    )+", lambda m: code.indent_unit * (len(m[0]) // 4), text)
        above = code.tree.body[: code.tree.body.index(wiring.top)]
        needs = {*wiring.functions(), wiring.scope.get(last_name(wiring.schema))}
        if last := next((s for s in reversed(above) if s in needs), None):
            self.apply([code.below(last, f"\n\n{text}")])
        else:
            at = code.top_of(wiring.top)
            gap = len(re.findall(r"\n", re.split(r"\S", code.text[:at])[-1]))
            self.apply([Splice(at, at, "\n" * max(0, 3 - gap) + f"{text}\n\n")])

    def remove_unused(self, name: str) -> None:
        """Takes out a function that nothing names any more."""
        function = self.wiring.scope.get(name)
        if isinstance(function, Function) and not (
            self.references(function) or self.is_offered(function)
        ):
            self.apply([self.code.removing(function)])

    def reflow(self) -> None:
        """Breaks the wiring's lines that an edit has made too long, unless they hold comments."""
        code, old, splices = self.code, set(self._original.lines), []
        limit = max(spelling.WIDTH, *(len(line.rstrip()) for line in old if len(line) < 122))
        nodes = [call.node for call in self.wiring.calls if call.alone] + self.wiring.compiles[:1]
        for node in nodes:
            lines, text = code.lines[node.lineno - 1 : last_line(node)], code.source(node)
            is_long = any(n not in old and spelling.width(n.rstrip()) > limit for n in lines)
            if is_long and not has_comment(text) and "\n" not in code.source(node.func):
                indent = code.indent(node.lineno)
                used = code.span(node)[0] - code.line_start(node.lineno) - len(indent)
                text = spelling.flow(text, indent, code.indent_unit, used)
                splices.append(code.replacing(node, text))
        if splices:
            self.apply(splices)

    def _dot(self, call: Call) -> tuple[int, int]:
        """Where a chained call's own text starts, and on which line."""
        start, end = self.code.span(call.node.func)
        found = _DOT.search(self.code.text, start, end)
        assert found is not None
        return found.start(), last_line(call.node.func) - found[0].count("\n")

    def _chain_on(self, anchor: Call, text: str) -> None:
        code, at = self.code, self.code.span(anchor.node)[1]
        line = last_line(anchor.node.func)
        is_broken = anchor is not self.wiring.made and code.lines[line - 1].lstrip()[:1] == "."
        following = code.lines[last_line(anchor.node) : last_line(anchor.statement)]
        goes_on = bool(following) and following[0].lstrip()[:1] == "."
        if not (is_broken or goes_on):
            self.apply([Splice(at, at, f".{text}")])
            return
        indent = code.indent(line if is_broken else last_line(anchor.node) + 1)
        text = f"{indent}.{spelling.flow(text, indent, code.indent_unit, 1)}"
        rest = code.text[at : code.line_start(last_line(anchor.node) + 1)].strip()
        if following and rest[:1] in ("", "#"):
            at = code.line_start(last_line(anchor.node) + 1)
            self.apply([Splice(at, at, f"{text}\n")])
        else:
            is_continued = "\\\n" in code.source(anchor.statement)
            self.apply([Splice(at, at, (" \\\n" if is_continued else "\n") + text)])


def code_only(what: str, statement: ast.stmt | ast.expr) -> UsageError:
    return UsageError(
        f"{what} depends on code that cannot be changed safely from here. "
        f"Edit it as code, at line {statement.lineno}."
    )
