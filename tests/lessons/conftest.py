import textwrap

import pytest

GRAPH = """
from typing import TypedDict
from {library} import END, START, StateGraph

class State(TypedDict):
    n: int

def double(state):
    return {{"n": state["n"] * 2}}

builder = StateGraph(State).add_node(double).add_edge(START, "double")
builder.add_conditional_edges("double", lambda s: "double" if s["n"] < 8 else END, ["double", END])
graph = builder.compile()
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a lesson with a card for each `lesson` block given, and its graph file."""
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path / "data")

    def write_lesson(*cues, library="stepgraph"):
        cards = (f"## Card\n\n```lesson\n{textwrap.dedent(cue)}\n```\n\nText\n" for cue in cues)
        (file := tmp_path / "doubling.md").write_text("# Doubling\n\n" + "\n".join(cards), "utf-8")
        file.with_suffix(".py").write_text(GRAPH.format(library=library))
        return file

    return write_lesson
