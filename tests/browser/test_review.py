"""The reviewer console in Chromium: every form of request, on runs that an app left waiting."""

import csv
import datetime
import decimal

import pytest
from playwright.sync_api import expect

from tests.browser.review_page import Console, ReviewPage, speak
from tests.browser.studio import SAMPLES, Studio
from tests.review.office import Office

HOSTILE = '<img src="//x.invalid/a.png" onerror="alert(1)"> ![x](http://x.invalid/b) $e^x$'


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    office = Office(tmp_path_factory.mktemp("office"), agents=True)
    yield office
    office.close()


@pytest.fixture(scope="module")
def console(office):
    with Console(office.folder, office.db) as console:
        yield console


@pytest.fixture
def review(page, console):
    page.goto(console.url)
    expect(page.get_by_text("Reviewing as")).to_be_visible()
    return ReviewPage(page)


def said(text):
    return {"messages": [{"role": "user", "content": text}]}


def tool_results(office, thread):
    messages = [message.fields for message in office.values(thread)["messages"]]
    return sorted(message["content"] for message in messages if message["type"] == "tool")


def test_a_draft_is_edited_by_keyboard_and_shown_as_a_diff_before_it_goes(office, review, runtime):
    thread = office.start(f"{runtime}-mail")
    review.find(thread)
    expect(review.item).to_contain_text("We will refund your order today.")
    expect(review.page.locator("body")).not_to_contain_text("private-42")
    expect(review.page.locator("[data-node=write]")).to_have_attribute("data-mark", "visited")
    review.press("e")
    expect(review.field("Draft")).to_be_focused()
    review.page.keyboard.type(" team")
    expect(review.item.get_by_role("combobox")).to_have_count(0)
    review.field("Copies").fill("two")
    review.field("Amount").fill("9.10")
    review.press("Control+Enter")
    expect(review.item.get_by_role("alert")).to_contain_text("whole number")
    review.field("Copies").fill("2")
    review.press("Control+Enter")
    expect(review.dialog.locator("ins")).to_have_text(["team", "9.10", "2"])
    assert office.effects(thread) == []
    review.confirm()
    review.expect_done()
    values = office.values(thread)
    assert values["draft"].endswith("Customer care team")
    assert (values["amount"], values["copies"]) == (decimal.Decimal("9.10"), 2)
    assert office.effects(thread) == ["sent"]


def test_rejecting_needs_a_reason_which_the_log_keeps_and_exports(office, review, runtime):
    thread = office.start(f"{runtime}-mail")
    review.find(thread)
    review.press("r")
    expect(review.field("Reason")).to_be_focused()
    review.press("Control+Enter")
    expect(review.item.get_by_role("alert")).to_have_text("Say why.")
    review.page.keyboard.type("=1+1 is not our customer")
    review.press("Control+Enter")
    review.expect_done()
    assert (office.record.thread(thread).status, office.effects(thread)) == ("finished", [])
    review.press("l")
    review.find(thread)
    expect(review.item).to_contain_text("=1+1 is not our customer")
    expect(review.item).to_contain_text("We will refund your order today.")
    with review.page.expect_download() as download:
        review.page.get_by_role("link", name="CSV").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        [row] = csv.DictReader(file)
    assert (row["decision"], row["reason"]) == ("rejected", "'=1+1 is not our customer")


def test_a_double_click_approves_one_and_moves_to_the_next(office, review):
    first, second = (office.start("stepgraph-mail", thread=f"double-{n}") for n in (1, 2))
    review.find("double-", 2)
    review.actions.get_by_role("button", name="Approve").dblclick(delay=60)
    review.expect_done()
    expect(review.item).to_contain_text(second)
    assert (office.effects(first), len(office.entries(second))) == (["sent"], 1)


def test_an_item_that_another_tab_decided_stays_in_view_with_the_reason(office, review, console):
    thread = office.start("stepgraph-mail")
    review.find(thread)
    with review.page.context.new_page() as page:
        page.goto(console.url)
        other = ReviewPage(page)
        other.find(thread)
        other.press("a")
        other.expect_done()
    expect(review.page.get_by_role("alert")).to_contain_text("Already approved by")
    expect(review.actions.get_by_role("button")).to_have_text(["Next request ↵"])
    assert office.effects(thread) == ["sent"]


def test_a_failure_after_the_decision_is_shown(office, review, runtime):
    review.find(office.start(f"{runtime}-mail", thread=f"broken-{runtime}"))
    review.press("a")
    review.expect_done("Failed")
    expect(review.latest).to_contain_text("The mail server is down.")


def test_several_are_approved_at_once_after_their_list_is_seen(office, review):
    graphs = ("stepgraph-mail", "langgraph-inbox", "langgraph-mail")
    threads = [office.start(graph, thread=f"bulk-{n}") for n, graph in enumerate(graphs)]
    review.find("bulk-", 3)
    for key in ("x", "j"):
        review.press(key)
    expect(review.item).to_contain_text("bulk-1")
    review.press("x")
    expect(review.page.get_by_role("button", name="Approve 2 selected…")).to_be_visible()
    review.press("Shift+A")
    review.confirm("Approve 2 requests?", "bulk-0", "bulk-1")
    expect(review.page.locator("[data-region=recent] .outcome")).to_have_text(["Done"] * 2)
    assert [office.effects(thread) for thread in threads] == [["sent"], ["accept"], []]


def test_a_response_schema_becomes_a_form_with_objects_lists_and_enums(office, review, runtime):
    thread = office.start(f"{runtime}-typed")
    review.find(thread)
    expect(review.actions.get_by_role("button")).to_have_count(1)
    review.item.get_by_role("radio", name="fast").check()
    review.item.get_by_role("radio", name="No").check()
    review.field("Floor").fill("-1")
    review.click("Add to Parcels")
    expect(review.field("Label")).to_be_focused()
    review.field("Label").fill("Books")
    review.field("Weight").fill("2.5")
    expect(review.field("Deliver on")).to_have_attribute(
        "placeholder", "A date, such as 2030-01-31"
    )
    review.field("Deliver on").fill("2031-05-06")
    review.click("Send answer")
    expect(review.field("City")).to_be_focused()
    review.field("City").fill("Oslo")
    review.click("Send answer")
    expect(review.item.get_by_role("alert")).to_have_text("This must be at least 0.")
    review.field("Floor").fill("3")
    review.click("Send answer")
    review.expect_done()
    assert office.values(thread)["got"] == {
        "speed": "fast",
        "insured": False,
        "address": {"city": "Oslo", "floor": 3},
        "parcels": [{"label": "Books", "weight": 2.5}],
        "deliver_on": datetime.date(2031, 5, 6),
    }


def test_a_plain_question_is_answered_and_never_rejected(office, review, runtime):
    thread = office.start(f"{runtime}-plain")
    review.find(thread)
    expect(review.item.get_by_role("heading")).to_have_text("What shall we call it?")
    expect(review.actions.get_by_role("button")).to_have_text(["Send answer Ctrl ↵"])
    review.item.get_by_role("combobox").select_option(label="Yes or no")
    review.item.get_by_role("radio", name="No").check()
    review.press("Control+Enter")
    review.expect_done()
    assert office.values(thread)["got"] is False


def test_each_of_a_threads_questions_is_its_own_item(office, review, runtime):
    thread = office.start(f"{runtime}-several")
    review.find(thread, 2)
    for title, answer in (("First left?", "L"), ("First right?", "R"), *[("Sure?", "yes")] * 2):
        review.rows.filter(has_text=title).first.get_by_role("button").click()
        expect(review.item.get_by_role("heading")).to_have_text(title)
        key = review.item.locator("article").get_attribute("data-item")
        review.field("Answer").fill(answer)
        review.press("Control+Enter")
        expect(review.page.locator(f"[data-id='{key}']")).to_have_count(0)
        review.expect_done()
    assert sorted(office.values(thread)["log"]) == ["left: L yes", "right: R yes"]


def test_the_queue_is_live_and_filtered_by_workflow_and_kind(office, review):
    review.find(office.start("stepgraph-mail", thread="sorted"))
    office.start("langgraph-mail", thread="sorted-other")
    office.start("langgraph-plain", thread="sorted-question")
    expect(review.rows).to_have_count(3)
    review.page.get_by_role("combobox", name="Kind", exact=True).select_option("Approvals")
    expect(review.rows).to_have_count(2)
    review.page.get_by_role("combobox", name="Workflow").select_option("langgraph-mail")
    expect(review.rows).to_contain_text(["sorted-other"])
    expect(review.rows).to_have_count(1)


def test_an_agent_inbox_request_gets_a_reply(office, review, runtime):
    thread = office.start(f"{runtime}-inbox")
    review.find(thread)
    expect(review.item).to_contain_text("The customer asked for this.")
    review.press("m")
    review.field("Your reply").fill("Ask for a photo")
    review.press("Control+Enter")
    review.expect_done()
    assert office.values(thread)["got"] == [{"type": "response", "args": "Ask for a photo"}]


def test_each_action_of_an_agent_inbox_list_is_decided_as_it_allows(office, review, runtime):
    thread = office.start(f"{runtime}-inbox_list")
    review.find(thread)
    second = review.item.get_by_role("region", name="Action 2")
    expect(second.get_by_role("button")).to_have_text(["Approve", "Ignore"])
    review.click("Approve", review.item.get_by_role("region", name="Action 1"))
    review.click("Ignore", second)
    review.field("Reason").fill("Still owes us")
    review.click("Send decisions")
    review.expect_done()
    assert office.values(thread)["got"] == [
        {"type": "accept", "args": {"action": "issue_refund", "args": {"amount": 20.0}}},
        {"type": "ignore", "args": None},
    ]


def test_the_middlewares_batch_takes_one_decision_for_each_call(office, review):
    thread = office.start("langgraph-batched", said("Refund A-1 A-2 A-3 A-4"))
    review.find(thread)
    expect(review.page.get_by_role("region", name="Conversation")).to_contain_text("Refund A-1")
    parts = [review.item.get_by_role("region", name=f"Action {n}") for n in (1, 2, 3, 4)]
    review.click("Approve", parts[0])
    review.click("Edit", parts[1])
    review.field("Amount").fill("40")
    review.click("Reject", parts[2])
    review.field("Reason").fill("Too late")
    review.click("Reply", parts[3])
    review.field("Your reply").fill("Paid by hand")
    review.click("Review changes")
    review.confirm("2. Issue refund › Amount", "89.0 → 40.0")
    review.expect_done()
    results = "\n".join(tool_results(office, thread))
    for text in ("Refunded 89.0 for A-1", "Refunded 40.0 for A-2", "Too late", "Paid by hand"):
        assert text in results
    assert results.count("Refunded") == 2


def test_a_batch_is_worked_one_by_one_from_the_keyboard(office, review):
    thread = office.start("langgraph-batched", said("Refund C-1 C-2 C-3 C-4 C-5"))
    review.find(thread)
    expect(review.rows).to_contain_text("C-1 · Amount: 89.0 · Notify: Yes")
    approve = review.item.get_by_role("button", name="Approve")
    for button in approve.all():
        review.press("Enter")
        expect(button).to_be_focused()
    review.press("Control+Enter")
    expect(review.item.get_by_role("alert")).to_be_in_viewport(ratio=1)
    review.press("Enter")
    expect(approve.last).to_have_attribute("aria-pressed", "true")
    expect(approve.last).to_be_focused()
    review.press("Control+Enter")
    review.expect_done()
    assert len(tool_results(office, thread)) == 5


def test_a_long_draft_hides_no_amount_and_the_item_has_the_keyboard(office, review):
    review.find(office.start("stepgraph-mail", {"draft": "A line.\n" * 80}))
    expect(review.item.get_by_text("12.50")).to_be_in_viewport()
    review.page.reload()
    expect(review.item).to_be_focused()


def test_a_tab_keeps_its_item_when_the_console_restarts(office, page):
    threads = [office.start("stepgraph-mail", thread=f"restart-{n}") for n in (1, 2)]
    with Console(office.folder, office.db) as console:
        page.goto(console.reviewers("--add", "Patient desk"))
        review = ReviewPage(page)
        review.find("restart-", 2)
        review.press("j")
        expect(review.item).to_contain_text(threads[1])
        console.stop()
        expect(page.get_by_text("The connection is lost")).to_be_visible()
        console.start()
        expect(page.get_by_text("The connection is lost")).to_be_hidden()
        review.press("a")
        review.expect_done()
    assert [office.effects(thread) for thread in threads] == [[], ["sent"]]


def test_the_middlewares_single_calls_are_separate_items(office, review):
    thread = office.start("langgraph-per_call", said("Refund B-1 B-2"))
    review.find(thread, 2)
    review.press("e")
    review.item.get_by_role("radio", name="No").check()
    review.press("Control+Enter")
    review.confirm("Yes → No")
    review.expect_done()
    review.press("r")
    review.field("Reason").fill("Only one")
    review.press("Control+Enter")
    expect(review.latest).to_contain_text("The run finished.")
    results = "\n".join(tool_results(office, thread))
    assert (results.count("Refunded"), "notify=False" in results) == (1, True)
    assert "Only one" in results


def test_html_markdown_and_formulas_stay_text(office, review, runtime):
    """The `page` fixture also fails the test on any request to another host."""
    review.find(office.start(f"{runtime}-chat", said(HOSTILE)))
    for region in ("item", "context", "list"):
        expect(review.page.locator(f"[data-region={region}]")).to_contain_text(HOSTILE)
    review.find(office.start(f"{runtime}-mail", {"draft": HOSTILE}))
    review.press("e")
    review.field("Draft").fill(f"</textarea>{HOSTILE}")
    review.press("Control+Enter")
    review.confirm(HOSTILE)
    review.expect_done()
    review.press("l")
    expect(review.item).to_contain_text(f"</textarea>{HOSTILE}")
    expect(review.page.locator(".console img")).to_have_count(0)


def test_a_personal_link_names_its_reviewer_and_revoking_it_shuts_open_tabs(office, page, console):
    link, thread = console.reviewers("--add", "Night desk"), office.start("stepgraph-twice")
    page.goto(link)
    review = ReviewPage(page)
    review.find(thread)
    review.press("a")
    review.expect_done()
    assert office.decisions.search(thread)[0].reviewer == "Night desk"
    console.reviewers("--revoke", "Night desk")
    expect(page.get_by_role("alert")).to_contain_text("Your link has been revoked")
    expect(page.locator("body")).not_to_contain_text(thread)
    assert page.request.get(f"{console.origin}/stepgraph/review/decisions.csv").status == 403
    assert page.goto(link).status == 403


def test_the_console_alone_has_no_way_into_the_studio(review, console):
    page = review.page
    for path in ("debug", "build", "store", "_stcore/health", "stepgraph/debugger", "static/x.js"):
        assert page.request.get(f"{console.origin}/{path}").status == 404
    assert "list" in speak(page, "/stepgraph/review", "open")["regions"]
    assert speak(page, "/stepgraph/review", "run") is None
    for path in ("/stepgraph/debugger", "/_stcore/stream"):
        assert speak(page, path, "open") is None


def test_the_refund_sample_run_from_the_debug_page_is_found_in_review(page, tmp_path):
    with Studio(SAMPLES / "refund.py", tmp_path / "runs.db") as studio:
        page.goto(studio.url)
        expect(page.get_by_role("textbox", name="order_id")).to_have_value("A-1001")
        page.get_by_role("button", name="Run", exact=True).click()
        expect(page.locator(".status")).to_contain_text("send_email")
        page.get_by_role("link", name="Review").click()
        review = ReviewPage(page)
        expect(review.item.get_by_role("heading")).to_have_text("Send this refund e-mail?")
        review.press("a")
        review.expect_done()
        expect(review.item).to_contain_text("Nothing is waiting")
