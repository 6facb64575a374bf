"""`StateGraph`, and the compiled graph that programs call."""

import copy
import itertools
import os
import sys
import weakref
from collections.abc import AsyncGenerator, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from stepgraph.errors import InvalidGraphError, UnsupportedError, UsageError, suggest
from stepgraph.graph.blueprint import Blueprint, Compiled
from stepgraph.graph.builder import GraphBuilder, refuse
from stepgraph.graph.commands import Interrupt
from stepgraph.graph.describe import describe
from stepgraph.graph.picture import Picture, picture_of
from stepgraph.record.models import Checkpoint, node_path
from stepgraph.record.store import Record
from stepgraph.runtime import drivers, opening, settings, snapshots, updating
from stepgraph.runtime.cache import InMemoryCache
from stepgraph.runtime.calls import GraphCall, Options
from stepgraph.runtime.context import JOB_KEY, Config
from stepgraph.runtime.drivers import SYNC, Driver
from stepgraph.runtime.job import Job
from stepgraph.runtime.private import step_notes
from stepgraph.runtime.run import Run, keys_of
from stepgraph.runtime.savers import Saver
from stepgraph.runtime.session import thread_of
from stepgraph.runtime.snapshots import Snapshots, StateSnapshot
from stepgraph.runtime.streams import INTERRUPT, Sink, typed
lazy from stepgraph.record.longterm import BaseStore
lazy from stepgraph.runtime.async_driver import AsyncDriver

type Given = Mapping[str, Any] | None
type Names = str | Sequence[str] | None
_RUN_OPTIONS = ("context", "output_keys", "interrupt_before", "interrupt_after", "durability")
_compiled: weakref.WeakValueDictionary[int, CompiledGraph] = weakref.WeakValueDictionary()
"""By signature, for finding a recorded subgraph that no node's source names."""


@dataclass(frozen=True)
class GraphOutput:
    """What `invoke` returns with `version="v2"`."""

    value: Any
    interrupts: tuple[Interrupt, ...] = ()


class StateGraph(GraphBuilder):
    def __class_getitem__(cls, _: Any) -> type[Self]:
        return cls

    def compile(
        self,
        checkpointer: Saver | bool | None = None,
        *,
        cache: InMemoryCache | None = None,
        store: BaseStore | None = None,
        interrupt_before: Names = None,
        interrupt_after: Names = None,
        name: str | None = None,
        **unsupported: Any,
    ) -> CompiledGraph:
        refuse("compile", unsupported)
        for given, kinds in ((checkpointer, Saver | bool | None), (cache, InMemoryCache | None)):
            if not isinstance(given, kinds):
                raise UnsupportedError(
                    f"A {type(given).__module__}.{type(given).__name__} does not work here. "
                    "Import the saver or cache from stepgraph."
                )
        graph = CompiledGraph(self, self.validate()._blueprint(), name or "Stepgraph")
        graph.checkpointer, graph.cache, graph.store = checkpointer, cache, store
        graph.interrupt_before = graph.pauses(interrupt_before)
        graph.interrupt_after = graph.pauses(interrupt_after)
        file = os.path.basename(sys._getframe(1).f_code.co_filename)
        graph.label = name or file.removesuffix(".py")
        return graph


class CompiledGraph(Compiled):
    """Its methods take `context`, `output_keys`, `interrupt_before`, `interrupt_after`,
    `durability` and `version` as LangGraph's do."""

    checkpointer: Saver | bool | None = None
    store: BaseStore | None = None
    cache: InMemoryCache | None = None
    config: Config | None = None
    label = ""
    """The name that its threads are listed under."""

    def __init__(self, builder: StateGraph, blueprint: Blueprint, name: str) -> None:
        self.builder, self.blueprint, self.name = builder, blueprint, name
        self._shapes: weakref.WeakKeyDictionary[Record, str] = weakref.WeakKeyDictionary()
        _compiled[blueprint.signature] = self

    def __class_getitem__(cls, _: Any) -> type[Self]:
        return cls

    def with_config(self, config: Given = None, **more: Any) -> Self:
        twin = copy.copy(self)
        twin.config = settings.merged(self.config, config, more)
        return twin

    # Running

    def invoke(
        self, input: Any, config: Given = None, *, stream_mode: Names = "values", **options: Any
    ) -> Any:
        """Runs to the end or to a pause, and returns the output."""
        if stream_mode != "values":
            options.setdefault("output_keys", keys_of(self.blueprint.output))
            return list(self.stream(input, config, stream_mode=stream_mode, **options))
        version, call = self._call(SYNC, config, options)
        return self._output(drivers.complete(call.execute(input)), version)

    async def ainvoke(
        self, input: Any, config: Given = None, *, stream_mode: Names = "values", **options: Any
    ) -> Any:
        if stream_mode != "values":
            options.setdefault("output_keys", keys_of(self.blueprint.output))
            return [
                c async for c in self.astream(input, config, stream_mode=stream_mode, **options)
            ]
        version, call = self._call(async_driver(), config, options)
        return self._output(await call.execute(input), version)

    def stream(
        self, input: Any, config: Given = None, *, stream_mode: Names = None, **options: Any
    ) -> Generator[Any]:
        """Runs as far as events are read. `subgraphs=True` adds those of subgraphs."""
        _, call = self._call(SYNC, config, options, stream_mode or _usual_mode(config))
        assert call.run.sink is not None
        yield from drivers.read(call.execute(input), call.run.sink)

    def astream(
        self, input: Any, config: Given = None, *, stream_mode: Names = None, **options: Any
    ) -> AsyncGenerator[Any]:
        driver = async_driver()
        _, call = self._call(driver, config, options, stream_mode or _usual_mode(config))
        assert call.run.sink is not None
        return driver.read(lambda: call.execute(input), call.run.sink)

    def _call(
        self, driver: Driver, config: Given, given: dict[str, Any], mode: Names = None
    ) -> tuple[str, GraphCall]:
        version, subgraphs = given.pop("version", "v1"), given.pop("subgraphs", False)
        options = Options(*(given.pop(name, None) for name in _RUN_OPTIONS)) if given else Options()
        refuse("stream" if mode else "invoke", given)
        if version not in ("v1", "v2"):
            raise UnsupportedError(f"version must be 'v1' or 'v2', not {version!r}.")
        if options.durability not in (None, "sync", "async", "exit"):
            raise UsageError(f"durability must be sync, async or exit, not {options.durability!r}.")
        for key in _names(options.output_keys):
            if key not in self.blueprint.keys:
                raise UsageError(
                    f"There is no output key {key!r}. {suggest(key, self.blueprint.keys)}"
                )
        sink = Sink(self.blueprint, mode, subgraphs, version) if mode else None
        return version, GraphCall(self, driver, config, options, sink)

    def _output(self, run: Run, version: str) -> Any:
        output = run.output() if run.has_output or run.paused else None
        interrupts = list(run.interrupts)
        if version == "v2":
            return GraphOutput(typed(self.blueprint.output, output), tuple(interrupts))
        if interrupts:
            return {**(output if isinstance(output, dict) else {}), INTERRUPT: interrupts}
        return output if run.has_output else None

    async def _run_as_node(self, job: Job, state: Any) -> None:
        driver = job.run.driver
        call = GraphCall(self, driver, job.config, Options(), outer=job)
        await driver.within_timeout(job, call.execute(state))

    # State

    def get_state(self, config: Given, *, subgraphs: bool = False) -> StateSnapshot:
        merged, view = self._snapshots(config)
        found = None
        if view is not None and (target := opening.addressed(view.history, merged)):
            found = view.at(target, subgraphs)
        elif view is not None:
            found = view.current(merged["configurable"].get("checkpoint_ns") or "", subgraphs)
        return found or snapshots.empty(dict(config or {}))

    def get_state_history(
        self, config: Given, *, filter: Given = None, before: Given = None, limit: int | None = None
    ) -> Iterator[StateSnapshot]:
        """The checkpoints of all branches, newest first."""
        merged, view = self._snapshots(config)
        if view is None:
            return
        if target := opening.addressed(view.history, merged):
            yield view.at(target)
            return
        bound = opening.addressed(view.history, settings.merged(before))
        ns = merged["configurable"].get("checkpoint_ns") or ""
        yield from itertools.islice(view.newest(ns, bound.n if bound else 0, filter or {}), limit)

    def update_state(
        self, config: Given, values: Any, as_node: str | None = None, **unsupported: Any
    ) -> Config:
        """Makes a new checkpoint with the update applied, and returns its config."""
        return drivers.complete(self._update(SYNC, config, values, as_node, unsupported))

    async def aget_state(self, config: Given, *, subgraphs: bool = False) -> StateSnapshot:
        return await async_driver().with_record(lambda: self.get_state(config, subgraphs=subgraphs))

    async def aget_state_history(
        self, config: Given, **options: Any
    ) -> AsyncGenerator[StateSnapshot]:
        driver, history = async_driver(), self.get_state_history(config, **options)
        while page := await driver.with_record(lambda: list(itertools.islice(history, 32))):
            for snapshot in page:
                yield snapshot

    async def aupdate_state(
        self, config: Given, values: Any, as_node: str | None = None, **unsupported: Any
    ) -> Config:
        return await self._update(async_driver(), config, values, as_node, unsupported)

    async def _update(
        self, driver: Driver, config: Given, values: Any, as_node: str | None, more: dict[str, Any]
    ) -> Config:
        refuse("update_state", more)
        call = GraphCall(self, driver, config, Options())
        call.record = self._record()
        return (await updating.update(call, lambda _: values, as_node))[1]

    def _record(self) -> Record:
        if not isinstance(self.checkpointer, Saver):
            raise UsageError("This graph keeps no state. Compile it with a checkpointer.")
        return self.checkpointer.record

    def _snapshots(self, config: Given) -> tuple[Config, Snapshots | None]:
        merged, record = settings.merged(self.config, config), self._record()
        thread = thread_of(merged["configurable"])
        if record.thread(thread) is None:
            return merged, None
        return merged, Snapshots(record.history(thread), self.blueprint_at)

    # Structure

    def get_graph(self, config: Given = None, *, xray: bool | int = False) -> Picture:
        return picture_of(describe(self), float("inf") if xray is True else xray)

    def clear_cache(self, nodes: Sequence[str] | None = None) -> None:
        if self.cache is None:
            raise UsageError("This graph has no cache to clear.")
        self.cache.clear(nodes or self.blueprint.nodes)

    async def aclear_cache(self, nodes: Sequence[str] | None = None) -> None:
        self.clear_cache(nodes)

    def pauses(self, names: Names) -> tuple[str, ...]:
        for name in _names(names):
            if name != "*" and name not in self.blueprint.nodes:
                raise InvalidGraphError(
                    f"A pause is set at {name!r}, which is not a node. "
                    f"{suggest(name, self.blueprint.nodes)}"
                )
        return _names(names)

    def shape_in(self, record: Record) -> str:
        """The digest of its shape in a record. One in memory has no reader that needs it."""
        if record.db.shared and record not in self._shapes:
            self._shapes[record] = record.put_shape(describe(self, self.label))
        return self._shapes.get(record, "")

    def graph_at(self, checkpoint: Checkpoint) -> Compiled:
        if (graph := self._find_graph(checkpoint)) is None:
            raise UsageError(f"The subgraph under {checkpoint.ns!r} is not loaded in this program.")
        return graph

    def _find_graph(self, checkpoint: Checkpoint) -> Compiled | None:
        """The graph or subgraph that a checkpoint belongs to. A node may build its own anew."""
        if not checkpoint.ns:
            return self
        signature, named = step_notes(checkpoint).graph, self.graphs_under(checkpoint.ns)
        exact = [graph for graph in named if graph.blueprint.signature == signature]
        return next(filter(None, (*exact, _compiled.get(signature), *named)), None)

    def graphs_under(self, ns: str) -> list[Compiled]:
        graphs: list[Compiled] = [self]
        for name in node_path(ns):
            nodes = (graph.blueprint.nodes.get(name) for graph in graphs)
            graphs = [inner for node in nodes if node for inner in node.graphs()]
        return graphs

    def blueprint_at(self, checkpoint: Checkpoint) -> Blueprint | None:
        graph = self._find_graph(checkpoint)
        return graph.blueprint if graph else None


def async_driver() -> AsyncDriver:
    """Importing asyncio takes longer than all the rest, so it waits until it is needed."""
    return AsyncDriver()


def _usual_mode(config: Given) -> str:
    """As in LangGraph, a graph that is handed a node's config streams values."""
    return "values" if config and JOB_KEY in (config.get("configurable") or ()) else "updates"


def _names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
