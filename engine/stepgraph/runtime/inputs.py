"""What a node is given, and finding what it changed in place.

A job that runs alone works on the run's own values. One that may be tried again, or that has
siblings under a checkpointer, works on a copy, so that its changes can be told apart or dropped.
"""

from collections.abc import Mapping
from typing import Any

from stepgraph.errors import InvalidUpdateError
from stepgraph.graph.schema import Schema, Values
from stepgraph.record.codec import ATOMS
from stepgraph.runtime.copies import copy_of, same
from stepgraph.runtime.job import Job


def state_for(job: Job, schema: Schema, values: Mapping[str, Any]) -> Any:
    run = job.run
    try:
        return schema.build(values, run.stop - run.step)
    except (ValueError, TypeError) as error:
        raise InvalidUpdateError(
            f"The state does not fit {schema.cls.__name__}, which node {job.name!r} takes. {error}"
        ) from error


def needs_copy(job: Job) -> bool:
    node, run = job.node, job.run
    return bool(node.retry or node.handler or (run.keeper and len(run.jobs) > 1))


def private_values(job: Job) -> Values:
    run = job.run
    names = [name for name in job.node.schema.names if name in run.values]
    if run.keeper:
        return {name: run.keeper.state.fresh(name, run.values[name]) for name in names}
    copies: Values = copy_of({name: run.values[name] for name in names})
    return copies


def changed(job: Job, private: Values) -> Values:
    """The entries of a job's copy that are no longer the run's."""
    run = job.run
    mutable = {name: value for name, value in private.items() if type(value) not in ATOMS}
    if run.keeper:
        return {k: v for k, v in mutable.items() if run.keeper.state.differs(job, k, v)}
    return {k: v for k, v in mutable.items() if not same(v, run.values[k])}


def loose_fields(schema: Schema, state: Any, values: Mapping[str, Any]) -> Values:
    """The fields of a model or dataclass that are not the state's own objects.

    Validation copies containers, and defaults are made anew, so a change in place would stop there.
    """
    return {
        name: value
        for name in schema.names
        if type(value := getattr(state, name, None)) not in ATOMS and value is not values.get(name)
    }


def changed_fields(job: Job, loose: Values, values: Mapping[str, Any]) -> Values:
    suspects = {name: value for name, value in loose.items() if not same(value, values.get(name))}
    if not suspects:
        return {}
    untouched = state_for(job, job.node.schema, values)  # It may differ only by being coerced.
    return {k: v for k, v in suspects.items() if not same(v, getattr(untouched, k))}
