"""Checks, exports, imports and replays, on small and large graphs and threads."""

import contextlib
import functools
import operator
import runpy
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypedDict

from stepgraph import END, START, SqliteSaver, StateGraph
from stepgraph.graph.describe import describe
from stepgraph.record.shape import Shape
from stepgraph.record.store import Record
from stepgraph_studio import exchange
from stepgraph_studio.analysis.checks import check, gather


class State(TypedDict):
    n: int
    limit: int
    token: str
    log: Annotated[list[str], operator.add]


def tick(state: State) -> dict[str, Any]:
    return {"n": state["n"] + 1, "log": [f"entry number {state['n']}"]}


def again(state: State) -> str:
    return "tick" if state["n"] < state["limit"] else END


def note(state: State) -> dict[str, Any]:
    return {"log": [str(state["n"])]}


builder = StateGraph(State).add_node(tick).add_edge(START, "tick")
graph = builder.add_conditional_edges("tick", again)


def shape_of(kind: str, size: int) -> Shape:
    """Each node has a source text of its own, so that none is read from a cache."""
    wired, names = StateGraph(State), [f"n{i}" for i in range(size)]
    for before, name in zip([START, *names], names, strict=False):
        wired.add_node(name, note)
        if kind == "fan-out":
            wired.add_edge(START, name)
        elif kind == "chain" or before == START:
            wired.add_edge(before, name)
        else:
            wired.add_conditional_edges(before, again, {"tick": names[0], END: name})
    shape = describe(wired.compile())
    for node in shape.nodes:
        assert node.source is not None
        node.source.text += f"# {kind} {size} {node.name}\n"
    return shape


def milliseconds(work: Callable[[], object]) -> str:
    started = time.process_time()
    work()
    return f"{(time.process_time() - started) * 1000:,.1f}"


def thread_times(folder: Path, steps: int) -> Iterator[tuple[str, str]]:
    file, test = folder / f"{steps}.db", folder / f"test_{steps}.py"
    config = {"configurable": {"thread_id": "t"}, "recursion_limit": steps + 9}
    with SqliteSaver.from_conn_string(str(folder / f"runs{steps}.db")) as saver:
        app, record = graph.compile(checkpointer=saver), saver.record
        app.invoke({"n": 0, "limit": steps, "token": "hidden"}, config)
        shape, place = describe(app), exchange.GraphPlace(Path(__file__), "graph")
        without = functools.partial(exchange.as_db, record, "t")
        works: dict[str, Callable[[], object]] = {
            "Checks, with the run": lambda: check(shape, gather(shape, record, ["t"])),
            "Summary": lambda: exchange.summarize(record, "t"),
            "Export .db": lambda: file.write_bytes(exchange.as_db(record, "t")),
            "The same, less a small key": lambda: without(exchange.Omit(frozenset({"token"}))),
            "The same, less the list": lambda: without(exchange.Omit(frozenset({"log"}))),
            "Import .db": lambda: _import(file),
            "Export .json": lambda: exchange.as_json(record, "t"),
            "Export .py": lambda: test.write_bytes(exchange.as_test(record, "t", place, folder)),
            "Run that test": lambda: _run(test),
        }
        yield from ((name, milliseconds(work)) for name, work in works.items())


def _import(file: Path) -> None:
    with contextlib.closing(Record(file.with_suffix(".imported"))) as record:
        exchange.import_run(file, record)


def _run(test: Path) -> None:
    next(value for name, value in runpy.run_path(str(test)).items() if name[:5] == "test_")()


def main() -> None:
    print("| Checks without runs (CPU ms: first, again) | 10 nodes | 50 nodes | 200 nodes |")
    print("|---|---|---|---|")
    for kind in ("chain", "fan-out", "loops"):
        works = [functools.partial(check, shape_of(kind, size)) for size in (10, 50, 200)]
        cells = [f"{milliseconds(work)}, {milliseconds(work)}" for work in works]
        print(f"| {kind} | {' | '.join(cells)} |")
    print("\n| A list that grows each step (CPU ms) | 10 steps | 10,000 steps |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        small, large = (dict(thread_times(Path(folder), steps)) for steps in (10, 10_000))
    for name in small:
        print(f"| {name} | {small[name]} | {large[name]} |")


if __name__ == "__main__":
    main()
