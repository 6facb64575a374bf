from typing import TypedDict

from stepgraph import END, START, StateGraph

EXAMPLES = [{"text": "the--cat--sat--down"}]


class State(TypedDict, total=False):
    text: str
    words: int
    report: str


def clean(state):
    text = state["text"].replace("--", " ")
    return {"text": text}


def count(state):
    words = state["text"].split()
    return {"words": len(words)}


def report(state):
    return {"report": f"{state['text']} ({state['words']} words)"}


def shout(state):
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
