"""Small graphs run on the engine, to have real records to ask about."""

import operator
from typing import Annotated, TypedDict

from stepgraph import END, START, InMemorySaver, StateGraph
from stepgraph_studio.analysis.timeline import Timeline
from stepgraph_studio.analysis.trail import Trail

THREAD = {"configurable": {"thread_id": "t"}}


class State(TypedDict, total=False):
    n: int
    log: Annotated[list, operator.add]
    data: object


def counter(saver, limit=3):
    builder = StateGraph(State)
    builder.add_node("tick", lambda state: {"n": state["n"] + 1, "log": [state["n"]]})
    builder.add_edge(START, "tick")
    builder.add_conditional_edges("tick", lambda s: s["n"] < limit, {True: "tick", False: END})
    return builder.compile(checkpointer=saver)


def side_by_side(saver, **nodes):
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node)
        builder.add_edge(START, name)
    return builder.compile(checkpointer=saver)


def timeline(saver):
    return Timeline(saver.record.history("t"))


def recorded(values):
    """A thread whose `data` has each of these values in turn."""
    saver, builder = InMemorySaver(), StateGraph(State).add_edge(START, "put")
    builder.add_node("put", lambda state: {"n": state["n"] + 1, "data": values[state["n"] + 1]})
    builder.add_conditional_edges("put", lambda s: "put" if s["n"] + 1 < len(values) else [])
    config = THREAD | {"recursion_limit": 1000}
    builder.compile(checkpointer=saver).invoke({"n": 0, "data": values[0]}, config)
    return Trail(timeline(saver), 0)
