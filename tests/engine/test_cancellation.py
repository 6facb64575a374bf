"""Calls that are cancelled, interrupted or timed out, and what a call leaves behind."""

import asyncio
import concurrent.futures
import contextlib
import gc
import itertools
import pickle
import threading
import weakref

import pytest

from stepgraph import (
    END,
    START,
    Command,
    NodeTimeoutError,
    Send,
    SqliteSaver,
    StateGraph,
    interrupt,
)
from stepgraph.record.journal import Journal
from stepgraph.runtime import async_driver
from stepgraph.runtime.run import Run
from tests.engine.graphs import THREAD, App, Notes, ask, counted, line, say


def sent(node, count):
    graph = StateGraph(Notes).add_node("work", node)
    return graph.set_conditional_entry_point(
        lambda state: [Send("work", {"box": n}) for n in range(count)]
    )


@pytest.mark.parametrize("commit", [1, 2, 3])
def test_a_call_cancelled_in_a_commit_keeps_its_thread_until_that_ends(
    tmp_path, monkeypatch, commit
):
    calls, claimed, flush = [], [], Journal.flush
    saver = SqliteSaver(tmp_path / "runs.db")
    graph = line(a=counted(calls, "a"), b=counted(calls, "b")).compile(saver)
    over = threading.Event()

    async def main():
        loop, task = asyncio.get_running_loop(), asyncio.create_task(graph.ainvoke({}, THREAD))

        def cancelling(journal):
            if len(claimed) + 1 == commit:
                loop.call_soon_threadsafe(task.cancel)
                over.wait(0.05)  # Only a call that wrongly ends first cuts this short.
            claimed.append(saver.record.is_busy("t"))
            flush(journal)

        monkeypatch.setattr(Journal, "flush", cancelling)
        await asyncio.wait([task])
        over.set()
        return task.cancelled(), len(claimed)

    with saver:
        cancelled, commits = asyncio.run(main())
        assert cancelled and commits >= commit and all(claimed)
        assert saver.record.thread("t").status == ("finished" if commit == 3 else "paused")
        assert graph.invoke(None, THREAD)["seen"] == calls == ["a", "b"]


def test_a_subgraph_that_outlives_its_timeout_stops_and_writes_nothing(saver):
    calls, timed_out, began = [], threading.Event(), threading.Event()
    slow = lambda state: began.set() or (timed_out.wait(5) and None)  # noqa: E731
    inner = line(slow=slow, after=counted(calls, "after")).compile()

    with concurrent.futures.ThreadPoolExecutor() as threads:

        async def call(state, config):
            future = threads.submit(inner.invoke, {}, config)
            began.wait(5)
            await asyncio.wrap_future(future)

        graph = StateGraph(Notes).add_node("call", call, timeout=0.01).add_edge(START, "call")
        with pytest.raises(NodeTimeoutError):
            App(graph.compile(saver), use_async=True).run({})
        last = saver.record.thread("t").last
        timed_out.set()
    assert calls == []
    assert saver.record.thread("t").last == last


def test_gathered_subgraphs_all_reach_their_questions(saver):
    calls = []

    async def work(state):
        for _ in range(state["box"] * 200):
            await asyncio.sleep(0)
        calls.append(state["box"])

    inner = line(work=work, gate=lambda state: {"box": interrupt(state["box"])}).compile()

    async def call(state):
        outputs = await asyncio.gather(*(inner.ainvoke({"box": n}) for n in range(3)))
        return {"box": [output["box"] for output in outputs]}

    app = App(line(call=call).compile(saver), use_async=True)
    asked = app.run({})["__interrupt__"]
    assert app.run(Command(resume={q.id: q.value * 10 for q in asked}))["box"] == [0, 10, 20]
    assert sorted(calls) == [0, 1, 2]


def test_sync_tasks_that_wait_for_a_thread_do_not_start_after_a_failure():
    calls, failed = [], threading.Event()

    def work(state):
        calls.append(state["box"])
        if state["box"] == 0:
            raise ZeroDivisionError
        failed.wait(0.05)

    async def main():
        asyncio.get_running_loop().set_default_executor(concurrent.futures.ThreadPoolExecutor(1))
        await sent(work, 40).compile().ainvoke({})

    with pytest.raises(ZeroDivisionError):
        asyncio.run(main())
    assert len(calls) < 40


def test_many_async_subgraphs_share_a_few_threads(tmp_path):
    async def work(state):
        return {"seen": [state["box"]]}

    before = threading.active_count()
    with SqliteSaver(tmp_path / "runs.db") as saver:
        app = App(sent(line(work=work).compile(), 200).compile(saver), use_async=True)
        assert app.run({})["seen"] == list(range(200))
    assert threading.active_count() - before <= async_driver._RECORD_THREADS


@pytest.fixture
def no_collection():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def test_old_states_are_freed_as_the_run_goes(plain, no_collection):
    class Large:
        pass

    made = []

    def make(state, config):
        alive = sum(reference() is not None for reference in made)
        made.append(weakref.ref(large := Large()))
        return {"box": large, "seen": [alive]}

    graph = line(make=make).add_conditional_edges(
        "make", lambda s: "make" if len(made) < 20 else END
    )
    assert max(plain(graph).run({})["seen"]) <= 2


@pytest.mark.parametrize("last", [say("b"), ask("?"), lambda state: 1 / 0])
def test_a_call_leaves_no_run_for_the_garbage_collector(saver, no_collection, last):
    def runs():
        return sum(type(thing) is Run for thing in gc.get_objects())

    graph, before = line(a=say("a"), inner=line(last=last).compile()).compile(saver), runs()
    with contextlib.suppress(ZeroDivisionError):
        graph.invoke({}, THREAD)
    assert runs() == before


@pytest.mark.parametrize("statement", ["begin immediate", "commit"])
@pytest.mark.parametrize("nth", [0, 1])
def test_ctrl_c_during_a_write_loses_and_repeats_nothing(saver, monkeypatch, statement, nth):
    calls, database, seen = [], saver.record.db, itertools.count()
    graph = line(a=counted(calls, "a"), b=counted(calls, "b")).compile(saver)
    graph.shape_in(saver.record)
    rows = database.rows

    def interrupted(sql, *parameters):
        result = rows(sql, *parameters)
        if sql == statement and next(seen) == nth:
            raise KeyboardInterrupt
        return result

    monkeypatch.setattr(database, "rows", interrupted)
    with pytest.raises(KeyboardInterrupt):
        graph.invoke({}, THREAD)
    assert saver.record.thread("t").reason == "stopped"
    assert graph.invoke(None, THREAD)["seen"] == calls == ["a", "b"]


def test_a_timeout_error_can_cross_processes():
    error = NodeTimeoutError("a", 2.0, kind="run", run_timeout=1.0)
    twin = pickle.loads(pickle.dumps(error))
    assert (str(twin), twin.node, twin.timeout) == (str(error), "a", 1.0)
