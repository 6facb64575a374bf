"""Seeded random LangGraph programs, in the styles of real projects."""

import operator
import random
from typing import Annotated, TypedDict

import pydantic
from langgraph.cache.memory import InMemoryCache
from langgraph.func import task
from langgraph.graph import END, START, StateGraph
from langgraph.types import CachePolicy, Command, RetryPolicy, Send, interrupt


class State(TypedDict, total=False):
    trail: Annotated[list, operator.add]
    topic: str


class Model(pydantic.BaseModel):
    trail: Annotated[list, operator.add] = []
    topic: str = "none"


class Topic(TypedDict, total=False):
    topic: str


class Trail(TypedDict, total=False):
    trail: Annotated[list, operator.add]


PLAIN = ["write", "quiet", "goto", "ask", "ask twice", "retried", "cached", "tasks", "handled"]
NESTING = ["node", "node", "call in a task", "call", "call twice", "call and ask"]


class App:
    """The same seed builds the same program. `ran` lists the nodes that reached their end."""

    def __init__(self, seed, *, pauses=True):
        self.chance, self.pauses = random.Random(seed), pauses
        self.ran = []
        self.names = []

    def compile(self, checkpointer=None):
        depth = self.chance.choice([1, 1, 2])
        return self._graph("n", depth, None, checkpointer=checkpointer, cache=InMemoryCache())

    def _some(self, of, most):
        return self.chance.sample(of, self.chance.randint(0, min(most, len(of))))

    def _graph(self, prefix, depth, exits, **options):
        chance = self.chance
        names = [f"{prefix}{i}" for i in range(chance.randint(1, 4 if exits is None else 2))]
        chance.shuffle(names)
        schemas = {} if exits is None else {"input_schema": Topic, "output_schema": Trail}
        graph = StateGraph(chance.choice([State, State, Model]), **schemas)
        for index, name in enumerate(names):
            later = names[index + 1 :]
            kind = chance.choice(PLAIN + NESTING * bool(depth) + ["hand over"] * 2 * bool(exits))
            policies = {
                "retried": {"retry_policy": RetryPolicy(0, jitter=False)},
                "cached": {"cache_policy": CachePolicy(key_func=lambda state: _topic(state))},
                "handled": {"error_handler": lambda state: {"trail": ["handled"]}},
            }.get(kind, {})
            node = self._node(name, kind, depth, later, exits)
            graph.add_node(name, node, defer=chance.random() < 0.1, **policies)
            for target in self._some(later, 2):
                graph.add_edge(name, target)
            if kind not in ("quiet", "node") and chance.random() < 0.4:
                graph.add_conditional_edges(
                    name, _router(self._some(later, 1), self._some(names, 1))
                )
        for name in [names[0], *self._some(names[1:], 1)]:
            graph.add_edge(START, name)
        if len(join := self._some(names[:-1], 3)) > 1:
            graph.add_edge(join, names[-1])
        for when in ("interrupt_before", "interrupt_after"):
            chosen = [name for name in names if chance.random() < 0.1]
            options[when] = chosen if self.pauses else []
        self.names = names
        return graph.compile(**options)

    def _node(self, name, kind, depth, later, exits):
        inner = kind in NESTING and self._graph(f"{name}s", depth - 1, later * (kind == "node"))
        if kind == "node":
            return inner
        goto, failed = self._some(exits if kind == "hand over" else later, 1), set()

        @task
        def part(text, asks):
            text += interrupt(f"{name} part {text}") if asks else ""
            self.ran.append(f"{name} part {text}")
            return text

        def call(topic):
            return "".join((inner.invoke({"topic": topic}) or {}).get("trail", ()))

        def node(state, config):
            entry = f"{name}/{_topic(state)}"
            if kind == "call in a task":
                entry += task(call)(entry).result()
            for turn in range({"call": 1, "call twice": 2, "call and ask": 1}.get(kind, 0)):
                entry += call(f"{name}.{turn}")
            for turn in range({"ask": 1, "ask twice": 2, "call and ask": 1}.get(kind, 0)):
                entry += interrupt(f"{name} {turn} {_topic(state)}")
            if kind == "tasks":
                entry += part("a", False).result() + part(entry, True).result()
            if kind == "retried" and (ns := config["configurable"]["checkpoint_ns"]) not in failed:
                failed.add(ns)
                raise ConnectionError
            if kind == "handled":
                raise KeyError(name)
            if kind != "cached":
                self.ran.append(entry)
            update = None if kind == "quiet" else {"trail": [entry]}
            if kind in ("goto", "hand over"):
                graph = Command.PARENT if kind == "hand over" else None
                return Command(update=update, goto=goto, graph=graph)
            return update

        return node


def _topic(state):
    return str(dict(state).get("topic"))


def _router(sends, routes):
    def route(state):
        if not 0 < len(dict(state).get("trail", ())) <= 3:
            return END
        return [Send(name, {"topic": f"sent{i}"}) for name in sends for i in (0, 1)] + routes

    return route
