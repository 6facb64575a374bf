"""What recorded runs show of each node, boiled down for the checks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from stepgraph.record.history import History
from stepgraph.record.models import EDIT, START, Call, Checkpoint, Task, Waiting, node_path
from stepgraph.record.shape import Shape
from stepgraph.record.store import Record

_UNDECLARED = re.compile(r"has key '([^']*)', which no schema")
_VISITS_MEASURED = 50
type Path = tuple[str, ...]


@dataclass(slots=True)
class Seen:
    """One node, over all the runs that were looked at."""

    visits: int = 0
    writes: Counter[str] = field(default_factory=Counter)
    in_place: set[str] = field(default_factory=set)
    undeclared: set[str] = field(default_factory=set)
    rivals: dict[str, set[str]] = field(default_factory=dict)
    """By key, the nodes that wrote it in one step with this one."""
    doubled: set[str] = field(default_factory=set)
    stuck: Waiting | None = None
    """The join that it still waited on when a run finished."""
    spun: int = 0
    """How often it had run when a run used up its steps, if no node had run more."""
    prompts: list[int] = field(default_factory=list)
    """The longest run of ever larger prompts, in tokens, with which a thread ends."""


type Evidence = Mapping[Path, Seen]


def gather(shape: Shape, record: Record, threads: Iterable[str]) -> Evidence:
    """Leaves out runs of another version of the graph, so that a mended fault is not reported."""
    seen: dict[Path, Seen] = defaultdict(Seen)
    wanted, wrappers = _essence(shape), set(_langgraph_subgraphs(shape))
    fits: dict[str, bool] = {}
    for history in map(record.history, threads):
        runs = history.runs()
        for digest in {run.shape for run in runs} - fits.keys():
            recorded = record.shape(digest)
            fits[digest] = recorded is None or _essence(recorded) == wanted
        if current := {run.n for run in runs if fits[run.shape]}:
            reader = _Reader(history, current, seen)
            reader.tasks(wrappers)
            reader.endings()
            reader.prompts()
    return dict(seen)


def _essence(shape: Shape) -> Any:
    return (
        [
            (n.name, n.source and n.source.text, n.defer, n.subgraph and _essence(n.subgraph))
            for n in shape.nodes
        ],
        [router.source and router.source.text for router in shape.routers],
        shape.edges,
        shape.keys,
    )


def _langgraph_subgraphs(shape: Shape) -> Iterator[Path]:
    for node in shape.nodes if shape.runtime == "langgraph" else ():
        if node.subgraph is not None:
            yield (node.name,)
            yield from ((node.name, *path) for path in _langgraph_subgraphs(node.subgraph))


class _Reader:
    def __init__(self, history: History, runs: set[int], seen: dict[Path, Seen]) -> None:
        self._history, self._seen = history, seen
        self._runs = [run for run in history.runs() if run.n in runs]
        self._checkpoints = {row.n: row for row in history.checkpoints()}
        scopes = {ns: node_path(ns) for ns in {row.ns for row in self._checkpoints.values()}}
        starts = {run.n for run in history.runs()}
        rows: dict[int, Task] = {task.n: task for task in history.task_rows()}
        self._tasks: list[tuple[Path, Task, int]] = []
        """Each with its node's path and the run that it was part of."""
        run = 0
        for n in sorted(starts | rows.keys()):
            if (task := rows.get(n)) is None:
                run = n
            elif run in runs and task.node not in (START, EDIT):
                opened = self._checkpoints.get(task.opened)
                if opened is not None:
                    self._tasks.append(((*scopes[opened.ns], task.node), task, run))

    def tasks(self, wrappers: set[Path]) -> None:
        writers: dict[tuple[int, int, str], dict[str, Path]] = defaultdict(dict)
        results = {n: row for row in self._checkpoints.values() for n in row.ran}
        for path, task, _ in self._tasks:
            seen = self._seen[path]
            if task.error is not None:
                seen.undeclared.update(_UNDECLARED.findall(task.error.message))
            if task.status != "done":
                continue
            seen.visits += 1
            written = {write.key for write in task.writes}
            for key in written:
                seen.writes[key] += 1
                writers[task.opened, task.branch, key][task.id] = path
            if task.in_place:
                seen.in_place.update(w.key for w in task.in_place if w.key not in written)
            if path in wrappers and seen.visits <= _VISITS_MEASURED and task.n in results:
                seen.doubled.update(self._doubled(task, results[task.n]))
        for (_, _, key), by_task in writers.items():
            if len(by_task) > 1:
                rivals = self._seen[min(by_task.values())].rivals.setdefault(key, set())
                rivals.update(path[-1] for path in by_task.values())

    def _doubled(self, task: Task, result: Checkpoint) -> Iterator[str]:
        """The lists that it handed back whole, and whose reducer added all of them again."""
        history = self._history
        before, after = history.refs(self._checkpoints[task.opened]), history.refs(result)
        for write in task.writes:
            if write.key in before and after.get(write.key, before[write.key]) != before[write.key]:
                old, given = history.inert(before[write.key]), history.inert(write.value)
                if old and type(old) is type(given) is list and given[: len(old)] == old:
                    new = history.inert(after[write.key])
                    if type(new) is list and len(new) >= len(old) + len(given):
                        yield write.key

    def endings(self) -> None:
        last = {row.ns: row for row in self._checkpoints.values() if not row.due}
        current = {run.n for run in self._runs}
        for row in last.values():
            for held in row.waiting if row.run in current and row.source == "loop" else ():
                if 0 < len(held.seen) < len(held.needs):
                    self._seen[(*node_path(row.ns), held.node)].stuck = held
        for run in self._runs:
            if run.error is not None and run.error.type.endswith("GraphRecursionError"):
                steps = dict.fromkeys((p, t.opened) for p, t, n in self._tasks if n == run.n)
                for path, count in Counter(path for path, _ in steps).most_common(1):
                    self._seen[path].spun = count

    def prompts(self) -> None:
        line = self._history.line()
        calls: dict[Path, dict[int, Call]] = defaultdict(dict)
        for path, task, _ in self._tasks:
            if task.calls and task.status == "done" and line.holds(task):
                for call in (call for call in task.calls if call.kind == "model"):
                    calls[path].setdefault(task.opened, call)
        for path, by_step in calls.items():
            sizes: list[int] = []
            for call in reversed(list(by_step.values())[-_VISITS_MEASURED:]):
                size = call.input_tokens or len(self._history.stored(call.request).data) // 4
                if sizes and size >= sizes[0]:
                    break
                sizes.insert(0, size)
            self._seen[path].prompts = max(self._seen[path].prompts, sizes, key=len)
