"""A copy of a LangGraph graph in which chosen nodes return what they are told to."""

from typing import Any

from langchain_core.runnables import RunnableLambda
from langgraph import types
from langgraph.pregel import Pregel

from stepgraph.bridge.saver import Saver
from stepgraph.graph.commands import Command, Overwrite, Send
from stepgraph.record.sqlite import SqliteDatabase
from stepgraph.record.store import Record
from stepgraph.runtime.stand_ins import Outcome, Paths, paths_below


def with_stand_ins(graph: Any, paths: Paths, outcome: Outcome) -> Any:
    def standing_in(node: Any, handles: bool) -> Any:
        bound = RunnableLambda(lambda state: translated(outcome(handles)))
        node = node.copy({"bound": bound, "cache_policy": None, "retry_policy": None})
        node.subgraphs, node.timeout = [], None
        return node

    nodes = dict(graph.nodes)
    for name, node in nodes.items():
        if (name,) in paths:
            nodes[name] = standing_in(node, False)
            if handler := getattr(node, "error_handler_node", None):
                nodes[handler] = standing_in(graph.nodes[handler], True)
        elif isinstance(node.bound, Pregel) and (below := paths_below(name, paths)):
            inner = with_stand_ins(node.bound, below, outcome)
            nodes[name] = node.copy({"bound": inner, "cache_policy": None})
            nodes[name].subgraphs = [inner]
    return graph.copy({"nodes": nodes, "cache": None})


def update_state(graph: Any, record: Record, config: Any, values: Any, as_node: str | None) -> None:
    assert isinstance(record.db, SqliteDatabase)  # A test replays in memory.
    assert isinstance(record.db, SqliteDatabase)
    saver = Saver(record.db.connection)
    graph.copy({"checkpointer": saver}).update_state(config, translated(values), as_node=as_node)


def translated(value: Any) -> Any:
    """Our Command, Send or Overwrite, or an update that holds them, in LangGraph's classes."""
    if isinstance(value, Command):
        goto, update = translated(value.goto), translated(value.update)
        return types.Command(graph=value.graph, update=update, goto=goto)
    if isinstance(value, Send):
        return types.Send(value.node, value.arg)
    if isinstance(value, Overwrite):
        return types.Overwrite(value.value)
    if type(value) is dict:
        return {key: translated(item) for key, item in value.items()}
    return type(value)(map(translated, value)) if type(value) in (list, tuple) else value
