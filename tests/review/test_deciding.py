"""The queue, and decisions from the reviewer's choice to the run's outcome, on both runtimes."""

import datetime
import decimal

import pytest

from stepgraph.errors import AnswerError, RecordError, UsageError
from stepgraph_studio.review import deciding
from stepgraph_studio.review.deciding import TooLateError
from stepgraph_studio.review.desk import Desk
from stepgraph_studio.review.requests import Choice
from tests.workspace.projects import until

APPROVE = [Choice("approve")]


def outcome(desk, number):
    until(desk.workspace, lambda: desk.decisions.get(number).outcome)
    return desk.decisions.get(number)


def settle(desk, item, *choices):
    return outcome(desk, desk.decide("tester", item, list(choices or APPROVE)))


def test_approving_runs_the_node_once_and_a_second_decision_is_refused(office, desk, runtime):
    thread = office.start(f"{runtime}-mail")
    [item] = office.items(thread)
    number = desk.decide("first", item, APPROVE)
    with pytest.raises(TooLateError, match="Already approved by first"):
        desk.decide("second", item, [Choice("reject", text="No")])
    assert outcome(desk, number).detail == "Ran send. The run finished."
    assert office.effects(thread) == ["sent"]
    assert office.entries(thread) == []


def test_metadata_says_what_is_seen_and_edited_and_by_default_nothing_is(office, desk, runtime):
    [noted] = office.items(office.start(f"{runtime}-mail"))
    assert list(noted.facts()[0]) == ["case", "draft", "amount", "copies"]
    assert noted.thread not in [entry.thread for entry in office.entries("private-42")]
    with pytest.raises(UsageError, match="Margin cannot be changed"):
        desk.decide("tester", noted, [Choice("edit", {"margin": "0"})])
    [bare] = office.items(office.start(f"{runtime}-twice"))
    with pytest.raises(UsageError, match="does not allow"):
        desk.decide("tester", bare, [Choice("edit", {"draft": "Mine"})])


@pytest.mark.parametrize("graph", ["mail", "nested"])
def test_an_edit_keeps_its_types_and_a_bad_one_stores_nothing(office, desk, runtime, graph):
    thread = office.start(f"{runtime}-{graph}")
    [item] = office.items(thread)
    with pytest.raises(UsageError, match="copies"):
        desk.decide("tester", item, [Choice("edit", {"copies": 1.5})])
    assert office.decisions.latest_on(item.key) is None
    assert settle(desk, item, Choice("edit", {"amount": "9.10"})).outcome == "finished"
    assert repr(office.values(thread)["amount"]) == repr(decimal.Decimal("9.10"))
    assert office.effects(thread) == ["sent"]


@pytest.mark.parametrize(("graph", "log"), [("twice", []), ("nested", ["beside"])])
def test_rejecting_ends_the_run_for_its_app_too(office, desk, runtime, graph, log):
    thread = office.start(f"{runtime}-{graph}")
    made = settle(desk, *office.items(thread), Choice("reject", text="Wrong customer"))
    assert (made.outcome, made.reason) == ("finished", "Wrong customer")
    assert office.record.thread(thread).status == "finished"
    assert office.invoke(f"{runtime}-{graph}", thread, None)["log"] == log
    assert office.effects(thread) == []
    office.start(f"{runtime}-{graph}", thread=thread)
    assert len(office.items(thread)) == 1


def test_an_edit_that_turns_the_run_to_another_guarded_node_does_not_pass_it(office, desk, runtime):
    thread = office.start(f"{runtime}-routed")
    [item], edit = office.items(thread), Choice("edit", {"copies": 9})
    notes = deciding.plan(desk.workspace, item, [edit])[1]
    assert notes == ["With this change the run goes to “Pay” instead."]
    assert settle(desk, item, edit).outcome == "waiting"
    assert [entry.node for entry in office.entries(thread)] == ["pay"]
    assert office.effects(thread) == []


def test_an_edit_that_breaks_a_router_is_refused_without_its_source(office, desk, runtime):
    [item] = office.items(office.start(f"{runtime}-routed"))
    with pytest.raises(UsageError, match="division by zero") as refusal:
        desk.decide("tester", item, [Choice("edit", {"copies": 0})])
    assert "lambda" not in str(refusal.value)


def test_a_decision_is_refused_once_the_thread_has_changed(office, desk, runtime):
    thread = office.start(f"{runtime}-twice")
    [item] = office.items(thread)
    office.invoke(f"{runtime}-twice", thread, None)
    with pytest.raises(TooLateError, match="moved on"):
        desk.decide("tester", item, APPROVE)
    [item] = office.items(thread)
    desk.workspace.save_edit(thread, {"draft": '"Something else"'})
    with pytest.raises(TooLateError, match="changed"):
        desk.decide("tester", item, APPROVE)
    assert office.effects(thread) == ["sent"]


def test_a_stored_decision_does_not_act_on_a_thread_that_moved_on(office, workspace, runtime):
    thread = office.start(f"{runtime}-twice")
    number = deciding.decide(workspace, office.inbox, "tester", *office.items(thread), APPROVE)
    office.invoke(f"{runtime}-twice", thread, None)
    with Desk(workspace) as desk:
        assert outcome(desk, number).outcome == "overtaken"
    assert office.effects(thread) == ["sent"]
    assert [entry.node for entry in office.entries(thread)] == ["pay"]


def test_a_failure_after_the_decision_is_its_outcome(office, desk, runtime):
    made = settle(desk, *office.items(office.start(f"{runtime}-mail", thread=f"broken-{runtime}")))
    assert (made.outcome, made.detail) == ("failed", "send failed: The mail server is down.")


def test_stepping_is_not_listed_but_a_real_pause_from_the_studio_is(office, desk, runtime):
    workspace, graph = desk.workspace, f"{runtime}-twice"
    workspace.set_breakpoints(graph, [("write",)])
    thread = workspace.run(graph, '{"case": "studio"}')
    assert workspace.wait(thread).state == "held"
    assert office.entries(thread) == []
    workspace.resume(thread)
    workspace.wait(thread)
    workspace.set_breakpoints(graph, [("send",), ("pay",)])
    assert settle(desk, *office.items(thread)).outcome == "waiting"
    workspace.set_breakpoints(graph, [])


@pytest.mark.parametrize("graph", ["mail", "plain"])
def test_a_fork_sets_an_apps_request_aside_until_it_is_restored(office, desk, runtime, graph):
    thread = office.start(f"{runtime}-{graph}")
    [item] = office.items(thread)
    choice = Choice("answer", "x") if graph == "plain" else Choice("approve")
    desk.workspace.resume(
        thread, checkpoint=office.record.history(thread).checkpoints()[1].n, afresh=True
    )
    desk.workspace.wait(thread)
    assert office.record.thread(thread).reason in ("before", "question")
    assert office.entries(thread) == []
    assert len(office.entries(thread, kind="aside")) == 1
    with pytest.raises(TooLateError, match="debugging"):
        desk.decide("tester", item, [choice])
    office.inbox.restore(thread)
    assert [entry.item for entry in office.entries(thread)] == [item.key]
    assert settle(desk, item, choice).outcome == "finished"


def test_each_of_a_threads_questions_gets_its_own_answer(office, desk, runtime):
    thread = office.start(f"{runtime}-several")
    for answer in ("1", "2"):
        items = office.items(thread)
        assert len(items) == 2
        choices = [[Choice("answer", item.wait.nodes[0] + answer)] for item in items]
        for number in [desk.decide("tester", *pair) for pair in zip(items, choices, strict=True)]:
            assert outcome(desk, number).outcome in ("waiting", "finished")
    assert office.values(thread)["log"] == ["left: left1 left2", "right: right1 right2"]


def test_an_answer_that_only_the_node_can_refuse_comes_back_to_the_queue(office, desk, runtime):
    thread = office.start(f"{runtime}-typed")
    [item] = office.items(thread)
    answer = {"speed": "fast", "insured": True, "address": {"city": "Atlantis"}, "parcels": []}
    with pytest.raises(AnswerError, match="speed"):
        desk.decide("tester", item, [Choice("answer", answer | {"speed": "warp"})])
    assert office.decisions.latest_on(item.key) is None
    made = settle(desk, item, Choice("answer", answer))
    assert made.outcome == "refused"
    assert "We do not deliver there" in made.detail
    good = Choice("answer", answer | {"address": {"city": "Oslo"}})
    assert settle(desk, *office.items(thread), good).outcome == "finished"


def test_an_edited_action_keeps_the_types_of_its_arguments(office, desk, runtime):
    thread = office.start(f"{runtime}-inbox")
    args = {"order": thread, "amount": 5.0, "on": "2031-02-03", "to": ["a", "b"]}
    settle(desk, *office.items(thread), Choice("edit", args))
    [got] = office.values(thread)["got"]
    args |= {"on": datetime.date(2031, 2, 3), "to": ("a", "b")}
    assert got == {"type": "edit", "args": {"action": "issue_refund", "args": args}}


def test_the_log_outlives_its_thread_and_cannot_be_changed(office, desk):
    thread = office.start("stepgraph-mail")
    made = settle(desk, *office.items(thread), Choice("reject", text="Zürich 100%"))
    desk.workspace.wait(thread)
    desk.workspace.delete(thread)
    assert office.decisions.search("ZÜRICH 100%") == [made]
    for sql in ("delete from sg_decisions", "update sg_outcomes set detail = ''"):
        with pytest.raises(RecordError, match="only ever added to"):
            office.record.db.rows(sql)
