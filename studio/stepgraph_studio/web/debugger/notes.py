"""Writing a note on a step."""

from stepgraph.record.notes import write_note
from stepgraph_studio.web.debugger.actions import action, open_dialog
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
    dialog = open_dialog(session, Dialog)
    text = "" if act.value == "delete" else act.fields.get("note")
    if text is not None:
        record = session.workspace.record
        write_note(record, session.thread_id, dialog.checkpoint, text.strip())
    session.close_dialog()
