"""Edits to nodes: adding, renaming and removing them."""

import ast

from stepgraph.errors import UsageError
from stepgraph.record.models import END
from stepgraph_studio.builder import (
    edges,
    functions,
    imports,
    node_uses,
    policies,
    reading,
    routers,
    targets,
    templates,
)
from stepgraph_studio.builder.code import Function
from stepgraph_studio.builder.draft import Draft, code_only
from stepgraph_studio.builder.spelling import identifier


def add_node(draft: Draft, name: str, template: str = "function", after: str = "") -> None:
    """`after` puts it into the flow, between that node and the one that followed."""
    _check_name(draft, name)
    function = draft.free_name(name)
    if template == "model" and function in ("model", "llm", "offline_reply"):
        function = draft.free_name(f"ask {name}")
    templates.write_function(draft, function, template)
    _place(draft, name, function, after)


def add_subgraph(
    draft: Draft, name: str, variable: str, module: str = "", tail: str = "", after: str = ""
) -> None:
    """Adds a graph of this file or of `module`. `tail` makes a compiled graph of the variable."""
    _check_name(draft, name)
    if module:
        imported = (s for s in draft.code.tree.body if isinstance(s, ast.ImportFrom))
        aliases = [a for s in imported if s.module == module for a in s.names if a.name == variable]
        if aliases:
            variable = aliases[0].asname or variable
        else:
            is_telling = variable not in (*reading.MAIN_NAMES, "builder")
            alias = draft.free_name(variable if is_telling else f"{module.split('.')[-1]} graph")
            spelt = variable if alias == variable else f"{variable} as {alias}"
            draft.code, variable = imports.add(draft.code, module, spelt, local=True), alias
    elif getattr(draft.wiring.scope.get(variable), "lineno", 1e9) >= draft.wiring.top.lineno:
        raise UsageError(f"{variable} is made below this graph. Move it above to use it here.")
    _place(draft, name, variable + tail, after)


def rename_node(draft: Draft, old: str, new: str) -> None:
    """Its function is renamed too if it bore the node's name and has no other use."""
    _require_editable(draft, old)
    _check_name(draft, new)
    for source, index in _routers_to(draft, old):
        router = draft.router(source, index)
        if router.form != "dict" and not routers.is_spelt_out(draft, router):
            routers.explicit(draft, source, index)
    if draft.node(old).named_by is None:
        _rename_unnamed(draft, old, new)
    draft.apply(node_uses.renaming(draft, old, new))
    function = draft.node(new).function
    namesakes = {old, identifier(old), f"{identifier(old)}_node"} - {new, identifier(new)}
    if function and function.name in namesakes and _is_private(draft, function):
        functions.rename(draft, function, draft.free_name(new))
    node_uses.note_leftovers(draft, old)


def remove_node(draft: Draft, name: str) -> None:
    """What led to it goes on to the one node that followed it. Failing that, routes end."""
    _require_editable(draft, name)
    edges.unroll(draft, draft.node(name).call)
    onward = [edge for edge in draft.wiring.edges if name in edge.sources]
    is_link = len(onward) == 1 and not onward[0].is_join and not draft.wiring.routers_of(name)
    following = onward[0].target if is_link and onward[0].target != name else None
    while draft.wiring.routers_of(name):
        routers.remove_router(draft, name)
    for source, index in _routers_to(draft, name):
        for label, target in draft.router(source, index).routes.items():
            if target == name:
                routers.set_route(draft, source, index, label, following or END)
    while edge := next((e for e in draft.wiring.edges if name in (*e.sources, e.target)), None):
        source = name if name in edge.sources else edge.sources[0]
        goes_on = edge.target == name and not {name, following} & {*edge.sources}
        if following and goes_on and not (edge.is_join and following == END):
            edges.retarget(draft, source, name, following)
        else:
            edges.disconnect(draft, source, edge.target)
    policies.forget_pauses(draft, name)
    node = draft.node(name)
    draft.remove_call(node.call)
    if node.function:
        draft.remove_unused(node.function.name)
    node_uses.note_leftovers(draft, name)


def _check_name(draft: Draft, name: str) -> None:
    if not name.strip():
        raise UsageError("Give the node a name.")
    if name.startswith("__") or name == "*" or "|" in name or ":" in name:
        raise UsageError("A node's name cannot hold | or :, be *, or start with __.")
    if name in draft.wiring.nodes:
        raise UsageError(f"There is already a node {name!r}.")


def _place(draft: Draft, name: str, action: str, after: str) -> None:
    draft.add_call("add_node", draft.literal(name), action)
    if not after:
        return
    draft.check_ends(after, name)
    onward = [edge for edge in draft.wiring.edges if after in edge.sources]
    if len(onward) == 1 and not onward[0].is_join:
        edges.retarget(draft, after, onward[0].target, name)
        edges.add(draft, name, onward[0].target)
    else:
        edges.add(draft, after, name)
    if draft.wiring.routers_of(after) and not onward:
        draft.notes.append(
            f"{name!r} runs whatever the router before it chooses. To make it one of the "
            "choices, delete its edge and name it in the router."
        )


def _require_editable(draft: Draft, name: str) -> None:
    draft.node(name)
    read = set(draft.wiring.mentions)
    for statement in draft.wiring.opaque:
        for part in ast.walk(statement):
            held = draft.wiring.scope.get(part.id, part) if isinstance(part, ast.Name) else part
            values = ast.walk(held) if isinstance(held, ast.List | ast.Tuple | ast.Dict) else [part]
            if any(
                v not in read and targets.text_of(v, draft.wiring.scope) == name for v in values
            ):
                raise code_only(f"Node {name!r}", statement)


def _routers_to(draft: Draft, name: str) -> list[tuple[str, int]]:
    wiring = draft.wiring
    leading = (router for router in wiring.routers if name in router.routes.values())
    return [(r.source, wiring.routers_of(r.source).index(r)) for r in leading]


def _is_private(draft: Draft, function: Function) -> bool:
    return len(draft.references(function)) == 1 and not draft.is_offered(function)


def _rename_unnamed(draft: Draft, old: str, new: str) -> None:
    """A node that took its function's name goes on doing so if it can, and else is given one."""
    node = draft.node(old)
    if node.function and _is_private(draft, node.function) and draft.free_name(new) == new:
        functions.rename(draft, node.function, new)
    elif node.call.method == "add_sequence":
        draft.replace(node.action, f"({draft.literal(old)}, {draft.code.source(node.action)})")
    else:
        draft.add_item(node.call.node, draft.literal(old), 0)
