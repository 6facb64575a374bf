"""Running, stepping, reading and rewinding, on both runtimes."""

import re

from playwright.sync_api import expect


def test_step_runs_one_superstep_and_lights_its_node(debug):
    debug.open("loop").give({"n": 0, "limit": 2})
    debug.press("Step", "paused before tick", 1)
    expect(debug.lit).to_have_attribute("data-node", "tick")
    expect(debug.key("n")).to_contain_text("0 → 1")
    expect(debug.key("log").locator(".tag")).to_have_text("add")
    debug.press("Step", "paused before report", 2)
    expect(debug.node("tick")).to_have_attribute("data-visits", "2")
    expect(debug.node("report")).to_have_attribute("data-mark", "next")
    expect(debug.page.locator('[data-edge="tick|tick|again"]')).to_have_attribute(
        "data-mark", "taken"
    )
    debug.tab("Output")
    expect(debug.panel).to_contain_text("ticking 1")
    expect(debug.panel).to_contain_text("about to pass 1")
    debug.press("Continue", "finished", 3)
    expect(debug.button("Continue")).to_be_disabled()


def test_a_node_shows_its_source_and_takes_a_breakpoint(debug):
    debug.open("loop").node("report").click()
    expect(debug.panel).to_contain_text("def report(state):")
    debug.press("Breakpoint")
    dot = debug.node("report").locator(".breakpoint")
    expect(dot).to_have_attribute("aria-pressed", "true")
    debug.run({"n": 0, "limit": 3}, "breakpoint before report")
    dot.click()
    expect(debug.button("Breakpoint")).to_have_attribute("aria-pressed", "false")
    debug.press("Continue", "finished", 4)


def test_parallel_nodes_are_shown_apart_and_then_together(debug):
    debug.open("parallel").run({"n": 0})
    expect(debug.lit).to_have_count(2)
    left, right = (debug.panel.locator(f'[data-task="{name}"]') for name in ("left", "right"))
    expect(left).to_contain_text("from the left")
    expect(left).not_to_contain_text("from the right")
    expect(right).to_contain_text("0 → 7")
    together = debug.panel.locator("section", has_text="Together")
    expect(together).to_contain_text(re.compile("from the left.*from the right", re.S))


def test_step_goes_into_a_subgraph_which_closes_and_opens(debug):
    debug.open("subgraph").give({"notes": "Design will redo the page."})
    debug.press("Step", "paused before find_actions")
    debug.press("Step", "paused before find_actions › extract")
    debug.press("Step", "paused before find_actions › prioritise")
    expect(debug.lit).to_have_attribute("data-node", "find_actions:extract")
    expect(debug.key("candidates")).to_contain_text("Design will redo the page.")
    debug.press("Close subgraph find_actions")
    expect(debug.node("find_actions:extract")).to_have_count(0)
    expect(debug.lit).to_have_attribute("data-node", "find_actions")
    debug.press("Open subgraph find_actions")
    expect(debug.lit).to_have_attribute("data-node", "find_actions:extract")
    debug.press("Continue", "finished")
    expect(debug.key("minutes")).to_contain_text("1. Design will redo the page.")


def test_a_question_is_answered_and_later_answered_differently(debug):
    debug.open("asking").run({"text": "hi"}, "ask waits for an answer")
    expect(debug.page.get_by_role("form", name="Questions")).to_contain_text("What shall I say?")
    debug.field("Answer").fill('{"broken": ')
    debug.press("Send answer")
    expect(debug.alert).to_contain_text("not valid JSON")
    debug.field("Answer").fill("plain words")
    debug.press("Send answer", "finished", 2)
    debug.go_to(1)
    expect(debug.key("result")).to_contain_text("plain words")
    debug.press("Answer differently")
    debug.dialog.get_by_label("Answer").fill("[1, 2]")
    debug.press("Send answer")
    expect(debug.steps).to_contain_text("branch 2")
    debug.wait("finished", 2)
    debug.tab("State")
    expect(debug.key("result")).to_contain_text("list · 2 items")


def test_an_edit_is_checked_and_previewed_with_its_new_route(debug):
    debug.open("loop").give({"n": 0, "limit": 5})
    debug.press("Step", "paused before tick", 1)
    debug.press("Edit state")
    expect(debug.dialog.get_by_label("n", exact=True)).to_be_focused()
    preview = debug.dialog.get_by_role("region", name="Preview")
    debug.dialog.get_by_label("n", exact=True).fill('"many"')
    expect(preview.get_by_role("alert")).to_contain_text("integer")
    debug.dialog.get_by_label("n", exact=True).fill("9")
    debug.dialog.get_by_label("log").fill('["only this"]')
    expect(preview).to_contain_text("1 → 9")
    expect(preview).to_contain_text("tick → report")
    debug.press("Save and continue", "finished", 3)
    debug.tab("State")
    expect(debug.key("log").locator("dd")).to_have_text(["only this", "done"])


def test_no_preview_follows_a_quick_save(debug_once):
    debug = debug_once.open("loop")
    debug.give({"n": 0, "limit": 5})
    debug.press("Step", "paused before tick", 1)
    debug.press("Edit state")
    assert debug.outrun_preview("n", "9", "Save and continue") == ["save_edit"]
    debug.wait("finished", 3)


def test_a_large_value_is_edited_only_on_demand(debug_once):
    debug, lines = debug_once.open("loop"), ["a line " * 20] * 1000
    debug.give({"n": 0, "limit": 5, "log": lines})
    debug.press("Step", "paused before tick", 1)
    debug.press("Edit state")
    expect(debug.dialog.get_by_label("n", exact=True)).to_be_visible()
    expect(debug.dialog.get_by_label("log")).to_have_count(0)
    debug.outrun_preview("n", "9", "Open 142.0 kB to edit")
    expect(debug.dialog.get_by_role("region", name="Preview")).to_contain_text("1 → 9")
    expect(debug.dialog.get_by_label("log")).to_have_value(re.compile("tick 1"))
    expect(debug.dialog.get_by_label("n", exact=True)).to_have_value("9")
    debug.dialog.get_by_label("log").fill("[]")
    debug.press("Save and continue", "finished", 3)
    debug.tab("State")
    expect(debug.key("n")).to_contain_text("9")
    expect(debug.key("log").locator("dd")).to_have_text(["done"])


def test_keys_written_to_no_effect_share_one_line(debug):
    debug.open("asking").run({"text": "LOUD"}, "waits")
    debug.field("Answer").fill("yes")
    debug.press("Send answer", "finished")
    expect(debug.panel).to_contain_text("Wrote, and left as it was: text")


def test_running_again_names_the_nodes_and_keeps_the_old_branch(debug):
    debug.open("loop").run({"n": 0, "limit": 2})
    debug.go_to(1)
    debug.press("Run from here")
    expect(debug.dialog.locator(".chip")).to_have_text(["tick", "report"])
    debug.press("Take one step", "paused before report")
    expect(debug.field("Branch").locator("option")).to_have_text(["main", "branch 2 · replay"])
    debug.field("Branch").select_option("main")
    debug.wait("finished", 3)
    debug.field("Branch").select_option("branch 2 · replay")
    debug.wait("paused before report")
    debug.press("Continue", "finished")
    expect(debug.steps.get_by_text("report")).to_have_count(2)


def test_the_form_follows_the_schema_and_passes_the_context(debug):
    debug.open("typed").field("item").fill("teapot")
    debug.page.get_by_text("4 more fields").click()
    debug.field("quantity").fill("3")
    debug.field("gift").select_option("true")
    debug.field("speed").select_option("fast")
    debug.page.get_by_text("Settings").click()
    debug.field("name").fill("harbour")
    debug.press("Run", "finished")
    expect(debug.key("label")).to_contain_text("3 teapot True fast harbour")
    debug.press("JSON")
    expect(debug.field("Input as JSON")).to_have_value(re.compile('"quantity": 3'))


def test_a_chat_goes_on_in_one_thread_and_shows_tool_calls(debug):
    box = debug.open("chat").field("Message")
    box.fill("Hello")
    box.press("Enter")
    debug.wait("finished", 1)
    expect(box).to_have_value("")
    box.fill("And the weather?")
    box.press("Enter")
    debug.wait("finished", 3)
    debug.tab("State")
    expect(debug.panel.locator(".message b")).to_have_text(["user", "assistant"] * 2)
    expect(debug.panel.get_by_role("table", name="forecast")).to_contain_text("Oslo")


def test_tokens_show_while_the_model_is_still_speaking(debug, tmp_path):
    debug.open("streaming").run({"text": str(tmp_path / "go on")}, "running speak")
    running = debug.page.get_by_role("region", name="Running")
    expect(running).to_contain_text("First words")
    expect(debug.lit).to_have_attribute("data-node", "speak")
    (tmp_path / "go on").touch()
    debug.wait("finished")
    expect(debug.key("result")).to_contain_text("First words and the rest")
    expect(running).to_have_count(0)


def test_what_a_node_stores_can_be_found_edited_and_deleted(debug, runtime):
    page = debug.page
    debug.open("remembering").run({"text": runtime})
    page.get_by_role("link", name="Store").click()
    debug.choose("Namespace", f"notes / {runtime}")
    expect(page.get_by_text(f"notes / {runtime} / last")).to_be_visible()
    debug.press("Edit")
    debug.field("Value, as JSON").fill('{"said": ')
    debug.press("Save")
    expect(debug.dialog).to_contain_text("not valid JSON")
    debug.field("Value, as JSON").fill('{"said": "goodbye"}')
    debug.press("Save")
    expect(debug.dialog).to_have_count(0)
    expect(page.locator("code")).to_contain_text("goodbye")
    for words, shown in (("hello", "No item matches."), ("goodbye", f"{runtime} / last")):
        debug.field("Search").fill(words)
        debug.field("Search").press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()
    page.get_by_role("button", name="Delete").click()
    debug.press("Delete item")
    expect(page.get_by_text(f"{runtime} / last")).to_have_count(0)
    page.get_by_role("link", name="Debug").click()
    debug.wait("finished")
