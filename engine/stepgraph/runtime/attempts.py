"""Running one job: calling its node, with its cache, retries and error handler."""

import contextlib
import time
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, cast

from stepgraph.graph.blueprint import Node
from stepgraph.graph.commands import Command
from stepgraph.runtime import events, inputs, taps
from stepgraph.runtime.copies import copy_of
from stepgraph.runtime.interface import LiveTask
from stepgraph.runtime.job import Job
from stepgraph.runtime.routing import ask_routers
from stepgraph.runtime.signals import Pause, ToParent
from stepgraph.runtime.updates import take_result

if TYPE_CHECKING:
    from stepgraph.runtime.compiled import CompiledGraph


async def run_node(job: Job) -> None:
    """Leaves the outcome in the job, and never raises."""
    run = job.run
    job.started, job.unsaved = time.time(), True
    if run.watcher is not None:
        job.live = LiveTask(job.id, run.ns, job.name, job.started)
        run.watcher.task_started(job.live)
    await _persist(job, _call_node)
    handler = job.node.handler
    if handler is not None and isinstance(job.error, Exception):
        events.task_ended(job)
        job.node, job.handled, job.error = handler, job.error, None
        events.tasks_started([job])
        await _persist(job, _call_node)
    job.ended = time.time()
    if run.watcher is not None and job.live is not None:
        run.watcher.task_ended(job.live)


def run_routers(job: Job) -> Coroutine[Any, Any, None]:
    """Like `run_node`. Its questions are counted apart, since the node will not ask again."""
    job.phase = "router"
    if job.tap is None:  # Its node has not run here: it is START, cached, or from an earlier run.
        taps.attach(job)
    return _persist(job, ask_routers)


async def _persist(job: Job, work: Callable[[Job], Coroutine[Any, Any, None]]) -> None:
    """Tries until the work succeeds, pauses, or fails for good."""
    failures = 0
    while True:
        job.active = True
        try:
            try:
                await work(job)
                return
            except Exception as error:
                failures += 1
                job.broken_off += 1
                delay = None if job.run.is_halted() else _delay(job.node, error, failures)
                if delay is None:
                    with contextlib.suppress(AttributeError):  # It may be a frozen dataclass.
                        error.add_note(f"In node {job.node.name!r}")
                    raise
            except Pause:
                await _outlast_calls(job)
                raise
            await job.run.driver.sleep(delay)
            job.reset()
        except BaseException as error:
            job.unsaved = True
            job.broken_off += 1
            if not _is_pause(error):
                job.error, job.paused = error, ""
            return
        finally:
            job.active = False


async def _outlast_calls(job: Job) -> None:
    """Subgraphs gathered beside one that paused go on to their own end or pause, like siblings."""
    while job.open_calls and job.run.driver.is_async:
        await job.run.driver.blocking(job.open_calls[0].acquire)


def _is_pause(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_pause, error.exceptions))
    return isinstance(error, Pause)


def _delay(node: Node, error: Exception, failures: int) -> float | None:
    policy = next((policy for policy in node.retry if policy.covers(error)), None)
    return policy.delay(failures) if policy and failures < policy.max_attempts else None


async def _call_node(job: Job) -> None:
    run, node = job.run, job.node
    job.attempts += 1
    if job.handled is not None:
        job.reset()
        job.phase = "handler"
    values, private, loose = run.values, None, None
    if job.send is not None:
        state = copy_of(job.send.arg) if node.retry or node.handler else job.send.arg
    else:
        if inputs.needs_copy(job):
            values = private = inputs.private_values(job)
        state = inputs.state_for(job, node.schema, values)
        if node.schema.kind in ("model", "dataclass"):
            loose = inputs.loose_fields(node.schema, state, values)
    key = run.cache.key(job, state) if node.cache and run.cache else None
    if run.watcher is not None and (update := run.watcher.supplied(job.id)) is not None:
        job.supplied = True
        take_result(job, update)
    elif key is None or run.cache is None or not run.cache.load(key, job):
        await _call(job, state)
        if job.paused:  # The node caught the pause, but its question is still open.
            return
        if private:
            job.in_place = {**inputs.changed(job, private), **job.in_place}
        if loose:
            job.in_place = {**inputs.changed_fields(loose), **job.in_place}
        answered = job.asked or (job.resumed and job.slots)  # An answer is for one use only.
        if key is not None and run.cache is not None and not answered:
            run.cache.save(key, job)
    if run.keeper is not None:
        run.keeper.state.take(job)
    elif run.blueprint.impure and run.written is not None:
        job.results = copy_of(job.results)  # The parent needs them untouched by any reducer.
    job.returned = True


async def _call(job: Job, state: Any) -> None:
    run, node = job.run, job.node
    assert node.action is not None
    tap = taps.attach(job)
    if tap is not None:
        await tap.begin(state)
    result: Any = None
    try:
        try:
            if node.subgraph is not None:
                await cast("CompiledGraph", node.subgraph)._run_as_node(job, state)
                result = Command(update=job.results)
            else:
                result = await run.driver.call(job, node.action, state)
                take_result(job, result)
        except ToParent as handoff:
            if not handoff.has_left:
                raise
            take_result(job, handoff.commands)
    except BaseException as error:
        if tap is not None:
            await tap.finish(None, error)
        raise
    if tap is not None:
        await tap.finish(result)
