"""What one reviewer's tab is looking at, and what its actions do.

The item on screen changes only when the reviewer moves or decides. If it is taken away meanwhile,
it stays, with the reason, so that a key pressed a moment late can never land on another.
"""

import copy
from dataclasses import dataclass, field

from stepgraph.errors import DisconnectedError, StepgraphError, UsageError
from stepgraph.record.decisions import Decision
from stepgraph.record.queue import Entry, Filter
from stepgraph_studio.review import deciding
from stepgraph_studio.review.desk import Desk
from stepgraph_studio.review.drafts import Draft, Edit, all_changes
from stepgraph_studio.review.items import Item
from stepgraph_studio.review.requests import Choice
from stepgraph_studio.web.console.protocol import Act

_PAGE = 50
_ON_ITEM = ("choose", "choose_all", "add", "remove", "vary", "send")


@dataclass(slots=True)
class Confirmation:
    """Decisions that are sent, exactly as they are here, once the reviewer has looked them over."""

    decisions: list[tuple[Item, list[Choice]]]
    edits: list[Edit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_bulk: bool = False


class Session:
    def __init__(self, desk: Desk, reviewer: str) -> None:
        self.desk, self.reviewer = desk, reviewer
        self.view, self.filter, self.limit = "queue", Filter(), _PAGE
        self.entries: list[Entry] = []
        self.current: Entry | None = None
        self.draft: Draft | None = None
        self.gone = self.error = ""
        """Why the current item cannot be decided, and why the last action was refused."""
        self.checked: dict[str, Entry] = {}
        self.confirmation: Confirmation | None = None
        self.made: list[int] = []
        self.log: list[Decision] = []
        self.recalled: Decision | None = None
        self._drafts: dict[str, Draft] = {}

    def perform(self, act: Act) -> None:
        self.error = ""
        is_current = self.current is not None and act.item == self.current.item
        if self.draft and is_current:
            _take(self.draft, act.fields)
        try:
            if act.action not in _ON_ITEM:
                self._navigate(act)
            elif self.draft and is_current and 0 <= act.part < len(self.draft.parts):
                self._work_on(self.draft, act)
        except deciding.TooLateError as error:
            self.error = f"Your decision was not sent. {error}"
        except DisconnectedError:
            raise
        except StepgraphError as error:
            self.error = str(error)

    def interrupt(self, act: Act | None) -> None:
        """The database went away. No decision is retried later, so the reviewer is told."""
        if act is not None and act.action in (*_ON_ITEM, "confirm"):
            self.error = "The database was away. If this is still waiting, decide it again."

    def refresh(self) -> None:
        if self.view == "log":
            self.log = self.desk.decisions.search(self.filter.text, limit=self.limit + 1)
            shown = self.recalled or next(iter(self.log), None)
            self.recalled = shown and self.desk.decisions.get(shown.id)
            return
        self.entries = self.desk.inbox.queue.entries(self.filter, self.limit + 1)
        if self.current is None and self.entries:
            self._show(self.entries[0])
        elif self.current:
            self._load(self.current)

    def _navigate(self, act: Act) -> None:
        listed = {entry.item: entry for entry in self.entries}
        match act.action:
            case "open" | "filter":
                self.desk.catch_up()
                self.filter = Filter(
                    *(act.fields.get(name, "") for name in Filter.__struct_fields__)
                )
                self.limit, self.recalled = _PAGE, None
                # A page that has connected again goes on with the item that it shows.
                self._show(self.desk.inbox.queue.entry(act.item) if act.action == "open" else None)
            case "view":
                self.view = "log" if act.value == "log" else "queue"
                self.filter, self.limit, self.recalled = Filter(), _PAGE, None
            case "more":
                self.limit += _PAGE
            case "select" if act.value in listed:
                self._show(listed[act.value])
            case "recall" if act.value.isdecimal():
                self.view, self.recalled = "log", self.desk.decisions.get(int(act.value[:18]))
            case "move":
                self._move(-1 if act.value == "back" else 1)
            case "check" if (entry := listed.get(act.value or act.item)) and entry.approvable:
                if self.checked.pop(entry.item, None) is None:
                    self.checked[entry.item] = entry
            case "check_all":
                every = {e.item: e for e in self.entries[: self.limit] if e.approvable}
                self.checked = {} if self.checked else every
            case "review_checked":
                self._review_checked()
            case "confirm" | "close":
                confirmation, self.confirmation = self.confirmation, None
                if confirmation and act.action == "confirm":
                    self._confirm(confirmation)

    def _work_on(self, draft: Draft, act: Act) -> None:
        part = draft.parts[act.part]
        if act.action == "choose":
            part.choose(act.value)
        elif act.action == "choose_all":
            for each in draft.parts:
                each.choose(act.value)
        elif act.action != "send" and part.form:
            part.form.reshape(act.action, act.value, act.given)
        if act.action == "send" or (act.action, act.value) == ("choose_all", "approve"):
            self._send(draft)

    def _send(self, draft: Draft) -> None:
        if (choices := draft.choices()) is None:
            return
        item = draft.item
        if edits := all_changes(item.request, choices):
            deciding.require_open(self.desk.inbox, item.thread, item.key)
            _, notes = deciding.plan(self.desk.workspace, item, choices)
            self.confirmation = Confirmation([(item, copy.deepcopy(choices))], edits, notes)
        else:
            self._decide(item, choices)

    def _decide(self, item: Item, choices: list[Choice]) -> None:
        self.made.append(self.desk.decide(self.reviewer, item, choices))
        self.checked.pop(item.key, None)
        self._drafts.pop(item.key, None)
        if self.current and self.current.item == item.key:
            self.draft = None
            self._show(self._beside(1))

    def _review_checked(self) -> None:
        items = []
        for entry in sorted(self.checked.values(), key=lambda entry: (entry.since, entry.item)):
            try:
                items.append(deciding.require_open(self.desk.inbox, entry.thread, entry.item))
            except deciding.TooLateError:
                del self.checked[entry.item]
        if not items:
            raise UsageError("None of the selected requests is waiting any more.")
        approvals = [(item, [Choice("approve")] * len(item.request.parts)) for item in items]
        self.confirmation = Confirmation(approvals, is_bulk=True)

    def _confirm(self, confirmation: Confirmation) -> None:
        refused = []
        for item, choices in confirmation.decisions:
            try:
                self._decide(item, choices)
            except StepgraphError as error:
                if not confirmation.is_bulk or isinstance(error, DisconnectedError):
                    raise
                self.checked.pop(item.key, None)
                refused.append(f"{item.request.title} {item.entry().gist[:40]}: {error}")
        if refused:
            done = len(confirmation.decisions) - len(refused)
            raise UsageError("\n".join([f"{done} approved, and {len(refused)} not:", *refused]))

    def _move(self, by: int) -> None:
        if self.view == "log":
            ids = [decision.id for decision in self.log]
            at = (
                ids.index(self.recalled.id) + by if self.recalled and self.recalled.id in ids else 0
            )
            self.recalled = self.log[at] if 0 <= at < len(ids) else self.recalled
            self.limit += _PAGE * (at == self.limit)
        elif (entry := self._beside(by)) or self.gone:
            self._show(entry)

    def _beside(self, by: int) -> Entry | None:
        """By age, so that it holds even if the current item has left the list."""
        if self.current is None:
            return None
        here = (self.current.since, self.current.item)
        later = [entry for entry in self.entries if (entry.since, entry.item) > here]
        earlier = [entry for entry in self.entries if (entry.since, entry.item) < here]
        if by > 0 and len(later) == 1 and len(self.entries) > self.limit:
            self.limit += _PAGE
        return next(iter(later if by > 0 else reversed(earlier)), None)

    def _show(self, entry: Entry | None) -> None:
        """With no entry, the next refresh shows the oldest."""
        if self.draft and any(part.verb for part in self.draft.parts):
            self._drafts[self.draft.item.key] = self.draft
        self.current, self.draft, self.gone = entry, None, ""
        if entry is not None:
            self.draft = self._drafts.pop(entry.item, None)
            self._load(entry)

    def _load(self, entry: Entry) -> None:
        try:
            item = deciding.require_open(self.desk.inbox, entry.thread, entry.item)
            self.draft, self.gone = self.draft or Draft(item), ""
        except DisconnectedError:
            raise
        except (StepgraphError, RecursionError) as error:
            self.gone = str(error) if entry.checkpoint else entry.gist


def _take(draft: Draft, fields: dict[str, str]) -> None:
    for number, part in enumerate(draft.parts):
        prefix = f"{number}:"
        typed = {k.removeprefix(prefix): text for k, text in fields.items() if k.startswith(prefix)}
        part.text = typed.pop("text", part.text)
        if part.form and typed:
            part.form.take(typed)
