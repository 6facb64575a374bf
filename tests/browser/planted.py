"""Graphs with a planted bug each, and one that hangs. They are written for either runtime."""

import threading
from typing import Literal, TypedDict

from pydantic import BaseModel, field_validator

from stepgraph import END, START, MessagesState, StateGraph, interrupt
from stepgraph.prebuilt.scripted import chat_model


class Research(TypedDict, total=False):
    topic: str
    findings: list[str]
    report: str


def search_web(state):
    return {"findings": [f"A blog post on {state['topic']}", "A forum thread"]}


def search_papers(state):
    return {"findings": [f"A survey of {state['topic']}"]}


def write_report(state):
    return {"report": f"Found {len(state['findings'])}: {'; '.join(state['findings'])}"}


research = StateGraph(Research).add_sequence([search_web, search_papers, write_report])
research.add_edge(START, "search_web").add_edge("write_report", END)

MAX_ATTEMPTS = 3


class Delivery(TypedDict, total=False):
    parcel: str
    attempts: int
    delivered: bool


def deliver(state):
    print("knocking")
    return {"attempts": state.get("attempts", 0) + 1, "delivered": state["parcel"] == "letter"}


def decide(state) -> Literal["done", "again", "give up"]:
    if state["delivered"]:
        return "done"
    if state["attempts"] <= MAX_ATTEMPTS:
        return "again"
    return "give up"


retry = StateGraph(Delivery).add_node(deliver).add_edge(START, "deliver")
retry.add_node("send_back", lambda state: {"parcel": "returned"}).add_edge("send_back", END)
retry.add_conditional_edges(
    "deliver", decide, {"done": END, "again": "deliver", "give up": "send_back"}
)

model = chat_model(lambda messages: f"Here is thought number {len(messages)} on the matter.")


def think(state):
    return {"messages": [model.invoke(state["messages"])]}


def nudge(state):
    said = " ".join(message.text for message in state["messages"])
    return {"messages": [("user", f"So far: {said} Go on.")]}


def enough(state):
    return END if len(state["messages"]) >= 14 else "nudge"


musing = StateGraph(MessagesState).add_node(think).add_node(nudge).add_edge(START, "think")
musing.add_conditional_edges("think", enough, ["nudge", END]).add_edge("nudge", "think")


def wait_for_the_lock():
    threading.Event().wait()


def stall(state):
    wait_for_the_lock()


hanging = StateGraph(Delivery).add_node(stall).add_edge(START, "stall")


class Tries(BaseModel):
    attempts: int

    @field_validator("attempts")
    def is_lucky(cls, attempts):
        assert attempts != 13, "13 is unlucky"
        return attempts


def ask(state):
    return {"attempts": interrupt("How often?", response_schema=Tries).attempts}


asking = StateGraph(Delivery).add_node(ask).add_edge(START, "ask")
