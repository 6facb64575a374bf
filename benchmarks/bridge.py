"""The Saver beside LangGraph's SqliteSaver, on a thread whose every step adds a 500-byte message.

Both write to a file in WAL mode with `synchronous=FULL`, under the same `durability`.
"""

import contextlib
import operator
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypedDict

from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from stepgraph.bridge import Saver

STEPS = 1000
REPEATS = 3
CONFIG: Any = {"configurable": {"thread_id": "t"}, "recursion_limit": STEPS + 10}
MESSAGES: dict[str, Callable[[str], Any]] = {
    "dict": lambda text: {"role": "assistant", "content": text},
    "AIMessage": AIMessage,
}


class Chat(TypedDict):
    messages: Annotated[list[Any], operator.add]


class Result(NamedTuple):
    seconds: float
    megabytes: float


def measure(opener: Callable[[str], Any], message: Callable[[str], Any], durability: Any) -> Result:
    texts = random.Random(1)
    builder = StateGraph(Chat)
    builder.add_node("say", lambda state: {"messages": [message(texts.randbytes(250).hex())]})
    builder.add_edge(START, "say")
    builder.add_conditional_edges("say", lambda s: "say" if len(s["messages"]) < STEPS else END)
    with tempfile.TemporaryDirectory() as folder:
        with opener(str(Path(folder, "app.db"))) as saver:
            graph = builder.compile(checkpointer=saver)
            began = time.perf_counter()
            graph.invoke({"messages": []}, CONFIG, durability=saver and durability)
            seconds = time.perf_counter() - began
            assert saver is None or len(graph.get_state(CONFIG).values["messages"]) == STEPS
        return Result(seconds, sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6)


def main() -> None:
    print(f"{STEPS:,} steps, best of {REPEATS}, taking turns.\n")
    print(
        "| Messages | durability | No saver | SqliteSaver | Saver | Faster by "
        "| SqliteSaver's file | Saver's |"
    )
    print("|---|---|---|---|---|---|---|---|")
    openers = (lambda path: contextlib.nullcontext(), SqliteSaver.from_conn_string, Saver)
    for name, message in MESSAGES.items():
        for durability in ("sync", "async"):
            turns = [[measure(o, message, durability) for o in openers] for _ in range(REPEATS)]
            bare, theirs, ours = map(min, zip(*turns, strict=True))
            print(
                f"| {name} | {durability} | {bare.seconds:.2f} s "
                f"| {theirs.seconds:.2f} s | {ours.seconds:.2f} s "
                f"| {theirs.seconds / ours.seconds:.1f}× "
                f"| {theirs.megabytes:.0f} MB | {ours.megabytes:.1f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
