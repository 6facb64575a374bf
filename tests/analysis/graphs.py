"""Graphs to ask questions about. The fixtures copy this file once for each runtime."""

import asyncio
import operator
import threading
import time
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from langchain_core.tools import tool

from stepgraph import END, START, Command, MessagesState, Send, StateGraph, interrupt
from stepgraph.prebuilt.scripted import chat_model


class State(TypedDict, total=False):
    n: int
    limit: int
    log: Annotated[list, operator.add]
    data: dict
    path: str


def chain(*nodes, schema=State):
    builder = StateGraph(schema).add_sequence(nodes)
    return builder.add_edge(START, next(iter(builder.nodes)))


def logs(name):
    return name, lambda state: {"log": [name]}


STRIDE = 1


def tick(state):
    print("at", state["n"])
    return {"n": state["n"] + STRIDE, "log": [f"tick {state['n']}"]}


def is_done(state) -> Literal["again", "enough"]:
    if state["n"] >= state["limit"]:
        return "enough"
    return "again"


loop = chain(tick).add_sequence([logs("report"), logs("file")])
loop.add_conditional_edges("tick", is_done, {"again": "tick", "enough": "report"})


def price(state):
    return {"data": state["data"] | {"price": 5}}


def shift(state):
    return {"data": state["data"] | {"items": state["data"]["items"][1:]}}


def discount(state):
    return {"data": state["data"] | {"price": 4}}


order = chain(price, shift, discount)


def scribble(state):
    state["data"]["mark"] = 1
    return {}


scribbling = chain(scribble, logs("after"))

joining = StateGraph(State).add_sequence([logs("slow"), logs("slower")])
joining.add_node(*logs("quick")).add_node(*logs("merge"))
joining.add_edge(START, "slow").add_edge(START, "quick").add_edge(["quick", "slower"], "merge")


def fan_out(state):
    return [Send("square", {"n": n}) for n in range(state["n"])]


def square(state):
    return {"log": [state["n"] ** 2]}


fanning = StateGraph(State).add_node(square).add_conditional_edges(START, fan_out, ["square"])


def triage(state) -> Command[Literal["high", "low"]]:
    return Command(goto="high" if state["n"] > 5 else "low", update={"n": 0})


commanding = chain(triage).add_node(*logs("high")).add_node(*logs("low"))


def double(state):
    return {"n": state["n"] * 2}


nested = chain(("inner", chain(double, ("again", double)).compile()), logs("after"))


def ask(state):
    return {"n": interrupt("How many?")}


asking = chain(ask, logs("after"))


def read_file(state):
    return {"n": int(Path(state["path"]).read_text())}


reading = chain(logs("before"), read_file)


def greet(state, config):
    return {"log": [config["configurable"].get("name")]}


configured = chain(greet)

model = chat_model(lambda messages: f"Reply {len(messages)}")


@tool
def look_up(word: str) -> str:
    """Defines a word."""
    return f"{word} is a word"


def think(state):
    return {"messages": [model.invoke(state["messages"])]}


def search(state):
    return {"messages": [("user", look_up.invoke({"word": "bee"}))]}


talking = chain(think, schema=MessagesState).add_node(search).add_edge("search", "think")
talking.add_conditional_edges("think", lambda s: "search" if len(s["messages"]) < 8 else END)


def block():
    print("blocked")
    threading.Event().wait()


def stall(state):
    block()


async def doze():
    print("blocked")
    await asyncio.Event().wait()


async def idle(state):
    await doze()


def linger(state):
    print("blocked")
    while not Path(state["path"]).exists():
        time.sleep(0.01)


stalling, idling, lingering = chain(stall), chain(idle), chain(linger)
