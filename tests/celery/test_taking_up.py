"""Wherever a worker dies, the next one gives the result of the unbroken run."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from stepgraph.record.orders import Orders
from stepgraph.record.store import Record
from stepgraph_studio.workspace import Settings, protocol
from stepgraph_studio.workspace.team import tickets
from tests.celery.team import marks, write_project
from tests.workspace.projects import standing, values

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="It forks, and sends SIGKILL.")


class Bench:
    def __init__(self, folder, record, processes):
        self.folder, self.record, self._processes = folder, record, processes
        self.orders = Orders(record.db)

    def place(self, graph, thread, kind, origin="cli"):
        fields, checkpoint = (
            {"input": json.dumps({"case": thread})} if kind == "start" else {},
            None,
        )
        if kind == "answer":
            [(_, question)] = self.record.history(thread).moment().questions()
            fields = {"answers": {question.id: '"yes"'}}
        if kind == "fork":
            rows = self.record.history(thread).checkpoints()
            checkpoint = next(row.n for row in rows if row.due[0].node == "second")
        order = protocol.Order(
            protocol.Place(graph, thread, checkpoint, Settings(), origin), **fields
        )
        self.orders.place(id := uuid.uuid4().hex, thread, graph, tickets.pack(order))
        return id

    def take(self, id, dies_after=-1):
        print(id, dies_after, file=self._processes.stdin, flush=True)
        return self._processes.stdout.readline().strip()

    def complete(self, id):
        assert self.take(id) == "exit 0"
        self.orders.end(id, "", b"done")


@pytest.fixture(scope="module", params=["stepgraph", "langgraph"])
def bench(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    write_project(folder, [request.param])
    db, file = folder / "runs.db", folder / f"on_{request.param}.py"
    command = [sys.executable, "-m", "tests.celery.dying", file, db]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        contextlib.closing(Record(db)) as record,
        subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as processes,
    ):
        yield Bench(folder, record, processes)


QUICK = ["first", "second", "last"]


@pytest.mark.parametrize(
    ("graph", "kinds", "rest", "log", "starts"),
    [
        ("quick", ["start"], ("finished", ""), QUICK, 3),
        ("quick", ["start", "start"], ("finished", ""), QUICK * 2, 6),
        ("quick", ["start", "fork"], ("finished", ""), QUICK, 5),
        ("guarded", ["start"], ("paused", "before"), ["first", "second"], 2),
        ("guarded", ["start", "resume"], ("finished", ""), ["first", "second", "send", "last"], 4),
        ("checked", ["start"], ("paused", "after"), ["first", "second"], 2),
        ("checked", ["start", "resume"], ("finished", ""), QUICK, 3),
        ("asking", ["start"], ("paused", "question"), ["first"], 1),
        ("asking", ["start", "answer"], ("finished", ""), ["first", "answered-yes", "last"], 3),
        ("failing", ["start"], ("failed", ""), ["first"], None),
    ],
)
def test_a_process_killed_after_any_commit_is_followed_by_one_that_does_the_rest(
    bench, graph, kinds, rest, log, starts
):
    for nth in itertools.count(1):
        thread = uuid.uuid4().hex
        for kind in kinds[:-1]:
            bench.complete(bench.place(graph, thread, kind))
        id = bench.place(graph, thread, kinds[-1])
        fate = bench.take(id, dies_after=nth)
        bench.complete(id)
        found = standing(bench, thread), values(bench, thread)["log"]
        assert found == (rest, log), f"killed after commit {nth}"
        assert starts in (None, len(marks(bench.folder)[thread])), f"killed after commit {nth}"
        assert bench.record.history(thread).runs()[-1].ended is not None
        if fate != "killed":
            break
    assert (fate, nth > 2) == ("exit 0", True)


def test_a_thread_that_someone_else_has_gone_on_with_is_left_alone(bench):
    id = bench.place("guarded", "shared", "start")
    assert bench.take(id) == "exit 0"  # Its worker dies before it can end the order.
    with bench.record.db:
        bench.record.db.send("update sg_orders set thread = 'aside' where id = ?", [(id,)])
    bench.complete(bench.place("guarded", "shared", "resume", origin="studio"))
    assert "someone else has taken the thread over" in bench.take(id)
    assert len(marks(bench.folder)["shared"]) == 4


def test_a_run_that_takes_every_worker_down_is_given_up(bench):
    id = bench.place("crashing", "poison", "start")
    fates = [bench.take(id) for _ in range(7)]
    assert fates[0] != "exit 0" == fates[-1]
    assert standing(bench, "poison") == ("failed", "")
    assert bench.record.history("poison").runs()[-1].error.message == "Its process kept ending."
    assert len(marks(bench.folder)["poison"]) == 1 + 5
