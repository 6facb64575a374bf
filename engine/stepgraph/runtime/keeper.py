"""Writing one run into the record, and taking a run up again from it."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from stepgraph.errors import CodecError, InvalidUpdateError, StepgraphError, suggest
from stepgraph.graph.blueprint import Join, Node
from stepgraph.graph.commands import Overwrite, Send
from stepgraph.graph.policies import TimeoutPolicy, seconds
from stepgraph.graph.schema import Values
from stepgraph.record import codec
from stepgraph.record.failures import failure_of
from stepgraph.record.history import History
from stepgraph.record.models import END, START, Checkpoint, Due, Ref, Task, Waiting, Why, Write
from stepgraph.record.values import Stored
from stepgraph.runtime.job import Job, Target
from stepgraph.runtime.kept_state import KeptState
from stepgraph.runtime.private import Limits, StepNotes, TaskNotes, step_notes, task_notes
from stepgraph.runtime.questions import Asked
from stepgraph.runtime.reduce import blame
from stepgraph.runtime.run import Run
from stepgraph.runtime.signals import ToParent

if TYPE_CHECKING:
    from stepgraph.runtime.session import Session

Source = Literal["input", "loop", "update", "fork"]
_pack = msgspec.msgpack.encode


class Keeper:
    def __init__(self, run: Run, session: Session) -> None:
        self.run, self.session, self.journal = run, session, session.journal
        outer = run.outer.run.keeper if run.outer else None
        near = outer.state.stored if outer else {}
        self.state: KeptState = KeptState(self.journal, run.blueprint, near)
        self.checkpoint: Checkpoint | None = None
        self.checkpoint_id = ""
        self.notes = StepNotes()
        self.parents: dict[str, str] = run.outer.run.checkpoint_map() if run.outer else {}
        self._outer = outer.checkpoint.n if outer and outer.checkpoint else None
        self._outer_task = run.outer.id if run.outer else ""
        self._payload: Stored | None = None

    # Writing

    def save(
        self,
        source: Source,
        state: Ref,
        ran: Sequence[Job] = (),
        targets: Sequence[Target] = (),
        *,
        same_step: bool = False,
    ) -> None:
        """Adds a checkpoint for `run.jobs`. With `same_step`, their earlier rows still count."""
        run, last, notes = self.run, self.checkpoint, self.notes
        serial = self.journal.number()
        for job in run.jobs:
            if not job._id:
                job.number(serial, self.journal.thread.salt)
        notes.limits = {
            job.id: _limits(job.send) for job in run.jobs if job.send and job.send.timeout
        }
        if run.slot is not None:
            slot = run.slot
            notes.graph = run.blueprint.signature
            notes.slot = slot.lane, slot.concurrent, slot.content, slot.number, slot.began
        assert self.journal.run is not None
        checkpoint = Checkpoint(
            0,
            0,
            run.ns,
            last.n if last else None,
            last.opened if last and same_step else 0,
            run.step - 1,
            source,
            self.journal.run.n,
            time.time(),
            state,
            [Due(job.id, job.name, job.why, job.payload) for job in run.jobs],
            [job.row for job in ran],
            list(dict.fromkeys(why for target, why in targets if target == END)),
            self._waiting() if run.joins or run.deferred else [],
            self._outer,
            self._outer_task,
            _pack(notes),
        )
        self._stand_at(self.journal.add(checkpoint))

    def _stand_at(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.checkpoint_id = self.journal.thread.checkpoint_id(checkpoint.n)

    def _waiting(self) -> list[Waiting]:
        run = self.run
        joins = [
            Waiting(j.target, list(j.needs), sorted(seen), []) for j, seen in run.joins.items()
        ]
        return joins + [Waiting(name, [], [], why) for name, why in run.deferred.items()]

    def keep_payloads(self, jobs: Sequence[Job], senders: Sequence[Job]) -> None:
        """Stores the arguments of new Sends, and gives each job a copy of its own."""
        for job in jobs:
            if job.send is not None and job.payload is None:
                try:
                    stored = self._put_payload(job.send)
                except CodecError as error:
                    blame(next(s for s in senders if s.name == job.why[0].source), error)
                job.payload = stored.ref
                job.send = Send(job.name, codec.decode(stored.data), timeout=job.send.timeout)

    def _put_payload(self, send: Send) -> Stored:
        try:
            self._payload = self.journal.put(codec.encode(send.arg), self._payload)
        except CodecError as error:
            raise CodecError(f"A Send to {send.node!r} cannot be kept: {error}.") from None
        return self._payload

    def record(self, job: Job, status: Literal["answered"] | None = None) -> None:
        """Adds a row for the job as it stands."""
        error = job.error if isinstance(job.error, Exception | SystemExit) else None
        done = (job.returned and not job.paused) or isinstance(job.error, ToParent)
        row = Task(
            0,
            0,
            self.checkpoint.opened if self.checkpoint else 0,
            job.id,
            job.name,
            status or ("failed" if error else "done" if done else "paused"),
            job.started,
            job.ended or time.time(),
            attempts=job.attempts or 1,
            cached=job.cached,
            supplied=job.supplied,
        )
        if job.returned:
            row.writes = list(job.stored_writes)
            row.in_place = [Write(key, stored.ref) for key, stored in job.stored_in_place.items()]
        if job.asked or job.inner:
            settled = (a for a in job.asked if status or a.answer is not None or id(a) in job.taken)
            row.questions = [*(asked.row for asked in settled), *job.inner]
        if failure := error or job.handled:
            row.error = failure_of(failure)
        if job.live is not None:
            row.output = list(job.live.output)
        row.calls, job.stored_calls = list(job.calls), len(job.calls)
        if job.gotos or job.handled or job.returned != (row.status == "done"):
            row.private = _pack(self._task_notes(job))
        job.row, job.unsaved = self.journal.add(row).n, False

    def _task_notes(self, job: Job) -> TaskNotes:
        notes = TaskNotes(job.returned)
        for target, _ in job.gotos if job.returned else ():
            if isinstance(target, str):
                notes.gotos.append((target, None, None))
                continue
            try:
                notes.gotos.append((target.node, self._put_payload(target).ref, _limits(target)))
            except CodecError as error:
                blame(job, error)
        if job.handled is not None:
            try:
                notes.handled = codec.encode(job.handled)
            except CodecError:
                notes.handled = codec.encode(StepgraphError(repr(job.handled)))
        return notes

    # Reading

    def load(self, checkpoint: Checkpoint, tasks: dict[str, Task] | None) -> None:
        """Puts the run at a checkpoint. With `tasks=None`, it takes the state but not the jobs."""
        run, nodes = self.run, self.run.blueprint.nodes
        self._stand_at(checkpoint)
        self.notes = step_notes(checkpoint)
        if run.outer is None:
            self._outer, self._outer_task = checkpoint.outer, checkpoint.outer_task
        run.values = run.blueprint.initial() | self.state.load(checkpoint)
        run.step = checkpoint.step + 1
        for waiting in checkpoint.waiting:
            if waiting.node != END and waiting.node not in nodes:
                run.lost = waiting.node
            elif waiting.needs:
                run.joins[Join(tuple(waiting.needs), waiting.node)] = set(waiting.seen)
            else:
                run.deferred[waiting.node] = waiting.why
        if tasks is not None:
            run.jobs = [self._job(index, due, tasks) for index, due in enumerate(checkpoint.due)]

    def _job(self, index: int, due: Due, tasks: dict[str, Task]) -> Job:
        run, blueprint = self.run, self.run.blueprint
        node = blueprint.with_start.get(due.node)
        job = Job(run, node or Node(due.node, blueprint.state), due.why)
        job.id, job.index, job.payload, job.resumed = due.id, index, due.payload, True
        if node is None:
            run.lost = due.node
        if due.payload is not None:
            job.send = self._send(due.node, due.payload, self.notes.limits.get(due.id))
        if due.id in tasks:
            self._restore(job, tasks[due.id])
        if due.node == START and not job.returned:
            self._restore_writes(job, self.notes.input)
            job.unsaved = True
        return job

    def _send(self, node: str, payload: Ref, limits: Limits | None) -> Send:
        timeout = limits and TimeoutPolicy(
            run_timeout=limits[0], idle_timeout=limits[1], refresh_on=limits[2]
        )
        return Send(node, self.journal.history.value(payload), timeout=timeout)

    def _restore(self, job: Job, row: Task) -> None:
        history, notes = self.journal.history, task_notes(row)
        job.asked = [
            Asked(
                q.lane,
                q.concurrent,
                history.stored(q.value).data,
                q,
                None if q.answer is None else history.stored(q.answer).data,
            )
            for q in row.questions
            if not q.inner
        ]
        if notes.handled and job.node.handler and (notes.returned or row.status != "failed"):
            job.node, job.handled = job.node.handler, codec.decode(notes.handled)
        if not notes.returned:
            return
        job.row, job.unsaved = row.n, row.status != "done"
        job.started, job.ended, job.attempts = row.started, row.ended, row.attempts
        job.calls, job.stored_calls = row.calls, len(row.calls)
        self._restore_writes(job, row.writes)
        job.stored_in_place = {write.key: history.stored(write.value) for write in row.in_place}
        job.in_place = {write.key: history.value(write.value) for write in row.in_place}
        why = Why("goto", job.name)
        job.gotos = [
            (name if payload is None else self._send(name, payload, limits), why)
            for name, payload, limits in notes.gotos
        ]
        for name, _, _ in notes.gotos:
            if name != END and name not in self.run.blueprint.nodes:
                self.run.lost = name

    def _restore_writes(self, job: Job, writes: Sequence[Write]) -> None:
        keys = self.run.blueprint.keys
        for write in writes:
            if write.key not in keys:
                raise InvalidUpdateError(
                    f"Node {job.name!r} has written key {write.key!r}, which the graph no longer "
                    f"declares. {suggest(write.key, keys)} Restore it, or replay the step."
                )
        job.stored_writes, job.returned = writes, True
        job.writes = job.results = [(w.key, value_of(self.journal.history, w)) for w in writes]

    def unchanged(self, values: Values) -> Ref:
        """The `state` for a checkpoint that no task made."""
        return self.state.capture(values, values, ())


def value_of(history: History, write: Write) -> Any:
    value = history.value(write.value)
    return Overwrite(value) if write.overwrite else value


def _limits(send: Send) -> Limits | None:
    policy = send.timeout
    if policy is None:
        return None
    return (seconds(policy.run_timeout), seconds(policy.idle_timeout), policy.refresh_on)
