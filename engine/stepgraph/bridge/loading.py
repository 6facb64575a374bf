"""What a loader of users' files needs to know about LangGraph."""

import re
from importlib import metadata
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
lazy from langgraph_sdk.runtime import _ExecutionRuntime

from stepgraph.errors import UnsupportedError
lazy from stepgraph.bridge.store import adapt

OLDEST = (1, 0)

RUNNING_METHODS: tuple[tuple[type, str], ...] = tuple(
    (Pregel, name)
    for verb in ("invoke", "stream", "batch", "stream_events")
    for name in (verb, f"a{verb}")
    if hasattr(Pregel, name)
)
"""The calls that run a graph. Each takes the input as its first argument."""


def check_version() -> None:
    """Raises `UnsupportedError` unless the installed LangGraph is one that the bridge can drive."""
    version = metadata.version("langgraph")
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if not OLDEST <= release < (2,):
        oldest = ".".join(map(str, OLDEST))
        raise UnsupportedError(
            f"LangGraph {version} is installed, and Stepgraph works with {oldest} or a later 1.x. "
            f'Install one with: pip install "langgraph>={oldest},<2"'
        )


def is_graph(value: object) -> bool:
    """Whether it is a compiled graph, an `@entrypoint` or a builder."""
    return issubclass(type(value), Pregel | StateGraph)


def server_runtime(store: Any) -> Any:
    """The `ServerRuntime` for a graph factory: a run by no user, with one of our stores."""
    return _ExecutionRuntime(access_context="threads.create_run", store=adapt(store))
