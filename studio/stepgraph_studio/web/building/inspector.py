"""The panel beside the picture: forms for whatever is selected, and its function."""

from stepgraph.record.models import END, START
from stepgraph_studio.analysis.picture import hues
from stepgraph_studio.builder import edges, policies, routers, rules, shapes, state, targets
from stepgraph_studio.builder.code import Function, first_line
from stepgraph_studio.builder.draft import Draft
from stepgraph_studio.builder.wiring import Router
from stepgraph_studio.web.building.protocol import Text
from stepgraph_studio.web.building.session import Session
from stepgraph_studio.web.views.templates import render

_TEMPLATE = "builder_inspector"


def inspect(session: Session) -> tuple[str, Text | None]:
    chosen, draft = session.selection, session.draft
    if not chosen.kind:
        return render(_TEMPLATE, "overview", session, hues(session.shape)), None
    if draft is None:
        return render(_TEMPLATE, "code_only", session), None
    if chosen.kind == "router":
        own = draft.wiring.routers_of(chosen.node)
        if chosen.index >= len(own):
            return render(_TEMPLATE, "new_router", session, _first_rules(session, draft)), None
        return _router(session, draft, own[chosen.index])
    if chosen.kind == "edge" and (edge := edges.find(draft, chosen.node, chosen.target)):
        return render(_TEMPLATE, "edge", session, edge), None
    if chosen.kind == "node" and chosen.node == START:
        return render(_TEMPLATE, "start", session), None
    if chosen.kind == "node" and (node := draft.wiring.nodes.get(chosen.node)):
        settings = {
            "before": node.name in session.shape.interrupt_before,
            "after": node.name in session.shape.interrupt_after,
            "attempts": policies.attempts(node),
            "timeout": policies.timeout(node),
        }
        inner = None if node.function else shapes.inner_wiring(draft, node.action)
        action = draft.code.source(node.action)
        table, parameter = state.table(draft), state.parameter_of(draft, node.function)
        keys = [table.access(draft, key.name, parameter) for key in table.keys if parameter]
        html = render(_TEMPLATE, "node", session, node, settings, action, inner, keys)
        return html, _text(session, draft, node.function)
    return render(_TEMPLATE, "code_only", session), None


def _text(session: Session, draft: Draft, function: Function | None) -> Text | None:
    if function is None:
        return None
    key, text = f"{session.info.file}:{function.name}", draft.code.block(function).rstrip("\n")
    return Text(key, function.name, text, first_line(function))


def _router(session: Session, draft: Draft, router: Router) -> tuple[str, Text | None]:
    written, warnings = None, []
    if router.function and routers.is_spelt_out(draft, router):
        written = rules.from_python(draft, router)
        found = (targets.constant(e, draft.wiring.scope) for e in targets.returned(router.function))
        labels = dict.fromkeys(label.value for label in found if label)
        warnings += [f"Nothing returns {x!r} yet." for x in router.routes if x not in labels]
        warnings += [
            f"{x!r} is returned, but has no route." for x in labels if x not in router.routes
        ]
    text = rules.spell(written, draft.wiring.nodes) if written else None
    html = render(_TEMPLATE, "router", session, router, text, warnings)
    return html, _text(session, draft, router.function)


def _first_rules(session: Session, draft: Draft) -> str:
    """They keep the run going where it goes now."""
    chosen = session.selection
    onward = (edge.target for edge in draft.wiring.edges if edge.sources == (chosen.node,))
    ends = [end for end in (chosen.target, *onward, END) if end][: 2 if chosen.target else 1]
    key = next((key.name for key in reversed(state.table(draft).keys)), "True")
    conditions = [key, ""][-len(ends) :]
    written = [rules.Rule(test, end, end) for test, end in zip(conditions, ends, strict=True)]
    return rules.spell(written, draft.wiring.nodes)
