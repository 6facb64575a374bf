"""Applying a step's writes to the state, in a fixed order, and checking the result."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

lazy from pydantic import ValidationError

from stepgraph.errors import InvalidUpdateError
from stepgraph.graph.blueprint import Blueprint
from stepgraph.graph.commands import Overwrite
from stepgraph.graph.schema import Key, Schema, Values
from stepgraph.record.models import START
from stepgraph.runtime.copies import ConflictError, copy_of, merged
from stepgraph.runtime.job import Job
from stepgraph.runtime.updates import who


def in_write_order(jobs: list[Job]) -> list[Job]:
    """Nodes by name, then Sends as they were sent."""
    return jobs if len(jobs) == 1 else sorted(jobs, key=lambda job: job.send is not None)


def blame(job: Job, error: Exception) -> NoReturn:
    """Fails a job that had returned, so that it runs again once it is mended."""
    job.error, job.returned, job.unsaved = error, False, True
    raise error


def write(key: Key, values: Values, value: Any) -> None:
    name = key.name
    if type(value) is Overwrite:
        values[name] = value.value
    elif key.reducer is not None and name in values:
        values[name] = key.reducer(values[name], value)
    else:
        values[name] = value


def apply(blueprint: Blueprint, before: Values, jobs: Sequence[Job]) -> Values:
    """The state after these jobs. Only a reducer that works in place can change `before`."""
    after = before.copy()
    keys = blueprint.keys
    replaced: dict[str, Job] = {}
    for job in jobs:
        for name, value in job.writes:
            key = keys[name]
            if key.reducer is None or type(value) is Overwrite:
                if name in replaced:
                    blame(job, _conflict(key, replaced[name], job))
                replaced[name] = job
            elif name in replaced:
                continue
            try:
                write(key, after, value)
            except Exception as error:
                error.add_note(f"In the reducer of key {name!r}, for {who(job).lower()}")
                blame(job, error)
    return after


def _conflict(key: Key, first: Job, second: Job) -> InvalidUpdateError:
    both = f"{who(first)} and {who(second).lower()} both"
    both = f"{who(first)} twice" if first is second else both
    if key.reducer:
        return InvalidUpdateError(f"{both} wrote an Overwrite to key {key.name!r} in one step.")
    return InvalidUpdateError(
        f"{both} wrote key {key.name!r} in one step. Give the key a reducer, as in "
        "Annotated[list, operator.add], to say how writes combine."
    )


def with_changes_in_place(before: Values, jobs: Sequence[Job]) -> Values:
    """The state with what each job changed in its own copy of it."""
    values = before
    for job in jobs:
        for name, value in job.in_place.items():
            values = before.copy() if values is before else values
            if values.get(name) is before.get(name):
                values[name] = value
                continue
            try:
                values[name] = merged(_as_given(job, before, name), values[name], value)
            except ConflictError, TypeError, ValueError:
                others = [other.name for other in jobs if name in other.in_place]
                error = InvalidUpdateError(
                    f"Nodes {others} changed the same part of key {name!r} in place in one step. "
                    "Return the changes, and give the key a reducer."
                )
                blame(job, error)
    return values


def _as_given(job: Job, values: Values, name: str) -> Any:
    """A value as a job got it: a typed schema may have converted it, or supplied a default."""
    schema = job.node.schema
    if schema.kind in ("model", "dataclass") and job.send is None:
        return getattr(schema.build(values), name, None)
    return values.get(name, type(job.in_place[name])())


def set_views(blueprint: Blueprint, before: Values, after: Values, jobs: Sequence[Job]) -> None:
    """Gives each job's routers the state with that job's writes alone.

    Where it is a key's only writer, that is the real result. Otherwise the reducer is asked again,
    on a copy, and the answer goes no further than the routers.
    """
    writers: dict[str, int] = {}
    for job in jobs:
        for name in {name for name, _ in job.writes}:
            writers[name] = writers.get(name, 0) + 1
    for job in jobs:
        if not job.node.routers:
            continue
        job.view = view = before.copy()
        for name, value in job.writes:
            if writers[name] == 1:
                view[name] = after[name]
                continue
            if name in blueprint.impure and name in view:
                view[name], value = copy_of(view[name]), copy_of(value)
            write(blueprint.keys[name], view, value)


def shielded(blueprint: Blueprint, values: Values, jobs: Iterable[Job]) -> Values:
    """The state, with copies of whatever these jobs' reducers might change in place."""
    names = {name for job in jobs for name, _ in job.writes} & blueprint.impure
    return values | {name: copy_of(values[name]) for name in names if name in values}


def validate(blueprint: Blueprint, values: Values, jobs: Sequence[Job]) -> None:
    """Fails the writer of a value that a pydantic schema refuses."""
    if jobs[0].name == START and blueprint.input.kind == "model":
        try:
            blueprint.input.build(values)
        except Exception as error:
            blame(jobs[0], error)
        if blueprint.input is blueprint.state:
            return
    _validate_writes(blueprint.state, values, jobs)
    if blueprint.output is not blueprint.state:
        _validate_writes(blueprint.output, values, jobs)


def _validate_writes(schema: Schema, values: Values, jobs: Sequence[Job]) -> None:
    if schema.kind != "model":
        return
    try:
        schema.build(values)
    except Exception as error:
        if not isinstance(error, ValidationError):  # A validator's own, which names no key.
            blame(next((job for job in jobs if job.writes), jobs[0]), error)
        # A key may be missing until a later node writes it.
        problems = [p for p in error.errors() if (p["type"], len(p["loc"])) != ("missing", 1)]
        if not problems:
            return
        places = [".".join(map(str, problem["loc"])) for problem in problems]
        keys = {schema.aliases.get(key, key) for key in (p.partition(".")[0] for p in places)}
        job = next((job for job in jobs if keys & {name for name, _ in job.writes}), jobs[0])
        details = "; ".join(
            f"{place}: {problem['msg']}" if place else problem["msg"]
            for place, problem in zip(places, problems, strict=True)
        )
        refusal = InvalidUpdateError(f"{who(job)} does not fit {schema.cls.__name__}. {details}.")
        refusal.__cause__ = error
        blame(job, refusal)
