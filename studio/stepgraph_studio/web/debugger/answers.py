"""The form for a question that a node asked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from stepgraph.errors import UsageError
from stepgraph.record.history import History
from stepgraph.record.models import Question
from stepgraph_studio.analysis import plain
from stepgraph_studio.web.debugger import forms
from stepgraph_studio.web.views.values import Folding, Shown


@dataclass(slots=True, frozen=True)
class AnswerForm:
    id: str
    node: str
    asked: Shown
    fields: list[forms.Field]
    is_object: bool
    """Whether the fields are the keys of the answer, and not the answer itself."""
    is_free: bool
    """Whether no schema says what the answer should be."""

    def read(self, typed: Mapping[str, str]) -> str | None:
        """The answer as JSON, or `None` if nothing was filled in."""
        values = forms.read(self.fields, {}, typed)
        if not values:
            return None
        if self.is_free:
            return _json_or_text(values["answer"])
        return plain.to_text(values if self.is_object else values["answer"])

    def holding(self, typed: Mapping[str, str]) -> AnswerForm:
        fields = [replace(field, text=typed.get(field.name, field.text)) for field in self.fields]
        return replace(self, fields=fields)


def answer_form(history: History, node: str, question: Question, folding: Folding) -> AnswerForm:
    schema: dict[str, Any] = {} if question.schema is None else history.inert(question.schema)
    prefix = f"answer.{question.id}"
    keys = forms.fields(schema, {}, prefix)
    whole = forms.field(schema or {"type": "string"}, "answer", {}, prefix)
    asked = folding.value(history.inert(question.value), prefix)
    return AnswerForm(question.id, node, asked, keys or [whole], bool(keys), not schema)


def _json_or_text(text: str) -> str:
    """What starts like JSON must be JSON, so that a slip in it is not sent on as text."""
    try:
        plain.parse(text, "The answer")
    except UsageError:
        if text.lstrip().startswith(("{", "[")):
            raise
        return plain.to_text(text)
    return text
