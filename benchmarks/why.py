"""Blame, watches and comparison on threads of 10,000 steps, as the Debug page asks for them.

Each time runs from the page's message to the finished HTML, in a session that has just opened the
thread and has been asked nothing else. A watch's time includes the trip to the worker.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stepgraph_studio.web.debugger import protocol
from stepgraph_studio.web.debugger.session import Session
from stepgraph_studio.web.debugger.socket import Handler
from stepgraph_studio.workspace import Workspace, find_project

STEPS = 10_000
ROUNDS = 3
GRAPH = f"""
import operator, uuid
from typing import Annotated, TypedDict
from stepgraph import END, START, SqliteSaver, StateGraph

class State(TypedDict):
    n: int
    slip: int
    draft: str
    stats: dict
    log: Annotated[list, operator.add]

def work(state):
    n = state["n"] + 1
    return {{
        "n": n,
        "draft": f"This is draft {{n}}. " + "Some words stay. " * 20,
        "stats": {{"score": n % 97, "best": n // 1000}},
        "log": [{{"n": n, "id": str(uuid.uuid4()), "ok": n != state["slip"]}}],
    }}

builder = StateGraph(State).add_sequence([("write", work), ("judge", work)])
builder.add_edge(START, "write")
builder.add_conditional_edges("judge", lambda s: s["n"] < {STEPS}, {{True: "write", False: END}})
graph = builder.compile(name="long")

if __name__ == "__main__":
    with SqliteSaver.from_conn_string("runs.db") as saver:
        for thread, slip in (("first", 0), ("second", {STEPS // 2})):
            config = {{"configurable": {{"thread_id": thread}}, "recursion_limit": {2 * STEPS}}}
            recording = builder.compile(checkpointer=saver, name="long")
            recording.invoke({{"n": 0, "slip": slip}}, config)
"""


class Page:
    """A session on the first thread, with no browser."""

    def __init__(self, workspace: Workspace) -> None:
        self.session = Session(workspace)
        self.send = Handler(self.session)
        self.send(protocol.Open(thread="first"))
        self.until(lambda: self.session.investigation.findings.report is not None)

    def until(self, holds: Callable[[], bool]) -> None:
        woken = threading.Event()
        unsubscribe = self.session.workspace.subscribe(woken.set)
        while self.send(None) and not holds():
            woken.wait()
            woken.clear()
        unsubscribe()

    def panel(self, tab: str, subject: str = "") -> str:
        reply: Any = self.send(protocol.Want([STEPS], [], tab, "", {}, subject))
        return str(reply.frames[0].panel)

    def blame(self, *names: str) -> str:
        return self.panel("blame", json.dumps([self.session.scene.steps[-1].checkpoint.n, *names]))

    def watch(self, expression: str) -> str:
        self.send(protocol.Act("add_watch", fields={"watch": expression}))
        watches = self.session.investigation.watches
        self.until(lambda: bool(watches.rows[0].first or watches.rows[0].fault))
        self.session.workspace.set_watches(self.session.info.id, [])
        return watches.rows[0].summary

    def compare(self) -> str:
        self.send(protocol.Act("compare", "thread:second"))
        return self.session.dialog.html if self.session.dialog else self.session.error


CASES: list[tuple[str, Callable[[Page], str], str, str]] = [
    ("Blame a number that every step changes", lambda p: p.blame("n"), "10,001 values", "200"),
    ("Blame a text that every step changes", lambda p: p.blame("draft"), "10,000 values", "200"),
    ("Blame a field of a dict", lambda p: p.blame("stats", "best"), "11 values", "200"),
    ("Blame an item of a growing list", lambda p: p.blame("log", "4999"), "step 5000", "200"),
    ("Blame a field of that item", lambda p: p.blame("log", "4999", "n"), "step 5000", "200"),
    ("Blame the whole list", lambda p: p.blame("log"), "10,000 items", "200"),
    ("Watch `n > 9000`", lambda p: p.watch("n > 9000"), "9,001", "2,000"),
    ("Watch `'draft 77.' in draft`", lambda p: p.watch("'draft 77.' in draft"), "77", "2,000"),
    ("Watch `log[-1]['n'] > 9000`", lambda p: p.watch("log[-1]['n'] > 9000"), "9,001", "2,000"),
    ("Compare with another thread", Page.compare, "the input", "2,000"),
    ("Open the Cost tab", lambda p: p.panel("cost"), "State size", ""),
]


def measure(folder: Path, ask: Callable[[Page], str], expected: str) -> float:
    """In a new workspace, so that no cache is warm."""
    with Workspace(find_project(folder / "long.py"), str(folder / "runs.db")) as workspace:
        workspace.wait_loaded()
        page = Page(workspace)
        start = time.perf_counter()
        answer = ask(page)
        seconds = time.perf_counter() - start
    assert expected in answer, answer
    return seconds * 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "long.py").write_text(GRAPH)
        subprocess.run([sys.executable, "long.py"], cwd=folder, check=True)
        print(
            f"| On {STEPS:,} steps | Median, ms | Slowest, ms | Target, ms |\n|---|---:|---:|---:|"
        )
        for title, ask, expected, target in CASES:
            times = [measure(folder, ask, expected) for _ in range(ROUNDS)]
            median = statistics.median(times)
            print(f"| {title} | {median:.0f} | {max(times):.0f} | {target} |", flush=True)


if __name__ == "__main__":
    main()
