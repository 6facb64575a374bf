"""Deciding what runs next: asking routers, and turning edges, routes and joins into jobs."""

import time
from collections.abc import Sequence
from typing import Any

from stepgraph.errors import InvalidUpdateError, suggest
from stepgraph.graph.blueprint import Router
from stepgraph.graph.commands import Send
from stepgraph.graph.describe import label_text
from stepgraph.record.models import END, Why
from stepgraph.runtime.inputs import state_for
from stepgraph.runtime.job import Job, Target
from stepgraph.runtime.run import Run
from stepgraph.runtime.updates import target_of

_QUICK = 0.001


async def ask_routers(job: Job) -> None:
    routes: list[Target] = []
    for router in job.node.routers:
        action = router.action
        state = state_for(job, router.schema or job.node.schema, job.view)
        if router.schema is None and job.node.schema.kind == "dict":
            for name, _ in job.writes:  # It sees what its node wrote, whatever that node reads.
                state[name] = job.view[name]
        started = time.perf_counter()
        result = await job.run.driver.call(job, action, state, action.quick)
        action.quick = time.perf_counter() - started < _QUICK
        if type(result) is str:
            if result not in router.taken:
                router.taken[result] = _route(job, router, result)
            routes.append(router.taken[result])
        else:
            labels = result if isinstance(result, list | tuple) else (result,)
            routes += [_route(job, router, label) for label in labels]
    job.routes = routes


def _route(job: Job, router: Router, label: Any) -> Target:
    if isinstance(label, Send):
        return target_of(job, label, Why("route", job.name, "", router.name))
    why = Why("route", job.name, label_text(label), router.name)
    if router.ends is None:
        return target_of(job, label, why)
    try:
        return router.ends[label], why
    except KeyError, TypeError:
        raise InvalidUpdateError(
            f"Router {router.name!r} after {job.name!r} returned {label!r}, which is not in its "
            f"path map. {suggest(label, map(label_text, router.ends))}"
        ) from None


def targets_after(run: Run, jobs: Sequence[Job]) -> list[Target]:
    """Where finished jobs lead. Notes their arrival at joins."""
    targets: list[Target] = []
    for job in jobs:
        node = job.node
        targets += job.gotos
        targets += node.edges
        targets += job.routes
        for join in node.joins:
            run.joins.setdefault(join, set()).add(job.name)
    if run.joins:
        for join, seen in list(run.joins.items()):
            if len(seen) == len(join.needs):
                targets += [(join.target, Why("join", source)) for source in join.needs]
                if join.target == END or not run.blueprint.nodes[join.target].defer:
                    del run.joins[join]
    return targets


def schedule(run: Run, targets: Sequence[Target], released: Sequence[Job] = ()) -> list[Job]:
    """One job per Send, then one per node. Deferred nodes go when no other node is due.

    Those `released` were due before an edit, and stay so unless it defers them again.
    """
    nodes = run.blueprint.with_start
    jobs: list[Job] = []
    due: dict[str, list[Why]] = {}
    for target, why in targets:
        if isinstance(target, Send):
            jobs.append(Job(run, nodes[target.node], [why], target))
        elif target != END:
            reasons = (run.deferred if nodes[target].defer else due).setdefault(target, [])
            if why not in reasons:
                reasons.append(why)
    if run.deferred and not due:
        due, run.deferred = run.deferred, {}
        run.joins = {join: seen for join, seen in run.joins.items() if len(seen) < len(join.needs)}
    for job in released:
        if job.name not in run.deferred:
            due.setdefault(job.name, job.why)
    for name in sorted(due) if len(due) > 1 else due:
        jobs.append(Job(run, nodes[name], due[name]))
    if len(jobs) > 1:
        for index, job in enumerate(jobs):
            job.index = index
    return jobs
