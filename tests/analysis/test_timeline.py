import pytest

from stepgraph import END, START, InMemorySaver, interrupt
from stepgraph_studio.analysis.changes import changes_between, step_changes
from stepgraph_studio.analysis.inputs import gist, inputs_of
from stepgraph_studio.analysis.standing import pending
from stepgraph_studio.analysis.trail import Trail
from tests.analysis.runs import THREAD, counter, side_by_side, timeline


@pytest.fixture
def saver():
    return InMemorySaver()


def test_visits_and_edges_are_those_up_to_a_step(saver):
    counter(saver).invoke({"n": 0}, THREAD)
    trail = Trail(timeline(saver), 0)
    assert [step.kind for step in trail.steps] == ["input", "nodes", "nodes", "nodes"]
    assert trail.visits(2) == {START: 1, "tick": 2}
    assert trail.visits(3) == {START: 1, "tick": 3, END: 1}
    assert [(hop.source, hop.target) for hop in trail.taken(1)] == [(START, "tick")]
    assert [(hop.target, hop.label) for hop in trail.taken(3)[1:]] == [
        ("tick", "True"),
        (END, "False"),
    ]


def test_a_trail_catches_up_and_keeps_what_it_had(saver):
    graph = counter(saver, limit=1)
    graph.invoke({"n": 0}, THREAD)
    trail = Trail(timeline(saver), 0)
    assert not trail.timeline.refresh()
    graph.invoke({"n": 5}, THREAD)
    assert trail.timeline.refresh()
    assert trail.catch_up() == 2
    assert trail.visited["tick"] == [1, 3]
    assert inputs_of(trail.timeline.history) == [{"n": 0}, {"n": 5}]


def test_a_branch_sits_in_the_tree_under_the_step_that_it_left(saver):
    graph = counter(saver)
    graph.invoke({"n": 0}, THREAD)
    after_one = next(s for s in graph.get_state_history(THREAD) if s.values.get("n") == 1)
    graph.invoke(None, graph.update_state(after_one.config, {"n": 2}))
    steps = timeline(saver)
    assert [(row.depth, row.position, row.step and row.step.kind) for row in steps.tree()] == [
        (0, 0, "input"),
        (0, 1, "nodes"),
        (1, 2, None),
        (1, 2, "edit"),
        (1, 3, "nodes"),
        (0, 2, "nodes"),
        (0, 3, "nodes"),
    ]
    [branch] = steps.branches
    assert (steps.branch_name(branch), steps.branch_cause(branch)) == ("branch 2", "edit")
    assert Trail(steps, branch).visits(3)["tick"] == 2


def test_a_key_with_two_writers_is_nobodys_alone(saver):
    graph = side_by_side(saver, a=lambda s: {"log": ["a"], "n": 1}, b=lambda s: {"log": ["b"]})
    graph.invoke({"n": 0}, THREAD)
    steps = timeline(saver)
    history, step = steps.history, steps.steps(0)[-1]
    changes = step_changes(history.refs(step.parent), history.refs(step.checkpoint), step.tasks)
    assert {(task.node, key.key, key.shared) for task, keys in changes.by_task for key in keys} == {
        ("a", "log", True),
        ("a", "n", False),
        ("b", "log", True),
    }
    assert [key.key for key in changes.together] == ["log"]
    paths = {change.path for change in changes_between(history, step.parent, step.checkpoint)}
    assert paths == {("n",), ("log", 0), ("log", 1)}


def test_a_change_in_place_is_marked(saver):
    side_by_side(saver, a=lambda s: s["data"].append(1)).invoke({"data": []}, THREAD)
    steps = timeline(saver)
    history, step = steps.history, steps.steps(0)[-1]
    changes = step_changes(history.refs(step.parent), history.refs(step.checkpoint), step.tasks)
    [(_, [key])] = changes.by_task
    assert key.in_place
    assert [change.path for change in key.changes(history)] == [("data", 0)]


def test_what_is_pending_is_named_inside_its_subgraph(saver):
    inner = side_by_side(None, ask=lambda state: {"n": interrupt("How many?")})
    side_by_side(saver, sub=inner, other=lambda state: {"log": [1]}).invoke({"n": 0}, THREAD)
    items = pending(timeline(saver).history.moment())
    assert {(item.key, item.status, len(item.questions)) for item in items} == {
        ("other", "done", 0),
        ("sub:ask", "paused", 1),
    }


def test_a_gist_is_short_and_made_of_the_inputs_words():
    assert gist({"messages": [{"role": "user", "content": "Hi\nthere"}], "n": 2}) == "Hi there, 2"
    assert len(gist("long " * 100)) == 60
