from typing import TypedDict

from stepgraph import START, StateGraph, interrupt

EXAMPLES = [{"amount": 250}]


class Request(TypedDict):
    amount: int


class State(Request, total=False):
    approved: bool
    outcome: str


def review(state: State) -> dict:
    if state["amount"] <= 100:
        return {"approved": True}
    answer = interrupt("Refund it? yes or no")
    return {"approved": answer == "yes"}


def decide(state: State) -> str:
    return "pay" if state["approved"] else "refuse"


def pay(state: State) -> dict:
    return {"outcome": f"paid {state['amount']}"}


def refuse(state: State) -> dict:
    return {"outcome": "refused"}


builder = StateGraph(State, input_schema=Request)
builder.add_node(review)
builder.add_node(pay)
builder.add_node(refuse)
builder.add_edge(START, "review")
builder.add_conditional_edges("review", decide, ["pay", "refuse"])
graph = builder.compile()
