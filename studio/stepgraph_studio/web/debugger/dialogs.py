"""The debugger's dialogs. Each is drawn once; only its `note` changes while it is open."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from stepgraph.record.shape import Shape
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.changes import differences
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

    def refresh(self) -> None:
        """Takes in what has been answered in the background."""

    def close(self) -> None:
        """Ends what it had started."""


@dataclass(slots=True, kw_only=True)
class AnswerDialog(Dialog):
    form: AnswerForm
    typed: Mapping[str, str] = field(default_factory=dict)
    """What its fields were drawn with."""


@dataclass(slots=True, kw_only=True)
class EditDialog(Dialog):
    fields: list[Field]

    def texts(self, typed: Mapping[str, str]) -> dict[str, str]:
        """The changed keys, as JSON."""
        return {
            one.key: plain.to_text(typed[one.name]) if one.kind == "text" else typed[one.name]
            for one in self.fields
            if one.name in typed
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
    keys = Folding().by_key(differences(preview.before, preview.after))
    return render("dialogs", "preview", preview, keys)
