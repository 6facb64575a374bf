"""Graphs for the browser tests. The fixtures copy this file once for each runtime."""

import logging
import operator
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from pydantic import BaseModel

from stepgraph import END, START, MessagesState, Runtime, StateGraph, interrupt
from stepgraph.prebuilt.scripted import call, chat_model


def chain(schema, *nodes, **options):
    builder = StateGraph(schema, **options)
    builder.add_sequence(nodes)
    builder.add_edge(START, nodes[0].__name__)
    builder.add_edge(nodes[-1].__name__, END)
    return builder.compile()


class Count(TypedDict, total=False):
    n: int
    limit: int
    log: Annotated[list[str], operator.add]


def tick(state):
    print("ticking", state["n"])
    logging.getLogger("counter").warning("about to pass %d", state["n"])
    return {"n": state["n"] + 1, "log": [f"tick {state['n'] + 1}"]}


def report(state):
    return {"log": ["done"]}


def is_done(state) -> Literal["again", "enough"]:
    return "enough" if state["n"] >= state["limit"] else "again"


builder = StateGraph(Count)
builder.add_node(tick)
builder.add_node(report)
builder.add_edge(START, "tick")
builder.add_conditional_edges("tick", is_done, {"again": "tick", "enough": "report"})
builder.add_edge("report", END)
loop = builder.compile()

builder = StateGraph(Count)
builder.add_node("left", lambda state: {"log": ["from the left"]})
builder.add_node("right", lambda state: {"log": ["from the right"], "n": 7})
builder.add_edge(START, "left")
builder.add_edge(START, "right")
parallel = builder.compile()


class Note(TypedDict, total=False):
    text: str
    result: object


def ask(state):
    return {"result": interrupt({"question": "What shall I say?", "about": state["text"]})}


def shout(state):
    return {"text": state["text"].upper()}


def echo(state):
    print(state["text"])
    return {"result": {state["text"]: [state["text"], 2**70 + 1, 1.0, float("nan")]}}


def misbehave(state):
    if state["text"] == "exit":
        os._exit(3)
    print("still here")
    while state["text"] == "hang":
        time.sleep(0.05)
    raise ValueError("no good")


asking = chain(Note, ask, shout)
echoing = chain(Note, echo)
unruly = chain(Note, misbehave)


class Order(BaseModel):
    item: str
    quantity: int = 1
    gift: bool = False
    speed: Literal["slow", "fast"] = "slow"
    label: str = ""


@dataclass
class Shop:
    name: str = "corner"


def pack(state: Order, runtime: Runtime[Shop]):
    shop = runtime.context.name if runtime.context else "none"
    return {"label": f"{state.quantity} {state.item} {state.gift} {state.speed} {shop}"}


typed = chain(Order, pack, context_schema=Shop)

model = chat_model(
    lambda messages: (
        [call("forecast", city="Oslo")]
        if "weather" in messages[-1].text
        else f"Reply to message {len(messages)}"
    )
)


def reply(state):
    return {"messages": [model.invoke(state["messages"])]}


chat = chain(MessagesState, reply)


class Halting(BaseChatModel):
    """Says two words, and the rest once the file that the prompt names exists."""

    _llm_type = "halting"

    def _generate(self, *arguments, **named):
        raise NotImplementedError("It only streams.")

    def _stream(self, messages, stop=None, run_manager=None, **named):
        yield ChatGenerationChunk(message=AIMessageChunk("First words"))
        while not Path(messages[-1].text).exists():
            time.sleep(0.02)
        yield ChatGenerationChunk(message=AIMessageChunk(" and the rest"))


def speak(state):
    return {"result": "".join(chunk.text for chunk in Halting().stream(state["text"]))}


streaming = chain(Note, speak)


def remember(state, runtime):
    runtime.store.put(("notes", state["text"]), "last", {"said": "hello"})
    return {}


remembering = chain(Note, remember)
