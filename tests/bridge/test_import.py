"""Threads of a SqliteSaver file come in whole, once, and can go on."""

import contextlib
import datetime
import decimal
import enum
import sqlite3
import uuid

import msgpack
import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from stepgraph.bridge.importer import import_file
from stepgraph.bridge.runner import LangGraphRunner
from stepgraph.errors import RecordError
from stepgraph.runtime.interface import Request
from tests.bridge import graphs, rows

THREAD = {"configurable": {"thread_id": "t"}}
INPUT = {"n": 1, "items": ["a", "ask", "b"]}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "an app #1").mkdir()
    return tmp_path / "an app #1" / "checkpoints.sqlite"


@pytest.fixture
def theirs(file):
    with SqliteSaver.from_conn_string(str(file)) as saver:
        yield saver


def finish(graph):
    result = graph.invoke(INPUT, THREAD, durability="sync")
    while "__interrupt__" in result:
        result = graph.invoke(Command(resume="yes"), THREAD)
    return result


def folder(file):
    return {path.name: path.read_bytes() for path in file.parent.iterdir()}


@pytest.mark.parametrize("has_paths", [True, False])
@pytest.mark.parametrize(
    "build", [graphs.counting, graphs.uneven, graphs.fanning, graphs.asking, graphs.nested]
)
def test_a_thread_has_the_steps_that_a_saver_would_have_recorded(
    build, has_paths, theirs, file, record, saver
):
    finish(build(checkpointer=theirs))
    if not has_paths:
        theirs.conn.execute("alter table writes drop column task_path")
    finish(build(checkpointer=saver).with_config(thread_id="t"))
    expected = rows.outline(record)
    record.delete("t")

    assert import_file(file, record).checkpoints == len(expected)

    def gist(step):
        state = {key: value for key, value in step["state"].items() if value != []}
        due = [(node, payload) for node, _, payload in step["due"]]
        return step["place"], step["links"], state, [row[:3] for row in step["ran"]], due

    assert list(map(gist, rows.outline(record))) == list(map(gist, expected))
    assert rows.status(record) == ("finished", "")


@pytest.mark.parametrize("is_closed", [True, False])
def test_the_file_is_untouched_and_a_second_import_adds_nothing(is_closed, theirs, file, record):
    graphs.nested(checkpointer=theirs).invoke(INPUT, THREAD)
    if is_closed:
        theirs.conn.close()
    files = folder(file)
    assert import_file(file, record).threads == ["t"]
    first = record.thread("t")
    again = import_file(file, record)
    assert (again.threads, again.checkpoints, again.unchanged) == ([], 0, ["t"])
    assert record.thread("t") == first
    assert folder(file) == files


@pytest.mark.parametrize("build", [graphs.asking, graphs.nested, graphs.fanning])
def test_a_paused_thread_resumes_without_repeating_finished_work(build, theirs, file, record):
    graph, calls = build(checkpointer=theirs), []
    asked = graph.invoke(INPUT, THREAD)["__interrupt__"]
    import_file(file, record)
    assert rows.status(record) == ("paused", "question")
    assert rows.questions(record) == {question.id: question.value for question in asked}
    runner = LangGraphRunner(build(calls=calls), record, name="g")
    while open_questions := rows.questions(record):
        runner.resume(Request(thread="t"), dict.fromkeys(open_questions, "yes"))
    while "__interrupt__" in (result := graph.invoke(Command(resume="yes"), THREAD)):
        pass
    assert rows.state(record) == result
    assert set(calls) <= {"ask"}


def test_a_second_question_keeps_the_first_answer(theirs, file, record):
    graph = graphs.asking(checkpointer=theirs)
    graph.invoke(INPUT, THREAD)
    import_file(file, record)
    graph.invoke(Command(resume="one"), THREAD)
    assert import_file(file, record).threads == ["t"]
    assert list(rows.questions(record).values()) == ["second?"]
    runner = LangGraphRunner(graphs.asking(), record, name="g")
    runner.resume(Request(thread="t"), dict.fromkeys(rows.questions(record), "two"))
    assert rows.state(record)["log"] == ["one", "two", "side", "after"]
    assert import_file(file, record).unchanged == ["t"]


def test_a_question_that_was_answered_in_the_app_can_be_answered_again(theirs, file, record):
    finish(graphs.nested(checkpointer=theirs))
    import_file(file, record)
    history, paused = record.history("t"), rows.before(record, "confirm")
    (question,) = history.tasks(paused, history.line()).popitem()[1].questions
    assert history.value(question.answer) == "yes"
    runner = LangGraphRunner(graphs.nested(), record, name="g")
    runner.resume(Request(thread="t", checkpoint=paused.n), {question.id: "certainly"})
    assert rows.state(record)["n"] == 2 + len("certainly")


def test_branches_come_in_and_an_edit_asks_routers_again(theirs, file, record):
    graph = graphs.counting(checkpointer=theirs, interrupt_before=["report"])
    graph.invoke({"n": 0}, THREAD)
    old = next(s for s in graph.get_state_history(THREAD) if s.values.get("n") == 1)
    graph.invoke(None, graph.update_state(old.config, {"n": -1}))
    import_file(file, record, graph="g")
    assert len(record.history("t").branches()) == 1
    assert rows.state(record) == graph.get_state(THREAD).values
    assert (record.thread("t").graph, *rows.status(record)) == ("g", "paused", "stopped")
    runner = LangGraphRunner(graphs.counting(), record, name="g")
    assert runner.edit(Request(thread="t"), {"n": 0}).next == ["add"]


def test_a_failed_thread_keeps_its_error(theirs, file, record):
    with pytest.raises(KeyError):
        graphs.counting(checkpointer=theirs).invoke({"items": []}, THREAD)
    import_file(file, record)
    assert rows.status(record) == ("failed", "")
    assert record.history("t").runs()[-1].error.type == "KeyError"


class Size(enum.Enum):
    LARGE = "large"


class Line(BaseModel):
    price: decimal.Decimal


class Order(BaseModel):
    lines: list[Line]


VALUES = [
    Order(lines=[Line(price=decimal.Decimal("1.50"))]),
    Size.LARGE,
    AIMessage("hi", id="1", tool_calls=[{"name": "f", "args": {"a": 1}, "id": "c"}]),
    datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC),
    {uuid.UUID(int=1), 2},
    {1: b"bytes"},
]


def test_values_have_their_types_again_once_the_code_is_there(theirs, file, record):
    def check(state):
        interrupt("go on?")
        return {"n": int(state["log"] == VALUES)}

    graphs.single(check, compiled={"checkpointer": theirs}).invoke({"log": VALUES}, THREAD)
    import_file(file, record)
    history = record.history("t")
    shown = history.values(history.checkpoints()[-1], inert=True)["log"]
    assert shown[0].fields["type"].endswith(":Order")
    assert shown[2].name == "AIMessage"
    runner = LangGraphRunner(graphs.single(check), record, name="g")
    runner.resume(Request(thread="t"), dict.fromkeys(rows.questions(record), True))
    assert rows.state(record)["n"] == 1


CALLED = []


def note(value):
    CALLED.append(value)


class Noting:
    def __init__(self, value):
        note(value)


@pytest.mark.parametrize("name", ["note", "Noting"])
def test_code_that_the_file_names_is_not_run(name, theirs, file, record):
    graph = graphs.counting(checkpointer=theirs, interrupt_before=["add"])
    graph.invoke({"n": 5, "items": ["placeholder"]}, THREAD)
    call = msgpack.packb(msgpack.ExtType(0, msgpack.packb([__name__, name, "ran"])))
    for number, blob in theirs.conn.execute("select rowid, checkpoint from checkpoints").fetchall():
        changed = blob.replace(msgpack.packb("placeholder"), call)
        theirs.conn.execute("update checkpoints set checkpoint=? where rowid=?", (changed, number))
    theirs.conn.commit()
    import_file(file, record)
    LangGraphRunner(graphs.counting(), record, name="g").resume(Request(thread="t"))
    assert (rows.state(record)["items"], CALLED) == (["ran"], [])


def test_threads_that_cannot_come_in_are_named_and_the_others_do(theirs, file, record, saver):
    for thread in ("fine", "pickled", "damaged", "taken"):
        graphs.counting(checkpointer=theirs).invoke(
            {"n": 0}, {"configurable": {"thread_id": thread}}
        )
    theirs.conn.execute("update writes set type = 'pickle' where thread_id = 'pickled'")
    theirs.conn.execute("update checkpoints set checkpoint = x'01' where thread_id = 'damaged'")
    theirs.conn.commit()
    graphs.counting(checkpointer=saver).invoke({"n": 7}, {"configurable": {"thread_id": "taken"}})
    summary = import_file(file, record)
    assert summary.threads == ["fine"]
    assert "'pickle'" in summary.skipped["pickled"]
    assert "damaged" in summary.skipped["damaged"]
    assert "another thread" in summary.skipped["taken"]
    assert {thread.id for thread in record.threads()} == {"fine", "taken"}


def test_other_files_are_refused_by_name(file, record):
    with pytest.raises(RecordError, match="No such file"):
        import_file(file, record)
    with contextlib.closing(sqlite3.connect(file)) as connection:
        connection.execute("create table checkpoints (id)")
    with pytest.raises(RecordError, match="not a file of LangGraph"):
        import_file(file, record)
    file.write_text("a letter " * 100)
    with pytest.raises(RecordError, match="not a database"):
        import_file(file, record)
