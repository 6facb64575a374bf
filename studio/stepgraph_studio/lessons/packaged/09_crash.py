import time
from typing import TypedDict

from stepgraph import START, StateGraph

EXAMPLES = [{"order": "a lamp"}]


class State(TypedDict, total=False):
    order: str
    paid: bool
    shipped: bool


def charge(state: State) -> dict:
    print("Card charged")
    return {"paid": True}


def ship(state: State) -> dict:
    time.sleep(0.5)
    print("Packing")
    time.sleep(2.5)
    return {"shipped": True}


builder = StateGraph(State)
builder.add_sequence([charge, ship])
builder.add_edge(START, "charge")
graph = builder.compile()


# Your task: this graph does both jobs in one node.
def checkout(state: State) -> dict:
    return charge(state) | ship(state)


builder = StateGraph(State)
builder.add_node(checkout)
builder.add_edge(START, "checkout")
risky = builder.compile()
