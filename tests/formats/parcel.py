"""The graph whose threads the stored records hold. Changing it would orphan them."""

import datetime
import decimal
import operator
from typing import Annotated, TypedDict

import langgraph.graph
import langgraph.types
from pydantic import BaseModel

import stepgraph


class Label(BaseModel):
    price: decimal.Decimal
    sent: datetime.datetime
    size: tuple[int, int]


class State(TypedDict, total=False):
    items: list[str]
    label: Label
    packed: Annotated[list[str], operator.add]
    carrier: str


def build(graphs, types):
    def pack(item):
        return {"packed": [f"{item} in paper, " * 12]}

    def weigh(state, *, store):
        store.put(("parcels",), "last", {"items": state["items"]})
        sent = datetime.datetime(2027, 1, 4, 9, tzinfo=datetime.UTC)
        return {"label": Label(price=decimal.Decimal("4.50"), sent=sent, size=(30, 20))}

    def choose(state):
        return {"carrier": types.interrupt(f"Who carries {state['label'].size}?")}

    posting = graphs.StateGraph(TypedDict("Posting", {"label": Label, "carrier": str}))
    posting.add_node(choose).add_edge(graphs.START, "choose")
    builder = graphs.StateGraph(State).add_node(pack).add_node(weigh)
    builder.add_conditional_edges(
        graphs.START, lambda state: [types.Send("pack", item) for item in state["items"]], ["pack"]
    )
    builder.add_node("post", posting.compile()).add_edge("pack", "weigh").add_edge("weigh", "post")
    return builder.compile()


on_stepgraph = build(stepgraph, stepgraph)
on_langgraph = build(langgraph.graph, langgraph.types)
