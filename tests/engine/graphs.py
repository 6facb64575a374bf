"""Small graphs for the engine's tests, and one way to call them under either driver."""

import asyncio
import operator
from typing import Annotated, Any, TypedDict

from stepgraph import START, StateGraph, interrupt

THREAD = {"configurable": {"thread_id": "t"}}


class Notes(TypedDict, total=False):
    seen: Annotated[list, operator.add]
    box: Any


def say(word):
    return lambda state: {"seen": [word]}


def ask(question):
    return lambda state: {"seen": [(question, interrupt(question))]}


def counted(calls, name, node=None):
    def run(state):
        calls.append(name)
        return (node or say(name))(state)

    return run


def line(schema=Notes, **nodes):
    return StateGraph(schema).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))


def fan(schema=Notes, **nodes):
    graph = StateGraph(schema)
    for name, node in nodes.items():
        graph.add_node(name, node).add_edge(START, name)
    return graph


class App:
    """A compiled graph on one thread, called through the sync or the async methods."""

    def __init__(self, graph, use_async):
        self.graph, self.use_async = graph, use_async

    def _call(self, name, *args, **options):
        if self.use_async:
            return asyncio.run(getattr(self.graph, f"a{name}")(*args, **options))
        return getattr(self.graph, name)(*args, **options)

    def _list(self, name, *args, **options):
        async def collect():
            return [item async for item in getattr(self.graph, f"a{name}")(*args, **options)]

        if self.use_async:
            return asyncio.run(collect())
        return list(getattr(self.graph, name)(*args, **options))

    def run(self, given=None, config=THREAD, **options):
        return self._call("invoke", given, config, **options)

    def stream(self, given=None, config=THREAD, **options):
        return self._list("stream", given, config, **options)

    def edit(self, values, config=THREAD, **options):
        return self._call("update_state", config, values, **options)

    def state(self, config=THREAD, **options):
        return self._call("get_state", config, **options)

    def history(self, config=THREAD, **options):
        return self._list("get_state_history", config, **options)

    def before(self, node):
        return next(snapshot for snapshot in self.history() if node in snapshot.next)

    def questions(self):
        return {interrupt.value: interrupt.id for interrupt in self.state().interrupts}

    @property
    def record(self):
        return self.graph.checkpointer.record.history("t")
