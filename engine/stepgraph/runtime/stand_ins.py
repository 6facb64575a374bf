"""A copy of a graph in which chosen nodes return what they are told to."""

import copy
import dataclasses
from collections.abc import Callable, Collection
from typing import Any

from stepgraph.graph.action import Action
from stepgraph.graph.commands import Command
from stepgraph.record.store import Record
from stepgraph.runtime.savers import Saver

type Paths = Collection[tuple[str, ...]]
type Outcome = Callable[[bool], Command[Any]]
"""What the calling task returns, given whether it is an error handler."""
HANDLER = "__error_handler__"
"""Before a node's name, the name of the task in which LangGraph runs its error handler."""


def with_stand_ins(graph: Any, paths: Paths, outcome: Outcome) -> Any:
    graph = copy.copy(graph)
    graph.blueprint = blueprint = copy.copy(graph.blueprint)
    blueprint.nodes = dict(blueprint.nodes)
    action, mend = Action(lambda state: outcome(False)), Action(lambda state: outcome(True))
    for name, node in blueprint.nodes.items():
        if (name,) in paths:
            blueprint.nodes[name] = dataclasses.replace(
                node,
                action=action,
                handler=node.handler and dataclasses.replace(node.handler, action=mend),
                retry=(),
                subgraph=None,
                cache=None,
                timeout=None,
                _called=None,
            )
        elif node.subgraph and (below := paths_below(name, paths)):
            inner = with_stand_ins(node.subgraph, below, outcome)
            blueprint.nodes[name] = dataclasses.replace(
                node, subgraph=inner, cache=None, _called=None
            )
    blueprint.with_start = blueprint.with_start | blueprint.nodes
    return graph


def paths_below(name: str, paths: Paths) -> Paths:
    return {path[1:] for path in paths if path[0] == name}


def update_state(graph: Any, record: Record, config: Any, values: Any, as_node: str | None) -> None:
    graph = copy.copy(graph)
    graph.checkpointer = Saver(record)
    graph.update_state(config, values, as_node=as_node)
