"""Graphs for the bridge's tests. Each is built from `lib`: LangGraph's names, or our engine's."""

import operator
from types import SimpleNamespace
from typing import Annotated, TypedDict

from langgraph import graph, types

LANGGRAPH = SimpleNamespace(
    StateGraph=graph.StateGraph, Send=types.Send, Command=types.Command, interrupt=types.interrupt
)
START, END = "__start__", "__end__"


class State(TypedDict, total=False):
    n: int
    items: list[str]
    log: Annotated[list, operator.add]


def says(name, calls=None):
    def node(state):
        if calls is not None:
            calls.append(name)
        return {"log": [name]}

    return node


def counting(lib=LANGGRAPH, **options):
    def judge(state):
        return "enough" if state["n"] >= 2 else "more"

    builder = lib.StateGraph(State)
    builder.add_node("add", lambda state: {"n": state["n"] + 1, "log": ["add"]})
    builder.add_node("report", says("report"))
    builder.add_edge(START, "add")
    builder.add_conditional_edges("add", judge, {"more": "add", "enough": "report"})
    builder.add_edge("report", END)
    return builder.compile(**options)


def asking(lib=LANGGRAPH, calls=None, **options):
    """`ask` has two questions, beside a sibling that has none."""

    def ask(state):
        return {"log": [lib.interrupt("first?"), lib.interrupt("second?")]}

    builder = lib.StateGraph(State)
    builder.add_node(ask)
    builder.add_node("side", says("side", calls))
    builder.add_node("after", says("after"))
    builder.add_edge(START, "ask")
    builder.add_edge(START, "side")
    builder.add_edge(["ask", "side"], "after")
    builder.add_edge("after", END)
    return builder.compile(**options)


def nested(lib=LANGGRAPH, calls=None, **options):
    class Inner(TypedDict, total=False):
        n: int
        said: str

    def confirm(state):
        return {"said": lib.interrupt({"n": state["n"]})}

    def double(state):
        if calls is not None:
            calls.append("double")
        return {"n": state["n"] * 2}

    inner = lib.StateGraph(Inner)
    inner.add_sequence([double, confirm])
    inner.add_node("apply", lambda state: {"n": state["n"] + len(state["said"])})
    inner.add_edge(START, "double")
    inner.add_edge("confirm", "apply")
    builder = lib.StateGraph(State)
    builder.add_node("inner", inner.compile())
    builder.add_node("last", says("last"))
    builder.add_edge(START, "inner")
    builder.add_edge("inner", "last")
    return builder.compile(**options)


def fanning(lib=LANGGRAPH, calls=None, **options):
    """A Send per item, of which "ask" asks; then a deferred node."""

    def spread(state):
        return [lib.Send("work", item) for item in state["items"]]

    def work(item):
        if calls is not None:
            calls.append(item)
        return {"log": [lib.interrupt("what?") if item == "ask" else item]}

    builder = lib.StateGraph(State)
    builder.add_node("plan", says("plan"))
    builder.add_node(work)
    builder.add_node("sum", says("sum"), defer=True)
    builder.add_edge(START, "plan")
    builder.add_conditional_edges("plan", spread)
    builder.add_edge("work", "sum")
    return builder.compile(**options)


def uneven(lib=LANGGRAPH, **options):
    """A join that waits for a step, a `goto` and a deferred node."""

    def hop(state):
        return lib.Command(update={"log": ["hop"]}, goto="far")

    builder = lib.StateGraph(State)
    builder.add_node(hop)
    for name in ("near", "far", "meet"):
        builder.add_node(name, says(name))
    builder.add_node("late", says("late"), defer=True)
    builder.add_edge("near", "late")
    builder.add_edge(START, "hop")
    builder.add_edge(START, "near")
    builder.add_edge(["near", "far"], "meet")
    builder.add_conditional_edges("meet", lambda state: END, [END, "hop"])
    return builder.compile(**options)


def single(node, schema=State, lib=LANGGRAPH, compiled=None, **options):
    builder = lib.StateGraph(schema)
    builder.add_node("only", node, **options)
    builder.add_edge(START, "only")
    return builder.compile(**(compiled or {}))
