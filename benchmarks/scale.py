"""The library at a usual size and at ten times that: a ratio near 10 or below is no surprise."""

import gc
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import stepgraph
from benchmarks.engine import CONFIG, Count, Large, Log, chained, count, duration, looping, text
from stepgraph import START, Send, SqliteSaver, StateGraph

Prepare = Callable[[SqliteSaver, int], Callable[[], Any]]


def nodes(saver: SqliteSaver, size: int) -> Callable[[], Any]:
    return lambda: chained(stepgraph, size, saver).invoke({"n": 0}, CONFIG)


def steps(saver: SqliteSaver, size: int) -> Callable[[], Any]:
    return lambda: looping(stepgraph, Count, count, size, saver).invoke({"n": 0}, CONFIG)


def after_steps(use: Callable[[Any], Any]) -> Prepare:
    def prepare(saver: SqliteSaver, size: int) -> Callable[[], Any]:
        graph = looping(stepgraph, Count, count, size, saver)
        graph.invoke({"n": 0}, CONFIG)
        return lambda: use(graph)

    return prepare


def megabytes(saver: SqliteSaver, size: int) -> Callable[[], Any]:
    def revise(state: Any) -> dict[str, Any]:
        rows = [*state["large"]]
        rows[state["n"] * 37] = {"text": "revised"}
        return count(state) | {"large": rows}

    given = {"n": 0, "large": [{"text": text(i)} for i in range(size * 2000)]}
    return lambda: looping(stepgraph, Large, revise, 20, saver).invoke(given, CONFIG)


def fan_out(node: Any) -> Prepare:
    def prepare(saver: SqliteSaver, size: int) -> Callable[[], Any]:
        graph = StateGraph(Log).add_node("work", node)
        graph.add_conditional_edges(START, lambda _: [Send("work", {"n": i}) for i in range(size)])
        return lambda: graph.compile(saver).invoke({"n": 0}, CONFIG)

    return prepare


def threads(saver: SqliteSaver, size: int) -> Callable[[], Any]:
    graph = chained(stepgraph, 1, saver)
    with saver.record.db:
        for n in range(size):
            graph.invoke({"n": n}, {"configurable": {"thread_id": n}})
    return lambda: (saver.record.threads(), graph.invoke({"n": 0}, CONFIG))


def cases() -> Iterator[tuple[str, int, Prepare]]:
    def note(item: Any) -> dict[str, Any]:
        return {"log": [item["n"]]}

    inner = StateGraph(Log).add_node(note).add_edge(START, "note").compile()
    yield "Build and run a chain, by nodes", 20, nodes
    yield "Run a loop, by steps", 1000, steps
    yield "Read the last state, by steps", 1000, after_steps(lambda g: g.get_state(CONFIG))
    yield (
        "Edit the last state, by steps",
        1000,
        after_steps(lambda g: g.update_state(CONFIG, {"n": 0})),
    )
    yield (
        "Read the history, by steps",
        1000,
        after_steps(lambda g: sum(1 for _ in g.get_state_history(CONFIG))),
    )
    yield "Revise a list 20 times, by MB", 1, megabytes
    yield "Fan out, by Sends", 1000, fan_out(note)
    yield "Fan out to a subgraph, by Sends", 200, fan_out(inner)
    yield "List threads and start one, by threads", 10_000, threads


def measure(prepare: Prepare, size: int) -> tuple[float, int]:
    """Seconds for one call, and the peak of what a second call allocates."""
    with tempfile.TemporaryDirectory() as folder, SqliteSaver(Path(folder, "runs.db")) as saver:
        work = prepare(saver, size)
        gc.collect()
        started = time.perf_counter()
        work()
        seconds = time.perf_counter() - started
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return seconds, peak


def main() -> None:
    measure(nodes, 2)  # Late imports are no part of any case.
    print("| On SQLite | Sizes | Time | Ten times the size | Ratio | Peak memory, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, size, prepare in cases():
        (small, little), (large, much) = measure(prepare, size), measure(prepare, size * 10)
        print(
            f"| {name} | {size:,} / {size * 10:,} | {duration(small)} | {duration(large)} "
            f"| {large / small:.1f} | {little / 1e6:.1f} / {much / 1e6:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
