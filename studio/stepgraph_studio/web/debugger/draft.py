"""The input form: what it holds, and the input and settings that it stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stepgraph.errors import UsageError
from stepgraph.record.shape import Shape
from stepgraph_studio.analysis import plain
from stepgraph_studio.web.debugger import forms
from stepgraph_studio.workspace import Settings


@dataclass(slots=True)
class Draft:
    """What the form was drawn with. `typed`, in each method, is what has changed in it since."""

    text: str = "{}"
    is_blank: bool = True
    """Whether nothing has been put in it yet, so that the first example may be."""
    raw: bool = False
    """Whether the reader chose JSON over the form."""
    context: dict[str, Any] = field(default_factory=dict)
    config: str = ""
    revision: int = 0
    """Grows when the form must be drawn again, even if it comes out the same."""
    beside: str | None = None
    """What the JSON beside the form was drawn with, if not `text`."""
    beside_revision: int = 0

    def form(self, shape: Shape) -> list[forms.Field] | None:
        """`None` if the input is shown as JSON, by choice or because fields could not hold it."""
        return None if self.raw else _form(self.text, shape)

    def json_beside(self, shape: Shape) -> str | None:
        """`None` if there is no form, or if the form hides a secret that the JSON would show."""
        form = self.form(shape)
        if form is None or any(item.kind == "secret" for item in form):
            return None
        return self.text if self.beside is None else self.beside

    def mirror(self, edited: str, shape: Shape, typed: Mapping[str, str]) -> None:
        """Draws the form or its JSON again after an edit in the other, which is left alone."""
        if (drawn := self.json_beside(shape)) is None:
            return
        if edited != "beside":
            self.beside = self.input(shape, typed)
            self.beside_revision += 1
        elif _form(text := typed.get("beside", drawn), shape) is not None:
            revision = self.beside_revision
            self.replace(text, shape, typed)
            self.beside, self.beside_revision = drawn, revision

    def context_form(self, shape: Shape) -> list[forms.Field]:
        return forms.fields(shape.context_schema, self.context, "context")

    def input(self, shape: Shape, typed: Mapping[str, str]) -> str:
        form = self.form(shape)
        if form is None:
            return typed.get("json", self.text)
        if "beside" in typed:  # The page sends it only if it was edited after the form.
            return typed["beside"]
        values = forms.read(form, plain.parse_object(self.text, "The input"), typed)
        return plain.to_text(values, indent=2)

    def settings(self, shape: Shape, typed: Mapping[str, str]) -> Settings:
        context = self._context(shape, typed)
        return Settings(typed.get("config", self.config), plain.to_text(context) if context else "")

    def replace(self, text: str, shape: Shape, typed: Mapping[str, str]) -> None:
        """Draws the form again with another input, keeping the settings."""
        self.context, self.config = self._context(shape, typed), typed.get("config", self.config)
        self.text, self.is_blank = text, False
        self.beside, self.beside_revision = None, self.beside_revision + 1
        self.revision += 1

    def clear_settings(self) -> None:
        """A resume lays the settings over a thread's own, so they must not come from another."""
        self.context, self.config = {}, ""
        self.beside, self.beside_revision = None, self.beside_revision + 1
        self.revision += 1

    def _context(self, shape: Shape, typed: Mapping[str, str]) -> dict[str, Any]:
        return forms.read(self.context_form(shape), self.context, typed)


def _form(text: str, shape: Shape) -> list[forms.Field] | None:
    keys = forms.properties(shape.input_schema)
    try:
        values = plain.parse_object(text, "The input")
    except UsageError:
        return None
    fits = keys and values.keys() <= keys.keys()
    return forms.fields(shape.input_schema, values, "input") if fits else None


def is_chat(shape: Shape) -> bool:
    return "messages" in forms.properties(shape.input_schema)
