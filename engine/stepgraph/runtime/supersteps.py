"""The superstep loop: run the due jobs, reduce their writes, route, save, and go round again.

It does no I/O of its own, and is the same under both drivers, with or without a checkpointer,
debugger or reader. Two rules order it:

- Before any node starts, all that came before is on disk (`settle`).
- A reader hears of a step only once it is on disk, and of a pause only once the thread is free.
"""

import contextlib
from collections.abc import Sequence

from stepgraph.errors import GraphRecursionError, StepgraphError
from stepgraph.graph.schema import Values
from stepgraph.record.models import START
from stepgraph.runtime import events, reduce
from stepgraph.runtime.attempts import run_node, run_routers
from stepgraph.runtime.drivers import Work
from stepgraph.runtime.interface import Gate, Halted
from stepgraph.runtime.job import Job
from stepgraph.runtime.keeper import Source
from stepgraph.runtime.routing import schedule, targets_after
from stepgraph.runtime.run import Run
from stepgraph.runtime.signals import Pause, ToParent


async def advance(run: Run) -> None:
    """Runs until nothing is due. Raises `Pause`, `Halted`, or what a node raised."""
    while True:
        jobs = run.jobs
        if run.sinks:
            events.checkpoint(run)
        if run.step > run.stop:
            raise GraphRecursionError(
                f"The run reached its recursion_limit of {run.config['recursion_limit']} steps. "
                "If it is not stuck in a loop, raise the limit in the config."
            )
        if not jobs:
            return
        if run.before and not run.resumed and _names_any(run.before, jobs):
            raise Pause("before")
        if jobs[0].name != START and (run.keeper or run.sinks or run.outer):
            await _approach(run, jobs)
        try:
            await _step(run, jobs)
        except BaseException:
            _suspend(run, jobs)
            raise
        for job in jobs:
            job.release()
        run.resumed = False
        if run.after and _names_any(run.after, jobs):
            events.checkpoint(run)
            raise Pause("after")


def _names_any(names: Sequence[str], jobs: Sequence[Job]) -> bool:
    return any(job.name != START and (job.name in names or "*" in names) for job in jobs)


async def settle(run: Run) -> None:
    if run.keeper is not None:
        await run.keeper.session.flush(run.driver)
    if run.outbox:
        events.deliver(run)
    if run.sink is not None and run.sink.chunks:
        await run.driver.publish(run.sink)


async def _approach(run: Run, jobs: list[Job]) -> None:
    if run.watcher is not None and run.keeper is not None and run.keeper.checkpoint is not None:
        await settle(run)
        due = [job for job in jobs if not job.returned]
        reentry = all(map(run.keeper.session.slots, due))
        gate = Gate(run.ns, run.keeper.checkpoint.n, [job.name for job in due], reentry)
        await run.driver.blocking(run.watcher.gate, gate)
    if run.sinks:
        events.tasks_started(jobs)
    await settle(run)
    if run.outer is not None:
        run.outer.touch()
        if run.is_halted():
            raise Halted


async def _step(run: Run, jobs: list[Job]) -> None:
    if len(jobs) == 1 and not (run.sink and run.sink.live):
        if not jobs[0].returned:
            await run_node(jobs[0])
    elif due := [job for job in jobs if not job.returned]:
        await _side_by_side(run, run_node, due)
    _raise_trouble(jobs)
    await conclude(run, reduce.in_write_order(jobs), "loop")


async def _side_by_side(run: Run, work: Work, jobs: list[Job]) -> None:
    """Stores and reports each job as it finishes, so that it stays finished whatever follows."""
    batch = run.driver.spawn(work, jobs, run.config.get("max_concurrency"))
    try:
        while (ended := await batch.finished()) is not None:
            for job in ended if len(run.jobs) > 1 else ():
                if job.returned and job.unsaved and job.error is None and not job.paused:
                    _report(job)
            await settle(run)
    except BaseException as error:
        run.halted = True
        await batch.abandon(wait=not isinstance(error, KeyboardInterrupt))
        raise


def _report(job: Job) -> None:
    if job.run.keeper is not None:
        job.run.keeper.record(job)
    job.unsaved = False
    if job.run.sinks:
        events.task_ended(job)


def _raise_trouble(jobs: Sequence[Job]) -> None:
    for job in jobs:
        if job.error is not None or job.paused:
            raise _trouble(jobs, job)


def _trouble(jobs: Sequence[Job], first: Job) -> BaseException:
    errors = [job.error for job in jobs if job.error is not None]
    if failures := [error for error in errors if not isinstance(error, ToParent)]:
        # A failure comes before the cancellations that it caused.
        return min(failures, key=lambda error: not isinstance(error, Exception))
    if errors:
        return ToParent.joined([error for error in errors if isinstance(error, ToParent)])
    return Pause("question" if any(job.interrupts for job in jobs) else first.paused)


async def conclude(run: Run, jobs: list[Job], source: Source, released: Sequence[Job] = ()) -> None:
    """Turns finished jobs, in write order, into the next checkpoint."""
    keeper = run.keeper
    if run.written is not None:
        run.written.notice()
    before, after = await _reduce_and_route(run, jobs)
    targets = targets_after(run, jobs)
    following = schedule(run, targets, released)
    if keeper is not None:
        keeper.keep_payloads(following, jobs)
        state = keeper.state.capture(before, after, jobs)
    for job in jobs:
        if job.unsaved:
            _report(job)
        elif keeper is not None and len(job.calls) > job.stored_calls:  # Its router's.
            keeper.record(job)
    run.values, run.jobs = after, following
    run.step += 1
    if keeper is not None:
        keeper.notes.sources = list({job.name: None for job in jobs if job.handled is None})
        keeper.notes.parallel, keeper.notes.input = len(jobs) > 1, []
        keeper.save(source, state, jobs, targets)
    if run.written is not None:
        run.written.add(jobs)
    if run.sinks or not run.has_output:
        events.values_after(run, jobs)


async def _reduce_and_route(run: Run, jobs: list[Job]) -> tuple[Values, Values]:
    blueprint, keeper, first = run.blueprint, run.keeper, jobs[0]
    before = reduce.with_changes_in_place(run.values, jobs)
    routed = [job for job in jobs if job.node.routers] if len(jobs) > 1 else None
    if keeper is not None and routed is None and first.name != START:
        if first.unsaved and not all(router.action.quick for router in first.node.routers):
            # A crash in a slow router is no reason to repeat its node.
            keeper.state.notice(first, before, list(before))
            _report(first)
            await keeper.session.flush(run.driver)
        elif blueprint.impure:
            keeper.state.notice(
                first, before, [k for k, _ in first.writes if k in blueprint.impure]
            )
    pristine = reduce.shielded(blueprint, before, jobs) if routed else before
    after = reduce.apply(blueprint, before, jobs)
    if blueprint.validates:
        reduce.validate(blueprint, after, jobs)
    if routed:
        reduce.set_views(blueprint, pristine, after, jobs)
        await _side_by_side(run, run_routers, routed)
    elif first.node.routers:
        first.view = after
        await run_routers(first)
    _raise_trouble(jobs)
    return before, after


def _suspend(run: Run, jobs: list[Job]) -> None:
    """Keeps what became of each job of a step that did not complete."""
    for job in jobs:
        if job.paused or (job.unsaved and (job.returned or events.has_failed(job))):
            if run.keeper is not None and len(jobs) == 1 and job.returned:
                with contextlib.suppress(StepgraphError):
                    run.keeper.state.notice(
                        job, run.values, run.values.keys() - run.blueprint.impure
                    )
            with contextlib.suppress(StepgraphError):  # It is blamed, and will run again.
                _report(job)
    if run.keeper is not None and any(job.paused for job in jobs):
        run.values = run.keeper.state.restored(run.values)
