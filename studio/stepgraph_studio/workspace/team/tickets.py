"""Reading and writing the parts of an order's row that the record leaves opaque."""

import msgspec
from msgspec.structs import replace

from stepgraph.record.decisions import Decisions
from stepgraph.record.models import Failure
from stepgraph.record.orders import Orders, Ticket
from stepgraph.record.store import Record
from stepgraph_studio.workspace import protocol, recovery
from stepgraph_studio.workspace.runs import Active

type Steering = protocol.Proceed | protocol.Halt | protocol.Breakpoints
pack = msgspec.msgpack.encode


def order_of(ticket: Ticket) -> protocol.Order:
    """Without watches: they are code, and a worker runs none that comes from the record."""
    order = msgspec.msgpack.decode(ticket.body, type=protocol.Order)
    return replace(order, ticket=ticket.id, watches=())


def steer(orders: Orders, id: str, command: Steering) -> None:
    orders.steer(id, msgspec.json.encode(command).decode())


def steering_of(ticket: Ticket) -> list[Steering]:
    return msgspec.json.Decoder(Steering).decode_lines(ticket.steering)


def halt_of(ticket: Ticket) -> protocol.Halt | None:
    return next((each for each in steering_of(ticket) if isinstance(each, protocol.Halt)), None)


def progress_of(ticket: Ticket) -> protocol.Progress:
    if not ticket.progress:
        return protocol.Progress(ticket.thread)
    return msgspec.msgpack.decode(ticket.progress, type=protocol.Progress)


def outcome_of(ticket: Ticket) -> protocol.Ended:
    return msgspec.msgpack.decode(ticket.outcome or b"", type=protocol.Ended)


def end_halted(record: Record, ticket: Ticket) -> None:
    """Ends a halted order that no process is at work on, and any run that it left open."""
    order = order_of(ticket)
    if record.thread(ticket.thread) is not None:
        errands = Decisions(record.db).errands(ticket.thread) if order.decided else []
        begun = next((errand.begun for errand in errands if errand.begun), ticket.begun)
        if begun is not None and record.history(ticket.thread).runs(after=begun):
            tasks = {task.id: task for task in progress_of(ticket).tasks}
            active = Active(order, since=0, halt=halt_of(ticket), tasks=tasks)
            recovery.close_run(record, active, Failure("Stopped", ""))
            if errands:
                Decisions(record.db).stop(ticket.thread)
    Orders(record.db).end(ticket.id, ticket.worker, pack(protocol.Ended(ticket.thread)))
