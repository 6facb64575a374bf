"""Finding planted bugs, and the other ways to ask why, on both runtimes."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.debug_page import DebugPage
from tests.browser.projects import RUNTIMES, for_runtime
from tests.browser.studio import Studio

PLANTED = Path(__file__).with_name("planted.py").read_text()
GRAPHS = ("research", "retry", "musing", "hanging", "asking")


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    folder, graphs = tmp_path_factory.mktemp("planted"), {}
    for runtime in RUNTIMES:
        (folder / f"on_{runtime}.py").write_text(for_runtime(PLANTED, runtime))
        graphs |= {f"{runtime}-{name}": f"./on_{runtime}.py:{name}" for name in GRAPHS}
    (folder / "langgraph.json").write_text(json.dumps({"graphs": graphs}))
    with Studio(folder, tmp_path_factory.mktemp("record") / "runs.db") as studio:
        yield studio


def region(debug, name):
    return debug.page.get_by_role("region", name=name, exact=True)


@pytest.fixture
def watch(page):
    """Adds a watch for one test: the studio keeps a graph's watches, and the tests share it."""
    field, rows = page.get_by_label("Add a watch"), []

    def add(expression):
        field.fill(expression)
        field.press("Enter")
        expect(field).to_have_value("")
        rows.append(page.get_by_role("region", name=f"Watch {expression}"))
        return rows[-1]

    yield add
    for row in rows:
        row.get_by_role("button", name="Remove the watch").click()
        expect(row).to_have_count(0)


def test_findings_lost_for_want_of_a_reducer(debug):
    debug.open("research").run({"topic": "bees"})
    expect(debug.key("report")).to_contain_text("Found 1")
    debug.tab("State")
    debug.key("findings").get_by_role("button", name="findings").click()
    origin = region(debug, "Origin")
    expect(origin.locator("header")).to_contain_text(re.compile(r"search_papers\s+put it there"))
    expect(origin).to_contain_text(re.compile("with no reducer.*A forum thread", re.S))
    region(debug, "Values").get_by_role("button", name="search_web").click()
    debug.wait("finished", 1)
    expect(origin.locator("header")).to_contain_text("search_web")

    debug.press("Checks: 1 finding")
    expect(region(debug, "missing-reducer")).to_contain_text("Annotated[list[str], operator.add]")
    table = debug.page.get_by_role("table", name="Reads and writes")
    expect(table.get_by_role("row", name="write_report").get_by_role("cell")).to_have_text(
        ["findings", "report"]
    )
    debug.page.keyboard.press("Escape")
    expect(debug.page.get_by_role("tab", selected=True)).to_have_text("State")


def test_a_fourth_attempt_where_three_were_allowed(debug, watch):
    debug.open("retry").run({"parcel": "box"})
    row = watch("attempts > 3")
    row.get_by_role("button", name="first true at 4").click()
    debug.wait("finished", 4)
    expect(row.locator("output")).to_have_text("True")
    debug.tab("Why")
    before = region(debug, "decide after deliver").first
    expect(before.locator(".returned")).to_have_text("again")
    expect(before.locator("dl")).to_contain_text(
        re.compile(r"attempts\s*3.*MAX_ATTEMPTS\s*3", re.S)
    )
    expect(before).to_contain_text('state["attempts"] <= MAX_ATTEMPTS')
    expect(before.locator(".chosen")).to_contain_text('return "again"')
    debug.go_to(3)
    expect(row.locator("output")).to_have_text("False")


def test_a_prompt_that_grows_each_turn(debug):
    debug.open("musing").field("Message").fill("Why is the sky blue?")
    debug.press("Send", "finished", 13)
    debug.tab("Cost")
    expect(debug.panel).to_contain_text("has grown at each of its 7 calls")
    expect(region(debug, "Waterfall")).to_contain_text("think")
    debug.page.get_by_role("figure", name="Tokens by step").locator('[data-seek="3"]').click()
    debug.wait("finished", 3)
    call = region(debug, "Model call")
    expect(call).to_contain_text(re.compile(r"\d+ in, \d+ out"))
    call.get_by_text("Prompt").click()
    expect(call.get_by_text("So far: Why is the sky blue?")).to_be_visible()

    debug.tab("State")
    debug.key("messages").get_by_text("So far:").click()
    expect(debug.page.get_by_role("navigation", name="Path")).to_have_text("messages[2]")
    expect(region(debug, "Origin")).to_contain_text(
        re.compile("nudge.*as written.*add_messages", re.S)
    )
    debug.press("Checks: 1 finding")
    expect(region(debug, "growing-context")).to_contain_text("The prompt of 'think' grew")


def test_a_removed_item_names_who_removed_it_and_a_number_has_a_chart(debug_once):
    debug = debug_once
    debug.open("research").run({"topic": "bees"})
    debug.go_to(2)
    debug.key("findings").get_by_text("A forum thread").click()
    expect(region(debug, "Origin")).to_contain_text(re.compile(r"search_papers\s+removed it"))
    debug.open("retry").run({"parcel": "box"})
    debug.go_to(4)
    debug.key("attempts").locator("ins").click()
    debug.page.get_by_role("figure", name="Value by step").locator('[data-seek="2"]').click()
    expect(region(debug, "Origin")).to_contain_text("step 2")
    debug.press("Run", "finished", 5)
    expect(debug.page.get_by_role("tab", selected=True)).to_have_text("Changes")


def test_a_node_that_did_not_run_says_which_route_was_not_taken(debug):
    debug.open("retry").run({"parcel": "letter"})
    said = re.compile(r"passed over in\s*step 1\s*where decide chose done, not give up")
    debug.tab("Why")
    expect(debug.panel.locator('[data-absent="send_back"]')).to_contain_text(said)
    debug.node("send_back").click()
    expect(debug.panel.locator("header").first).to_contain_text("Breakpoint")
    expect(debug.panel.locator("[data-absent]")).to_contain_text(said)


def test_a_watch_pauses_a_run(debug, watch):
    debug.open("retry")
    row = watch("attempts == 2")
    row.get_by_role("combobox").select_option(label="pause if true")
    expect(row.locator(".armed")).to_be_visible()
    debug.run({"parcel": "box"}, "breakpoint before deliver")
    debug.wait("breakpoint", 2)
    expect(debug.page.get_by_text("Paused, because")).to_contain_text("attempts == 2 became true")
    debug.press("Continue", "finished", 5)


def test_a_faulty_watch_is_explained_and_its_text_is_kept(debug_once, watch):
    debug = debug_once
    debug.open("retry").run({"parcel": "letter"})
    debug.page.keyboard.press("w")
    debug.page.keyboard.type("attempts >\n")
    expect(debug.alert).to_contain_text("not a Python expression")
    expect(debug.field("Add a watch")).to_have_value("attempts >")
    row = watch("atempts > 1")
    expect(row).to_contain_text("The nearest name is 'attempts'")


def test_a_branch_and_a_thread_are_compared(debug):
    debug.open("retry").run({"parcel": "letter"})
    debug.field("Input as JSON").fill('{"parcel": "box"}')
    debug.press("Run", "finished", 5)
    debug.go_to(1)
    debug.press("Edit state")
    debug.dialog.get_by_label("attempts").fill("3")
    debug.press("Save and continue", "finished", 4)
    debug.press("Compare")
    expect(debug.dialog.get_by_role("note")).to_contain_text("step 2. The cause is an edit")
    expect(region(debug, "Difference")).to_contain_text("3 → 1")
    other = debug.field("Compare with").get_by_role("option", name="letter").first
    debug.field("Compare with").select_option(other.get_attribute("value"))
    expect(debug.dialog.get_by_role("note")).to_contain_text("step 0. The cause is the input")
    debug.dialog.get_by_role("button", name="parcel, delivered").click()
    expect(region(debug, "Difference")).to_contain_text("False → True")
    debug.press("Close")
    expect(debug.dialog).to_have_count(0)


def test_a_node_is_skipped_and_a_refused_output_stays_typed(debug):
    debug.open("retry").run({"parcel": "box"})
    debug.go_to(2)
    debug.press("Try a node")
    debug.dialog.get_by_text("Skip it, and give its output").click()
    debug.field("Output as JSON").fill('{"deliverd": true}')
    debug.press("Skip with this output")
    expect(debug.dialog.get_by_role("alert")).to_contain_text("nearest name is 'delivered'")
    expect(debug.field("Output as JSON")).to_have_value('{"deliverd": true}')
    debug.field("Output as JSON").fill('{"delivered": true}')
    debug.press("Skip with this output")
    expect(debug.panel.locator('[data-task="deliver"]')).to_contain_text("skipped")
    expect(debug.panel).to_contain_text("The run ends here")
    debug.key("delivered").locator("ins").click()
    expect(region(debug, "Origin")).to_contain_text("A person, for deliver")


def test_a_refused_answer_stays_typed(debug):
    debug.open("asking").run({}, "ask waits for an answer")
    debug.page.get_by_role("form", name="Questions").get_by_label("attempts").fill("2")
    debug.press("Send answer", "finished", 1)
    debug.press("Answer differently")
    for wrong, branches in (("2.5", 0), ("13", 2)):  # Only the node can refuse the second.
        debug.dialog.get_by_label("attempts").fill(wrong)
        debug.dialog.get_by_role("button", name="Send answer").click()
        expect(debug.dialog.get_by_role("alert")).to_contain_text(wrong)
        expect(debug.dialog.get_by_label("attempts")).to_have_value(wrong)
        expect(debug.field("Branch").locator("option")).to_have_count(branches)
    debug.dialog.get_by_label("attempts").fill("7")
    debug.dialog.get_by_role("button", name="Send answer").click()
    expect(debug.key("attempts")).to_contain_text("7")


def test_the_form_and_its_json_follow_each_other(debug_once):
    debug = debug_once.open("retry")
    beside = debug.field("The form as JSON")
    debug.field("parcel").press_sequentially("box")
    expect(beside).to_have_value('{\n  "parcel": "box"\n}')
    beside.fill('{"parcel": "crate", "attempts": 2}')
    expect(debug.field("attempts")).to_have_value("2")
    expect(beside).to_have_value('{"parcel": "crate", "attempts": 2}')
    beside.fill('{"parcel": ')
    debug.press("Run")
    expect(debug.alert).to_contain_text("not valid JSON")
    expect(beside).to_have_value('{"parcel": ')
    debug.field("attempts").fill("3")
    debug.press("Run", "finished", 2)
    expect(beside).to_have_value('{\n  "parcel": "crate",\n  "attempts": 3\n}')


def test_a_hanging_node_shows_its_stack(debug):
    debug.open("hanging").run({}, "running stall")
    debug.press("Stack")
    stack = debug.page.get_by_role("list", name="Stack")
    expect(stack).to_contain_text(re.compile(r"stall.*wait_for_the_lock.*Event\(\)\.wait", re.S))
    debug.press("Stop", "stopped in stall")


def test_mended_code_marks_its_old_steps_and_is_tried_beside_them(page, runtime, tmp_path):
    file, source = tmp_path / "planted.py", for_runtime(PLANTED, runtime)
    file.write_text(source)
    (tmp_path / "langgraph.json").write_text('{"graphs": {"retry": "./planted.py:retry"}}')
    with Studio(tmp_path, tmp_path / "runs.db") as studio:
        debug = DebugPage(page, studio).open("retry")
        debug.run({"parcel": "box"})
        debug.go_to(3)
        file.write_text(source.replace("<= MAX_ATTEMPTS", "< MAX_ATTEMPTS"))
        expect(debug.steps.get_by_text("old code")).to_have_count(4)
        expect(debug.panel).to_contain_text("code changed")
        debug.press("Try a node")
        expect(debug.dialog).to_contain_text("Its code has changed")
        debug.press("Try it")
        expect(region(debug, "Recorded")).to_contain_text("Leads to deliver")
        expect(region(debug, "Now")).to_contain_text("Leads to send_back")
        debug.press("Close")
        debug.wait("finished", 3)
        expect(debug.field("Branch")).to_have_count(0)
