"""Retries, timeouts, caches, error handlers, and their defaults."""

import asyncio
import contextvars
import threading

import httpx
import httpx2
import pytest

from stepgraph import (
    START,
    CachePolicy,
    Command,
    InMemoryCache,
    NodeCancelledError,
    NodeError,
    NodeTimeoutError,
    RetryPolicy,
    Send,
    StateGraph,
    TimeoutPolicy,
    interrupt,
)
from tests.engine.graphs import THREAD, App, Notes, counted, fan, line, say

AT_ONCE = RetryPolicy(0, jitter=False)


def single(node, **options):
    return StateGraph(Notes).add_node("a", node, **options).add_edge(START, "a")


def raising(error):
    def node(state):
        raise error

    return node


@pytest.mark.parametrize(
    ("policy", "error", "attempts"),
    [
        (AT_ONCE, ConnectionError, 3),
        (AT_ONCE, ValueError, 1),
        (AT_ONCE._replace(retry_on=ValueError, max_attempts=4), ValueError, 4),
        (
            [AT_ONCE._replace(retry_on=[KeyError]), AT_ONCE._replace(max_attempts=2)],
            ConnectionError,
            2,
        ),
    ],
)
def test_a_node_is_retried_as_its_policy_says(saved, policy, error, attempts):
    calls = []
    app = saved(single(counted(calls, "a", raising(error)), retry_policy=policy))
    with pytest.raises(error):
        app.run({})
    assert len(calls) == app.record.task_rows()[-1].attempts == attempts


def test_an_error_handler_takes_over_after_the_retries(saved):
    def handler(state, error: NodeError):
        return Command(update={"seen": [f"{error.node}: {error.error}"]}, goto="undo")

    graph = single(raising(ConnectionError("down")), retry_policy=AT_ONCE, error_handler=handler)
    graph.add_node("undo", say("undo")).add_node("next", say("next")).add_edge("a", "next")
    app = saved(graph)
    assert app.stream({}) == [
        {"__error_handler__a": {"seen": ["a: down"]}},
        {"undo": {"seen": ["undo"]}},
    ]


def test_a_handler_that_asks_does_not_repeat_its_node(saved):
    calls = []

    def handler(state, error):
        return {"box": (interrupt("retry?"), repr(error.error))}

    app = saved(single(counted(calls, "a", raising(KeyError("k"))), error_handler=handler))
    app.run({})
    assert app.run(Command(resume="no"))["box"] == ("no", "KeyError('k')")
    assert calls == ["a"]


def test_defaults_merge_in_any_order_and_yield_to_a_nodes_own(plain):
    calls = []
    graph = StateGraph(Notes).set_node_defaults(retry_policy=AT_ONCE)
    graph.add_node("a", counted(calls, "a", raising(ConnectionError)))
    graph.add_node(
        "b",
        counted(calls, "b", raising(ConnectionError)),
        retry_policy=RetryPolicy(max_attempts=1),
        error_handler=say("own"),
    )
    graph.set_node_defaults(error_handler=say("default")).add_edge(START, "a").add_edge(START, "b")
    assert plain(graph).run({})["seen"] == ["default", "own"]
    assert sorted(calls) == ["a", "a", "a", "b"]


def test_default_retries_cover_handlers_but_a_default_handler_or_cache_does_not(plain):
    calls = []
    handler = counted(calls, "handler", raising(ConnectionError))
    graph = single(raising(ValueError)).set_node_defaults(
        retry_policy=AT_ONCE, error_handler=handler
    )
    with pytest.raises(ConnectionError):
        plain(graph).run({})
    assert calls == ["handler"] * 3
    graph.set_node_defaults(error_handler=counted(calls, "fine"), cache_policy=CachePolicy())
    app = plain(graph, cache=InMemoryCache())
    assert app.run({}) == app.run({})
    assert calls.count("fine") == 2


def test_defaults_are_not_inherited_by_a_subgraph(plain):
    inner = line(a=raising(ValueError("inner"))).compile()
    graph = line(inner=inner).set_node_defaults(error_handler=lambda s, error: {"box": error.node})
    assert plain(graph).run({})["box"] == "inner"


def test_a_cached_result_is_reused_as_a_copy_until_cleared(plain):
    calls = []
    graph = single(counted(calls, "a", lambda state: {"box": []}), cache_policy=CachePolicy())
    graph.add_node("b", lambda state: state["box"].append(1)).add_edge("a", "b")
    app = plain(graph, cache=InMemoryCache())
    assert (
        app.run({"box": {"x": 1, "y": 2}})["box"]
        == app.run({"box": {"y": 2, "x": 1}})["box"]
        == [1]
    )
    assert app.stream({"box": {"x": 1, "y": 2}})[0]["__metadata__"] == {"cached": True}
    app.run({"box": "other"})
    assert len(calls) == 2
    app.graph.clear_cache(["a"])
    app.run({"box": "other"})
    assert len(calls) == 3


@pytest.mark.parametrize(
    ("policy", "runs"),
    [
        (CachePolicy(key_func=lambda s: "same"), 1),
        (CachePolicy(key_func=lambda s: "same", ttl=0), 2),
    ],
)
def test_a_cache_follows_its_key_function_and_lifetime(plain, policy, runs):
    calls = []
    app = plain(single(counted(calls, "a"), cache_policy=policy), cache=InMemoryCache())
    app.run({"box": 1})
    app.run({"box": 2})
    assert len(calls) == runs


def test_an_answer_is_never_served_from_the_cache(saved):
    graph = single(lambda state: {"box": interrupt("pay?")}, cache_policy=CachePolicy())
    app = saved(graph, cache=InMemoryCache())
    app.run({})
    app.run(Command(resume="yes"))
    assert "__interrupt__" in app.run({}, {"configurable": {"thread_id": "other"}})


async def hang(state):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("graph", "kind"),
    [
        (single(hang, timeout=0.01), "run"),
        (single(hang, timeout=TimeoutPolicy(idle_timeout=0.01, run_timeout=60)), "idle"),
        (single(line(b=hang).compile(), timeout=0.01), "run"),
        (
            StateGraph(Notes)
            .add_node("a", hang)
            .set_conditional_entry_point(lambda s: Send("a", {}, timeout=0.01)),
            "run",
        ),
    ],
)
def test_a_node_that_hangs_times_out(saver, graph, kind):
    with pytest.raises(NodeTimeoutError) as caught:
        App(graph.compile(saver), use_async=True).run({})
    assert (caught.value.node, caught.value.kind, caught.value.timeout) == ("a", kind, 0.01)


def test_heartbeats_keep_an_idle_timeout_away():
    async def busy(state, runtime):
        while True:
            runtime.heartbeat()
            await asyncio.sleep(0)

    graph = single(busy, timeout=TimeoutPolicy(idle_timeout=0.2, run_timeout=0.4))
    with pytest.raises(NodeTimeoutError, match="run timeout"):
        App(graph.compile(), use_async=True).run({})


def test_a_failure_cancels_async_siblings_and_keeps_finished_ones(saver):
    async def done(state):
        return {"seen": ["done"]}

    async def fail(state):
        await asyncio.sleep(0)
        raise ValueError

    app = App(fan(done=done, fail=fail, hang=hang).compile(saver), use_async=True)
    with pytest.raises(ValueError):
        app.run({})
    assert (app.state().values, app.state().next) == ({"seen": ["done"]}, ("fail", "hang"))


def test_a_cancelled_run_frees_its_thread_and_a_stray_cancellation_is_an_error(saver):
    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(single(hang).compile(saver).ainvoke({}, THREAD), 0.2)
        with pytest.raises(NodeCancelledError):
            await single(stray).compile(saver).ainvoke({}, THREAD)

    async def stray(state):
        raise asyncio.CancelledError

    asyncio.run(main())


def test_parallel_nodes_overlap_up_to_max_concurrency(plain):
    meeting, inside = threading.Barrier(3), []

    def node(state):
        inside.append(1)
        peak = len(inside)
        meeting.wait(10)
        inside.pop()
        meeting.wait(10)
        return {"seen": [peak]}

    output = plain(fan(**dict.fromkeys("abcdef", node))).run({}, {"max_concurrency": 3})
    assert max(output["seen"]) == 3


def test_a_node_sees_the_callers_context_variables_and_keeps_its_own(plain):
    variable = contextvars.ContextVar("variable")
    variable.set("caller")

    def node(state):
        seen = variable.get()
        variable.set("node")
        return {"seen": [seen]}

    assert plain(line(a=node, b=node)).run({})["seen"] == ["caller", "caller"]
    assert variable.get() == "caller"


@pytest.mark.parametrize("client", [httpx, httpx2])
@pytest.mark.parametrize(("status", "again"), [(404, False), (503, True)])
def test_of_http_errors_only_the_servers_own_are_retried(client, status, again):
    error = client.HTTPStatusError("no", request=None, response=client.Response(status))
    assert RetryPolicy().covers(error) is again
