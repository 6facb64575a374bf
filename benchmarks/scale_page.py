"""The Debug page at a usual size and at ten times that, and its memory over 500 runs.

A time runs from Playwright's click until Playwright sees the result, which adds about 50 ms.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil
from playwright.sync_api import expect, sync_playwright

from benchmarks._sized import CASES, Case, write_project
from tests.browser.debug_page import DebugPage
from tests.browser.studio import NO_CHROMIUM, Studio, find_chromium

RUNS = 500
COLUMNS = ("Run", "Reload", "Jump to the middle", "State tab", "Edit state", "All threads")


def actions(debug: DebugPage) -> Iterator[Callable[[], object]]:
    """One for each of `COLUMNS`."""
    page, shown = debug.page, debug.page.wait_for_selector

    def run() -> None:
        debug.press("Run")
        shown(".status:has-text('finished')")

    def reload() -> None:
        page.reload()
        shown(".panel [data-key]")

    def jump() -> None:
        middle = -(-int(debug.timeline.get_attribute("max")) // 2)
        debug.timeline.fill(str(middle))
        shown(f"[aria-valuenow='{middle}']")

    def state() -> None:
        debug.tab("State")
        shown(".panel [data-key=size]")

    def edit() -> None:
        debug.press("Edit state")
        shown("dialog[open]")

    def threads() -> None:
        page.keyboard.press("Escape")
        debug.press("All threads")
        shown("input[aria-label=Name]")

    yield from (run, reload, jump, state, edit, threads)


def megabytes(studio: Studio) -> list[float]:
    """Resident memory of the studio, and of its workers."""
    server = psutil.Process(studio.process.pid)
    workers = sum(child.memory_info().rss for child in server.children(recursive=True))
    return [server.memory_info().rss / 1e6, workers / 1e6]


def visit(browser: Any, case: Case, runtime: str, use: Callable[[DebugPage], None]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        db = write_project(Path(folder), case, runtime)
        with Studio(folder, db) as studio:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.set_default_timeout(600_000)
            debug = DebugPage(page, studio).open(case.graph)
            debug.give(case.input)
            use(debug)
            page.close()


def timed(debug: DebugPage) -> None:
    for action in actions(debug):
        started = time.perf_counter()
        action()
        print(f" {(time.perf_counter() - started) * 1000:,.0f} |", end="", flush=True)
    print(" {:.0f} / {:.0f} |".format(*megabytes(debug.studio)))


def soak(debug: DebugPage) -> None:
    print("\n| Runs in one page | Studio, MB | Worker, MB |\n|--:|--:|--:|")
    for n in range(1, RUNS + 1):
        before = debug.page.url
        debug.press("Run")
        debug.page.wait_for_function("before => location.href !== before", arg=before)
        debug.wait("finished")
        if n % 100 == 0:
            print("| {} | {:.0f} | {:.0f} |".format(n, *megabytes(debug.studio)), flush=True)


def main(runtime: str = "stepgraph", only: str = "") -> None:
    with sync_playwright() as playwright:
        chromium = find_chromium(playwright) or sys.exit(NO_CHROMIUM)
        browser = playwright.chromium.launch(executable_path=chromium)
        expect.set_options(timeout=60_000)
        print(f"| Milliseconds | {' | '.join(COLUMNS)} | Studio / worker, MB |")
        print(f"|---|{'--:|' * (len(COLUMNS) + 1)}")
        for case in (case for case in CASES if only in case.title):
            print(f"| {case.title} |", end="")
            visit(browser, case, runtime, timed)
        if only in "memory":
            visit(browser, CASES[0], runtime, soak)


if __name__ == "__main__":
    main(*sys.argv[1:])
