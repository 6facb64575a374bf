from typing import TypedDict

from stepgraph import START, StateGraph

EXAMPLES = [{"mugs": 3}]


class Order(TypedDict):
    mugs: int


class State(Order, total=False):
    price: int
    postage: int
    total: int


def price(state: State) -> dict:
    return {"price": state["mugs"] * 12}


def by_price(state: State) -> str:
    return "free_post" if state["price"] >= 50 else "paid_post"


def free_post(state: State) -> dict:
    return {"postage": 0}


def paid_post(state: State) -> dict:
    return {"postage": 5}


def bill(state: State) -> dict:
    return {"total": state["price"] + state["postage"]}


builder = StateGraph(State, input_schema=Order)
for node in (price, free_post, paid_post, bill):
    builder.add_node(node)
builder.add_edge(START, "price")
builder.add_conditional_edges("price", by_price, ["free_post", "paid_post"])
builder.add_edge("free_post", "bill")
builder.add_edge("paid_post", "bill")
graph = builder.compile()
