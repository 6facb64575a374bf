"""Graph files written to disk and run in this process, on either runtime."""

import itertools
import textwrap
from pathlib import Path

from stepgraph.runtime.interface import Request
from stepgraph.testing import load
from stepgraph_studio.workspace.worker.runtimes import make_runner

SAMPLES = Path(__file__).parents[2] / "sample_graphs"
SAMPLE_FILES = sorted(file.relative_to(SAMPLES).as_posix() for file in SAMPLES.rglob("*.py"))
RUNTIMES = ["stepgraph", "langgraph"]
_IMPORTS = {
    "stepgraph": """
from stepgraph import END, START, Command, MessagesState, Overwrite, RemainingSteps, Send
from stepgraph import StateGraph, ToolNode, add_messages, interrupt, tools_condition
""",
    "langgraph": """
from langgraph.graph import END, START, MessagesState, StateGraph, add_messages
from langgraph.managed import RemainingSteps
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Overwrite, Send, interrupt
""",
}
_PRELUDE = '''
import dataclasses, datetime, enum, functools, operator
from typing import Annotated, Literal
from pydantic import BaseModel, Field
from typing_extensions import TypedDict
from stepgraph.prebuilt.scripted import call, chat_model

class State(TypedDict, total=False):
    n: int
    score: int
    text: str
    items: list[str]
    log: Annotated[list, operator.add]

def idle(state):
    return {}

def build(edges, state=State, defer="", schemas={}, **nodes):
    """`edges` is like "START>a a>b a+b>c". A node with no function does nothing."""
    builder = StateGraph(state, **schemas)
    pairs = [edge.replace("START", START).replace("END", END).split(">") for edge in edges.split()]
    names = [name for pair in pairs for side in pair for name in side.split("+")]
    for name in dict.fromkeys([*names, *nodes]):
        if name not in (START, END):
            node = nodes.get(name) or globals().get(name, idle)
            builder.add_node(name, node, defer=name == defer)
    for source, target in pairs:
        builder.add_edge(source.split("+") if "+" in source else source, target)
    return builder
'''
_numbers = itertools.count()


class Project:
    """`body` defines `graph`, a builder or a compiled graph."""

    def __init__(self, folder, record, runtime, body):
        self.record, self.file = record, folder / f"flow_{next(_numbers)}.py"
        self.file.write_text(_IMPORTS[runtime] + _PRELUDE + textwrap.dedent(body), "utf-8")
        self.module = load(self.file)
        self.runner = self.runner_on(record)
        self.shape = self.runner.describe()

    def runner_on(self, record):
        return make_runner(self.module.graph, record, "flow", None)

    def start(self, input, **options):
        self.runner.start(Request(thread="t", **options), input)
        return self

    def answer(self, answer, record=None):
        record = record or self.record
        [(_, question)] = record.history("t").moment().questions()
        self.runner_on(record).resume(Request(thread="t"), {question.id: answer})
        return self

    def edit(self, **values):
        levels = list(self.record.history("t").moment().levels.values())
        self.runner.edit(Request(thread="t", checkpoint=levels[-1].n), values)
        return self

    def resume(self, **options):
        self.runner.resume(Request(thread="t", **options))
        return self


def state_of(record, thread="t"):
    history = record.history(thread)
    return history.values(history.moment().root, inert=True)
