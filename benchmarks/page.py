"""The Debug page in Chromium: launch, scrubbing, Step, and the cost of sitting idle.

A time runs from the browser's own stamp on a real key or mouse event to just after the first
paint that shows its result, so it includes the wait for the display's next frame. On the long
thread, what a drag paints is the nearest of 128 evenly spaced steps, as it is for a user.
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import expect, sync_playwright

from tests.browser.debug_page import DebugPage
from tests.browser.studio import NO_CHROMIUM, SAMPLES, Studio, find_chromium

MOVES = 120
LAUNCHES = 3
GRAPHS = """
import operator
from typing import Annotated, TypedDict
from stepgraph import END, START, SqliteSaver, StateGraph

class State(TypedDict):
    n: int
    limit: int
    draft: str
    log: Annotated[list, operator.add]

def work(state):
    n = state["n"] + 1
    return {"n": n, "draft": f"This is draft {n}. " + "Some words stay. " * 20, "log": [{"n": n}]}

def ring(size):
    builder = StateGraph(State)
    names = [f"node_{i}" for i in range(size)]
    for name in names:
        builder.add_node(name, work)
    builder.add_edge(START, names[0])
    for i, name in enumerate(names[:-1]):
        if i % 4 == 1:
            builder.add_conditional_edges(name, lambda s: "on", {"on": names[i + 1], "skip": names[i + 2]})
        else:
            builder.add_edge(name, names[i + 1])
    builder.add_conditional_edges(names[-1], lambda s: s["n"] < s["limit"], {True: names[0], False: END})
    return builder

small = ring(12).compile(name="small")
large = ring(200).compile(name="large")

if __name__ == "__main__":
    with SqliteSaver.from_conn_string("runs.db") as saver:
        for thread, size, limit in (("small", 12, 200), ("large", 200, 200), ("long", 12, 10_000)):
            config = {"configurable": {"thread_id": thread}, "recursion_limit": 20_000}
            graph = ring(size).compile(checkpointer=saver, name="small" if size == 12 else "large")
            graph.invoke({"n": 0, "limit": limit}, config)
"""  # noqa: E501
THREADS = {"small": "12 nodes", "large": "200 nodes", "long": "10,000 steps"}

WATCH = """slider => {
  const meter = (window.meter = { start: 0, times: [] });
  for (const type of ["keydown", "pointerdown", "pointermove", "click"]) {
    const stamp = (event) => (meter.start = type === meter.trigger ? event.timeStamp : meter.start);
    window.addEventListener(type, stamp, true);
  }
  let shown = slider.ariaValueNow;
  new MutationObserver(() => {
    if (shown === slider.ariaValueNow) return;
    shown = slider.ariaValueNow;
    const start = meter.start;
    meter.start = 0;
    if (!start) return;
    requestAnimationFrame(() => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => (meter.times.push(performance.now() - start), meter.painted?.());
      port2.postMessage(0);
    });
  }).observe(slider, { attributeFilter: ["aria-valuenow"] });
}"""
PAINTED = "n => meter.times.length >= n || new Promise((done) => (meter.painted = done))"


def measure(debug: DebugPage, trigger: str, move: Callable[[int], None], count: int) -> list[float]:
    """Moves come at uneven times, about 25 a second, as from a held key or a hand."""
    page, pauses = debug.page, random.Random(0)
    page.evaluate("trigger => Object.assign(meter, { trigger, times: [] })", trigger)
    for n in range(count):
        time.sleep(pauses.uniform(0.01, 0.04))
        move(n)
        page.evaluate(PAINTED, n + 1)
    times: list[float] = page.evaluate("meter.times")
    return times


def scrubbing(debug: DebugPage) -> Iterator[tuple[str, list[float]]]:
    page, track = debug.page, debug.timeline.bounding_box()
    y = track["y"] + track["height"] / 2
    yield "by key", measure(debug, "keydown", lambda _: page.keyboard.press("ArrowLeft"), MOVES)

    def along(n: int) -> float:
        return float(track["x"] + 20 + n * (track["width"] - 40) / MOVES)

    page.mouse.move(along(-1), y)
    page.mouse.down()
    page.wait_for_timeout(300)
    times = measure(debug, "pointermove", lambda n: page.mouse.move(along(n), y), MOVES)
    page.mouse.up()
    yield "by dragging", times


def stepping(debug: DebugPage, graph: str) -> list[float]:
    debug.open(graph).give({"n": 0, "limit": 1000})
    debug.press("Step", "paused", 1)
    debug.timeline.evaluate(WATCH)
    return measure(debug, "click", lambda _: debug.press("Step"), 40)


def launch(browser: Any, folder: Path) -> float:
    """From starting the command to a drawn sample, in a browser that has cached nothing."""
    page = browser.new_page()
    start = time.perf_counter()
    with Studio(SAMPLES, folder / "launch.db") as studio:
        page.goto(studio.url)
        page.locator("[data-node]").first.wait_for()
        seconds = time.perf_counter() - start
        page.close()
    return seconds * 1000


def idle_percent(studio: Studio) -> float | None:
    """The studio's share of one core while a page is open, where the system tells it."""
    stat = Path(f"/proc/{studio.process.pid}/stat")
    if not stat.exists():
        return None

    def ticks() -> int:
        return sum(map(int, stat.read_text().rpartition(")")[2].split()[11:13]))

    time.sleep(2)
    before = ticks()
    time.sleep(5)
    return (ticks() - before) / 5  # A tick is a hundredth of a second.


def row(name: str, times: list[float], target: str) -> None:
    p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
    print(f"| {name} | {statistics.median(times):.0f} | {p95:.0f} | {target} |", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        (folder / "rings.py").write_text(GRAPHS)
        subprocess.run([sys.executable, "rings.py"], cwd=folder, check=True)
        browser = playwright.chromium.launch(
            executable_path=find_chromium(playwright) or sys.exit(NO_CHROMIUM)
        )
        expect.set_options(timeout=60_000)
        print("| In the browser | Median, ms | p95, ms | Target, ms |\n|---|---:|---:|---|")
        row("Launch to a drawn graph", [launch(browser, folder) for _ in range(LAUNCHES)], "5,000")
        (folder / "langgraph.json").write_text(
            '{"graphs": {"small": "./rings.py:small", "large": "./rings.py:large"}}'
        )
        with Studio(folder, folder / "runs.db") as studio:
            debug = DebugPage(browser.new_page(viewport={"width": 1440, "height": 900}), studio)
            for graph in ("small", "large"):
                row(f"Step, {THREADS[graph]}", stepping(debug, graph), "150")
            for thread, title in THREADS.items():
                debug.open("", "finished", thread=thread)
                expect(debug.lit).to_have_count(1)
                debug.page.wait_for_timeout(1000)
                debug.timeline.evaluate(WATCH)
                for how, times in scrubbing(debug):
                    row(f"Scrub {how}, {title}", times, "16 and 50")
            if (percent := idle_percent(studio)) is not None:
                print(f"\nIdle with a page open, the studio uses {percent:.1f}% of one core.")


if __name__ == "__main__":
    main()
