"""What the Saver puts off, and when it reaches the disk all the same."""

import threading

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.types import Command

from stepgraph.bridge import session, values
from stepgraph.bridge.chats import Chats
from stepgraph.bridge.runner import LangGraphRunner
from stepgraph.errors import RecordError
from stepgraph.record.journal import Journal
from stepgraph.runtime.interface import Request
from tests.bridge import rows
from tests.bridge.differences import THREAD
from tests.bridge.test_projects import ask, chain, finish, say


@pytest.fixture
def commits(saver, monkeypatch):
    """The saver's commits, when nothing that is put off runs out of time."""
    monkeypatch.setattr(session, "_LINGER", 3600.0)
    seen = []
    saver.record.db.connection.set_trace_callback(lambda sql: sql == "commit" and seen.append(sql))
    return seen


@pytest.fixture
def settled(monkeypatch):
    """Released each time that the background has dealt with what was put off."""
    done, settle = threading.Semaphore(0), session.Session.settle

    def settle_and_tell(self):
        settle(self)
        done.release()

    monkeypatch.setattr(session.Session, "settle", settle_and_tell)
    return done


@pytest.mark.parametrize(("durability", "count"), [("sync", 3), ("async", 1), ("exit", 1)])
def test_opening_a_run_takes_no_commit_of_its_own(durability, count, saver, commits):
    graph = chain(ask, say("a"), ask, checkpointer=saver)
    graph.invoke({}, THREAD)
    commits.clear()
    graph.invoke(Command(resume="yes"), THREAD, durability=durability)
    assert len(commits) == count


def test_this_process_reads_what_was_put_off(saver, commits):
    graph = chain(say("a"), ask, checkpointer=saver)
    for chunk in graph.stream({}, THREAD):
        if "__interrupt__" in chunk:
            assert graph.get_state(THREAD).interrupts == chunk["__interrupt__"]
            break
    else:
        pytest.fail("Nothing was asked.")


@pytest.mark.parametrize("durability", ["sync", "async"])
def test_a_result_is_stored_while_its_stream_is_not_read(durability, saver, record, settled):
    stream = chain(say("a"), say("b"), checkpointer=saver).stream({}, THREAD, durability=durability)
    next(stream)
    while not record.thread("t") or len(record.history("t").task_rows()) < 2:
        assert settled.acquire(timeout=60)
    assert [row.node for row in record.history("t").task_rows()] == ["__start__", "n0"]
    stream.close()


def test_a_commit_that_fails_in_the_background_fails_the_run(saver, record, settled, monkeypatch):
    def wait_for_the_fault(state):
        while not faults:
            assert settled.acquire(timeout=60)
        return {"trail": ["b"]}

    graph = chain(ask, wait_for_the_fault, checkpointer=saver)
    graph.invoke({}, THREAD)
    insert, faults = Journal._insert, []

    def fail_once(self, first):
        if self.tasks and not faults:
            faults.append(RecordError("The disk is full."))
            raise faults[0]
        insert(self, first)

    monkeypatch.setattr(Journal, "_insert", fail_once)
    with pytest.raises(RecordError, match="disk is full"):
        graph.invoke(Command(resume="lost"), THREAD)
    assert (rows.status(record)[0], record.is_busy("t")) == ("failed", False)
    assert graph.invoke(Command(resume="again"), THREAD)["trail"] == ["again", "b"]


def test_a_replayed_subgraph_that_remembers_makes_no_branch_of_its_own(saver, record):
    graph = chain(say("a"), chain(say("b"), checkpointer=True), checkpointer=saver)
    graph.invoke({}, THREAD)
    first = graph.get_state(THREAD).config
    graph.invoke({}, THREAD)
    graph.invoke({}, first)
    history = record.history("t")
    assert len(history.branches()) == 1
    assert [history.task(n).node for n in history.latest("", history.line()).ran] == ["n1"]


def test_an_app_follows_a_branch_that_the_studio_made(saver, record):
    graph = chain(ask, ask, checkpointer=saver)
    graph.invoke({"topic": "x"}, THREAD)
    asked = rows.questions(record)
    finish(graph, None, "sync")
    old = Request(thread="t", checkpoint=rows.before(record, "n0").n)
    LangGraphRunner(graph, record, name="g").resume(old, dict.fromkeys(asked, "studio"))
    assert graph.invoke(Command(resume="app"), THREAD)["trail"] == ["studio", "app"]


@pytest.mark.parametrize(
    "change",
    [
        lambda chat: None,
        lambda chat: chat.pop(),
        lambda chat: chat.reverse(),
        lambda chat: chat.append({"role": "user"}),
        lambda chat: chat.extend([HumanMessage("Ć")] * 3),
        lambda chat: setattr(chat[3], "content", "changed"),
        lambda chat: setattr(chat[3], "name", None),
        lambda chat: setattr(chat[3], "undeclared", (1, bytearray(2))),
        lambda chat: chat[3].additional_kwargs.update(n=True),
        lambda chat: chat[3].additional_kwargs.update(n=chat[3].additional_kwargs.pop("n")),
        lambda chat: setattr(chat[3], "__class__", type("Sub", (AIMessage,), {})),
    ],
)
def test_a_growing_chat_is_encoded_as_it_would_be_afresh(change):
    chats, chat = Chats(), []
    for n in range(24):
        chat.append(AIMessage(str(n), additional_kwargs={"n": 1, "m": 2}))
        if n == 20:
            change(chat)
        assert chats.encode(chat, "key") == values.encode(chat, "key")
