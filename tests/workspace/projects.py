"""Small projects written to disk, for either runtime."""

import json
import textwrap
import threading

_IMPORTS = {
    "stepgraph": "from stepgraph import END, START, StateGraph, interrupt\n",
    "langgraph": (
        "from langgraph.graph import END, START, StateGraph\n"
        "from langgraph.types import interrupt\n"
    ),
}
_PRELUDE = """
import logging, operator, os, threading
from typing import Annotated
from typing_extensions import TypedDict

class State(TypedDict, total=False):
    n: int
    log: Annotated[list, operator.add]

def note(name):
    return lambda state: {"log": [name]}

def chain(*nodes, state=State, **options):
    builder = StateGraph(state, **options)
    builder.add_sequence([(n, note(n)) if isinstance(n, str) else n for n in nodes])
    builder.add_edge(START, next(iter(builder.nodes)))
    return builder
"""
PATIENCE = 120


def write(file, body, runtime="stepgraph"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(_IMPORTS[runtime] + _PRELUDE + textwrap.dedent(body), encoding="utf-8")
    return file


def configure(folder, **config):
    (folder / "langgraph.json").write_text(json.dumps(config), encoding="utf-8-sig")


def until(workspace, holds):
    """Waits, by subscription alone, for a condition."""
    seen = threading.Event()
    unsubscribe = workspace.subscribe(lambda: holds() and seen.set())
    try:
        assert holds() or seen.wait(PATIENCE)
    finally:
        unsubscribe()


def values(workspace, thread):
    history = workspace.record.history(thread)
    return history.values(history.moment().root, inert=True)


def standing(workspace, thread):
    found = workspace.record.thread(thread)
    return found.status, found.reason


def last_task(workspace, thread, node):
    return [task for task in workspace.record.history(thread).task_rows() if task.node == node][-1]
