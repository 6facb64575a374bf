"""The state as a table of keys, and edits to it."""

import ast
import keyword
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Literal

from stepgraph.errors import UsageError
from stepgraph_studio.builder import imports, key_uses, reading, targets
from stepgraph_studio.builder.code import Function, Splice, is_call, last_name
from stepgraph_studio.builder.draft import Draft, code_only
from stepgraph_studio.builder.values import default_source, empty_value, type_source

MERGES = ("replace", "append", "sum", "merge messages")
_REDUCERS = {"append": "operator.add", "sum": "operator.add", "merge messages": "add_messages"}
_QUALIFIERS = ("Required", "NotRequired", "ReadOnly")
_NUMBERS = ("int", "float", "complex", "Decimal")
_SEQUENCES = ("list", "List", "Sequence", "str", "tuple")


@dataclass(slots=True)
class Key:
    name: str
    type: str
    default: str = ""
    merge: str = "replace"
    """One of `MERGES`, or the source of another reducer."""
    statement: ast.AnnAssign | None = None
    """`None` if it is inherited from another file."""


@dataclass(slots=True)
class Table:
    kind: Literal["dict", "dataclass", "pydantic", "unknown"] = "dict"
    """Of a class from another file, it is told by how this file's functions read the state."""
    keys: list[Key] = field(default_factory=list)
    cls: ast.ClassDef | None = None
    is_complete: bool = True

    def key(self, name: str) -> Key | None:
        return next((key for key in self.keys if key.name == name), None)

    def access(self, draft: Draft, name: str, parameter: str = "state") -> str:
        return f"{parameter}[{draft.literal(name)}]" if self.is_dict else f"{parameter}.{name}"

    @property
    def is_dict(self) -> bool:
        return self.kind in ("dict", "unknown")


def table(draft: Draft) -> Table:
    found = Table()
    _collect(draft, draft.wiring.schema, found, 0)
    if not found.is_complete and found.is_dict:
        functions = draft.wiring.functions()
        reads = [read for f in functions for read in key_uses.reads(f, parameter_of(draft, f))]
        if any(isinstance(n, ast.Attribute) and not hasattr(dict, key) for n, key in reads):
            found.kind = "pydantic"
        elif not reads and last_name(draft.wiring.schema) != "dict":
            found.kind = "unknown"
    return found


def parameter(draft: Draft) -> str:
    """How a new function declares its state. A class that it cannot see is left out."""
    code, named = draft.code, draft.wiring.schema
    names = {n.id for n in ast.walk(named) if isinstance(n, ast.Name)} if named else set()
    is_seen = names <= {*code.module_names, "dict"} and all(
        code.loads(name, draft.wiring.top) and _line_of(draft, name) < draft.wiring.top.lineno
        for name in names
    )
    return f"state: {code.source(named)}" if named and is_seen else "state"


def _line_of(draft: Draft, name: str) -> int:
    return getattr(draft.wiring.scope.get(name), "lineno", 0)


def parameter_of(draft: Draft, function: Function | None) -> str:
    """The name by which a function takes the graph's state, or `""` if it takes something else."""
    first = key_uses.first_parameter(function) if function else None
    if first is None:
        return ""
    schema = last_name(draft.wiring.schema)
    is_same = last_name(first.annotation) in ("", schema)
    # A factory may be handed its schema, which then has another name in the functions.
    is_handed = not is_same and schema not in {*draft.wiring.scope, *draft.code.module_names}
    return first.arg if is_same or is_handed else ""


def add_key(draft: Draft, name: str, type: str, default: str = "", merge: str = "replace") -> None:
    """With no default, a class that takes them gets the type's empty value, so it still runs."""
    found, code = table(draft), draft.code
    _check_name(name, found)
    if found.cls is None:
        _subclass(draft)
        found, code = table(draft), draft.code
    assert found.cls is not None
    last = [s for s in found.cls.body if isinstance(s, ast.AnnAssign | ast.Expr | ast.Pass)]
    if not last or not code.stands_alone(last[-1]):
        raise code_only("The state", found.cls)
    type = type_source(draft, type)
    if not default.strip() and not found.is_dict:
        type, default = empty_value(type)
    line = f"{name}: {_annotation(type, merge)}{_default(draft, found, type, default, merge)}\n"
    line = code.indent(last[-1].lineno) + line
    if code.source(last[-1]) in ("pass", "..."):
        draft.apply([Splice(*code.line_span(last[-1]), line)])
    else:
        draft.apply([code.below(last[-1], f"\n{line}" if isinstance(last[-1], ast.Expr) else line)])


def change_key(draft: Draft, old: str, name: str, type: str, default: str, merge: str) -> None:
    found, code = table(draft), draft.code
    key, statement = _own_key(found, old)
    type, default = _unfolded(type, key.type, statement), _unfolded(default, key.default, statement)
    splices = []
    if (type, merge) != (key.type, key.merge):
        type, (hint, plain, extras) = type_source(draft, type), _hint(statement.annotation)
        if key.merge != "replace" and not extras:
            raise UsageError(f"{key.type} holds the reducer of {old!r}. Edit it as code.")
        kept = [code.source(extra) for extra in extras[: -1 if key.merge != "replace" else None]]
        text = _annotation(type, merge, kept, is_own=merge == key.merge and merge not in MERGES)
        splices.append(code.replacing(*((plain, type) if merge == key.merge else (hint, text))))
        if default == key.default == empty_value(key.type)[1]:
            default = empty_value(type)[1]
    if default != key.default:
        after = code.span(statement.annotation)[1]
        value = _default(draft, found, type, default, merge)
        splices.append(Splice(after, code.span(statement)[1], value))
    if name != old:
        _check_name(name, found)
        _require_unshared(draft, old, statement)
        splices += [code.replacing(statement.target, name), *key_uses.renaming(draft, old, name)]
    draft.apply(splices)
    _allow_any_order(draft)
    if name != old:
        key_uses.note_leftovers(draft, old)


def remove_key(draft: Draft, name: str) -> None:
    _own_key(table(draft), name)
    if users := list(dict.fromkeys(function for function, _ in key_uses.uses(draft, name))):
        raise UsageError(f"{name!r} is still used by {', '.join(users)}. Take it out there first.")
    while entry := next(key_uses.inputs(draft, name), None):
        draft.remove_item(entry[0], entry[0].keys.index(entry[1]))
    _, statement = _own_key(table(draft), name)
    cls = next(c for c in draft.code.nodes if isinstance(c, ast.ClassDef) and statement in c.body)
    is_last, code = len(cls.body) == 1, draft.code
    draft.apply([code.replacing(statement, "pass") if is_last else code.removing(statement)])
    key_uses.note_leftovers(draft, name)


def _collect(draft: Draft, named: ast.expr | None, found: Table, depth: int) -> None:
    name = last_name(named)
    cls = draft.wiring.scope.get(name)
    if isinstance(cls, ast.ClassDef) and depth < 10:
        found.cls = found.cls or cls
        if any(last_name(getattr(d, "func", d)) == "dataclass" for d in cls.decorator_list):
            found.kind = "dataclass"
        for base in cls.bases:
            _collect(draft, base, found, depth + 1)
        for statement in cls.body:
            if (
                isinstance(statement, ast.AnnAssign)
                and last_name(statement.annotation) != "ClassVar"
            ):
                key = _key(draft, statement)
                found.keys = [*(other for other in found.keys if other.name != key.name), key]
    elif name == "MessagesState":
        found.keys.append(Key("messages", "list[AnyMessage]", merge="merge messages"))
    elif name == "BaseModel":
        found.kind = "pydantic"
    elif name != "TypedDict":
        found.is_complete = False


def _hint(annotation: ast.expr) -> tuple[ast.expr, ast.expr, list[ast.expr]]:
    """The annotation inside any `NotRequired`, its plain type, and what `Annotated` adds."""
    match annotation:
        case ast.Subscript(slice=inner) if last_name(annotation) in _QUALIFIERS:
            return _hint(inner)
        case ast.Subscript(slice=ast.Tuple(elts=parts)) if last_name(annotation) == "Annotated":
            return annotation, parts[0], parts[1:]
    return annotation, annotation, []


def _behind_alias(draft: Draft, plain: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
    """The plain type that an alias stands for, and what it adds. LangGraph skips a `type` alias."""
    named, scope = plain.value if isinstance(plain, ast.Subscript) else plain, draft.wiring.scope
    is_statement = isinstance(scope.get(last_name(named)), ast.TypeAlias)
    if is_statement and reading.runtime_of(draft.code) == "langgraph":
        return plain, []
    return _hint(targets.unaliased(named, scope) or plain)[1:]


def _key(draft: Draft, statement: ast.AnnAssign) -> Key:
    code, (_, plain, extras) = draft.code, _hint(statement.annotation)
    behind, hidden = _behind_alias(draft, plain)
    extras = hidden + extras
    key = Key(last_name(statement.target), code.source(plain), statement=statement)
    if extras and not isinstance(extras[-1], ast.Constant) and not is_call(extras[-1], "Field"):
        adding = "sum" if code.source(behind) in _NUMBERS else "append"
        known = {"add": adding, "add_messages": "merge messages"}
        key.merge = known.get(last_name(extras[-1]), code.source(extras[-1]))
    match statement.value:
        case ast.Call(args=[], keywords=[ast.keyword(arg="default_factory", value=maker)]):
            made = code.source(maker.body) if isinstance(maker, ast.Lambda) else ""
            key.default = made or {"list": "[]", "dict": "{}"}.get(last_name(maker), "")
            key.default = key.default or f"{code.source(maker)}()"
        case ast.expr() as value:
            key.default = code.source(value)
    return key


def _own_key(found: Table, name: str) -> tuple[Key, ast.AnnAssign]:
    if (key := found.key(name)) is None or key.statement is None:
        raise UsageError(f"The key {name!r} is not declared in this file.")
    return key, key.statement


def _unfolded(typed: str, written: str, statement: ast.stmt) -> str:
    """A field of the table holds one line, so it cannot carry a change to source of several."""
    if "\n" not in written:
        return typed
    if typed.replace("\n", "") != written.replace("\n", ""):
        raise UsageError(
            f"That is written on several lines. Edit it as code, at line {statement.lineno}."
        )
    return written


def _require_unshared(draft: Draft, name: str, own: ast.AnnAssign) -> None:
    """An input's, a node's or a subgraph's schema shares a key by declaring the same name."""
    wirings = reading.read(draft.code)
    given = [part for w in wirings for c in (w.made, *w.calls) for part in ast.walk(c.node)]
    firsts = (key_uses.first_parameter(f) for w in wirings for f in w.functions())
    schemas = {*map(last_name, given), *(last_name(p.annotation) for p in firsts if p)}
    for schema in sorted(schemas):
        other = Table()
        _collect(draft, ast.Name(schema), other, 0)
        if (key := other.key(name)) and key.statement and key.statement is not own:
            raise UsageError(
                f"{schema} declares {name!r} too, at line {key.statement.lineno}. "
                "Rename both in the code."
            )


def _check_name(name: str, found: Table) -> None:
    is_normal = unicodedata.normalize("NFKC", name) == name and not name.startswith("__")
    if not (name.isidentifier() and is_normal) or keyword.iskeyword(name):
        raise UsageError(f"A key's name must be a Python name, such as final_score, not {name!r}.")
    if found.kind == "pydantic" and name.startswith("_"):
        raise UsageError("In a pydantic model, a name that starts with _ is not a key.")
    if found.key(name):
        raise UsageError(f"The state already has a key {name!r}.")
    if not found.is_dict and name in (
        "field",
        "list",
        "dict",
        "str",
        "int",
        "float",
        "operator",
    ):
        raise UsageError(f"A key named {name!r} would hide the name that the other keys need.")


def _annotation(
    type: str, merge: str, extras: list[str] | None = None, is_own: bool = False
) -> str:
    base = re.split(r"\W", type)[0]
    if merge not in MERGES and not is_own:
        raise UsageError(f"Choose one of: {', '.join(MERGES)}.")
    needs = {"sum": _NUMBERS, "append": _SEQUENCES, "merge messages": _SEQUENCES[:3]}.get(merge)
    if needs and base not in needs:
        raise UsageError(f"To {merge}, the type must be one such as {needs[0]}, not {type}.")
    parts = [*(extras or ()), *([_REDUCERS[merge]] if merge in _REDUCERS else [])]
    return f"Annotated[{type}, {', '.join(parts)}]" if parts else type


def _default(draft: Draft, found: Table, type: str, default: str, merge: str) -> str:
    if not default.strip():
        return ""
    if found.is_dict:
        raise UsageError("A TypedDict has no defaults. Make the state a dataclass to give some.")
    source = default_source(draft, type, default, in_dataclass=found.kind == "dataclass")
    is_langgraph = reading.runtime_of(draft.code) == "langgraph"
    if is_langgraph and merge != "replace" and default.strip() != empty_value(type)[1]:
        draft.notes.append("LangGraph starts a key that is merged empty, whatever its default.")
    return f" = {source}"


def _subclass(draft: Draft) -> None:
    """`MessagesState` gets a subclass to hold further keys, which the functions then take."""
    if last_name(draft.wiring.schema) != "MessagesState":
        raise UsageError("The state is not a class in this file. Edit it where it is declared.")
    name = "State" if "State" not in draft.code.bound | imports.KNOWN else "ChatState"
    hints = [a.annotation for f in draft.wiring.functions() for a in f.args.args[:1]]
    places = [p for p in (draft.wiring.schema, *hints) if p and last_name(p) == "MessagesState"]
    line = min(place.lineno for place in places)
    top = next(s for s in draft.code.tree.body if (s.end_lineno or 0) >= line)
    at, unit = draft.code.top_of(top), draft.code.indent_unit
    gap = "" if re.search(r"(\r?\n){3}\Z", draft.code.text[:at]) else "\n"
    cls = Splice(at, at, f"{gap}class {name}(MessagesState):\n{unit}pass\n\n\n")
    draft.apply([cls, *(draft.code.replacing(place, name) for place in places)])


def _allow_any_order(draft: Draft) -> None:
    """A dataclass wants its required keys first, unless they are given by name."""
    found = table(draft)
    given = [bool(key.default) for key in found.keys]
    if found.kind == "dataclass" and found.cls and given != sorted(given):
        for mark in found.cls.decorator_list:
            if isinstance(mark, ast.Call) and is_call(mark, "dataclass"):
                draft.set_keyword(mark, "kw_only", "True")
            elif last_name(mark) == "dataclass":
                draft.replace(mark, f"{draft.code.source(mark)}(kw_only=True)")
