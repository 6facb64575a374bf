import contextlib
import json
import random
import sqlite3

import pytest

from stepgraph.errors import RecordError, UsageError
from stepgraph.record.notes import delete_note, read_notes, write_note
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Request
from stepgraph_studio.exchange import Omit, as_db, as_json, copy_of, import_run, summarize
from stepgraph_studio.exchange.copies import NOTHING
from stepgraph_studio.web.player.page import as_html
from tests.exchange.projects import state_of
from tests.exchange.reels import unpacked
from tests.exchange.test_replay import NESTED

LEAKY = """
    import logging
    class Card(BaseModel):
        holder: str = "CANARY in a nested default"
        number: int = 0
    class Private(BaseModel):
        dossier: Annotated[list, operator.add] = ["CANARY in a default"]
        card_on_file: Card | None = None
        n: int = 0
        log: Annotated[list, operator.add] = []
    model = chat_model(lambda messages: messages[-1].text[:30])
    def grow(state):
        print(state.dossier[-1][:12])
        model.invoke(str(state.dossier))
        return {"dossier": [f'{"canary".upper()} "{state.n}"\\n' * 9], "n": state.n + 1}
    def route(state):
        task = frozendict(dossier=state.dossier, c=state.card_on_file)
        return "grow" if state.n < 4 else Send("ask", task)
    def ask(task):
        answer = interrupt({"about": f"Is {task['dossier'][-1]!r} ok?", "card": task["c"].number})
        return {"dossier": [answer], "log": ["public", f"They said {answer}."]}
    def fail(state): raise ValueError(str(state.dossier)[:50])
    graph = build("START>grow ask>fail", Private)
    graph.add_conditional_edges("grow", route, ["grow", "ask"])
"""
PRIVATE = Omit(frozenset({"dossier", "card_on_file"}))


@pytest.fixture
def other(tmp_path):
    with contextlib.closing(Record(tmp_path / "other.db")) as record:
        yield record


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a run #1.db"


def contents(record, thread="t"):
    history = record.history(thread)
    history.thread.key = 0
    rows = history.checkpoints(), history.task_rows(), history.runs(), history.branches()
    states = [history.values(checkpoint, inert=True) for checkpoint in rows[0]]
    shapes = [record.shape(run.shape) for run in rows[2]]
    return history.thread, rows, states, shapes, read_notes(record, thread)


def paused(project):
    made = project(NESTED).start({"items": ["x"]})
    first = next(row for row in made.record.history("t").checkpoints() if row.step == 0)
    made.runner.edit(Request(thread="t", checkpoint=first.n), {"items": ["x", "y" * 200, "y"]})
    write_note(made.record, "t", first.n, "Look here")
    return made.resume()


def leaked(project):
    card = {"holder": "CANARY holder", "number": 4111222233334444}
    made = project(LEAKY).start({"dossier": ["CANARY input"], "card_on_file": card})
    made.answer("CANARY answer")
    made.record.rename("t", "About CANARY input")
    write_note(made.record, "t", made.record.history("t").checkpoints()[0].n, "See CANARY holder")
    return made


@pytest.mark.parametrize("source", [False, True])
def test_an_export_imports_as_an_equal_record_and_resumes(project, record, other, file, source):
    made = paused(project)
    made.runner_on(other).start(Request(thread="first"), {"items": ["x"]})
    file.write_bytes(as_db(record, "t", Omit(source=source)))
    assert (b"def second" in file.read_bytes()) != source
    assert [arrival.thread for arrival in import_run(file, other)] == ["t"]
    assert contents(other)[2::2] == contents(record)[2::2]
    assert source or contents(other) == contents(record)
    made.answer("yes", other).answer("yes")
    assert other.thread("t").status == "finished"
    assert state_of(other) == state_of(record)


def test_importing_twice_adds_nothing_and_a_taken_id_is_not_replaced(project, record, other, file):
    made = paused(project)
    made.runner_on(other).start(Request(thread="t"), {"items": ["x"]})
    before = contents(other)
    file.write_bytes(as_db(record, "t"))
    arrivals = [*import_run(file, other), *import_run(file, other)]
    assert [(a.thread, a.new) for a in arrivals] == [("t-2", True), ("t-2", False)]
    assert contents(other) == before
    [(_, question)] = other.history("t-2").moment().questions()
    made.runner_on(other).resume(Request(thread="t-2"), {question.id: "yes"})
    assert state_of(other, "t-2")["log"][-1] == "yes"


def as_unpacked_html(record, thread, omit=NOTHING):
    return unpacked(as_html(record, thread, omit))


@pytest.mark.parametrize("write", [as_db, as_json, as_unpacked_html])
def test_keys_that_are_left_out_appear_nowhere_in_the_file(project, record, write):
    leaked(project)
    number = 4111222233334444
    traces = [b"CANARY", b"dossier", b"card_on_file", str(number).encode(), number.to_bytes(8)]
    assert all(trace in write(record, "t") for trace in traces[:3])
    data = write(record, "t", PRIVATE)
    assert [trace for trace in traces if trace in data] == []
    assert b"They said [left out]." in data


def test_a_copy_without_keys_keeps_the_rest_and_says_why_it_cannot_resume(
    project, record, other, file
):
    made = leaked(project)
    file.write_bytes(as_db(record, "t", PRIVATE))
    import_run(file, other)
    assert state_of(other) == {"n": 4, "log": ["public", "They said [left out]."]}
    assert [s.get("n") for s in contents(other)[2]] == [s.get("n") for s in contents(record)[2]]
    with pytest.raises(UsageError, match="keys left out"):
        made.runner_on(other).resume(Request(thread="t"))
    with pytest.raises(UsageError, match="nearest name is 'dossier'"):
        copy_of(record, "t", Omit(frozenset({"dosier"})))


def test_a_long_list_that_is_kept_is_the_same_at_every_step(project, record):
    project("""
        def a(state): return {"n": state["n"] + 1, "log": [f"entry number {state['n']}"]}
        graph = build("START>a").add_conditional_edges("a", lambda s: "a" if s["n"] < 40 else END)
    """).start({"n": 0, "text": "hidden"})
    with contextlib.closing(copy_of(record, "t", Omit(frozenset({"text"})))) as copy:
        expected = [{k: v for k, v in s.items() if k != "text"} for s in contents(record)[2]]
        assert contents(copy)[2] == expected
    steps = json.loads(as_json(record, "t"))["checkpoints"][2:]
    assert [step["changes"]["log"] for step in steps[1:]] == [
        [{"path": f"log[{n}]", "kind": "added", "after": f"entry number {n}"}] for n in range(1, 40)
    ]


def test_without_source_no_code_path_or_traceback_is_left(project, record):
    made = leaked(project)
    data = as_db(record, "t", Omit(source=True))
    assert b"raise ValueError" not in data
    assert made.file.name.encode() not in data


def test_the_summary_says_what_goes_and_what_stays(project, record):
    leaked(project)
    whole, less = summarize(record, "t"), summarize(record, "t", PRIVATE)
    assert whole.keys == ("dossier", "card_on_file", "n", "log")
    assert "The prompts and replies of 4 calls" in set(whole.included) & set(less.left_out)
    assert "Every value of n, log" in less.included
    assert (whole.resumable, less.resumable) == (True, False)


def test_json_holds_the_steps_the_questions_and_the_notes(project, record):
    paused(project).answer(None)
    run = json.loads(as_json(record, "t"))
    assert (run["status"], run["values"]) == ("finished", state_of(record))
    assert [step["note"] for step in run["checkpoints"] if step["note"]] == ["Look here"]
    assert {tuple(step["subgraph"]) for step in run["checkpoints"]} == {(), ("inner",)}
    asked = [task["questions"][0] for task in run["tasks"] if task["node"] == "second"]
    assert "answer" not in asked[0]
    assert (asked[-1]["value"], asked[-1]["answer"]) == ("Sure?", None)


@pytest.mark.parametrize("runtime", ["stepgraph"])
def test_a_damaged_file_is_refused_and_changes_nothing(project, record, other, file):
    paused(project)
    data, chance = as_db(record, "t"), random.Random(1)
    flipped = [
        data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]
        for at in chance.sample(range(100, len(data)), 40)
    ]
    for damaged in (b"", b"not a database" * 99, data[:50], data[: len(data) // 2], *flipped):
        file.write_bytes(damaged)
        with pytest.raises(RecordError, match="a run #1"):
            import_run(file, other)
    assert other.threads() == []


@pytest.mark.parametrize("runtime", ["stepgraph"])
@pytest.mark.parametrize(
    ("sql", "complaint"),
    [
        ("insert into sg_format values (999)", "Upgrade Stepgraph"),
        ("delete from sg_values", "damaged"),
        ("delete from sg_tasks", "is missing"),
        ("update sg_checkpoints set body = x'c1'", "damaged"),
        ("update sg_threads set status = 'odd'", "damaged"),
        ("drop table sg_notes", "sg_notes is missing"),
    ],
)
def test_a_newer_or_broken_record_is_refused(project, record, other, file, sql, complaint):
    paused(project)
    file.write_bytes(as_db(record, "t"))
    Record(file).close()  # Once it has been opened as a record, no checksum guards it.
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.execute(sql)
    with pytest.raises(RecordError, match=complaint):
        import_run(file, other)
    assert other.threads() == []


def test_notes_are_written_while_a_thread_runs_and_go_with_it(project, record):
    made = project("""
        def a(state): return {"n": 1}
        def b(state): HOOK()
        graph = build("START>a a>b")
    """)
    made.module.HOOK = lambda: write_note(record, "t", first(), "Mid-run")

    def first():
        return record.history("t").checkpoints()[0].n

    made.start({"n": 0})
    assert (record.thread("t").status, read_notes(record, "t")) == (
        "finished",
        {first(): "Mid-run"},
    )
    delete_note(record, "t", first())
    assert read_notes(record, "t") == {}
    with pytest.raises(UsageError, match="no checkpoint 999"):
        write_note(record, "t", 999, "Nowhere")
    write_note(record, "t", first(), "Again")
    record.delete("t")
    assert record.db.rows("select * from sg_notes") == []
