"""The Export dialog, and the player that it makes."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.debug_page import DebugPage
from tests.exchange.reels import unpacked

HOSTILE = '</script><img src="//x.invalid/a.png" onerror="alert(1)">\n<@0>. “ü”'


@pytest.fixture
def play(browser):
    """Opens a file with no network, and fails the test if it asks for anything else."""
    context, asked, opened = browser.new_context(offline=True), [], []
    page = context.new_page()
    page.on("request", lambda request: asked.append(request.url))
    page.on("websocket", lambda socket: asked.append(socket.url))
    page.on("pageerror", lambda error: asked.append(error.stack))
    page.on("console", lambda message: asked.append(message.text))  # Such as a blocked request.

    def open_file(file):
        opened.append(file.as_uri())
        page.goto(file.as_uri())
        expect(page.locator(".position")).to_contain_text("step 0 of")
        return DebugPage(page, None)

    yield open_file
    context.close()
    assert asked == opened


@pytest.fixture
def download(tmp_path):
    def save(debug):
        with debug.page.expect_download() as arriving:
            debug.press("Download")
        arriving.value.save_as(file := tmp_path / arriving.value.suggested_filename)
        return file

    return save


def export(debug, download):
    debug.press("Export")
    file = download(debug)
    debug.press("Close")
    return file


def test_the_player_shows_what_the_debug_page_shows(debug, download, play):
    debug.open("loop").run({"n": 0, "limit": 2})
    debug.go_to(1)
    debug.press("Note")
    debug.dialog.get_by_label("Note").fill("The loop begins")
    debug.press("Save note")
    debug.press("Edit state")
    debug.dialog.get_by_label("n", exact=True).fill("9")
    debug.press("Save and continue")
    expect(debug.steps.get_by_text("report")).to_have_count(2)
    debug.wait("finished")
    player = play(export(debug, download))

    for absent in ("Run", "Step", "Edit state", "Note", "Export", "Breakpoint"):
        expect(player.button(absent)).to_have_count(0)
    for branch in ("branch 2 · edit", "main"):
        for page in (debug, player):
            page.field("Branch").select_option(branch)
            expect(page.steps.locator(".row.selected")).to_contain_text("report")
        expect(debug.button("Export")).to_be_enabled()  # The studio has replied.
        for position, tab in [(0, "Changes"), (1, "State"), (2, "Changes"), (3, "Output")]:
            for page in (debug, player):
                page.go_to(position)
                page.tab(tab)
            assert_same(debug, player)
    player.go_to(1)
    expect(player.panel.get_by_label("Note")).to_have_text("The loop begins")
    expect(player.lit).to_have_attribute("data-node", "tick")
    player.tab("Node")
    expect(player.panel).to_contain_text("def is_done")
    player.node("report").click()
    expect(player.panel).to_contain_text("def report")
    player.steps.get_by_role("button", name="edit").last.click()
    expect(player.field("Branch").locator(":checked")).to_have_text("branch 2 · edit")


def assert_same(debug, player):
    """The player answers at once, and the studio in its own time."""
    for part in ("[role=tabpanel]", ".caption", ".position"):
        shown = player.page.locator(part).inner_text()
        wanted = (
            "([part, shown]) => part.innerText.replace(/\\s/g, '') === shown.replace(/\\s/g, '')"
        )
        debug.page.wait_for_function(wanted, arg=[debug.page.locator(part).element_handle(), shown])


def test_a_long_list_opens_whole_and_the_run_plays_by_itself(debug_once, download, play):
    debug_once.open("loop").run({"n": 0, "limit": 70})
    player = play(export(debug_once, download))
    player.page.clock.install()
    player.press("Autoplay")
    player.page.clock.run_for(200_000)
    player.wait("finished", 71)
    player.tab("State")
    player.key("log").get_by_role("button", name="Show").click()
    ticks = [f"tick {n}" for n in range(1, 71)]
    expect(player.key("log").locator("dd")).to_have_text([*ticks, "done"])
    player.go_to(65)
    expect(player.key("log").locator("dd")).to_have_text(ticks[:65])


def test_a_subgraph_plays(debug, download, play):
    debug.open("subgraph").press("Run", "finished")
    player = play(export(debug, download))
    for position in range(int(debug.timeline.get_attribute("max")) + 1):
        debug.go_to(position)
        player.go_to(position)
        assert_same(debug, player)


def test_a_failed_run_shows_why(debug_once, download, play):
    debug_once.open("unruly").run({"text": "raise"}, "failed")
    player = play(export(debug_once, download))
    player.wait("failed in misbehave")
    player.press("Last")
    expect(player.panel).to_contain_text("ValueError: no good")
    expect(player.panel.get_by_text("Mend the code")).to_be_hidden()


def test_a_long_conversation_opens_whole(debug_once, download, play):
    said = [f"Message {n}." for n in range(20)]
    debug_once.open("chat").run({"messages": [{"role": "user", "content": text} for text in said]})
    player = play(export(debug_once, download))
    player.tab("State")
    expect(player.panel.locator(".message")).to_have_count(12)
    player.panel.get_by_role("button", name="earlier messages").click()
    expect(player.panel.locator(".message .text")).to_have_text(said)


def test_text_stays_text_in_the_player(debug_once, download, play):
    debug_once.open("echoing").run({"text": HOSTILE})
    player = play(export(debug_once, download))
    expect(player.key("text")).to_contain_text(HOSTILE)
    player.press("Last")
    expect(player.panel).to_contain_text(str(2**70 + 1))
    expect(player.page.locator("img[onerror]")).to_have_count(0)


@pytest.mark.parametrize("format", ["Player", "Run", "Data"])
def test_what_is_left_out_is_listed_and_appears_nowhere(debug_once, download, format):
    debug = debug_once.open("asking")
    debug.run({"text": "CANARY words"}, "waits for an answer")
    debug.press("Export")
    read = unpacked if format == "Player" else bytes
    included, left_out = (debug.dialog.get_by_label(name) for name in ("Included", "Left out"))
    chosen = debug.dialog.get_by_role("button", name=format)
    expect(included).to_contain_text("Every value of text, result")
    assert b"CANARY" in unpacked(download(debug).read_bytes())

    debug.dialog.get_by_label("text", exact=True).check()
    chosen.click()  # What was ticked stays so.
    expect(chosen).to_have_attribute("aria-pressed", "true")
    expect(left_out).to_contain_text("Every value of text")
    debug.dialog.get_by_label("Source code").check()
    expect(left_out).to_contain_text("The source of the nodes")
    file = download(debug)
    assert file.suffix == {"Player": ".html", "Run": ".db", "Data": ".json"}[format]
    data = read(file.read_bytes())
    assert b"What shall I say?" in data or format == "Player"
    assert [trace for trace in (b"CANARY", b"on_stepgraph.py") if trace in data] == []
    assert format != "Data" or json.loads(data)["values"] == {}


def test_a_download_straight_after_a_tick_arrives_and_keeps_its_link(debug_once):
    debug = debug_once.open("asking")
    debug.run({"text": "CANARY words"}, "waits for an answer")
    debug.press("Export")
    with debug.page.expect_download() as arriving:
        assert debug.outrun_preview("text", True, "Download") == ["download"]
    assert b"CANARY" not in unpacked(arriving.value.path().read_bytes())
    expect(debug.dialog.get_by_role("link")).to_have_text(arriving.value.suggested_filename)
