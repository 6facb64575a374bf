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

type Loose = dict[str, tuple[Any, Any]]
"""By key: the object that a node is given, and one that shows it as it was."""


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


def loose_fields(schema: Schema, state: Any, values: Mapping[str, Any]) -> Loose:
    """The fields of a model or dataclass that are not the state's own objects.

    Validation copies containers, and defaults are made anew, so a change in place would stop there.
    """
    loose = {}
    for name in schema.names:
        value, own = getattr(state, name, None), values.get(name)
        if type(value) not in ATOMS and value is not own:
            loose[name] = value, own if same(value, own) else copy_of(value)
    return loose


def changed_fields(loose: Loose) -> Values:
    return {name: value for name, (value, before) in loose.items() if not same(value, before)}
