"""Refund approval: decide, draft the e-mail, and wait for a person before it is sent."""

import re
from typing import Literal, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph

from stepgraph.prebuilt.scripted import chat_model

RETURN_DAYS = 30
ORDERS = {
    "A-1001": {"item": "headphones", "price": 89.0, "days_ago": 6},
    "A-1002": {"item": "standing desk", "price": 420.0, "days_ago": 45},
}
EXAMPLES = {
    "Broken on arrival": {"order_id": "A-1001", "message": "The left side arrived broken."},
    "Too late": {"order_id": "A-1002", "message": "I no longer need the desk."},
    "Unknown order": {"order_id": "Z-9", "message": "Where is my money?"},
}


def write_email(messages: list) -> str:
    """The offline model's script. Set STEPGRAPH_MODEL to use a real model instead."""
    said, decision = re.fullmatch(r"(?s)Customer: (.*)\nDecision: (.*)", messages[-1].text).groups()
    return f'Hello,\n\nYou wrote: "{said}" {decision}\n\nKind regards,\nCustomer care'


model = chat_model(write_email)


class Request(TypedDict):
    order_id: str
    message: str


class State(Request, total=False):
    order: dict | None
    amount: float
    decision: str
    draft: str
    sent: str


def look_up_order(state: State) -> dict:
    return {"order": ORDERS.get(state["order_id"].strip().upper())}


def check_policy(state: State) -> Literal["eligible", "not eligible"]:
    order = state["order"]
    return "eligible" if order and order["days_ago"] <= RETURN_DAYS else "not eligible"


def approve(state: State) -> dict:
    item, price = state["order"]["item"], state["order"]["price"]
    return {"amount": price, "decision": f"We will refund ${price:.2f} for the {item}."}


def decline(state: State) -> dict:
    if state["order"] is None:
        return {"amount": 0.0, "decision": f"We cannot find order {state['order_id']}."}
    return {"amount": 0.0, "decision": f"We cannot refund an order after {RETURN_DAYS} days."}


def draft_email(state: State) -> dict:
    rules = "Write a short, kind e-mail that tells the customer our decision. Promise nothing more."
    case = f"Customer: {state['message']}\nDecision: {state['decision']}"
    return {"draft": model.invoke([("system", rules), ("human", case)]).text}


def send_email(state: State) -> dict:
    print(f"Sending the e-mail about order {state['order_id']}")  # Call your mail service here.
    return {"sent": state["draft"]}


review = {
    "title": "Send this refund e-mail?",
    "show": ["order_id", "message", "decision", "amount"],
    "edit": ["draft"],
}

builder = StateGraph(State, input_schema=Request)
builder.add_node(look_up_order)
builder.add_node(approve)
builder.add_node(decline)
builder.add_node(draft_email)
builder.add_node(send_email, metadata={"review": review})
builder.add_edge(START, "look_up_order")
builder.add_conditional_edges(
    "look_up_order", check_policy, {"eligible": "approve", "not eligible": "decline"}
)
builder.add_edge("approve", "draft_email")
builder.add_edge("decline", "draft_email")
builder.add_edge("draft_email", "send_email")
builder.add_edge("send_email", END)
graph = builder.compile(interrupt_before=["send_email"])

if __name__ == "__main__":
    # A pause needs a checkpointer. The studio attaches its own.
    app = builder.compile(checkpointer=InMemorySaver(), interrupt_before=["send_email"])
    thread = {"configurable": {"thread_id": "demo"}}
    draft = app.invoke(EXAMPLES["Broken on arrival"], thread)["draft"]
    app.update_state(thread, {"draft": f"{draft}\n\nP.S. There is no need to send them back."})
    print(app.invoke(None, thread)["sent"])
