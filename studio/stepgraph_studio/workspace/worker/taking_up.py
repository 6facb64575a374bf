"""Doing what is left of work that another process began, as far as the record shows it undone."""

from collections.abc import Mapping
from typing import Any

from stepgraph.errors import DisconnectedError, ThreadBusyError, UsageError
from stepgraph.record.history import History, Moment
from stepgraph.record.models import START, Failure, PauseReason, Status, node_path
from stepgraph.record.orders import Orders
from stepgraph.record.shape import Shape
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Request, Runner
from stepgraph_studio.analysis import plain, waiting
from stepgraph_studio.analysis.picture import shape_at
from stepgraph_studio.workspace import protocol, recorded
from stepgraph_studio.workspace.worker import running

_MOST_RUNS = 4
"""A run that keeps taking its process down is given up after this many that stored no step."""
_GIVEN_UP = Failure("WorkerExited", "Its process kept ending.")


def carry_out_once(record: Record, order: protocol.Order, runner: Runner, request: Request) -> None:
    """For an order from the record. Under the thread's claim, it is marked before it acts."""
    orders, thread = Orders(record.db), request.thread
    with record.db.claims.lend(thread):
        ticket, found = orders.get(order.ticket), record.thread(thread)
        if ticket is None or ticket.outcome is not None:
            return
        if ticket.begun is None:
            orders.begin(ticket.id, found.last if found else 0)
        if found and ticket.begun is not None and record.history(thread).runs(after=ticket.begun):
            _take_up(record, order, runner, request, ticket.begun)
        else:
            running.carry_out(order, runner, request)
        if record.thread(thread) and recorded.lost_its_record(record.history(thread)):
            raise DisconnectedError(f"The run lost its connection to {record.db.name}.")


def is_unsettled(record: Record, order: protocol.Order, error: BaseException) -> bool:
    """Whether an error only says that the order cannot be carried out just now."""
    if not order.ticket or not isinstance(error, ThreadBusyError):
        return isinstance(error, DisconnectedError)
    try:
        ticket = Orders(record.db).get(order.ticket)
    except DisconnectedError:
        return True
    return order.decided or (ticket is not None and ticket.begun is not None)


def _take_up(
    record: Record, order: protocol.Order, runner: Runner, request: Request, begun: int
) -> None:
    history = record.history(request.thread)
    if any(run.origin != request.origin or run.kind == "edit" for run in history.runs(after=begun)):
        raise UsageError("The run's worker was lost, and someone else has taken the thread over.")
    thread = history.thread
    has_stepped = order.step and any(
        task.status == "done" and task.node != START for task in history.task_rows(after=begun)
    )
    if not recorded.was_cut_short(history):
        if history.runs()[-1].ended is None:  # It was held.
            close(record, thread.id, thread.status, thread.reason)
    elif order.input is not None and not history.checkpoints(after=begun):
        if not _gives_up(record, history, begun):  # Its input was never stored.
            running.carry_out(order, runner, request)
    else:
        still_open = {question.id for _, question in history.moment().questions()}
        answers = {
            id: plain.parse(text, "The answer")
            for id, text in order.answers.items()
            if id in still_open
        }
        request.checkpoint, request.afresh = None, False
        go_on(record, runner, request, begun, answers, hold="step" if has_stepped else "")


def go_on(
    record: Record,
    runner: Runner,
    request: Request,
    begun: int,
    answers: Mapping[str, Any],
    hold: PauseReason = "",
) -> None:
    """Resumes at the tip, or closes the run if it has come to its end, or should `hold`.

    A resume passes whatever pause it starts at, so one that was reached since `begun`, and that
    nobody has seen, must end the run here.
    """
    history = record.history(request.thread)
    moment = history.moment()
    if moment.root is None or not moment.root.due:
        close(record, request.thread, "finished")
    elif reason := _unseen_pause(history, moment, runner.describe(), begun) or hold:
        close(record, request.thread, "paused", reason)
    elif not _gives_up(record, history, begun):
        runner.resume(request, answers or None)


def close(
    record: Record,
    thread: str,
    status: Status,
    reason: PauseReason = "",
    error: Failure | None = None,
) -> None:
    journal = record.journal(thread, record.history(thread).thread.runtime)
    last = journal.history.runs()[-1]
    journal.run = last if last.ended is None or error else None
    journal.end(status, reason, error)
    journal.flush()


def _gives_up(record: Record, history: History, begun: int) -> bool:
    since = max([begun, *(level.n for level in history.moment().levels.values())])
    if is_hopeless := len(history.runs(after=since)) >= _MOST_RUNS:
        close(record, history.thread.id, "failed", error=_GIVEN_UP)
    return is_hopeless


def _unseen_pause(history: History, moment: Moment, shape: Shape, begun: int) -> PauseReason:
    for level in moment.levels.values():
        graph = shape_at(shape, node_path(level.ns))
        if graph and graph.interrupt_after and level.source == "loop" and level.opened > begun:
            ran = {history.task(n).node for n in level.ran} - {START}
            if level.due and ran and not ran.union("*").isdisjoint(graph.interrupt_after):
                return "after"
    is_new = (item.checkpoint.opened > begun for item in waiting.guarded(moment, shape))
    return "before" if any(is_new) else ""
