"""Carrying out a thread's stored decisions, each once, however many processes try or die.

- The thread's claim is held from the check to the outcome, so nothing can come between them.
- An errand is marked as begun before it touches the thread. The runs after that mark then tell
  whoever finds it next how far it got, and that one does only what is left.
"""

from typing import Any

from stepgraph.errors import CodecError, DisconnectedError, RecordError, StepgraphError
from stepgraph.record import codec
from stepgraph.record.decisions import Decisions, Errand, Outcome, Plan
from stepgraph.record.history import History
from stepgraph.record.models import EDIT, START, PauseReason
from stepgraph.record.secrets import scrub
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Request, Runner
from stepgraph_studio.analysis import plain, waiting
from stepgraph_studio.workspace import recorded
from stepgraph_studio.workspace.worker import leaves, taking_up, typed

_MOVED_ON = "The run had moved on before the decision could be carried out."


class Carrier:
    def __init__(self, record: Record, runner: Runner, request: Request) -> None:
        self._record, self._runner, self._request = record, runner, request
        self._decisions = Decisions(record.db)

    def carry_out(self) -> None:
        thread = self._request.thread
        with self._record.db.claims.lend(thread):
            while errands := self._decisions.errands(thread):
                if not (begun := [errand for errand in errands if errand.begun]):
                    self._begin(errands)
                elif not self._finish(begun):
                    return

    def _history(self) -> History:
        return self._record.history(self._request.thread)

    def _begin(self, errands: list[Errand]) -> None:
        history = self._history()
        shape = waiting.recorded_shape(history, self._record.shape)
        keys = {wait.key for wait in waiting.waits(history, shape)}
        for errand in errands:
            if errand.item not in keys:
                self._decisions.conclude(errand, "overtaken", _MOVED_ON)
        self._decisions.begin([e for e in errands if e.item in keys], history.thread.last)

    def _finish(self, errands: list[Errand]) -> bool:
        """Tells whether they are concluded. A run that was halted is left for the next try."""
        history, first = self._history(), errands[0]
        runs = history.runs(after=first.begun)
        if history.thread.salt != first.plan.salt or any(r.origin != "review" for r in runs):
            took_effect = bool(runs) and (runs[0].origin, runs[0].kind) == ("review", "resume")
            for errand in errands:
                if took_effect:
                    self._decisions.conclude(errand, "stopped", "Someone else took the run over.")
                else:
                    self._decisions.conclude(errand, "overtaken", _MOVED_ON)
            return True
        refusal = ""
        try:
            self._act(errands, history)
        except (StepgraphError, ValueError) as error:  # The second is a node's own validator.
            if isinstance(error, RecordError) and not isinstance(error, CodecError):
                raise  # It says nothing about the decision, which waits for the next try.
            refusal = scrub("\n".join(map(str, leaves.misfits(error))) or str(error))
        history = self._history()
        if not refusal and recorded.lost_its_record(history):
            raise DisconnectedError(f"The run lost its connection to {self._record.db.name}.")
        if not refusal and history.thread.reason == "stopped":
            return False
        unanswered = {wait.key for wait in waiting.questions(history, history.moment())}
        for errand in errands:
            if errand.item in unanswered or (refusal and not errand.plan.question):
                self._decisions.conclude(errand, "refused", refusal or "The run did not take it.")
            else:
                self._decisions.conclude(errand, *_outcome(history, errand))
        return True

    def _act(self, errands: list[Errand], history: History) -> None:
        plan, begun = errands[0].plan, errands[0].begun
        runs = history.runs(after=begun)
        if plan.end:
            if history.thread.status != "finished":
                self._runner.end(self._request)
            return
        if plan.edits and not runs:
            self._edit(plan, history)
            history = self._history()
        if any(run.kind == "resume" for run in runs) and not recorded.was_cut_short(history):
            return
        moment = history.moment()
        # An edit may have led to a pause other than the one that was approved.
        rerouted = (runs or plan.edits) and any(
            not plan.question and item.key not in plan.nodes
            for item in waiting.guarded(moment, self._runner.describe())
        )
        unanswered = {wait.key for wait in waiting.questions(history, moment)}
        answers = {e.plan.question: _answer(e.plan) for e in errands if e.item in unanswered}
        hold: PauseReason = "before" if rerouted else ""
        taking_up.go_on(self._record, self._runner, self._request, begun, answers, hold)

    def _edit(self, plan: Plan, history: History) -> None:
        checkpoint = history.checkpoint(plan.checkpoint)
        refs = history.refs(checkpoint)
        given = {
            key: plain.parse(text, f"The value of {key!r}") for key, text in plan.edits.items()
        }
        old = {key: history.value(refs[key]) for key in given if key in refs}
        values = typed.fit_state(given, old, self._runner.state_types(checkpoint.ns))
        self._request.checkpoint = checkpoint.n
        try:
            self._runner.edit(self._request, values)
        finally:
            self._request.checkpoint = None


def _answer(plan: Plan) -> Any:
    given = plain.parse(plan.answer, "The answer")
    return typed.fit(given, codec.decode(plan.like), path="answer") if plan.like else given


def _outcome(history: History, errand: Errand) -> tuple[Outcome, str]:
    rows = [row for row in history.task_rows(after=errand.begun) if row.node not in (START, EDIT)]
    # An agent's middleware adds nodes that mean nothing to a reviewer.
    done = [row.node for row in rows if row.status == "done" and "Middleware." not in row.node]
    ran = f"Ran {_named(*done)}. " if done else ""
    if errand.plan.end:
        return "finished", f"The run ended without {_named(*errand.plan.nodes)}."
    if history.thread.status == "finished":
        return "finished", f"{ran}The run finished."
    if history.thread.status == "paused":
        asks = history.thread.reason in ("question", "before")
        return "waiting", f"{ran}The run {'waits for another decision' if asks else 'is paused'}."
    node = next((row.node for row in rows if row.status == "failed"), "The run")
    error = history.runs()[-1].error
    cause = (error.message or error.type) if error else "its process kept ending."
    return "failed", f"{ran}{_named(node)} failed: {cause}"


def _named(*nodes: str) -> str:
    return ", ".join(node.replace("_", " ") for node in dict.fromkeys(nodes))
