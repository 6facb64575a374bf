"""A project whose graphs grow along one dimension each, for the command line and the page."""

import json
from pathlib import Path
from typing import NamedTuple

from stepgraph import START, SqliteSaver, StateGraph

SOURCE = """
import operator
from typing import Annotated
from typing import TypedDict
from stepgraph import END, START, Send, StateGraph

class State(TypedDict, total=False):
    size: int
    n: int
    rows: list
    log: Annotated[list, operator.add]

def count(state):
    n = state.get("n", 0) + 1
    return {"n": n, "log": [f"This is entry number {n}."]}

def chain(size):
    builder = StateGraph(State).add_sequence([(f"node_{i}", count) for i in range(size)])
    return builder.add_edge(START, "node_0").compile()

def revise(state):
    n = state.get("n", 0)
    rows = [*state.get("rows", ())] or [
        {"id": i, "text": f"{i * 7919:08x} " * 54} for i in range(state["size"] * 2000)
    ]
    rows[n * 37] = {"id": n * 37, "text": "revised"}
    return {"n": n + 1, "rows": rows}

def loop(node, is_done):
    builder = StateGraph(State).add_node("work", node).add_edge(START, "work")
    builder.add_conditional_edges("work", is_done, {True: END, False: "work"})
    return builder.compile().with_config(recursion_limit=20_000)

nodes_20, nodes_200 = chain(20), chain(200)
steps = loop(count, lambda state: state["n"] >= state["size"])
megabytes = loop(revise, lambda state: state["n"] >= 20)
sends = StateGraph(State).add_node("work", lambda item: {"log": [item["n"]]}).add_node(count)
sends.add_conditional_edges(START, lambda s: [Send("work", {"n": i}) for i in range(s["size"])])
sends = sends.add_edge("work", "count").compile()
"""
_ON_LANGGRAPH = (
    "from langgraph.graph import END, START, StateGraph\nfrom langgraph.types import Send"
)


class Case(NamedTuple):
    title: str
    graph: str
    size: int
    other_threads: int = 0

    @property
    def input(self) -> str:
        return json.dumps({"size": self.size})


CASES = [
    *(Case(f"{size} nodes", f"nodes_{size}", size) for size in (20, 200)),
    *(Case(f"{size:,} steps", "steps", size) for size in (1000, 10_000)),
    *(Case(f"{size} MB of state", "megabytes", size) for size in (1, 10)),
    *(Case(f"{size:,} Sends", "sends", size) for size in (1000, 10_000)),
    *(Case(f"{size:,} threads", "steps", 20, size) for size in (10_000, 100_000)),
]


def write_project(folder: Path, case: Case, runtime: str) -> Path:
    """Returns the path of the project's record."""
    ours = "from stepgraph import END, START, Send, StateGraph"
    source = SOURCE if runtime == "stepgraph" else SOURCE.replace(ours, _ON_LANGGRAPH)
    (folder / "sized.py").write_text(source, encoding="utf-8")
    config = {"graphs": {case.graph: f"./sized.py:{case.graph}"}}
    (folder / "langgraph.json").write_text(json.dumps(config), encoding="utf-8")
    db = folder / ".stepgraph" / "runs.db"
    with SqliteSaver(db) as saver, saver.record.db:
        builder = StateGraph(dict).add_node("work", lambda state: state).add_edge(START, "work")
        graph = builder.compile(saver, name=case.graph)
        for n in range(case.other_threads):
            graph.invoke({"n": n}, {"configurable": {"thread_id": f"other-{n}"}})
    return db
