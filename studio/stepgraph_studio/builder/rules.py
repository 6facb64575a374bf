"""A simple router as rules, one a line, and as the plain Python that they become.

    score >= 7: accept                  if state.score >= 7: return "accept"
    attempts >= 3: give up -> end       if state.attempts >= 3: return "give up"
    otherwise: draft                    return "draft"

The rules are kept nowhere: they are read back from the function.
"""

import ast
import builtins
import contextlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from stepgraph.errors import UsageError, suggest
from stepgraph.record.models import END
from stepgraph_studio.builder import imports, key_uses, spelling, state, targets
from stepgraph_studio.builder.code import (
    Code,
    Function,
    ParseError,
    expression,
    has_comment,
    is_docstring,
)
from stepgraph_studio.builder.draft import Draft
from stepgraph_studio.builder.wiring import Router

OTHERWISE = "otherwise"
_UNSEEN = (
    "The state is declared in another file, and these rules read it as a dict. If it is a "
    'dataclass or a model, write state.key for state["key"] in the function.'
)
_TYPES = ("bool", "dict", "float", "int", "list", "set", "str", "tuple")
_NAME = r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^"'\s].*?)"""
_OUTCOME = re.compile(rf"\s*{_NAME}\s*(?:(?:->|→)\s*{_NAME}\s*)?")


@dataclass(slots=True, frozen=True)
class Rule:
    condition: str
    """Python, with state keys as bare names. Empty for the last rule."""
    label: str
    target: str


def parse(text: str, nodes: Collection[str], routes: dict[str, str]) -> list[Rule]:
    """`routes` gives the targets of labels that a rule leaves without one."""
    routes, rules = dict(routes), list[Rule]()
    for line in filter(None, map(str.strip, text.split("\n"))):
        condition, label, target = _split(line)
        target = target or routes.get(label, label)
        target = END if target in ("end", "END") and target not in nodes else target
        if target != END and target not in nodes:
            raise UsageError(
                f"In {line!r}, {target!r} is not a node. {suggest(target, [*nodes, 'end'])} "
                "A label of your own is written as: condition: label -> node"
            )
        if any(rule.label == label and rule.target != target for rule in rules):
            raise UsageError(f"The label {label!r} leads to two nodes. Give each its own label.")
        routes[label] = target
        rules.append(Rule(condition, label, target))
    if not rules or [rule for rule in rules if not rule.condition] != rules[-1:]:
        raise UsageError(f"End with one rule for all other cases, such as: {OTHERWISE}: end")
    return rules


def spell(rules: Sequence[Rule], nodes: Collection[str]) -> str:
    lines = []
    for rule in rules:
        label = "end" if rule.label == END else rule.label
        target = "end" if rule.target == END and "end" not in nodes else rule.target
        arrow = "" if label == target else f" -> {_spelt(target)}"
        lines.append(f"{rule.condition or OTHERWISE}: {_spelt(label)}{arrow}")
    return "\n".join(lines)


def to_python(
    draft: Draft,
    rules: Sequence[Rule],
    parameter: str,
    indents: tuple[str, str],
    spelt: Mapping[str | None, str],
) -> str:
    """The function's body, given its indent and that of one more level.

    `spelt` has the source of labels that are returned already, such as an enum's members.
    """
    lines, (indent, unit) = [], indents
    for rule in rules:
        result = f"return {spelt.get(rule.label) or draft.literal(rule.label)}"
        if rule.condition:
            lines += [f"if {_condition(draft, rule.condition, parameter)}:", unit + result]
        else:
            lines.append(result)
    return "".join(f"{indent}{line}\n" for line in lines)


def from_python(draft: Draft, router: Router) -> list[Rule] | None:
    """`None` unless the function is nothing but such rules, so that rewriting it loses nothing."""
    function = router.function
    if function is None or has_comment(draft.code.block(function)):
        return None
    if not (parameter := state.parameter_of(draft, function)):
        return None
    branches = _branches([s for s in function.body if not is_docstring(s)])
    if not branches or function.body[0].lineno == function.lineno:
        return None
    rules = []
    for test, value in branches:
        label = targets.text_of(value, draft.wiring.scope)
        condition = _bare(draft, test, parameter) if test else ""
        if label is None or label not in router.routes or "\n" in condition:
            return None
        rules.append(Rule(condition, label, router.routes[label]))
    return rules


def _split(line: str) -> tuple[str, str, str]:
    """A condition may hold colons too: it ends at the first one that leaves it whole."""
    for colon in re.finditer(":", line):
        condition, outcome = line[: colon.start()].strip(), _OUTCOME.fullmatch(line[colon.end() :])
        with contextlib.suppress(SyntaxError, ValueError):
            if outcome and (condition.lower() in (OTHERWISE, "else") or expression(condition)):
                label, target = (_unquoted(part or "") for part in outcome.groups())
                return "" if condition.lower() in (OTHERWISE, "else") else condition, label, target
    raise UsageError(f"Cannot read {line!r}. A rule looks like this: score >= 7: accept")


def _unquoted(text: str) -> str:
    return str(ast.literal_eval(text)) if text.startswith(("'", '"')) else text


def _spelt(name: str) -> str:
    is_plain = name == name.strip() and name.isprintable() and not re.search("^['\"]|->|→", name)
    return name if name and is_plain else spelling.quote(name)


def _condition(draft: Draft, condition: str, parameter: str) -> str:
    code, table = Code(condition), state.table(draft)
    try:
        names = [n for n in code.nodes if isinstance(n, ast.Name) and n.id not in code.bound]
    except ParseError:
        raise UsageError(f"Cannot read the condition {condition!r}.") from None
    splices, keys = [], [key.name for key in table.keys]
    called = {node.func for node in code.nodes if isinstance(node, ast.Call)}
    # Keys are often named like built-ins and functions, `next` or `score`, which are not values.
    functions = {name for name, held in draft.wiring.scope.items() if isinstance(held, Function)}
    values = {*draft.code.module_names, *imports.MODULES, *_TYPES, parameter}
    values -= {*functions, *draft.wiring.nodes}
    callables = {*draft.code.module_names, *imports.KNOWN, *dir(builtins)}
    for name in names:
        is_known = name.id in (callables if name in called else values) or (
            name.id in imports.KNOWN and not name.id.islower()
        )
        is_key = name.id in keys or not (is_known or table.is_complete)
        if is_key and name not in called:
            splices.append(code.replacing(name, table.access(draft, name.id, parameter)))
        elif not is_known:
            raise UsageError(
                f"In {condition!r}, {name.id!r} is not a key of the state. "
                f"{suggest(name.id, keys)} Text goes in quotes."
            )
    if splices and table.kind == "unknown" and _UNSEEN not in draft.notes:
        draft.notes.append(_UNSEEN)
    return code.spliced(splices).text


def _bare(draft: Draft, test: ast.expr, parameter: str) -> str:
    start, end = draft.code.span(test)
    keys, text = {key.name for key in state.table(draft).keys}, draft.code.text[start:end]
    if keys & {node.id for node in ast.walk(test) if isinstance(node, ast.Name)}:
        return "\n"  # A variable with a key's name would be taken for the key.
    reads = (read for read in key_uses.reads(test, parameter) if not isinstance(read[0], ast.Call))
    for node, key in sorted(reads, key=lambda read: draft.code.span(read[0]), reverse=True):
        if key in keys and key.isidentifier():
            left, right = draft.code.span(node)
            text = text[: left - start] + key + text[right - start :]
    return text


def _branches(body: list[ast.stmt]) -> list[tuple[ast.expr | None, ast.expr]] | None:
    match body:
        case [ast.Return(value=ast.IfExp(test=test, body=value, orelse=other))]:
            rest = _branches([ast.Return(other)])
        case [ast.Return(value=ast.expr() as value)]:
            return [(None, value)]
        case [ast.If(test=test, body=[ast.Return(value=ast.expr() as value)]) as first, *others]:
            rest = _branches(first.orelse + others)
        case _:
            return None
    return None if rest is None else [(test, value), *rest]
