"""The async driver: the core on an asyncio event loop."""

import asyncio
import concurrent.futures
import contextlib
import time
import types
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextvars import Context
from typing import Any

from stepgraph.errors import NodeCancelledError, NodeTimeoutError
from stepgraph.graph.action import Action
from stepgraph.graph.policies import TimeoutPolicy, seconds
from stepgraph.runtime.drivers import Batch, Work, call_sync, here, pool
from stepgraph.runtime.job import Job
from stepgraph.runtime.streams import Sink

_SLICE = 0.002
"""How long nodes that never wait may keep the event loop to themselves."""
_RECORD_THREADS = 16


class AsyncDriver:
    is_async = True

    def __init__(self) -> None:
        self._due = time.monotonic() + _SLICE
        self._drained = asyncio.Event()

    async def call(self, job: Job, action: Action, state: Any, light: bool = False) -> Any:
        if time.monotonic() > self._due:
            await asyncio.sleep(0)
            self._due = time.monotonic() + _SLICE
        arguments = job.arguments(action)
        if action.coroutine is not None:
            pending = job.enter().run(action.coroutine, state, **arguments)
        else:
            assert action.function is not None
            if light:
                pending = call_sync(job, action.function, state, arguments)
            else:
                pending = await self._in_thread(job, action.function, state, arguments)
            if type(pending) is not types.CoroutineType:
                return pending
        try:
            return await self.within_timeout(job, self._run(job, pending))
        except asyncio.CancelledError as error:
            task = asyncio.current_task()
            if task is None or task.cancelling():
                raise
            raise NodeCancelledError(f"Node {job.node.name!r} raised CancelledError.") from error

    async def _run(self, job: Job, pending: Coroutine[Any, Any, Any]) -> Any:
        if job.run.recorded:
            job.place = here()
        return await _within(job.enter(), pending)

    async def _in_thread(self, job: Job, *call: Any) -> Any:
        try:
            return await asyncio.get_running_loop().run_in_executor(None, _caught, job, *call)
        finally:
            job.in_thread = False

    def within_timeout[T](self, job: Job, work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        policy = job.timeout
        return _limited(job, policy, work) if policy else work

    async def blocking[T](self, fn: Callable[..., T], *args: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(pool(), fn, *args)

    async def with_record[T](self, fn: Callable[..., T], *args: Any) -> T:
        future = pool(_RECORD_THREADS).submit(fn, *args)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError, GeneratorExit:
            if not future.cancel():  # The caller is about to give up its claim on the thread.
                concurrent.futures.wait([future])
            raise

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def publish(self, sink: Sink) -> None:
        self._drained.clear()
        sink.wake()
        await self._drained.wait()

    def spawn(self, work: Work, jobs: list[Job], limit: int | None) -> Batch:
        return _TaskBatch(work, jobs, limit or len(jobs))

    async def read(
        self, start: Callable[[], Coroutine[Any, Any, Any]], sink: Sink
    ) -> AsyncGenerator[Any]:
        """Runs the core as a task, which waits between steps for the reader."""
        loop, ready = asyncio.get_running_loop(), asyncio.Event()

        def wake(*_: Any) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(ready.set)

        sink.wake = wake
        task = loop.create_task(start())
        task.add_done_callback(wake)
        try:
            while True:
                await ready.wait()
                ready.clear()
                for chunk in sink.drain():
                    yield chunk
                if task.done():
                    task.result()
                    return
                self._drained.set()
        finally:
            if task.cancel():
                await asyncio.wait([task])
            if not task.cancelled():
                task.exception()


def _caught(job: Job, *call: Any) -> Any:
    job.in_thread = True  # Not before: a job that only waits for a thread can still be cancelled.
    try:
        return call_sync(job, *call)
    except StopIteration as error:  # A future cannot hold one, and would never finish.
        raise RuntimeError("the node raised StopIteration") from error


@types.coroutine
def _within[T](context: Context, pending: Coroutine[Any, Any, T]) -> Generator[Any, Any, T]:
    """Awaits a coroutine in its own context, without the cost of a task."""
    resume: Callable[[Any], Any] = pending.send
    value = None
    while True:
        try:
            waiting = context.run(resume, value)
        except StopIteration as stop:
            result: T = stop.value
            return result
        try:
            value, resume = (yield waiting), pending.send
        except BaseException as error:
            value, resume = error, pending.throw


async def _limited[T](job: Job, policy: TimeoutPolicy, work: Coroutine[Any, Any, T]) -> T:
    run, idle = seconds(policy.run_timeout), seconds(policy.idle_timeout)
    started = job.progress = time.monotonic()
    task = asyncio.ensure_future(work)
    try:
        while not task.done():
            now = time.monotonic()
            left = {"run": started + run - now} if run else {}
            left |= {"idle": job.progress + idle - now} if idle else {}
            if min(left.values()) <= 0:
                raise NodeTimeoutError(
                    job.node.name,
                    now - started,
                    kind="run" if left.get("run", 1) <= 0 else "idle",
                    idle_timeout=idle,
                    run_timeout=run,
                )
            await asyncio.wait([task], timeout=min(left.values()))
        return task.result()
    finally:
        if task.cancel():
            task.add_done_callback(lambda ended: ended.cancelled() or ended.exception())


class _TaskBatch:
    def __init__(self, work: Work, jobs: list[Job], limit: int) -> None:
        self._work, self._todo = work, jobs[::-1]
        self._running: dict[asyncio.Task[None], Job] = {}
        self._ended: list[Job] = []
        self._changed = asyncio.Event()
        for _ in range(int(min(limit, len(jobs)))):
            self._start()

    def _start(self) -> None:
        job = self._todo.pop()
        task = asyncio.ensure_future(self._work(job))
        self._running[task] = job
        task.add_done_callback(self._end)

    def _end(self, task: asyncio.Task[None]) -> None:
        job = self._running.pop(task)
        self._ended.append(job)
        self._changed.set()
        if isinstance(job.error, Exception):
            self._cancel()
        elif self._todo:
            self._start()

    def _cancel(self) -> None:
        """A thread cannot be stopped, so its job is left to finish and be kept."""
        self._todo.clear()
        for task, job in self._running.items():
            if not job.in_thread and not task.cancelling():
                task.cancel()

    async def finished(self) -> list[Job] | None:
        if not self._ended:
            if not self._running:
                return None
            self._changed.clear()
            await self._changed.wait()
        ended, self._ended = self._ended, []
        return ended

    async def abandon(self, wait: bool) -> None:
        self._cancel()
        if self._running:
            await asyncio.wait(self._running)
