import operator
from typing import Annotated, TypedDict

from stepgraph import START, Send, StateGraph

EXAMPLES = [{"cities": ["Oslo", "Lima", "Cairo"]}]
DEGREES = {"Oslo": 4, "Lima": 19, "Cairo": 31}


class State(TypedDict, total=False):
    cities: list[str]
    readings: Annotated[list[int], operator.add]
    warmest: int


def fan_out(state: State) -> list[Send]:
    cities = state["cities"]
    return [Send("measure", c) for c in cities]


def measure(city: str) -> dict:
    return {"readings": [DEGREES.get(city, 15)]}


def compare(state: State) -> dict:
    return {"warmest": max(state["readings"])}


builder = StateGraph(State)
builder.add_node(measure)
builder.add_node(compare)
builder.add_conditional_edges(START, fan_out, ["measure"])
builder.add_edge("measure", "compare")
graph = builder.compile()
