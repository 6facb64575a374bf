"""Graph files as people write them, and ways to edit and load them."""

import linecache
import subprocess
import sys
import types
from pathlib import Path

from stepgraph_studio.builder import reading
from stepgraph_studio.builder.document import Document
from stepgraph_studio.builder.draft import Draft

RUNTIMES = ("stepgraph", "langgraph")

FACTORY = """\
# Copyright notice, with an accent: é
from typing import Literal, TypedDict

from stepgraph import END, StateGraph

FIRST = 'first'


class Ticket(TypedDict, total=False):
\tscore: int  # out of ten


def one(s): return {'score': 1}

def two(s):
\treturn {}   # odd   spacing

def pick(s) -> Literal['second', '__end__']:
\treturn 'second' if s['score'] > 0 else END

def make():
\tflow = StateGraph(Ticket)
\t# The nodes
\tflow.add_node(FIRST, one)
\tflow.add_node(node='second', action=two)

\tflow.set_entry_point(FIRST)
\tflow.add_conditional_edges(FIRST, pick)
\tflow.set_finish_point('second')
\treturn flow.compile()

graph = make()"""

CHAINED = """\
from pydantic import BaseModel

from stepgraph import END, START, StateGraph


class State(BaseModel):
    score: int = 0


def first(state):
    return {"score": 1}


def second(state):
    return {}


graph = (
    StateGraph(State)  # Unrelated comment
    .add_sequence([first, second])
    .add_edge(START, "first")
    .add_edge("second", END)
    .compile(name="chained")
)
"""

LOOPED = """\
import operator
from typing import Annotated, TypedDict

from stepgraph import END, START, StateGraph


class State(TypedDict):
    found: Annotated[list[str], operator.add]


def plan(state):
    return {}


def report(state):
    return {}


g = StateGraph(State)
g.add_node(plan)
g.add_node(report)
g.add_edge(START, "plan")
for site in ("news", "wiki"):
    g.add_node(site, lambda state, site=site: {"found": [site]})
    g.add_edge("plan", site)
g.add_edge(["news", "wiki"], "report")
g.add_edge("report", END)
graph = g.compile()
"""


def on(runtime, source):
    return (
        source.replace("from stepgraph ", "from langgraph.graph ")
        if runtime != "stepgraph"
        else source
    )


class File(Document):
    def __init__(self, folder, content, name="flow.py"):
        path = Path(folder, name)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        super().__init__(path, Path(folder))

    @property
    def text(self):
        return self.code.text

    @property
    def draft(self):
        return Draft(self.code, reading.main_wiring(reading.read(self.code)).key)

    def do(self, edit, *arguments, **named):
        key = self.draft.wiring.key
        return self.edit(key, edit.__name__, lambda draft: edit(draft, *arguments, **named))

    def load(self):
        """The file's compiled graph, from the bytes on disk."""
        linecache.clearcache()
        module = sys.modules["built"] = types.ModuleType("built")
        try:
            exec(compile(self.path.read_bytes(), str(self.path), "exec"), vars(module))
        finally:
            del sys.modules["built"]
        return module.graph

    def shape(self):
        graph = self.load()
        if type(graph).__module__.startswith("langgraph"):
            from stepgraph.bridge.describe import describe
        else:
            from stepgraph.graph.describe import describe
        return describe(graph, "flow")


def ruff_faults(*paths):
    """What ruff's linter and formatter say, with no project's settings."""
    rules = ["check", "--select", "B,C4,E,F,I,SIM,UP,W"]
    runs = [
        subprocess.run(
            [
                sys.executable,
                "-m",
                "ruff",
                *command,
                "--isolated",
                "--target-version=py315",
                "--no-cache",
                *map(str, paths),
            ],
            capture_output=True,
            text=True,
            cwd=Path(paths[0]).parent,
        )
        for command in (rules, ["format", "--diff"])
    ]
    return "".join(run.stdout + run.stderr for run in runs if run.returncode)
