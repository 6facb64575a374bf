"""The same graph file for either runtime."""

import re

from tests.browser.studio import SAMPLES

RUNTIMES = ("stepgraph", "langgraph")
_LANGGRAPH = """\
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, Send, interrupt"""


def for_runtime(source, runtime):
    if runtime == "stepgraph":
        return source
    changed, count = re.subn(r"(?m)^from stepgraph import .*", _LANGGRAPH, source)
    assert count == 1
    return changed


def sample(name, runtime):
    return (SAMPLES if runtime == "stepgraph" else SAMPLES / "langgraph_project") / f"{name}.py"
