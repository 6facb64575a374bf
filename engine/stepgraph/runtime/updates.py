"""Reading what a node returned, a caller gave or a person edited as writes and targets."""

import dataclasses
from collections.abc import Collection, Iterable
from typing import Any

from stepgraph.errors import InvalidUpdateError, suggest
from stepgraph.graph.blueprint import Blueprint
from stepgraph.graph.commands import Command, Overwrite, Send
from stepgraph.graph.schema import has_fields, is_model
from stepgraph.record.models import EDIT, END, ROOT_KEY, START, Why
from stepgraph.runtime.job import Job, Target
from stepgraph.runtime.signals import ToParent

Writes = list[tuple[str, Any]]


def who(job: Job) -> str:
    return {START: "The input", EDIT: "The edit"}.get(job.name) or f"Node {job.node.name!r}"


def take_result(job: Job, result: Any) -> None:
    """Sets the job's writes and gotos."""
    blueprint = job.run.blueprint
    if type(result) is dict and result.keys() <= blueprint.keys.keys() and result:
        writes = list(result.items())
    else:
        writes = _unpack(job, result)
    if blueprint.reduced:
        writes = [(key, _settled(blueprint, key, value)) for key, value in writes]
    job.writes = job.results = writes


def _unpack(job: Job, result: Any) -> Writes:
    several = isinstance(result, list | tuple) and any(
        isinstance(r, Command | Send) for r in result
    )
    writes: Writes = []
    gotos: list[Any] = []
    upward: list[Command[Any]] = []
    for part in result if several else [result]:
        if isinstance(part, Send):
            gotos.append(part)
        elif not isinstance(part, Command):
            writes += _writes(job, part)
        elif part.graph == Command.PARENT and job.run.outer is not None:
            upward.append(Command(update=part.update, goto=part.goto))
        elif part.graph is not None:
            raise InvalidUpdateError(
                f"{who(job)} addresses graph {part.graph!r}. A Command may address only "
                "Command.PARENT, and only from a subgraph."
            )
        else:
            writes += _writes(job, part.update, pairs=True)
            gotos += part.goto if isinstance(part.goto, list | tuple) else [part.goto]
    if upward:
        raise ToParent(upward)
    why = Why("goto", job.name)
    job.gotos = [target_of(job, goto, why) for goto in gotos if goto is not None]
    return writes


def target_of(job: Job, destination: Any, why: Why) -> Target:
    nodes = job.run.blueprint.nodes
    is_send = isinstance(destination, Send)
    name = destination.node if is_send else destination
    if isinstance(name, str):
        name = str.__str__(name)
        if name in nodes or (name == END and not is_send):
            return Send(
                name, destination.arg, timeout=destination.timeout
            ) if is_send else name, why
    source = f"Router {why.router!r} after {job.name!r}" if why.router else who(job)
    raise InvalidUpdateError(
        f"{source} leads to {name!r}, which is not a node. {suggest(name, nodes)}"
    )


def _writes(job: Job, update: Any, *, pairs: bool = False) -> Writes:
    blueprint = job.run.blueprint
    if update is None:
        return []
    if ROOT_KEY in blueprint.keys and blueprint.state.kind == "root":
        return [(ROOT_KEY, update)]
    items: Iterable[tuple[Any, Any]]
    if isinstance(update, dict | frozendict):
        items = update.items()
    elif pairs and isinstance(update, list | tuple) and all(map(is_pair, update)):
        items = update
    elif (fields := _fields(update, blueprint)) is not None:
        items = fields
    else:
        raise InvalidUpdateError(
            f"{who(job)} gave a {type(update).__name__}, and not a dict of state keys."
        )
    named = [(blueprint.aliases.get(key, key), value) for key, value in items]
    at_boundary = job.name == START and job.run.outer is not None
    if not at_boundary:
        _check(job, (key for key, _ in named), blueprint.keys)
    return [(str.__str__(key), value) for key, value in named if key in blueprint.keys]


def is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2


def _check(job: Job, keys: Iterable[Any], known: Collection[str]) -> None:
    for key in keys:
        if key not in known and key not in job.foreign and key not in job.run.blueprint.ignored:
            raise InvalidUpdateError(
                f"{who(job)} has key {key!r}, which no schema of the graph declares. "
                f"{suggest(key, known)}"
            )


def _fields(state: Any, blueprint: Blueprint) -> Writes | None:
    """A model's unset field is not written if it is None, nor if a reducer would add it again."""
    cls = type(state)
    if is_model(cls):
        reduced = {key.name for key in blueprint.reduced}
        return [
            (name, value)
            for name, value in state
            if name in state.model_fields_set
            or name not in cls.model_fields
            or not (value is None or name in reduced)
        ]
    if dataclasses.is_dataclass(cls):
        return [(field.name, getattr(state, field.name)) for field in dataclasses.fields(cls)]
    if not has_fields(cls):
        return None
    return [(name, getattr(state, name)) for name in blueprint.keys if hasattr(state, name)] or None


def _settled(blueprint: Blueprint, key: str, value: Any) -> Any:
    if type(value) is dict:
        if len(value) == 1 and "__overwrite__" in value:
            value = Overwrite(value["__overwrite__"])
        elif len(value) == 2 and "value" in value and value.get("type") == "__overwrite__":
            value = Overwrite(value["value"])
    if key in blueprint.prepared and (prepare := blueprint.keys[key].prepare):
        return Overwrite(prepare(value.value)) if type(value) is Overwrite else prepare(value)
    return value
