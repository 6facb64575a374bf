"""Programs in the styles of real projects give on the Saver what they give on LangGraph's own."""

import asyncio
import contextlib
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolCallLimitMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, StateUpdate, interrupt

from tests.bridge.apps import State
from tests.bridge.differences import THREAD, answers, shown


def chain(*nodes, schema=State, **options):
    named = [(f"n{i}", node) for i, node in enumerate(nodes)]
    return StateGraph(schema).add_sequence(named).add_edge(START, "n0").compile(**options)


def say(text):
    return lambda state: {"trail": [text]}


def ask(state):
    return {"trail": [interrupt(f"{state.get('topic')}?")]}


def past(graph, config=THREAD):
    return [shown(snapshot) for snapshot in graph.get_state_history(config)]


def finish(graph, given, durability):
    result = graph.invoke(given, THREAD, durability=durability)
    while isinstance(result, dict) and "__interrupt__" in result:
        given = Command(resume=answers(result["__interrupt__"]))
        result = graph.invoke(given, THREAD, durability=durability)
    return result


def a_subgraph_that_remembers_is_forked(saver, durability):
    inner = chain(lambda state: {"trail": [state["topic"]]}, ask, checkpointer=True)

    def call(state):
        return {"trail": [inner.invoke({"topic": state["topic"]})["trail"]]}

    graph = chain(say("a"), call, checkpointer=saver)
    for topic in "xy":
        yield finish(graph, {"topic": topic}, durability)
    for old in list(graph.get_state_history(THREAD))[1::2]:
        graph.invoke(None, graph.update_state(old.config, {"topic": "fork"}, "n0"))
        yield finish(graph, None, durability)
        yield finish(graph, {"topic": "z"}, durability)


def a_subgraph_is_replayed_from_inside(saver, durability):
    graph = chain(say("a"), chain(say("b"), ask, say("c"), ask), say("d"), checkpointer=saver)
    graph.invoke({}, THREAD, durability=durability)
    inside = graph.get_state(THREAD, subgraphs=True).tasks[0].state.config
    yield finish(graph, None, durability)
    for config in (inside, graph.update_state(inside, {"topic": "edited"})):
        graph.invoke(None, config, durability=durability)
        yield shown(graph.get_state(THREAD, subgraphs=True))
        yield finish(graph, None, durability)


def subgraphs_are_gathered_in_a_function(saver, durability):
    inner = chain(say("in"), ask)

    async def both(state):
        found = await asyncio.gather(*(part(topic) for topic in "xy"))
        return {"trail": found}

    @task
    async def part(topic):
        return (await inner.ainvoke({"topic": topic}))["trail"]

    graph, given = chain(both, checkpointer=saver), {}
    for _ in range(3):
        result = asyncio.run(graph.ainvoke(given, THREAD, durability=durability))
        asked = result.pop("__interrupt__", ())
        given = Command(resume=answers(asked)) if asked else None
    yield result


def a_run_is_cancelled_and_goes_on(saver, durability):
    async def main():
        reached, ran = asyncio.Event(), []

        async def slow(state):
            ran.append("slow")
            if not reached.is_set():
                reached.set()
                await asyncio.Event().wait()
            return {"trail": ["slow"]}

        graph = chain(say("a"), chain(say("b"), slow), say("c"), checkpointer=saver)
        run = asyncio.create_task(graph.ainvoke({}, THREAD, durability=durability))
        await reached.wait()
        run.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await run
        due = (await graph.aget_state(THREAD)).next
        return due, await graph.ainvoke(None, THREAD, durability=durability), ran

    yield asyncio.run(main())


def a_stream_is_left_at_its_question(saver, durability):
    graph = chain(say("a"), ask, say("b"), checkpointer=saver)
    for chunk in graph.stream({}, THREAD, durability=durability):
        if "__interrupt__" in chunk:
            break
    yield shown(graph.get_state(THREAD))
    yield graph.invoke(Command(resume="yes"), THREAD, durability=durability)


def a_failed_step_keeps_its_finished_sibling(saver, durability):
    ran, faults, seen = [], [KeyError("once")], asyncio.Event()

    async def fails(state):
        await seen.wait()
        if faults:
            raise faults.pop()

    builder = StateGraph(State).add_node(fails).add_edge(START, "fails").add_edge(START, "works")
    builder.add_node("works", lambda state: ran.append(1) or {"trail": ["works"]})
    graph = builder.compile(checkpointer=saver)

    async def first():
        async for _ in graph.astream({}, THREAD, durability=durability):
            seen.set()

    with pytest.raises(KeyError):
        asyncio.run(first())
    yield shown(graph.get_state(THREAD))
    yield asyncio.run(graph.ainvoke(None, THREAD, durability=durability)), ran


def an_error_handler_asks(saver, durability):
    builder = StateGraph(State).add_node("n", lambda state: 1 / 0, error_handler=ask)
    yield finish(builder.add_edge(START, "n").compile(checkpointer=saver), {}, durability)


def a_run_goes_on_past_its_limit(saver, durability):
    builder = StateGraph(State).add_node("n", say("x")).add_edge(START, "n")
    builder.add_conditional_edges("n", lambda state: "n" if len(state["trail"]) < 40 else END)
    graph = builder.compile(checkpointer=saver)
    with pytest.raises(GraphRecursionError):
        graph.invoke({}, THREAD | {"recursion_limit": 25}, durability=durability)
    yield graph.invoke(None, THREAD, durability=durability), past(graph)


def an_entrypoint_loops_over_tasks(saver, durability):
    ran = []

    @task
    def double(n):
        ran.append(n)
        return n * 2

    @task
    def nested(n):
        return double(n).result(), interrupt(n)

    @entrypoint(checkpointer=saver)
    def flow(given, *, previous=None):
        doubled = [future.result() for future in [double(n) for n in given]]
        return entrypoint.final(value=[previous, doubled, *nested(9).result()], save=doubled)

    for given in ([1, 2, 3], [4]):
        yield finish(flow, given, durability), sorted(ran)
    yield finish(flow, None, durability)


def an_agent_is_reviewed(saver, durability):
    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    def pay(amount: int):
        """Pays."""
        return f"paid {amount}"

    calls = [{"name": "pay", "args": {"amount": n}, "id": str(n)} for n in range(20)]
    replies = [AIMessage("", tool_calls=calls[n : n + 4]) for n in range(0, 20, 4)]
    middleware = [HumanInTheLoopMiddleware({"pay": True}), ToolCallLimitMiddleware(thread_limit=99)]
    model = Model(messages=iter([*replies, "done"]))
    agent = create_agent(model, [pay], middleware=middleware, checkpointer=saver)
    result = agent.invoke({"messages": "go"}, THREAD, durability=durability)
    while "__interrupt__" in result:
        decisions = {"decisions": [{"type": kind} for kind in ("approve", "reject") * 2]}
        result = agent.invoke(Command(resume=decisions), THREAD, durability=durability)
    yield [(m.type, m.content) for m in agent.get_state(THREAD).values["messages"]]


def a_delta_channel_is_updated_and_forked(saver, durability):
    def extend(state, writes):
        return [*(state or ()), *(item for write in writes for item in write)]

    class Log(TypedDict):
        trail: Annotated[list, DeltaChannel(extend)]

    graph = chain(say("a"), ask, say("b"), schema=Log, checkpointer=saver)
    yield finish(graph, {"trail": ["in"]}, durability)
    graph.update_state(THREAD, {"trail": ["edit"]}, "n0")
    yield graph.get_state(THREAD).values
    graph.invoke(Command(update={"trail": ["told"]}), THREAD, durability=durability)
    yield graph.get_state(THREAD).values
    yield finish(graph, None, durability)
    yield finish(graph, {"trail": ["again"]}, durability)
    old = next(s for s in graph.get_state_history(THREAD) if s.next == ("n1",))
    yield graph.invoke(None, graph.update_state(old.config, {"trail": ["fork"]}, "n1"))
    yield graph.invoke(None, old.config, durability=durability)["trail"]
    yield [snapshot.values for snapshot in graph.get_state_history(THREAD)]


def a_thread_is_seeded_deleted_and_used_again(saver, durability):
    graph = chain(say("a"), ask, checkpointer=saver)
    steps = [[StateUpdate({"trail": ["seed"]}, "__input__")], [StateUpdate({"topic": "t"}, "n0")]]
    graph.bulk_update_state(THREAD, steps)
    yield finish(graph, None, durability), past(graph)
    saver.delete_thread("t")
    yield past(graph), finish(graph, {}, durability)


def a_node_uses_other_threads_and_reads_its_own(saver, durability):
    other, elsewhere = chain(say("o"), checkpointer=saver), uuid.UUID(int=7)

    def call(state):
        there = other.invoke({}, {"configurable": {"thread_id": elsewhere}})
        return {"trail": [there["trail"], bool(past(graph)) or durability != "sync"]}

    graph = chain(say("a"), call, ask, checkpointer=saver)
    yield finish(graph, {}, durability), finish(graph, {}, durability)
    yield past(other, {"configurable": {"thread_id": elsewhere}})


def two_runs_overlap_on_one_thread(saver, durability):
    inside, released = threading.Event(), threading.Event()

    def wait(state):
        if state["topic"] == "slow":
            inside.set()
            released.wait()
        return {"trail": [state["topic"]]}

    graph = chain(say("a"), wait, say("b"), ask, checkpointer=saver)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(graph.invoke, {"topic": "slow"}, THREAD, durability="sync")
        inside.wait()
        try:
            yield graph.invoke({"topic": "quick"}, THREAD, durability=durability)["trail"]
        finally:
            released.set()
        yield slow.result()["trail"]
    yield shown(graph.get_state(THREAD))
    yield finish(graph, None, durability)


def old_messages_are_changed_in_place(saver, durability):
    changes = [
        lambda message: setattr(message, "content", "changed"),
        lambda message: message.additional_kwargs.update(n=1),
        lambda message: message.additional_kwargs.update(n=True),
        lambda message: setattr(message, "name", None),
        lambda message: setattr(message, "extra", (1, 2.0)),
    ]
    nodes = [lambda s, c=c: c(s["messages"][3]) or {"messages": "more"} for c in changes]
    graph = chain(*nodes, schema=MessagesState, checkpointer=saver)
    graph.invoke({"messages": ["hello"] * 20}, THREAD, durability="sync")
    for snapshot in list(graph.get_state_history(THREAD))[:-1]:
        messages = snapshot.values["messages"]
        yield len(messages), messages[3].content, repr(messages[3].additional_kwargs)


def history_is_filtered(saver, durability):
    graph = chain(say("a"), ask, checkpointer=saver)
    for user in ("ann", "bo"):
        config = {"configurable": {"thread_id": "t", "user": user}, "metadata": {"n": len(user)}}
        graph.invoke({}, config, durability=durability)
    for wanted in ({"user": "bo"}, {"n": 3, "step": 1}, {"source": "input"}, {"gone": 1}, {}):
        yield [s.metadata for s in graph.get_state_history(THREAD, filter=wanted)]
    newest = graph.get_state(THREAD).config
    yield [shown(s) for s in graph.get_state_history(newest)]
    yield [shown(s) for s in graph.get_state_history(THREAD, before=newest, limit=1)]
    yield shown(graph.get_state({"configurable": {"thread_id": "t", "checkpoint_id": "none"}}))


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
@pytest.mark.parametrize(
    "project",
    [
        a_subgraph_that_remembers_is_forked,
        a_subgraph_is_replayed_from_inside,
        subgraphs_are_gathered_in_a_function,
        a_run_is_cancelled_and_goes_on,
        a_stream_is_left_at_its_question,
        a_failed_step_keeps_its_finished_sibling,
        an_error_handler_asks,
        a_run_goes_on_past_its_limit,
        an_entrypoint_loops_over_tasks,
        an_agent_is_reviewed,
        a_delta_channel_is_updated_and_forked,
        a_thread_is_seeded_deleted_and_used_again,
        a_node_uses_other_threads_and_reads_its_own,
        two_runs_overlap_on_one_thread,
        old_messages_are_changed_in_place,
        history_is_filtered,
    ],
)
def test_an_app_sees_the_same_on_the_saver(project, durability, saver, record):
    expected = list(project(InMemorySaver(), durability))
    assert list(project(saver, durability)) == expected
    assert not record.is_busy("t")
    assert record.thread("t").status != "running"
