"""Putting a run at its first step: on new input, where it paused, or at an old checkpoint."""

from typing import TYPE_CHECKING, Any

import msgspec

from stepgraph.errors import EmptyInputError, InvalidUpdateError, UsageError, suggest
from stepgraph.graph.commands import Command, Interrupt, Overwrite
from stepgraph.record.history import History
from stepgraph.record.models import ROOT_KEY, Checkpoint
from stepgraph.runtime import edits, events
from stepgraph.runtime.context import Config
from stepgraph.runtime.copies import copy_of
from stepgraph.runtime.keeper import Keeper
from stepgraph.runtime.run import Run
from stepgraph.runtime.session import Session, is_by_id
from stepgraph.runtime.signals import Pause

if TYPE_CHECKING:
    from stepgraph.runtime.calls import GraphCall


def start(run: Run, given: Any) -> None:
    """Makes START due, with the input as its result."""
    blueprint, keeper, written = run.blueprint, run.keeper, run.written
    shares = written is not None and keeper is None
    # The codec copies too, but `prepare` gives messages their ids before that.
    private = shares or (keeper is not None and not blueprint.prepared)
    job = edits.given_job(run, blueprint.start, given if private else copy_of(given))
    job.writes = [(key, value) for key, value in job.writes if key in blueprint.input.keys]
    if written is not None:
        remembers = blueprint.prepared if run.step >= 0 else ()
        job.writes = [
            (key, Overwrite(copy_of(value) if key in blueprint.impure else value))
            if key in written.seeded and key not in remembers
            else (key, value)
            for key, value in job.writes
        ]
    if run.step < 0:
        run.values = blueprint.initial([key for key, _ in job.writes])
    _set_limit(run)
    run.jobs = [job]
    run.step += 1
    if keeper is not None:
        keeper.state.take(job)
        keeper.notes.sources, keeper.notes.input = [], list(job.stored_writes)
        keeper.save("input", keeper.unchanged(run.values))
        if run.outer is None and keeper.journal.run is not None:
            keeper.journal.run.input = keeper.notes.input


def _set_limit(run: Run) -> None:
    run.stop = run.step + run.config["recursion_limit"] + 1


def _resume(run: Run) -> None:
    if run.lost:
        raise InvalidUpdateError(
            f"Node {run.lost!r} is due in this thread, but the graph no longer has it. "
            f"{suggest(run.lost, run.blueprint.nodes)} Restore it, or update the state as_node."
        )
    _set_limit(run)
    run.resumed = True


async def open_plain(run: Run, given: Any) -> None:
    """Opens a run that has no checkpointer."""
    if given is None:
        raise EmptyInputError("The input is None, and there is no checkpointer to go on from.")
    if not isinstance(given, Command):
        start(run, given)
    elif given.answers:
        raise UsageError("Command(resume=...) needs a graph that was compiled with a checkpointer.")
    else:
        await apply_command(run, given)


def addressed(history: History, config: Config) -> Checkpoint | None:
    """The checkpoint that a config names by id, if any."""
    given = config["configurable"].get("checkpoint_id")
    return history.find(given) if given else None


def open_thread(call: GraphCall, thread: str, given: Any) -> None:
    run, session = call.run, call.open_session(thread)
    run.keeper = keeper = Keeper(run, session)
    target = addressed(session.journal.history, run.config)
    command = given if isinstance(given, Command) else None
    if given is not None and command is None:
        call.begin("start")
        session.locate(target if target and not target.ns else None, afresh=call.options.afresh)
        if session.moment.root is not None:
            keeper.load(session.moment.root, None)
        start(run, given)
        return
    call.begin("resume")
    answers = command is not None and command.answers
    by_id = command is not None and (call.options.by_id or is_by_id(command.resume))
    ids = command.resume if command and by_id else () if answers else None
    session.locate(target, afresh=call.options.afresh, ids=ids)
    if target is not None and not (answers and session.at_tip):
        _replay(session, target)
    if command is not None and answers:
        session.answer(command.resume, by_id)
    if (root := session.moment.root) is not None:
        keeper.load(root, session.moment.tasks)
        _resume(run)
    elif command is None:
        raise EmptyInputError(
            f"The input is None, and thread {thread!r} has nothing to go on from."
        )


def _replay(session: Session, target: Checkpoint) -> None:
    """Marks a replay with a checkpoint. Unless the step is still open, its tasks are new."""
    if session.at_tip and (target.ns or target.source in ("update", "fork")):
        return
    session.moment.levels[target.ns] = session.copy(target, target.n, same_step=session.at_tip)


async def apply_command(run: Run, given: Any) -> None:
    """A Command as input may edit the state and add targets before the run goes on."""
    if isinstance(given, Command):
        if given.graph is not None:
            raise InvalidUpdateError("A Command given as input has no parent graph to address.")
        if given.update is not None or given.goto:
            change: Command[Any] = Command(update=given.update, goto=given.goto)
            await edits.edit(run, change, same_step=True, reroute=False)
            run.resumed = run.resumed and not given.goto
            _set_limit(run)
        elif not given.answers:
            raise EmptyInputError("The Command has no update, goto or resume.")
    if isinstance(given, Command | None):
        events.values(run)


async def open_subgraph(run: Run, given: Any, remembers: bool) -> None:
    """Goes on where this call of the subgraph stood, if it had begun, or else starts it."""
    outer, slot = run.outer, run.slot
    assert outer is not None and slot is not None
    may_exist = run.keeper is not None and (remembers or slot.resumes)
    if may_exist and await run.driver.with_record(_take_up, run, outer.id, slot.resumes):
        _resume(run)
        events.values(run)
        return
    if isinstance(given, Command) and not given.answers:
        await apply_command(run, given)
    elif isinstance(given, Command | None) and ROOT_KEY not in run.blueprint.keys:
        raise EmptyInputError(f"The subgraph in node {outer.name!r} has no input to start from.")
    else:
        start(run, given)


def _take_up(run: Run, task_id: str, resumes: bool) -> bool:
    """Loads what a subgraph has in the record, and tells whether that is this very call."""
    keeper = run.keeper
    assert keeper is not None
    if (found := keeper.session.latest(run.ns)) is None:
        return False
    history, (checkpoint, tasks) = keeper.journal.history, found
    if resumes and checkpoint.outer_task == task_id:
        keeper.load(checkpoint, tasks)
        if run.written is not None:
            run.written.recall(history, checkpoint)
        return True
    while checkpoint.outer_task == task_id:  # It remembers nothing of a failed attempt.
        if checkpoint.parent is None:
            return False
        checkpoint = history.checkpoint(checkpoint.parent)
    keeper.load(checkpoint, None)
    return False


def pass_pause_up(run: Run, pause: Pause, interrupts: list[Interrupt]) -> None:
    outer = run.outer
    assert outer is not None
    outer.paused = "question" if interrupts or outer.interrupts else pause.reason
    outer.interrupts = [*outer.interrupts, *interrupts]
    ids = {interrupt.id for interrupt in interrupts}
    rows = [row for job in run.jobs for row in (*(a.row for a in job.asked), *job.inner)]
    copies = [msgspec.structs.replace(row, inner=True) for row in rows if row.id in ids]
    outer.inner = [*outer.inner, *copies]
