"""The actions of watches and stacks."""

from typing import Any

from stepgraph_studio.web.debugger.actions import action
from stepgraph_studio.web.debugger.protocol import Act
from stepgraph_studio.web.debugger.session import Session
from stepgraph_studio.workspace import RunningTask, Watch


@action
def add_watch(session: Session, act: Act) -> None:
    expression = act.fields.get("watch", "").strip()
    watches = session.workspace.watches(session.info.id)
    if expression and all(watch.expression != expression for watch in watches):
        session.workspace.set_watches(session.info.id, (*watches, Watch(expression)))
    session.investigation.watches_added += 1


@action
def remove_watch(session: Session, act: Act) -> None:
    watches = session.workspace.watches(session.info.id)
    others = (watch for watch in watches if watch.expression != act.value)
    session.workspace.set_watches(session.info.id, others)


@action
def pause_on_watch(session: Session, act: Act) -> None:
    pause: Any
    pause, _, expression = act.value.partition(":")
    watches = session.workspace.watches(session.info.id)
    changed = (Watch(expression, pause) if w.expression == expression else w for w in watches)
    session.workspace.set_watches(session.info.id, changed)


@action
def toggle_stack(session: Session, act: Act) -> None:
    is_shown = session.investigation.followed == act.value
    session.investigation.follow(session.thread_id, None if is_shown else _task(session, act.value))


@action
def poll_stack(session: Session, act: Act) -> None:
    session.investigation.follow(session.thread_id, _task(session, session.investigation.followed))


def _task(session: Session, id: str) -> RunningTask | None:
    return next((task for task in session.live.tasks if task.id == id), None)
