"""Getting hold of a project's graph and classes from a test."""

import importlib
import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any
lazy import asyncio

from stepgraph.errors import UsageError
from stepgraph.graph import hints
from stepgraph.record.classes import KINDS


def load(file: Path, *folders: Path) -> ModuleType:
    """Imports a file, with its own folder and the given ones on `sys.path`."""
    file = file.resolve()
    if not file.is_file():
        raise UsageError(f"There is no file {file}. If the graph has moved, change the path.")
    base = file.parent
    while (base / "__init__.py").is_file() and base != base.parent:
        base = base.parent
    for folder in (file.parent, *folders, base):
        if (entry := str(folder.resolve())) not in sys.path:
            sys.path.insert(0, entry)
    name = ".".join(file.relative_to(base).with_suffix("").parts).removesuffix(".__init__")
    spec = None if "." in file.stem else importlib.util.find_spec(name)
    if spec is not None and spec.origin and Path(spec.origin).resolve() == file:
        return importlib.import_module(name)
    name = f"{file.parent.name}_{file.stem}".replace(".", "_")  # Its own name is taken.
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def make[T](cls: type[T], /, **fields: Any) -> T:
    """A model, dataclass or named tuple with just these fields: no validator runs a second time."""
    kind = next((kind for kind in KINDS if kind.covers(cls)), None)
    if kind is None or kind.name not in ("model", "dataclass", "namedtuple"):
        raise UsageError(f"{cls.__name__} is not a model, a dataclass or a named tuple.")
    allows = kind.name == "model" and getattr(cls, "model_config", {}).get("extra") == "allow"
    parts = [fields, list(fields), {} if allows else None, None] if kind.name == "model" else fields
    made: T = kind.build(cls, parts)
    return made


def compiled(graph: Any) -> Any:
    """The graph itself, given that, its builder, or a factory that takes at most a config."""
    if inspect.isfunction(graph):
        graph = graph(*[{"configurable": {}}][: len(hints.signature(graph).parameters)])
    if inspect.iscoroutine(graph):
        graph = asyncio.run(graph)
    if not hasattr(graph, "invoke") and hasattr(graph, "compile"):
        graph = graph.compile()
    if not hasattr(graph, "builder"):
        raise UsageError(f"Cannot replay a {type(graph).__name__}. Pass a compiled StateGraph.")
    return graph
