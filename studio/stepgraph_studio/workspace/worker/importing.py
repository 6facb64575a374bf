"""Importing a project's files: from their source as saved, and without running their graphs."""

import builtins
import contextlib
import functools
import importlib
import importlib.util
import itertools
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from stepgraph.errors import UsageError
from stepgraph_studio.workspace.search import is_environment
from stepgraph_studio.workspace.worker import runtimes

_RELATIVE_IMPORT = re.compile(rb"^\s*from\s+\.", re.MULTILINE)
_is_environment = functools.cache(is_environment)
_LIBRARIES = {
    Path(sys.modules[name].__path__[0]).parent for name in ("re", "stepgraph", "stepgraph_studio")
}


@dataclass(frozen=True)
class Call:
    """A call that would have run a graph, or touched its checkpointer, while a file loaded."""

    graph: Any
    method: str
    input: Any
    file: str
    line: int


class LoadingStopped(BaseException):
    """Ends the module or factory that made such a call. `except Exception` does not catch it."""


class Guard:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.others_run = False
        """Whether graphs that have loaded may be running, on threads other than the main one."""
        self._originals: dict[tuple[type, str], Any] = {}

    @contextlib.contextmanager
    def on(self) -> Iterator[None]:
        """Looks again after each of the project's imports, which may bring in a runtime."""
        real = builtins.__import__

        def watched(name: str, globals: Any = None, *rest: Any, **options: Any) -> ModuleType:
            module = real(name, globals, *rest, **options)
            if isinstance(globals, dict) and isinstance(globals.get("__loader__"), _Loader):
                self._arm()
            return module

        builtins.__import__ = watched
        try:
            self._arm()
            yield
        finally:
            builtins.__import__ = real
            for (cls, name), method in self._originals.items():
                setattr(cls, name, method)
            self._originals = {}

    def _arm(self) -> None:
        for cls, name in runtimes.running_methods():
            if (cls, name) not in self._originals:
                method = self._originals[cls, name] = getattr(cls, name)
                setattr(cls, name, self._stopping(method, name))

    def _stopping(self, method: Any, name: str) -> Any:
        @functools.wraps(method)
        def stop(graph: Any, /, *arguments: Any, **options: Any) -> Any:
            on_main = threading.current_thread() is threading.main_thread()
            if not self._originals or (self.others_run and not on_main):
                return method(graph, *arguments, **options)
            frame = sys._getframe(1)
            while frame.f_back and not isinstance(frame.f_globals.get("__loader__"), _Loader):
                frame = frame.f_back
            given = arguments[0] if arguments else options.get("input")
            input = given if name.endswith(("invoke", "stream", "stream_events")) else None
            self.calls.append(Call(graph, name, input, frame.f_code.co_filename, frame.f_lineno))
            raise LoadingStopped

        return stop


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Cached bytecode would miss an edit that keeps a file's size within the same second."""
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        with contextlib.suppress(LoadingStopped):
            super().exec_module(module)


class Importer:
    """Once installed, loads every module under the project's folders, and reports each file."""

    def __init__(self, folders: Sequence[str], reading: Callable[[str], None]) -> None:
        self._folders = [Path(folder) for folder in folders]
        self._reading = reading
        self._named: set[str] = set()

    def install(self) -> None:
        sys.path[:0] = map(str, self._folders)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        is_source = spec is not None and type(spec.loader) is SourceFileLoader
        if spec and spec.origin and is_source and (name in self._named or self._owns(spec.origin)):
            self._reading(spec.origin)
            spec.loader = _Loader(name, spec.origin)
        return spec

    def module(self, name: str) -> ModuleType:
        self._named.add(name)
        return importlib.import_module(name)

    def file(self, file: Path) -> ModuleType:
        """Imports a file under the name that the project's other files would know it by."""
        self._reading(str(file))
        if not file.is_file():
            raise UsageError(f"There is no file {file}.")
        base = self._base(file)
        self._prefer(base)
        if str(file.parent) not in sys.path:  # For siblings imported by bare name.
            sys.path.append(str(file.parent))
        parts = file.relative_to(base).with_suffix("").parts
        name = ".".join(parts).removesuffix(".__init__")
        spec = None if "." in "".join(parts) else importlib.util.find_spec(name)
        return self.module(name) if spec and spec.origin == str(file) else self._by_location(file)

    def _by_location(self, file: Path) -> ModuleType:
        """For a file whose name is taken, as `queue.py` is, or is not a module's name."""
        name = re.sub(r"\W", "_", f"{file.parent.name}_{file.stem}")
        if name not in sys.modules:
            loader = _Loader(name, str(file))
            spec = importlib.util.spec_from_file_location(name, file, loader=loader)  # type: ignore[arg-type]
            assert spec is not None
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            try:
                loader.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]

    def _base(self, file: Path) -> Path:
        """The folder above the file's top package."""
        base = file.parent
        while (base / "__init__.py").is_file() and base != base.parent:
            base = base.parent
        if base == file.parent and _RELATIVE_IMPORT.search(file.read_bytes()):
            above = [folder for folder in self._folders if folder in base.parents]
            return max(above, key=lambda folder: len(folder.parts), default=base.parent)
        return base

    def _prefer(self, folder: Path) -> None:
        """Puts a folder first. Two lessons' folders may each have their own `state.py`."""
        sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
        if folder not in self._folders:
            self._folders.append(folder)
        for file in folder.glob("*.py"):
            loader = getattr(sys.modules.get(file.stem), "__loader__", None)
            if isinstance(loader, _Loader) and loader.path != str(file):
                del sys.modules[file.stem]

    def _owns(self, file: str) -> bool:
        """An environment, or Python itself, may lie inside the project's folder."""
        parents = Path(file).parents
        nearest = next((above for above in parents if self._is_known(above)), None)
        between = itertools.takewhile(lambda above: above != nearest, parents)
        return nearest in self._folders and not any(map(_is_environment, between))

    def _is_known(self, folder: Path) -> bool:
        is_library = folder.name in ("site-packages", "dist-packages") or folder in _LIBRARIES
        return is_library or folder in self._folders
