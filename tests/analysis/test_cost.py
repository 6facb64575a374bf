from msgspec.structs import replace

from stepgraph_studio.analysis.cost import Cost
from stepgraph_studio.web.views.charts import Chart, Point, waterfall


def test_calls_and_tokens_are_added_up_by_node_and_a_growing_prompt_stands_out(bench):
    trail = bench.trail(bench.run("talking", {"messages": [["user", "hi"]]}))
    cost = Cost(trail)
    used = [
        m.fields.get("usage_metadata")
        for m in bench.values(trail.timeline.history.thread.id)["messages"]
    ]
    prompts = [usage["input_tokens"] for usage in used if usage]
    assert (cost.total.model_calls, cost.total.tool_calls) == (4, 3)
    assert (cost.by_node["think"].input_tokens, cost.by_node["search"].input_tokens) == (
        sum(prompts),
        0,
    )
    assert [(use.position, use.input_tokens) for use in cost.usage] == list(
        zip((1, 3, 5, 7), prompts, strict=True)
    )
    assert cost.growing() == {"think": prompts}


def test_a_call_keeps_its_request_and_its_reply(bench):
    trail = bench.trail(bench.run("talking", {"messages": [["user", "hi"]]}))
    history = trail.timeline.history
    model, tool = (step.ran[0].calls[0] for step in trail.steps[1:3])
    assert [message.fields["content"] for message in history.inert(model.request)] == ["hi"]
    assert history.inert(model.reply).fields["content"] == "Reply 1"
    assert (tool.name, history.inert(tool.request)) == ("look_up", {"word": "bee"})
    assert history.inert(tool.reply) == "bee is a word"


def test_the_size_of_the_state_is_that_of_its_stored_values(bench):
    trail = bench.trail(bench.run("loop", {"n": 0, "limit": 20}))
    cost, history = Cost(trail), trail.timeline.history
    states = (history.refs(step.checkpoint).values() for step in trail.steps)
    assert cost.sizes == [sum(len(history.stored(ref).data) for ref in refs) for refs in states]
    assert sum(spent.grown for spent in cost.by_node.values()) == cost.sizes[-1] - cost.sizes[0]
    assert cost.growing() == {}


def test_a_waterfall_lays_parallel_tasks_over_each_other_and_leaves_out_pauses(bench):
    steps = bench.trail(bench.run("joining", {})).steps[1:3]
    times = {"quick": (100, 101), "slow": (100, 104), "slower": (900, 902)}
    for step in steps:
        step.tasks = [
            replace(t, started=times[t.node][0], ended=times[t.node][1]) for t in step.tasks
        ]
    lanes, seconds = waterfall(steps, 1)
    assert seconds == 6
    assert {lane.node: lane.span for lane in lanes} == {
        "quick": (0, 100),
        "slow": (0, 400),
        "slower": (400, 200),
    }


def test_a_chart_of_a_long_thread_is_small_and_keeps_its_peak():
    chart = Chart((Point(at, 99 if at == 4321 else 1) for at in range(10_000)), 10_000)
    assert len(chart.columns) == 60
    assert min(chart.columns, key=lambda column: column.y).point == Point(4321, 99)
