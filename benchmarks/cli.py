"""How long commands take from launch to exit, and what the workspace adds to a Step."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from stepgraph_studio.workspace import Workspace, find_project

GRAPH = """
from typing import TypedDict
from {module} import START, StateGraph

class State(TypedDict):
    n: int

builder = StateGraph(State)
builder.add_sequence([(f"n{{i}}", lambda state: {{"n": state["n"] + 1}}) for i in range(24)])
graph = builder.add_edge(START, "n0").compile()
"""


def median_ms(work: Callable[[], object], times: int) -> str:
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    return f"{statistics.median(taken) * 1000:.1f} ms"


def measure(folder: Path, module: str) -> dict[str, str]:
    (folder / "g.py").write_text(GRAPH.format(module=module), encoding="utf-8")

    def command(*arguments: str) -> str:
        line = [sys.executable, "-m", "stepgraph_studio", *arguments]
        return median_ms(
            lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True), 5
        )

    figures = {
        "`run`, 24 nodes": command("run", "g.py", "--input", '{"n": 0}', "--thread", "t"),
        "`history`": command("history", "--thread", "t", "--json"),
        "`draw` to SVG": command("draw", "g.py", "-o", "g.svg"),
    }
    with Workspace(find_project(folder)) as workspace:
        workspace.wait(thread := workspace.run("g", '{"n": 0}', step=True))

        def step() -> None:
            workspace.resume(thread, step=True)
            workspace.wait(thread)

        figures["Step, until held again"] = median_ms(step, 20)
        start = time.process_time()
        time.sleep(2)
        figures["Idle workspace, CPU"] = f"{(time.process_time() - start) / 2:.2%}"
    return figures


def main() -> None:
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        engine = measure(Path(ours), "stepgraph")
        bridge = measure(Path(theirs), "langgraph.graph")
    print("| Median | Stepgraph graph | LangGraph graph |\n|---|---|---|")
    for name, figure in engine.items():
        print(f"| {name} | {figure} | {bridge[name]} |")


if __name__ == "__main__":
    main()
