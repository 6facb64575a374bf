from typing import TypedDict

from stepgraph import END, START, StateGraph

EXAMPLES = [{"request": "Search exactly 3 times, then stop.", "searches": 0}]


class State(TypedDict, total=False):
    request: str
    searches: int
    reply: str


def search(state: State) -> dict:
    return {"searches": state["searches"] + 1}


# The first graph: code does the counting.
def enough(state: State) -> str:
    if state["searches"] >= 3:
        return "stop"
    return "again"


builder = StateGraph(State)
builder.add_node(search)
builder.add_edge(START, "search")
builder.add_conditional_edges("search", enough, {"again": "search", "stop": END})
graph = builder.compile()


# The second graph: a model is asked to count.
def model(state: State) -> dict:
    """Stands in for a language model, and is scripted to lose count."""
    return {"reply": "search" if state["searches"] < 5 else "done"}


def obey(state: State) -> str:
    return "again" if state["reply"] == "search" else "stop"


builder = StateGraph(State)
builder.add_node(model)
builder.add_node(search)
builder.add_edge(START, "model")
builder.add_conditional_edges("model", obey, {"again": "search", "stop": END})
builder.add_edge("search", "model")
agent = builder.compile()
