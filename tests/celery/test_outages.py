"""Workers, the broker and the database each go away, and no work is lost or done twice."""

import base64
import json
import os
import signal
import subprocess
import time

import pytest

from benchmarks import chaos
from stepgraph_studio.review.desk import Desk
from stepgraph_studio.review.requests import Choice
from stepgraph_studio.workspace import retention
from stepgraph_studio.workspace.team.broker import BrokerError
from tests.celery.team import COMMAND, Team, eventually, marks
from tests.services import postgres as postgres_service
from tests.services import redis as redis_service
from tests.workspace.projects import until, values

IMPATIENT = "from stepgraph.record.postgres import session\nsession.PATIENCE = 0\n"


def test_a_killed_workers_runs_and_decisions_are_taken_up_with_no_studio_open(team, runtime):
    doomed = team.hire(slots=2)
    with team.workspace() as workspace, Desk(workspace) as desk:
        run, decided = (team.start(workspace, f"{runtime}-{g}") for g in ("slow", "guarded_slow"))
        team.rests(decided)
        number = desk.decide("tester", team.item(desk, decided), [Choice("approve")])
        team.reaches(run, "wait")
        team.reaches(decided, "wait")
    team.kill(doomed)
    team.hire(slots=2)
    for thread in (run, decided):
        team.reaches(thread, "wait", times=2)
        team.release(thread)
        assert team.rests(thread) == ("finished", "")
        assert team.effects(thread) == ["first", "wait", "wait", "last"]
        assert values(team, thread)["log"] == ["first", "wait", "last"]
    assert team.decisions.get(number).outcome == "finished"


def test_a_run_whose_process_alone_is_killed_is_taken_up_on_sqlite_too(tmp_path, redis_url):
    with (
        Team(tmp_path, tmp_path / "runs.db", redis_url, ["stepgraph"]) as team,
        team.workspace() as workspace,
    ):
        team.hire()
        thread = team.start(workspace, "stepgraph-slow")
        team.reaches(thread, "wait")
        os.kill(int(marks(tmp_path)[thread][-1].split()[-1]), signal.SIGTERM)
        team.reaches(thread, "wait", times=2)
        team.release(thread)
        assert workspace.wait(thread).refusal == ""
        assert team.effects(thread) == ["first", "wait", "wait", "last"]


def test_a_worker_that_is_asked_to_leave_finishes_its_node_and_hands_over(team, workspace, runtime):
    leaving = team.hire()
    thread = team.start(workspace, f"{runtime}-slow")
    team.reaches(thread, "wait")
    leaving.terminate()
    eventually(lambda: "Waiting for the running nodes" in team.log())
    team.release(thread)
    assert leaving.wait() == 0
    assert team.effects(thread) == ["first", "wait"]
    until(workspace, lambda: "No worker is running" in workspace.live(thread).notice)
    team.hire()
    workspace.wait(thread)
    assert team.effects(thread) == ["first", "wait", "last"]


def test_messages_hold_only_an_id_and_lost_ones_are_sent_again(team, workspace, redis):
    team.hire()
    ahead = team.start(workspace, "stepgraph-slow")
    team.reaches(ahead, "wait")
    queued = [team.start(workspace, "stepgraph-quick") for _ in range(3)]
    with redis.client() as client:
        eventually(lambda: client.llen("stepgraph.stepgraph-quick") >= 3)
        texts = client.lrange("stepgraph.stepgraph-quick", 0, -1)
    messages = list(map(json.loads, texts))
    assert {message["content-type"] for message in messages} == {"application/json"}
    sent = [json.loads(base64.b64decode(message["body"]))[:2] for message in messages]
    orders = [[[team.orders.open_on(thread).id], {}] for thread in queued]
    assert all(body in orders for body in sent)
    assert not any(word in "".join(texts) for word in ("case-", redis_service.PASSWORD))

    redis.stop()
    until(workspace, lambda: "Cannot use the broker" in workspace.live(queued[0]).notice)
    with pytest.raises(BrokerError, match=f"the broker at redis://127.0.0.1:{redis.port}/0"):
        team.start(workspace, "stepgraph-quick")
    workspace.stop(ahead)  # Stop needs no broker. The only slot's message cannot be acknowledged.
    assert team.rests(ahead) == ("paused", "stopped")
    eventually(lambda: f"Thread {ahead!r}" in team.log() and "Cannot use the broker" in team.log())
    redis.start()
    for thread in queued:
        assert team.rests(thread) == ("finished", "")
        assert team.effects(thread) == ["first", "second", "last"]
    assert redis_service.PASSWORD not in team.log()
    assert "Traceback" not in team.log()


def test_an_outage_that_outlasts_all_patience_loses_no_run_and_no_decision(
    team, postgres, runtime, tmp_path_factory
):
    startup = tmp_path_factory.mktemp("startup")
    (startup / "sitecustomize.py").write_text(IMPATIENT)
    team.env["PYTHONPATH"] = str(startup)
    team.hire(slots=2)
    with team.workspace() as workspace, Desk(workspace) as desk:
        run, decided = (team.start(workspace, f"{runtime}-{g}") for g in ("slow", "guarded_slow"))
        team.rests(decided)
        number = desk.decide("tester", team.item(desk, decided), [Choice("approve")])
        team.reaches(run, "wait")
        team.reaches(decided, "wait")
        postgres.stop()
        team.release(run)
        team.release(decided)
        eventually(lambda: team.log().count("will be taken up again") == 2)
        postgres.start()
        assert [team.rests(run), team.rests(decided)] == [("finished", "")] * 2
    assert values(team, run)["log"] == values(team, decided)["log"] == ["first", "wait", "last"]
    assert team.decisions.get(number).outcome == "finished"
    assert postgres_service.PASSWORD not in team.log()
    assert "Traceback" not in team.log()


def test_with_no_worker_runs_are_refused_or_stopped_and_decisions_wait(team, workspace):
    refused = team.cli("run", "stepgraph-quick", "--input", "{}", status=2)
    assert "No worker is running graph 'stepgraph-quick'" in refused.stderr
    assert not team.record.db.rows("select 1 from sg_orders")
    doomed = team.hire()
    decided, old = (team.start(workspace, f"stepgraph-{g}") for g in ("guarded", "quick"))
    assert [team.rests(decided), workspace.wait(old).state] == [("paused", "before"), "idle"]
    running = team.start(workspace, "stepgraph-slow")
    until(workspace, lambda: [task.node for task in workspace.live(running).tasks] == ["wait"])
    workspace.run("stepgraph-quick", "{}", thread=old)
    eventually(lambda: team.orders.open_on(old))
    assert retention.expired(team.record, time.time()) == []  # Its next turn is on its way.
    team.kill(doomed)
    until(workspace, lambda: "No worker" in workspace.live(running).notice)
    workspace.stop(running)
    workspace.stop(old)
    assert [team.rests(running), team.rests(old)] == [("paused", "stopped"), ("finished", "")]
    with Desk(workspace) as desk:
        number = desk.decide("tester", team.item(desk, decided), [Choice("approve")])
        eventually(lambda: "No worker" in desk.courier.delays.get(decided, ""))
        team.hire()
        eventually(lambda: team.decisions.get(number).outcome == "finished")
    assert team.effects(running) == ["first", "wait"]
    assert team.effects(old) == ["first", "second", "last"]


def test_the_command_line_says_why_it_waits_and_can_be_interrupted(team):
    doomed = team.hire()
    command = [*COMMAND, "run", "stepgraph-slow", "--thread", "t", "--input", '{"case": "t"}']
    options = {"cwd": team.folder, "env": team.env, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as run:
        team.reaches("t", "wait")
        team.kill(doomed)
        assert "No worker is running" in run.stderr.readline()
        run.terminate()
        assert run.wait() == 130
    assert team.rests("t") == ("paused", "stopped")


def test_all_runs_finish_while_everything_is_restarted(
    tmp_path, postgres, postgres_url, redis, redis_url
):
    with Team(tmp_path, postgres_url, redis_url) as team:
        tally = chaos.run(team, postgres, redis, runs=24, workers=2, slots=1, kills=2)
        with (tmp_path / "effects.txt").open("a") as effects:  # A repeat would not go unseen.
            effects.write("run-0 first planted 0\n")
        chaos.count(team, {"run-0": "stepgraph-guarded"}, planted := chaos.Tally())
    assert planted.finished_again == 1
    assert (tally.kills, tally.restarts) == (2, 2)
    assert (tally.finished, tally.decisions, tally.carried_out) == (24, 24, 24)
    assert (tally.wrong_results, tally.finished_again) == (0, 0)
