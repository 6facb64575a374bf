"""A dropped connection is no verdict on a decision, with a team's workers or a local one."""

import contextlib
import runpy

import pytest

from stepgraph.errors import DisconnectedError
from stepgraph.record.decisions import Decisions
from stepgraph.record.postgres import session
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Request
from stepgraph_studio.review import deciding
from stepgraph_studio.review.courier import Courier
from stepgraph_studio.review.inbox import Inbox
from stepgraph_studio.review.requests import Choice
from stepgraph_studio.workspace import Workspace, find_project
from stepgraph_studio.workspace.worker import runtimes
from stepgraph_studio.workspace.worker.deciding import Carrier
from tests.celery.team import eventually, marks, write_project


@pytest.fixture
def approved(tmp_path, postgres_url, runtime):
    """A local workspace, whose thread "t" has a stored approval of a node that waits for t.go."""
    write_project(tmp_path, [runtime])
    with Workspace(find_project(tmp_path), postgres_url, watch=False) as workspace:
        workspace.wait(workspace.run(f"{runtime}-guarded_slow", '{"case": "t"}', thread="t"))
        inbox = Inbox(workspace.record)
        inbox.catch_up()
        [(key,)] = workspace.record.db.rows("select item from sg_queue")
        deciding.decide(workspace, inbox, "tester", inbox.item("t", key), [Choice("approve")])
        yield workspace


def outcome(workspace):
    return Decisions(workspace.record.db).search()[0].outcome


def test_the_carrier_leaves_a_decision_for_the_next_try(approved, tmp_path, runtime, monkeypatch):
    def drop(*_):
        raise DisconnectedError("The connection dropped during a transaction.")

    (tmp_path / "t.go").touch()
    graph = runpy.run_path(tmp_path / f"on_{runtime}.py")["guarded_slow"]
    with contextlib.closing(Record(approved.record.db.source)) as record:
        runner = runtimes.make_runner(graph, record, f"{runtime}-guarded_slow", None)
        with monkeypatch.context() as patch, pytest.raises(DisconnectedError):
            patch.setattr(runner, "resume", drop)
            Carrier(record, runner, Request(thread="t", origin="review")).carry_out()
        assert outcome(approved) == ""
        Carrier(record, runner, Request(thread="t", origin="review")).carry_out()
    assert outcome(approved) == "finished"


def test_the_courier_remembers_a_stop_through_an_outage(approved, tmp_path, postgres, monkeypatch):
    courier = Courier(approved)
    courier.deliver()
    eventually(lambda: len(marks(tmp_path)["t"]) == 2)
    approved.stop("t")
    approved.wait("t")
    monkeypatch.setattr(session, "PATIENCE", 0)
    postgres.stop()
    courier.deliver()
    postgres.start()
    courier.deliver()
    assert outcome(approved) == "stopped"
    assert len(marks(tmp_path)["t"]) == 2
