"""Checking answers before they are stored, and handing stored ones to LangGraph."""

from collections.abc import Mapping
from typing import Any

from langgraph.types import Command
from pydantic_core import to_jsonable_python

from stepgraph.bridge import reading, task_rows, values
from stepgraph.bridge.internals import RESUME, question_id, task_ns
from stepgraph.bridge.private import ledger_of
from stepgraph.bridge.scribe import Scribe
from stepgraph.errors import AnswerError, CodecError
from stepgraph.record.answers import check_answer
from stepgraph.record.history import History, Moment
from stepgraph.record.models import Question, Task


def sort_out(
    history: History, moment: Moment, answers: Mapping[str, Any]
) -> tuple[dict[str, bytes], AnswerError | None]:
    """The answers that can be used, encoded, and what is wrong with the others."""
    waiting = {question.id: question for _, question in moment.questions()}
    accepted, faults = {}, []
    for question, answer in answers.items():
        try:
            if question not in waiting:
                raise AnswerError(
                    f"Thread {history.thread.id!r} has no open question {question!r}."
                )
            _check(history, waiting[question], answer)
            accepted[question] = values.encode(answer, "the answer")
        except (AnswerError, CodecError) as fault:
            faults.append(str(fault))
    return accepted, AnswerError(" ".join(faults)) if faults else None


def store(scribe: Scribe, moment: Moment, accepted: Mapping[str, bytes]) -> None:
    refs = {question: scribe.put(data) for question, data in accepted.items()}
    for ns, level in moment.levels.items():
        for due in moment.unfinished(level):
            if due.id in moment.tasks:
                task_rows.add_answers(scribe, moment.tasks[due.id], ns, refs)


def command(history: History) -> Command[Any] | None:
    """The input that hands LangGraph the stored answers which no node has taken yet."""
    moment, found, is_plain = history.moment(), {}, False
    for ns, level in moment.levels.items():
        for task in filter(None, (moment.tasks.get(due.id) for due in moment.unfinished(level))):
            if (ledger := ledger_of(task)) is None:
                continue
            for asked in task.questions:
                if asked.id in ledger.unused and not asked.inner and asked.answer is not None:
                    found[asked.id] = reading.read(history, asked.answer, "an answer")
                    is_plain = _is_unsaved(history, moment, ns, task, asked)
    if is_plain and len(found) == 1 and not moment.questions():
        return Command(resume=found.popitem()[1])
    return Command(resume=found) if found else None


def _is_unsaved(history: History, moment: Moment, ns: str, task: Task, asked: Question) -> bool:
    """Whether a subgraph with no checkpointer asked. An answer by id does not reach such a one."""
    own = task_ns(ns, task.node, (ledger_of(task) or task).id)
    rows = history.step_rows(moment.levels[ns], moment.line)
    calls = {question.id for row in rows if row.id != task.id for question in row.questions}
    return asked.id not in {*calls, question_id(own, 0), question_id(own, _taken(history, task))}


def _taken(history: History, task: Task) -> int:
    """How many answers a task has had. An imported one has lost the questions that they were to."""
    ledger = ledger_of(task)
    resumes = [entry for entry in ledger.entries if entry.channel == RESUME] if ledger else []
    return len(history.inert(resumes[0].value)) if resumes else 0


def _check(history: History, question: Question, answer: Any) -> None:
    schema = _decisions_schema(history.inert(question.value))
    if question.schema is not None:
        schema = history.value(question.schema)
    if schema is not None:
        check_answer(schema, to_jsonable_python(answer, fallback=str))


def _decisions_schema(request: Any) -> dict[str, Any] | None:
    """What LangChain's review middleware needs, and checks only once the answer has stuck."""
    if not isinstance(request, dict) or not {"action_requests", "review_configs"} <= request.keys():
        return None
    try:
        allowed = {c["action_name"]: c["allowed_decisions"] for c in request["review_configs"]}
        decisions = [_decision(allowed[action["name"]]) for action in request["action_requests"]]
    except KeyError, TypeError:  # Some other request, with the same two names.
        return None
    count = len(decisions)
    items = {"type": "array", "prefixItems": decisions, "minItems": count, "maxItems": count}
    return {"type": "object", "required": ["decisions"], "properties": {"decisions": items}}


def _decision(kinds: list[str]) -> dict[str, Any]:
    action = {
        "type": "object",
        "required": ["name", "args"],
        "properties": {"args": {"type": "object"}},
    }
    needs = {"edit": "edited_action", "respond": "message"}
    return {
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"enum": list(kinds)}, "edited_action": action},
        "allOf": [
            {"if": {"properties": {"type": {"const": kind}}}, "then": {"required": [field]}}
            for kind, field in needs.items()
        ],
    }
