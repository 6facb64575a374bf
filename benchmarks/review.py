"""The reviewer console in Chromium, with 10,000 items waiting among 100,000 threads.

One finished and one waiting thread are really run, and their rows are copied under new ids. A time
runs from the navigation or the key press to the first frame that shows the item.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from playwright.sync_api import expect, sync_playwright

from stepgraph.record.migrations import THREAD_TABLES
from stepgraph.record.models import LAST_ROW
from stepgraph.record.store import Record
from tests.browser.review_page import Console, ReviewPage
from tests.browser.studio import NO_CHROMIUM, find_chromium
from tests.review.office import Office

THREADS, WAITING = 100_000, 10_000
PRESSES = 20
WATCH = """
window.shown = [];
addEventListener("keydown", (event) => (window.began = event.timeStamp), true);
new MutationObserver(() => {
  const key = document.querySelector("article")?.dataset.item;
  if (!key || key === window.key) return;
  window.key = key;
  const note = () => shown.push(performance.now() - (window.began ?? 0));
  requestAnimationFrame(() => setTimeout(note));
}).observe(document, { childList: true, subtree: true });
"""


def copy(record: Record, thread_id: str, count: int) -> None:
    db, thread = record.db, record.history(thread_id).thread
    columns = "runtime, graph, title, status, reason, branch, last, created, updated"
    threads = f"insert into sg_threads (id, salt, {columns}) select ?, ?, {columns} from sg_threads"
    names = [(f"{thread_id}-{n}", os.urandom(12).hex(), thread.key) for n in range(count)]
    with db:
        [(newest,)] = db.rows("select max(key) from sg_threads")
        db.change(f"{threads} where key = ?", names)
        for table in THREAD_TABLES:
            own = [row[1] for row in db.rows(f"pragma table_info({table})")]
            moved = [
                f"r.{name} + ((t.key - {thread.key}) << 32)"
                if name in ("id", "opened")
                else f"r.{name}"
                for name in own
            ]
            db.rows(
                f"insert into {table} select {', '.join(moved)} from sg_threads t cross join"
                f" {table} r where t.key > ? and r.id between ? and ?",
                *(newest, thread.key << 32, (thread.key << 32) + LAST_ROW),
            )


def fill(office: Office) -> None:
    for name in ("waiting", "finished"):
        office.start("stepgraph-mail", thread=name)
    office.invoke("stepgraph-mail", "finished", None)
    copy(office.record, "finished", THREADS - WAITING - 1)
    copy(office.record, "waiting", WAITING - 1)


def opened(browser: Any, console: Console) -> tuple[Any, float]:
    """In a new browser profile, so that nothing is cached."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.add_init_script(WATCH)
    page.goto(console.url)
    return page, latest(page, 1)


def latest(page: Any, count: int) -> float:
    while len(times := page.evaluate("shown")) < count:
        page.wait_for_timeout(10)
    return float(times[count - 1])


def presses(page: Any, key: str) -> list[float]:
    times = []
    for _ in range(PRESSES):
        count = page.evaluate("shown.length")
        ReviewPage(page).press(key)
        times.append(latest(page, count + 1))
    return times


def main() -> None:
    rows: list[tuple[str, list[float], str]] = []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        office = Office(Path(folder), runtimes=["stepgraph"])
        fill(office)
        browser = playwright.chromium.launch(
            executable_path=find_chromium(playwright) or sys.exit(NO_CHROMIUM)
        )
        with Console(office.folder, office.db) as console:
            began = time.perf_counter()
            page, first = opened(browser, console)
            rows.append(("Open the queue, the first time ever", [first], "1,000"))
            expect(page.locator(".total")).to_have_text(f"{WAITING:,}", timeout=300_000)
            rows.append(
                ("Index it all, in the background", [(time.perf_counter() - began) * 1e3], "")
            )
            opens = []
            for _ in range(5):
                page.close()
                page, elapsed = opened(browser, console)
                opens.append(elapsed)
            rows.append(("Open the queue", opens, "1,000"))
            rows.append(("Move to the next item", presses(page, "j"), "300"))
            rows.append(("Approve, and see the next item", presses(page, "a"), "300"))
        browser.close()
        office.close()
    print("| With 10,000 waiting among 100,000 threads | Median ms | Worst ms | Target ms |")
    print("|---|---|---|---|")
    for name, times, target in rows:
        print(f"| {name} | {statistics.median(times):,.0f} | {max(times):,.0f} | {target} |")


if __name__ == "__main__":
    main()
