"""The Edit state dialog."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from stepgraph.errors import UsageError
from stepgraph.record.shape import Shape
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.changes import differences
from stepgraph_studio.analysis.picture import shape_at
from stepgraph_studio.web.debugger.actions import action, follow, open_dialog, resume, would_rerun
from stepgraph_studio.web.debugger.dialogs import Dialog
from stepgraph_studio.web.debugger.forms import Field, Kind
from stepgraph_studio.web.debugger.protocol import Act
from stepgraph_studio.web.debugger.session import Session
from stepgraph_studio.web.views.templates import render
from stepgraph_studio.web.views.values import Folding
from stepgraph_studio.workspace import EditPreview

_LARGE = 100_000
"""In stored bytes. A browser is slow to lay out a text box that holds much more."""


@dataclass(slots=True, kw_only=True)
class EditDialog(Dialog):
    fields: list[Field]
    closed: Mapping[str, int] = field(default_factory=dict)
    """The keys whose values are too large to send unasked, with their sizes."""
    typed: Mapping[str, str] = field(default_factory=dict)
    """What had been changed when it was last drawn."""

    def texts(self, since: Mapping[str, str]) -> dict[str, str]:
        """The changed keys, as JSON."""
        typed = {**self.typed, **since}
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


@action
def edit(session: Session, act: Act) -> None:
    _draw_editor(session, act.checkpoint, lambda key, size: size > _LARGE, {})


@action
def open_value(session: Session, act: Act) -> None:
    old = open_dialog(session, EditDialog)
    typed, closed = {**old.typed, **act.fields}, old.closed.keys() - {act.value}
    _draw_editor(session, old.checkpoint, lambda key, size: key in closed, typed)
    preview_edit(session, act)


def _draw_editor(
    session: Session,
    checkpoint: int,
    is_closed: Callable[[str, int], bool],
    typed: Mapping[str, str],
) -> None:
    position, history = session.trail.position(checkpoint), session.trail.timeline.history
    refs = history.refs(history.checkpoint(checkpoint))
    sizes = {key: len(history.stored(ref).data) for key, ref in refs.items()}
    closed = {key: size for key, size in sizes.items() if is_closed(key, size)}
    texts = {
        key: "" if key in closed else plain.to_text(history.inert(ref), indent=2)
        for key, ref in refs.items()
    }
    shape = shape_at(session.scene.shape, session.trail.steps[position].scope)
    fields = [replace(f, text=typed.get(f.name, f.text)) for f in edit_fields(texts, shape)]
    repeated = would_rerun(session, checkpoint)
    session.dialog = EditDialog(
        html=render("dialogs", "edit", session.scene, position, fields, closed, repeated),
        note=render("dialogs", "no_changes"),
        checkpoint=checkpoint,
        fields=fields,
        closed=closed,
        typed=typed,
    )


@action
def preview_edit(session: Session, act: Act) -> None:
    if not isinstance(dialog := session.dialog, EditDialog):
        return  # It was closed while the reader typed.
    dialog.note = render("dialogs", "no_changes")
    if texts := dialog.texts(act.fields):
        preview = session.workspace.preview_edit(session.thread_id, texts, dialog.checkpoint)
        dialog.note = preview_note(preview)


@action
def save_edit(session: Session, act: Act) -> None:
    dialog = open_dialog(session, EditDialog)
    if not (texts := dialog.texts(act.fields)):
        raise UsageError("Nothing has been changed.")
    settings = session.draft.settings(session.scene.shape, act.fields)
    session.workspace.save_edit(session.thread_id, texts, dialog.checkpoint, settings=settings)
    follow(session, "")
    session.refresh()
    if act.value == "continue" and session.scene.pending:
        resume(session, act, None)
