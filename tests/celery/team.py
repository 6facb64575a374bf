"""A project with the test graphs on both runtimes, and real `stepgraph worker` processes for it."""

import contextlib
import json
import os
import subprocess
import time
import uuid
from pathlib import Path

from stepgraph.record.decisions import Decisions
from stepgraph.record.orders import Orders
from stepgraph.record.queue import Filter
from stepgraph.record.store import Record
from stepgraph_studio.workspace import Workspace, find_project
from tests.browser.projects import RUNTIMES, for_runtime
from tests.commands import COMMAND
from tests.workspace.projects import PATIENCE

GRAPHS = ("quick", "slow", "asking", "guarded", "guarded_slow", "checked", "crashing", "failing")
PIN = "marsh-mallow-9"


def eventually(holds):
    """For what gives no signal: other processes, files and queues."""
    deadline = time.monotonic() + PATIENCE
    while not (found := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def write_project(folder, runtimes):
    source, graphs = Path(__file__).with_name("graphs.py").read_text(), {}
    for runtime in runtimes:
        (folder / f"on_{runtime}.py").write_text(for_runtime(source, runtime))
        graphs |= {f"{runtime}-{name}": f"./on_{runtime}.py:{name}" for name in GRAPHS}
    (folder / "langgraph.json").write_text(json.dumps({"graphs": graphs}))
    (folder / ".env").write_text(f"SHOP_PIN={PIN}\n")
    (folder / "effects.txt").touch()


def marks(folder):
    """By case, each start of a node, in order."""
    found = {}
    for line in (folder / "effects.txt").read_text().splitlines():
        found.setdefault(line.split()[0], []).append(line)
    return found


class Team:
    def __init__(self, folder, db, broker, runtimes=RUNTIMES):
        self.folder, self.db, self.broker, self.workers = folder, str(db), broker, []
        self.env = os.environ | {"STEPGRAPH_DB": self.db, "STEPGRAPH_BROKER": broker}
        write_project(folder, runtimes)
        self._stack = contextlib.ExitStack()
        self.record = self._stack.enter_context(contextlib.closing(Record(self.db)))
        self.orders, self.decisions = Orders(self.record.db), Decisions(self.record.db)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in list(self.workers):
            self.kill(worker)
        self._stack.close()

    def launch(self, slots=1):
        with (self.folder / "workers.log").open("a") as log:
            command = [*COMMAND, "worker", "--concurrency", str(slots)]
            pipes = {"stdout": subprocess.PIPE, "stderr": log, "text": True}
            worker = subprocess.Popen(command, cwd=self.folder, env=self.env, **pipes)
        self.workers.append(worker)
        return worker

    def ready(self, worker):
        worker.greeting = worker.stdout.readline()
        assert worker.greeting.startswith("Ready"), self.log()
        return worker

    def hire(self, slots=1):
        return self.ready(self.launch(slots))

    def kill(self, worker):
        self.workers.remove(worker)
        with worker:
            worker.kill()

    def log(self):
        return (self.folder / "workers.log").read_text()

    def workspace(self):
        return Workspace(find_project(self.folder), self.db, broker=self.broker, watch=False)

    def cli(self, *arguments, status=0):
        options = {"cwd": self.folder, "env": self.env, "capture_output": True, "text": True}
        done = subprocess.run([*COMMAND, *arguments], **options)
        assert done.returncode == status, done.stderr
        return done

    def start(self, workspace, graph, **options):
        thread = f"case-{uuid.uuid4().hex[:8]}"
        return workspace.run(graph, json.dumps({"case": thread}), thread=thread, **options)

    def effects(self, thread):
        return [mark.split()[1] for mark in marks(self.folder).get(thread, [])]

    def reaches(self, thread, node, times=1):
        eventually(lambda: self.effects(thread).count(node) == times)

    def release(self, thread):
        (self.folder / f"{thread}.go").touch()

    def rests(self, thread):
        """The thread's status and reason, once its order has ended."""
        eventually(lambda: self.record.thread(thread) and not self.orders.open_on(thread))
        found = self.record.thread(thread)
        return found.status, found.reason

    def item(self, desk, thread):
        desk.catch_up()
        [entry] = desk.inbox.queue.entries(Filter(thread), 10)
        return desk.inbox.item(thread, entry.item)
