"""How long an edit on the Build page takes to show: from the reader's gesture to the next paint.

Each edit is saved and starts a reload, which runs beside the following edits as it does in use.
"""

import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.browser.build_page import BuildPage
from tests.browser.studio import NO_CHROMIUM, Studio, find_chromium

NODES, ROUNDS, GOAL_MS = 50, 12, 300
_WATCH = """drawing => {
    let acted;
    for (const type of ["keydown", "pointerup"]) {
        window.addEventListener(type, (event) => (acted = event.timeStamp), true);
    }
    const painted = () => (window.took = performance.now() - acted);
    new MutationObserver(() => requestAnimationFrame(() => setTimeout(painted)))
        .observe(drawing, { childList: true });
}"""
_NODE = '''
def step_{n}(state: State):
    """One stage of the work."""
    words = [word for word in state["text"].split() if len(word) > {n} % 5]
    return {{"text": " ".join(words), "score": state["score"] + 1}}

'''
_ROUTER = """
def after_{n}(state: State):
    return "on" if state["score"] >= {n} else "back"

"""


def source() -> str:
    """A chain in which every fifth node has a router that may go back."""
    text = "from typing import TypedDict\n\nfrom stepgraph import END, START, StateGraph\n\n\n"
    text += "class State(TypedDict):\n    text: str\n    score: int\n\n"
    nodes, edges = [], ['builder.add_edge(START, "step_0")']
    for n in range(NODES):
        text += _NODE.format(n=n)
        nodes.append(f'builder.add_node("step_{n}", step_{n})')
        following = f'"step_{n + 1}"' if n + 1 < NODES else "END"
        if n % 5 == 4:
            text += _ROUTER.format(n=n)
            routes = f'{{"on": {following}, "back": "step_{n - 3}"}}'
            edges.append(f'builder.add_conditional_edges("step_{n}", after_{n}, {routes})')
        else:
            edges.append(f'builder.add_edge("step_{n}", {following})')
    lines = ["builder = StateGraph(State)", *nodes, *edges, "graph = builder.compile()"]
    return text + "\n" + "\n".join(lines) + "\n"


def measure(build: BuildPage) -> dict[str, list[float]]:
    times, page = defaultdict(list), build.page

    def timed(edit, gesture, *arguments):
        page.evaluate("window.took = null")
        gesture(*arguments)
        times[edit].append(page.wait_for_function("window.took").json_value())

    for n in range(ROUNDS):  # New names each round, as layouts are cached.
        build.select("step_1")
        timed("Add a node", build.add_node, f"extra {n}")
        timed("Rename a node", build.enter, "Node name", f"other {n}")
        timed("Connect by dragging", build.drag, "step_0", f"other {n}")
        build.press("Add conditional edges")
        build.field("Rules").fill("score > 3: step_3\notherwise: step_2")
        timed("Add a router", build.press, "Add router")
        build.select(f"other {n}")
        timed("Delete a node and its router", build.key, "Delete")
        timed("Undo", build.key, "Control+z")
        for _ in range(4):
            build.key("Control+z")
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        if (chromium := find_chromium(playwright)) is None:
            raise SystemExit(NO_CHROMIUM)
        (file := Path(folder, "long.py")).write_text(source())
        with Studio(file, Path(folder, "runs.db")) as studio:
            browser = playwright.chromium.launch(executable_path=chromium)
            build = BuildPage(browser.new_page(viewport={"width": 1440, "height": 900}), studio)
            expect.set_options(timeout=60_000)
            expect(build.open().status).to_have_text("ready")
            build.page.locator(".drawing").evaluate(_WATCH)
            times = measure(build)
    lines = len(source().splitlines())
    print(f"| {NODES} nodes, {lines} lines; goal {GOAL_MS} ms | Median ms | Worst of {ROUNDS} |")
    print("|---|---|---|")
    for edit, taken in times.items():
        print(f"| {edit} | {statistics.median(taken):.0f} | {max(taken):.0f} |")


if __name__ == "__main__":
    main()
