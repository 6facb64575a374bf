"""Changing a thread's state by hand. Every edit makes a new checkpoint, and loses nothing."""

import time
from collections.abc import Sequence
from typing import Any

from stepgraph.errors import InvalidUpdateError, suggest
from stepgraph.graph.blueprint import Blueprint, Node
from stepgraph.graph.commands import Overwrite, Send
from stepgraph.graph.schema import Values
from stepgraph.record import codec
from stepgraph.record.models import EDIT, END, START, Why
from stepgraph.runtime import reduce
from stepgraph.runtime.attempts import run_routers
from stepgraph.runtime.copies import copy_of
from stepgraph.runtime.job import Job, Target
from stepgraph.runtime.routing import schedule
from stepgraph.runtime.run import Run
from stepgraph.runtime.supersteps import conclude
from stepgraph.runtime.updates import take_result


def given_job(run: Run, node: Node, update: Any) -> Job:
    """A job that is through without running, since the caller supplies its result."""
    job = Job(run, node, [Why("input")])
    job.started = job.ended = time.time()
    job.returned = job.unsaved = True
    take_result(job, update)
    return job


def _edit_job(run: Run, node: Node, update: Any) -> Job:
    job = given_job(run, node, copy_of(update))
    if run.step < 0:  # A new thread.
        run.values, run.step = run.blueprint.initial([key for key, _ in job.writes]), 0
    if run.keeper is not None:
        job.number(run.keeper.journal.number(), run.keeper.journal.thread.salt)
        run.keeper.state.take(job)
    return job


async def edit_as(run: Run, name: str, update: Any) -> None:
    """Acts as if a node had just returned the update. Its finished siblings count too."""
    nodes = run.blueprint.with_start
    if name not in nodes:
        raise InvalidUpdateError(f"There is no node {name!r} to update as. {suggest(name, nodes)}")
    job = _edit_job(run, nodes[name], update)
    jobs = [job]
    replaced = next((due for due in run.jobs if due.name == name and not due.returned), None)
    if replaced is not None:
        job.id, job.send = replaced.id, replaced.send
        jobs = [
            job if due is replaced else due for due in run.jobs if due.returned or due is replaced
        ]
    passed_over = [
        due
        for due in run.jobs
        if due.name != name and due.name in nodes and not (due.send or (replaced and due.returned))
    ]
    for due in passed_over:
        if not due.node.defer:
            _refill_joins(run, due)
    released = [due for due in passed_over if due.node.defer]
    await conclude(run, reduce.in_write_order(jobs), "update", released)


def _refill_joins(run: Run, job: Job) -> None:
    """A join that was complete is still owed its turn."""
    sources = {why.source for why in job.why if why.kind == "join"}
    for node in run.blueprint.nodes.values() if sources else ():
        for join in node.joins:
            if join.target == job.name and sources.issuperset(join.needs):
                run.joins[join] = set(join.needs)


async def skip_step(run: Run) -> None:
    """Drops the tasks that have not finished."""
    job = _edit_job(run, Node(EDIT, run.blueprint.state), None)
    finished = [due for due in run.jobs if due.returned]
    await conclude(run, [*reduce.in_write_order(finished), job], "update")


async def edit(run: Run, update: Any, *, same_step: bool, reroute: bool = True) -> None:
    """Changes the state under the tasks that are due.

    With `same_step` those tasks keep their ids, and so their results, answers and subgraphs.
    Without `reroute`, as for a `Command` input, no router is asked and the step keeps its number.
    """
    keeper = run.keeper
    job = _edit_job(run, Node(EDIT, run.blueprint.state), update)
    overruled = [due for due in run.jobs if due.returned and _give_way(due, job)]
    before = reduce.shielded(run.blueprint, run.values, [job])
    after = reduce.apply(run.blueprint, run.values, [job])
    if run.blueprint.validates:
        reduce.validate(run.blueprint, after, [job])
    routes = await _routes(run, before, after) if reroute else {}
    targets = [*_surviving(run, routes), *job.gotos]
    following = _matched(run.jobs, schedule(run, targets))
    run.values, run.jobs = after, following
    run.step += reroute
    if keeper is not None:
        keeper.keep_payloads(following, [job])
        state = keeper.state.capture(before, after, [job])
        keeper.record(job)
        for due in overruled:
            keeper.record(due)
        keeper.save("update", state, [job], targets, same_step=same_step)


def _give_way(finished: Job, edit: Job) -> bool:
    """Keeps a finished task's pending write from undoing the edit when its step completes."""
    keys = finished.run.blueprint.keys
    edited = {key for key, _ in edit.writes}
    replaced = {key for key in edited if keys[key].reducer is None}
    if replaced.isdisjoint(dict(finished.writes)) and edited.isdisjoint(finished.in_place):
        return False
    finished.run.values |= {k: v for k, v in finished.in_place.items() if k in edited}
    finished.in_place = {k: v for k, v in finished.in_place.items() if k not in edited}
    finished.stored_in_place = {
        k: v for k, v in finished.stored_in_place.items() if k not in edited
    }
    finished.writes = finished.results = [w for w in finished.writes if w[0] not in replaced]
    finished.stored_writes = [w for w in finished.stored_writes if w.key not in replaced]
    return True


async def _routes(run: Run, before: Values, after: Values) -> dict[str, Sequence[Target]]:
    """What the routers that chose the due tasks choose now, by their node."""
    assert run.keeper is not None
    notes = run.keeper.notes
    nodes = run.blueprint.with_start
    routes = {}
    for node in (nodes[name] for name in notes.sources if name in nodes and nodes[name].routers):
        chosen = await _ask(run, node, after)
        # After a parallel step each router saw a view of its own, which is gone. So its choice is
        # replaced only if it is the edit that changes its mind.
        if not notes.parallel or _spelled(chosen) != _spelled(await _ask(run, node, before)):
            routes[node.name] = chosen
    return routes


async def _ask(run: Run, node: Node, values: Values) -> Sequence[Target]:
    job = Job(run, node, [])
    job.view = values
    await run_routers(job)
    if job.error is not None:
        raise job.error
    if job.paused:
        raise InvalidUpdateError(f"A router after {node.name!r} asks a question; an edit cannot.")
    return job.routes


def _identity(target: str | Send) -> tuple[str, bytes | None]:
    return (target, None) if isinstance(target, str) else (target.node, codec.encode(target.arg))


def _spelled(targets: Sequence[Target]) -> list[tuple[str, bytes | None]]:
    return [_identity(target) for target, _ in targets]


def _surviving(run: Run, routes: dict[str, Sequence[Target]]) -> list[Target]:
    """What was due or deferred, with the new routes in place of the old."""
    old: list[Target] = [(job.send or job.name, why) for job in run.jobs for why in job.why]
    old += [(name, why) for name, reasons in run.deferred.items() for why in reasons]
    run.deferred = {}
    targets = [(t, why) for t, why in old if why.kind != "route" or why.source not in routes]
    targets += [target for chosen in routes.values() for target in chosen]
    for target, _ in targets:
        name = _identity(target)[0]
        if name not in run.blueprint.nodes and name not in (START, END):
            raise InvalidUpdateError(
                f"Node {name!r} is due, but the graph no longer has it. "
                f"{suggest(name, run.blueprint.nodes)} Use as_node to say what runs next."
            )
    order = {name: rank for rank, name in enumerate(run.keeper.notes.sources if run.keeper else ())}
    return sorted(targets, key=lambda target: order.get(target[1].source, 0))


def _matched(old: Sequence[Job], new: Sequence[Job]) -> list[Job]:
    """The new jobs, with the old one in place of each that was due already."""
    spare: dict[tuple[str, bytes | None], list[Job]] = {}
    for job in reversed(old):
        spare.setdefault(_identity(job.send or job.name), []).append(job)
    jobs = []
    for job in new:
        same = spare.get(_identity(job.send or job.name))
        kept = same.pop() if same else job
        kept.why, kept.index = job.why, job.index
        jobs.append(kept)
    return jobs


def replacing(blueprint: Blueprint, values: dict[str, Any]) -> Any:
    """An update that replaces keys, whatever their reducers."""
    keys = blueprint.keys
    update = {k: Overwrite(v) if k in keys and keys[k].reducer else v for k, v in values.items()}
    return next(iter(update.values())) if blueprint.state.kind == "root" and update else update
