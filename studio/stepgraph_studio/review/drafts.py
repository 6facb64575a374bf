"""A decision in the making: what has been chosen and typed for each part of an item."""

from dataclasses import dataclass
from typing import Any

from stepgraph.errors import UsageError
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.diff import diff
from stepgraph_studio.review import schemas, wording
from stepgraph_studio.review.forms import Form
from stepgraph_studio.review.items import Item
from stepgraph_studio.review.requests import Choice, Part, Request, Verb, resolve

_NEEDS_TEXT = {"reply": "Write your reply.", "reject": "Say why.", "ignore": "Say why."}


class PartDraft:
    def __init__(self, request: Request, part: Part) -> None:
        self.part, self._request = part, request
        self.verb: Verb | None = None
        self.form: Form | None = None
        self.text = self.error = ""
        if part.verbs == ("answer",):
            self.choose("answer")

    def choose(self, verb: str) -> None:
        """What was typed is kept, so that changing one's mind loses nothing."""
        self.verb = next((allowed for allowed in self.part.verbs if allowed == verb), None)
        self.error = ""
        if verb and self.verb is None:
            raise UsageError("This request does not allow that.")
        if self.form is None and self.verb in ("edit", "answer"):
            self.form = self._new_form()

    def choice(self) -> Choice | None:
        """`None` if something is at fault, which is then marked."""
        text = wording.storable(self.text.strip())
        self.error = "" if text else _NEEDS_TEXT.get(self.verb or "", "")
        if self.verb is None:
            self.error = "Choose what to do with this one."
        if self.verb is None or self.error:
            return None
        if self.form is None or self.verb not in ("edit", "answer"):
            return Choice(self.verb, text="" if self.verb == "approve" else text)
        # The state's own types are checked where they live, in the worker.
        if not self.form.check(against_schema=self._request.form != "pause"):
            return None
        choice = Choice(self.verb, self.form.value, text)
        if self.verb == "edit" and "approve" in self.part.verbs and not changes(self.part, choice):
            return Choice("approve", text=text)
        return choice

    def _new_form(self) -> Form:
        part, root = self.part, self._request.schema
        if self.verb == "answer":
            return Form(part.schema or schemas.free_answer(part.editable), root)
        inferred, schema = schemas.infer(part.editable), resolve(part.schema, root)
        if declared := schema.get("properties"):
            own = inferred.get("properties", {})
            better = {k: own[k] for k, v in declared.items() if k in own and schemas.is_vague(v)}
            if self._request.form == "pause":  # A decimal's schema would offer "number or text".
                better |= {k: v for k, v in own.items() if v.get("format") == "decimal"}
            schema["properties"] = {**declared, **better}
        return Form(schema if declared else inferred, root, plain.to_plain(part.editable))


class Draft:
    def __init__(self, item: Item) -> None:
        self.item = item
        self.parts = [PartDraft(item.request, part) for part in item.request.parts]

    def choices(self) -> list[Choice] | None:
        found = [part.choice() for part in self.parts]
        return None if None in found else [choice for choice in found if choice]


@dataclass(slots=True, frozen=True)
class Edit:
    """One difference, ready to read. A side that does not exist is `None`."""

    field: str
    before: Any
    after: Any


def changes(part: Part, choice: Choice) -> list[Edit]:
    if choice.verb != "edit":
        return []
    return [
        Edit(
            wording.place(change.path),
            None if change.kind == "added" else wording.readable(change.before),
            None if change.kind == "removed" else wording.readable(change.after),
        )
        for change in diff(plain.to_plain(part.editable), choice.value)
    ]


def all_changes(request: Request, choices: list[Choice]) -> list[Edit]:
    if len(choices) == 1:
        return changes(request.parts[0], choices[0])
    return [
        Edit(f"{number}. {part.title} › {edit.field}", edit.before, edit.after)
        for number, (part, choice) in enumerate(zip(request.parts, choices, strict=True), 1)
        for edit in changes(part, choice)
    ]
