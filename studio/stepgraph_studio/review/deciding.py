"""From a reviewer's choices to a stored decision. Nothing is stored unless all of it holds."""

import dataclasses
import json
import time
from collections.abc import Sequence
from typing import Any

from stepgraph.errors import StepgraphError, UsageError
from stepgraph.record import codec
from stepgraph.record.answers import check_answer
from stepgraph.record.decisions import Decision, Decisions, Plan
from stepgraph_studio.analysis import plain, waiting
from stepgraph_studio.review import wording
from stepgraph_studio.review.drafts import all_changes
from stepgraph_studio.review.inbox import Inbox
from stepgraph_studio.review.items import Item
from stepgraph_studio.review.requests import Choice
from stepgraph_studio.workspace import Workspace

VERDICTS = {
    "approve": "approved",
    "edit": "approved with changes",
    "reply": "replied",
    "reject": "rejected",
    "ignore": "ignored",
    "answer": "answered",
}


class TooLateError(StepgraphError):
    """An item was decided by someone else, or its thread has moved on."""


def obstacle(workspace: Workspace, item: Item) -> str:
    """Why no decision on an item could be carried out from here, if that is known."""
    info = workspace.graph_of(item.thread)
    if info.state == "recorded" and all(g.state != "loading" for g in workspace.graphs()):
        return "The program that this run belongs to is not open here. Ask its developer."
    if info.state == "failed":
        return "The program that this run belongs to does not start. Ask its developer."
    if missing := workspace.missing_settings(item.thread):
        return (
            f"This run needs settings that are never saved ({', '.join(missing)}), "
            "so only its own app or a developer can continue it."
        )
    return ""


def plan(workspace: Workspace, item: Item, choices: Sequence[Choice]) -> tuple[Plan, list[str]]:
    """Checks choices, and gives what they would do, with anything to know before sending."""
    request, wait = item.request, item.wait
    if len(choices) != len(request.parts) or any(
        choice.verb not in part.verbs for part, choice in zip(request.parts, choices, strict=True)
    ):
        raise UsageError("This request does not allow that.")
    if cause := obstacle(workspace, item):
        raise UsageError(cause)
    planned = Plan(item.history.thread.salt, wait.checkpoint.n, wait.nodes)
    if wait.question is None:
        planned.end = choices[0].verb == "reject"
        return planned, _plan_edits(workspace, item, choices[0], planned)
    answer = request.answer(choices)
    if request.schema:
        check_answer(dict(request.schema), plain.to_plain(answer))
    planned.question, planned.answer = wait.question.id, plain.to_text(answer)
    if request.kind == "action":
        unedited = [
            dataclasses.replace(choice, value=part.editable)
            for part, choice in zip(request.parts, choices, strict=True)
        ]
        planned.like = codec.encode(request.answer(unedited))
    return planned, []


def _plan_edits(workspace: Workspace, item: Item, choice: Choice, planned: Plan) -> list[str]:
    editable = item.request.parts[0].editable
    for key, value in choice.value.items() if choice.verb == "edit" else ():
        if key not in editable:
            raise UsageError(f"{wording.label(key)} cannot be changed here.")
        if (text := plain.to_text(value)) != plain.to_text(editable[key]):
            planned.edits[key] = text
    if not planned.edits:
        return []
    preview = workspace.preview_edit(item.thread, planned.edits, planned.checkpoint)
    if preview.errors:
        raise UsageError(wording.without_source(preview.errors))
    if preview.next_after == preview.next_before:
        return []
    instead = ", ".join(map(wording.step_name, preview.next_after))
    return [f"With this change the run {f'goes to “{instead}” instead' if instead else 'ends'}."]


def decide(
    workspace: Workspace, inbox: Inbox, reviewer: str, item: Item, choices: list[Choice]
) -> int:
    """Stores a decision, and returns its number in the log."""
    require_open(inbox, item.thread, item.key)
    planned, _ = plan(workspace, item, choices)
    entry, request = item.entry(), item.request
    edits = [dataclasses.asdict(edit) for edit in all_changes(request, choices)]
    verdicts = [VERDICTS[choice.verb] for choice in choices]
    decision = Decision(
        0,
        time.time(),
        reviewer,
        entry.graph,
        entry.thread,
        entry.checkpoint,
        entry.item,
        entry.title,
        entry.gist,
        verdicts[0] if len(set(verdicts)) == 1 else ", ".join(verdicts),
        "\n".join(dict.fromkeys(choice.text for choice in choices if choice.text)),
        _json(_shown(item)),
        _json(edits),
        planned.answer or (plain.to_text(choices[0].value) if planned.edits else ""),
    )
    with inbox.record.db:  # No other decision, and no run, can write between these two.
        require_open(inbox, item.thread, item.key)
        return Decisions(inbox.record.db).add(decision, planned)


def require_open(inbox: Inbox, thread: str, key: str) -> Item:
    """The item, if it still waits exactly as it did. Otherwise the error says what happened."""
    earlier = Decisions(inbox.record.db).latest_on(key)
    if earlier is not None and earlier.outcome not in ("refused", "overtaken"):
        raise TooLateError(f"Already {earlier.verdict} by {earlier.reviewer}.")
    if (item := inbox.item(thread, key)) is not None:
        return item
    if inbox.record.thread(thread) is None:
        raise TooLateError("This run has been deleted.")
    if waiting.debugging_fork(inbox.record.history(thread)):
        raise TooLateError("A developer is debugging this run, so it has left the queue.")
    raise TooLateError("This run has moved on or been changed since you opened it.")


def _shown(item: Item) -> dict[str, Any]:
    parts = [
        {"title": part.title, "description": part.description, "details": facts}
        for part, facts in zip(item.request.parts, item.facts(), strict=True)
    ]
    return {"parts": parts, "conversation": item.conversation()[0]}


def _json(value: Any) -> str:
    return wording.storable(json.dumps(value, ensure_ascii=False))
