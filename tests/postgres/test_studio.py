"""The commands, the workspace and the review desk, on a PostgreSQL record."""

import json
import os
import subprocess
import sys
import time

import pytest

from stepgraph.record.queue import Filter
from stepgraph_studio.review.desk import Desk
from stepgraph_studio.review.requests import Choice
from stepgraph_studio.workspace import Workspace, find_project
from tests.commands import COMMAND
from tests.services.postgres import PASSWORD
from tests.workspace.projects import standing, until, values, write

ASKING = """
    def ask(state, *, store):
        store.put(("asked",), "last", {"n": 1})
        return {"log": [interrupt("which?")]}
    graph = chain("a", ask).compile()
"""
GUARDED = "graph = chain('a', 'b', 'send').compile(interrupt_before=['send'])"
NOTE_REFUSAL = """
from stepgraph.errors import DisconnectedError
DisconnectedError.__init__ = lambda *_: open({file!r}, "w").close()
"""


@pytest.fixture
def cli(tmp_path, postgres_url):
    def call(*arguments, status=0):
        done = subprocess.run(
            [*COMMAND, *arguments],
            cwd=tmp_path,
            env=os.environ | {"STEPGRAPH_DB": postgres_url},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == status, done.stderr
        assert PASSWORD not in done.stdout + done.stderr
        return done

    return call


def test_a_record_is_moved_in_used_by_each_command_and_pruned(tmp_path, cli, record):
    write(tmp_path / "g.py", ASKING)
    cli("run", "g.py", "--input", "{}", "--thread", "old", "--db", "runs.db")
    assert "store items: 1" in cli("import", "runs.db").stdout
    cli("run", "g.py", "--input", "{}", "--thread", "waits")
    waiting = json.loads(cli("inbox", "g.py", "--json").stdout)
    assert [entry["thread"] for entry in waiting] == ["old", "waits"]
    done = cli("resume", "g.py", "--thread", "old", "--answer", "7")
    assert json.loads(done.stdout)["values"] == {"log": ["a", 7]}
    assert "ask -> end" in cli("history", "--thread", "old").stdout
    assert "postgresql://tester@" in cli("history", "--thread", "absent", status=2).stderr
    cli("export", "--thread", "old", "-o", "old.db")

    assert "such as 30d" in cli("prune", "--older-than", "3m", status=2).stderr
    assert cli("prune", "--older-than", "1h", "--yes").stdout == ""
    shown = cli("prune", "--older-than", "0s")
    assert shown.stdout.endswith("'g'  'old'\n") and "Add --yes" in shown.stderr
    assert record.thread("old") is not None
    assert "Removed 1 thread." in cli("prune", "--older-than", "0s", "--yes").stderr
    assert [thread.id for thread in record.threads()] == ["waits"]
    assert not (tmp_path / ".stepgraph").exists()


@pytest.mark.parametrize("runtime", ["stepgraph", "langgraph"])
def test_a_run_is_stepped_and_approved_across_a_restart(tmp_path, postgres, record, runtime):
    project = find_project(str(write(tmp_path / "g.py", GUARDED, runtime)))
    with Workspace(project, record.db.source, watch=False) as workspace, Desk(workspace) as desk:
        graph = workspace.wait_loaded()[0].id
        workspace.run(graph, "{}", thread="t", step=True)
        workspace.wait("t")
        postgres.restart()
        workspace.resume("t")
        until(workspace, lambda: standing(workspace, "t") == ("paused", "before"))
        workspace.wait("t")
        desk.catch_up()
        (entry,) = desk.inbox.queue.entries(Filter("send"), 10)
        postgres.restart(crash=True)
        number = desk.decide("tester", desk.inbox.item("t", entry.item), [Choice("approve")])
        until(workspace, lambda: desk.decisions.get(number).outcome)
        assert desk.decisions.get(number).outcome == "finished"
        assert values(workspace, "t") == {"log": ["a", "b", "send"]}


@pytest.mark.skipif(sys.platform != "linux", reason="It reads a process's arguments in /proc.")
def test_a_workers_arguments_and_environment_hold_no_password(tmp_path, postgres_url):
    body = """
        def look(state):
            return {"log": [open("/proc/self/cmdline").read(), *os.environ.values()]}
        graph = chain(look).compile()"""
    project = find_project(str(write(tmp_path / "g.py", body)))
    with Workspace(project, postgres_url, watch=False) as workspace:
        workspace.run(workspace.wait_loaded()[0].id, "{}", thread="t")
        workspace.wait("t")
        seen = str(values(workspace, "t"))
    assert "workspace.worker" in seen and PASSWORD not in seen


def test_a_worker_that_starts_during_an_outage_waits_for_the_server(
    tmp_path, postgres, record, monkeypatch
):
    project = find_project(str(write(tmp_path / "g.py", GUARDED)))
    refused = tmp_path / "refused"
    (tmp_path / "sitecustomize.py").write_text(NOTE_REFUSAL.format(file=str(refused)))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with Workspace(project, record.db.source, watch=False) as workspace:
        workspace.wait_loaded()
        postgres.stop()
        workspace.reload()
        while not refused.exists():
            time.sleep(0.02)
        postgres.start()
        assert [info.state for info in workspace.wait_loaded()] == ["ready"]


@pytest.mark.parametrize("command", ["inbox", "decisions", "reviewers", "review"])
def test_a_record_that_cannot_be_opened_is_named_without_its_password(cli, postgres, command):
    failed = cli(command, "--db", postgres.url("absent"), status=2)
    assert "postgresql://tester@" in failed.stderr and "Traceback" not in failed.stderr
