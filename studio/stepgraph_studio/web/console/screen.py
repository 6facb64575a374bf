"""A session as regions of HTML. Only those that changed are sent."""

import dataclasses
import json
from typing import Any

from stepgraph.errors import StepgraphError
from stepgraph.record.decisions import Decision
from stepgraph.record.queue import Filter
from stepgraph_studio.analysis import waiting
from stepgraph_studio.analysis.diff import diff_words
from stepgraph_studio.analysis.drawing import flatten
from stepgraph_studio.analysis.layout import lay_out
from stepgraph_studio.analysis.picture import Picture, node_key, walk
from stepgraph_studio.analysis.standing import pending
from stepgraph_studio.analysis.timeline import Timeline
from stepgraph_studio.analysis.trail import Trail, hops_to
from stepgraph_studio.review import deciding, exports, wording
from stepgraph_studio.review.items import Item
from stepgraph_studio.web.console.protocol import Update
from stepgraph_studio.web.console.session import Session
from stepgraph_studio.web.views import templates
from stepgraph_studio.web.views.scene import NO_SHAPE

_RECENT = 3
_WATCHED = 100
"""Among this many of a tab's latest decisions, one that went wrong stays in view."""
_WENT_WRONG = ("failed", "refused", "overtaken", "stopped")
_LARGEST_GRAPH = 40

templates.add_filters(
    readable=wording.readable,
    label=wording.label,
    step_name=wording.step_name,
    diff_words=diff_words,
    moment=exports.moment,
)


class Screen:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._sent: dict[str, str] = {}
        self._context = ("", "")
        self._settled: dict[int, Decision] = {}
        self._looked_at: set[int] = set()

    def update(self, *, acted: bool) -> Update:
        session = self._session
        queue = session.desk.inbox.queue
        total = queue.count(Filter())
        regions = self._log() if session.view == "log" else self._queue(total)
        regions |= {
            "reviewer": _render("reviewer", session.reviewer),
            "recent": _render("recent", self._recent(), session.desk.courier.delays),
            "dialog": _render("dialog", self._confirmation()) if session.confirmation else "",
        }
        changed = {name: html for name, html in regions.items() if self._sent.get(name) != html}
        self._sent |= changed
        if session.view == "log":
            current = str(session.recalled.id) if session.recalled else ""
        else:
            current = session.current.item if session.current else ""
        is_open = session.view == "queue" and not session.gone
        return Update(changed, session.view, current, is_open, list(session.checked), total, acted)

    def _queue(self, total: int) -> dict[str, str]:
        session = self._session
        queue, draft = session.desk.inbox.queue, session.draft
        matching = total if session.filter == Filter() else queue.count(session.filter)
        notes = self._notes(draft.item) if draft and not session.gone else []
        return {
            "graphs": _render("graph_options", queue.graphs(), session.filter.graph),
            "summary": _render("summary", session, matching, total),
            "list": _render("queue", session, queue.count(Filter(kind="aside"))),
            "notice": _render("notice", session.error, session.gone, notes),
            "item": _render("item", draft) if draft else _render("nothing", session, total),
            "actions": _render("actions", draft, session.gone) if session.current else "",
            "context": self._context_of(draft.item) if draft else "",
        }

    def _log(self) -> dict[str, str]:
        session, shown = self._session, self._session.recalled
        entry = exports.entry(shown) if shown else None
        self._looked_at.add(shown.id if shown and shown.outcome else 0)
        delay = session.desk.courier.delays.get(shown.thread, "") if shown else ""
        return {
            "summary": _render("log_summary", session.filter.text),
            "list": _render("log", session),
            "notice": "",
            "item": _render("decision", shown, entry, delay, session.filter.text),
            "actions": "",
            "context": _render("conversation", entry["shown"]["conversation"], 0) if entry else "",
        }

    def _notes(self, item: Item) -> list[str]:
        """What to know before deciding."""
        try:
            notes = [deciding.obstacle(self._session.desk.workspace, item)]
        except StepgraphError:  # The thread has just been deleted, which the next update says.
            return []
        earlier = self._session.desk.decisions.latest_on(item.key)
        if earlier is not None and earlier.outcome == "refused":
            notes.append(f"The last answer to this was turned down. {earlier.detail}")
        if item.wait.question and (held := waiting.guarded(item.history.moment(), item.shape)):
            names = ", ".join(wording.step_name(each.key) for each in held)
            notes.append(f"Any answer also lets this go ahead: {names}.")
        return list(filter(None, notes))

    def _recent(self) -> list[Decision]:
        session, found = self._session, []
        for number in reversed(session.made[-_WATCHED:]):
            if (
                decision := self._settled.get(number) or session.desk.decisions.get(number)
            ) is None:
                continue
            if decision.outcome:
                self._settled[number] = decision
            found.append(decision)
        wrong = [d for d in found if d.outcome in _WENT_WRONG and d.id not in self._looked_at]
        return [*wrong, *[d for d in found if d not in wrong][: max(0, _RECENT - len(wrong))]]

    def _confirmation(self) -> dict[str, Any]:
        confirmation = self._session.confirmation
        assert confirmation is not None
        return {
            "items": [item for item, _ in confirmation.decisions],
            "edits": [dataclasses.asdict(edit) for edit in confirmation.edits],
            "notes": confirmation.notes,
            "is_bulk": confirmation.is_bulk,
        }

    def _context_of(self, item: Item) -> str:
        if self._context[0] != item.key:
            self._context = item.key, _render("conversation", *item.conversation()) + _route(item)
        return self._context[1]


def _route(item: Item) -> str:
    """How the run got here: on a small graph, or in words alone where that would be unreadable."""
    history, shape = item.history, item.shape or NO_SHAPE
    trail = Trail(Timeline(history), history.thread.branch)
    due = pending(history.moment())
    hops = [*trail.hops, *(hop for each in due for hop in hops_to(each.scope, [each.due]))]
    ran = [
        node_key(*step.scope, task.node)
        for step in trail.steps
        if step.kind == "nodes"
        for task in step.ran
    ]
    nodes = [node_key(*path) for path, _ in walk(shape)]
    closed = {key for key in nodes if not any(n.startswith(f"{key}:") for n in item.wait.nodes)}
    picture = Picture(shape, hops, closed)
    for box in flatten(picture.boxes):
        box.label = wording.step_name(box.label)
    marks = dict.fromkeys(trail.visited, "visited") | dict.fromkeys(picture.taken.values(), "taken")
    marks |= dict.fromkeys(item.wait.nodes, "asking")
    layout = lay_out(picture) if len(shape.nodes) <= _LARGEST_GRAPH else None
    return _render("route", layout, json.dumps(marks), ran, item.wait.nodes)


def _render(macro: str, *arguments: Any) -> str:
    return templates.render("review", macro, *arguments)


def frame() -> str:
    return _render("frame")
