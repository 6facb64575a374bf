"""Bringing the threads of a LangGraph SqliteSaver file into a record.

The file keeps each task's last writes, and no times. So a thread is told again in the order of its
checkpoints: a step's writes go just before its first successor, and a task that asked and was then
answered becomes a pause and a second run, from which its question can be answered again.
"""

import os
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from stepgraph.bridge import arrivals, task_rows
from stepgraph.bridge.arrivals import Report, Snapshot
from stepgraph.bridge.internals import CONTROL, ERROR, INTERRUPT, NULL_TASK, RESUME, question_id
from stepgraph.bridge.internals import task_ns as task_namespace
from stepgraph.bridge.private import ledger_of
from stepgraph.bridge.scribe import Level
from stepgraph.bridge.session import Session
from stepgraph.bridge.sqlite_file import SavedCheckpoint, SavedTask, SaverFile, opened
from stepgraph.bridge.wiring import Wiring
from stepgraph.errors import CodecError, ThreadBusyError, UsageError
from stepgraph.record import codec, secrets
from stepgraph.record.models import EDIT
from stepgraph.record.store import Record


@dataclass(slots=True)
class Imported:
    threads: list[str] = field(default_factory=list)
    """The threads that were added, or have grown since the last import."""
    checkpoints: int = 0
    unchanged: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each thread that could not be imported was left out."""


def import_file(path: str | os.PathLike[str], record: Record, graph: str = "") -> Imported:
    """Each thread comes in whole or not at all, and is filed under the name `graph`."""
    summary = Imported()
    with opened(path) as file:
        for thread in file.threads():
            try:
                with record.claim(thread):
                    session = Session(record, thread, "import", claimed=True)
                    with session.writing():
                        teller = _Teller(file, session, graph)
                        grown = teller.tell()
            except (CodecError, ThreadBusyError, UsageError) as error:
                summary.skipped[thread] = str(error)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                summary.skipped[thread] = f"Its checkpoints are damaged ({error!r})."
            else:
                (summary.threads if grown else summary.unchanged).append(thread)
                summary.checkpoints += teller.added
    return summary


class _Teller:
    def __init__(self, file: SaverFile, session: Session, graph: str) -> None:
        self._file, self._session, self._scribe = file, session, session.scribe
        self._journal = session.scribe.journal
        self._graph = graph or self._journal.thread.graph
        self._wirings: dict[str, Wiring] = {}
        self._open: dict[tuple[str, str], list[SavedTask]] = {}
        """By checkpoint, the writes that have not been told yet."""
        self._now = 0.0
        self.added = 0

    def tell(self) -> bool:
        """Adds what the record lacks, and says whether there was any."""
        thread, history = self._journal.thread, self._journal.history
        saved = self._file.checkpoints(thread.id)
        known = {(row.ns, row.alias) for row in history.checkpoints()} if thread.key else set()
        fresh = [checkpoint for checkpoint in saved if (checkpoint.ns, checkpoint.id) not in known]
        if known and len(fresh) == len(saved):
            raise UsageError("The record already has another thread with this id.")
        last = thread.last
        if known and any(run.origin != "import" for run in history.runs()):
            if fresh:
                raise UsageError("It has gone on both in the file and here since it was imported.")
            return False
        # A task's id depends on all the joins that lead to its node, which only later steps name.
        for ns, newest in {checkpoint.ns: checkpoint for checkpoint in saved}.items():
            self._wirings[ns] = Wiring()
            self._wirings[ns].learn(self._file.content(thread.id, newest)[0]["channel_versions"])
        for checkpoint in saved if known else ():
            tip = self._scribe.tip(checkpoint.ns)
            if tip is not None and tip.row.alias == checkpoint.id:
                self._now = max(self._now, tip.row.created)
                self._queue(checkpoint, tip)
        for checkpoint in fresh:
            self._checkpoint(checkpoint)
        self._write_all("")
        if thread.last == last:
            return False
        self._end()
        return True

    def _checkpoint(self, saved: SavedCheckpoint) -> None:
        content, metadata = self._file.content(self._session.thread, saved)
        snapshot = arrivals.snapshot(saved.ns, content, self._wirings[saved.ns])
        snapshot.place(saved.parent, secrets.storable(metadata, "metadata", []))
        snapshot.created = datetime.fromisoformat(content["ts"]).timestamp()
        source = metadata.get("source")
        follows = (saved.ns, saved.parent) in self._open
        if follows and source == "loop":
            self._now = snapshot.created
        self._write_all(saved.ns, updating=follows and source == "update")
        self._now = snapshot.created
        if self._journal.run is None or source in ("update", "fork") or _starts(snapshot):
            self._begin("edit" if source == "update" else "resume", snapshot)
        elif self._journal.run.kind == "edit":
            self._begin("resume")
        level = self._scribe.checkpoint(snapshot)
        self._journal.thread.created = self._journal.thread.created or snapshot.created
        self._journal.flush()
        self._queue(saved, level)
        self.added += 1

    def _queue(self, saved: SavedCheckpoint, level: Level) -> None:
        tasks = self._file.tasks(self._session.thread, saved)
        self._open[saved.ns, saved.id] = [task for task in tasks if not self._is_told(task, level)]

    def _is_told(self, task: SavedTask, level: Level) -> bool:
        for row in level.tasks.values():
            if (ledger := ledger_of(row)) is not None and ledger.id == task.id:
                report = arrivals.report(Report("", "", "", "", Wiring()), task.writes)
                stored = self._journal.history.stored
                told = {(entry.channel, stored(entry.value).data) for entry in ledger.entries}
                return row.status == "done" or all(
                    (entry.channel, entry.value) in told for entry in report.entries
                )
        return False

    def _write_all(self, ns: str, *, updating: bool = False) -> None:
        """Tells the writes of a namespace's last step, and of the subgraphs that it left open."""
        within = [key for key in self._open if not ns or f"{key[0]}|".startswith(f"{ns}|")]
        within.sort(key=lambda key: -len(key[0]))
        if any(_was_answered(task) for key in within for task in self._open[key]):
            self._pause(within, ns)
        for key in within:
            for task in self._open.pop(key):
                self._write(key, task, updating=updating and key[0] == ns)

    def _pause(self, within: list[tuple[str, str]], ns: str) -> None:
        """Tells of a pause that has since been answered: the questions, and siblings' results."""
        asked = {
            question.id
            for key in within
            for task in self._open[key]
            for question in _questions(task)
            if _was_answered(task) and self._scribe.asked.get(question.id, key[0]) == key[0]
        }
        if not asked:
            return
        around = [key for key in self._open if key not in within and ns.startswith(key[0])]
        for key in (*within, *sorted(around, key=lambda key: -len(key[0]))):
            for task in list(self._open[key]):
                if questions := [q for q in _questions(task) if q.id in asked or key in within]:
                    earlier = self._answers_before(key, task, questions[0].id)
                    self._write(key, task._replace(writes=[(INTERRUPT, questions), *earlier]))
                elif key in within and not _questions(task) and not self._has_subgraph(task):
                    self._open[key].remove(task)
                    self._write(key, task)
        self._begin("resume")

    def _has_subgraph(self, task: SavedTask) -> bool:
        return any(task.id in ns for ns in self._wirings)

    def _answers_before(
        self, key: tuple[str, str], task: SavedTask, question: str
    ) -> list[tuple[str, Any]]:
        """Only a task's last question is kept, but all of its answers are."""
        level = self._scribe.level(*key)
        given = dict(task.writes).get(RESUME) or []
        due = level and (level.by_id.get(task.id) or level.by_path.get(task.path))
        own = task_namespace(key[0], due.node, task.id) if due else ""
        count = next((n for n in range(len(given)) if question_id(own, n) == question), 0)
        return [(RESUME, given[:count])] if count else []

    def _write(self, key: tuple[str, str], task: SavedTask, *, updating: bool = False) -> None:
        writes = [write for write in task.writes if task.id != NULL_TASK or write[0] != RESUME]
        level = self._scribe.level(*key)
        if not writes or level is None:
            return
        if self._journal.run is None:
            self._begin("resume")
        report = Report(*key, task.id, task.path, self._wirings[key[0]])
        report.ended = self._now
        if updating and _has_result(task):
            report.node = EDIT
        elif not task.path and task.id != NULL_TASK and len(level.by_path) == 1:
            report.path = "" if level.schedule.functional else next(iter(level.by_path))
        if _has_result(task):  # What is left of earlier attempts.
            writes = [write for write in writes if write[0] != ERROR]
        arrivals.report(report, writes)
        task_rows.add_task(self._scribe, level, report)
        self._journal.flush()

    def _begin(self, kind: Literal["start", "resume", "edit"], at: Snapshot | None = None) -> None:
        self._end()
        given, config = None, {}
        if at is not None:
            own = {"source", "step", "parents", "counters_since_delta_snapshot"}
            config = {
                "configurable": {k: v for k, v in at.schedule.metadata.items() if k not in own}
            }
            if _starts(at) and isinstance(at.schedule.input, bytes):
                kind, given = "start", codec.decode_inert(at.schedule.input)
        self._session.begin(kind, (self._graph, ""), config, input=given)
        if self._journal.run is not None:
            self._journal.run.started = self._now

    def _end(self) -> None:
        if (run := self._journal.run) is not None:
            self._journal.flush()
            tasks = self._journal.history.moment().tasks.values()
            self._session.end(next((t.error for t in tasks if t.status == "failed"), None))
            run.ended = self._now
            self._journal.flush()


def _starts(snapshot: Snapshot) -> bool:
    return not snapshot.ns and snapshot.schedule.metadata.get("source") == "input"


def _questions(task: SavedTask) -> list[Any]:
    asked = dict(task.writes).get(INTERRUPT)
    return [q for q in asked if hasattr(q, "id")] if isinstance(asked, list) else []


def _has_result(task: SavedTask) -> bool:
    return any(channel not in CONTROL for channel, _ in task.writes)


def _was_answered(task: SavedTask) -> bool:
    return bool(_questions(task)) and _has_result(task)
