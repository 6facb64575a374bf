"""Asking a graph's routers again, on an edited state."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from langgraph.types import Send

from stepgraph.bridge import driving, values
from stepgraph.bridge.edits import Target
from stepgraph.bridge.private import Sent
from stepgraph.bridge.wiring import wiring_of
from stepgraph.errors import InvalidUpdateError, suggest
from stepgraph.record.history import History
from stepgraph.record.models import END, ROOT_KEY, Checkpoint


def deciders(history: History, checkpoint: Checkpoint) -> list[str]:
    """The node of each task of the step that chose a checkpoint's due tasks."""
    while checkpoint.source in ("update", "fork") and checkpoint.parent is not None:
        checkpoint = history.checkpoint(checkpoint.parent)
    tasks = map(history.task, checkpoint.ran)
    return [task.node for task in tasks if task.status == "done"]


@dataclass(slots=True)
class Routers:
    graph: Any
    config: Any
    step: int
    ran: list[str]
    before: Mapping[str, bytes]
    after: Mapping[str, bytes]

    def ask(self, node: str) -> list[Target] | None:
        if not wiring_of(self.graph).routers(node):
            return None
        chosen = self._choose(node, self.after)
        # After a parallel step each router saw a view of its own, which is gone. So its choice is
        # replaced only if it is the edit that changes its mind.
        if len(self.ran) > 1 and chosen == self._choose(node, self.before):
            return None
        return chosen

    def _choose(self, node: str, state: Mapping[str, bytes]) -> list[Target]:
        wiring, names = wiring_of(self.graph), self.graph.builder.nodes
        targets: list[Target] = []
        for name, branch in wiring.routers(node).items():
            try:
                view = self._view(node, branch, state)
                result = driving.complete(branch.path.ainvoke(view, self.config))
                items = result if isinstance(result, list | tuple) else [result]
                routes = wiring.routes(node, name, items)
            except Exception as error:
                raise InvalidUpdateError(
                    f"The router {name!r} after {node!r} fails on the edited state: {error!r}."
                ) from error
            for item, (target, _, why) in zip(items, routes, strict=True):
                if target != END and target not in names:
                    raise InvalidUpdateError(
                        f"The router {name!r} after {node!r} chooses {target!r}, which is no "
                        f"node. {suggest(target, names)}"
                    )
                targets.append((target, _packet(item), why))
        return targets

    def _view(self, node: str, branch: Any, state: Mapping[str, bytes]) -> Any:
        """The state as LangGraph would hand it to this router."""
        builder = self.graph.builder
        own = builder.nodes[node].input_schema if node in builder.nodes else builder.state_schema
        schema = branch.input_schema or own
        keys = builder.schemas[schema]
        view = {key: values.decode(state[key]) for key in keys if key in state}
        if ROOT_KEY in view:
            return view[ROOT_KEY]
        steps = SimpleNamespace(step=self.step, stop=self.step + self.config["recursion_limit"])
        view |= {key: builder.managed[key].get(steps) for key in keys if key in builder.managed}
        mapper = self.graph.schema_to_mapper.get(schema)
        return mapper(view) if mapper else view


def _packet(item: Any) -> Sent | None:
    if not isinstance(item, Send):
        return None
    payload = values.encode(item.arg, f"the Send to {item.node!r}")
    return Sent(item.node, payload, getattr(item, "timeout", None))
