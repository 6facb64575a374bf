"""Writing a note on a step."""

from stepgraph.errors import UsageError
from stepgraph.record.notes import write_note
from stepgraph_studio.web.debugger.actions import action
from stepgraph_studio.web.debugger.dialogs import Dialog
from stepgraph_studio.web.debugger.protocol import Act
from stepgraph_studio.web.debugger.session import Session
from stepgraph_studio.web.views.templates import render


@action
def note(session: Session, act: Act) -> None:
    position = session.trail.position(act.checkpoint)
    checkpoint = session.trail.steps[position].checkpoint.n
    html = render("teaching", "note_dialog", position, session.scene.notes.get(checkpoint, ""))
    session.dialog = Dialog(html=html, checkpoint=checkpoint)


@action
def save_note(session: Session, act: Act) -> None:
    if session.dialog is None:
        raise UsageError("That dialog has closed. Open it again.")
    text = "" if act.value == "delete" else act.fields.get("note")
    if text is not None:
        record = session.workspace.record
        write_note(record, session.thread_id, session.dialog.checkpoint, text.strip())
    session.dialog = None
