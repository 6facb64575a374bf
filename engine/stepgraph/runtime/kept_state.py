"""A run's state beside its stored bytes. This is what keeps history true.

- What enters the state is a decoded copy of what was stored. So the state never shares an object
  with a caller or a node's globals, and is exactly what a new process would load.
- Every value that can change is encoded again after each step. A difference that no write explains
  is a change in place: it is kept, and marked on the task.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stepgraph.errors import CodecError
from stepgraph.graph.blueprint import Blueprint
from stepgraph.graph.commands import Overwrite
from stepgraph.graph.schema import Values
from stepgraph.record import codec
from stepgraph.record.codec import ATOMS
from stepgraph.record.delta import header_size
from stepgraph.record.journal import Journal
from stepgraph.record.models import Checkpoint, Ref, Write
from stepgraph.record.values import Stored
from stepgraph.runtime.job import Job
from stepgraph.runtime.reduce import blame
from stepgraph.runtime.updates import who


class KeptState:
    def __init__(self, journal: Journal, blueprint: Blueprint, near: Mapping[str, Stored]) -> None:
        """`near` holds values of the same thread that this state's may resemble."""
        self._journal, self._blueprint = journal, blueprint
        self.stored: dict[str, Stored] = {}
        self._near = near
        self._map: Stored | None = None
        self._written: dict[str, Stored] = {}
        """The last write to each key, which the next is likely to resemble."""

    def load(self, checkpoint: Checkpoint) -> Values:
        history = self._journal.history
        values = history.values(checkpoint)
        self._map = history.stored(checkpoint.state)
        self.stored = {key: history.stored(ref) for key, ref in history.refs(checkpoint).items()}
        return values

    def restored(self, values: Values) -> Values:
        """The state as it was last stored, whatever has happened to it since."""
        return {key: self.fresh(key, value) for key, value in values.items()}

    def fresh(self, key: str, value: Any) -> Any:
        if type(value) in ATOMS:
            return value
        return codec.decode(self.stored[key].data if key in self.stored else codec.encode(value))

    def differs(self, job: Job, key: str, value: Any) -> bool:
        return self._changed(key, _encode(job, key, value, known=True))

    def _changed(self, key: str, data: bytes) -> bool:
        old = self.stored.get(key)
        # A value stored by other code may encode differently today without having changed.
        return old is None or (old.data != data and codec.encode(codec.decode(old.data)) != data)

    def take(self, job: Job) -> None:
        """Stores a job's writes and changed copies, and leaves it with decoded ones."""
        writes, rows = [], []
        for key, value in job.writes:
            overwrite = type(value) is Overwrite
            plain = value.value if overwrite else value
            old = self.stored.get(key)
            near = old if old and type(old.ref) is int else self._near.get(key)
            stored = self._written[key] = self._journal.put(_encode(job, key, plain), near)
            rows.append(Write(key, stored.ref, overwrite))
            if type(plain) not in ATOMS:
                if plain is job.run.values.get(key) and self._changed(key, stored.data):
                    job.stored_in_place = {**job.stored_in_place, key: stored}
                plain = codec.decode(stored.data)
            writes.append((key, Overwrite(plain) if overwrite else plain))
        job.writes, job.stored_writes = writes, rows
        if job.in_place:
            job.in_place = {key: self._mark(job, key, value) for key, value in job.in_place.items()}

    def _mark(self, job: Job, key: str, value: Any) -> Any:
        stored = self._journal.put(_encode(job, key, value), self.stored.get(key))
        job.stored_in_place = {**job.stored_in_place, key: stored}
        return codec.decode(stored.data)

    def notice(self, job: Job, values: Values, keys: Iterable[str]) -> None:
        """Marks what a job that ran alone has changed in place among these keys."""
        for key in keys:
            value = values.get(key)
            if type(value) not in ATOMS and key not in job.stored_in_place:
                try:
                    if self.differs(job, key, value):
                        values[key] = self._mark(job, key, value)
                except CodecError as error:
                    blame(job, error)

    def capture(self, before: Values, after: Values, jobs: Sequence[Job]) -> Ref:
        """Stores the state after a step, and returns its checkpoint's `state`."""
        writers = {key: job for job in jobs for key in (*job.in_place, *job.stored_in_place)}
        writers |= {write.key: job for job in jobs for write in job.stored_writes}
        alone = jobs[0] if len(jobs) == 1 else None
        stored = self.stored.copy()
        for key, value in after.items():
            old, job = stored.get(key), writers.get(key)
            if old is not None and job is None and type(value) in ATOMS:
                continue
            # A user's reducer may have changed `before`, and may make values of any type.
            intact = job is None or key not in self._blueprint.impure
            try:
                data = _encode(job or alone, key, value, known=old is not None and intact)
            except CodecError as error:
                if not jobs:  # A key's initial value is at fault.
                    raise
                blame(job or jobs[0], error)
            if job is None and old is not None:
                if old.data == data:
                    continue
                if alone and self._changed(key, data):
                    after[key] = self._mark(alone, key, value)
                    stored[key] = alone.stored_in_place[key]
                    continue
            written = self._written.get(key) if job else None
            if written is not None and written.data == data:
                stored[key] = written
                continue
            if alone and old and written and intact and not _appends(old.data, written.data, data):
                self.notice(alone, before, [key])
                data = _encode(alone, key, value) if key in alone.stored_in_place else data
            stored[key] = self._journal.put(data, old or self._near.get(key))
        self.stored = stored
        self._map = self._journal.put_state({key: s.ref for key, s in stored.items()}, self._map)
        return self._map.ref


def _appends(old: bytes, written: bytes, new: bytes) -> bool:
    """Whether a list is exactly the old one and then the written one, so nothing else changed."""
    head, tail = memoryview(old)[header_size(old) :], memoryview(written)[header_size(written) :]
    start = header_size(new)
    fits = len(new) == start + len(head) + len(tail)
    return fits and new.endswith(tail) and new.startswith(head, start)


def _encode(job: Job | None, key: str, value: Any, *, known: bool = False) -> bytes:
    try:
        return codec.encode(value, known=known)
    except CodecError as error:
        source = who(job) if job else "The schema or a reducer"
        raise CodecError(
            f"{source} put a value in key {key!r} that cannot be kept: {error}."
        ) from None
