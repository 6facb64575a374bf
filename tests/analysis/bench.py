"""A workspace on `graphs.py`, and short ways to run them and read the record."""

import json
from pathlib import Path

from stepgraph_studio.analysis.timeline import Timeline
from stepgraph_studio.analysis.trail import Trail
from stepgraph_studio.workspace import Workspace, find_project
from tests.browser.projects import for_runtime
from tests.workspace.projects import PATIENCE, configure, values

GRAPHS = (
    *("loop", "order", "scribbling", "joining", "fanning", "commanding", "nested", "asking"),
    *("reading", "configured", "talking", "stalling", "idling", "lingering"),
)


class Bench:
    def __init__(self, folder, runtime, **options):
        self.runtime, self.file = runtime, folder / "graphs.py"
        source = Path(__file__).with_name("graphs.py").read_text()
        self.file.write_text(for_runtime(source, runtime))
        configure(folder, graphs={name: f"./graphs.py:{name}" for name in GRAPHS})
        self.workspace = Workspace(find_project(folder), **options)
        assert [info.error for info in self.workspace.wait_loaded() if info.error] == []

    def close(self):
        self.workspace.close()

    def run(self, graph, given, **options):
        thread = self.workspace.run(graph, json.dumps(given), **options)
        assert self.wait(thread).refusal == ""
        return thread

    def resume(self, thread, **options):
        self.workspace.resume(thread, **options)
        return self.wait(thread)

    def wait(self, thread):
        return self.workspace.wait(thread, PATIENCE)

    def answer(self, thread, text):
        ((_, question),) = self.workspace.record.history(thread).moment().questions()
        self.resume(thread, answers={question.id: text})

    def edit(self, thread, position, **changes):
        texts = {key: json.dumps(value) for key, value in changes.items()}
        self.workspace.save_edit(thread, texts, self.checkpoint(thread, position).n)
        self.resume(thread)

    def rewrite(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))
        self.workspace.reload()
        self.workspace.wait_loaded()

    def trail(self, thread, branch=None):
        history = self.workspace.record.history(thread)
        return Trail(Timeline(history), history.thread.branch if branch is None else branch)

    def checkpoint(self, thread, position):
        return self.trail(thread).steps[position].checkpoint

    def shape(self, graph):
        return self.workspace.graph(graph).shape

    def values(self, thread):
        return values(self.workspace, thread)
