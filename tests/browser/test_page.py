"""What the page does by itself: scrubbing, the picture, links, threads and layout."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect


def test_the_timeline_moves_by_keys_mouse_and_the_step_list(debug_once):
    debug = debug_once.open("loop")
    debug.run({"n": 0, "limit": 5})
    debug.wait("finished", 6)
    for key, position in (("ArrowLeft", 5), ("Home", 0), ("ArrowRight", 1), ("End", 6)):
        debug.timeline.press(key)
        debug.wait("finished", position)
    debug.timeline.click()
    debug.wait("finished", 3)
    expect(debug.node("tick")).to_have_attribute("data-visits", "3")
    expect(debug.node("report")).to_have_attribute("data-visits", "0")
    debug.steps.get_by_role("button", name="2 tick").click()
    expect(debug.key("n")).to_contain_text("1 → 2")


def test_a_long_thread_and_a_long_list_come_on_demand(debug_once):
    debug = debug_once.open("loop")
    debug.page.get_by_text("Settings").click()
    debug.field("config").fill('{"recursion_limit": 1000}')
    debug.run({"n": 0, "limit": 400})
    track, mouse = debug.timeline.bounding_box(), debug.page.mouse
    mouse.move(track["x"] + 30, track["y"] + 10)
    mouse.down()
    mouse.move(track["x"] + 333, track["y"] + 10, steps=4)
    mouse.up()
    expect(debug.timeline).to_have_attribute("aria-valuenow", debug.timeline.input_value())
    debug.go_to(200)
    expect(debug.steps.locator(".selected")).to_contain_text("200")
    expect(debug.steps.locator(".selected")).to_be_in_viewport()
    assert debug.steps.get_by_role("button").count() <= 64
    debug.tab("State")
    expect(debug.key("log").locator("dd")).to_have_count(20)
    debug.press("Show 80 more items of 180")
    expect(debug.key("log").locator("dd")).to_have_count(100)


def test_the_address_links_to_the_step_on_screen_and_holds_no_token(debug_once):
    debug = debug_once.open("loop")
    debug.run({"n": 0, "limit": 3})
    debug.go_to(2)
    expect(debug.page).to_have_url(re.compile("checkpoint="))
    assert dict(parse_qsl(urlsplit(debug.page.url).query)).keys() == {
        "graph",
        "thread",
        "checkpoint",
    }
    debug.page.reload()
    debug.wait("finished", 2)


def test_the_graph_pans_zooms_fits_and_finds_a_node(debug_once):
    debug = debug_once.open("loop")
    mouse, node = debug.page.mouse, debug.node("report").locator(".body")
    fitted = node.bounding_box()
    mouse.move(60, 200)
    mouse.down()
    mouse.move(160, 240)
    mouse.up()
    assert node.bounding_box()["x"] == pytest.approx(fitted["x"] + 100, abs=1)
    debug.press("Zoom in")
    assert node.bounding_box()["width"] == pytest.approx(fitted["width"] * 1.25, abs=1)
    debug.press("Fit")
    assert node.bounding_box() == pytest.approx(fitted, abs=1)
    debug.page.keyboard.press("/")
    debug.page.keyboard.type("tick")
    expect(debug.panel).to_contain_text("def is_done(state)")


def test_an_example_runs_to_a_typed_question_by_keyboard(debug_once):
    debug = debug_once.open("revise")
    debug.field("Examples and earlier inputs").select_option(label="Needs a person")
    expect(debug.field("brief")).to_have_value(re.compile("A tent"))
    debug.panel.press("s")
    debug.wait("paused before score", 1)
    debug.panel.press("g")
    debug.wait("ask_person waits for an answer")
    debug.field("text").fill("My own words")
    debug.press("Send answer")
    expect(debug.alert).to_contain_text("publish")
    expect(debug.field("text")).to_have_value("My own words")
    debug.field("publish").select_option("true")
    debug.field("text").press("Control+Enter")
    debug.wait("finished")
    expect(debug.key("outcome")).to_contain_text("published by a person")


def test_threads_are_listed_renamed_searched_filtered_and_deleted(debug_once):
    debug = debug_once.open("asking")
    debug.run({"text": "a pear"}, "waits for an answer")
    debug.press("New thread", "ready")
    debug.field("Input as JSON").fill("{}")
    debug.field("Examples and earlier inputs").select_option(label="a pear")
    expect(debug.field("Input as JSON")).to_have_value(re.compile("a pear"))
    debug.choose("Thread", "a pear")
    debug.wait("waits for an answer")
    debug.choose("Graph", "stepgraph-loop")
    expect(debug.node("tick")).to_be_visible()
    debug.choose("Graph", "stepgraph-asking")
    expect(debug.node("ask")).to_be_visible()

    debug.press("All threads")
    dialog = debug.dialog
    dialog.get_by_placeholder("a pear").fill("Fruit")
    dialog.get_by_placeholder("a pear").press("Enter")
    dialog.get_by_text("failed").click()
    expect(dialog).to_contain_text("No thread matches.")
    dialog.get_by_label("Search").fill("fruit")
    dialog.get_by_label("Search").press("Enter")
    dialog.get_by_text("paused").click()
    expect(dialog.get_by_label("Name")).to_have_value("Fruit")
    dialog.get_by_role("button", name="Open").click()
    debug.wait("waits for an answer")
    expect(dialog).to_have_count(0)

    debug.press("All threads")
    dialog.get_by_role("button", name="Delete").first.click()
    debug.press("Delete thread", "ready")
    expect(dialog.get_by_placeholder("Fruit")).to_have_count(0)


def test_the_thread_picker_keeps_up_with_many_runs(debug_once):
    debug, threads = debug_once.open("loop"), []
    picker = debug.page.get_by_role("combobox", name="Thread")
    for limit in range(1, 21):
        debug.give({"n": 0, "limit": limit})
        debug.press("Run", "finished", limit + 1)
        threads.append(dict(parse_qsl(urlsplit(debug.page.url).query))["thread"][:8])
        expect(picker).to_have_value(re.compile(f"finished · {threads[-1]}$"))
    debug.choose("Thread", threads[0])
    debug.wait("finished", 2)


def test_one_screen_holds_it_all_in_light_and_dark(debug_once):
    debug, backgrounds = debug_once, set()
    for scheme, width, height in (("light", 1440, 900), ("dark", 1280, 720)):
        debug.page.emulate_media(color_scheme=scheme)
        debug.page.set_viewport_size({"width": width, "height": height})
        debug.open("revise").press("Run", "finished")
        main = debug.page.get_by_test_id("stMain")
        assert main.evaluate("e => [e.scrollWidth, e.scrollHeight]") == [width, height]
        for part in (debug.button("Edit state"), debug.status, debug.node("__end__")):
            expect(part).to_be_in_viewport(ratio=0.99)
        frame = debug.page.locator(".debugger")
        backgrounds.add(frame.evaluate("e => getComputedStyle(e).backgroundColor"))
    assert len(backgrounds) == 2
