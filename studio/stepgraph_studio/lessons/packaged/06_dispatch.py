from typing import TypedDict

from stepgraph import START, StateGraph

EXAMPLES = [{"ticket": "I was charged twice"}]
CLUES = {"charged": "money", "crash": "bug", "parcel": "parcel"}


class State(TypedDict, total=False):
    ticket: str
    kind: str
    reply: str


def classify(state: State) -> dict:
    """A real graph would ask a model for the label."""
    found = (kind for clue, kind in CLUES.items() if clue in state["ticket"])
    return {"kind": next(found, "other")}


def billing(state: State) -> dict:
    return {"reply": "We will refund you."}


def support(state: State) -> dict:
    return {"reply": "Please send us the error message."}


def shipping(state: State) -> dict:
    return {"reply": "We will trace your parcel."}


def person(state: State) -> dict:
    return {"reply": "A colleague will write to you."}


DESKS = {"money": "billing", "bug": "support"}


def route(state: State) -> str:
    return DESKS.get(state["kind"], "person")


builder = StateGraph(State)
builder.add_node(classify)
builder.add_node(billing)
builder.add_node(support)
builder.add_node(person)
builder.add_edge(START, "classify")
builder.add_conditional_edges("classify", route, [*DESKS.values(), "person"])
graph = builder.compile()
