"""Subgraphs under retries, handlers, handoffs and changes in place."""

import gc
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage

from stepgraph import START, Command, MessagesState, RetryPolicy, StateGraph, interrupt
from tests.engine.graphs import THREAD, Notes, ask, counted, fan, line, say

AT_ONCE = RetryPolicy(0, jitter=False)


def single(node, **options):
    return StateGraph(Notes).add_node("outer", node, **options).add_edge(START, "outer")


def handoff(name):
    return Command(graph=Command.PARENT, goto=name, update={"seen": [f"to {name}"]})


@pytest.mark.parametrize(
    "inner",
    [
        line(a=lambda state: [handoff("y"), handoff("z")]),
        fan(a=lambda state: handoff("y"), b=lambda state: handoff("z")),
    ],
)
def test_every_command_of_a_step_reaches_the_parent(saved, inner):
    app = saved(single(inner.compile()).add_node("y", say("y")).add_node("z", say("z")))
    assert app.run({}, THREAD | {"max_concurrency": 1})["seen"] == ["to y", "to z", "y", "z"]


@pytest.mark.parametrize("checkpointer", [None, True])
def test_a_retry_starts_its_subgraph_afresh(saved, checkpointer):
    tries = []
    inner = line(a=lambda state: {"seen": [state["box"]]}).compile(checkpointer)

    def call(state):
        tries.append(1)
        output = inner.invoke({"box": len(tries)})
        if len(tries) == 2:
            raise ConnectionError
        return {"box": output["seen"]}

    app = saved(single(call, retry_policy=AT_ONCE))
    assert app.run({})["box"] == [1]
    assert app.run({})["box"] == ([1, 3] if checkpointer else [3])


def test_a_pause_does_not_bring_back_a_failed_attempts_calls(saved):
    tries = []
    first = line(gate=lambda state: interrupt("?") and None if len(tries) > 1 else None).compile()
    second = line(count=lambda state: {"box": len(tries)}).compile()

    def call(state):
        tries.append(1)
        first.invoke({})
        output = second.invoke({})
        if len(tries) == 1:
            raise ConnectionError
        return output

    app = saved(single(call, retry_policy=AT_ONCE))
    app.run({})
    assert app.run(Command(resume=True))["box"] == 3


def test_a_handlers_subgraph_is_not_taken_for_its_nodes(saved):
    calls = []
    broken = line(a=say("a"), b=lambda state: 1 / 0).compile()
    spare = line(work=counted(calls, "work"), gate=ask("?")).compile()
    app = saved(single(broken, error_handler=lambda state: spare.invoke({})))
    app.run({})
    assert app.run(Command(resume=1))["seen"] == ["work", ("?", 1)]
    assert calls == ["work"]


def test_a_subgraph_that_its_node_builds_can_be_read(saved):
    app = saved(single(lambda state: line(made=say("a"), anew=ask("?")).compile().invoke({})))
    app.run({})
    gc.collect()
    inside = app.state(subgraphs=True).tasks[0].state
    assert (inside.values, inside.next) == ({"seen": ["a"]}, ("anew",))
    assert app.run(Command(resume=1))["seen"] == ["a", ("?", 1)]


def push(state):
    state["seen"].append("pushed")


@pytest.mark.parametrize("checkpointer", [None, False])
def test_a_change_in_place_after_a_write_reaches_the_parent(plain, saved, checkpointer):
    inner = line(b=say("b"), push=push, c=say("c")).compile(checkpointer)
    graph = line(a=say("a"), middle=line(inner=inner).compile())
    for app in (plain(graph), saved(graph)):
        assert app.run({})["seen"] == ["a", "b", "pushed", "c"]


def test_a_message_appended_and_returned_is_passed_up_once(plain, saved):
    def reply(state):
        state["messages"].append(AIMessage("reply"))
        return state

    graph = line(MessagesState, inner=line(MessagesState, reply=reply).compile())
    for app in (plain(graph), saved(graph)):
        updates, values = app.stream({"messages": "hi"}, stream_mode=["updates", "values"])[-2:]
        assert updates[1]["inner"]["messages"][-1].content == "reply"
        assert [message.content for message in values[1]["messages"]] == ["hi", "reply"]


def test_a_subgraphs_change_in_place_does_not_undo_an_edit_of_its_parent(saved):
    app = saved(line(a=say("a"), inner=line(push=push, gate=ask("?")).compile()))
    app.run({})
    app.edit({"seen": ["edit"]})
    assert app.run(Command(resume=1))["seen"] == ["a", "edit", "pushed", ("?", 1)]


def extend(old, new):
    old.extend(new)
    return old


class Extended(TypedDict):
    seen: Annotated[list | None, extend]


def test_a_reducer_that_works_in_place_does_not_double_what_is_passed_up(plain):
    inner = line(Extended, x=say("x"), y=say("y")).compile()
    assert plain(line(Extended, inner=inner)).run({})["seen"] == ["x", "y"]
