"""What a dropped connection, a lost claim or a restarted server does to a run."""

import contextlib
import itertools
import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from stepgraph import DisconnectedError, PostgresSaver, RecordError, ThreadBusyError
from stepgraph.record.decisions import Decisions
from stepgraph.record.postgres import session
from stepgraph.record.postgres.link import Link
from stepgraph.record.store import Record
from tests.engine.graphs import THREAD, Notes, counted, line, say
from tests.record import logs, processes

FATES = ["request", "reply", "stall"]
posix = pytest.mark.skipif(sys.platform == "win32", reason="It needs POSIX's signals or fork.")


@pytest.fixture(params=["stepgraph", "langgraph"])
def app(request):
    """Makes a chain of nodes on one runtime, with its saver on a URL."""

    def make(url, **nodes):
        if request.param == "stepgraph":
            return line(**nodes).compile(stack.enter_context(PostgresSaver(url)))
        from langgraph.graph import StateGraph

        from stepgraph.bridge import Saver

        graph = StateGraph(Notes).add_sequence(list(nodes.items()))
        return graph.set_entry_point(next(iter(nodes))).compile(stack.enter_context(Saver(url)))

    with contextlib.ExitStack() as stack:
        yield make


def run(graph, given, config=THREAD):
    return graph.invoke(given, config, durability="sync")


def done(record, thread="t"):
    rows = record.history(thread).task_rows()
    return [task.node for task in rows if task.status == "done" and task.node != "__start__"]


def test_a_step_is_one_round_trip(relay):
    nodes = {f"n{n}": lambda state: {"seen": [relay.trips]} for n in range(10)}
    with PostgresSaver.from_conn_string(relay.url) as saver:
        saver.setup()
        trips = line(**nodes).compile(saver).invoke({}, THREAD)["seen"]
    assert trips == list(range(trips[0], trips[0] + 10))


@pytest.mark.parametrize("fate", FATES)
def test_a_run_goes_on_when_the_connection_drops_in_a_steps_commit(app, relay, record, fate):
    calls = []

    def cut(state):
        relay.fail(fate)
        return {"seen": ["b"]}

    graph = app(relay.url, a=counted(calls, "a"), b=counted(calls, "b", cut), c=counted(calls, "c"))
    assert run(graph, {})["seen"] == calls == done(record) == ["a", "b", "c"]
    assert record.thread("t").status == "finished" and not record.is_busy("t")


@pytest.mark.parametrize("fate", ["request", "reply"])
def test_a_drop_at_any_round_trip_loses_and_doubles_no_step(app, relay, record, fate):
    graph = app(relay.url, a=say("a"), b=say("b"))
    for after in itertools.count():
        config, began = {"configurable": {"thread_id": str(after)}}, relay.trips
        relay.fail(fate, after)
        try:
            result = run(graph, {}, config)
        except DisconnectedError:
            result = run(graph, None if graph.get_state(config).metadata else {}, config)
        assert result["seen"] == done(record, str(after)) == ["a", "b"]
        if relay.trips - began <= after:
            break
    assert after > 5


@pytest.mark.parametrize(("fate", "stored"), [("request", 0), ("stall", 0), ("reply", 1)])
def test_a_transaction_that_has_read_reports_truly_whether_it_committed(
    relay, record, fate, stored
):
    expected = pytest.raises(DisconnectedError, match="was not stored")
    with contextlib.closing(Record(relay.url)) as own:
        with contextlib.nullcontext() if stored else expected, own.db:
            logs.decision(own, "t")
            relay.fail(fate)
        assert len(Decisions(own.db).search()) == len(Decisions(record.db).errands("t")) == stored


@pytest.mark.parametrize("crash", [False, True])
def test_a_run_waits_for_a_restart_and_has_its_claim_again(app, postgres, record, crash):
    with ThreadPoolExecutor() as pool:

        def restart(state):
            postgres.stop(crash=crash)
            pool.submit(postgres.start)
            return {"seen": ["a"]}

        graph = app(record.db.source, a=restart, b=lambda state: {"box": record.is_busy("t")})
        assert run(graph, {}) == {"seen": ["a"], "box": True}
    assert done(record) == ["a", "b"]


def test_a_long_outage_is_a_clear_error_and_the_run_resumes_later(app, postgres, record, impatient):
    calls = []

    def stop(state):
        if calls == ["a", "b"]:
            postgres.stop()
        return {"seen": ["b"]}

    graph = app(record.db.source, a=counted(calls, "a"), b=counted(calls, "b", stop))
    with pytest.raises(DisconnectedError, match=r"Cannot reach postgresql://tester@127"):
        run(graph, {})
    postgres.start()
    assert run(graph, None)["seen"] == done(record) == ["a", "b"]
    assert calls == ["a", "b", "b"]


@pytest.mark.parametrize("rival", ["holds", "has written"])
def test_a_writer_whose_thread_was_taken_over_cannot_commit(postgres, record, relay, rival):
    with contextlib.closing(Record(relay.url)) as own, own.claim("t"):
        journal = logs.thread(own, by="first")
        postgres.restart()
        with contextlib.ExitStack() as holding:
            holding.enter_context(record.claim("t"))
            if rival == "has written":
                logs.thread(record, by="rival")
                holding.close()
            before = record.history("t").checkpoints()
            logs.checkpoint(journal, {"by": "late"})
            with pytest.raises(ThreadBusyError, match="'t' was"):
                journal.flush()
            assert record.history("t").checkpoints() == before


@posix
def test_a_frozen_host_loses_its_claim_in_the_stated_time_and_cannot_commit(record):
    code = """if True:
        import sys
        from stepgraph import ThreadBusyError
        from stepgraph.record.postgres import session
        from stepgraph.record.store import Record
        from tests.record import logs
        session.CLAIM_SECONDS = 1
        record = Record(input())
        with record.claim("t"):
            journal = logs.thread(record)
            print("held", flush=True)
            sys.stdin.read()
            logs.checkpoint(journal)
            try:
                journal.flush()
            except ThreadBusyError as error:
                print(error)"""
    with processes.start(code) as holder:
        try:
            holder.stdin.write(f"{record.db.source}\n".encode())
            holder.stdin.flush()
            assert holder.stdout.readline() == b"held\n"
            holder.send_signal(signal.SIGSTOP)
            while record.is_busy("t"):
                threading.Event().wait(0.02)
            record.db.claims.take("t")
        finally:
            holder.send_signal(signal.SIGCONT)
        assert b"taken over" in holder.communicate()[0]
    assert len(record.history("t").checkpoints()) == 1


def test_a_slow_node_keeps_its_connection_and_its_claim(record, monkeypatch):
    monkeypatch.setattr(session, "CLAIM_SECONDS", 2)
    with contextlib.closing(Record(record.db.source)) as own, own.claim("t"):
        before = own.db.rows("select pg_backend_pid()")
        record.db.rows("select pg_sleep(2.5)::text")
        assert record.is_busy("t") and own.db.rows("select pg_backend_pid()") == before


def test_ctrl_c_while_a_commit_is_under_way_doubles_nothing(record, monkeypatch):
    receive = Link._receive

    def interrupted(link):
        monkeypatch.setattr(Link, "_receive", receive)
        receive(link)
        raise KeyboardInterrupt

    with record.claim("t"):
        journal = logs.thread(record)
        logs.checkpoint(journal)
        monkeypatch.setattr(Link, "_receive", interrupted)
        with pytest.raises(KeyboardInterrupt):
            journal.flush()
        journal.flush()
    assert len(record.history("t").checkpoints()) == 2


def test_a_writer_does_not_wait_for_another_threads_transaction(record):
    with contextlib.closing(Record(record.db.source)) as other, record.db.writing("t"):
        logs.thread(record, "t")
        logs.thread(other, "u")
        assert [thread.id for thread in other.threads()] == ["u"]


def test_an_error_that_is_caught_inside_a_transaction_still_undoes_all_of_it(record):
    with pytest.raises(RecordError, match="missing"), record.db:
        logs.thread(record)
        with contextlib.suppress(RecordError):
            record.db.rows("select * from missing")
    assert record.threads() == []


@posix
def test_a_forked_child_has_its_own_connection_and_none_of_the_claims(record):
    def child():
        with pytest.raises(ThreadBusyError), record.claim("t"):
            pass
        logs.thread(record, "child")
        record.close()

    with record.claim("t"):
        before = record.db.rows("select pg_backend_pid()")
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        assert process.exitcode == 0 and record.thread("child") is not None
        assert record.db.rows("select pg_backend_pid()") == before
