import pytest

from stepgraph.errors import UsageError
from stepgraph_studio.workspace import Watch


def readings(bench, thread, expression):
    numbers = [step.checkpoint.n for step in bench.trail(thread).steps]
    return bench.workspace.probes.watch(thread, expression, numbers).result()


def texts(bench, thread, expression):
    return [reading.text for reading in readings(bench, thread, expression)]


@pytest.fixture
def pause_on(bench):
    """Sets a graph's watches, for one test."""
    graphs = []

    def set_watch(graph, expression, pause):
        graphs.append(graph)
        bench.workspace.set_watches(graph, [Watch(expression, pause)])

    yield set_watch
    for graph in graphs:
        bench.workspace.set_watches(graph, [])


def test_a_watch_is_read_at_every_step(bench):
    thread = bench.run("loop", {"n": 0, "limit": 3})
    found = readings(bench, thread, "n >= 2")
    assert [reading.holds for reading in found] == [False, False, True, True, True, True]
    assert [at for at, reading in enumerate(found) if reading.rose] == [2]
    for spelling in ("n * 2", "state['n'] * 2", "state.n * 2", "sum(n for _ in 'ab')"):
        assert texts(bench, thread, spelling) == ["0", "2", "4", "6", "6", "6"]


def test_a_long_list_is_right_at_every_step(bench):
    thread = bench.run("loop", {"n": 0, "limit": 21, "log": ["x" * 500] * 20})
    assert texts(bench, thread, "len(log)") == [str(20 + at) for at in range(24)]


def test_a_watch_that_changes_its_values_changes_only_copies(bench):
    thread = bench.run("order", {"data": {"items": []}, "log": ["a", "b"]})
    for expression in (
        "log.pop()",
        "(lambda str: str())(log.pop)",
        "[len() for len in [log.pop]][0]",
    ):
        assert texts(bench, thread, f"({expression}, data)[0]") == ["'b'"] * 4
    assert bench.values(thread)["log"] == ["a", "b"]


def test_messages_are_real_objects(bench):
    thread = bench.run("talking", {"messages": [["user", "hi"]]})
    assert texts(bench, thread, "messages[-1].text")[:2] == ["'hi'", "'Reply 1'"]


def test_a_watch_that_fails_says_why_at_those_steps_alone(bench):
    thread = bench.run("loop", {"n": 0, "limit": 1})
    assert texts(bench, thread, "1 / n")[:2] == ["ZeroDivisionError: division by zero", "1.0"]
    assert "The nearest name is 'limit'" in texts(bench, thread, "limt")[0]
    assert readings(bench, thread, "exit()")[0].failed


@pytest.mark.parametrize("text", ["n = 3", "n >", "import os", "\0"])
def test_what_is_no_expression_is_refused(bench, text):
    with pytest.raises(UsageError, match="not a Python expression"):
        bench.workspace.set_watches("loop", [Watch(text)])
    assert bench.workspace.watches("loop") == ()


def test_a_run_pauses_when_a_watch_becomes_true_and_not_while_it_stays_so(bench, pause_on):
    pause_on("loop", "n >= 2", "true")
    thread = bench.run("loop", {"n": 0, "limit": 5})
    assert [gate.watch for gate in bench.wait(thread).gates] == [Watch("n >= 2", "true")]
    assert bench.values(thread)["n"] == 2
    assert bench.resume(thread).state == "idle"
    assert bench.values(thread)["log"][-1] == "file"


def test_a_run_pauses_each_time_that_a_key_changes(bench, pause_on):
    pause_on("order", "data['price']", "change")
    thread = bench.run("order", {"data": {"items": [1], "price": 5}})
    seen = [bench.values(thread)["data"]]
    assert (bench.wait(thread).state, seen) == ("idle", [{"items": [], "price": 4}])
    pause_on("loop", "n", "change")
    thread, seen = bench.run("loop", {"n": 0, "limit": 2}), []
    while bench.wait(thread).state == "held":
        seen.append(bench.values(thread)["n"])
        bench.resume(thread)
    assert seen == [1, 2]


def test_a_watch_pauses_inside_a_subgraph(bench, pause_on):
    pause_on("nested", "n == 2", "true")
    thread = bench.run("nested", {"n": 1})
    assert [gate.nodes for gate in bench.wait(thread).gates] == [("again",)]


def test_a_watch_that_fails_does_not_stop_a_run(bench, pause_on):
    pause_on("loop", "1 / 0", "true")
    assert bench.values(bench.run("loop", {"n": 0, "limit": 1}))["log"][-1] == "file"


def test_a_watch_that_never_ends_can_be_cancelled(own_bench):
    bench = own_bench
    thread = bench.run("loop", {"n": 0, "limit": 1})
    endless = "__import__('threading').Event().wait()"
    inquiry = bench.workspace.probes.watch(thread, endless, [bench.checkpoint(thread, 0).n])
    inquiry.cancel()
    with pytest.raises(UsageError, match="cancelled"):
        inquiry.result()
    assert texts(bench, thread, "n")[:2] == ["0", "1"]
