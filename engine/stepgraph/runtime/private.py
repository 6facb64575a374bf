"""What this runtime keeps in the `private` field of checkpoints and tasks."""

from typing import Literal

import msgspec

from stepgraph.record.models import Checkpoint, Ref, Row, Task, Write

type Limits = tuple[float | None, float | None, Literal["auto", "heartbeat"]]
"""A Send's own timeout."""


class StepNotes(Row):
    sources: list[str] = []
    """The nodes whose routers chose the due tasks, to ask again after an edit."""
    parallel: bool = False
    """Whether those routers each saw only their own task's writes."""
    graph: int = 0
    """In a subgraph, its blueprint's signature."""
    slot: tuple[str, bool, bytes, int, int] | None = None
    input: list[Write] = []
    limits: dict[str, Limits | None] = {}


class TaskNotes(Row):
    returned: bool
    gotos: list[tuple[str, Ref | None, Limits | None]] = []
    handled: bytes = b""


_step, _task = msgspec.msgpack.Decoder(StepNotes), msgspec.msgpack.Decoder(TaskNotes)


def step_notes(checkpoint: Checkpoint) -> StepNotes:
    return _step.decode(checkpoint.private) if checkpoint.private else StepNotes()


def task_notes(task: Task) -> TaskNotes:
    return _task.decode(task.private) if task.private else TaskNotes(task.status == "done")
