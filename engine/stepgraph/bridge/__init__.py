"""Stepgraph on the user's own LangGraph. This is the only package that imports it."""

try:
    import langgraph.pregel  # noqa: F401
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] != "langgraph":
        raise
    raise ModuleNotFoundError(
        "This needs LangGraph, which is not installed. Install it in this environment with: "
        'pip install "stepgraph[langgraph]"',
        name="langgraph",
    ) from None

from stepgraph.bridge.saver import Saver

__all__ = ["Saver"]
