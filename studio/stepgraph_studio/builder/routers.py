"""Edits to conditional edges. A router is named by its source node and its place among that's."""

import ast
import re
from collections.abc import Collection, Sequence

from stepgraph.errors import UsageError
from stepgraph.record.models import END, START
from stepgraph.record.shape import UNKNOWN
from stepgraph_studio.builder import edges, rules, state, targets
from stepgraph_studio.builder.code import Splice, is_docstring
from stepgraph_studio.builder.draft import Draft, code_only
from stepgraph_studio.builder.rules import Rule
from stepgraph_studio.builder.wiring import Label, Router


def add_router(draft: Draft, source: str, text: str, nodes: Sequence[str] = ()) -> None:
    """Plain edges to the router's targets, and to the end, go: they would be taken regardless.

    `nodes` are those that only running the code shows.
    """
    parsed = rules.parse(text, [*draft.wiring.nodes, *nodes], {})
    for target in dict.fromkeys((*(rule.target for rule in parsed), END)):
        draft.check_ends(source, target)
        if (edge := edges.find(draft, source, target)) and not edge.is_join:
            edges.disconnect(draft, source, target)
    name = draft.free_name("route_start" if source == START else f"after {source}")
    body = rules.to_python(draft, parsed, "state", ("    ", "    "), {})
    draft.add_definition(f"def {name}({state.parameter(draft)}) -> str:\n{body}")
    routes: dict[Label, str] = {rule.label: rule.target for rule in parsed}
    draft.add_call("add_conditional_edges", draft.literal(source), name, _mapping(draft, routes))


def set_rules(draft: Draft, source: str, index: int, text: str, nodes: Sequence[str] = ()) -> None:
    router = draft.router(source, index)
    known = {label: end for label, end in router.routes.items() if isinstance(label, str)}
    parsed = rules.parse(text, [*draft.wiring.nodes, *nodes], known)
    if (
        END in known and "end" not in known
    ):  # The function returns END itself, and goes on doing so.
        parsed = [Rule(r.condition, END, r.target) if r.label == "end" else r for r in parsed]
    earlier = dict.fromkeys(rule.label for rule in rules.from_python(draft, router) or ())
    _write_rules(draft, router, parsed)
    routes: dict[Label, str] = {rule.label: rule.target for rule in parsed}
    for label, target in routes.items():
        if draft.router(source, index).routes.get(label) != target:
            set_route(draft, source, index, label, target)
    for label in earlier:
        if label not in routes and label in draft.router(source, index).routes:
            _remove_entry(draft, source, index, label)


def remove_router(draft: Draft, source: str, index: int = 0) -> None:
    router = draft.router(source, index)
    draft.remove_call(router.call)
    if router.function:
        draft.remove_unused(router.function.name)


def set_route(draft: Draft, source: str, index: int, label: Label, target: str) -> None:
    """Adds a route, or leads one elsewhere."""
    draft.check_ends(source, target)
    if label == "":
        raise UsageError("A route needs a label: what the router returns to take it.")
    mapping = explicit(draft, source, index)
    labels = list(draft.router(source, index).routes)
    if label in labels:
        draft.replace(mapping.values[labels.index(label)], draft.literal(target))
    else:
        draft.add_item(mapping, f"{draft.literal(label)}: {draft.literal(target)}")


def typed_label(text: str, others: Collection[Label]) -> Label:
    """Beside a route for `True`, the text False means that value, and likewise for numbers."""
    if all(isinstance(other, str) for other in others):
        return text
    if re.fullmatch(r"-?[0-9]+", text):
        return int(text)
    return {"True": True, "False": False, "None": None}.get(text, text)


def relabel(draft: Draft, source: str, index: int, old: Label, new: str) -> None:
    """The function's returns change with the label."""
    router = draft.router(source, index)
    if not new or new in router.routes:
        raise UsageError("Each route of a router needs a label of its own.")
    if not is_spelt_out(draft, router):
        raise code_only("This label", router.function or router.call.node)
    mapping = explicit(draft, source, index)
    function = draft.router(source, index).function
    assert function is not None
    if any(targets.text_of(e, draft.wiring.scope) == old for e in targets.sent_to(function)):
        raise UsageError("A Send names its node, so this route's label is that node's name.")
    places = [
        *filter(None, mapping.keys),
        *targets.returned(function),
        *targets.annotated(function, {}),  # An alias may serve other routers too.
    ]
    found = ((place, targets.constant(place, draft.wiring.scope)) for place in places)
    same = (place for place, value in found if value and value.value == old)
    draft.apply([draft.code.replacing(place, draft.literal(new)) for place in same])


def remove_route(draft: Draft, source: str, index: int, label: Label) -> None:
    router = draft.router(source, index)
    if list(router.routes) == [label]:
        remove_router(draft, source, index)
        return
    kept = [rule for rule in rules.from_python(draft, router) or () if rule.label != label]
    explicit(draft, source, index)
    if kept and is_spelt_out(draft, router := draft.router(source, index)):
        _write_rules(draft, router, [*kept[:-1], Rule("", kept[-1].label, kept[-1].target)])
    else:
        draft.notes.append(f"See that {router.name} no longer returns {label!r}.")
    _remove_entry(draft, source, index, label)


def explicit(draft: Draft, source: str, index: int) -> ast.Dict:
    """The router's dict of routes, which is written out if it had none."""
    router = draft.router(source, index)
    if UNKNOWN in router.routes:
        raise code_only("Where this router leads", router.function or router.call.node)
    if router.mapping is None:
        lead = "path_map=" if router.call.node.keywords else ""
        draft.add_item(router.call.node, lead + _mapping(draft, router.routes))
    elif isinstance(router.mapping, ast.List | ast.Tuple):
        code, (start, end) = draft.code, draft.code.span(router.mapping)
        entries = [
            code.replacing(e, f"{code.source(e)}: {code.source(e)}") for e in router.mapping.elts
        ]
        draft.apply([Splice(start, start + 1, "{"), *entries, Splice(end - 1, end, "}")])
    mapping = draft.router(source, index).mapping
    assert isinstance(mapping, ast.Dict)
    return mapping


def is_spelt_out(draft: Draft, router: Router) -> bool:
    """Whether the function is this router's alone, and each of its returns names a label."""
    if router.function is None or len(draft.references(router.function)) > 1:
        return False
    return all(targets.constant(e, draft.wiring.scope) for e in targets.returned(router.function))


def _remove_entry(draft: Draft, source: str, index: int, label: Label) -> None:
    mapping = explicit(draft, source, index)
    draft.remove_item(mapping, list(draft.router(source, index).routes).index(label))


def _write_rules(draft: Draft, router: Router, parsed: Sequence[Rule]) -> None:
    function, code = router.function, draft.code
    if function is None or not is_spelt_out(draft, router) or not rules.from_python(draft, router):
        raise code_only("This router", function or router.call.node)
    body = [statement for statement in function.body if not is_docstring(statement)]
    parameter = state.parameter_of(draft, function)
    indents = code.indent(body[0].lineno), code.indent_unit
    returns = targets.returned(function)
    spelt = {targets.text_of(value, draft.wiring.scope): code.source(value) for value in returns}
    text = rules.to_python(draft, parsed, parameter, indents, spelt)
    splices = [Splice(code.line_span(body[0])[0], code.line_span(body[-1])[1], text)]
    if targets.annotated(function, {}) and isinstance(function.returns, ast.Subscript):
        labels = dict.fromkeys(
            '"__end__"' if r.label == END else draft.literal(r.label) for r in parsed
        )
        splices.append(code.replacing(function.returns.slice, ", ".join(labels)))
    draft.apply(splices)


def _mapping(draft: Draft, routes: dict[Label, str]) -> str:
    entries = (f"{draft.literal(label)}: {draft.literal(end)}" for label, end in routes.items())
    return "{" + ", ".join(entries) + "}"
