"""The exported player: its size beside what a thread changed, and the time to make and open it."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import expect, sync_playwright

from stepgraph.record.store import Record
from stepgraph_studio.exchange import Omit
from stepgraph_studio.web.player.page import as_html
from tests.browser.studio import NO_CHROMIUM, find_chromium
from tests.exchange.growing import record_thread

CASES = [(10, 0), (100, 0), (1_000, 0), (10_000, 0), (10, 100_000), (1_000, 100_000)]


def rows(folder: Path, page: Any) -> Iterator[str]:
    for steps, document in CASES:
        file = folder / f"{steps}-{document}.db"
        record_thread(file, steps, document)
        with contextlib.closing(Record(file)) as record:
            started = time.process_time()
            html = as_html(record, "t", Omit())
            seconds = time.process_time() - started
        (player := file.with_suffix(".html")).write_bytes(html)
        started = time.perf_counter()
        page.goto(player.as_uri())
        expect(page.locator(".position")).to_have_text(f"step 0 of {steps:,}", timeout=60_000)
        opening = time.perf_counter() - started
        copies = steps * (document + 30 * steps)
        yield (
            f"| {steps:,} | {document / 1000:,.0f} | {copies / 1000:,.0f} "
            f"| {len(html) / 1000:,.0f} | {seconds:.2f} | {opening * 1000:,.0f} |"
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        if (chromium := find_chromium(playwright)) is None:
            raise SystemExit(NO_CHROMIUM)
        page = playwright.chromium.launch(executable_path=chromium).new_page(locale="en-US")
        print("Each step adds 60 characters to a list, beside a text that never changes.\n")
        print("| Steps | Text, kB | All states, kB | Player, kB | Export, CPU s | Opening, ms |")
        print("|---|---|---|---|---|---|")
        for row in rows(Path(folder), page):
            print(row, flush=True)


if __name__ == "__main__":
    main()
