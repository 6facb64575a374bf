import operator
import time
from typing import Annotated, TypedDict

from stepgraph import START, StateGraph

EXAMPLES = [{"city": "Lisbon"}]


class State(TypedDict, total=False):
    city: str
    found: Annotated[list[str], operator.add]
    plan: str


def weather(state: State) -> dict:
    time.sleep(0.4)
    return {"found": ["sunny"]}


def hotels(state: State) -> dict:
    time.sleep(0.6)
    return {"found": ["a room by the river"]}


def flights(state: State) -> dict:
    time.sleep(1.0)
    return {"found": ["a flight at 9:40"]}


def plan(state: State) -> dict:
    return {"plan": f"{state['city']}: {', '.join(state['found'])}"}


def with_nodes() -> StateGraph:
    builder = StateGraph(State)
    for node in (weather, hotels, flights, plan):
        builder.add_node(node)
    return builder


builder = with_nodes()
builder.add_edge(START, "weather")
builder.add_edge(START, "hotels")
builder.add_edge(START, "flights")
builder.add_edge(["weather", "hotels", "flights"], "plan")
graph = builder.compile()

# Your task: here, flights waits for hotels, and has no need to.
builder = with_nodes()
builder.add_edge(START, "weather")
builder.add_edge(START, "hotels")
builder.add_edge("hotels", "flights")
builder.add_edge(["weather", "flights"], "plan")
slow = builder.compile()
