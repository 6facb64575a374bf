"""One call's hold on a thread, shared by a run and its subgraphs: position, answers and outcome."""

import re
import threading
import time
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from stepgraph.errors import AnswerError, CodecError, UsageError
from stepgraph.graph.commands import Interrupt
from stepgraph.record import codec, positions
from stepgraph.record.answers import check_answer
from stepgraph.record.failures import failure_of
from stepgraph.record.history import History, Moment
from stepgraph.record.journal import Journal
from stepgraph.record.models import Checkpoint, Origin, Question, Task
from stepgraph.record.store import Record
from stepgraph.record.values import Stored
from stepgraph.runtime.drivers import Driver
from stepgraph.runtime.interface import Halted, Watcher
from stepgraph.runtime.job import Job, task_id
from stepgraph.runtime.private import step_notes
from stepgraph.runtime.questions import Asked, Slot
from stepgraph.runtime.signals import Pause

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Durability = Literal["sync", "async", "exit"]
_QUESTION_ID = re.compile("[0-9a-f]{32}")


class Session:
    def __init__(
        self, record: Record, journal: Journal, origin: Origin, lazy: bool, watcher: Watcher | None
    ) -> None:
        self.record, self.journal, self.origin = record, journal, origin
        self._lazy, self._watcher = lazy, watcher
        self.moment = Moment(journal.history.line())
        """Where the thread stood when the call began."""
        self.at_tip = True
        """Whether the addressed checkpoint's step is still open, so that its work counts."""
        self.refusal: Exception | None = None
        """Why an answer was turned down, raised once the other answers have had their run."""
        self.prompts: dict[str, Stored] = {}
        self.in_use: set[str] = set()
        """The namespaces of the `checkpointer=True` subgraphs that are running."""
        self.closed = False
        """Whether the thread may be someone else's by now, so that nothing more is written."""
        self._writing = threading.RLock()
        self._offered: dict[str, Any] = {}
        self._slots: dict[str, list[Slot]] = {}
        thread = journal.thread
        self._found = thread.branch, thread.status, thread.reason
        self._has_answer = False

    # Position

    def locate(
        self, target: Checkpoint | None, *, afresh: bool = False, ids: Collection[str] | None = None
    ) -> None:
        """Moves to the current tip or to a checkpoint; with `ids`, to a pause that it once had."""
        journal, history = self.journal, self.journal.history
        tip = None if target is None or afresh else positions.open_tip(history, target)
        pause = None
        if target is not None and ids is not None and (tip is None or _failed_for_good(tip)):
            pause = positions.pause_row(history, target, ids)
        if target is None:
            self.moment = history.moment(self.moment.line) if journal.thread.key else self.moment
        elif tip is not None and pause is None:
            self.moment, journal.thread.branch = tip, tip.line.branch
        else:
            row = pause or target
            self.moment = history.moment(history.line(row.branch, row.n))
            self.at_tip = pause is not None
            journal.fork(row, self.origin)
        for level in self.moment.levels.values():
            if level.outer_task and (slot := step_notes(level).slot):
                self._slots.setdefault(level.outer_task, []).append(Slot(*slot))

    def copy(self, checkpoint: Checkpoint, parent: int | None, *, same_step: bool) -> Checkpoint:
        """Adds a twin of a checkpoint. Without `same_step`, its tasks are new ones."""
        journal, notes = self.journal, step_notes(checkpoint)
        assert journal.run is not None
        twin = msgspec.structs.replace(
            checkpoint, n=0, parent=parent, source="fork", ran=[], run=journal.run.n
        )
        twin.step, twin.created = checkpoint.step + 1, time.time()
        if not same_step:
            serial = journal.number()
            ids = {
                due.id: task_id(serial, i, journal.thread.salt) for i, due in enumerate(twin.due)
            }
            twin.due = [msgspec.structs.replace(due, id=ids[due.id]) for due in twin.due]
            notes.limits = {ids[old]: limits for old, limits in notes.limits.items()}
            twin.opened, twin.private = 0, msgspec.msgpack.encode(notes)
            for old in ids:
                self.moment.tasks.pop(old, None)
        return journal.add(twin)

    def slots(self, job: Job) -> list[Slot]:
        """The subgraph calls that an earlier run of a job began, in its last attempt."""
        slots: list[Slot] = []
        for slot in sorted(self._slots.get(job.id, ()), key=lambda slot: slot.number):
            if not slots or slot.began >= slots[-1].began:
                slots.append(slot)
        return slots

    def latest(self, ns: str) -> tuple[Checkpoint, dict[str, Task]] | None:
        """Where a subgraph stands on this branch."""
        self.write()
        history = self.journal.history
        line = history.line()
        checkpoint = history.latest(ns, line)
        return (checkpoint, history.tasks(checkpoint, line)) if checkpoint else None

    def waiting(self, job: Job) -> list[Interrupt]:
        """The questions that a job had open when the call began."""
        task = self.moment.tasks.get(job.id)
        questions = task.questions if task and task.status != "done" else ()
        return [interrupt_of(self.journal.history, q) for q in questions if q.answer is None]

    # Answers

    def answer(self, given: Any, by_id: bool) -> None:
        """Stores the answers that fit an open question, or raises if there is none."""
        waiting = {question.id: (task, question) for task, question in self.moment.questions()}
        if not by_id and not waiting and self._is_static_pause():
            return
        if not by_id and len(waiting) != 1:
            raise AnswerError(self._no_single_question(len(waiting)))
        accepted = 0
        for name, value in (given if by_id else dict.fromkeys(waiting, given)).items():
            try:
                if name not in waiting:
                    raise AnswerError(
                        f"Thread {self.journal.thread.id!r} has no open question {name!r}. "
                        f"Its open questions are {list(waiting)}."
                    )
                self._accept(*waiting[name], value)
                accepted += 1
            except AnswerError as error:
                self.refusal = self.refusal or error
        if self.refusal and not accepted:
            raise self.refusal

    def _is_static_pause(self) -> bool:
        root, thread = self.moment.root, self.journal.thread
        failed = any(task.status in ("failed", "answered") for task in self.moment.tasks.values())
        return root is not None and not failed and (bool(root.due) or thread.reason == "after")

    def _no_single_question(self, count: int) -> str:
        thread = f"Thread {self.journal.thread.id!r}"
        if count:
            return f"{thread} has {count} open questions. Use Command(resume={{id: answer}})."
        if self.moment.root and self.moment.root.due:
            return (
                f"{thread} has no open question. To go on from where it stopped, pass None. "
                "To change an answer, send the new one with the config of its checkpoint."
            )
        return f"{thread} has {'finished' if self.moment.root else 'never run'}, and asks nothing."

    def _accept(self, task: Task, question: Question, value: Any) -> None:
        if question.typed:  # Only the node knows the type, so the answer waits for it.
            self._offered[question.id] = value
            return
        if question.schema is not None:
            check_answer(self.journal.history.value(question.schema), value)
        answered = self._answered(question, value)
        task = self.moment.tasks[task.id]
        questions = [answered if q.id == question.id else q for q in task.questions]
        row = msgspec.structs.replace(task, n=0, status="answered", questions=questions)
        row.output, row.calls, row.started, row.ended = [], [], time.time(), time.time()
        self.moment.tasks[task.id] = self.journal.add(row)

    def _answered(self, question: Question, value: Any) -> Question:
        try:
            stored = self.journal.put_readable(codec.encode(value))
        except CodecError as error:
            raise AnswerError(f"The answer cannot be kept: {error}.") from None
        self._has_answer = True
        return msgspec.structs.replace(question, answer=stored.ref)

    def offer(self, job: Job, asked: Asked, adapter: TypeAdapter[Any] | None) -> None:
        """Gives a question the answer that waited for its type, if it fits."""
        if asked.row.id not in self._offered:
            return
        value = self._offered.pop(asked.row.id)
        try:
            if adapter is not None:
                adapter.validate_python(value)
            asked.row = self._answered(asked.row, value)
        except (ValueError, AnswerError) as error:
            self.refusal = self.refusal or error
            return
        asked.answer = codec.encode(value)
        assert job.run.keeper is not None
        job.run.keeper.record(job, "answered")
        job.unsaved = True
        if not self._lazy:
            self.write()

    # Writing

    async def flush(self, driver: Driver) -> None:
        if self._lazy or not self.journal.dirty:
            return
        if self.record.db.shared:
            await driver.with_record(self.write)
        else:
            self.write()

    def write(self) -> None:
        with self._writing:
            if self.closed:
                return
            self.journal.flush()
        if self._watcher is not None:
            self._watcher.saved()

    def close(self, outcome: BaseException | None) -> None:
        """Notes how the run ended, and writes all that is left."""
        with self._writing:
            try:
                self._end(outcome)
                self.write()
            finally:
                self.closed = True

    def _end(self, outcome: BaseException | None) -> None:
        if outcome is None:
            self.journal.end("finished")
        elif isinstance(outcome, Pause | Halted):
            self.journal.end("paused", outcome.reason)
        elif isinstance(outcome, Exception | SystemExit):
            self.journal.end("failed", error=failure_of(outcome))
        else:
            self.journal.end("paused", "stopped")
        thread = self.journal.thread
        if self.refusal and not self._has_answer and thread.branch != self._found[0]:
            # Only its node could refuse the answer, and by then the run had left the branch.
            thread.branch, thread.status, thread.reason = self._found
        if self._lazy:
            self._keep_only_last()

    def _keep_only_last(self) -> None:
        """With `durability="exit"`, drops the steps that the root graph has moved past."""
        journal = self.journal
        roots = [row for row in journal.checkpoints if not row.ns]
        if len(roots) < 2 or any(":" not in row.ns for row in journal.checkpoints if row.ns):
            return
        last = roots[-1]
        last.parent, last.ran = roots[0].parent, []
        journal.checkpoints = [row for row in journal.checkpoints if row.n >= last.n]
        journal.tasks = [row for row in journal.tasks if not roots[0].n < row.n < last.opened]


def _failed_for_good(tip: Moment) -> bool:
    """Whether a step has failed with nothing left to ask, so that only a new answer may mend it."""
    return not tip.questions() and any(task.status == "failed" for task in tip.tasks.values())


def is_by_id(resume: Any) -> bool:
    if not isinstance(resume, Mapping) or not resume:
        return False
    return all(isinstance(key, str) and _QUESTION_ID.fullmatch(key) for key in resume)


def interrupt_of(history: History, question: Question) -> Interrupt:
    schema = None if question.schema is None else history.value(question.schema)
    return Interrupt(history.value(question.value), question.id, schema)


def thread_of(configurable: Mapping[str, Any]) -> str:
    thread = configurable.get("thread_id")
    if thread is None or thread == "":
        raise UsageError(
            'A graph with a checkpointer needs a thread: pass {"configurable": {"thread_id": ...}}.'
        )
    return str(thread)
