"""A project saved by another editor or system gives what a clean one gives."""

import json

import pytest

from stepgraph.errors import UsageError
from stepgraph_studio.analysis import plain
from tests.commands import stepgraph

FILES = {
    "langgraph.json": """{
  "dependencies": ["."],
  "graphs": {"агент": "./src/shop/graph.py:graph"},
  "env": "./réglages.env"
}
""",
    "réglages.env": '# Les clés\nCITY=Zürich\nexport GREETING="你好, world" # A comment\n',
    "entrée 1.json": '{\n  "order": {"name": "Çay ☕", "count": 2}\n}\n',
    "src/shop/__init__.py": "",
    "src/shop/prices.py": "EACH = 3  # €\n",
    "src/shop/state.py": """from __future__ import annotations

import operator
from typing import Annotated

from pydantic import BaseModel


class State(BaseModel):
    order: Order
    lines: Annotated[list[str], operator.add] = []


class Order(BaseModel):
    name: str
    count: int
""",
    "src/shop/graph.py": """from __future__ import annotations

import os

import prices
from RUNTIME import START, StateGraph

from .state import State


def bill(state: State) -> dict:
    total = f"{state.order.name}: {state.order.count * prices.EACH} €"
    return {"lines": [os.environ["GREETING"], os.environ["CITY"], total]}


graph = StateGraph(State).add_node(bill).add_edge(START, "bill").compile()

if __name__ == "__main__":
    raise SystemExit("This is for the terminal.")
""",
}


@pytest.mark.parametrize("runtime", ["stepgraph", "langgraph"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_marks_line_ends_scripts_and_spaces_change_nothing(tmp_path, runtime, encoding, newline):
    folder = tmp_path / "Mes projets" / "shop (copy) #2"
    module = "stepgraph" if runtime == "stepgraph" else "langgraph.graph"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("RUNTIME", module), encoding, newline=newline)
    done = stepgraph(folder, "run", "агент", "--input", "@entrée 1.json")
    assert json.loads(done.stdout)["values"]["lines"] == ["你好, world", "Zürich", "Çay ☕: 6 €"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\r\n", "it is empty"),
        ('```json\n{"a": 1}\n```', "line 1, column 1, near '```json"),
        ('{"a": 1, // why\n"b": 2}', "line 1, column 10, near .* // why"),
        ("{“a”: 1}", "double quotes .* near '{“a”"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["empty", "fenced", "comment", "curly quotes", "deep"],
)
def test_what_is_not_json_is_quoted_in_the_refusal(text, cause):
    with pytest.raises(UsageError, match=cause):
        plain.parse(text, "The input")


def test_json_past_the_limit_is_refused_unread():
    with pytest.raises(UsageError, match="The input is over the limit of 64 MB"):
        plain.parse("x" * (plain.MOST_JSON + 1), "The input")
