"""Random programs that can be built on Stepgraph or on LangGraph, and compared."""

import operator
import re
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated, TypedDict

from hypothesis import strategies as st


def langgraph_api():
    from langgraph import errors, graph, types
    from langgraph.checkpoint.memory import InMemorySaver

    return SimpleNamespace(**vars(errors) | vars(types) | vars(graph), InMemorySaver=InMemorySaver)


class State(TypedDict, total=False):
    trail: Annotated[list, operator.add]
    total: Annotated[int, operator.add]
    topic: str


class Topic(TypedDict, total=False):
    topic: str


class Trail(TypedDict, total=False):
    trail: Annotated[list, operator.add]


@dataclass
class Step:
    kind: str
    edges: list
    routes: list
    sends: list
    goto: list
    defer: bool
    inner: Program | None


@dataclass
class Program:
    steps: dict
    entry: list
    joins: list
    before: list
    after: list


@st.composite
def programs(draw, depth=1, pauses=True, prefix="n"):
    names = [f"{prefix}{i}" for i in draw(st.permutations(range(draw(st.integers(1, 5)))))]

    def some(of, most):
        return draw(st.lists(st.sampled_from(of), max_size=most, unique=True)) if of else []

    kinds = ["write", "write", "quiet", "ask", "ask twice"] + ["node", "call"] * depth
    steps = {}
    for index, name in enumerate(names):
        kind = draw(st.sampled_from(kinds))
        later = names[index + 1 :]
        inner = draw(programs(depth - 1, pauses, f"{name}s")) if kind in ("node", "call") else None
        steps[name] = Step(
            kind,
            edges=some(later, 2),
            routes=some(names, 2),
            sends=some(later, 1) * draw(st.integers(0, 2)),
            goto=some(later, 1) if kind == "write" else [],
            defer=draw(st.integers(0, 7)) == 0,
            inner=inner,
        )
    join = some(names[:-1], 3)
    return Program(
        steps,
        entry=[names[0], *some(names[1:], 1)],
        joins=[(join, names[-1])] if len(join) > 1 else [],
        before=some(names, 1) if pauses else [],
        after=some(names, 1) if pauses else [],
    )


def build(api, program, *, nested=False, log=None, **options):
    """A subgraph takes `topic` and gives `trail`, which spares LangGraph its doubling."""
    schemas = {"input_schema": Topic, "output_schema": Trail} if nested else {}
    graph = api.StateGraph(State, **schemas)
    for name, step in program.steps.items():
        graph.add_node(name, _node(api, name, step, log), defer=step.defer)
    for name, step in program.steps.items():
        for target in step.edges:
            graph.add_edge(name, target)
        if step.routes or step.sends:
            graph.add_conditional_edges(name, _router(api, step))
    for name in program.entry:
        graph.add_edge(api.START, name)
    for sources, target in program.joins:
        graph.add_edge(sources, target)
    if nested:
        graph.add_node("mark", lambda state: {"trail": ["in"]}).add_edge(api.START, "mark")
    options = {"interrupt_before": program.before, "interrupt_after": program.after} | options
    return graph.compile(**options)


def _node(api, name, step, log):
    inner = step.inner and build(api, step.inner, nested=True, log=log)
    if step.kind == "node":
        return inner

    def node(state):
        entry = f"{name}/{state.get('topic')}/{state.get('total')}"
        if step.kind == "call":
            entry += str(inner.invoke({"topic": name})["trail"])
        for turn in range({"ask": 1, "ask twice": 2}.get(step.kind, 0)):
            entry += api.interrupt(f"{name} {turn} {state.get('topic')}")
        if log is not None:
            log.append(entry)
        update = None if step.kind == "quiet" else {"trail": [entry], "total": 1}
        return api.Command(update=update, goto=step.goto) if step.goto else update

    return node


def _router(api, step):
    def route(state):
        size = len(state["trail"])
        if size > 4 or step.kind == "quiet":
            return api.END
        sends = [api.Send(name, {"topic": f"sent{i}"}) for i, name in enumerate(step.sends)]
        return sends + step.routes[size % 2 :]

    return route


def answers(api, snapshot):
    """The input that answers every open question, or just goes on."""
    given = {interrupt.id: f"<{interrupt.value}>" for interrupt in snapshot.interrupts}
    return api.Command(resume=given) if given else None


_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|^[0-9a-f]{32}$|^20\d\d-.*\+00:00$")


def _is_interrupt(value):
    return "response_schema" in (value if isinstance(value, dict) else dir(value))


def plain(value):
    """Plain data, with ids and times blanked."""
    if isinstance(value, str):
        return _ID.sub("*", value)
    if isinstance(value, dict):
        return {
            plain(key): plain(item)
            for key, item in sorted(value.items())
            if not key.startswith("__pregel")
        }
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, list | tuple) and value and _is_interrupt(value[0]):
        return sorted(map(plain, value), key=repr)  # LangGraph's order varies.
    if isinstance(value, list | tuple):
        return type(value)(map(plain, value))
    if type(value).__name__ == "Interrupt":
        return ("Interrupt", value.value, value.response_schema)
    return value
