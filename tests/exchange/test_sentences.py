import pytest

from stepgraph_studio.analysis.timeline import Timeline
from stepgraph_studio.analysis.trail import Trail
from stepgraph_studio.web.views import frames
from stepgraph_studio.web.views.scene import Focus, Scene

ROUTED = """
    def score(state): return {"score": 6}
    def draft(state): return {"text": interrupt("What?")}
    def route(state): return "revise"
    graph = build("START>score draft>END")
    graph.add_conditional_edges("score", route, {"revise": "draft", "accept": END})
"""
FANNED = """
    def plan(state): return {"items": ["a", "b"]}
    def spread(state): return [Send("work", item) for item in state["items"]]
    def work(item): return {"log": [item]}
    def fail(state): raise ValueError
    graph = build("START>plan START>idle work>fail").add_conditional_edges("idle", lambda s: END)
    graph.add_conditional_edges("plan", spread, ["work"])
"""


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (
            ROUTED,
            [
                "The input set n to 1; score is next.",
                "score wrote 6; route chose revise; draft waits for an answer.",
            ],
        ),
        (
            FANNED,
            [
                "The input set n to 1; idle and plan are next.",
                "idle and plan ran together and wrote items; the router chose the end; "
                "spread sent 2 tasks to work; work is next.",
                "work ran 2 times at once and wrote log; then fail failed.",
            ],
        ),
    ],
)
def test_each_step_has_a_sentence(project, record, body, said):
    made = project(body).start({"n": 1})
    scene = Scene(made.shape, Trail(Timeline(record.history("t")), 0))
    assert [frames.frame(scene, n, Focus()).sentence for n in range(len(scene.steps))] == said
