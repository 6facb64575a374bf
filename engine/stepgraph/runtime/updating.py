"""`update_state` from end to end: claim the thread, find the checkpoint, store the edit."""

import contextlib
from collections.abc import Callable
from typing import Any

from stepgraph.errors import InvalidUpdateError, UsageError
from stepgraph.record.models import END, START, Checkpoint, PauseReason
from stepgraph.runtime import edits, opening, snapshots
from stepgraph.runtime.calls import GraphCall
from stepgraph.runtime.context import Config
from stepgraph.runtime.keeper import Keeper
from stepgraph.runtime.private import step_notes
from stepgraph.runtime.questions import Slot
from stepgraph.runtime.run import Run
from stepgraph.runtime.session import Session, thread_of

COPY, INPUT = "__copy__", "__input__"


async def update(
    call: GraphCall, make: Callable[[Run], Any], as_node: str | None, *, store: bool = True
) -> tuple[Checkpoint, Config]:
    """Applies the update that `make` gives for the addressed graph, and returns the checkpoint."""
    assert call.record is not None
    thread = thread_of(call.run.config["configurable"])
    with call.record.claim(thread) if store else contextlib.nullcontext():
        session = call.open_session(thread)
        session.closed = not store
        status, reason = session.journal.thread.status, session.journal.thread.reason
        call.begin("edit")
        run, level = _load(call, session)
        checkpoint = await _apply(run, session, level, make(run), as_node)
        assert run.keeper is not None
        if checkpoint.ns and session.at_tip and checkpoint.ns not in session.moment.levels:
            session.journal.end(status, reason)
        else:
            _end(call, session, checkpoint, reason)
        await run.driver.with_record(session.write)
    view = snapshots.Snapshots(session.journal.history, call.graph.blueprint_at)
    return checkpoint, view.config(checkpoint, checkpoint.n)


def _load(call: GraphCall, session: Session) -> tuple[Run, Checkpoint | None]:
    run, history = call.run, session.journal.history
    target = opening.addressed(history, run.config)
    if target is None and (ns := run.config["configurable"].get("checkpoint_ns")):
        target = snapshots.latest(history, ns, history.line())
        if target is None:
            raise UsageError(f"Thread {history.thread.id!r} has no subgraph state under {ns!r}.")
    remembered = target is not None and target.ns != "" and ":" not in target.ns
    if remembered and target == history.latest(target.ns if target else "", history.line()):
        session.locate(None)  # The state that a subgraph keeps between calls has no step to fork.
    else:
        session.locate(target, afresh=call.options.afresh)
    level = target or session.moment.root
    if level is not None and level.ns:
        root, run = run, Run(call.graph.graph_at(level).blueprint, run.driver, run.config)
        run.ns, run.context, run.store = level.ns, root.context, root.store
        run.slot = (slot := step_notes(level).slot) and Slot(*slot)
    run.keeper = Keeper(run, session)
    if level is not None:
        run.keeper.load(level, session.moment.tasks if session.at_tip else {})
    for job in () if session.at_tip else run.jobs:
        job.id = ""
    run.stop = run.step + run.config["recursion_limit"]
    return run, level


async def _apply(
    run: Run, session: Session, level: Checkpoint | None, values: Any, as_node: str | None
) -> Checkpoint:
    assert run.keeper is not None
    if as_node == COPY:
        if level is None or values:
            raise InvalidUpdateError(f"{COPY} takes an existing checkpoint, and no values.")
        return session.copy(level, level.parent, same_step=False)
    if as_node == INPUT:
        opening.start(run, values)
    elif as_node == END and values is None:
        await edits.skip_step(run)
    elif as_node is not None or level is None:
        await edits.edit_as(run, as_node or START, values)
    else:
        await edits.edit(run, values, same_step=session.at_tip)
    assert run.keeper.checkpoint is not None
    return run.keeper.checkpoint


def _end(call: GraphCall, session: Session, checkpoint: Checkpoint, reason: PauseReason) -> None:
    """The thread waits for what it waited for before, if that still stands."""
    if not checkpoint.due and not checkpoint.ns:
        session.journal.end("finished")
        return
    same_step = session.at_tip and checkpoint.opened != checkpoint.n
    due = {due.id for due in checkpoint.due}
    if reason == "question":
        stands = same_step and any(
            t.id in due and t.status == "paused" for t in session.moment.tasks.values()
        )
    else:
        guarded = call.graph.graph_at(checkpoint).interrupt_before
        held = any(due.node in guarded or "*" in guarded for due in checkpoint.due)
        stands = session.at_tip and (reason != "before" or same_step or held)
    session.journal.end("paused", reason if reason and stands else "stopped")
