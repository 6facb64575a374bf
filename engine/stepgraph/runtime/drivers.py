"""The sync driver, and what the core asks of any driver.

The core is written once, as coroutines that wait only on a `Driver`. Under this driver nothing
really suspends, except to hand stream events to their reader, so no event loop is involved.
"""

import collections
import functools
import os
import queue
import sys
import threading
import time
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from typing import TYPE_CHECKING, Any, Protocol
lazy from concurrent.futures import ThreadPoolExecutor

from stepgraph.errors import UnsupportedError
from stepgraph.graph.action import Action
from stepgraph.runtime.signals import ToParent

if TYPE_CHECKING:
    from stepgraph.runtime.job import Job
    from stepgraph.runtime.streams import Sink

type Work = Callable[[Job], Coroutine[Any, Any, None]]
"""Never raises: it leaves its outcome in the job."""
type Place = tuple[int, Any]
"""A thread, and the asyncio task on it, if any."""

THREADS = 32
"""How many sync tasks of a step run at once, unless `max_concurrency` says otherwise."""


class Batch(Protocol):
    """Jobs running side by side. After one fails, no more start."""

    async def finished(self) -> list[Job] | None:
        """The jobs that have ended since the last call, or `None` after the last."""

    async def abandon(self, wait: bool) -> None: ...


class Driver(Protocol):
    is_async: bool

    async def call(self, job: Job, action: Action, state: Any, light: bool = False) -> Any:
        """Calls user code in the job's context. A `light` sync function gets no thread."""

    def within_timeout[T](
        self, job: Job, work: Coroutine[Any, Any, T]
    ) -> Coroutine[Any, Any, T]: ...

    async def blocking[T](self, fn: Callable[..., T], *args: Any) -> T:
        """Calls a function that may wait for ever."""

    async def with_record[T](self, fn: Callable[..., T], *args: Any) -> T:
        """Reads or writes a record. If cancelled, the call has ended or will never begin."""

    async def sleep(self, seconds: float) -> None: ...

    async def publish(self, sink: Sink) -> None:
        """Returns when the sink's reader has taken what is in it."""

    def spawn(self, work: Work, jobs: list[Job], limit: int | None) -> Batch: ...


def here() -> Place:
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    return threading.get_ident(), asyncio.current_task(loop) if asyncio and loop else None


def call_sync(job: Job, fn: Callable[..., Any], state: Any, arguments: dict[str, Any]) -> Any:
    if job.run.recorded:
        job.place = here()
    return job.enter().run(fn, state, **arguments)


def complete[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a core coroutine under the sync driver."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("the core suspended with no reader")


def read(coroutine: Coroutine[Any, Any, Any], sink: Sink) -> Generator[Any]:
    """Runs it as far as the reader asks for events."""
    try:
        while True:
            try:
                coroutine.send(None)
            except StopIteration:
                break
            except BaseException:
                yield from sink.drain()
                raise
            yield from sink.drain()
        yield from sink.drain()
    finally:
        coroutine.close()


@functools.cache
def pool(limit: int = sys.maxsize) -> ThreadPoolExecutor:
    """Reuses idle threads. Nodes must never wait for one, or nested graphs would deadlock."""
    return ThreadPoolExecutor(limit, "stepgraph")


if sys.platform != "win32":
    os.register_at_fork(after_in_child=pool.cache_clear)


class SyncDriver:
    is_async = False

    async def call(self, job: Job, action: Action, state: Any, light: bool = False) -> Any:
        if action.function is not None and (job.phase == "router" or job.timeout is None):
            result = call_sync(job, action.function, state, job.arguments(action))
            if type(result) is not types.CoroutineType:
                return result
            result.close()
        raise UnsupportedError(
            f"{job.node.name!r} is async, or has a timeout. Run the graph with ainvoke or astream."
        )

    def within_timeout[T](self, job: Job, work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        if job.timeout is not None:
            work.close()
            raise UnsupportedError(
                f"{job.node.name!r} has a timeout, which needs ainvoke or astream."
            )
        return work

    async def blocking[T](self, fn: Callable[..., T], *args: Any) -> T:
        return fn(*args)

    with_record = blocking

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def publish(self, sink: Sink) -> None:
        await _suspend()

    def spawn(self, work: Work, jobs: list[Job], limit: int | None) -> Batch:
        return _ThreadBatch(work, jobs, limit or THREADS)


SYNC = SyncDriver()


@types.coroutine
def _suspend() -> Generator[None]:
    yield


class _ThreadBatch:
    """Each thread takes jobs until none is left, and starts one more thread as it begins.

    So slow jobs soon have a thread each, while a thousand quick ones cost only a few hand-overs.
    """

    def __init__(self, work: Work, jobs: list[Job], limit: int) -> None:
        self._work, self._todo = work, collections.deque(jobs)
        self._spare = int(min(limit, len(jobs))) - 1
        self._threads = 1
        self._inbox: queue.SimpleQueue[Job | int] = queue.SimpleQueue()
        """Jobs that have ended, and changes in the number of threads."""
        if sink := jobs[0].run.sink:
            sink.wake = functools.partial(self._inbox.put, 0)
        pool().submit(self._serve)

    def _serve(self) -> None:
        try:
            job = self._todo.popleft()
            if self._todo and self._spare:
                self._spare -= 1
                self._inbox.put(1)
                self._grow()
            while True:
                complete(self._work(job))
                if not isinstance(job.error, ToParent | None):
                    self._todo.clear()
                self._inbox.put(job)
                job = self._todo.popleft()
        except IndexError:
            return
        finally:
            self._inbox.put(-1)

    def _grow(self) -> None:
        try:
            pool().submit(self._serve)
        except RuntimeError:  # The interpreter is exiting; this thread does the rest.
            self._inbox.put(-1)

    async def finished(self) -> list[Job] | None:
        if not self._threads:
            return None
        jobs = []
        while True:
            item = self._inbox.get()
            if isinstance(item, int):
                self._threads += item
            else:
                jobs.append(item)
            if self._inbox.empty():
                return jobs

    async def abandon(self, wait: bool) -> None:
        self._todo.clear()
        while wait and await self.finished() is not None:
            pass


async def settled[T](value: Awaitable[T] | T) -> T:
    """The result of a call that is async under one driver and sync under the other."""
    return await value if isinstance(value, Awaitable) else value
