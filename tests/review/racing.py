"""Processes that race on a decision, or die part of the way through one. Run by the tests."""

import itertools
import os
import runpy
import signal
import sys

from stepgraph.errors import ThreadBusyError
from stepgraph.record.sqlite import SqliteDatabase
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Request
from stepgraph_studio.review import deciding
from stepgraph_studio.review.desk import Desk
from stepgraph_studio.review.inbox import Inbox
from stepgraph_studio.review.requests import Choice
from stepgraph_studio.workspace import Workspace, find_project
from stepgraph_studio.workspace.worker import runtimes
from stepgraph_studio.workspace.worker.deciding import Carrier


def review(folder, db):
    """Reads each item that it is given, and approves it on the next line of input."""
    with Workspace(find_project(folder), db, watch=False) as workspace, Desk(workspace) as desk:
        workspace.wait_loaded()
        while line := sys.stdin.readline():
            item = desk.inbox.item(*line.split())
            print("read", flush=True)
            sys.stdin.readline()
            try:
                desk.decide(f"process {os.getpid()}", item, [Choice("approve")])
                print("won", flush=True)
            except deciding.TooLateError:
                print("lost", flush=True)


def decide_and_die(folder, db, thread, key):
    workspace = Workspace(find_project(folder), db, watch=False)
    inbox = Inbox(workspace.record)
    deciding.decide(workspace, inbox, "doomed", inbox.item(thread, key), [Choice("approve")])
    os.kill(os.getpid(), signal.SIGKILL)


def crash(file, db):
    """For each line, one worker dies after its nth commit, and then two race to finish.

    They are forked, since starting each afresh would take seconds.
    """
    graphs = runpy.run_path(file)
    runtimes.make_runner(graphs["mail"], Record(":memory:"), "warm", None).describe()
    for line in sys.stdin:
        name, thread, nth = line.split()
        first = _worker(graphs[name], db, thread, int(nth))
        was_killed = os.WIFSIGNALED(os.waitpid(first, 0)[1])
        pair = [_worker(graphs[name], db, thread, -1) for _ in range(2)]
        statuses = [os.waitpid(child, 0)[1] for child in pair]
        print("error" if any(statuses) else "killed" if was_killed else "survived", flush=True)


def _worker(graph, db, thread, nth):
    if child := os.fork():
        return child
    status = 1
    try:
        record = Record(db)
        _die_after(nth)
        runner = runtimes.make_runner(graph, record, record.thread(thread).graph, None)
        Carrier(record, runner, Request(thread=thread, origin="review")).carry_out()
        status = 0
    except ThreadBusyError:
        status = 0
    finally:
        os._exit(status)


def _die_after(nth):
    commits, leave = itertools.count(1), SqliteDatabase.__exit__

    def leave_and_count(db, *error):
        with db.lock:
            leave(db, *error)
            if not db._depth and next(commits) == nth:
                os.kill(os.getpid(), signal.SIGKILL)

    SqliteDatabase.__exit__ = leave_and_count


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
