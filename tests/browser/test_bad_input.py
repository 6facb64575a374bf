"""Whatever goes wrong, the page says what, and the studio stays up."""

import re

from playwright.sync_api import expect

from stepgraph_studio.analysis.plain import MOST_JSON


def test_refused_input_is_explained_and_stays_in_the_form(debug):
    debug.open("typed").give('{"item": }')
    debug.press("Run")
    expect(debug.alert).to_contain_text("not valid JSON")
    debug.field("Input as JSON").fill('{"item": "pot", "quantity": "lots"}')
    debug.press("Run")
    expect(debug.alert).to_contain_text("quantity")
    expect(debug.field("Input as JSON")).to_have_value(re.compile("lots"))
    debug.field("Input as JSON").fill('{"item": "pot"}')
    debug.press("Run", "finished")
    expect(debug.alert).to_have_count(0)


def test_input_past_the_limit_is_refused_and_the_page_goes_on(debug_once):
    debug = debug_once.open("loop")
    debug.give({"n": 0, "limit": 1})
    # Hidden, as the browser would take a minute to lay it out.
    paste = "(box, size) => { box.style.display = 'none'; box.value = 'x'.repeat(size); }"
    debug.field("Input as JSON").evaluate(paste, MOST_JSON)
    debug.press("Run")
    expect(debug.alert).to_contain_text("over the limit of 64 MB")
    expect(debug.alert).to_have_count(0)
    debug.run({"n": 0, "limit": 1})


def test_a_node_that_raises_shows_a_traceback_that_starts_in_its_own_file(debug, runtime):
    debug.open("unruly").run({"text": "raise"}, "failed in misbehave")
    expect(debug.node("misbehave")).to_have_attribute("data-mark", "failed")
    expect(debug.panel).to_contain_text("ValueError: no good")
    first_file = re.search(r'File "(.*?)"', debug.field("Traceback").inner_text())[1]
    assert first_file.endswith(f"on_{runtime}.py")


def test_a_node_that_hangs_shows_its_time_and_prints_and_can_be_stopped(debug):
    debug.open("unruly").run({"text": "hang"}, "running misbehave")
    running = debug.page.get_by_role("region", name="Running")
    expect(running).to_contain_text("still here")
    expect(running).to_contain_text(re.compile(r"\d\.\d s"))
    debug.press("Stop", "stopped in misbehave")
    expect(debug.button("Continue")).to_be_enabled()


def test_a_node_that_exits_the_process_fails_only_its_run(debug):
    debug.open("unruly").run({"text": "exit"}, "failed")
    expect(debug.page.locator(".failure").first).to_contain_text("status 3")
    debug.open("loop").run({"n": 0, "limit": 1})


def test_the_recursion_limit_is_explained(debug):
    debug.open("loop").page.get_by_text("Settings").click()
    debug.field("config").fill('{"recursion_limit": 3}')
    debug.run({"n": 0, "limit": 99}, "failed")
    expect(debug.alert).to_contain_text("GraphRecursionError")


def test_a_link_to_something_missing_says_so(debug_once):
    debug_once.open("loop", thread="no-such-thread")
    expect(debug_once.alert).to_contain_text("There is no thread 'no-such-thread'")
    debug_once.open("lop")
    expect(debug_once.alert).to_contain_text("The nearest name is 'stepgraph-loop'")


def test_markup_in_the_state_stays_text_and_numbers_stay_exact(debug_once):
    debug, fetched = debug_once, []
    debug.page.on("request", lambda request: "bait" in request.url and fetched.append(request.url))
    text = "![a](/bait.png) <img src=/bait.png> </textarea><i>x</i> **b**"
    debug.open("echoing").run({"text": text})
    for shown in (text, str(2**70 + 1), "1.0", "nan"):
        expect(debug.key("result")).to_contain_text(shown)
    debug.tab("Output")
    expect(debug.panel).to_contain_text(text)
    debug.press("Edit state")
    expect(debug.dialog.get_by_label("text")).to_have_value(text)
    debug.press("Cancel")
    expect(debug.page.get_by_role("combobox", name="Thread")).to_have_value(re.compile("<img"))
    debug.press("All threads")
    expect(debug.dialog.get_by_placeholder("<img src")).to_be_visible()
    expect(debug.page.locator("img[src*=bait], .debugger i")).to_have_count(0)
    assert fetched == []
