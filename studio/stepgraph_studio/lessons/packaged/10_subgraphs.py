from typing import TypedDict

from stepgraph import START, StateGraph

EXAMPLES = [{"topic": "tea"}]


# The inner graph, and its state.
class Editing(TypedDict, total=False):
    text: str
    typos: int


def proofread(state: Editing) -> dict:
    return {"typos": state["text"].count("teh")}


def correct(state: Editing) -> dict:
    return {"text": state["text"].replace("teh", "the")}


inner = StateGraph(Editing)
inner.add_sequence([proofread, correct])
inner.add_edge(START, "proofread")
editor = inner.compile()


# The outer graph, and its state.
class Article(TypedDict, total=False):
    topic: str
    text: str
    page: str


def write(state: Article) -> dict:
    return {"text": f"Warm teh pot, add teh {state['topic']}."}


def publish(state: Article) -> dict:
    return {"page": f"{state['text']} Typos mended: {state.get('typos', 'unknown')}"}


builder = StateGraph(Article)
builder.add_node(write)
builder.add_node("edit", editor)
builder.add_node(publish)
builder.add_edge(START, "write")
builder.add_edge("write", "edit")
builder.add_edge("edit", "publish")
graph = builder.compile()
