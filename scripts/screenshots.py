"""Makes docs/images/*.png. Run it as `python -m scripts.screenshots`."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.browser.build_page import BuildPage
from tests.browser.debug_page import DebugPage
from tests.browser.lesson_page import LessonPage
from tests.browser.studio import NO_CHROMIUM, SAMPLES, Studio, find_chromium

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def forked_revision(debug: DebugPage) -> None:
    debug.open("revise").press("Run", "finished")
    debug.go_to(2)
    debug.press("Edit state")
    debug.dialog.get_by_label("score").fill("8")
    debug.press("Save and continue", "finished", 4)
    debug.field("Branch").select_option("main")
    expect(debug.steps.locator(".aside", has_text="accept")).to_have_css("--depth", "1")
    debug.go_to(3)


def refund_edit(debug: DebugPage) -> None:
    debug.open("refund").press("Run", "paused before send_email")
    debug.press("Edit state")
    draft = debug.dialog.get_by_label("draft")
    draft.fill(draft.input_value().replace("Kind regards", "With our apologies"))
    expect(debug.dialog.locator("ins")).to_be_visible()


def refund_review(debug: DebugPage) -> None:
    debug.open("revise").field("Examples and earlier inputs").select_option("Needs a person")
    debug.press("Run", "waits")
    debug.page.get_by_role("link", name="Review").click()
    expect(debug.page.locator("[data-region=item] .origin")).to_be_visible()


def building(debug: DebugPage) -> None:
    BuildPage(debug.page, debug.studio).open("revise").node("score").click()


def lesson(debug: DebugPage) -> None:
    LessonPage(debug.page, debug.studio).start("reducers").turn(2)


def player(debug: DebugPage) -> None:
    forked_revision(debug)
    debug.press("Export")
    with debug.page.expect_download() as started:
        debug.press("Download")
    file = started.value.path()
    debug.page.goto(file.rename(file.with_suffix(".html")).as_uri())
    debug.go_to(3)


def fourth_attempt(debug: DebugPage) -> None:
    debug.open("retry").field("parcel").fill("box")
    debug.press("Run", "finished")
    debug.field("Add a watch").fill("attempts > 3")
    debug.field("Add a watch").press("Enter")
    debug.press("first true at 4")
    debug.tab("Why")


def growing_prompt(debug: DebugPage) -> None:
    debug.open("musing").field("Message").fill("Why is the sky blue?")
    debug.press("Send", "finished")
    debug.tab("Cost")


def planted(folder: Path) -> Path:
    shutil.copy(SAMPLES.parent / "tests" / "browser" / "planted.py", folder)
    graphs = {name: f"./planted.py:{name}" for name in ("retry", "musing")}
    (folder / "langgraph.json").write_text(json.dumps({"graphs": graphs}))
    return folder


BUG_SHOTS = {"why-route": (fourth_attempt, "light"), "why-cost": (growing_prompt, "dark")}
SHOTS = {
    "debug-light": (forked_revision, "light"),
    "debug-dark": (forked_revision, "dark"),
    "edit": (refund_edit, "light"),
    "review": (refund_review, "light"),
    "build": (building, "dark"),
    "lesson": (lesson, "light"),
    "player": (player, "dark"),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        chromium = find_chromium(playwright) or sys.exit(NO_CHROMIUM)
        browser = playwright.chromium.launch(executable_path=chromium)
        expect.set_options(timeout=30_000)
        for project, shots in ((SAMPLES, SHOTS), (planted(Path(folder)), BUG_SHOTS)):
            data = {"XDG_DATA_HOME": folder}  # Lessons keep their progress there.
            with Studio(project, Path(folder) / f"{project.name}.db", env=data) as studio:
                for name, (arrange, scheme) in shots.items():
                    size = {"width": 1280, "height": 720}
                    page = browser.new_page(
                        viewport=size, color_scheme=scheme, device_scale_factor=1.5
                    )
                    arrange(DebugPage(page, studio))
                    page.mouse.move(0, 0)
                    page.wait_for_timeout(2000)
                    page.screenshot(path=IMAGES / f"{name}.png")
                    page.close()


if __name__ == "__main__":
    main()
