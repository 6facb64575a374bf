"""Writing a LangGraph task's writes as a task row, with its questions and their answers."""

import time
from collections.abc import Mapping
from typing import Literal

import msgspec
from msgspec.structs import replace

from stepgraph.bridge import internals
from stepgraph.bridge.arrivals import Report
from stepgraph.bridge.internals import CONTROL, ERROR, HANDLED, NULL_TASK, PULL, RESUME, RETURN, TO
from stepgraph.bridge.private import RESULT_KEYS, Entry, Ledger, ledger_of
from stepgraph.bridge.scribe import Level, Scribe
from stepgraph.bridge.wiring import is_signal
from stepgraph.record import codec
from stepgraph.record.models import EDIT, Question, Ref, Task, Write


def add_task(scribe: Scribe, level: Level, report: Report) -> Task | None:
    """As in LangGraph's own checkpointers, a task's first result is the one that counts."""
    task_id, node = _identify(level, report)
    before = level.tasks.get(task_id)
    if before is not None and before.status == "done" and report.task != NULL_TASK:
        return None
    known = (before and ledger_of(before)) or Ledger(report.task, report.path)
    entries = [replace(entry, value=scribe.put(entry.value)) for entry in report.entries]
    results = [entry for entry in entries if entry.channel not in CONTROL]
    status: Literal["done", "failed", "paused"]
    status = "failed" if report.error else "done" if results else "paused"
    questions = _questions(scribe, report, node, before.questions if before else [], known)
    unused = [] if report.refused or status != "failed" else known.unused
    ledger = Ledger(
        report.task,
        report.path or next((p for p, due in level.by_path.items() if due.id == task_id), ""),
        results + _control(known.entries, entries),
        unused=[question for question in unused if question not in scribe.used],
    )
    seen = report.observed
    if status == "done":
        targets = [_target(entry) for entry in results if entry.sent or entry.channel[:10] == TO]
        ledger.routes = report.wiring.explain(node, targets, seen.routers if seen else {})
    run = scribe.journal.run
    began = max(level.row.created, run.started if run else 0.0)
    row = Task(
        0,
        0,
        level.row.opened,
        task_id,
        node,
        "paused" if report.refused else status,
        min(seen.started if seen else began, report.ended),
        report.ended,
        _writes(results, level.schedule.functional),
        questions=questions,
        error=report.error,
        cached=report.cached,
        private=msgspec.msgpack.encode(ledger),
    )
    if seen is not None:
        row.attempts, row.output, row.calls = seen.attempts, seen.output, seen.calls
        row.supplied = seen.supplied
        row.in_place = [
            Write(w.key, scribe.put(w.value, scribe.value(level, w.key))) for w in seen.in_place
        ]
    level.tasks[task_id] = scribe.journal.add(row)
    if questions and (failed := level.by_path.get(internals.handled_path(report.path))):
        _ask_for_handler(scribe, level, level.tasks.get(failed.id), row)
    return row


def _ask_for_handler(scribe: Scribe, level: Level, failed: Task | None, handler: Task) -> None:
    """Readers look for questions on due tasks, and a handler is not one. So its node asks too."""
    if failed is None or (ledger := ledger_of(failed)) is None:
        return
    row = replace(failed, n=0, questions=handler.questions)
    row.status = "paused" if handler.status == "paused" else "failed"
    row.private = msgspec.msgpack.encode(replace(ledger, unused=[]))
    level.tasks[row.id] = scribe.journal.add(row)


def add_answers(scribe: Scribe, task: Task, ns: str, answers: Mapping[str, Ref]) -> None:
    """Stores answers ahead of the run that will hand them to the task."""
    ledger, level = ledger_of(task), scribe.tip(ns)
    given = [q.id for q in task.questions if q.id in answers and q.answer is None]
    if not given or ledger is None or level is None:
        return
    ledger.unused = [*ledger.unused, *given]
    questions = [replace(q, answer=answers[q.id]) if q.id in given else q for q in task.questions]
    now = time.time()
    row = Task(0, 0, task.opened, task.id, task.node, "answered", now, now, questions=questions)
    row.private = msgspec.msgpack.encode(ledger)
    row.error = task.error if ledger.is_handled else None
    level.tasks[task.id] = scribe.journal.add(row)


def _identify(level: Level, report: Report) -> tuple[str, str]:
    """A due task is matched by path, since without its graph its id can only be guessed."""
    if report.node != EDIT and (
        due := level.by_id.get(report.task) or level.by_path.get(report.path)
    ):
        return due.id, due.node
    if report.node == EDIT or report.task == NULL_TASK or "~" not in report.path:
        return f"{EDIT}:{report.task}", EDIT
    if report.node:
        return report.task, report.node
    kind, _, name = report.path[1:].partition(", ")
    return report.task, name if kind == PULL else "task"


def _control(before: list[Entry], now: list[Entry]) -> list[Entry]:
    """A task keeps its last write of each kind, but an error only until it has run again."""
    kept = {e.channel: e for e in before if e.channel in CONTROL - {ERROR, HANDLED}}
    kept |= {entry.channel: entry for entry in now if entry.channel in CONTROL}
    return list(kept.values())


def _questions(
    scribe: Scribe, report: Report, node: str, before: list[Question], known: Ledger
) -> list[Question]:
    questions = {question.id: question for question in before}
    if report.refused:
        for question in known.unused:
            questions[question] = replace(questions[question], answer=None)
    own_ns = internals.task_ns(report.ns, node, report.task)
    resumes = [entry.value for entry in report.entries if entry.channel == RESUME]
    if resumes and isinstance(resumes[-1], bytes):
        taken = codec.decode_inert(resumes[-1])
        for position, answer in enumerate(taken if isinstance(taken, list) else ()):
            question = internals.question_id(own_ns, position)
            given = questions[question].answer if question in known.unused else None
            scribe.used[question] = given or scribe.put(codec.encode(answer))
    for asked in report.questions:
        if not (report.error or report.has_result):  # An imported task lists old questions too.
            scribe.used.pop(asked.id, None)
        first = questions.get(asked.id, asked)
        questions[asked.id] = replace(
            asked,
            value=scribe.put(asked.value),
            schema=asked.schema and scribe.put(asked.schema),
            asked=first.asked,
            inner=scribe.asked.setdefault(asked.id, report.ns) != report.ns,
        )
    still_open = {question.id for question in report.questions}
    found = [replace(q, answer=scribe.used.get(q.id, q.answer)) for q in questions.values()]
    return [q for q in found if q.answer is not None or q.id in still_open or not still_open]


def _target(entry: Entry) -> tuple[str, bool]:
    return entry.sent or entry.channel.removeprefix(TO), bool(entry.sent)


def _writes(results: list[Entry], functional: bool) -> list[Write]:
    names = {**RESULT_KEYS, RETURN: "return"} if functional else {}
    return [
        Write(names.get(e.channel, e.channel), e.value, e.overwrite)
        for e in results
        if e.channel in names or not (is_signal(e.channel) or e.channel in _NOT_STATE)
    ]


_NOT_STATE = frozenset({internals.TASKS, RETURN, "__no_writes__", "__scheduled__"})
