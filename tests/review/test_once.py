"""A decision acts once, whoever races for it and wherever a process dies."""

import contextlib
import os
import subprocess
import sys

import pytest

from stepgraph_studio.review import deciding
from stepgraph_studio.review.desk import Desk
from stepgraph_studio.review.requests import Choice
from stepgraph_studio.workspace import Workspace, find_project
from tests.review import racing
from tests.review.office import Office
from tests.workspace.projects import until

RACES = 50
posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="It forks, and sends SIGKILL.")


@contextlib.contextmanager
def process(*arguments):
    command = [sys.executable, racing.__file__, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as child:
        yield child


def tell(children, line):
    for child in children:
        print(line, file=child.stdin)
    return sorted(child.stdout.readline().strip() for child in children)


def test_of_two_processes_that_approve_at_once_one_wins(tmp_path, source, runtime):
    with contextlib.closing(Office(tmp_path, [runtime], db=source)) as office:
        threads = [office.start(f"{runtime}-twice") for _ in range(RACES)]
        place = ("review", office.folder, office.db)
        with (
            Workspace(find_project(str(tmp_path)), source, watch=False) as workspace,
            process(*place) as one,
            process(*place) as other,
        ):
            for thread in threads:
                [item] = office.items(thread)
                assert tell([one, other], f"{thread} {item.key}") == ["read", "read"]
                assert tell([one, other], "go") == ["lost", "won"]
            until(workspace, lambda: not office.decisions.threads_with_errands())
        for thread in threads:
            assert office.effects(thread) == ["sent"]
            assert [made.outcome for made in office.decisions.search(thread)] == ["waiting"]


@posix
def test_a_decision_stored_just_before_a_crash_is_carried_out_on_restart(
    office, workspace, runtime
):
    thread = office.start(f"{runtime}-mail")
    [item] = office.items(thread)
    with process("decide_and_die", office.folder, office.db, thread, item.key) as doomed:
        assert doomed.wait() < 0
    assert (office.effects(thread), office.entries(thread)) == ([], [])
    with Desk(workspace):
        until(workspace, lambda: office.decisions.latest_on(item.key).outcome == "finished")
    assert office.effects(thread) == ["sent"]


@posix
def test_a_worker_killed_after_any_commit_is_followed_by_one_that_does_the_rest(
    office, workspace, runtime
):
    cases = [
        ("twice", Choice("approve"), ["sent"], "waiting"),  # The second pause must still hold.
        ("mail", Choice("edit", {"copies": 3}), ["sent"], "finished"),
        ("nested", Choice("reject", text="No"), [], "finished"),
        ("inbox", Choice("approve"), ["accept"], "finished"),
    ]
    kills, nth = 0, dict.fromkeys((case[0] for case in cases), 1)
    [file] = office.folder.glob(f"on_{runtime}_*.py")
    with process("crash", file, office.db) as workers:
        while kills < RACES:
            for graph, choice, effects, outcome in cases:
                thread = office.start(f"{runtime}-{graph}")
                [item] = office.items(thread)
                number = deciding.decide(workspace, office.inbox, "tester", item, [choice])
                [fate] = tell([workers], f"{graph} {thread} {nth[graph]}")
                found = office.effects(thread), office.decisions.get(number).outcome
                assert fate != "error"
                assert found == (effects, outcome), f"{graph}, killed after commit {nth[graph]}"
                assert graph != "mail" or office.values(thread)["copies"] == 3
                assert graph != "twice" or len(office.entries(thread)) == 1
                kills += fate == "killed"
                nth[graph] = nth[graph] + 1 if fate == "killed" else 1
