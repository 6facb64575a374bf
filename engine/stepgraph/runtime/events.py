"""A run's progress as stream events, in LangGraph's shapes."""

import collections
import dataclasses
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from stepgraph.record.history import History
from stepgraph.record.models import START
from stepgraph.runtime import inputs
from stepgraph.runtime.job import Job
from stepgraph.runtime.run import Run, all_keys, select
from stepgraph.runtime.signals import ToParent
from stepgraph.runtime.streams import INTERRUPT

_BOOKKEEPING = ("thread_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map")


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def _emit(run: Run, mode: str, make: Callable[[], Any], kind: str = "") -> None:
    """Makes the event only for readers who want it. `kind` is its type in debug mode."""
    for sink in run.sinks:
        own = sink is run.sink
        if mode in sink.modes:
            run.outbox.append((sink, sink.chunk(run.path, mode, make(), own)))
        if kind and "debug" in sink.modes:
            event = {
                "step": run.step - (kind == "checkpoint"),
                "timestamp": timestamp(time.time()),
                "type": kind,
                "payload": make(),
            }
            run.outbox.append((sink, sink.chunk(run.path, "debug", event, own)))


def deliver(run: Run, *, pausing: bool = False) -> None:
    outbox, run.outbox = run.outbox, []
    if run.sink is not None and run.sink.late and pausing:
        run.sink.chunks.extend(run.sink.late)
    for sink, chunk in outbox:
        if sink is run.sink:
            sink.chunks.append(chunk)
        elif pausing:
            sink.late.append(chunk)
        else:
            sink.chunks.append(chunk)
            sink.wake()


def values(run: Run) -> None:
    run.has_output = True
    _emit(run, "values", run.output)


def values_after(run: Run, jobs: Sequence[Job]) -> None:
    keys = [run.output_keys] if isinstance(run.output_keys, str) else run.output_keys
    for job in jobs:
        if any(key in keys for key, _ in job.writes) or job.in_place or job.stored_in_place:
            values(run)
            return


def static_pause(run: Run) -> None:
    _emit(run, "updates", lambda: {INTERRUPT: ()})


def checkpoint(run: Run) -> None:
    if run.keeper is not None:
        _emit(run, "checkpoints", lambda: _checkpoint(run), "checkpoint")


def _checkpoint(run: Run) -> dict[str, Any]:
    keeper = run.keeper
    assert keeper is not None
    row = keeper.checkpoint
    assert row is not None
    thread = keeper.journal.thread
    own = {k: v for k, v in run.config["configurable"].items() if not k.startswith("__")}

    is_new = keeper.journal.run is not None and row.run == keeper.journal.run.n

    def config(n: int, more: dict[str, Any]) -> dict[str, Any]:
        place = address(thread.id, run.ns, thread.checkpoint_id(n), keeper.parents)
        return {"configurable": more | place}

    metadata = {} if is_new else run_metadata(keeper.journal.history, row.run)
    metadata |= {"source": row.source, "step": row.step, "parents": keeper.parents}
    return {
        "config": config(row.n, own),
        "parent_config": config(row.parent, own if is_new else {}) if row.parent else None,
        "values": select(run.values, all_keys(run.blueprint)),
        "metadata": metadata,
        "next": [job.name for job in run.jobs],
        "tasks": [_due(job, thread.id) for job in run.jobs],
    }


def run_metadata(history: History, run: int) -> dict[str, Any]:
    """The plain settings of a run, which its checkpoints show as metadata."""
    config = history.inert(history.run(run).config)
    given = config.get("configurable", {}) | config.get("metadata", {})
    return {key: value for key, value in given.items() if isinstance(value, str | int | float)}


def address(thread: str, ns: str, checkpoint_id: str, parents: dict[str, str]) -> dict[str, Any]:
    """The `configurable` part of a checkpoint's config."""
    place: dict[str, Any] = {
        "thread_id": thread,
        "checkpoint_ns": ns,
        "checkpoint_id": checkpoint_id,
    }
    if parents:
        place["checkpoint_map"] = {**parents, ns: checkpoint_id}
    return place


def _due(job: Job, thread: str) -> dict[str, Any]:
    entry: dict[str, Any] = {"id": job.id, "name": job.name}
    shown = result_of(write for write in job.results if write[0] in job.run.output_keys)
    if job.returned and job.name != START and shown:
        entry["result"] = shown
    assert job.run.keeper is not None
    waiting = job.run.keeper.session.waiting(job) if job.resumed else ()
    entry["interrupts"] = tuple(map(dataclasses.asdict, waiting))
    state = {"configurable": {"thread_id": thread, "checkpoint_ns": job.ns}}
    entry["state"] = state if job.node.graphs() else None
    return entry


def tasks_started(jobs: Sequence[Job]) -> None:
    for job in jobs:
        if job.name != START:
            _emit(job.run, "tasks", lambda job=job: _task(job), "task")  # type: ignore[misc]
    for job in jobs:
        if job.returned:
            _update(job, cached=True)


def _task(job: Job) -> dict[str, Any]:
    run = job.run
    given = job.send.arg if job.send else inputs.state_for(job, job.node.schema, run.values)
    event = {"id": job.id, "name": job.node.name, "input": given, "triggers": job.triggers}
    metadata = {
        key: value
        for key, value in (run.config["metadata"] | job.node.metadata).items()
        if key not in _BOOKKEEPING and not key.startswith("langgraph_")
    }
    if tags := run.config.get("tags"):
        metadata["tags"] = tags
    return event | {"metadata": metadata} if metadata else event


def has_failed(job: Job) -> bool:
    """Whether its own code ended it, and not a debugger or a cancellation."""
    return isinstance(job.error, Exception | SystemExit | ToParent)


def task_ended(job: Job) -> None:
    run = job.run
    if job.name == START or isinstance(job.error, ToParent) or (job.paused and not job.interrupts):
        return
    if job.interrupts:
        waiting = {INTERRUPT: tuple(job.interrupts)}
        _emit(run, "updates", waiting.copy)
        _emit(run, "values", lambda: _paused_values(run) | waiting)
    elif job.error is None:
        _update(job, job.cached)
    if not job.cached:
        _emit(run, "tasks", lambda: _task_result(job), "task_result")


def _paused_values(run: Run) -> dict[str, Any]:
    output = run.output()
    return output if isinstance(output, dict) else {}


def _task_result(job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "name": job.node.name,
        "error": job.error,
        "result": result_of(job.results) if job.returned else {},
        "interrupts": list(map(dataclasses.asdict, job.interrupts)),
    }


def _update(job: Job, cached: bool) -> None:
    if job.name != START:
        marker = {"__metadata__": {"cached": True}} if cached else {}
        _emit(job.run, "updates", lambda: {job.node.name: _update_of(job), **marker})


def _update_of(job: Job) -> Any:
    """A node's writes as one dict; or as a list of them, if it wrote a key twice."""
    keys = job.run.output_keys
    if isinstance(keys, str):
        parts = [value for key, value in job.results if key == keys]
    else:
        writes = [(key, value) for key, value in job.results if key in keys]
        merged = dict(writes)
        parts = (
            [{k: v} for k, v in writes] if len(merged) < len(writes) else [merged] * bool(merged)
        )
    return parts if len(parts) > 1 else parts[0] if parts else None


def result_of(writes: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    by_key = collections.defaultdict(list)
    for key, value in writes:
        by_key[key].append(value)
    return {key: {"$writes": all_} if all_[1:] else all_[0] for key, all_ in by_key.items()}
