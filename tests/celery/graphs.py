"""Graphs whose nodes write down each time they start, in the project's folder."""

import operator
import os
import time
import uuid
from pathlib import Path
from typing import Annotated, TypedDict

from stepgraph import START, StateGraph, interrupt

HERE = Path(__file__).parent


class Case(TypedDict, total=False):
    case: str
    seconds: float
    log: Annotated[list, operator.add]
    marks: Annotated[list, operator.add]


def effect(name, state):
    """The mark tells which of a node's executions the record has kept."""
    mark = f"{state['case']} {name} {uuid.uuid4().hex} {os.getpid()}"
    with (HERE / "effects.txt").open("a") as effects:
        effects.write(f"{mark}\n")
    time.sleep(state.get("seconds", 0))
    return {"log": [name], "marks": [mark]}


def step(name):
    return name, lambda state: effect(name, state)


def wait(state):
    done = effect("wait", state)
    print("waiting with", os.environ.get("SHOP_PIN"), os.environ.get("STEPGRAPH_BROKER"))
    print(*os.environ.get("SHOP_PIN", ""), " in pieces", sep="")
    while not (HERE / f"{state['case']}.go").exists():
        time.sleep(0.02)
    return done


def ask(state):
    answer = interrupt("Go ahead?")
    return effect(f"answered-{answer}", state)


def crash(state):
    effect("crash", state)
    os._exit(3)


def fail(state):
    effect("fail", state)
    raise ValueError("Out of stock.")


def chain(*nodes, **pauses):
    builder = StateGraph(Case)
    builder.add_sequence([step(node) if isinstance(node, str) else node for node in nodes])
    builder.add_edge(START, next(iter(builder.nodes)))
    return builder.compile(**pauses)


quick = chain("first", "second", "last")
slow = chain("first", wait, "last")
asking = chain("first", ask, "last")
guarded = chain("first", "second", "send", "last", interrupt_before=["send"])
guarded_slow = chain("first", wait, "last", interrupt_before=["wait"])
checked = chain("first", "second", "last", interrupt_after=["second"])
crashing = chain("first", crash)
failing = chain("first", fail)
