"""Loading a project's graphs one source at a time, so that one failure spares the rest."""

import functools
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from stepgraph.errors import CodecError, UsageError, suggest
from stepgraph.record import codec
from stepgraph.record.longterm import RecordStore
from stepgraph.record.secrets import scrub
from stepgraph.record.shape import Shape
from stepgraph.record.store import Record
from stepgraph_studio.analysis import plain
from stepgraph_studio.workspace import protocol, stamps
from stepgraph_studio.workspace.models import Example, GraphInfo
from stepgraph_studio.workspace.project import Project, Source
from stepgraph_studio.workspace.search import factory_names
from stepgraph_studio.workspace.worker import environment, runtimes
from stepgraph_studio.workspace.worker.advice import load_failure
from stepgraph_studio.workspace.worker.factories import LoadedGraph
from stepgraph_studio.workspace.worker.importing import Call, Guard, Importer, LoadingStopped

_MAIN_NAMES = ("graph", "app", "agent", "workflow")


class Loader:
    def __init__(
        self, project: Project, record: Record, send: Callable[[protocol.Event], None]
    ) -> None:
        self.record, self.store = record, RecordStore(record.db)
        self.graphs: dict[str, LoadedGraph] = {}
        self.guard = Guard()
        self._project, self._send = project, send
        self._importer = Importer(project.paths, self._reading)
        self._notices: list[str] = []

    def load_all(self) -> None:
        os.chdir(self._project.root)
        self._reading(self._project.root)
        self._notices = environment.apply(self._project, self._reading)
        with self.guard.on():
            self._importer.install()
            for source in self._project.sources:
                self._send(protocol.Loaded(source.id, self._load(source)))

    def _reading(self, path: str) -> None:
        for watched in (path, os.path.dirname(path)) if path.endswith(".py") else (path,):
            self._send(protocol.Read(watched, stamps.stamp(watched)))

    def _load(self, source: Source) -> tuple[GraphInfo, ...]:
        first_call = len(self.guard.calls)
        try:
            module = self._import(source)
            if source.name:
                value = self._variable(module, source.name)
                return (self._info(source.id, self._open(source.id, value), value, module, source),)
            return self._open_all(module, source)
        except BaseException as error:  # A script may call sys.exit().
            notices = (*self._notices, *map(_notice, self.guard.calls[first_call:]))
            return (GraphInfo(source.id, "failed", error=load_failure(error), notices=notices),)

    def _import(self, source: Source) -> ModuleType:
        sys.argv = [source.file or source.module]
        if source.problem:
            if source.file:
                self._reading(source.file)
            raise UsageError(source.problem)
        if source.file:
            return self._importer.file(Path(source.file))
        return self._importer.module(source.module)

    def _variable(self, module: ModuleType, name: str) -> Any:
        value = getattr(module, name, None)
        if runtimes.is_graph(value) or (callable(value) and not isinstance(value, type)):
            return value
        if hasattr(module, name):
            raise UsageError(
                f"{name!r} in {module.__file__} is a {type(value).__name__}, and not a graph or a "
                "function that makes one."
            )
        graphs = [key for key, found in vars(module).items() if runtimes.is_graph(found)]
        hint = suggest(name, graphs or _factories(module) or [])
        raise UsageError(f"{module.__file__} has no graph {name!r}. {hint}")

    def _open(self, id: str, value: Any) -> LoadedGraph:
        try:
            self.graphs[id] = LoadedGraph(id, value, self.record, self.store)
        except LoadingStopped:  # The function runs its graph, and does not return it.
            self.graphs[id] = LoadedGraph(id, self.guard.calls[-1].graph, self.record, self.store)
        return self.graphs[id]

    def _open_all(self, module: ModuleType, source: Source) -> tuple[GraphInfo, ...]:
        """The file's main graph comes first, and takes the source's id."""
        called = [call.graph for call in self._calls_in(module)]
        found = _graphs_in(module, called)
        if not found:
            raise UsageError(
                f"There is no graph in {module.__file__}. Assign one at the top level, as in "
                "`graph = builder.compile()`, or name a function that returns one: file.py:name."
            )
        shapes, errors = {}, []
        for name, value in found.items():
            try:
                shapes[name] = self._open(f"{source.id}:{name}", value).shape
            except Exception as error:
                errors.append(error)
        if not shapes:
            raise errors[-1]
        inner = [node.subgraph for shape in shapes.values() for node in shape.nodes]
        outer = [n for n in shapes if not any(_alike(shapes[n], shape) for shape in inner)]
        ranked = [name for name in _MAIN_NAMES if name in outer] + outer[::-1] + list(shapes)
        ranked[:0] = [name for name in outer if any(found[name] is graph for graph in called)]
        main, *others = dict.fromkeys(ranked)
        self.graphs[source.id] = self.graphs.pop(f"{source.id}:{main}").renamed(source.id)
        ids = {main: source.id} | {name: f"{source.id}:{name}" for name in others}
        return tuple(
            self._info(id, self.graphs[id], found[name], module, source) for name, id in ids.items()
        )

    def _calls_in(self, module: ModuleType) -> list[Call]:
        return [call for call in self.guard.calls if call.file == module.__file__]

    def _info(
        self, id: str, graph: LoadedGraph, value: Any, module: ModuleType, source: Source
    ) -> GraphInfo:
        calls = [c for c in self.guard.calls if c.graph is value or c.file == module.__file__]
        inputs = _examples(vars(module).get("EXAMPLES"))
        for call in calls:
            if call.input is not None and (call.graph is value or not runtimes.is_graph(value)):
                inputs[f"From {Path(call.file).name}, line {call.line}"] = call.input
        notices, examples = [*self._notices, *map(_notice, calls)], []
        for label, input in inputs.items():
            try:
                text = plain.to_text(codec.decode_inert(codec.encode(input)), indent=2)
                examples.append(Example(scrub(label), scrub(text)))
            except CodecError as error:
                notices.append(scrub(f"The example {label!r} is left out: {error}."))
        return GraphInfo(
            id,
            "ready",
            graph.shape,
            notices=tuple(notices),
            examples=tuple(examples),
            description=source.description,
            file=module.__file__ or "",
            variables=tuple(name for name, found in vars(module).items() if found is value),
        )


def _graphs_in(module: ModuleType, called: list[Any]) -> dict[str, Any]:
    """By name, each once: compiled graphs, or else builders, or else functions that make one."""
    named = {name: value for name, value in vars(module).items() if runtimes.is_graph(value)}
    named |= {"graph" if "graph" not in named else "invoked": graph for graph in called[:1]}
    once = {id(value): name for name, value in reversed(named.items())}
    graphs = {name: value for name, value in named.items() if once[id(value)] == name}
    compiled = {name: value for name, value in graphs.items() if runtimes.is_compiled(value)}
    return compiled or graphs or {name: vars(module)[name] for name in _factories(module)}


@functools.cache
def _factories(module: ModuleType) -> list[str]:
    file = module.__file__ or ""
    names = factory_names(Path(file).read_bytes()) if file.endswith(".py") else []
    return [name for name in names if name in vars(module)]


def _alike(one: Shape, other: Shape | None) -> bool:
    return other is not None and (one.edges, one.keys) == (other.edges, other.keys)


def _examples(declared: object) -> dict[str, Any]:
    if isinstance(declared, Mapping):
        return {str(label): input for label, input in declared.items()}
    listed = declared if isinstance(declared, list | tuple) else ()
    return {f"Example {number}": input for number, input in enumerate(listed, 1)}


def _notice(call: Call) -> str:
    return (
        f"Loading stopped at {call.method}() in {Path(call.file).name}, line {call.line}, so that "
        'opening the file does not run the graph. Put the call under `if __name__ == "__main__":` '
        "to load what follows it."
    )
