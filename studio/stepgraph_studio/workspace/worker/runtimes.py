"""The one place that tells the two runtimes apart. LangGraph is touched only once it is in use."""

import sys
from typing import Any

import stepgraph
from stepgraph.record.longterm import BaseStore
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Runner
lazy from stepgraph.bridge import loading
lazy from stepgraph.bridge.runner import LangGraphRunner
lazy from stepgraph.runtime.runner import EngineRunner

_RUNNING = ("invoke", "ainvoke", "stream", "astream")
_CHECKPOINTING = tuple(
    f"{twin}{name}"
    for name in ("update_state", "bulk_update_state", "get_state", "get_state_history")
    for twin in ("", "a")
)


def uses_langgraph() -> bool:
    return "langgraph.pregel" in sys.modules or "langgraph.graph" in sys.modules


def check_langgraph() -> None:
    """Raises a clear error if the project uses a LangGraph that the bridge cannot drive."""
    if uses_langgraph():
        loading.check_version()


def running_methods() -> list[tuple[type, str]]:
    """The methods of a graph that a file must not get to call while it loads."""
    methods: list[tuple[type, str]] = [(stepgraph.CompiledGraph, name) for name in _RUNNING]
    if uses_langgraph():
        methods += loading.RUNNING_METHODS
    classes = dict.fromkeys(cls for cls, _ in methods)
    return methods + [(cls, n) for cls in classes for n in _CHECKPOINTING if hasattr(cls, n)]


def is_graph(value: object) -> bool:
    if _is_ours(value):
        return True
    if uses_langgraph():
        return loading.is_graph(value)
    return False


def is_compiled(graph: Any) -> bool:
    return hasattr(graph, "invoke")


def make_runner(graph: Any, record: Record, name: str, store: BaseStore) -> Runner:
    if _is_ours(graph):
        return EngineRunner(graph, record, name=name, store=store)
    check_langgraph()
    return LangGraphRunner(graph, record, name=name, store=store)


def server_runtime(store: BaseStore) -> Any:
    return loading.server_runtime(store)


def _is_ours(value: object) -> bool:
    """By `type`, since `isinstance` would wake a module's lazy proxies."""
    return issubclass(type(value), stepgraph.StateGraph | stepgraph.CompiledGraph)
