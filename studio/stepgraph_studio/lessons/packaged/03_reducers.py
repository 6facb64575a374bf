import operator
from typing import Annotated, TypedDict

from stepgraph import START, CompiledGraph, StateGraph

EXAMPLES = [{"topic": "bees"}]


class Plain(TypedDict, total=False):
    topic: str
    findings: list[str]


class Reduced(TypedDict, total=False):
    topic: str
    findings: Annotated[list[str], operator.add]


def books(state: dict) -> dict:
    return {"findings": ["Bees dance"]}


def news(state: dict) -> dict:
    return {"findings": ["Bees are in decline"]}


def web(state: dict) -> dict:
    return {"findings": ["Bees see ultraviolet"]}


def side_by_side(schema: type, nodes: list) -> CompiledGraph:
    builder = StateGraph(schema)
    for node in nodes:
        builder.add_node(node)
        builder.add_edge(START, node.__name__)
    return builder.compile()


graph = StateGraph(Plain).add_sequence([books, news, web]).add_edge(START, "books").compile()
clashing = side_by_side(Plain, [books, news, web])
reduced = side_by_side(Reduced, [books, news, web])


# Your task: three bids arrive in the same step.
class Auction(TypedDict, total=False):
    topic: str
    bid: int


def north(state: dict) -> dict:
    return {"bid": 40}


def south(state: dict) -> dict:
    return {"bid": 70}


def west(state: dict) -> dict:
    return {"bid": 55}


auction = side_by_side(Auction, [north, south, west])
