"""What works with a local worker works with a team's."""

import json

import pytest

from stepgraph.errors import ThreadBusyError, UsageError
from stepgraph_studio.review.desk import Desk
from stepgraph_studio.review.requests import Choice
from stepgraph_studio.workspace import Settings, Watch
from stepgraph_studio.workspace.team.broker import Broker
from tests.celery.team import PIN, Team, eventually
from tests.services import postgres as postgres_service
from tests.services import redis as redis_service
from tests.workspace.projects import last_task, standing, until, values


@pytest.fixture(scope="module")
def team(tmp_path_factory, postgres, redis):
    with (
        postgres.database() as url,
        redis.database() as broker,
        Team(tmp_path_factory.mktemp("team"), url, broker) as team,
    ):
        team.hire(slots=2)
        yield team


@pytest.fixture(scope="module")
def workspace(team):
    with team.workspace() as workspace:
        yield workspace


def test_the_command_line_runs_answers_edits_and_forks(team, runtime):
    graph, thread = f"{runtime}-asking", f"cli-{runtime}"
    asked = team.cli("run", graph, "--thread", thread, "--input", json.dumps({"case": thread}))
    assert json.loads(asked.stdout)["interrupts"][0]["value"] == "Go ahead?"
    pause = team.record.thread(thread).checkpoint_id(team.record.history(thread).moment().root.n)
    done = team.cli("resume", graph, "--thread", thread, "--answer", "1", "--set", '{"log": []}')
    assert json.loads(done.stdout)["values"]["log"] == ["answered-1", "last"]
    forked = team.cli("resume", graph, "--thread", thread, "--from", pause)
    assert json.loads(forked.stdout)["next"] == ["ask"]
    eventually(lambda: team.log().count(f"Thread '{thread}' of") == 3)


def test_the_command_line_shows_what_nodes_printed_and_why_a_run_failed(team):
    team.release("loud")
    done = team.cli("run", "stepgraph-slow", "--input", '{"case": "loud"}')
    assert done.stderr.count("waiting with [secret]") == 1
    failed = team.cli("run", "stepgraph-failing", "--input", '{"case": "sad"}', status=1)
    assert "The run failed in node 'fail'. ValueError: Out of stock." in failed.stderr
    assert team.effects("sad") == ["first", "fail"]


def test_refused_input_is_reported_and_leaves_no_thread(team, workspace, runtime):
    thread = workspace.run(f"{runtime}-quick", '{"csae": "x"}')
    assert "'case'" in workspace.wait(thread).refusal
    assert (team.record.thread(thread), team.orders.open_on(thread)) == (None, None)


def test_progress_shows_and_stop_ends_one_hung_node_alone(team, workspace, runtime):
    thread, other = (team.start(workspace, f"{runtime}-slow") for _ in range(2))
    until(workspace, lambda: any(task.output for task in workspace.live(thread).tasks))
    [task] = workspace.live(thread).tasks
    assert (workspace.live(thread).state, task.node) == ("running", "wait")
    assert task.output[0].text.startswith("waiting with")
    team.reaches(other, "wait")
    workspace.stop(thread)
    assert workspace.wait(thread).refusal == ""
    assert standing(workspace, thread) == ("paused", "stopped")
    assert last_task(workspace, thread, "wait").error.type == "Stopped"
    team.release(other)
    assert (team.rests(other), team.effects(other)) == (("finished", ""), ["first", "wait", "last"])
    team.release(thread)
    workspace.resume(thread)
    workspace.wait(thread)
    assert values(workspace, thread)["log"] == ["first", "wait", "last"]


def test_steps_and_breakpoints_hold_a_run(team, workspace, runtime):
    graph = f"{runtime}-quick"
    thread = team.start(workspace, graph, step=True)
    assert [gate.nodes for gate in workspace.wait(thread).gates] == [("second",)]
    workspace.resume(thread, step=True)
    assert [gate.nodes for gate in workspace.wait(thread).gates] == [("last",)]
    workspace.save_edit(thread, {"log": '["edited"]'})
    workspace.resume(thread)
    assert workspace.wait(thread).state == "idle"
    assert values(workspace, thread)["log"] == ["edited", "last"]
    workspace.set_breakpoints(graph, [("last",)])
    thread = team.start(workspace, graph)
    assert [(g.nodes, g.reason) for g in workspace.wait(thread).gates] == [
        (("last",), "breakpoint")
    ]
    workspace.set_breakpoints(graph, [])
    workspace.resume(thread)
    workspace.wait(thread)
    assert team.effects(thread) == ["first", "second", "last"]


def test_a_run_outlives_its_studio_and_another_can_follow_and_stop_it(team, workspace):
    with team.workspace() as brief:
        thread = team.start(brief, "stepgraph-slow")
    until(workspace, lambda: [task.node for task in workspace.live(thread).tasks] == ["wait"])
    with pytest.raises(ThreadBusyError):
        workspace.run("stepgraph-slow", "{}", thread=thread)
    with pytest.raises(ThreadBusyError):
        workspace.delete(thread)
    workspace.stop(thread)
    assert team.rests(thread) == ("paused", "stopped")


def test_a_message_delivered_again_acts_once(team, workspace, runtime, redis):
    graph, broker = f"{runtime}-slow", Broker(team.broker)
    thread = team.start(workspace, graph)
    order = eventually(lambda: team.orders.open_on(thread)).id
    broker.send(graph, [order, order, "unknown"])
    eventually(lambda: not broker.waiting(graph))
    team.release(thread)
    team.rests(thread)
    broker.send(graph, [order])
    with redis.client() as client:
        eventually(lambda: not broker.waiting(graph) and not client.hlen("unacked"))
    broker.close()
    assert team.effects(thread) == ["first", "wait", "last"]
    assert len(team.record.history(thread).runs()) == 1


def test_a_node_that_keeps_ending_its_process_fails_the_run_and_not_the_worker(team, workspace):
    thread = team.start(workspace, "stepgraph-crashing")
    assert team.rests(thread) == ("failed", "")
    assert "exited with status 3" in team.record.history(thread).runs()[-1].error.message
    assert team.effects(thread) == ["first", "crash", "crash", "crash"]
    assert team.rests(team.start(workspace, "stepgraph-quick")) == ("finished", "")


def test_two_consoles_carry_a_decision_out_once(team, workspace, runtime):
    thread = team.start(workspace, f"{runtime}-guarded")
    assert team.rests(thread) == ("paused", "before")
    with team.workspace() as second, Desk(second), Desk(workspace) as desk:
        number = desk.decide("tester", team.item(desk, thread), [Choice("approve")])
        eventually(lambda: team.decisions.get(number).outcome == "finished")
    assert team.effects(thread) == ["first", "second", "send", "last"]


def test_a_stopped_decision_stays_stopped(team, workspace, runtime):
    thread = team.start(workspace, f"{runtime}-guarded_slow")
    team.rests(thread)
    with team.workspace() as console, Desk(console) as desk:
        number = desk.decide("tester", team.item(desk, thread), [Choice("approve")])
        team.reaches(thread, "wait")
    workspace.stop(thread)
    assert team.rests(thread) == ("paused", "stopped")
    assert team.decisions.get(number).outcome == "stopped"


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        (Settings(context='{"api_key": "sk-123"}'), "context.api_key"),
        (Settings(config=json.dumps({"greeting": f"Hello {PIN}"})), "configurable.greeting"),
        (Settings(config=json.dumps({"tags": [PIN]})), "config.tags"),
        (Settings(config='{"metadata": {"at": "https://a:b@c"}}'), "metadata.at"),
    ],
)
def test_secret_settings_are_refused_before_anything_is_stored(team, workspace, settings, name):
    thread, given = f"secret-{name}", '{"case": "plain"}'
    with pytest.raises(UsageError, match=f"never holds secrets: {name}"):
        workspace.run("stepgraph-quick", given, thread=thread, settings=settings)
    assert not team.record.db.rows("select 1 from sg_orders where thread = ?", thread)
    workspace.run("stepgraph-quick", given, thread=thread, settings=Settings('{"tone": "dry"}'))
    assert team.rests(thread) == ("finished", "")
    history = team.record.history(thread)
    assert history.value(history.runs()[0].config)["configurable"] == {"tone": "dry"}


def test_no_password_is_in_the_record_or_the_log(team, workspace, postgres):
    thread = team.start(workspace, "stepgraph-slow")
    eventually(lambda: (row := team.orders.open_on(thread)) and b"in pieces" in row.progress)
    tables = postgres.sql("select relname from pg_stat_user_tables", team.db)
    stored = repr([postgres.sql(f"select * from {name}", team.db) for (name,) in tables])
    team.release(thread)
    team.rests(thread)
    shown = team.log() + team.workers[0].greeting + repr(last_task(workspace, thread, "wait"))
    assert "redis://:[secret]@" in stored
    for secret in (PIN, postgres_service.PASSWORD, redis_service.PASSWORD):
        assert secret not in stored + shown


def test_no_code_is_sent_to_a_worker(workspace):
    with pytest.raises(UsageError, match="no code is sent"):
        workspace.set_watches("stepgraph-quick", [Watch("log", "change")])
