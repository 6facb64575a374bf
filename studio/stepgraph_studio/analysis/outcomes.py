"""What came of one task, in a form that can be set beside another from a different record."""

from msgspec import Struct

from stepgraph.record.history import History
from stepgraph.record.models import END, Checkpoint, Failure, Task


class Outcome(Struct, frozen=True):
    writes: dict[str, list[bytes]]
    """Encoded, and before any reducer. A subgraph may write a key several times."""
    in_place: tuple[str, ...]
    next: tuple[str, ...] | None
    """Where its edges and routers led, joins apart. `None` if its step was not completed."""
    seconds: float
    tokens: int
    error: Failure | None


def outcome_of(history: History, task: Task, after: Checkpoint | None) -> Outcome:
    writes: dict[str, list[bytes]] = {}
    for write in task.writes:
        writes.setdefault(write.key, []).append(history.stored(write.value).data)
    for write in task.in_place:
        writes.setdefault(write.key, [history.stored(write.value).data])
    targets = None
    if after is not None:
        led = [(due.node, due.why) for due in after.due] + [(w.node, w.why) for w in after.waiting]
        targets = {
            node
            for node, reasons in (*led, (END, after.ended))
            if any(why.source == task.node and why.kind != "join" for why in reasons)
        }
    return Outcome(
        writes,
        tuple(write.key for write in task.in_place),
        None if targets is None else tuple(sorted(targets)),
        task.ended - task.started,
        sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in task.calls),
        task.error,
    )
