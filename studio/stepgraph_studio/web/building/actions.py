"""What the Build page can do. `data-action="name"` and `data-submit="name"` call these."""

import contextlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stepgraph.errors import UsageError
from stepgraph.record.models import END, START
from stepgraph_studio.builder import edges, functions, nodes, policies, routers, state
from stepgraph_studio.builder.draft import Draft, code_only
from stepgraph_studio.builder.reading import PAUSES
from stepgraph_studio.builder.wiring import Label
from stepgraph_studio.web.building.protocol import Act
from stepgraph_studio.web.building.session import Selection, Session

type Action = Callable[[Session, Act], None]
ACTIONS: dict[str, Action] = {}


def action(function: Action) -> Action:
    ACTIONS[function.__name__.removesuffix("_")] = function
    return function


def _edit(session: Session, title: str, edit: Callable[..., None], *arguments: Any) -> None:
    session.edit(title, lambda draft, _: edit(draft, *arguments))


def _draft(session: Session) -> Draft:
    if session.draft is None:
        raise UsageError(session.problem or "The file does not wire this graph. Edit it as code.")
    return session.draft


# Looking


@action
def open_(session: Session, act: Act) -> None:
    session.open(act.value)


@action
def wiring(session: Session, act: Act) -> None:
    session.show_wiring(act.value)


@action
def select(session: Session, act: Act) -> None:
    """Takes a key of the drawing. A route selects its router."""
    source, is_edge, rest = act.value.partition("|")
    target = rest.partition("|")[0]
    session.selection = Selection("edge" if is_edge else "node", source, target)
    if source in ("", END) or source.startswith("__unknown"):
        session.selection = Selection()
    elif is_edge and session.draft and not edges.find(session.draft, source, target):
        own = session.draft.wiring.routers_of(source)
        leading = [i for i, router in enumerate(own) if target in router.routes.values()]
        if own:
            session.selection = Selection("router", source, target, next(iter(leading), 0))


@action
def select_router(session: Session, act: Act) -> None:
    session.selection = Selection("router", session.selection.node, index=int(act.value))


@action
def dialog(session: Session, act: Act) -> None:
    session.dialog = act.value, act.fields.get("after", session.selection.node)


@action
def dismiss(session: Session, act: Act) -> None:
    """Every action clears the notes, so this one has nothing else to do."""


# Files


@action
def new_graph(session: Session, act: Act) -> None:
    given = act.fields
    session.open(session.desk.create(given["name"], given["pattern"], given["runtime"]))
    session.dialog = "", ""


@action
def undo(session: Session, act: Act) -> None:
    if session.document:
        session.document.undo()


@action
def redo(session: Session, act: Act) -> None:
    if session.document:
        session.document.redo()


@action
def save_file(session: Session, act: Act) -> None:
    base, typed = act.fields["base"], act.fields["text"]
    session.save(lambda file: file.save(functions.retype_file(file.code, base, typed), "edit code"))


@action
def save_part(session: Session, act: Act) -> None:
    given = act.value, act.fields["base"], act.fields["text"]
    _edit(session, f"edit {act.value}", functions.retype, *given)


@action
def run(session: Session, act: Act) -> None:
    session.launch = ""


# Nodes


@action
def add_node(session: Session, act: Act) -> None:
    name, template = act.fields["name"].strip(), act.fields["template"]
    after = act.fields["after"]
    _require_free(session, name)

    def add(draft: Draft, file: Path) -> None:
        if template == "subgraph":
            session.desk.add_subgraph(draft, file, name, act.fields["graph"], after)
        else:
            nodes.add_node(draft, name, template, after)

    session.edit(f"add {name}", add)
    session.selection, session.dialog = Selection("node", name), ("", "")


@action
def rename(session: Session, act: Act) -> None:
    old, new = session.selection.node, act.fields["name"].strip()
    if new != old:
        _require_free(session, new)
        _require_unbound(session, old)
        _edit(session, f"rename {old}", nodes.rename_node, old, new)
        session.selection = Selection("node", new)


@action
def delete(session: Session, act: Act) -> None:
    """Whatever is selected. Of a router that was reached by one of its edges, that route."""
    chosen = session.selection
    if chosen.kind == "edge":
        _edit(session, "delete an edge", edges.disconnect, chosen.node, chosen.target)
    elif chosen.kind == "router" and chosen.target and act.value != "router":
        routes = _draft(session).router(chosen.node, chosen.index).routes
        if (ends := list(routes.values())).count(chosen.target) != 1:
            raise UsageError("Choose the route to delete in the list of routes.")
        remove_route(session, Act("", str(ends.index(chosen.target))))
    elif chosen.kind == "router":
        _edit(session, "delete a router", routers.remove_router, chosen.node, chosen.index)
    elif chosen.kind == "node" and chosen.node != START:
        _require_unbound(session, chosen.node)
        _edit(session, f"delete {chosen.node}", nodes.remove_node, chosen.node)
    session.selection = Selection()


@action
def settings(session: Session, act: Act) -> None:
    name, given = session.selection.node, act.fields

    def change(draft: Draft, _: Path) -> None:
        paused = [name in policies.pauses(draft.wiring, side) for side in PAUSES]
        if paused != ["before" in given, "after" in given]:
            policies.set_pauses(draft, name, before="before" in given, after="after" in given)
        count, seconds = _number(given.get("attempts"), 1), _number(given.get("timeout"), 0)
        if count is not None and count != policies.attempts(draft.node(name)):
            policies.set_attempts(draft, name, int(count))
        if seconds is not None and seconds != policies.timeout(draft.node(name)):
            policies.set_timeout(draft, name, seconds)

    session.edit(f"change the settings of {name}", change)


def _number(text: str | None, blank: float) -> float | None:
    if text is None:
        return None
    with contextlib.suppress(ValueError):
        if math.isfinite(number := float(text or blank)):
            return number
    raise UsageError(f"{text!r} is not a number.")


def _require_free(session: Session, name: str) -> None:
    if any(node.name == name for node in session.shape.nodes):
        raise UsageError(f"There is already a node {name!r}.")


def _require_unbound(session: Session, name: str) -> None:
    """Code that cannot be read may name the node, as the loaded graph shows."""
    opaque = _draft(session).wiring.opaque
    if opaque and any(name in (edge.source, edge.target) for edge in session.extra.edges):
        raise code_only(f"Node {name!r}", opaque[0])
    if edge := next((edge for edge in session.extra.edges if edge.target == name), None):
        raise UsageError(
            f"{edge.source!r} leads to {name!r} through code that cannot be changed from here, "
            "such as a function in another file. Edit both as code."
        )


# Edges and routers


@action
def connect(session: Session, act: Act) -> None:
    """A drag from a node that has a router adds a route to it. With Shift, it starts a router."""
    source, target = act.fields.get("source", session.selection.node), act.fields["target"]
    is_drag, has_router = "source" in act.fields, bool(_draft(session).wiring.routers_of(source))
    if is_drag and has_router:
        label = "end" if target == END else target
        _edit(session, "add a route", routers.set_route, source, 0, label, target)
    elif not (is_drag and "conditional" in act.fields):
        _edit(session, "add an edge", edges.connect, source, target)
        return
    session.selection = Selection("router", source, target)


@action
def disconnect(session: Session, act: Act) -> None:
    _edit(session, "delete an edge", edges.disconnect, session.selection.node, act.value)


@action
def retarget(session: Session, act: Act) -> None:
    chosen, target = session.selection, act.fields["target"]
    _edit(session, "move an edge", edges.retarget, chosen.node, chosen.target, target)
    session.selection = Selection("edge", chosen.node, target)


@action
def join(session: Session, act: Act) -> None:
    sources = [name for field, name in act.fields.items() if field.startswith("source")]
    chosen = session.selection
    target = chosen.target if chosen.kind == "edge" else chosen.node
    _edit(session, "change a join", edges.join, target, sources)


@action
def rules(session: Session, act: Act) -> None:
    chosen, text = session.selection, act.fields["rules"]
    others = [node.name for node in session.extra.nodes]
    if chosen.index < len(_draft(session).wiring.routers_of(chosen.node)):
        _edit(session, "change rules", routers.set_rules, chosen.node, chosen.index, text, others)
    else:
        _edit(session, "add a router", routers.add_router, chosen.node, text, others)
    session.selection = Selection("router", chosen.node, index=chosen.index)


@action
def route(session: Session, act: Act) -> None:
    """`value` is the route's position, or empty for a new one."""
    router = session.selection.node, session.selection.index
    label, target = act.fields["label"], act.fields["target"]
    routes = _draft(session).router(*router).routes
    old = _label(session, act) if act.value else routers.typed_label(label, routes)
    if not act.value and old in routes:
        raise UsageError(f"There is already a route {label!r}.")

    def change(draft: Draft, _: Path) -> None:
        if draft.router(*router).routes.get(old) != target:
            routers.set_route(draft, *router, old, target)
        if label not in (str(old), "end" if old == END else None):
            routers.relabel(draft, *router, old, label)

    session.edit("change a route", change)


@action
def remove_route(session: Session, act: Act) -> None:
    router = session.selection.node, session.selection.index
    _edit(session, "delete a route", routers.remove_route, *router, _label(session, act))


def _label(session: Session, act: Act) -> Label:
    router = _draft(session).router(session.selection.node, session.selection.index)
    if int(act.value) >= len(router.routes):
        raise UsageError("That route is no longer there.")
    return list(router.routes)[int(act.value)]


# State


@action
def key(session: Session, act: Act) -> None:
    """`value` is the key's name, or empty for a new one."""
    row = [act.fields.get(column, "").strip() for column in ("name", "type", "default", "merge")]
    if act.value:
        _edit(session, f"change {act.value}", state.change_key, act.value, *row)
    else:
        _edit(session, f"add {row[0]}", state.add_key, *row)


@action
def remove_key(session: Session, act: Act) -> None:
    _edit(session, f"delete {act.value}", state.remove_key, act.value)
