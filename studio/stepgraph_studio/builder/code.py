"""A file's text with its syntax tree, and changes to it that leave all other characters alone."""

import ast
import difflib
import functools
import io
import itertools
import re
import tokenize
import warnings
from collections.abc import Iterable
from typing import NamedTuple

from stepgraph.errors import UsageError

Function = ast.FunctionDef | ast.AsyncFunctionDef
type Placed = ast.expr | ast.stmt | ast.keyword | ast.alias
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n|\r|\n")
_REST = re.compile(r"[ \t]*(#.*)?\s*")
_REMARK = re.compile(r"\s*#(?!!|.*coding[:=])")  # Those two comments must stay first.


class ParseError(UsageError):
    def __init__(self, error: SyntaxError | ValueError) -> None:
        self.line: int = getattr(error, "lineno", None) or 1
        super().__init__(f"Line {self.line} does not parse: {getattr(error, 'msg', error)}.")


class Splice(NamedTuple):
    start: int
    end: int
    text: str = ""
    """Its lines end in a line feed, whatever the file's do."""


def with_line_feeds(text: str) -> str:
    return _LINE_END.sub("\n", text)


def expression(text: str) -> ast.expr:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text, mode="eval").body


def has_comment(source: str) -> bool:
    """`source` is an expression, or a whole statement."""
    tokens = tokenize.generate_tokens(io.StringIO(f"({source}\n)").readline)
    return "#" in source and any(token.type == tokenize.COMMENT for token in tokens)


class Code:
    def __init__(self, text: str) -> None:
        self.text = text
        self.lines: list[str] = _LINE.findall(text)
        self._starts = [0, *itertools.accumulate(map(len, self.lines))]
        self.newline = found[0] if (found := _LINE_END.search(text)) else "\n"

    @functools.cached_property
    def tree(self) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.text)
        except (SyntaxError, ValueError) as error:
            raise ParseError(error) from None

    def check(self) -> None:
        """Finds what the parser leaves to the compiler too, such as a stray `return`."""
        try:
            with warnings.catch_warnings(action="ignore"):
                compile(self.tree, "graph", "exec", dont_inherit=True)
        except SyntaxError as error:
            raise ParseError(error) from None

    @functools.cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    @functools.cached_property
    def used(self) -> set[str]:
        return {node.id for node in self.nodes if isinstance(node, ast.Name)}

    @functools.cached_property
    def bound(self) -> set[str]:
        """Every name that is given a value, in any scope."""
        return set(filter(None, map(_binding, self.nodes)))

    @functools.cached_property
    def module_names(self) -> set[str]:
        return _names_in(self.tree)

    @functools.cached_property
    def quoted(self) -> set[str]:
        """The names in `__all__` and in annotations that are strings."""
        holders = [getattr(n, "annotation", getattr(n, "returns", None)) for n in self.nodes]
        holders += (s for s in self.tree.body if self.lines[s.lineno - 1].startswith("__all__"))
        hints = (h for h in holders if h and last_name(h) not in ("Literal", "Command"))
        values = (getattr(part, "value", None) for hint in hints for part in ast.walk(hint))
        return {word for v in values if isinstance(v, str) for word in re.findall(r"\w+", v)}

    def loads(self, name: str, within: ast.AST | None = None) -> list[ast.Name]:
        """Where a name is read. Functions that have a variable of that name are left out."""
        if within is not None:
            return _loads(within, name)
        naming = (statement for statement in self.tree.body if name in self.block(statement))
        return [found for statement in naming for found in _loads(statement, name)]

    @functools.cached_property
    def indent_unit(self) -> str:
        blocks = (s for s in self.tree.body if isinstance(s, ast.FunctionDef | ast.ClassDef))
        return next(filter(None, (self.indent(block.body[0].lineno) for block in blocks)), "    ")

    def line_start(self, line: int) -> int:
        return self._starts[line - 1]

    def indent(self, line: int) -> str:
        text = self.lines[line - 1]
        return text[: len(text) - len(text.lstrip(" \t"))]

    def span(self, node: Placed) -> tuple[int, int]:
        end = self._offset(last_line(node), node.end_col_offset or 0)
        return self._offset(node.lineno, node.col_offset), end

    def source(self, node: Placed) -> str:
        start, end = self.span(node)
        return with_line_feeds(self.text[start:end])

    def line_span(self, statement: ast.stmt) -> tuple[int, int]:
        """A statement's whole lines, decorators included."""
        return self.line_start(first_line(statement)), self.line_start(last_line(statement) + 1)

    def block(self, statement: ast.stmt) -> str:
        start, end = self.line_span(statement)
        return with_line_feeds(self.text[start:end])

    def fills_lines(self, start: int, first: int, node: Placed) -> bool:
        """Whether only a comment shares the lines from `start`, on `first`, to a node's end."""
        after = self.text[self.span(node)[1] : self.line_start(last_line(node) + 1)]
        return not self.text[self.line_start(first) : start].strip() and bool(
            _REST.fullmatch(after)
        )

    def stands_alone(self, statement: ast.stmt) -> bool:
        return self.fills_lines(self.span(statement)[0], statement.lineno, statement)

    def top_of(self, statement: ast.stmt) -> int:
        """Where a statement starts, with the comments right above it."""
        line = first_line(statement)
        while line > 1 and _REMARK.match(self.lines[line - 2]):
            line -= 1
        return self.line_start(line)

    def replacing(self, node: Placed, text: str) -> Splice:
        return Splice(*self.span(node), text)

    def below(self, statement: ast.stmt, text: str) -> Splice:
        """Puts whole lines after a statement, which may be the last and lack its line end."""
        at = self.line_span(statement)[1]
        return Splice(at, at, text if self.text[at - 1] in "\r\n" else f"\n{text}")

    def removing(self, statement: ast.stmt) -> Splice:
        """Takes a statement out, with the smaller of the gaps around it."""
        first, last = first_line(statement), last_line(statement)
        above = len(list(itertools.takewhile(str.isspace, reversed(self.lines[: first - 1]))))
        under = len(list(itertools.takewhile(str.isspace, self.lines[last:])))
        return Splice(self.line_start(first), self.line_start(last + 1 + min(above, under)))

    def spliced(self, splices: Iterable[Splice]) -> Code:
        text = self.text
        for start, end, new in sorted(set(splices), reverse=True):
            text = text[:start] + new.replace("\n", self.newline) + text[end:]
        return Code(text)

    def retyped(self, start: int, end: int, typed: str) -> Code:
        """A browser's text has line feeds only, so lines that it left alone keep their own ends."""
        old, new = _LINE.findall(self.text[start:end]), _LINE.findall(with_line_feeds(typed))
        lines = [line.replace("\n", self.newline) for line in new]
        matcher = difflib.SequenceMatcher(None, list(map(with_line_feeds, old)), new)
        for was, now, size in matcher.get_matching_blocks():
            lines[now : now + size] = old[was : was + size]
        return Code(self.text[:start] + "".join(lines) + self.text[end:])

    def _offset(self, line: int, column: int) -> int:
        # The tree counts columns in UTF-8 bytes.
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode())


def first_line(statement: ast.stmt) -> int:
    return min(part.lineno for part in (statement, *getattr(statement, "decorator_list", ())))


def last_line(node: Placed) -> int:
    return node.end_lineno or node.lineno


def last_name(node: ast.AST | None) -> str:
    """`c` of `c`, `a.b.c` and `c[T]`."""
    node = node.value if isinstance(node, ast.Subscript) else node
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


def is_call(node: ast.AST | None, *names: str) -> bool:
    return isinstance(node, ast.Call) and last_name(node.func) in names


def keyword_of(call: ast.Call, *names: str) -> ast.keyword | None:
    return next((given for given in call.keywords if given.arg in names), None)


def argument(call: ast.Call, position: int, *names: str) -> ast.expr | None:
    if 0 <= position < len(call.args):
        return call.args[position]
    return given.value if (given := keyword_of(call, *names)) else None


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _binding(node: ast.AST) -> str:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return name
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.alias():
            return (node.asname or node.name).partition(".")[0]
    return ""


def _names_in(scope: ast.AST) -> set[str]:
    """Those that a module or a function gives a value itself."""
    names = set()
    for child in ast.iter_child_nodes(scope):
        names.add(_binding(child))
        if not isinstance(child, Function | ast.ClassDef | ast.Lambda | ast.comprehension):
            names |= _names_in(child)
    return names - {""}


def _loads(node: ast.AST, name: str) -> list[ast.Name]:
    if isinstance(node, ast.Name):
        return [node] if node.id == name and isinstance(node.ctx, ast.Load) else []
    found = [load for child in ast.iter_child_nodes(node) for load in _loads(child, name)]
    if found and isinstance(node, Function | ast.Lambda) and name in _names_in(node):
        return []
    looping = (part for loop in getattr(node, "generators", ()) for part in ast.walk(loop.target))
    return [] if name in map(_binding, looping) else found
