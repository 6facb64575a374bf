"""Reading one thread. Nothing here writes, and nothing runs users' code."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from stepgraph.errors import CodecError, RecordError, UsageError
from stepgraph.record import codec
from stepgraph.record.database import Database
from stepgraph.record.migrations import FAR_TASK, NEAR
from stepgraph.record.models import (
    LAST_ROW,
    Branch,
    Checkpoint,
    Due,
    Line,
    Question,
    Ref,
    Run,
    Task,
    Thread,
)
from stepgraph.record.prefixes import PrefixDecoder
from stepgraph.record.shape import Shape
from stepgraph.record.values import CACHE_BYTES, Stored, ValueReader

_BATCH = 500
_checkpoint = msgspec.msgpack.Decoder(Checkpoint)
_task = msgspec.msgpack.Decoder(Task)
_run = msgspec.msgpack.Decoder(Run)
_branch = msgspec.msgpack.Decoder(Branch)
_refs = msgspec.msgpack.Decoder(dict[str, Ref])


@dataclass
class Moment:
    """Everything in flight at the end of a line."""

    line: Line
    levels: dict[str, Checkpoint] = field(default_factory=dict)
    """By namespace, outermost first: where the root graph and its open tasks' subgraphs stand."""
    tasks: dict[str, Task] = field(default_factory=dict)
    """By task id, the last row of each task of those checkpoints."""

    @property
    def root(self) -> Checkpoint | None:
        return self.levels.get("")

    def unfinished(self, checkpoint: Checkpoint) -> list[Due]:
        done = {task.id for task in self.tasks.values() if task.status == "done"}
        return [due for due in checkpoint.due if due.id not in done]

    def questions(self) -> list[tuple[Task, Question]]:
        """The open questions, each once, with the task that asked."""
        return [(task, question) for task in self.tasks.values() for question in self.asks(task)]

    def asks(self, task: Task) -> list[Question]:
        """A task's own open questions.

        One is dropped if a task around it has paused again without it: that node no longer calls
        the subgraph, as can happen after an edit.
        """
        if task.status == "done":
            return []
        questions = [q for q in task.questions if q.answer is None and not q.inner]
        outer = task.id
        while questions and (outer := self._outer_tasks.get(outer, "")):
            row = self.tasks.get(outer)
            if row is not None and row.status == "paused" and row.n > task.n:
                listed = {question.id for question in row.questions}
                questions = [question for question in questions if question.id in listed]
        return questions

    @functools.cached_property
    def _outer_tasks(self) -> dict[str, str]:
        return {due.id: level.outer_task for level in self.levels.values() for due in level.due}


class History:
    """Rows never change once written, so one may be kept for long; only `thread` goes stale."""

    def __init__(self, db: Database, thread: Thread) -> None:
        self.thread = thread
        self._db = db
        self._first = thread.key << 32
        self._values = ValueReader(db, self._first)

    def branches(self) -> list[Branch]:
        return self._range(_branch, "sg_branches", 0, LAST_ROW)

    def line(self, branch: int | None = None, upto: int = LAST_ROW) -> Line:
        """The line to a row of a branch: by default, to the tip of the current one."""
        branch = self.thread.branch if branch is None else branch
        cutoffs = {branch: upto}
        forks = {fork.n: fork for fork in self.branches()} if branch else {}
        while (fork := forks.pop(branch, None)) is not None:
            branch = fork.parent
            cutoffs[branch] = fork.at
        return Line(cutoffs)

    def runs(self, after: int = 0) -> list[Run]:
        return self._range(_run, "sg_runs", after + 1, LAST_ROW)

    def run(self, n: int) -> Run:
        return self._one(_run, "sg_runs", n)

    def checkpoint(self, n: int) -> Checkpoint:
        return self._one(_checkpoint, "sg_checkpoints", n)

    def find(self, public_id: object) -> Checkpoint:
        """The checkpoint with an id that a user gave."""
        n = self.thread.checkpoint_number(public_id)
        for checkpoint in self._range(_checkpoint, "sg_checkpoints", n, n) if n else ():
            return checkpoint
        raise UsageError(f"Thread {self.thread.id!r} has no checkpoint {public_id!r}.")

    def checkpoints(self, after: int = 0, upto: int = LAST_ROW) -> list[Checkpoint]:
        """Oldest first, from all branches and namespaces."""
        return self._range(_checkpoint, "sg_checkpoints", after + 1, upto)

    def newest(self, ns: str, before: int = LAST_ROW, page: int = 64) -> Iterator[list[Checkpoint]]:
        """Pages of a namespace's checkpoints from all branches, newest first."""
        sql = f"{_in_namespace(ns)} order by id desc limit ?"
        while found := self._read(
            _checkpoint, sql, ns, self._first, self._first + before - 1, page
        ):
            yield found
            before = found[-1].n

    def aliased(self, alias: str) -> list[Checkpoint]:
        """The checkpoints that their runtime knows by this id, oldest first."""
        sql = "select body from sg_checkpoints where alias = ? and id between ? and ? order by id"
        return self._read(_checkpoint, sql, alias, self._first, self._first + LAST_ROW)

    def latest(self, ns: str, line: Line) -> Checkpoint | None:
        sql = f"{_in_namespace(ns)} and branch = ? order by id desc limit 1"
        for branch, upto in line.upto.items():
            start, end = self._first + branch, self._first + upto
            for checkpoint in self._read(_checkpoint, sql, ns, start, end, branch):
                return checkpoint
        return None

    def task(self, n: int) -> Task:
        return self._one(_task, "sg_tasks", n)

    def task_rows(self, after: int = 0, upto: int = LAST_ROW) -> list[Task]:
        """Oldest first, from all branches and namespaces."""
        return self._range(_task, "sg_tasks", after + 1, upto)

    def step_rows(self, checkpoint: Checkpoint, line: Line) -> list[Task]:
        """Every row, oldest first, that a line holds for the tasks after a checkpoint."""
        return [task for task in self._filed([checkpoint.opened]) if line.holds(task)]

    def rows_by_step(self, checkpoints: Sequence[Checkpoint]) -> dict[int, list[Task]]:
        """By `opened`, the rows of all branches for the tasks after several checkpoints."""
        found: dict[int, list[Task]] = {checkpoint.opened: [] for checkpoint in checkpoints}
        for task in self._filed(found) if found else ():
            found[task.opened].append(task)
        return found

    def _filed(self, opened: Iterable[int]) -> list[Task]:
        ids = [self._first + n for n in opened]
        rows = self._read(_task, _filed_sql(len(ids)), *ids, *ids, min(ids), max(ids) + NEAR)
        return sorted(rows, key=lambda task: task.n)

    def tasks(self, checkpoint: Checkpoint, line: Line) -> dict[str, Task]:
        """By id, what has become of each task that a checkpoint schedules."""
        last = {task.id: task for task in self.step_rows(checkpoint, line)}
        return {due.id: last[due.id] for due in checkpoint.due if due.id in last}

    def moment(self, line: Line | None = None) -> Moment:
        moment = Moment(line or self.line())
        root = self.latest("", moment.line)
        if root is None or not root.due:
            moment.levels = {"": root} if root else {}
            return moment
        open_tasks = {""}
        for checkpoint in (root, *self._subgraphs_since(root.opened, moment.line)):
            if checkpoint.outer_task in open_tasks:
                moment.levels[checkpoint.ns] = checkpoint
                tasks = self.tasks(checkpoint, moment.line)
                moment.tasks.update(tasks)
                done = {task.id for task in tasks.values() if task.status == "done"}
                open_tasks.update(due.id for due in checkpoint.due if due.id not in done)
        return moment

    def _subgraphs_since(self, n: int, line: Line) -> list[Checkpoint]:
        sql = (
            "select ns, max(id) from sg_checkpoints where id between ? and ? and branch = ?"
            " and ns <> '' group by ns"
        )
        last: dict[str, int] = {}
        for branch, upto in line.upto.items():
            if upto > n:
                for ns, row in self._db.rows(sql, self._first + n, self._first + upto, branch):
                    last.setdefault(ns, row - self._first)
        return [self.checkpoint(last[ns]) for ns in sorted(last, key=lambda ns: ns.count("|"))]

    def stored(self, ref: Ref) -> Stored:
        return self._values.get(ref)

    def remember(self, stored: Stored) -> None:
        self._values.unflushed[stored.ref] = stored

    def refs(self, checkpoint: Checkpoint) -> dict[str, Ref]:
        """Each state key's value, unread. A key whose `Ref` is the same has not changed."""
        return self.state_map(self.stored(checkpoint.state).data)

    def state_map(self, data: bytes) -> dict[str, Ref]:
        try:
            return _refs.decode(data)
        except msgspec.DecodeError as error:
            raise self._damaged(error) from None

    def value_rows(self, numbers: Iterable[int]) -> Iterator[tuple[int, int | None, bytes]]:
        """The number, base and content of value rows, oldest first. `Series` reads them."""
        ids = sorted(self._first + n for n in numbers)
        for start in range(0, len(ids), _BATCH):
            batch = ids[start : start + _BATCH]
            marks = ", ".join("?" * len(batch))
            sql = f"select id - ?, base, data from sg_values where id in ({marks}) order by id"
            yield from self._db.rows(sql, self._first, *batch)

    def shape(self, run: Run) -> Shape | None:
        """The graph as it was in a run."""
        return read_shape(self._db, run.shape)

    def read_ahead(self, checkpoints: Iterable[Checkpoint], among: PrefixDecoder) -> None:
        """Rebuilds the values of checkpoints given oldest first, for reading them newest first."""
        budget = CACHE_BYTES
        for checkpoint in checkpoints:
            for key, ref in self.refs(checkpoint).items():
                if isinstance(ref, int) and ref not in self._values and not among.knows(key, ref):
                    budget -= len(self._values.get(ref).data)
            if budget < 0:
                return

    def value(self, ref: Ref) -> Any:
        """A value made of the classes this process has loaded."""
        return codec.decode(self._values.get(ref).data)

    def inert(self, ref: Ref) -> Any:
        """A value as labelled data, which needs none of the graph's code."""
        return codec.decode_inert(self._values.get(ref).data)

    def values(
        self, checkpoint: Checkpoint, *, inert: bool = False, among: PrefixDecoder | None = None
    ) -> dict[str, Any]:
        """The whole state. `among` speeds up reading many, newest first."""
        values = {}
        for key, ref in self.refs(checkpoint).items():
            try:
                if among is not None:
                    values[key] = among.decode(self._values, key, ref)
                else:
                    values[key] = self.inert(ref) if inert else self.value(ref)
            except CodecError as error:
                raise CodecError(
                    f"Cannot read key {key!r} of thread {self.thread.id!r}: {error}."
                ) from None
        return values

    def _one[T](self, decoder: msgspec.msgpack.Decoder[T], table: str, n: int) -> T:
        for row in self._range(decoder, table, n, n):
            return row
        raise self._damaged(f"row {n} is missing from {table}")

    def _range[T](
        self, decoder: msgspec.msgpack.Decoder[T], table: str, start: int, end: int
    ) -> list[T]:
        sql = f"select body from {table} where id between ? and ? order by id"
        return self._read(decoder, sql, self._first + start, self._first + end)

    def _read[T](self, decoder: msgspec.msgpack.Decoder[T], sql: str, *parameters: Any) -> list[T]:
        try:
            return [decoder.decode(body) for (body,) in self._db.rows(sql, *parameters)]
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._damaged(error) from None

    def _damaged(self, cause: object) -> RecordError:
        return RecordError(f"Thread {self.thread.id!r} in {self._db.name} is damaged: {cause}.")


def _in_namespace(ns: str) -> str:
    """Only subgraphs' checkpoints are indexed, and the index serves a query that says so."""
    inner = " and ns <> ''" if ns else ""
    return f"select body from sg_checkpoints where ns = ?{inner} and id between ? and ?"


@functools.cache
def _filed_sql(steps: int) -> str:
    tasks = f"select body from sg_tasks where opened in ({', '.join('?' * steps)})"
    return f"{tasks} and {FAR_TASK} union all {tasks} and not {FAR_TASK} and id between ? and ?"


def read_shape(db: Database, digest: str) -> Shape | None:
    for (body,) in db.rows("select body from sg_shapes where digest = ?", digest):
        try:
            return msgspec.json.decode(body, type=Shape)
        except msgspec.DecodeError as error:
            raise RecordError(f"A graph in {db.name} is damaged: {error}.") from None
    return None
