"""A project with every test graph on both runtimes, and the user's own app running on it."""

import contextlib
import importlib.util
import json
import shutil
import sys
import uuid
from pathlib import Path

from stepgraph import PostgresSaver, SqliteSaver
from stepgraph.record.decisions import Decisions
from stepgraph.record.queue import Filter
from stepgraph.record.sources import is_server
from stepgraph.record.store import Record
from stepgraph_studio.review.inbox import Inbox
from tests.browser.projects import RUNTIMES, for_runtime

GRAPHS = ("mail", "twice", "nested", "routed", "plain", "typed")
GRAPHS += ("inbox", "inbox_list", "several", "chat")
AGENTS = ("batched", "per_call")
HERE = Path(__file__).parent


class Office:
    def __init__(self, folder, runtimes=RUNTIMES, agents=False, db=None):
        self.folder, self.db, self._modules = folder, db or folder / "runs.db", {}
        self._effects = folder / "effects.txt"
        self._effects.touch()
        self._sources = {}
        source = (HERE / "graphs.py").read_text()
        source = source.replace('os.environ["EFFECTS"]', repr(str(self._effects)))
        tail = uuid.uuid4().hex[:8]
        for runtime in runtimes:
            file = folder / f"on_{runtime}_{tail}.py"
            file.write_text(for_runtime(source, runtime))
            self._sources |= {f"{runtime}-{name}": (file, name) for name in GRAPHS}
        if agents:
            file = Path(shutil.copy(HERE / "agents.py", folder / f"agents_{tail}.py"))
            self._sources |= {f"langgraph-{name}": (file, name) for name in AGENTS}
        graphs = {id: f"./{file.name}:{name}" for id, (file, name) in self._sources.items()}
        (folder / "langgraph.json").write_text(json.dumps({"graphs": graphs}))
        self.record = Record(self.db)
        self.inbox, self.decisions = Inbox(self.record), Decisions(self.record.db)

    def close(self):
        self.record.close()
        for module in self._modules.values():
            del sys.modules[module.__name__]

    @contextlib.contextmanager
    def app(self, graph):
        """The graph as its own app would run it, with the record as its checkpointer."""
        file, name = self._sources[graph]
        if file not in self._modules:
            spec = importlib.util.spec_from_file_location(file.stem, file)
            self._modules[file] = sys.modules[file.stem] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(self._modules[file])
        compiled = getattr(self._modules[file], name)
        if graph.startswith("langgraph"):
            from stepgraph.bridge import Saver

            with Saver(self.db, graph=graph) as saver:
                yield compiled.copy({"checkpointer": saver})
        else:
            kind = PostgresSaver if is_server(str(self.db)) else SqliteSaver
            with kind.from_conn_string(str(self.db)) as saver:
                app = compiled.with_config({})
                app.checkpointer, app.label = saver, graph
                yield app

    def start(self, graph, given=None, thread=None):
        thread = thread or f"case-{uuid.uuid4().hex[:8]}"
        given = given or {}
        self.invoke(graph, thread, given if "messages" in given else {"case": thread} | given)
        return thread

    def invoke(self, graph, thread, given):
        with self.app(graph) as app:
            return app.invoke(given, {"configurable": {"thread_id": thread}})

    def entries(self, text="", kind=""):
        while self.inbox.catch_up():
            pass
        return self.inbox.queue.entries(Filter(text, kind=kind), 1000)

    def items(self, thread):
        return [self.inbox.item(thread, entry.item) for entry in self.entries(thread)]

    def values(self, thread):
        history = self.record.history(thread)
        return history.values(history.moment().root, inert=True)

    def effects(self, thread):
        lines = self._effects.read_text().splitlines()
        return [line.split()[0] for line in lines if line.split()[1] == thread]
