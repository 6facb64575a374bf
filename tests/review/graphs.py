"""A graph for each form of request. Every effect appends a line to the file named in `EFFECTS`."""

import datetime
import decimal
import operator
import os
from typing import Annotated, Literal, TypedDict

from pydantic import BaseModel, Field, field_validator

from stepgraph import END, START, MessagesState, StateGraph, interrupt


class State(TypedDict, total=False):
    case: str
    draft: str
    amount: decimal.Decimal
    copies: int
    margin: str
    got: object
    log: Annotated[list, operator.add]


def effect(line):
    with open(os.environ["EFFECTS"], "a", encoding="utf-8") as file:
        file.write(f"{line}\n")


def write(state):
    draft = state.get("draft") or "Hello,\n\nWe will refund your order today.\n\nCustomer care"
    return {"draft": draft, "amount": decimal.Decimal("12.50"), "copies": 1, "margin": "private-42"}


def send(state):
    if "broken" in state["case"]:
        raise ConnectionError("The mail server is down.")
    effect(f"sent {state['case']}")
    return {"log": ["sent"]}


def pay(state):
    effect(f"paid {state['case']}")
    return {"log": ["paid"]}


def line(*nodes, before=(), metadata=None, state=State):
    builder = StateGraph(state)
    for node in nodes:
        builder.add_node(node, metadata=metadata if node is send else None)
    names = [START, *(node.__name__ for node in nodes), END]
    for index in range(len(names) - 1):
        builder.add_edge(names[index], names[index + 1])
    return builder.compile(interrupt_before=list(before))


NOTES = {"title": "Send this e-mail?", "show": ["case"], "edit": ["draft", "amount", "copies"]}
mail = line(write, send, before=["send"], metadata={"review": NOTES})
twice = line(write, send, pay, before=["send", "pay"])


def nest():
    builder = StateGraph(State)
    builder.add_node("inner", mail)
    builder.add_node("beside", lambda state: {"log": ["beside"]})
    builder.add_node("later", lambda state: {"log": ["later"]})
    builder.add_edge(START, "inner")
    builder.add_edge(START, "beside")
    builder.add_edge("beside", "later")
    return builder.compile()


nested = nest()


def route():
    builder = StateGraph(State)
    builder.add_node(write)
    builder.add_node(send, metadata={"review": NOTES})
    builder.add_node(pay)
    builder.add_edge(START, "write")
    builder.add_conditional_edges("write", lambda s: "pay" if 5 / s["copies"] < 1 else "send")
    return builder.compile(interrupt_before=["send", "pay"])


routed = route()


def ask_name(state):
    return {"got": interrupt({"question": "What shall we call it?", "case": state["case"]})}


plain = line(ask_name)


class Address(BaseModel):
    city: str
    floor: int = Field(0, ge=0)


class Parcel(BaseModel):
    label: str
    weight: float


class Shipment(BaseModel):
    speed: Literal["slow", "fast"]
    insured: bool
    address: Address
    parcels: list[Parcel]
    deliver_on: datetime.date | None = None

    @field_validator("address")
    @classmethod
    def reachable(cls, address):
        if address.city == "Atlantis":
            raise ValueError("We do not deliver there")
        return address


def ask_shipment(state):
    shipment = interrupt("How shall we ship it?", response_schema=Shipment)
    return {"got": shipment.model_dump()}


typed = line(ask_shipment)


def proposal(name, args, *allowed):
    flags = ("accept", "edit", "respond", "ignore")
    return {
        "action_request": {"action": name, "args": args},
        "config": {f"allow_{flag}": flag in (allowed or flags) for flag in flags},
        "description": "The customer asked for this.",
    }


def propose(state):
    args = {"order": state["case"], "amount": 20.0, "on": datetime.date(2030, 1, 31), "to": ("a",)}
    got = interrupt(proposal("issue_refund", args))
    effect(f"{got[0]['type']} {state['case']}")
    return {"got": got}


def propose_two(state):
    refund = proposal("issue_refund", {"amount": 20.0})
    return {"got": interrupt([refund, proposal("close_account", {"id": 7}, "accept", "ignore")])}


inbox = line(propose)
inbox_list = line(propose_two)


def both():
    builder = StateGraph(State)
    for side in ("left", "right"):

        def ask(state, side=side):
            return {"log": [f"{side}: {interrupt(f'First {side}?')} {interrupt('Sure?')}"]}

        builder.add_node(side, ask)
        builder.add_edge(START, side)
    return builder.compile()


several = both()


def reply(state):
    return {"messages": [("ai", interrupt(state["messages"][-1].text))]}


chat = line(reply, state=MessagesState)
