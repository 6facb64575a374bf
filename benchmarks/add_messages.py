"""One step that adds a message to a conversation, beside LangGraph, with no checkpointer."""

import statistics
import time
from itertools import pairwise
from typing import Any

import langgraph.graph
from langchain_core.messages import AIMessage, HumanMessage

import stepgraph

STEPS = 200


def step_seconds(library: Any, length: int) -> float:
    times: list[float] = []

    def reply(state: Any) -> dict[str, Any]:
        times.append(time.perf_counter())
        return {"messages": [AIMessage("reply")]}

    builder = library.StateGraph(library.MessagesState).add_node("reply", reply)
    builder.add_edge(library.START, "reply")
    builder.add_conditional_edges("reply", lambda _: "reply" if len(times) < STEPS else library.END)
    start = {"messages": [HumanMessage(f"message {n}") for n in range(length)]}
    result = builder.compile().invoke(start, {"recursion_limit": 2 * STEPS})
    assert len(result["messages"]) == length + STEPS
    return statistics.median(after - before for before, after in pairwise(times))


def main() -> None:
    print("| Messages | LangGraph, us a step | Stepgraph, us a step | Ratio |\n|---|---|---|---|")
    for length in (10, 1_000, 10_000, 50_000):
        theirs, ours = (step_seconds(library, length) for library in (langgraph.graph, stepgraph))
        print(f"| {length:,} | {theirs * 1e6:.0f} | {ours * 1e6:.0f} | {theirs / ours:.1f}x |")


if __name__ == "__main__":
    main()
