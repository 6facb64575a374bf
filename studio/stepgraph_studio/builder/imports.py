"""Keeping imports right: what an edit starts to use is imported, and what it stops using is not."""

import ast
import sys

from stepgraph_studio.builder.code import Code, Function, Splice, is_docstring, last_line
from stepgraph_studio.builder.spelling import WIDTH

MODULES = ("asyncio", "json", "math", "operator", "re")
_COMMON = {
    "dataclasses": "dataclass field",
    "typing": "Annotated Any Literal NotRequired Optional TypedDict",
    "pydantic": "BaseModel Field",
    "langchain_core.messages": "AIMessage AnyMessage HumanMessage SystemMessage",
    "langchain_core.tools": "tool",
    "stepgraph.prebuilt.scripted": "call chat_model",
}
_LANGGRAPH = {
    "langgraph.graph": "END START MessagesState StateGraph add_messages",
    "langgraph.types": "Command RetryPolicy Send interrupt",
    "langgraph.prebuilt": "ToolNode tools_condition",
    "langgraph.checkpoint.memory": "InMemorySaver",
}
_HOMES = {name: home for home, names in (_COMMON | _LANGGRAPH).items() for name in names.split()}
KNOWN = frozenset({*_HOMES, *MODULES})


def tidy(before: Code, after: Code, runtime: str) -> Code:
    wanted = (after.used & KNOWN) - after.module_names
    # A name that was read before without an import of its own comes from an `import *`.
    missing = {name for name in wanted if after.loads(name) and not before.loads(name)}
    unused = before.used - after.used
    unused -= after.quoted if unused & after.module_names else set()
    for name in sorted(missing):
        home = _HOMES.get(name, "")
        home = "stepgraph" if home in _LANGGRAPH and runtime == "stepgraph" else home
        after = add(after, home, name)
    splices = []
    for statement in _imports(after):
        kept = [alias for alias in statement.names if (alias.asname or alias.name) not in unused]
        if not kept:
            splices.append(after.removing(statement))
        elif kept != statement.names:
            splices += _without(after, statement, kept)
    for splice in sorted(splices, reverse=True):
        after = after.spliced([splice])
    return after


def add(code: Code, module: str, name: str, *, local: bool = False) -> Code:
    """`from module import name`, or with no module `import name`, where isort would put it."""
    imports = _imports(code)
    for statement in imports:
        is_open = statement.names[0].name != "*" and "#" not in code.source(statement)
        if isinstance(statement, ast.ImportFrom) and _module(statement) == module and is_open:
            names = [*map(code.source, statement.names), name]
            place = next((i for i, n in enumerate(names) if _order(n) > _order(name)), -1)
            names.insert(place if place >= 0 else len(names), names.pop())
            return code.spliced([_rewritten(code, statement, names)])
    line = f"from {module} import {name}\n" if module else f"import {name}\n"
    rank = (3 if local else _section(module or name), bool(module), (module or name).lower())
    earlier = [statement for statement in imports if _rank(statement, local) <= rank]
    later = [statement for statement in imports if _rank(statement, local) > rank]
    if later and _rank(later[0], local)[0] == rank[0]:
        at = code.line_start(later[0].lineno)
    elif earlier:
        gap = "" if _rank(earlier[-1], local)[0] == rank[0] else "\n"
        return code.spliced([code.below(earlier[-1], gap + line)])
    else:
        first = later[0] if later else next(s for s in code.tree.body if not is_docstring(s))
        at, line = code.line_start(first.lineno) if later else code.top_of(first), f"{line}\n"
    return code.spliced([Splice(at, at, line)])


def _imports(code: Code) -> list[ast.Import | ast.ImportFrom]:
    """Those that stand above all code that could use them."""
    found = []
    for statement in code.tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom) and code.stands_alone(statement):
            found.append(statement)
        elif isinstance(statement, ast.ClassDef | Function) or "StateGraph(" in code.block(
            statement
        ):
            break
    return found


def _module(statement: ast.Import | ast.ImportFrom) -> str:
    if isinstance(statement, ast.Import):
        return statement.names[0].name
    return "." * statement.level + (statement.module or "")


def _section(module: str) -> int:
    if module == "__future__":
        return 0
    return 1 if module.partition(".")[0] in sys.stdlib_module_names else 2


def _rank(statement: ast.Import | ast.ImportFrom, local: bool) -> tuple[int, bool, str]:
    module = _module(statement)
    is_library = module.startswith(("stepgraph", "lang", "pydantic", "typing_extensions"))
    is_local = module.startswith(".") or (local and _section(module) == 2 and not is_library)
    section = 3 if is_local else _section(module)
    return section, isinstance(statement, ast.ImportFrom), module.lower()


def _order(name: str) -> tuple[int, str]:
    return (0 if name.isupper() else 1 if name[0].isupper() else 2), name.lower()


def _without(
    code: Code, statement: ast.Import | ast.ImportFrom, kept: list[ast.alias]
) -> list[Splice]:
    if "#" not in code.source(statement):
        return [_rewritten(code, statement, list(map(code.source, kept)))]
    lines = {alias.lineno for alias in statement.names} - {alias.lineno for alias in kept}
    lines -= {statement.lineno, last_line(statement)}
    return [Splice(code.line_start(line), code.line_start(line + 1)) for line in lines]


def _rewritten(code: Code, statement: ast.Import | ast.ImportFrom, names: list[str]) -> Splice:
    lead = "import " if isinstance(statement, ast.Import) else f"from {_module(statement)} import "
    lead = f"lazy {lead}" if statement.is_lazy else lead
    text, old = lead + ", ".join(names), code.source(statement)
    if isinstance(statement, ast.ImportFrom) and ("\n" in old or len(text) > max(WIDTH, len(old))):
        text = lead + "(\n" + "".join(f"{code.indent_unit}{name},\n" for name in names) + ")"
    return code.replacing(statement, text)
