"""Where code names a node: in the wiring, in routers, in a `goto` and in the calls of a run."""

import ast
from collections.abc import Iterator

from stepgraph.record.shape import UNKNOWN
from stepgraph_studio.builder import reading, targets
from stepgraph_studio.builder.code import Function, Splice, is_call, keyword_of, last_name
from stepgraph_studio.builder.draft import Draft

_NAMING = (*reading.PAUSES, "as_node", "goto")


def renaming(draft: Draft, old: str, new: str) -> Iterator[Splice]:
    """A constant gets the new value, unless it also stands for something other than the node."""
    code, scope = draft.code, draft.wiring.scope
    places = {place for place in _mentions(draft, old) if targets.text_of(place, scope) == old}
    held = {targets.constant(p, scope) for p in places if not isinstance(p, ast.Constant)}
    known = places | set(_labels(draft, old))
    for node in code.nodes if held else ():
        is_read = isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
        if is_read and node not in known:
            held.discard(targets.constant(node, scope))
    for place in places:
        value = targets.constant(place, scope)
        yield code.replacing(value if value and value in held else place, draft.literal(new))


def note_leftovers(draft: Draft, name: str) -> None:
    scope = draft.wiring.scope
    if lines := {e.lineno for e in _mentions(draft, name) if targets.text_of(e, scope) == name}:
        draft.notes.append(f"Line {min(lines)} still names {name!r}. Change it there.")
    elif lines := {e.lineno for e in _choices(draft) if not targets.constant(e, scope)}:
        draft.notes.append(
            f"Line {min(lines)} works out a node's name as it runs. "
            f"See that it no longer gives {name!r}."
        )
    elif unread := [r.name for r in draft.wiring.routers if UNKNOWN in r.routes]:
        draft.notes.append(f"See that {unread[0]} no longer returns {name!r}.")


def _choices(draft: Draft) -> Iterator[ast.expr]:
    """What the graph's own functions give as the node to run next."""
    for router in draft.wiring.routers:
        path = router.function or router.path
        if isinstance(path, Function | ast.Lambda):
            yield from targets.sent_to(path)
        if router.function and router.form != "dict":
            yield from targets.returned(router.function)
    for node in draft.wiring.nodes.values():
        if node.function and "Command" in draft.code.block(node.function):
            yield from targets.gotos(node.function)


def _mentions(draft: Draft, name: str) -> Iterator[ast.expr]:
    wiring = draft.wiring
    yield from (*wiring.mentions, *_choices(draft))
    for router in wiring.routers:
        yield from targets.annotated(router.function, wiring.scope) if router.form != "dict" else ()
    for node in wiring.nodes.values():
        yield from targets.annotated(node.function, wiring.scope, command=True)
    others = (other for other in reading.read(draft.code) if other is not wiring)
    if not any(name in other.nodes or other.opaque for other in others):
        yield from _anywhere(draft)


def _anywhere(draft: Draft) -> Iterator[ast.expr]:
    """In helpers, tools, subgraphs and the script, which can mean no other graph's node."""
    code, wiring = draft.code, draft.wiring
    upward = [n for n in code.nodes if isinstance(n, ast.Call) and keyword_of(n, "graph")]
    own = {node for function in wiring.functions() if upward for node in ast.walk(function)}
    foreign = {part for call in upward if call in own for part in ast.walk(call)}
    for node in code.nodes:
        if isinstance(node, ast.keyword) and node.arg in _NAMING and node not in foreign:
            yield from targets.listed(node.value, wiring.scope)
        elif isinstance(node, ast.Call) and is_call(node, "Send") and node not in foreign:
            yield from targets.listed(node, wiring.scope)
        elif isinstance(node, Function):
            yield from targets.annotated(node, wiring.scope, command=True)


def _labels(draft: Draft, name: str) -> Iterator[ast.expr]:
    """A label may change with the node if the router and its dict spell it with one constant."""
    scope = draft.wiring.scope
    for router in draft.wiring.routers:
        if router.function and isinstance(router.mapping, ast.Dict):
            places = [*filter(None, router.mapping.keys), *targets.returned(router.function)]
            same = [place for place in places if targets.text_of(place, scope) == name]
            is_known = all(targets.constant(place, scope) for place in places)
            if is_known and len(set(map(last_name, same))) == 1:
                yield from (*same, *targets.annotated(router.function, scope))
