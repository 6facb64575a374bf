"""An app that changes only its checkpointer behaves as before, and leaves a full record."""

import asyncio
import collections
import contextlib
import datetime
import operator
import subprocess
import sys
from pathlib import Path
from typing import Annotated, TypedDict

import pydantic.v1
import pytest
from langchain_core.messages import AIMessage
from langgraph.channels import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.func import entrypoint, task
from langgraph.graph import StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send, interrupt

from stepgraph.bridge import Saver
from stepgraph.bridge.runner import LangGraphRunner
from stepgraph.errors import CodecError, ThreadBusyError
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Request
from tests.bridge import graphs, rows

THREAD = {"configurable": {"thread_id": "t"}}
GRAPHS = [graphs.counting, graphs.uneven, graphs.fanning, graphs.asking, graphs.nested]
INPUT = {"n": 0, "items": ["a", "ask", "b"]}


def test_it_passes_the_base_conformance_tests(source):
    @checkpointer_test(name="Saver")
    async def saver():
        async with Saver(source) as made:
            yield made
            for thread in made.record.threads(limit=1000):
                made.delete_thread(thread.id)

    report = asyncio.run(validate(saver))
    results = report.results.values()
    assert [failure for result in results for failure in result.failures] == []
    assert report.passed_all_base()
    assert sum(result.tests_passed for result in results) >= 58


@pytest.fixture
def record(source):
    with contextlib.closing(Record(source)) as record:
        yield record


def converse(graph, call):
    outputs = [call(graph, INPUT)]
    while "__interrupt__" in outputs[-1]:
        outputs[-1]["__interrupt__"] = [asked.value for asked in outputs[-1]["__interrupt__"]]
        outputs.append(call(graph, Command(resume=f"answer {len(outputs)}")))
    return outputs


def seen_by_app(graph):
    return [
        (s.values, s.next, s.metadata["step"], s.metadata["source"], [t.result for t in s.tasks])
        for s in graph.get_state_history(THREAD)
    ]


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("build", GRAPHS)
def test_an_app_sees_what_it_would_with_langgraphs_own(build, is_async, durability, saver, record):
    def call(graph, given):
        if is_async:
            return asyncio.run(graph.ainvoke(given, THREAD, durability=durability))
        return graph.invoke(given, THREAD, durability=durability)

    ours, theirs = build(checkpointer=saver), build(checkpointer=InMemorySaver())
    assert converse(ours, call) == converse(theirs, call)
    if (
        durability != "async"
    ):  # With that, LangGraph's own may save a join as the next step left it.
        assert seen_by_app(ours) == seen_by_app(theirs)
    assert rows.status(record) == ("finished", "")
    assert not record.is_busy("t")


@pytest.mark.parametrize("build", GRAPHS)
def test_an_apps_record_equals_the_one_that_the_studio_makes(build, saver, record):
    converse(build(checkpointer=saver), lambda graph, given: graph.invoke(given, THREAD))
    with contextlib.closing(Record(":memory:")) as studio:
        runner = LangGraphRunner(build(), studio, name="LangGraph")
        runner.start(Request(thread="t"), INPUT)
        for turn in (1, 2):
            if asked := rows.questions(studio):
                runner.resume(Request(thread="t"), dict.fromkeys(asked, f"answer {turn}"))
        assert rows.outline(record) == rows.outline(studio)
    history = record.history("t")
    ids = {due.id for c in history.checkpoints() if not c.ns for due in c.due}
    steps = build(checkpointer=saver).get_state_history(THREAD)
    assert ids == {due.id for step in steps for due in step.tasks}
    assert record.shape(record.history("t").runs()[0].shape) == runner.describe()


def test_time_travel_and_updates_become_branches(saver, record):
    views = []
    for checkpointer in (saver, InMemorySaver()):
        graph = graphs.counting(checkpointer=checkpointer)
        graph.invoke({"n": 0}, THREAD)
        old = next(s for s in graph.get_state_history(THREAD) if s.values.get("n") == 1)
        graph.invoke(None, old.config)
        graph.invoke(None, graph.update_state(old.config, {"n": 7}))
        graph.update_state(THREAD, {"log": ["note"]})
        views.append(seen_by_app(graph))
    assert views[0] == views[1]
    history = record.history("t")
    assert len(history.branches()) == 2
    assert [run.kind for run in history.runs()] == ["start", "resume", "edit", "resume", "edit"]
    edits = [step for step in rows.outline(record) if step["place"][1] == "update"]
    assert [[row[0] for row in step["ran"]] for step in edits] == [["__edit__"]] * 2
    assert [[due[0] for due in step["due"]] for step in edits] == [["report"], []]
    assert rows.state(record) == {"n": 7, "log": ["add", "report", "note"]}
    assert rows.status(record) == ("finished", "")


def test_a_resume_at_an_old_checkpoint_leaves_the_first_outcome_on_its_branch(saver, record):
    graph = graphs.nested(checkpointer=saver)
    graph.invoke({"n": 1}, THREAD)
    paused = graph.get_state(THREAD).config
    assert graph.invoke(Command(resume="a"), THREAD)["n"] == 3
    graph.invoke(Command(resume="a"), paused)
    history = record.history("t")
    assert len(history.branches()) == 1
    assert history.values(history.latest("", history.line(0))) == rows.state(record)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_static_pause_shows_in_the_threads_status(when, saver, record):
    graph = graphs.counting(checkpointer=saver, **{f"interrupt_{when}": ["add"]})
    graph.invoke({"n": 1}, THREAD)
    assert rows.status(record) == ("paused", when)
    graph.update_state(THREAD, {"items": ["x"]})
    assert rows.status(record) == ("paused", when)
    graph.invoke(None, THREAD)
    assert rows.status(record) == ("finished", "")


def test_failures_are_recorded_with_the_users_traceback(saver, record):
    with pytest.raises(ZeroDivisionError):
        graphs.single(lambda s: {"n": 1 // s["n"]}, compiled={"checkpointer": saver}).invoke(
            {"n": 0}, THREAD
        )
    (failed,) = record.history("t").moment().tasks.values()
    assert rows.status(record) == ("failed", "")
    assert '1 // s["n"]' in failed.error.traceback
    with pytest.raises(GraphRecursionError):
        graphs.counting(checkpointer=saver).invoke({"n": -9}, THREAD | {"recursion_limit": 3})
    assert record.history("t").runs()[-1].error.type == "GraphRecursionError"


def test_the_record_is_readable_and_the_thread_busy_while_the_app_runs(saver, record):
    def look(state):
        with pytest.raises(ThreadBusyError):
            LangGraphRunner(graphs.counting(), record, name="g").start(Request(thread="t"), {})
        return {"log": [rows.status(record)[0], record.is_busy("t"), rows.state(record)["n"]]}

    graph = graphs.single(look, compiled={"checkpointer": saver})
    assert graph.invoke({"n": 5}, THREAD, durability="sync")["log"] == ["running", True, 5]


def test_an_app_cannot_write_to_a_thread_that_the_studio_holds(saver, record):
    with record.claim("t"), pytest.raises(ThreadBusyError):
        graphs.counting(checkpointer=saver).invoke({"n": 0}, THREAD)
    assert record.thread("t") is None


def test_a_stream_left_half_read_does_not_block_the_next_run(saver, record):
    graph = graphs.counting(checkpointer=saver)
    stream = graph.stream({"n": -5}, THREAD, durability="sync")
    next(stream)
    assert graph.invoke({"n": 5}, THREAD)["n"] == 6
    stream.close()
    assert rows.status(record) == ("finished", "")
    assert not record.is_busy("t")


def test_the_app_and_the_studio_take_turns_on_a_thread(saver, record):
    app, studio = (
        graphs.asking(checkpointer=saver),
        LangGraphRunner(graphs.asking(), record, name="g"),
    )
    app.invoke({"n": 0}, THREAD)
    studio.edit(Request(thread="t"), {"n": 9})
    studio.resume(Request(thread="t"), dict.fromkeys(rows.questions(record), "studio"))
    assert app.invoke(Command(resume="app"), THREAD) == {
        "n": 9,
        "log": ["studio", "app", "side", "after"],
    }


def test_a_change_in_place_does_not_reach_the_checkpoint_before_it(saver, record):
    def grow(state):
        state["items"].append("x")
        return {"n": state["n"] + 1}

    builder = StateGraph(graphs.State).add_node(grow).add_edge(graphs.START, "grow")
    builder.add_conditional_edges("grow", lambda s: "grow" if s["n"] < 50 else graphs.END)
    builder.compile(checkpointer=saver).invoke(
        {"n": 0, "items": []}, THREAD | {"recursion_limit": 99}
    )
    states = [step["state"] for step in rows.outline(record)[1:]]
    assert [len(state["items"]) for state in states] == list(range(51))


@pytest.mark.parametrize("limit", [None, 1])
@pytest.mark.parametrize("is_async", [False, True])
def test_wide_steps_on_many_threads_at_once_lose_no_row(is_async, limit, saver, record):
    graph, items = graphs.fanning(checkpointer=saver), [str(n) for n in range(40)]
    configs = [{"configurable": {"thread_id": n}, "max_concurrency": limit} for n in range(4)]
    given = [{"items": items}] * len(configs)
    if is_async:
        asyncio.run(graph.abatch(given, configs))
    else:
        graph.batch(given, configs)
    for thread in "0123":
        ran = [row for step in rows.outline(record, thread)[2:] for row in step["ran"]]
        assert [writes[0][1][0] for _, _, writes, *_ in ran] == ["plan", *items, "sum"]
        assert rows.status(record, thread) == ("finished", "")


def test_a_step_is_on_disk_before_the_next_and_a_dead_apps_thread_is_free(record):
    code = f"""
import os
from stepgraph.bridge import Saver
from tests.bridge import graphs

class Fatal(list):
    def append(self, name):
        if name == "b":
            os._exit(9)

graph = graphs.fanning(calls=Fatal(), checkpointer=Saver({record.db.source!r}))
graph.invoke({{"items": ["b"]}}, {THREAD!r}, durability="sync")
"""
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 9
    )
    assert (rows.status(record), record.is_busy("t")) == (("running", ""), False)
    LangGraphRunner(graphs.fanning(), record, name="g").resume(Request(thread="t"))
    assert rows.state(record)["log"] == ["plan", "b", "sum"]


def test_a_commands_update_and_goto_are_recorded(saver, record):
    results = []
    for checkpointer in (saver, InMemorySaver()):
        graph = graphs.asking(checkpointer=checkpointer)
        graph.invoke({"n": 0}, THREAD)
        graph.invoke(Command(resume="one", update={"log": ["note"]}), THREAD)
        results.append(graph.invoke(Command(resume="two", goto="after"), THREAD))
    assert results[0] == results[1] == rows.state(record)
    assert rows.outline(record)[2]["ran"][0][:3] == ("__edit__", "done", [("log", ["note"], False)])


def test_a_subgraph_that_hands_over_to_its_parent_ends_its_task(saver, record):
    inner = graphs.single(lambda state: Command(graph=Command.PARENT, goto="next", update={"n": 1}))
    builder = (
        StateGraph(graphs.State).add_node("inner", inner).add_node("next", graphs.says("next"))
    )
    graph = builder.add_edge(graphs.START, "inner").compile(checkpointer=saver)
    assert graph.invoke({"n": 0}, THREAD) == {"n": 1, "log": ["next"]}
    assert rows.before(record, "next").due[0].why[0].kind == "goto"
    runner = LangGraphRunner(graph, record, name="g")
    runner.start(Request(thread="again"), {"n": 0})
    assert rows.outline(record, "again") == rows.outline(record)


def test_secrets_in_the_config_are_not_stored(tmp_path):
    with Saver(tmp_path / "app.db") as saver:
        given = {"thread_id": "t", "api_key": "sk-very-secret", "user": "ada"}
        graph = graphs.counting(checkpointer=saver)
        graph.invoke({"n": 0}, {"configurable": given})
        assert graph.get_state(THREAD).metadata["user"] == "ada"
    assert b"very-secret" not in (tmp_path / "app.db").read_bytes()


class Old(pydantic.v1.BaseModel):
    name: str


class Moment(datetime.datetime):
    pass


def test_values_that_only_langgraph_can_take_apart_are_kept_and_shown_as_data(saver, record):
    store = InMemoryStore()
    store.put(("users",), "ada", {"likes": "tea"})
    odd = [
        Old(name="v1"),
        {"to": Send("only", {"n": 1})},
        Moment(2026, 1, 2),
        collections.defaultdict(lambda: 1, a=2),
        store.get(("users",), "ada"),
    ]
    graph = graphs.single(lambda state: {"log": odd}, compiled={"checkpointer": saver})
    graph.invoke({"n": 0}, THREAD)
    assert graph.get_state(THREAD).values["log"] == odd
    history = record.history("t")
    shown = history.values(history.checkpoints()[-1], inert=True)["log"]
    assert shown[0].fields["value"] == {"name": "v1"}


def test_a_value_that_nothing_can_store_fails_the_run_and_names_its_key(saver, record):
    graph = graphs.single(lambda state: {"log": [object()]}, compiled={"checkpointer": saver})
    with pytest.raises(CodecError, match="'log'"):
        graph.invoke({"n": 0}, THREAD)
    assert rows.status(record) == ("failed", "")


def concatenate(items, writes):
    return items + [item for write in writes for item in write]


@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize(
    "channel", [DeltaChannel(concatenate, snapshot_frequency=3), TranscriptChannel(list)]
)
def test_channels_that_langgraph_saves_in_pieces_are_whole_in_the_record(
    channel, durability, saver, record
):
    def reply(state):
        return {
            "messages": [AIMessage(str(len(state["messages"])), id=f"{len(state['messages'])}")]
        }

    schema = TypedDict("Chat", {"messages": Annotated[list, channel]})  # noqa: UP013
    graph = graphs.single(reply, schema, compiled={"checkpointer": saver})
    for turn in range(1, 5):
        given = {"messages": [AIMessage("in", id=f"in{turn}")]}
        result = graph.invoke(given, THREAD, durability=durability)
        assert len(result["messages"]) == 2 * turn
        assert rows.state(record) == result == graph.get_state(THREAD).values


def test_an_entrypoint_keeps_its_finished_tasks_and_its_memory(saver, record):
    calls = []

    @task
    def square(n):
        calls.append(n)
        return n * n

    @entrypoint(checkpointer=saver)
    def flow(n, *, previous=None):
        return square(n).result() + interrupt("add?") + (previous or 0)

    flow.invoke(3, THREAD)
    assert list(rows.questions(record).values()) == ["add?"]
    assert flow.invoke(Command(resume=1), THREAD) == 10
    flow.invoke(2, THREAD)
    assert flow.invoke(Command(resume=1), THREAD) == 15
    assert calls == [3, 2]
    assert rows.state(record) == {"result": 15, "previous": 15}
    assert [row[0] for row in rows.outline(record)[1]["ran"]] == ["square", "flow"]


def test_storage_grows_with_what_changed(tmp_path):
    schema = TypedDict("Chat", {"messages": Annotated[list, operator.add]})  # noqa: UP013
    builder = StateGraph(schema)
    builder.add_node("say", lambda s: {"messages": [f"{len(s['messages']):0500}"]})
    builder.add_edge(graphs.START, "say")
    builder.add_conditional_edges(
        "say", lambda s: "say" if len(s["messages"]) < 300 else graphs.END
    )
    with Saver(tmp_path / "app.db") as saver:
        builder.compile(checkpointer=saver).invoke({}, THREAD | {"recursion_limit": 400})
    assert (tmp_path / "app.db").stat().st_size < 300 * 4000


def test_without_langgraph_the_import_says_what_to_install():
    code = "import sys; sys.modules['langgraph'] = None; import stepgraph; import stepgraph.bridge"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "stepgraph[langgraph]"' in result.stderr
