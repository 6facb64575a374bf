"""Trying one node on a recorded state, in a record that is then thrown away."""

import contextlib
import dataclasses
from typing import Any

from msgspec.structs import replace

from stepgraph.errors import UsageError, suggest
from stepgraph.record.history import History
from stepgraph.record.models import Output
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Entry, Gate, Halted, LiveTask, Request, Runner, Watcher
from stepgraph_studio.analysis.outcomes import outcome_of
from stepgraph_studio.workspace import protocol
from stepgraph_studio.workspace.models import Tried
from stepgraph_studio.workspace.worker import running
from stepgraph_studio.workspace.worker.loading import Loader
from stepgraph_studio.workspace.worker.output import Capture, Transcript

_THREAD = "trial"


class _OneStep(Watcher):
    def __init__(self) -> None:
        self.printed: list[Output] = []
        self.transcript = Transcript(self.printed)
        self._first: int | None = None

    def gate(self, gate: Gate) -> None:
        if not gate.ns:
            self._first = self._first or gate.checkpoint
            if gate.checkpoint != self._first:
                raise Halted

    def take(self, task: LiveTask, output: Output) -> bool:
        self.transcript.add(output)
        return True


def try_node(loader: Loader, capture: Capture, trial: protocol.Try) -> Tried:
    history = loader.record.history(trial.place.thread)
    checkpoint = history.checkpoint(trial.place.checkpoint or 0)
    due = next((due for due in checkpoint.due if due.id == trial.task), None)
    sent = [] if due is None or due.payload is None else [history.value(due.payload)]
    answers = [history.value(answer) for answer in trial.answers]
    with contextlib.ExitStack() as stack:
        real, request = stack.enter_context(running.opened(loader, trial.place))
        scratch = stack.enter_context(contextlib.closing(Record(":memory:")))
        runner, watcher = real.trial(checkpoint.ns, scratch), _OneStep()
        if trial.node not in (names := [node.name for node in runner.describe().nodes]):
            hint = suggest(trial.node, names)
            raise UsageError(f"The graph no longer has a node {trial.node!r}. {hint}")
        stack.enter_context(capture.following(runner, watcher.take))
        request = dataclasses.replace(request, thread=_THREAD, checkpoint=None, watcher=watcher)
        keys = runner.state_types()
        values = {key: value for key, value in history.values(checkpoint).items() if key in keys}
        runner.enter(request, Entry(values, trial.node, sent))
        _answer(runner, request, scratch, answers)
        watcher.transcript.close()
        return _outcome(scratch.history(_THREAD), trial.node, watcher.printed)


def _answer(runner: Runner, request: Request, scratch: Record, answers: list[Any]) -> None:
    """The node's questions get the answers that they got before, in order."""
    for answer in answers:
        for _, question in scratch.history(_THREAD).moment().questions()[:1]:
            runner.resume(request, {question.id: answer})


def _outcome(history: History, node: str, printed: list[Output]) -> Tried:
    checkpoints = [checkpoint for checkpoint in history.checkpoints() if not checkpoint.ns]
    opened = next((c.opened for c in checkpoints if any(d.node == node for d in c.due)), None)
    rows = [task for task in history.task_rows() if (task.opened, task.node) == (opened, node)]
    failure = history.runs()[-1].error
    if not rows:
        raise UsageError(failure.message if failure else f"Node {node!r} did not run.")
    after = next((c for c in checkpoints if rows[-1].n in c.ran), None)
    task = replace(rows[-1], error=rows[-1].error or failure)
    asked = [history.stored(q.value).data for _, q in history.moment().questions()]
    return Tried(outcome_of(history, task, after), printed, asked)
