"""The engine beside LangGraph: the same program on both, with equal results and durability."""

import asyncio
import gc
import operator
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, TypedDict

from pydantic import BaseModel

import stepgraph

ROUNDS = 9
CONFIG = {"configurable": {"thread_id": "t"}, "recursion_limit": 100_000}
Saver = Callable[[], Any]
Timed = Callable[[], Any]


def langgraph() -> Any:
    from langgraph import graph, types
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.checkpoint.sqlite import SqliteSaver

    savers = {"InMemorySaver": InMemorySaver, "SqliteSaver": SqliteSaver}
    return SimpleNamespace(**vars(types) | vars(graph) | savers)


class Count(TypedDict):
    n: int


class CountModel(BaseModel):
    n: int


class Log(TypedDict):
    n: int
    log: Annotated[list[Any], operator.add]


class Large(TypedDict):
    n: int
    large: Any


def looping(api: Any, schema: Any, node: Any, steps: int, saver: Any = None) -> Any:
    def route(state: Any) -> str:
        count = state.n if schema is CountModel else state["n"]
        return str(api.END if count >= steps else "work")

    graph = api.StateGraph(schema).add_node("work", node).add_edge(api.START, "work")
    return graph.add_conditional_edges("work", route).compile(checkpointer=saver)


def count(state: Any) -> dict[str, Any]:
    return {"n": state["n"] + 1}


def chained(api: Any, length: int, saver: Any = None) -> Any:
    graph = api.StateGraph(Count).add_sequence([(f"n{i}", count) for i in range(length)])
    return graph.add_edge(api.START, "n0").compile(checkpointer=saver)


def invoking(graph: Any, given: Any) -> Timed:
    options = {"durability": "sync"} if graph.checkpointer else {}
    return lambda: graph.invoke(given, CONFIG, **options)


def loop(api: Any, saver: Saver) -> Timed:
    return invoking(looping(api, Count, count, 1000, saver()), {"n": 0})


def chain(api: Any, saver: Saver) -> Timed:
    return invoking(chained(api, 300), {"n": 0})


def async_loop(api: Any, saver: Saver) -> Timed:
    async def work(state: Any) -> dict[str, Any]:
        return count(state)

    graph = looping(api, Count, work, 1000)
    return lambda: asyncio.run(graph.ainvoke({"n": 0}, CONFIG))


def model_loop(api: Any, saver: Saver) -> Timed:
    return invoking(looping(api, CountModel, lambda state: {"n": state.n + 1}, 1000), {"n": 0})


def short_calls(api: Any, saver: Saver) -> Timed:
    graph = chained(api, 3)
    return lambda: [graph.invoke({"n": i}) for i in range(300)]


def sends(api: Any, saver: Saver) -> Timed:
    graph = api.StateGraph(Log).add_node("work", lambda item: {"log": [item["n"]]})
    graph.add_conditional_edges(
        api.START, lambda _: [api.Send("work", {"n": i}) for i in range(1000)]
    )
    graph.add_node("join", lambda state: {"n": len(state["log"])}).add_edge("work", "join")
    return invoking(graph.compile(checkpointer=api.InMemorySaver()), {"n": 0})


def subgraph_loop(api: Any, saver: Saver) -> Timed:
    return invoking(looping(api, Count, chained(api, 3), 300, api.InMemorySaver()), {"n": 0})


def pause_and_resume(api: Any, saver: Saver) -> Timed:
    graph = looping(api, Count, lambda state: {"n": state["n"] + api.interrupt("?")}, 200, saver())
    calls = [invoking(graph, {"n": 0}), *[invoking(graph, api.Command(resume=1))] * 200]
    return lambda: [call()["n"] for call in calls]


def text(n: int) -> str:
    return "".join(f"{(n + 1) * (i + 7) ** 5 % 99_991:05d}" for i in range(100))


def growing_graph(api: Any, saver: Saver, steps: int) -> Any:
    texts = [text(n) for n in range(steps)]

    def say(state: Any) -> dict[str, Any]:
        return count(state) | {"log": [{"role": "user", "content": texts[state["n"]]}]}

    return looping(api, Log, say, steps, saver())


def growing(api: Any, saver: Saver) -> Timed:
    return invoking(growing_graph(api, saver, 1000), {"n": 0})


def history(api: Any, saver: Saver) -> Timed:
    graph = growing_graph(api, saver, 300)
    invoking(graph, {"n": 0})()
    return lambda: [snapshot.values for snapshot in graph.get_state_history(CONFIG)]


def messages(api: Any, saver: Saver) -> Timed:
    from langchain_core.messages import AIMessage

    def say(state: Any) -> dict[str, Any]:
        return count(state) | {"messages": [AIMessage(text(state["n"]), id=str(state["n"]))]}

    schema = TypedDict("schema", {"n": int, "messages": Annotated[list[Any], api.add_messages]})  # noqa: UP013
    return invoking(looping(api, schema, say, 500, saver()), {"n": 0})


def wide(api: Any, saver: Saver) -> Timed:
    given = {"n": 0} | {f"key{i}": [i, str(i)] if i % 2 else str(i) for i in range(500)}
    schema = TypedDict("schema", dict.fromkeys(given, Any))
    return invoking(looping(api, schema, count, 200, saver()), given)


def large(value: Callable[[], Any]) -> Callable[[Any, Saver], Timed]:
    return lambda api, saver: invoking(
        looping(api, Large, count, 50, saver()), {"n": 0, "large": value()}
    )


@dataclass
class Workload:
    name: str
    prepare: Callable[[Any, Saver], Timed]
    units: int
    unit: str
    goal: int
    sqlite: bool = False


def workloads() -> Iterator[Workload]:
    yield Workload("One-node loop with a router", loop, 1000, "step", 15)
    yield Workload("300-node chain", chain, 300, "step", 15)
    yield Workload("The loop with an async node", async_loop, 1000, "step", 15)
    yield Workload("The loop with pydantic state", model_loop, 1000, "step", 10)
    yield Workload("Many 3-step invokes", short_calls, 300, "call", 10)
    yield Workload("1,000 Sends and a join, InMemorySaver", sends, 1, "run", 5)
    yield Workload("A 3-node subgraph in a loop, InMemorySaver", subgraph_loop, 100, "call", 5)
    yield Workload("The loop", loop, 1000, "step", 4, True)
    yield Workload("Pause and resume", pause_and_resume, 201, "call", 3, True)
    yield Workload("1,000 steps each adding a 500-byte message", growing, 1, "run", 8, True)
    yield Workload("Reading the history of 300 such steps", history, 1, "read", 2, True)
    big_text = large(lambda: text(1) * 20_000)
    big_list = large(lambda: [{"id": i, "text": text(i % 50)} for i in range(20_000)])
    for sqlite in (False, True):
        yield Workload(
            "500 LangChain messages under add_messages", messages, 500, "step", 1, sqlite
        )
        yield Workload("A state of 500 keys", wide, 200, "step", 1, sqlite)
        yield Workload("An unchanging 10 MB string, 50 steps", big_text, 50, "step", 1, sqlite)
        yield Workload(
            "An unchanging 10 MB list of dicts, 50 steps", big_list, 50, "step", 1, sqlite
        )


def measure(workload: Workload, api: Any) -> tuple[float, Any, int]:
    """One run on a new graph and file: its seconds, its result and the file's size."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "runs.db")
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            connection.execute("pragma synchronous = full")

            def saver() -> Any:
                return api.SqliteSaver(connection) if workload.sqlite else None

            timed = workload.prepare(api, saver)
            gc.collect()
            started = time.perf_counter()
            result = timed()
            seconds = time.perf_counter() - started
        return seconds, result, path.stat().st_size


def duration(seconds: float) -> str:
    return (
        f"{seconds * 1e6:.3g} µs"
        if seconds < 0.000_999
        else f"{seconds * 1e3:,.{seconds < 0.1:d}f} ms"
    )


def compare(workload: Workload, theirs: Any) -> str:
    rounds: list[tuple[float, float]] = []
    while len(rounds) < (ROUNDS if sum(map(sum, rounds)) < 10 else 3):
        their_time, expected, their_size = measure(workload, theirs)
        our_time, result, our_size = measure(workload, stepgraph)
        if result != expected:
            raise SystemExit(f"{workload.name}: the results differ.")
        rounds.append((their_time, our_time))
    slow, fast = (statistics.median(times) / workload.units for times in zip(*rounds, strict=True))
    sizes = f"{their_size / 1e6:,.1f} / {our_size / 1e6:.1f}" if workload.sqlite else ""
    name = workload.name + ", SQLite" * workload.sqlite
    cells = name, workload.unit, duration(slow), duration(fast), f"{slow / fast:.1f}x"
    return f"| {' | '.join(cells)} | {workload.goal}x | {sizes} |"


def import_time(module: str) -> float:
    program = (
        f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    )
    return statistics.median(
        float(subprocess.check_output([sys.executable, "-E", "-c", program])) for _ in range(ROUNDS)
    )


def main(only: str = "") -> None:
    theirs = langgraph()
    print("| Workload | Per | LangGraph | Stepgraph | Ratio | Goal | File, MB: theirs / ours |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for workload in workloads():
        if only in workload.name:
            print(compare(workload, theirs), flush=True)
    if only in "import":
        slow, fast = import_time("langgraph.graph"), import_time("stepgraph")
        print(f"| Import | run | {duration(slow)} | {duration(fast)} | {slow / fast:.1f}x | 4x | |")


if __name__ == "__main__":
    main(*sys.argv[1:])
