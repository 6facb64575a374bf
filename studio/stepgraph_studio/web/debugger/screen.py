"""What a session shows around the frames: status, controls, notices, live tasks and forms."""

import time

from stepgraph.record.models import Failure
from stepgraph_studio.analysis.picture import node_key
from stepgraph_studio.web.debugger.draft import is_chat
from stepgraph_studio.web.debugger.protocol import Place, Update
from stepgraph_studio.web.debugger.session import Session
from stepgraph_studio.web.debugger.status import Status, Tone, at_rest, names
from stepgraph_studio.web.views.templates import render
from stepgraph_studio.workspace import RunningTask

_READING = ["note", "export", "compare"]
"""The controls that need nothing but steps."""


class Screen:
    """Remembers what the page has, so that only what changed is sent."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._regions: dict[str, str] = {}
        self._settled = ""

    def update(self, *, acted: bool = False) -> Update:
        session, workspace = self._session, self._session.workspace
        status = _status(session)
        regions = _regions(session, status)
        changed = {name: html for name, html in regions.items() if self._regions.get(name) != html}
        self._regions = regions
        if status.tone != "running":  # The page around need not be redrawn for every step.
            self._settled = status.tone
        graphs = tuple(f"{info.id} {info.state}" for info in workspace.graphs())
        thread = session.thread_id if session.thread else ""
        return Update(
            regions=changed,
            extent=session.take_extent(),
            place=Place(session.info.id, thread, self._settled, graphs),
            enabled=_enabled(session, status) + (_READING if session.scene.steps else []),
            running=[node_key(*task.path) for task in _innermost(session)],
            breakpoints=[node_key(*path) for path in workspace.breakpoints(session.info.id)],
            has_code=session.info.state != "recorded",
            acted=acted,
            now=time.time(),
        )


def _regions(session: Session, status: Status) -> dict[str, str]:
    shape, draft, dialog = session.scene.shape, session.draft, session.dialog
    can_add = session.thread is not None and not session.scene.pending
    investigation, missing = session.investigation, []
    if session.thread and status.tone in ("paused", "failed") and session.live.state == "idle":
        missing = session.workspace.missing_settings(session.thread_id)
    return {
        "graph": session.drawing,
        "status": render("session", "status", status),
        "branches": render("session", "branches", session.scene.trail),
        "notices": render("session", "notices", session, _run_failure(session), missing),
        "live": render("session", "live", session.scene, _innermost(session), investigation),
        "questions": render("forms", "questions", session.scene, session.open_questions()),
        "input_header": render("forms", "input_header", session, draft.form(shape) is None),
        "input_fields": render("forms", "input_fields", draft, shape),
        "input_json": render("forms", "input_json", draft, draft.json_beside(shape)),
        "input_footer": render("forms", "input_footer", can_add, is_chat(shape)),
        "welcome": render("teaching", "welcome", session.info) if _is_new(session) else "",
        **investigation.regions(session.scene, session.live),
        "dialog": dialog.html if dialog else "",
        "dialog_note": dialog.note if dialog else "",
    }


def _is_new(session: Session) -> bool:
    """Whether these are the samples, and none of them has ever been run."""
    workspace = session.workspace
    is_idle = workspace.project.samples and not session.thread_id and not session.info.error
    return is_idle and not workspace.record.threads(limit=1)


def _status(session: Session) -> Status:
    thread, live, pending = session.thread, session.live, session.scene.pending
    if live.working:
        if live.notice:
            return Status("running", "waiting for a worker")
        nodes = names(node_key(*task.path) for task in _innermost(session))
        return Status("running", f"running {nodes}" if live.state == "running" else live.state)
    if thread is None:
        words = {"loading": "loading", "failed": "cannot load", "recorded": "read only"}
        tone: Tone = "failed" if session.info.state == "failed" else "idle"
        return Status(tone, words.get(session.info.state, "ready"))
    if live.state == "held":
        at_breakpoint = any(gate.reason == "breakpoint" for gate in live.gates)
        return at_rest(pending, lead="breakpoint" if at_breakpoint else "paused")
    if thread.status == "running" and session.workspace.record.is_busy(thread.id):
        return Status("running", "running in another process")
    if _run_failure(session):
        return Status("failed", "failed")
    lost = thread.status == "running" and session.branch is None
    return at_rest(pending, lead="cut off" if lost else "paused")


def _run_failure(session: Session) -> Failure | None:
    """A failure that belongs to no task, such as a recursion limit or a worker's exit."""
    thread, scene = session.thread, session.scene
    if not (thread and scene.trail) or thread.status != "failed" or session.branch is not None:
        return None
    if session.live.working or any(item.status == "failed" for item in scene.pending):
        return None
    runs = scene.trail.timeline.runs
    return runs[max(runs)].error if runs else None


def _innermost(session: Session) -> list[RunningTask]:
    tasks = session.live.tasks if session.live.working else ()
    enclosing = {task.path[:depth] for task in tasks for depth in range(1, len(task.path))}
    return [task for task in tasks if task.path not in enclosing]


def _enabled(session: Session, status: Status) -> list[str]:
    if session.live.working:
        return ["stop"] if session.awaiting == "step" else ["step", "stop"]
    if status.tone == "running" or session.info.state not in ("ready", "loading"):
        return ["stop"] if session.live.state == "held" else []
    allowed = {
        "run": session.info.shape is not None,
        "step": session.info.shape is not None,
        "continue": bool(session.scene.pending),
        "stop": session.live.state == "held",
        "edit": bool(session.scene.steps),
        "rerun": bool(session.scene.steps),
        "try_node": bool(session.scene.steps),
    }
    return [action for action, is_allowed in allowed.items() if is_allowed]
