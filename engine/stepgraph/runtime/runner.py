"""This engine behind the debugger's interface."""

import asyncio
import copy
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

from stepgraph.errors import UsageError
from stepgraph.graph.blueprint import Compiled
from stepgraph.graph.commands import Command, Send
from stepgraph.graph.describe import describe
from stepgraph.graph.schema import converted_keys
from stepgraph.record.longterm import BaseStore
from stepgraph.record.models import END
from stepgraph.record.overlay import OverlayStore
from stepgraph.record.shape import Shape
from stepgraph.record.store import Record
from stepgraph.runtime import drivers, edits, settings, updating
from stepgraph.runtime.async_driver import AsyncDriver
from stepgraph.runtime.calls import GraphCall, Options
from stepgraph.runtime.compiled import CompiledGraph, StateGraph
from stepgraph.runtime.context import running
from stepgraph.runtime.interface import Edited, Entry, LiveTask, Request
from stepgraph.runtime.savers import Saver


class EngineRunner:
    def __init__(
        self,
        graph: CompiledGraph | StateGraph,
        record: Record,
        *,
        name: str,
        store: BaseStore | None = None,
    ) -> None:
        """The graph's own checkpointer is left untouched. `store` serves if it has none."""
        self._graph = graph.compile() if isinstance(graph, StateGraph) else copy.copy(graph)
        self._graph.checkpointer, self._graph.label = Saver(record), name
        self._graph.store = store if self._graph.store is None else self._graph.store
        self._record = record
        self._is_async = _has_async(self._graph, set())

    def describe(self) -> Shape:
        return describe(self._graph, self._graph.label)

    def state_types(self, ns: str = "") -> Mapping[str, Any]:
        types: dict[str, Any] = {}
        for graph in reversed(self._graph.graphs_under(ns)):
            types |= {name: key.type for name, key in graph.blueprint.keys.items()}
            types |= dict.fromkeys(converted_keys(graph.blueprint.state.cls), Any)
        return types

    def start(self, request: Request, input: Any) -> None:
        if input is None:
            raise UsageError("A run needs an input.")
        self._execute(request, input)

    def resume(self, request: Request, answers: Mapping[str, Any] | None = None) -> None:
        self._execute(request, Command(resume=dict(answers)) if answers else None)

    def edit(self, request: Request, values: Mapping[str, Any], *, preview: bool = False) -> Edited:
        call = self._call(request)
        checkpoint, _ = self._drive(
            updating.update(
                call,
                lambda run: edits.replacing(run.blueprint, dict(values)),
                None,
                store=not preview,
            )
        )
        assert call.session is not None
        due = call.session.moment.unfinished(checkpoint)
        return Edited(None if preview else checkpoint.n, [task.node for task in due])

    def trial(self, ns: str, record: Record) -> EngineRunner:
        found = self._graph.graphs_under(ns)
        if len(found) != 1 or not isinstance(found[0], CompiledGraph):
            raise UsageError("This subgraph's code cannot be told from its node's source.")
        graph = copy.copy(found[0])
        store = graph.store if self._graph.store is None else self._graph.store
        graph.store = None if store is None else OverlayStore(store)
        graph.cache, graph.interrupt_before = None, graph.pauses(None)
        return EngineRunner(graph, record, name=self._graph.label)

    def enter(self, request: Request, entry: Entry) -> None:
        goto = Send(entry.node, *entry.sent) if entry.sent else entry.node
        update = edits.replacing(self._graph.blueprint, dict(entry.values))
        self._execute(request, Command(update=update, goto=goto))

    def end(self, request: Request) -> None:
        due = True
        while due:  # Dropping a step can release what its finished or deferred tasks led to.
            checkpoint, _ = self._drive(updating.update(self._call(request), lambda _: None, END))
            due = bool(checkpoint.due)

    def current_task(self) -> LiveTask | None:
        job = running.get()
        while job is not None and job.live is None:
            job = job.run.outer
        return job.live if job else None

    def _call(self, request: Request) -> GraphCall:
        place: dict[str, Any] = {"thread_id": request.thread}
        if request.checkpoint is not None:
            place["checkpoint_id"] = f"{request.checkpoint:08x}"
        options = Options(request.context, origin=request.origin, watcher=request.watcher)
        options.afresh, options.by_id = request.afresh, True
        config = settings.merged(request.config, {"configurable": place})
        return GraphCall(
            self._graph, AsyncDriver() if self._is_async else drivers.SYNC, config, options
        )

    def _execute(self, request: Request, given: Any) -> None:
        call = self._call(request)
        try:
            self._drive(call.execute(given))
        except BaseException as error:
            if not call.stored or (call.session and error is call.session.refusal):
                raise

    def _drive[T](self, work: Coroutine[Any, Any, T]) -> T:
        run: Callable[[Coroutine[Any, Any, T]], T] = (
            asyncio.run if self._is_async else drivers.complete
        )
        return run(work)


def _has_async(graph: Compiled, seen: set[int]) -> bool:
    seen.add(id(graph))
    for node in graph.blueprint.with_start.values():
        actions = [
            node.action,
            node.handler and node.handler.action,
            *(r.action for r in node.routers),
        ]
        if node.timeout or any(action and action.needs_loop for action in actions):
            return True
        if node.subgraph and id(node.subgraph) not in seen and _has_async(node.subgraph, seen):
            return True
    return False
