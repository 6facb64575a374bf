"""Running a graph through recorded steps, in a record in memory."""

import contextlib
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from stepgraph.errors import UsageError, suggest
from stepgraph.graph.blueprint import Compiled
from stepgraph.graph.commands import Command, Overwrite
from stepgraph.record.history import Moment
from stepgraph.record.longterm import InMemoryStore
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Request, Runner
from stepgraph.testing.loading import compiled
from stepgraph.testing.script import THREAD, Script
from stepgraph.testing.steps import Edit, Input, Node, Step, Subgraph
lazy from stepgraph.bridge import stand_ins as bridged
lazy from stepgraph.bridge.runner import LangGraphRunner
lazy from stepgraph.runtime import stand_ins
lazy from stepgraph.runtime.runner import EngineRunner


@dataclass(slots=True, frozen=True)
class Replayed:
    path: list[str]
    """The nodes that ran. Those of a subgraph follow it, as `outer/inner`."""
    next: list[str]
    """The nodes that were due when the steps ran out."""
    state: dict[str, Any]


def replay(graph: Any, steps: Sequence[Step], *, real: Collection[str] = ()) -> Replayed:
    """Raises `AssertionError` if the graph fails, or goes another way than the steps."""
    __tracebackhide__ = True
    visits = list(_visits(steps, ()))
    names = {"/".join(path): path for path, _ in visits}
    for name in (name for name in real if name not in names):
        raise UsageError(f"The steps have no node {name!r} to run for real. {suggest(name, names)}")
    own = [names[name] for name in real]
    paths = {
        path
        for path, step in visits
        if isinstance(step, Node) and not any(path[: len(outer)] == outer for outer in own)
    }
    with contextlib.closing(Record(":memory:")) as record:
        player = _Player(compiled(graph), record, Script(record, steps), paths)
        if fault := player.play():
            raise AssertionError(fault)
        history = record.history(THREAD)
        tip = history.moment().root
        assert tip is not None
        return Replayed(list(player.script.path()), [d.node for d in tip.due], history.values(tip))


def _visits(
    steps: Sequence[Step], scope: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Step]]:
    for step in steps:
        if isinstance(step, Node | Subgraph):
            yield (*scope, step.name), step
        if isinstance(step, Subgraph):
            yield from _visits(step.steps, (*scope, step.name))


class _Player:
    def __init__(
        self, graph: Any, record: Record, script: Script, paths: set[tuple[str, ...]]
    ) -> None:
        self._record, self.script, self._call = record, script, Input(None)
        self._failed: deque[Node] = deque()
        self._as_node: str | None = None
        """The node that the last step, if it was an edit, stood in for."""
        self._runtime, runner = _runtime_of(graph)
        self._graph = self._runtime.with_stand_ins(graph, paths, self._outcome)
        self._runner: Runner = runner(self._graph, record, name=THREAD, store=InMemoryStore())

    def play(self) -> str:
        """Gives what went wrong, if anything did."""
        steps = self.script.left[""]
        if not steps or not isinstance(steps[0], Input | Edit):
            raise UsageError("The steps must begin with an Input.")
        while steps or self._is_midway():
            step = steps[0] if steps and not self._is_midway() else None
            if isinstance(step, Input):
                steps.popleft()
                self._call, self._as_node = step, None
                self._runner.start(self._request(), step.values)
            elif isinstance(step, Edit):
                steps.popleft()
                self._edit(step, None)
            elif fault := self._go_on():
                return fault
            history = self._record.history(THREAD)
            if self.script.strayed:
                return self.script.strayed
            if history.thread.status == "failed" and (error := history.runs()[-1].error):
                return f"The replay failed. {error.type}: {error.message}\n{error.traceback}"
        return ""

    def _moment(self) -> Moment | None:
        return self._record.history(THREAD).moment() if self._record.thread(THREAD) else None

    def _is_midway(self) -> bool:
        """Whether the root graph stands in a step whose parts have been given out."""
        moment = self._moment()
        due = moment.root.due if moment and moment.root else ()
        return any(task.id in self.script.parts for task in due)

    def _go_on(self) -> str:
        script, moment = self.script, self._moment()
        assert moment is not None
        if moment.root is None or not moment.root.due:
            name = getattr(script.left[""][0], "name", "")
            return f"The run now ends where the recorded one went on to {name!r}."
        while script.edits:
            checkpoint, steps = script.edits.popitem()
            edit = steps.popleft()
            assert isinstance(edit, Edit)
            self._edit(edit, checkpoint)
        answers = {}
        for task, question in moment.questions():
            asker = self._asker(moment, task.id)
            if not asker or not isinstance(asker.answers, list) or not asker.answers:
                return f"Node {task.node!r} asks a question that has no recorded answer."
            answers[question.id] = asker.answers.pop(0)
        self._as_node = None
        self._runner.resume(self._request(), answers)
        return ""

    def _asker(self, moment: Moment, task: str) -> Node | None:
        """A graph that a real node calls asks on that node's behalf."""
        outer = {due.id: row.outer_task for row in moment.levels.values() for due in row.due}
        while task and task not in self.script.parts:
            task = outer.get(task, "")
        part = self.script.parts.get(task)
        return part if isinstance(part, Node) else None

    def _edit(self, edit: Edit, checkpoint: int | None) -> None:
        if edit.as_node is None and not edit.reduce:
            self._runner.edit(self._request(checkpoint), edit.values)
            return
        reduced = {key.name for key in self._runner.describe().keys if key.reducer}
        values = {
            key: Overwrite(value) if key in reduced and not edit.reduce else value
            for key, value in dict(edit.values).items()
        }
        config = {
            "configurable": {**self._call.config.get("configurable", {}), "thread_id": THREAD}
        }
        self._as_node = edit.as_node or self._as_node
        self._runtime.update_state(self._graph, self._record, config, values, self._as_node)

    def _request(self, checkpoint: int | None = None) -> Request:
        config, context = self._call.config, self._call.context
        return Request(
            thread=THREAD,
            checkpoint=checkpoint,
            config=config,
            context=context,
            watcher=self.script,
        )

    def _outcome(self, handles: bool) -> Command[Any]:
        task = self._runner.current_task()
        part = self.script.parts.get(task.id) if task else None
        if handles and part is None:  # The handler is a task of its own.
            part = self._failed.popleft()
        assert isinstance(part, Node)
        if part.handled and not handles:
            self._failed.append(part)
            raise ValueError(f"Node {part.name!r} fails, as it did in the recorded run.")
        graph = Command.PARENT if part.parent else None
        return Command(graph=graph, update=part.update, goto=list(part.goto))


def _runtime_of(graph: Any) -> tuple[Any, Any]:
    """The module that makes its stand-ins, and its runner."""
    if isinstance(graph, Compiled):
        return stand_ins, EngineRunner
    return bridged, LangGraphRunner
