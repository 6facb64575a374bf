"""The panels and dialogs that answer why, drawn at every step of every kind of graph."""

import json

import pytest

from stepgraph_studio.web.debugger.protocol import Act, Open, Want
from stepgraph_studio.web.debugger.session import Session
from stepgraph_studio.web.debugger.socket import Handler

MARKUP = '<i onclick="x">'
INPUTS = {
    "loop": {"n": 0, "limit": 2, "log": [MARKUP]},
    "order": {"data": {"items": [MARKUP, 1], MARKUP: float("inf")}},
    "scribbling": {"data": {MARKUP: None}},
    "joining": {"log": [MARKUP]},
    "fanning": {"n": 2, "log": [MARKUP]},
    "commanding": {"n": 1, "log": [MARKUP]},
    "nested": {"n": 10**400, "log": [MARKUP]},
    "asking": {"log": [MARKUP]},
    "reading": {"path": MARKUP},
    "talking": {"messages": [["user", MARKUP]]},
}


def drawn(session, send):
    for position, step in enumerate(session.scene.steps):
        n, state = step.checkpoint.n, session.trail.timeline.history.refs(step.checkpoint)
        subjects = [[n, key, *part] for key in state for part in ([], ["0"], [MARKUP])]
        looks = [("why", ""), ("cost", ""), *(("blame", json.dumps(one)) for one in subjects)]
        for tab, subject in looks:
            want = Want([position, 0], [], tab, "", {}, subject)
            yield from (frame.panel for frame in send(want).frames)
        for node in session.scene.nodes:
            yield send(Want([position], [], "node", node, {})).frames[0].panel
        for action in ("try_node", "compare"):
            yield from send(Act(action, checkpoint=n)).regions.values()
            send(Act("close"))


@pytest.mark.parametrize("graph", INPUTS)
def test_every_panel_is_drawn_and_keeps_markup_as_text(bench, graph):
    bench.run(graph, INPUTS[graph])
    thread = bench.run(graph, INPUTS[graph])
    if graph == "loop":
        bench.edit(thread, 1, n=-1)
    send = Handler(session := Session(bench.workspace))
    send(Open(thread=thread))
    html = "".join(drawn(session, send))
    for shown in ("Where it led", "State size", "put it there", "Compare", "Try it", "&lt;i"):
        assert shown in html
    assert "<i " not in html
    assert "cannot be shown" not in html
