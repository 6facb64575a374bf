"""Finished work stays finished, and a thread has one writer."""

import collections
import multiprocessing
import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from stepgraph import END, Command, RecordError, SqliteSaver, ThreadBusyError, interrupt
from tests.engine import crashing
from tests.engine.graphs import THREAD, counted, line, say

_METHOD = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
PROCESSES = multiprocessing.get_context(_METHOD)
PROCESSES.set_forkserver_preload(["stepgraph", "pydantic.json_schema", "pydantic.type_adapter"])


def exit_codes(target, *argument_lists):
    processes = [PROCESSES.Process(target=target, args=arguments) for arguments in argument_lists]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
        process.kill()
    return [process.exitcode for process in processes]


def recorded_as_done(saver):
    if saver.record.thread("t") is None:
        return set()
    history = saver.record.history("t")
    tasks = [task for task in history.task_rows() if task.status == "done" and len(task.node) == 1]
    return {history.value(task.writes[0].value)[0] for task in tasks}


@pytest.mark.parametrize("batch", range(8))
def test_200_kills_lose_and_repeat_no_finished_step(tmp_path, batch):
    expected = [f"{name} {n}" for n in range(crashing.ROUNDS) for name in "abcde"]
    for seed in range(batch * 25, batch * 25 + 25):
        folder = tmp_path / str(seed)
        folder.mkdir()
        assert exit_codes(crashing.run_until_killed, (folder, seed)) != [0]
        graph = crashing.build(folder)
        with graph.checkpointer as saver:
            assert saver.record.db.rows("pragma integrity_check") == [("ok",)]
            finished = recorded_as_done(saver)
            in_flight = set((folder / "effects").read_text().splitlines()) - finished
            assert len(in_flight) <= 1 or {entry[0] for entry in in_flight} == {"b", "c"}
            assert crashing.finish(graph)["seen"] == expected
        effects = collections.Counter((folder / "effects").read_text().splitlines())
        assert effects == collections.Counter([*expected, *in_flight])


def test_a_crash_in_a_router_does_not_repeat_its_node(tmp_path):
    assert exit_codes(crashing.die_in_router, (tmp_path / "runs.db",)) not in ([0], [1])
    with SqliteSaver(tmp_path / "runs.db") as saver:
        graph = line(a=say("second life")).add_conditional_edges("a", lambda state: END)
        assert graph.compile(saver).invoke(None, THREAD) == {"seen": ["first life"]}


def test_eight_processes_share_one_new_file(tmp_path):
    names = [f"p{n}" for n in range(8)]
    assert exit_codes(crashing.share, *[(tmp_path / "runs.db", n, 25) for n in names]) == [0] * 8
    with SqliteSaver(tmp_path / "runs.db") as saver:
        graph = line(a=say("a"), b=say("b")).compile(saver)
        for name in names:
            state = graph.get_state({"configurable": {"thread_id": name}})
            assert state.values == {"seen": [name] * 25, "box": 25}


def test_a_full_disk_fails_the_step_and_the_run_goes_on_later(tmp_path):
    calls = []
    connection = sqlite3.connect(tmp_path / "runs.db", check_same_thread=False)
    large = counted(calls, "large", lambda state: {"box": os.urandom(500_000)})
    graph = line(a=counted(calls, "a"), large=large, b=counted(calls, "b")).compile(
        SqliteSaver(connection)
    )
    connection.execute("pragma max_page_count = 60")  # SQLite reports this as it does a full disk.
    with pytest.raises(RecordError, match="disk is full"):
        graph.invoke({}, THREAD)
    state = graph.get_state(THREAD)
    assert (state.values, state.next, calls) == ({"seen": ["a"]}, ("large",), ["a", "large"])
    connection.execute("pragma max_page_count = 100000")
    assert graph.invoke(None, THREAD)["seen"] == ["a", "b"]
    connection.close()


def test_a_busy_thread_refuses_a_second_run_answer_edit_or_delete(saved):
    inside, leave, payments = threading.Event(), threading.Event(), []

    def approve(state):
        interrupt("pay?")
        inside.set()
        leave.wait(30)

    app = saved(line(approve=approve, pay=counted(payments, "pay")))
    app.run({})
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(app.run, Command(resume="yes"))
        assert inside.wait(30)
        for second in (
            lambda: app.run(Command(resume="yes")),
            lambda: app.run({}),
            lambda: app.edit({"box": 1}),
            lambda: app.graph.checkpointer.delete_thread("t"),
        ):
            with pytest.raises(ThreadBusyError, match="'t' is busy"):
                second()
        leave.set()
    assert first.result() == {"seen": ["pay"]}
    assert payments == ["pay"]
