"""The graph files of an open workspace, and where new ones go."""

import ast
import threading
from collections.abc import Callable
from pathlib import Path

from stepgraph.errors import UsageError
from stepgraph_studio.builder import files, nodes, reading
from stepgraph_studio.builder.code import Function
from stepgraph_studio.builder.document import Document, inside
from stepgraph_studio.builder.draft import Draft
from stepgraph_studio.builder.wiring import Wiring
from stepgraph_studio.workspace import GraphInfo, Workspace
from stepgraph_studio.workspace.project import samples_folder


class Desk:
    """Shared by all open pages, so that undo outlasts a page. Hold `lock` while using it."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.lock = threading.Lock()
        places = (Path(workspace.project.root), Path.cwd(), Path.home())
        self.folder = next(place.resolve() for place in places if not is_sample(place))
        """The project's folder or, with the samples open, the user's own."""
        self._documents: dict[Path, Document] = {}

    def graphs(self) -> list[GraphInfo]:
        return [info for info in self.workspace.graphs() if info.file.endswith(".py")]

    def document(self, file: str | Path) -> Document:
        path = Path(file)
        if path not in self._documents:
            self._documents[path] = Document(path, self.folder)
        return self._documents[path]

    def wiring_of(self, info: GraphInfo) -> Wiring | None:
        listed = [source.name for source in self.workspace.project.sources if source.id == info.id]
        wirings = reading.read(self.document(info.file).code)
        found = reading.main_wiring(wirings, [*info.variables, *listed])
        is_other = found and info.variables and not {*info.variables} & {*found.names}
        return None if found and is_other and found.top is found.made.statement else found

    def create(self, name: str, pattern: str, runtime: str) -> str:
        """Writes a new graph file, opens it in the workspace, and returns its graph's id."""
        if not name.strip():
            raise UsageError("Give the file a name.")
        path = inside(self.folder / name.strip(), self.folder)
        if path == self.folder:
            raise UsageError(f"{name!r} is not a file's name.")
        return self._open(files.new_file(path, pattern, runtime))

    def on_copy(self, sample: Document, change: Callable[[Document], None]) -> str:
        """Changes a copy of a packaged sample, and returns its id. A refusal leaves no copy."""
        copy = files.copy_sample(sample.path, self.folder)
        try:
            self._documents.pop(copy, None)
            change(self.document(copy))
        except UsageError:
            copy.unlink()
            raise
        return self._open(copy)

    def add_subgraph(self, draft: Draft, file: Path, name: str, graph: str, after: str) -> None:
        """`file` is the draft's own, and `graph` the id of the one that becomes a node."""
        info = self.workspace.graph(graph)
        path, other = Path(info.file), self.document(info.file)
        other.sync()
        inner = self.wiring_of(info)
        variable = next(iter(info.variables or (inner.names[::-1] if inner else ())), "")
        if not variable:
            raise UsageError(f"{graph} has no name in its file yet. Wait until it has loaded.")
        if reading.runtime_of(other.code) != reading.runtime_of(draft.code) and inner:
            raise UsageError(f"{graph} is written for the other runtime.")
        is_same = other.data == self.document(file).data
        module = "" if is_same else self._module(path, file)
        nodes.add_subgraph(draft, name, variable, module, _tail(other, inner, variable), after)

    def _module(self, path: Path, importer: Path) -> str:
        """The name by which `importer` can import `path`, also when it is run with `python`."""
        if importer.stem in _imported(self.document(path)):
            raise UsageError(f"{path.name} imports this file, so this file cannot import it.")
        if is_sample(path):
            path = files.copy_sample(path, importer.parent)
            self._open(path)
        roots = (importer.parent, *map(Path, reversed(self.workspace.project.paths)))
        for root in (root for root in roots if path.is_relative_to(root)):
            parts = path.relative_to(root).with_suffix("").parts
            if all(part.isidentifier() for part in parts):
                return ".".join(parts).removesuffix(".__init__")
        raise UsageError(f"Python cannot import {path} from here. Give it a name like my_graph.py.")

    def _open(self, path: Path) -> str:
        files.enlist(path)
        if not (graph := self.workspace.include(path)):
            raise UsageError(f"{path} is written, but the project cannot be loaded. See Checks.")
        return graph


def is_sample(path: Path) -> bool:
    return path.resolve().is_relative_to(samples_folder())


def _imported(document: Document) -> set[str]:
    found = (n for n in document.code.nodes if isinstance(n, ast.ImportFrom | ast.alias))
    names = (n.name if isinstance(n, ast.alias) else n.module or "" for n in found)
    return {name.rpartition(".")[2] for name in names}


def _tail(document: Document, inner: Wiring | None, variable: str) -> str:
    """What makes a compiled graph of a factory or a builder."""
    is_factory = any(
        isinstance(s, Function) and s.name == variable for s in document.code.tree.body
    )
    if inner is None:
        is_compiled = True
    elif is_factory:
        is_compiled = any(call in ast.walk(inner.top) for call in inner.compiles)
    else:
        is_compiled = variable in inner.names[1:]
    return "()" * is_factory + ("" if is_compiled else ".compile()")
