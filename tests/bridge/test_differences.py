"""Seeded random programs, and some hard ones, keep LangGraph's results."""

import asyncio
import contextlib

import pytest
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from stepgraph.bridge import Saver
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Watcher
from tests.bridge.apps import App, State, Topic, Trail
from tests.bridge.differences import (
    INPUT,
    TRAVEL,
    OneStep,
    Reference,
    in_the_studio,
    on_langgraph,
    use,
)
from tests.bridge.test_projects import ask, chain, say

MOVES = {
    "answers": ["go on"] * 4 + ["answer one", "answer plainly", "no answer", "start"],
    "edits": ["go on"] * 4 + ["command", "goto", "update", "update inside", "clear", "start"],
    "travel": ["go on"] * 5 + TRAVEL,
}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("moves", MOVES)
def test_a_random_app_sees_the_same_on_the_saver(moves, seed):
    with Saver(":memory:") as saver:
        uses = (use(seed, each, MOVES[moves]) for each in (saver, Reference()))
        for ours, theirs in zip(*uses, strict=True):
            assert ours == theirs


@pytest.mark.parametrize("watcher", [Watcher, OneStep])
@pytest.mark.parametrize("seed", range(8))
def test_a_random_program_runs_each_node_as_often_in_the_studio(seed, watcher):
    ours, theirs = App(seed), App(seed)
    with contextlib.closing(Record(":memory:")) as record:
        state = in_the_studio(ours.compile(), [INPUT], record, watcher)
    assert state == on_langgraph(theirs.compile(), [INPUT])
    assert sorted(ours.ran) == sorted(theirs.ran)


def topic(state):
    return {"trail": [state["topic"]]}


def calling(inner, topics):
    def call(state):
        return {"trail": [inner.invoke({"topic": topic})["trail"] for topic in topics]}

    return call


def remembering_node():
    return chain(say("a"), chain(topic, ask, say("b"), checkpointer=True), say("c"))


def remembering_call():
    return chain(calling(chain(topic, ask, checkpointer=True), "x"), say("c"))


def remembering_loop():
    return chain(calling(chain(topic, say("b"), checkpointer=True), "xy"), say("c"))


def remembering_within_a_subgraph():
    return chain(chain(say("a"), calling(chain(topic, say("b"), checkpointer=True), "x")))


def remembering_around_a_subgraph():
    return chain(calling(chain(topic, chain(say("a"), say("b")), checkpointer=True), "x"))


def forgetful():
    return chain(calling(chain(topic, say("b"), checkpointer=False), "xy"), ask)


def gathering():
    inner = chain(topic, ask, say("b"))

    async def both(state):
        found = await asyncio.gather(*(inner.ainvoke({"topic": topic}) for topic in "xy"))
        return {"trail": [each["trail"] for each in found]}

    return chain(both, say("c"))


def in_tasks():
    inner = chain(topic, ask, say("b"))
    part = task(lambda topic: inner.invoke({"topic": topic})["trail"], name="part")
    return chain(lambda state: {"trail": [f.result() for f in [part("x"), part("y")]]}, say("c"))


def swarm():
    def agent(name, other):
        def act(state):
            update = {"trail": [f"{name} {interrupt(name)}"]}
            goto = other if len(state["trail"]) < 6 else END
            return Command(update=update, goto=goto, graph=Command.PARENT)

        return chain(say(name), act)

    builder = StateGraph(State).add_node("a", agent("a", "b")).add_node("b", agent("b", "a"))
    return builder.add_edge(START, "a").compile()


def map_reduce():
    inner = StateGraph(State, input_schema=Topic, output_schema=Trail)
    inner.add_sequence([topic, ask]).add_edge(START, "topic")
    builder = StateGraph(State).add_node("map", inner.compile()).add_edge("map", "reduce")
    builder.add_node("reduce", say("end"), defer=True)
    return builder.add_conditional_edges(
        START, lambda state: [Send("map", {"topic": str(n)}) for n in range(3)]
    ).compile()


def handled_subgraph():
    inner = chain(say("a"), say("b"), lambda state: 1 / 0)
    builder = StateGraph(State).add_node("n", inner, error_handler=ask)
    return builder.add_edge(START, "n").compile()


def handlers_that_ask():
    def twice(state):
        return {"trail": [interrupt(1), interrupt(2)]}

    builder = StateGraph(State).add_node("a", chain(ask, ask, ask)).add_edge(START, "a")
    for name, handler in (("b", twice), ("c", calling(chain(topic, ask, say("c")), "x"))):
        builder.add_node(name, lambda state: 1 / 0, error_handler=handler).add_edge(START, name)
    return builder.compile()


def an_entrypoint_that_calls_graphs():
    inner = chain(topic, ask, say("b"))
    part = task(lambda topic: inner.invoke({"topic": topic})["trail"], name="part")

    @entrypoint()
    def flow(given):
        return {"trail": [part(given["topic"]).result(), inner.invoke({"topic": "own"})["trail"]]}

    return chain(calling(flow, "xy"))


@pytest.mark.parametrize("watcher", [Watcher, OneStep])
@pytest.mark.parametrize(
    "build",
    [
        remembering_node,
        remembering_call,
        remembering_loop,
        remembering_within_a_subgraph,
        remembering_around_a_subgraph,
        forgetful,
        gathering,
        in_tasks,
        swarm,
        map_reduce,
        handled_subgraph,
        handlers_that_ask,
        an_entrypoint_that_calls_graphs,
    ],
)
def test_two_turns_of_a_project_end_the_same_in_the_studio(build, watcher):
    inputs = [INPUT, {"topic": "second"}]
    with contextlib.closing(Record(":memory:")) as record:
        assert in_the_studio(build(), inputs, record, watcher) == on_langgraph(build(), inputs)
