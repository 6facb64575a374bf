"""A thread as a pytest file that replays it."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from stepgraph.errors import UsageError, suggest
from stepgraph.record.history import History
from stepgraph.record.shape import Shape
from stepgraph.record.store import Record
from stepgraph_studio.exchange.literals import (
    WIDTH,
    Code,
    Speller,
    Text,
    call,
    is_name,
    lines,
    listing,
    quote,
)
from stepgraph_studio.exchange.story import Story

_DOCSTRING = '''"""Replays a recorded run of the {name} graph.

Nodes return what they returned then, so no model or service is called. The routers
and reducers are the real ones.
"""
'''


@dataclass(slots=True, frozen=True)
class GraphPlace:
    """Where a test finds its graph."""

    file: Path
    name: str
    """The variable or the factory in that file."""
    folders: tuple[Path, ...] = ()
    """Those that the project's imports need on `sys.path`."""


def as_test(
    record: Record, thread: str, place: GraphPlace, folder: Path, real: Sequence[str] = ()
) -> bytes:
    """`folder` is where the file will be saved. The nodes in `real` run their own code."""
    history = record.history(thread)
    modules = _Modules(place)
    speller = Speller(modules.variable)
    story = Story(history, _shape(record, history), speller)
    for node in (node for node in real if node not in story.path):
        raise UsageError(f"The run did not visit a node {node!r}. {suggest(node, story.path)}")
    state = speller.code(history.values(story.tip, inert=True))
    name = re.sub(r"[^a-z0-9]+", "_", history.thread.graph.lower())[:30].strip("_") or "graph"
    graph = f"app.{place.name}" if is_name(place.name) else f"vars(app)[{quote(place.name)}]"
    path, due = speller.code(story.path), speller.code([task.node for task in story.tip.due])
    replay = call(speller.use("replay"), graph, "STEPS", real="REAL")
    body = [
        *_loading(place, folder, speller),
        *modules.loading(speller),
        "",
        '# The nodes that run their own code. One inside a subgraph is "outer/inner".',
        *lines(speller.code(list(real)), "REAL = "),
        "",
        *lines(listing(story.steps), "STEPS = "),
        "",
        "",
        f"def test_{name}_replays_as_recorded():",
        *lines(replay, "run = ", indent="    "),
        "",
        *lines(path, "assert run.path == ", indent="    "),
        *lines(due, "assert run.next == ", indent="    "),
        *lines(state, "assert run.state == ", indent="    "),
    ]
    return "\n".join([_DOCSTRING.format(name=name), *_imports(speller.imports), *body, ""]).encode()


def _shape(record: Record, history: History) -> Shape:
    thread = history.thread
    if " " in thread.runtime:
        raise UsageError(f"Thread {thread.id!r} has keys left out, so it cannot be replayed.")
    digests = [run.shape for run in history.runs() if run.shape]
    shape = record.shape(digests[-1]) if digests else None
    if shape is None:
        raise UsageError(
            f"Thread {thread.id!r} was recorded without its graph, so it does not say which "
            "choices were routers'. Run the graph in Stepgraph, and export that thread."
        )
    if not shape.state_schema:
        raise UsageError("Only a StateGraph has routers and reducers to replay; this has none.")
    return shape


class _Modules:
    """Names the modules that the recorded classes come from. `app` is the graph's own."""

    def __init__(self, place: GraphPlace) -> None:
        self._stem = place.file.stem
        self._variables: dict[str, str] = {}

    def variable(self, module: str) -> str:
        if module == "__main__" or module.rpartition(".")[2] == self._stem:
            return "app"
        if module not in self._variables:
            name = re.sub(r"[^A-Za-z0-9]+", "_", module).strip("_").lower() + "_module"
            taken = name in self._variables.values() or not is_name(name)
            self._variables[module] = f"module_{len(self._variables)}" if taken else name
        return self._variables[module]

    def loading(self, speller: Speller) -> Iterable[str]:
        for module, name in self._variables.items():
            importing = call(speller.use("import_module", "importlib"), Text(module))
            yield from lines(importing, f"{name} = ")


def _loading(place: GraphPlace, folder: Path, speller: Speller) -> list[str]:
    def located(path: Path) -> Code:
        try:
            relative = Path(os.path.relpath(path, folder.resolve())).as_posix()
        except ValueError:  # It is on another drive.
            relative = path.as_posix()
        if len(quote(relative)) > WIDTH - 12:
            return call("HERE.joinpath", Text(relative))
        return "HERE" if relative == "." else f"HERE / {quote(relative)}"

    folders = [located(path) for path in place.folders if path != place.file.parent]
    return [
        f"HERE = {speller.use('Path', 'pathlib')}(__file__).parent",
        *lines(call(speller.use("load"), located(place.file), *folders), "app = "),
    ]


def _imports(imports: Iterable[tuple[str, str]]) -> list[str]:
    """In isort's order: the standard library first, and constants before classes and functions."""
    names: dict[str, list[str]] = defaultdict(list)
    for module, name in sorted(imports, key=lambda i: (i[0], not i[1].isupper(), i[1])):
        names[module].append(name)
    found: list[str] = []
    for standard in (True, False):
        for module, listed in names.items():
            if (module in sys.stdlib_module_names) == standard:
                opening = f"from {module} import "
                flat = opening + ", ".join(listed)
                long = [f"{opening}(", *(f"    {name}," for name in listed), ")"]
                found += [flat] if len(flat) <= WIDTH else long
        found.append("")
    return found
