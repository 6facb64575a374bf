"""The debugger's dialogs. Each is drawn once; only its `note` changes while it is open."""

from collections.abc import Mapping
from dataclasses import dataclass

from stepgraph.record.shape import Shape
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.diff import Change, diff
from stepgraph_studio.web.debugger.answers import AnswerForm
from stepgraph_studio.web.debugger.forms import Field, Kind
from stepgraph_studio.web.views.templates import render
from stepgraph_studio.web.views.values import Folding
from stepgraph_studio.workspace import EditPreview


@dataclass(slots=True, kw_only=True)
class Dialog:
    html: str
    checkpoint: int
    """Where it acts, whatever the timeline does meanwhile."""
    note: str = ""


@dataclass(slots=True, kw_only=True)
class AnswerDialog(Dialog):
    form: AnswerForm


@dataclass(slots=True, kw_only=True)
class EditDialog(Dialog):
    fields: list[Field]

    def texts(self, typed: Mapping[str, str]) -> dict[str, str]:
        """The changed keys, as JSON."""
        return {
            field.key: plain.to_text(typed[field.name])
            if field.kind == "text"
            else typed[field.name]
            for field in self.fields
            if field.name in typed
        }


def edit_fields(texts: Mapping[str, str], shape: Shape | None) -> list[Field]:
    """A key declared as `str` is edited as plain text, with no escapes; others as JSON."""
    types = {key.name: key.type for key in shape.keys} if shape else {}
    fields = []
    for key in {**types, **texts}:
        text, declared = texts.get(key, ""), types.get(key, "")
        is_text = declared == "str" and text[:1] in ('"', "")
        if is_text and text:
            text = plain.parse(text, key)
        kind: Kind = "text" if is_text else "json"
        hint = "" if key in texts else "not set"
        fields.append(Field(f"edit.{key}", key, kind, text, hint, declared=declared))
    return fields


def preview_note(preview: EditPreview) -> str:
    keys = {}
    for key, after in preview.after.items():
        if key in preview.before:
            keys[key] = Folding().changes(diff(preview.before[key], after, (key,)), key)
        else:
            keys[key] = Folding().changes([Change((key,), "added", after=after)], key)
    return render("dialogs", "preview", preview, keys)
