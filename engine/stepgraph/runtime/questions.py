"""`interrupt`, and telling a node's questions apart when it runs again.

A node that paused runs again from its start, so each call must find its own earlier question.
Calls made one after another by the node's own thread or task match by position. Calls made beside
each other, from other threads or tasks, match by content, since their order is luck. Subgraph calls
find their own checkpoints the same way.
"""

import contextlib
import hashlib
import threading
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

lazy from pydantic import TypeAdapter

from stepgraph.errors import CodecError
from stepgraph.graph.commands import Interrupt
from stepgraph.record import codec
from stepgraph.record.models import Question
from stepgraph.runtime.context import current_job, running
from stepgraph.runtime.drivers import Place, here
from stepgraph.runtime.job import Job
from stepgraph.runtime.signals import Pause

__all__ = ["Asked", "Pause", "Slot", "interrupt", "lane", "open_call", "take_slot"]


@dataclass(slots=True, eq=False)
class _Entry:
    lane: str
    concurrent: bool
    content: bytes


@dataclass(slots=True, eq=False)
class Asked(_Entry):
    row: Question
    answer: bytes | None = None


@dataclass(slots=True, eq=False)
class Slot(_Entry):
    """One call of a subgraph. Each after the first adds its number to the namespace."""

    number: int
    began: int
    """The thread's last row at the time."""
    resumes: bool = True
    """Whether an earlier run made it. Otherwise it starts afresh, even over a failed attempt's."""


_lane: ContextVar[tuple[Job, str, Place] | None] = ContextVar("stepgraph_lane", default=None)
_lock = threading.RLock()


@contextlib.contextmanager
def lane(key: str) -> Iterator[None]:
    """Gives one of a node's parallel parts, such as a tool call, its own sequence of questions."""
    job = running.get()
    token = _lane.set((job, f"{_where(job)[0]}/{key}", here()) if job else None)
    try:
        yield
    finally:
        _lane.reset(token)


def _where(job: Job) -> tuple[str, bool]:
    """The caller's lane, and whether it runs beside that lane's own thread or task."""
    current = _lane.get()
    key, place = current[1:] if current and current[0] is job else (job.phase, job.place)
    if place is None:
        return key, False
    thread, task = here()
    waiter = place[1]
    while waiter is not None and waiter is not task:  # A task that is awaited alone is in line.
        waiter = getattr(waiter, "_fut_waiter", None)
    return key, thread != place[0] or waiter is not task


def _match[Entry: _Entry](
    free: Sequence[Entry], key: str, concurrent: bool, content: bytes
) -> Entry | None:
    in_line = (entry for entry in free if entry.lane == key and not entry.concurrent)
    alike = (entry for entry in free if entry.lane == key and entry.content == content)
    return (None if concurrent else next(in_line, None)) or next(alike, None)


def take_slot(job: Job, signature: int, given: Any) -> Slot:
    """The slot for a job's call of the subgraph with that signature."""
    key, concurrent = _where(job)
    keeper, content = job.run.keeper, signature.to_bytes(4)
    if concurrent and keeper:
        with contextlib.suppress(CodecError):  # The subgraph will name the key that is at fault.
            content += hashlib.blake2b(codec.encode(given), digest_size=12).digest()
    with _lock:
        if job.slots is None:
            job.slots = keeper.session.slots(job) if keeper else []
            job.free_slots = job.slots.copy()
        # After an edit, the node may call another of its graphs where it called the first.
        named = job.node.graphs() if job.free_slots else ()
        others = {graph.blueprint.signature for graph in named} - {signature}
        fitting = [s for s in job.free_slots if int.from_bytes(s.content[:4]) not in others]
        if slot := _match(fitting, key, concurrent, content):
            job.free_slots.remove(slot)
        else:
            number = job.slots[-1].number + 1 if job.slots else 0
            began = keeper.journal.thread.last if keeper else 0
            slot = Slot(key, concurrent, content, number, began, resumes=False)
            job.slots.append(slot)
    return slot


@contextlib.contextmanager
def open_call(job: Job) -> Iterator[None]:
    """Lets a job that pauses wait for a subgraph that it left running, as `gather` does."""
    over = threading.Lock()
    with over:
        with _lock:
            job.open_calls = [*job.open_calls, over]
        try:
            yield
        finally:
            with _lock:
                job.open_calls = [other for other in job.open_calls if other is not over]


def interrupt(value: Any, *, response_schema: Any = None) -> Any:
    """Pauses the run with a question; when the node runs again with an answer, returns that.

    `response_schema` is a type, to which the answer is converted, or a JSON Schema.
    """
    job = current_job("interrupt")
    adapter = None
    if response_schema is not None and not isinstance(response_schema, dict):
        adapter = TypeAdapter(response_schema)
        response_schema = adapter.json_schema()
    if not job.active:  # A straggler from an attempt that is over.
        raise Pause
    with _lock:
        holder, asked = _find(job, value, response_schema, adapter is not None)
    if asked.answer is None and holder.run.keeper:
        holder.run.keeper.session.offer(holder, asked, adapter)
    if asked.answer is not None:
        answer = codec.decode(asked.answer)
        return adapter.validate_python(answer) if adapter else answer
    with _lock:
        job.paused = "question"
        job.interrupts = [*job.interrupts, Interrupt(value, asked.row.id, response_schema)]
    raise Pause


def _find(job: Job, value: Any, schema: Any, typed: bool) -> tuple[Job, Asked]:
    """The question that this call asks, and the nearest job with a record to keep it in."""
    key, concurrent = _where(job)
    holder = job
    while holder.run.keeper is None and holder.run.outer and (slot := holder.run.slot):
        call = slot.content.hex() if slot.concurrent else slot.number
        key = f"{slot.lane}/{call}/{holder.run.step}/{holder.name}/{holder.index}/{key}"
        concurrent, holder = concurrent or slot.concurrent, holder.run.outer
    keeper = holder.run.keeper
    try:
        content = codec.encode(value) if keeper else b""
    except CodecError as error:
        raise CodecError(f"The question of node {job.name!r} cannot be stored: {error}.") from None
    free = [asked for asked in holder.asked if id(asked) not in holder.taken]
    asked = _match(free, key, concurrent, content)
    if asked is None:
        peers = [e for e in holder.asked if (e.lane, e.concurrent) == (key, concurrent)]
        position = sum(peer.content == content or not concurrent for peer in peers)
        name = f"{holder.ns}\0{key}\0{position}".encode(errors="replace") + content * concurrent
        row = Question(hashlib.blake2b(name, digest_size=16).hexdigest(), b"", time.time())
        asked = Asked(key, concurrent, b"", row)
        holder.asked = [*holder.asked, asked]
    holder.taken |= {id(asked)}
    if keeper and asked.answer is None:
        put, row = keeper.journal.put, asked.row
        asked.row = Question(
            row.id,
            row.value if asked.content == content else put(content).ref,
            row.asked,
            schema=None if schema is None else put(codec.encode(schema)).ref,
            typed=typed,
            lane=asked.lane,
            concurrent=asked.concurrent,
        )
        asked.content = content
    return holder, asked
