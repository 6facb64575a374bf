"""`inbox`, `reviewers` and `decisions`."""

import json

import pytest
from typer.testing import CliRunner

from stepgraph.errors import UsageError
from stepgraph_studio.cli import app
from stepgraph_studio.review import deciding, links
from stepgraph_studio.review.requests import Choice


@pytest.fixture
def command(office):
    def run(name, *arguments):
        given = [name, str(office.folder), "--db", str(office.db), *arguments]
        return CliRunner().invoke(app, given, catch_exceptions=False).stdout

    return run


def test_inbox_lists_what_waits_on_both_runtimes_oldest_first(office, command):
    for number, graph in enumerate(("langgraph-plain", "stepgraph-mail", "stepgraph-inbox")):
        office.start(graph, thread=f"listed-{number}")
    listed = json.loads(command("inbox", "--json", "--search", "listed-"))
    assert [(entry["thread"], entry["kind"], entry["node"]) for entry in listed] == [
        ("listed-0", "question", "ask_name"),
        ("listed-1", "approval", "send"),
        ("listed-2", "action", "propose"),
    ]
    office.invoke("stepgraph-mail", "listed-1", None)
    office.record.delete("listed-0")
    [line] = command("inbox", "--search", "listed-").splitlines()
    assert "listed-2  Issue refund" in line


def test_a_new_link_replaces_the_old_one_and_only_its_digest_is_kept(office, command):
    old, new = (command("reviewers", "--add", "Desk").strip().partition("=")[2] for _ in range(2))
    assert [links.holder(office.record, token) for token in (old, new)] == [None, "Desk"]
    assert new not in str(office.record.db.rows("select * from sg_reviewers"))
    with pytest.raises(UsageError, match="nearest name is 'Desk'"):
        command("reviewers", "--revoke", "Dusk")
    command("reviewers", "--revoke", "Desk")
    assert links.holder(office.record, new) is None
    assert "Desk  revoked" in command("reviewers")


def test_the_log_is_exported_with_what_was_shown_and_changed(office, workspace, command, tmp_path):
    [item] = office.items(office.start("stepgraph-mail"))
    deciding.decide(workspace, office.inbox, "Desk", item, [Choice("edit", {"copies": 2}, "Both")])
    for kind in ("json", "csv"):
        command("decisions", "-o", str(tmp_path / f"log.{kind}"))
    [entry] = json.loads((tmp_path / "log.json").read_text())
    assert (entry["who"], entry["reason"], entry["outcome"]) == ("Desk", "Both", "pending")
    assert entry["shown"]["parts"][0]["details"]["amount"] == "12.50"
    assert "Copies: 1 → 2" in (tmp_path / "log.csv").read_text(encoding="utf-8")
