"""What LangGraph needs back from a row, beyond what every reader sees: its `private` part."""

from typing import Any, NamedTuple

import msgspec

from stepgraph.bridge.internals import HANDLED, PREVIOUS
from stepgraph.record import codec
from stepgraph.record.history import History
from stepgraph.record.models import END, Checkpoint, Ref, Row, Task, Why
from stepgraph.record.values import Stored

RESULT_KEYS = {END: "result", PREVIOUS: "previous"}
"""The state keys under which an `@entrypoint`'s two channels are shown."""


class Sent(Row):
    """A Send."""

    node: str
    payload: Ref
    timeout: Any = None


class Schedule(NamedTuple):
    """A LangGraph checkpoint without the user's state."""

    head: dict[str, Any]
    """All its fields but `channel_values`."""
    metadata: dict[str, Any]
    parent: str | None
    signals: dict[str, Any]
    """The values of the channels that trigger nodes."""
    input: Ref | None
    sends: list[Sent | None] | None
    """Task ids depend on a Send's position, so an edit leaves `None` where it takes one out."""
    functional: bool

    @property
    def step(self) -> int:
        return int(self.metadata.get("step", -1))

    def pack(self) -> bytes:
        sends: Any = self.sends
        sends = sends and [s and [s.node, s.payload, s.timeout] for s in sends]
        return codec.encode([*self[:5], sends, self.functional])


class Entry(Row):
    """One of a task's writes."""

    channel: str
    value: Ref
    overwrite: bool = False
    sent: str = ""
    """The node of a Send, whose argument is the value."""
    timeout: bytes = b""


class Ledger(Row):
    """A task as LangGraph knows it."""

    id: str
    path: str
    entries: list[Entry] = []
    routes: list[tuple[str, bool, Why]] = []
    """Each node that it triggered, whether by a Send, and why."""
    unused: list[str] = []
    """The questions whose answers are stored, but have not yet reached the node."""

    @property
    def is_handled(self) -> bool:
        """Whether it failed, and its error handler took over."""
        return any(entry.channel == HANDLED for entry in self.entries)


_ledger = msgspec.msgpack.Decoder(Ledger)


def ledger_of(task: Task) -> Ledger | None:
    """`None` for a row that LangGraph must not see, such as the studio's edit."""
    return _ledger.decode(task.private) if task.private else None


def schedule_of(history: History, checkpoint: Checkpoint) -> tuple[Schedule, Stored]:
    stored = history.stored(msgspec.msgpack.decode(checkpoint.private))
    schedule = Schedule(*codec.decode(stored.data))
    sends: Any = schedule.sends
    return schedule._replace(sends=sends and [s and Sent(*s) for s in sends]), stored
