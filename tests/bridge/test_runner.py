"""Debugging a graph on LangGraph itself."""

import asyncio
import contextlib
import sys
import threading
from dataclasses import dataclass
from typing import Any

import pytest
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore, Item
from langgraph.types import CachePolicy, Command, RetryPolicy, interrupt
from pydantic import BaseModel, Field, field_validator

from stepgraph.bridge import loading
from stepgraph.bridge.runner import LangGraphRunner
from stepgraph.errors import (
    AnswerError,
    EmptyInputError,
    InvalidUpdateError,
    ThreadBusyError,
    UnsupportedError,
)
from stepgraph.record.longterm import SqliteStore
from stepgraph.record.models import Output, Why
from stepgraph.record.shape import UNKNOWN
from stepgraph.runtime.interface import Halted, Request, Watcher
from tests.bridge import graphs, rows
from tests.bridge.graphs import END, START, State

T = Request(thread="t")


class StopAt(Watcher):
    def __init__(self, *nodes):
        self.nodes = set(nodes)

    def gate(self, gate):
        if self.nodes & set(gate.nodes):
            raise Halted("breakpoint")


class OneStep(Watcher):
    """Lets one step through, as the Step button does after a restart."""

    def __init__(self):
        self.passed = 0

    def gate(self, gate):
        if not gate.reentry:
            self.passed += 1
            if self.passed > 1:
                raise Halted("step")


def stop_at(*nodes):
    return Request(thread="t", watcher=StopAt(*nodes))


def running(graph, record, **options):
    return LangGraphRunner(graph, record, name="g", **options)


def answer(runner, record, value, request=T):
    runner.resume(request, dict.fromkeys(rows.questions(record), value))


def last_row(record, node):
    return [row for row in record.history("t").task_rows() if row.node == node][-1]


@pytest.mark.parametrize(
    "build", [graphs.counting, graphs.uneven, graphs.fanning, graphs.asking, graphs.nested]
)
def test_stopping_after_every_step_changes_nothing(build, record):
    given = {"n": 0, "items": ["a", "ask"]}
    graph, config = build(checkpointer=InMemorySaver()), {"configurable": {"thread_id": "t"}}
    expected = graph.invoke(given, config)
    while "__interrupt__" in expected:
        expected = graph.invoke(Command(resume="yes"), config)

    running(build(), record).start(Request(thread="t", watcher=OneStep()), given)
    while rows.status(record)[0] == "paused":
        answer(running(build(), record), record, "yes", Request(thread="t", watcher=OneStep()))
    assert (rows.state(record), rows.status(record)) == (expected, ("finished", ""))


def test_a_gate_opens_only_once_its_checkpoint_is_on_disk(record):
    seen = []

    class Reader(Watcher):
        def gate(self, gate):
            seen.append([due.node for due in record.history("t").checkpoint(gate.checkpoint).due])

    running(graphs.nested(), record).start(Request(thread="t", watcher=Reader()), {"n": 1})
    assert seen == [["inner"], ["double"], ["confirm"]]


def test_an_answer_survives_a_stop_before_its_node_runs(record):
    runner = running(graphs.nested(), record)
    runner.start(T, {"n": 1})
    answer(runner, record, "four", stop_at("confirm"))
    assert (rows.status(record), rows.questions(record)) == (("paused", "breakpoint"), {})
    running(graphs.nested(), record).resume(T)
    assert rows.state(record)["n"] == 6


@pytest.mark.parametrize("swallows", [False, True])
def test_it_stops_inside_a_subgraph_that_a_function_looks_up(swallows, record):
    table = {"counting": graphs.counting()}

    def call(state):
        with contextlib.suppress(Exception) if swallows else contextlib.nullcontext():
            return {"n": table["counting"].invoke({"n": 0})["n"]}
        return {"n": -1}

    runner = running(graphs.single(call), record)
    runner.start(stop_at("report"), {"n": 0})
    assert rows.status(record) == ("paused", "breakpoint")
    inner = rows.before(record, "report")
    assert runner.state_types(inner.ns)["n"] is int
    assert runner.edit(Request(thread="t", checkpoint=inner.n), {"n": 40}).next == ["report"]
    runner.resume(T)
    assert rows.state(record)["n"] == 40


def test_parallel_subgraphs_wait_at_their_gates_together(record):
    together = threading.Barrier(2, timeout=20)

    class Meet(Watcher):
        def gate(self, gate):
            if gate.nodes == ["only"]:
                together.wait()

    builder = StateGraph(State)
    for name in ("left", "right"):
        builder.add_node(name, graphs.single(graphs.says(name))).add_edge(START, name)
    running(builder, record).start(Request(thread="t", watcher=Meet()), {"log": []})
    assert rows.state(record)["log"] == ["left", "right"]


def test_a_subgraph_that_remembers_takes_new_input_after_a_stop(record):
    inner = graphs.single(lambda state: {"n": state["n"] + 1}, compiled={"checkpointer": True})
    builder = StateGraph(State).add_node("inner", inner).add_edge(START, "inner")
    runner = running(builder, record)
    runner.start(T, {"n": 1})
    runner.start(stop_at("inner"), {"n": 10})
    runner.resume(T)
    assert rows.state(record)["n"] == 11


def test_a_subgraph_without_a_checkpointer_runs_as_part_of_its_node(record):
    inner = graphs.single(lambda s: {"n": interrupt("n?")}, compiled={"checkpointer": False})
    runner = running(graphs.single(inner), record)
    runner.start(T, {"n": 0})
    answer(runner, record, 3)
    assert rows.state(record)["n"] == 3


def test_replaying_inside_a_subgraph_keeps_its_earlier_steps_and_asks_again(record):
    calls = []
    runner = running(graphs.nested(calls=calls), record)
    runner.start(T, {"n": 1})
    answer(runner, record, "a")
    runner.resume(Request(thread="t", checkpoint=rows.before(record, "confirm").n))
    answer(runner, record, "abc")
    history = record.history("t")
    assert (rows.state(record)["n"], calls) == (5, ["double"])
    assert history.values(history.latest("", history.line(0)))["n"] == 3


def test_an_old_question_takes_another_answer_and_siblings_stay_finished(record):
    calls = []
    runner = running(graphs.asking(calls=calls), record)
    runner.start(T, {"n": 0})
    answer(runner, record, "one")
    second = rows.questions(record)
    answer(runner, record, "two")
    old = Request(thread="t", checkpoint=rows.before(record, "ask").n)
    runner.resume(old, dict.fromkeys(second, None))
    assert (rows.state(record)["log"], calls) == (["one", None, "side", "after"], ["side"])


def test_a_refused_answer_stores_nothing_and_the_others_go_ahead(record):
    def ask(state):
        return {"n": interrupt("n?", response_schema={"type": "integer"})}

    runner = running(graphs.single(ask), record)
    runner.start(T, {"n": 0})
    (question,), paused = rows.questions(record), record.thread("t")
    with pytest.raises(AnswerError, match="not of type 'integer'"):
        runner.resume(T, {question: "seven"})
    assert record.thread("t") == paused
    with pytest.raises(AnswerError, match="no open question 'other'"):
        runner.resume(T, {question: 7, "other": 1})
    assert rows.state(record)["n"] == 7
    with pytest.raises(AnswerError, match="no open question"):
        runner.resume(T, {question: 8})


class Even(BaseModel):
    n: int

    @field_validator("n")
    @classmethod
    def is_even(cls, n):
        if n % 2:
            raise ValueError("it is odd")
        return n


def test_an_answer_that_only_the_node_can_refuse_leaves_the_question_open(record):
    runner = running(graphs.single(lambda s: {"n": interrupt("?", response_schema=Even).n}), record)
    runner.start(T, {"n": 0})
    with pytest.raises(AnswerError, match="it is odd"):
        answer(runner, record, {"n": 1})
    assert rows.status(record) == ("paused", "question")
    answer(runner, record, {"n": 2})
    assert rows.state(record)["n"] == 2


def test_an_edit_asks_the_router_again_and_a_preview_stores_nothing(record):
    runner = running(graphs.counting(interrupt_before=["report"]), record)
    runner.start(T, {"n": 1})
    paused = record.thread("t")
    with record.claim("t"):
        assert runner.edit(T, {"n": 0}, preview=True).next == ["add"]
    assert record.thread("t") == paused
    edited = runner.edit(T, {"n": 0, "log": []})
    (due,) = record.history("t").checkpoint(edited.checkpoint).due
    assert due.why == [Why("route", "add", "more", "judge")]
    assert rows.status(record) == ("paused", "stopped")
    runner.resume(T)
    assert (rows.state(record)["log"], rows.status(record)) == (["add"] * 2, ("paused", "before"))


def test_an_edit_replaces_sends_and_keeps_the_work_of_those_that_stay(record):
    calls = []
    runner = running(graphs.fanning(calls=calls), record)
    runner.start(T, {"items": ["a", "b", "ask"]})
    asked = rows.questions(record)
    assert runner.edit(T, {"items": ["b", "ask", "c"]}).next == ["work", "work"]
    assert rows.questions(record) == asked
    answer(runner, record, "yes")
    assert rows.state(record)["log"] == ["plan", "b", "yes", "c", "sum"]
    assert sorted(calls) == ["a", "ask", "ask", "b", "c"]


def test_an_edit_that_takes_the_last_task_away_releases_deferred_nodes(record):
    builder = StateGraph(State).add_node("first", graphs.says("first")).add_edge(START, "first")
    builder.add_node("maybe", graphs.says("maybe")).add_node(
        "late", graphs.says("late"), defer=True
    )
    builder.add_edge("first", "late")
    builder.add_conditional_edges("first", lambda state: "maybe" if state["n"] else END)
    runner = running(builder, record)
    runner.start(stop_at("maybe"), {"n": 1})
    assert runner.edit(T, {"n": 0}).next == ["late"]
    assert runner.edit(T, {"n": 1}).next == ["maybe"]
    runner.resume(T)
    assert rows.state(record)["log"] == ["first", "maybe", "late"]


def test_a_finished_siblings_pending_write_does_not_undo_an_edit(record):
    builder = StateGraph(State).add_node("set", lambda state: {"n": 1})
    builder.add_node("ask", lambda state: {"log": [interrupt("?")]})
    runner = running(builder.add_edge(START, "set").add_edge(START, "ask"), record)
    runner.start(T, {"n": 0})
    runner.edit(T, {"n": 5})
    answer(runner, record, "yes")
    assert rows.state(record) == {"n": 5, "log": ["yes"]}


def test_an_edit_says_that_a_running_subgraph_will_not_see_it(record):
    runner = running(graphs.nested(), record)
    runner.start(T, {"n": 1})
    (note,) = runner.edit(T, {"n": 5}, preview=True).notes
    assert "'inner' has already begun" in note


class Strict(BaseModel):
    n: int = Field(0, ge=0)


def test_bad_calls_are_refused_with_the_cause(record):
    runner = running(graphs.single(lambda state: {}, Strict), record)
    with pytest.raises(EmptyInputError):
        runner.resume(T)
    with pytest.raises(InvalidUpdateError, match=r"'nn'.*nearest name is 'n'"):
        runner.start(T, {"nn": 1})
    assert record.thread("t") is None
    runner.start(stop_at("only"), {"n": 1})
    with pytest.raises(InvalidUpdateError, match="greater than or equal to 0"):
        runner.edit(T, {"n": -1})
    with pytest.raises(InvalidUpdateError, match="'only' is due"):
        running(graphs.counting(), record).resume(T)
    with record.claim("t"), pytest.raises(ThreadBusyError):
        runner.resume(T)
    assert len(record.history("t").runs()) == 1


def test_a_key_that_the_state_converts_takes_any_type(record):
    class Tagged(Strict):
        tags: list[str]

        @field_validator("tags", mode="before")
        @classmethod
        def split(cls, tags):
            return tags.split(",")

    runner = running(graphs.single(lambda state: {"n": len(state.tags)}, Tagged), record)
    assert runner.state_types() == {"n": int, "tags": Any}
    runner.start(T, {"tags": "a,b"})
    assert rows.state(record)["n"] == 2


def test_edited_messages_may_be_dicts(record):
    runner = running(graphs.single(lambda state: {}, MessagesState), record)
    runner.start(T, {"messages": [("user", "hi")]})
    runner.edit(T, {"messages": [{"role": "user", "content": "hello"}]})
    assert [message.content for message in rows.state(record)["messages"]] == ["hello"]


@pytest.mark.parametrize("fault", [lambda: 1 / 0, sys.exit])
def test_a_failed_node_or_router_is_mended_and_goes_on(fault, record):
    def build(router):
        builder = StateGraph(State).add_node("a", graphs.says("a")).add_node("b", graphs.says("b"))
        return builder.add_edge(START, "a").add_conditional_edges("a", router, ["b"])

    running(build(lambda state: fault()), record).start(T, {"n": 0})
    assert rows.status(record) == ("failed", "")
    assert "fault()" in last_row(record, "a").error.traceback
    running(build(lambda state: "b"), record).resume(T)
    assert rows.state(record)["log"] == ["a", "b"]


def test_attempts_output_and_changes_in_place_are_recorded(record):
    def flaky(state):
        live = runner.current_task()
        live.output.append(Output("stdout", "trying"))
        if len(live.output) < 3:
            raise ConnectionError
        state["items"].append("x")

    policy = RetryPolicy(initial_interval=0, jitter=False)
    runner = running(graphs.single(flaky, retry_policy=policy), record)
    runner.start(T, {"items": []})
    row = last_row(record, "only")
    assert (row.attempts, len(row.output)) == (3, 3)
    assert [(w.key, record.history("t").value(w.value)) for w in row.in_place] == [("items", ["x"])]
    assert runner.current_task() is None


def test_cache_hits_and_error_handlers_are_recorded(record):
    cached = graphs.single(
        graphs.says("x"), cache_policy=CachePolicy(), compiled={"cache": InMemoryCache()}
    )
    running(cached, record).start(Request(thread="warm"), {"n": 0})
    running(cached, record).start(T, {"n": 0})
    assert last_row(record, "only").cached
    handled = graphs.single(lambda state: 1 / 0, error_handler=graphs.says("handled"))
    running(handled, record).start(T, {"n": 0})
    assert rows.status(record) == ("finished", "")
    assert [row[1] for row in rows.outline(record)[-1]["ran"]] == ["failed", "done"]


@dataclass
class Context:
    user: str


def test_async_nodes_get_the_context_and_our_store(record):
    async def remember(state, runtime: Runtime[Context], store: BaseStore):
        await asyncio.sleep(0)
        await store.aput(("users",), runtime.context.user, {"n": state["n"]})
        return {"log": [isinstance(item, Item) for item in await store.asearch(("users",))]}

    builder = StateGraph(State, Context).add_node(remember).add_edge(START, "remember")
    store = SqliteStore(record.db)
    request = Request(thread="t", context={"user": "ada"})
    running(builder, record, store=store).start(request, {"n": 3})
    assert rows.state(record)["log"] == [True]
    assert store.get(("users",), "ada").value == {"n": 3}
    assert loading.server_runtime(store).store.get(("users",), "ada").value == {"n": 3}


def test_the_files_own_checkpointer_is_never_written_to(record):
    own = InMemorySaver()
    graph = graphs.counting(checkpointer=own)
    running(graph, record).start(T, {"n": 0})
    assert (graph.checkpointer, list(own.list(None))) == (own, [])


def test_an_entrypoint_is_drawn_answered_and_answered_again(record):
    calls = []

    @task
    def square(n):
        calls.append(n)
        return n * n

    @task
    def confirm(n):
        return n + interrupt(n)

    @entrypoint()
    def flow(n: int):
        return confirm(square(n).result()).result() + interrupt("more?")

    runner = running(flow, record)
    assert {node.name for node in runner.describe().nodes} == {"flow", "square", "confirm"}
    runner.start(T, 3)
    first = rows.questions(record)
    answer(runner, record, 1)
    answer(runner, record, 100)
    assert rows.state(record)["result"] == 110
    runner.resume(
        Request(thread="t", checkpoint=rows.before(record, "flow").n), dict.fromkeys(first, 2)
    )
    answer(runner, record, 200)
    assert (rows.state(record)["result"], calls) == (211, [3])


def test_an_unannotated_router_is_drawn_from_its_source(record):
    def pick(state):
        return "b" if state["n"] else state["items"][0]

    builder = StateGraph(State).add_edge(START, "a").add_conditional_edges("a", pick)
    for name in "abc":
        builder.add_node(name, graphs.says(name))
    edges = running(builder, record).describe().edges
    assert {(e.target, e.inferred) for e in edges if e.source == "a"} == {
        ("b", True),
        (UNKNOWN, True),
    }


@pytest.mark.parametrize("version", ["0.6.11", "2.0.0"])
def test_an_unsupported_version_is_named(version, monkeypatch):
    monkeypatch.setattr(loading.metadata, "version", lambda name: version)
    with pytest.raises(UnsupportedError, match=f"LangGraph {version} is installed"):
        loading.check_version()
