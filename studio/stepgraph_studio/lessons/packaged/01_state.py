from typing import TypedDict

from stepgraph import END, START, StateGraph

EXAMPLES = [{"text": "the--cat--sat--down"}]


class State(TypedDict, total=False):
    text: str
    words: int
    report: str


def clean(state: State) -> dict:
    text = state["text"].replace("--", " ")
    return {"text": text}


def count(state: State) -> dict:
    words = state["text"].split()
    return {"words": len(words)}


def report(state: State) -> dict:
    return {"report": f"{state['text']} ({state['words']} words)"}


def shout(state: State) -> dict:
    return {"text": state["text"].upper()}


builder = StateGraph(State)
builder.add_node(clean)
builder.add_node(count)
builder.add_node(report)

builder.add_edge(START, "clean")
builder.add_edge("clean", "count")
builder.add_edge("count", "report")
builder.add_edge("report", END)
graph = builder.compile()
