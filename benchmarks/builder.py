"""How long an edit on the Build page takes to show: from the reader's gesture to the next paint.

Each edit is saved and starts a reload, which runs beside the following edits as it does in use.
"""

import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from playwright.sync_api import Browser, expect, sync_playwright

from tests.browser.build_page import BuildPage
from tests.browser.studio import NO_CHROMIUM, Studio, find_chromium

SIZES, ROUNDS = (20, 50, 200), 8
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


def source(size: int) -> str:
    """A chain in which every fifth node has a router that may go back."""
    text = "from typing import TypedDict\n\nfrom stepgraph import END, START, StateGraph\n\n\n"
    text += "class State(TypedDict):\n    text: str\n    score: int\n\n"
    nodes, edges = [], ['builder.add_edge(START, "step_0")']
    for n in range(size):
        text += _NODE.format(n=n)
        nodes.append(f'builder.add_node("step_{n}", step_{n})')
        following = f'"step_{n + 1}"' if n + 1 < size else "END"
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
        times[edit].append(page.wait_for_function("() => window.took").json_value())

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


def measure_size(browser: Browser, size: int) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "long.py")).write_text(source(size))
        with (
            Studio(file, Path(folder, "runs.db")) as studio,
            browser.new_page(viewport={"width": 1440, "height": 900}) as page,
        ):
            build = BuildPage(page, studio)
            expect(build.open().status).to_have_text("ready")
            page.locator(".drawing").evaluate(_WATCH)
            return measure(build)


def main() -> None:
    with sync_playwright() as playwright:
        if (chromium := find_chromium(playwright)) is None:
            raise SystemExit(NO_CHROMIUM)
        browser = playwright.chromium.launch(executable_path=chromium)
        expect.set_options(timeout=60_000)
        columns = [measure_size(browser, size) for size in SIZES]
    heads = (f"{size} nodes, {len(source(size).splitlines()):,} lines" for size in SIZES)
    print(f"| Median / worst of {ROUNDS}, ms (goal: 300 at 50 nodes) | {' | '.join(heads)} |")
    print("|---" * (len(SIZES) + 1) + "|")
    for edit in columns[0]:
        cells = (f"{statistics.median(c[edit]):.0f} / {max(c[edit]):.0f}" for c in columns)
        print(f"| {edit} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
