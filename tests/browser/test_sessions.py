"""Whole working sessions, each in a studio of its own that is restarted or whose files change."""

import re
import shutil
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from stepgraph import SqliteSaver
from tests.bridge.mock_openai import MockOpenAI
from tests.browser import graphs
from tests.browser.debug_page import DebugPage
from tests.browser.projects import for_runtime, sample
from tests.browser.studio import Studio

DIVIDING = """\
from typing import TypedDict
from stepgraph import START, StateGraph

class State(TypedDict):
    n: float

def double(state):
    return {"n": state["n"] * 2}

def divide(state):
    return {"n": state["n"] / 0}

builder = StateGraph(State)
builder.add_sequence([double, divide])
builder.add_edge(START, "double")
graph = builder.compile()
"""
AGENT = """\
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI

def refund(order: str) -> str:
    "Refunds an order."
    return f"Refunded {order}"

approval = HumanInTheLoopMiddleware(interrupt_on={"refund": True})
graph = create_agent(ChatOpenAI(model="mock"), [refund], middleware=[approval])
"""


def test_a_refund_is_stepped_edited_resumed_after_a_restart_and_forked(page, runtime, tmp_path):
    file = shutil.copy(sample("refund", runtime), tmp_path)
    with Studio(file, tmp_path / "runs.db") as studio:
        debug = DebugPage(page, studio)
        page.goto(studio.url)
        debug.press("Step", "paused before approve", 1)
        debug.press("Step", "paused before draft_email", 2)
        expect(debug.key("amount")).to_contain_text("89.0")
        debug.press("Continue", "paused before send_email", 3)

        debug.press("Edit state")
        draft = debug.dialog.get_by_label("draft")
        draft.fill(draft.input_value().replace("Kind regards", "Warm regards"))
        expect(debug.dialog.locator("ins")).to_have_text("Warm")
        debug.press("Save", "paused before send_email", 4)
        expect(debug.key("draft").locator("del")).to_have_text("Kind")
        expect(page).to_have_url(re.compile("thread="))
        place = dict(parse_qsl(urlsplit(page.url).query))

        studio.stop()
        expect(debug.alert).to_contain_text("The studio has stopped")
        studio.start()
        debug.open(**place, status="paused before send_email")
        debug.press("Continue", "finished", 5)
        expect(debug.key("sent")).to_contain_text("Warm regards")

        debug.go_to(2)
        debug.press("Edit state")
        expect(debug.dialog.locator(".chip")).to_have_text(["draft_email", "send_email"])
        debug.dialog.get_by_label("decision").fill("We will send a new pair.")
        debug.press("Save and continue", "paused before send_email", 4)
        expect(debug.key("draft")).to_contain_text("a new pair")
        expect(debug.steps.get_by_text("draft_email")).to_have_count(2)
        expect(debug.field("Branch").locator("option")).to_have_text(["main", "branch 2 · edit"])
        debug.steps.get_by_role("button", name="send_email").click()
        debug.wait("finished", 5)
        expect(debug.key("sent")).to_contain_text("Warm regards")


def test_a_failed_node_is_mended_in_its_file_and_continued(page, runtime, tmp_path):
    file, source = tmp_path / "dividing.py", for_runtime(DIVIDING, runtime)
    file.write_text(source)
    with Studio(file, tmp_path / "runs.db") as studio:
        debug = DebugPage(page, studio)
        page.goto(studio.url)
        debug.field("n").fill("3")
        debug.press("Run", "failed in divide", 1)
        file.write_text(source.replace("/ 0}", "/ }"))
        expect(debug.alert).to_contain_text("SyntaxError")
        expect(debug.button("Continue")).to_be_disabled()
        file.write_text(source.replace("/ 0}", "/ 4}"))
        debug.node("divide").click()
        expect(debug.panel).to_contain_text('state["n"] / 4')
        debug.press("Continue", "finished", 2)
        debug.tab("Changes")
        expect(debug.key("n")).to_contain_text("6.0 → 1.5")
        expect(debug.node("double")).to_have_attribute("data-visits", "1")


def test_an_apps_record_is_read_without_its_code_while_the_app_writes(page, tmp_path):
    db, thread = tmp_path / "app.db", {"configurable": {"thread_id": "from-app"}}
    (tmp_path / "other.py").write_text(DIVIDING)
    with SqliteSaver.from_conn_string(str(db)) as saver:
        app = graphs.loop.builder.compile(checkpointer=saver, interrupt_before=["report"])
        app.invoke({"n": 0, "limit": 2}, thread)
        with Studio(tmp_path / "other.py", db) as studio:
            debug = DebugPage(page, studio)
            page.goto(studio.link(thread="from-app"))
            debug.wait("paused before report", 2)
            expect(debug.key("n")).to_contain_text("1 → 2")
            expect(debug.button("Continue")).to_be_disabled()
            app.invoke(None, thread)
            debug.wait("finished", 3)
            debug.node("tick").click()
            expect(debug.panel).to_contain_text("def tick(state):")


def test_an_agent_on_the_openai_client_is_stepped_approved_and_forked(page, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    (tmp_path / "langgraph.json").write_text('{"graphs": {"agent": "./agent.py:graph"}}')
    with MockOpenAI() as api, Studio(tmp_path, tmp_path / "runs.db", env=api.env) as studio:
        debug = DebugPage(page, studio).open("agent")
        debug.field("Message").fill("A-1001")
        debug.press("Step", "paused before", 1)
        expect(debug.panel.get_by_role("table", name="refund").first).to_contain_text("A-1001")
        debug.press("Continue", "waits for an answer")
        debug.field("Answer").fill('{"decisions": [{"type": "approve"}]}')
        debug.press("Send answer", "finished")
        debug.tab("State")
        expect(debug.key("messages")).to_contain_text("The tool said: Refunded A-1001")

        debug.go_to(2)
        debug.tab("Changes")
        debug.press("Answer differently")
        refusal = '{"decisions": [{"type": "reject", "message": "Too late"}]}'
        debug.dialog.get_by_label("Answer").fill(refusal)
        debug.press("Send answer")
        debug.tab("State")
        expect(debug.key("messages")).to_contain_text(re.compile("The tool said: .*Too late"))
        expect(debug.field("Branch").locator("option")).to_have_count(2)
        assert len(api.requests) == 3
