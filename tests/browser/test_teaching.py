"""Presenting, notes and the welcome."""

from playwright.sync_api import expect

from tests.browser.debug_page import DebugPage
from tests.browser.studio import SAMPLES, Studio


def test_a_first_time_user_has_a_run_on_screen_in_one_click(page, tmp_path):
    with Studio(SAMPLES, tmp_path / "samples.db") as studio:
        page.goto(studio.url)
        debug, welcome = DebugPage(page, studio), page.get_by_label("Welcome")
        expect(welcome.get_by_role("link")).to_have_attribute("href", "/learn")
        debug.press("Run this sample")
        debug.wait("paused before send_email", 3)
        expect(debug.key("draft")).to_contain_text("We will refund")
        expect(welcome).to_have_count(0)
        debug.press("New thread", "ready")
        expect(welcome).to_have_count(0)


def test_presenting_says_each_step_in_large_type(debug):
    debug.open("loop").run({"n": 0, "limit": 2})
    caption = debug.page.locator(".caption")
    expect(caption).to_be_hidden()
    debug.press("Present")
    expect(caption).to_be_in_viewport(ratio=1)
    assert caption.evaluate("(caption) => parseInt(getComputedStyle(caption).fontSize)") >= 28
    debug.go_to(2)
    said = "tick set n to 2 and added 1 item to log; is_done chose enough; report is next."
    expect(caption).to_have_text(said)
    debug.page.keyboard.press("ArrowRight")
    expect(caption).to_have_text("report added 1 item to log; the run ends.")
    debug.page.keyboard.press("Escape")
    expect(caption).to_be_hidden()


def test_autoplay_keeps_its_speed_and_runs_no_node(browser, studio):
    with browser.new_context() as context:  # Its clock is its own.
        page = context.new_page()
        page.clock.install(time=0)
        debug = DebugPage(page, studio, "stepgraph-").open("loop")
        debug.give({"n": 0, "limit": 9})
        last, autoplay = 5, debug.button("Autoplay")
        for position in range(1, last + 1):
            debug.press("Step", "paused", position)
        debug.press("Present")
        page.clock.pause_at(10_000)

        autoplay.click()
        page.clock.run_for(2_100)
        debug.wait("paused", 1)
        debug.field("Speed").select_option("4×")
        page.clock.run_for(1_100)
        debug.wait("paused", 3)
        debug.press("Back", "paused", 2)
        expect(autoplay).to_have_attribute("aria-pressed", "false")
        autoplay.click()
        page.clock.run_for(20_000)
        debug.wait("paused before tick", last)
        expect(autoplay).to_have_attribute("aria-pressed", "false")


def test_a_note_is_kept_changed_and_deleted(debug):
    debug.open("loop").run({"n": 0, "limit": 2})
    note, field = debug.panel.get_by_label("Note"), debug.dialog.get_by_label("Note")
    debug.go_to(1)
    debug.press("Note")
    field.fill("<b>Watch</b> n")
    debug.press("Save note")
    expect(note).to_have_text("<b>Watch</b> n")
    expect(debug.steps.locator(".noted")).to_have_count(1)
    debug.go_to(2)
    expect(note).to_have_count(0)

    debug.page.reload()
    debug.wait("finished")
    debug.go_to(1)
    debug.press("Note")
    expect(field).to_have_value("<b>Watch</b> n")
    field.fill("Watch log")
    debug.press("Save note")
    expect(note).to_have_text("Watch log")
    debug.press("Note")
    debug.press("Delete")
    expect(note).to_have_count(0)
    expect(debug.steps.locator(".noted")).to_have_count(0)
