"""Graphs inside graphs: what crosses the boundary, and what they remember."""

import copy
import operator
import threading
from typing import Annotated, TypedDict

import pytest

import stepgraph
from stepgraph import Command, InMemorySaver, Overwrite, Send, ThreadBusyError
from tests.engine.graphs import THREAD, Notes, ask, counted, fan, line, say


class Costs(TypedDict):
    seen: Annotated[list, operator.add]
    cost: Annotated[int, operator.add]
    peak: Annotated[list, lambda old, new: [*old, new]]


def spend(word, cost):
    return lambda state: {"seen": [word], "cost": cost, "peak": cost}


def test_a_subgraph_passes_up_only_what_it_wrote(plain, saved):
    innermost = line(Costs, c=spend("c", 100)).compile()
    inner = line(Costs, b=spend("b", 10), innermost=innermost).compile()
    graph = line(Costs, a=spend("a", 1), inner=inner)
    for app in (plain(graph), saved(graph)):
        assert app.run({}) == {"seen": ["a", "b", "c"], "cost": 111, "peak": [1, 10, 100]}


def test_parallel_subgraphs_do_not_clash_over_keys_that_they_only_read(plain):
    app = plain(fan(a=line(x=say("x"), y=say("y")).compile(), b=line(z=say("z")).compile()))
    assert app.run({"box": 1, "seen": ["in"]}) == {"box": 1, "seen": ["in", "x", "y", "z"]}
    assert {"a": {"seen": ["x", "y"]}} in app.stream({"box": 1})


def test_an_overwrite_in_a_subgraph_replaces_the_parents_value(plain):
    inner = line(clear=lambda state: {"seen": Overwrite([])}, b=say("b")).compile()
    assert plain(line(a=say("a"), inner=inner)).run({})["seen"] == ["b"]


class Private(TypedDict, total=False):
    scratch: str
    box: str


def test_foreign_keys_are_filtered_when_a_node_calls_a_subgraph(plain):
    inner = line(Private, a=lambda state: {"scratch": "s", "box": str(sorted(state))}).compile()
    app = plain(line(a=say("a"), call=lambda state: inner.invoke(state)))
    assert app.run({"box": ""}) == {"seen": ["a"], "box": "['box']"}


def test_a_send_to_a_subgraph_is_free_form(saved):
    inner = line(work=lambda state: {"seen": [state["box"]]}).compile()
    graph = line(a=say("a")).add_node("inner", inner)
    graph.add_conditional_edges(
        "a", lambda s: [Send("inner", {"box": n, "other": 1}) for n in (1, 2)]
    )
    assert saved(graph).run({}) == {"seen": ["a", 1, 2]}


@pytest.mark.parametrize("called", [False, True])
def test_a_command_reaches_the_parent(saved, called):
    handoff = Command(graph=Command.PARENT, goto="last", update={"seen": ["handed"]})
    inner = line(a=lambda state: handoff, never=say("never")).compile()
    graph = line(inner=(lambda state: inner.invoke(state)) if called else inner)
    assert saved(graph.add_node("last", say("last"))).run({})["seen"] == ["handed", "last"]


def test_a_command_for_the_parent_of_a_root_graph_is_an_error(plain):
    with pytest.raises(stepgraph.InvalidUpdateError, match="only from a subgraph"):
        plain(line(a=lambda state: Command(graph=Command.PARENT))).run({})


@pytest.mark.parametrize(("checkpointer", "second"), [(None, 1), (False, 1), (True, 2)])
def test_only_checkpointer_true_remembers_between_calls(saved, checkpointer, second):
    inner = line(a=say("a")).compile(checkpointer)
    app = saved(line(call=lambda state: {"box": len(inner.invoke({})["seen"])}))
    assert app.run({})["box"] == 1
    assert app.run({})["box"] == second
    replayed = app.run(None, app.before("call").config)
    assert replayed["box"] == second


def test_what_a_subgraph_remembers_can_be_read_and_edited(saved):
    inner = line(a=say("a")).compile(True)
    app = saved(line(call=lambda state: {"box": inner.invoke({})["seen"]}))
    app.run({})
    inside = {"configurable": THREAD["configurable"] | {"checkpoint_ns": "call"}}
    app.edit({"seen": ["by hand"]}, inside)
    assert app.state(inside).values == {"seen": ["a", "by hand"]}
    assert app.record.thread.status == "finished"
    assert app.run({})["box"] == ["a", "by hand", "a"]


def test_a_remembering_subgraph_cannot_run_twice_at_once(saver):
    both = threading.Event()
    inner = line(a=lambda state: both.wait(5) and None).compile(True)

    def call(state):
        try:
            inner.invoke({})
        finally:
            both.set()

    graph = stepgraph.StateGraph(Notes).add_node("call", call)
    graph.set_conditional_entry_point(lambda state: [Send("call", {})] * 2)
    with pytest.raises(ThreadBusyError, match="cannot run twice at once"):
        graph.compile(saver).invoke({}, THREAD)


def test_each_of_a_nodes_calls_keeps_its_own_place(saved):
    calls = []
    inner = line(work=counted(calls, "work"), gate=ask("?")).compile()
    app = saved(line(call=lambda state: {"box": [inner.invoke({})["seen"][1] for _ in "ab"]}))
    app.run({})
    app.run(Command(resume=1))
    assert app.run(Command(resume=2))["box"] == [("?", 1), ("?", 2)]
    assert calls == ["work", "work"]


def test_a_failed_subgraph_goes_on_from_its_failed_node(saved):
    calls = []
    broken = line(a=counted(calls, "a"), b=lambda state: 1 / 0).compile()
    with pytest.raises(ZeroDivisionError):
        saved(line(inner=broken)).run({})
    mended = line(a=counted(calls, "a"), b=say("b")).compile()
    assert saved(line(inner=mended)).run()["seen"] == ["a", "b"]
    assert calls == ["a"]


def test_a_graph_given_its_own_thread_is_no_subgraph(saved):
    other = line(a=say("a")).compile(InMemorySaver())
    elsewhere = {"configurable": {"thread_id": "elsewhere"}}
    saved(line(call=lambda state: {"box": other.invoke({}, elsewhere)})).run({})
    assert other.get_state(elsewhere).values == {"seen": ["a"]}


def test_a_subgraph_inherits_context_store_and_settings(plain):
    def node(state, config, runtime, store):
        return {"box": (config["configurable"]["user"], runtime.context, store)}

    store = stepgraph.InMemoryStore()
    inner = line(node=node).compile()
    for nested in (inner, lambda state: inner.invoke(state)):
        app = plain(line(nested=nested), store=store)
        output = app.run({}, {"configurable": {"user": "u"}}, context={"model": "m"})
        assert output["box"] == ("u", {"model": "m"}, store)


def test_after_an_edit_a_node_may_call_another_subgraph(saved):
    refund, replace = line(refund=ask("refund?")).compile(), line(replace=ask("replace?")).compile()
    app = saved(line(call=lambda s: (refund if s["box"] == "refund" else replace).invoke({})))
    app.run({"box": "refund"})
    app.edit({"box": "replace"})
    assert [question.value for question in app.run()["__interrupt__"]] == ["replace?"]
    assert list(app.questions()) == ["replace?"]
    assert app.run(Command(resume="yes"))["seen"] == [("replace?", "yes")]


def test_a_deep_copy_of_a_nodes_config_still_nests(saved):
    inner = line(gate=ask("?")).compile()
    app = saved(line(call=lambda state, config: inner.invoke({}, copy.deepcopy(config))))
    app.run({})
    assert app.run(Command(resume=1))["seen"] == [("?", 1)]
