"""Calling a LangGraph graph from a plain thread, in the way that its code supports.

As on LangGraph's own server, graphs run async, which suits sync nodes too. The one exception is an
agent with middleware that has only sync hooks.
"""

import asyncio
import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from stepgraph.bridge.describe import subgraphs

_THREADS = 512
"""Gates and sync nodes each block a thread, and must not starve the saves that they wait for."""
_HOOKS = ("wrap_model_call", "wrap_tool_call")
_starting = threading.Lock()


def complete[T](work: Coroutine[Any, Any, T]) -> T:
    with _starting:
        loop = _event_loop()
    return asyncio.run_coroutine_threadsafe(work, loop).result()


@functools.cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for the process, because async clients stay bound to the loop that first used them."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS, "stepgraph-node"))

    def serve() -> None:
        while True:
            # asyncio lets a node's `sys.exit` out here, and also hands it to the node's caller.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=serve, name="stepgraph-langgraph", daemon=True).start()
    return loop


def is_sync_only(graph: Any, _seen: tuple[Any, ...] = ()) -> bool:
    module = sys.modules.get("langchain.agents.middleware.types")
    if module is None or any(graph is seen for seen in _seen):
        return False
    base = module.AgentMiddleware
    for name, node in graph.nodes.items():
        for middleware in _held([node.bound, *vars(node.bound).values()], base):
            for hook in _HOOKS:
                own = [
                    getattr(type(middleware), h) is not getattr(base, h) for h in (hook, f"a{hook}")
                ]
                if own == [True, False]:
                    return True
        if any(is_sync_only(inner, (*_seen, graph)) for inner in subgraphs(graph, name)):
            return True
    return False


def _held(start: list[Any], cls: type) -> list[Any]:
    """The instances of a class that functions hold in their closures, as `create_agent`'s do."""
    found, seen, stack = [], set(), list(start)
    while stack:
        if id(value := stack.pop()) in seen:
            continue
        seen.add(id(value))
        if issubclass(type(value), cls):
            found.append(value)
        elif inspect.ismethod(value):
            stack.append(value.__self__)
        elif inspect.isfunction(value):
            for cell in value.__closure__ or ():
                with contextlib.suppress(ValueError):  # Not assigned yet.
                    stack.append(cell.cell_contents)
    return found
