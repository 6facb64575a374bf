import contextlib

import pytest

from stepgraph.errors import CodecError, RecordError, UsageError
from stepgraph.record import codec
from stepgraph.record.migrations import NEAR
from stepgraph.record.models import Question, node_path
from stepgraph.record.store import Record
from tests.record import logs


@pytest.fixture
def journal(record):
    return record.journal("t", "stepgraph")


def read(record, journal):
    journal.flush()
    return record.history("t")


def test_a_fork_becomes_current_and_the_old_branch_stays(record, journal):
    first = logs.checkpoint(journal, {"n": 1})
    logs.checkpoint(journal, {"n": 2})
    journal.fork(first, "studio")
    history = read(record, journal)
    assert history.moment().root == first
    logs.checkpoint(journal, {"n": 3})
    history = read(record, journal)
    assert history.values(history.moment().root) == {"n": 3}
    assert history.values(history.moment(history.line(0)).root) == {"n": 2}


def test_a_line_holds_only_the_rows_that_lead_to_its_tip(record, journal):
    a, lost = logs.checkpoint(journal), logs.checkpoint(journal)
    journal.fork(a, "cli")
    b, also_lost = logs.checkpoint(journal), logs.checkpoint(journal)
    journal.fork(b, "cli")
    c = logs.checkpoint(journal)
    history = read(record, journal)
    assert [row for row in history.checkpoints() if history.line().holds(row)] == [a, b, c]
    assert history.checkpoints() == [a, lost, b, also_lost, c]


def test_a_moment_has_the_open_subgraphs_and_their_questions(record, journal):
    root = logs.checkpoint(journal, due=["open", "closed"])
    logs.checkpoint(journal, ns="closed:closed", outer_task="closed")
    logs.task(journal, root, "closed")
    inner = logs.checkpoint(journal, due=["ask"], ns="open:open", outer_task="open")
    logs.task(journal, inner, "ask", "paused", questions=[Question("q", b"\1", 0.0)])
    logs.task(journal, root, "open", "paused", questions=[Question("q", b"\1", 0.0, inner=True)])
    moment = read(record, journal).moment()
    assert moment.levels == {"": root, "open:open": inner}
    assert [due.id for due in moment.unfinished(root)] == ["open"]
    assert [(task.node, question.id) for task, question in moment.questions()] == [("ask", "q")]


def test_an_answer_of_none_closes_a_question_until_a_fork_rewinds_it(record, journal):
    root = logs.checkpoint(journal, due=["ask"])
    asked = logs.task(journal, root, "ask", "paused", questions=[Question("q", b"\1", 0.0)])
    answered = Question("q", b"\1", 0.0, answer=codec.encode(None))
    logs.task(journal, root, "ask", "answered", questions=[answered])
    assert read(record, journal).moment().questions() == []
    journal.fork(asked, "studio")
    assert len(read(record, journal).moment().questions()) == 1
    journal.fork(root, "studio")
    assert read(record, journal).moment().tasks == {}


def test_checkpoints_are_paged_newest_first_within_a_namespace(record, journal):
    rows = [logs.checkpoint(journal, ns="" if n % 2 else "sub:1") for n in range(10)]
    logs.thread(record, "other")
    pages = list(read(record, journal).newest("", page=2))
    assert [row for page in pages for row in page] == rows[::-2]


def test_a_checkpoint_is_found_by_its_id_or_the_start_of_it(record, journal):
    row = logs.checkpoint(journal)
    history, public = read(record, journal), journal.thread.checkpoint_id(row.n)
    assert history.find(public) == history.find(public[:8]) == row
    for wrong in ("", "1", None, "ffffffff", logs.thread(record, "u").thread.checkpoint_id(row.n)):
        with pytest.raises(UsageError, match="no checkpoint"):
            history.find(wrong)


def test_a_value_of_an_unknown_class_names_its_key_and_is_readable_inert(record, journal):
    order = codec.Foreign("dataclass", "absent:Parcel", {"n": 1})
    row = logs.checkpoint(journal, {"order": order})
    history = read(record, journal)
    assert history.values(row, inert=True) == {"order": order}
    with pytest.raises(CodecError, match=r"'order'.*absent:Parcel"):
        history.values(row)


def test_a_damaged_row_names_its_thread(record):
    logs.thread(record)
    record.db.rows("update sg_checkpoints set body = ?", b"\x93\x01")
    with pytest.raises(RecordError, match=r"'t'.*damaged"):
        record.history("t").moment()


def test_a_namespace_gives_the_names_of_its_nodes():
    assert node_path("") == ()
    assert node_path("outer:1|2|inner:3") == ("outer", "inner")


def test_a_step_s_tasks_are_found_once_and_in_order_however_far_they_lie(record, journal):
    steps = [logs.checkpoint(journal), logs.checkpoint(journal)]
    rows = [logs.task(journal, steps[0], str(n)) for n in range(2 * NEAR)]
    late = logs.task(journal, steps[1], "late")
    history = read(record, journal)
    assert history.step_rows(steps[0], history.line()) == rows
    assert history.rows_by_step(steps) == {steps[0].n: rows, steps[1].n: [late]}


def test_finding_a_step_takes_no_more_work_in_a_long_thread(tmp_path):
    def instructions(steps):
        with contextlib.closing(Record(tmp_path / f"{steps}.db")) as record:
            journal, counted = record.journal("t", "stepgraph"), []
            first = logs.checkpoint(journal, ns="early:early")
            for _ in range(steps):
                logs.task(journal, logs.checkpoint(journal, due=["work"]), "work")
            history = read(record, journal)
            record.db.connection.set_progress_handler(lambda: counted.append(1), 1)
            assert history.moment().tasks.keys() == {"work"}
            assert history.latest(first.ns, history.line()) == first
            assert history.step_rows(first, history.line()) == []
            return len(counted)

    assert instructions(2000) == instructions(20)
