"""Checking answers before they are stored, and handing stored ones to LangGraph."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from stepgraph.bridge import reading, task_rows, values
from stepgraph.bridge.private import ledger_of
from stepgraph.bridge.scribe import Scribe
from stepgraph.errors import AnswerError, CodecError
from stepgraph.record.answers import check_answer
from stepgraph.record.history import History, Moment
from stepgraph.record.models import Question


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


def unused(history: History) -> dict[str, Any]:
    """By question id, the stored answers that no node has taken yet."""
    found = {}
    for task in history.moment().tasks.values():
        ledger = ledger_of(task)
        for question in task.questions if ledger else ():
            is_unused = ledger and question.id in ledger.unused and not question.inner
            if is_unused and question.answer is not None:
                found[question.id] = reading.read(history, question.answer, "an answer")
    return found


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
    except (KeyError, TypeError):  # Some other request, with the same two names.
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
