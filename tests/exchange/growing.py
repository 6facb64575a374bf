"""A thread whose state is large and changes little, for the player's test and benchmark."""

import operator
import random
from pathlib import Path
from typing import Annotated, Any, TypedDict

from stepgraph import END, START, SqliteSaver, StateGraph


class State(TypedDict):
    n: int
    limit: int
    document: str
    log: Annotated[list[str], operator.add]


def words(seed: int, size: int) -> str:
    """Random, so that compression cannot hide a copy."""
    return random.Random(seed).randbytes(size // 3).hex(" ", 1)


def tick(state: State) -> dict[str, Any]:
    return {"n": state["n"] + 1, "log": [words(state["n"], 60)]}


def again(state: State) -> str:
    return "tick" if state["n"] < state["limit"] else END


def record_thread(file: Path, steps: int, document: int) -> None:
    """Each step adds 60 characters to a list. The document never changes."""
    builder = StateGraph(State).add_node(tick).add_edge(START, "tick")
    builder.add_conditional_edges("tick", again, ["tick", END])
    config = {"configurable": {"thread_id": "t"}, "recursion_limit": steps + 9}
    with SqliteSaver.from_conn_string(str(file)) as saver:
        given = {"n": 0, "limit": steps, "document": words(-1, document)}
        builder.compile(checkpointer=saver).invoke(given, config, durability="async")
