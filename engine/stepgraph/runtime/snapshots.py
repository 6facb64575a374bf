"""Checkpoints as `get_state` and `get_state_history` show them."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from stepgraph.graph.blueprint import Blueprint, Node
from stepgraph.graph.commands import Interrupt
from stepgraph.graph.schema import Values
from stepgraph.record import positions
from stepgraph.record.history import History, Moment
from stepgraph.record.models import LAST_ROW, ROOT_KEY, Checkpoint, Due, Line, Question, Task
from stepgraph.record.prefixes import PrefixDecoder
from stepgraph.runtime import events, reduce
from stepgraph.runtime.context import Config
from stepgraph.runtime.job import Job, task_path
from stepgraph.runtime.keeper import value_of
from stepgraph.runtime.run import all_keys, select
from stepgraph.runtime.session import interrupt_of


class PregelTask(NamedTuple):
    id: str
    name: str
    path: tuple[str | int, ...]
    error: str | None = None
    interrupts: tuple[Interrupt, ...] = ()
    state: Any = None
    """For a subgraph, its config, or with `subgraphs=True` its snapshot."""
    result: Any = None


class StateSnapshot(NamedTuple):
    values: Any
    next: tuple[str, ...]
    config: Config
    metadata: dict[str, Any] | None
    created_at: str | None
    parent_config: Config | None
    tasks: tuple[PregelTask, ...]
    interrupts: tuple[Interrupt, ...]


def empty(config: Config) -> StateSnapshot:
    return StateSnapshot({}, (), config, None, None, None, (), ())


class Snapshots:
    def __init__(
        self, history: History, blueprint_of: Callable[[Checkpoint], Blueprint | None]
    ) -> None:
        """A subgraph with no blueprint in this program is shown as it was stored."""
        self.history, self._blueprint_of = history, blueprint_of
        self._prefixes: PrefixDecoder | None = None
        self._rows: dict[int, list[Task]] = {}
        """Those of the page of history that is being read."""
        self._lines: dict[int, Line] = {}
        self._settings: dict[int, dict[str, Any]] = {}
        self._moments: dict[int, Moment] = {}
        self._begun: dict[int, dict[str, list[Checkpoint]]] = {}
        self._parents: dict[int | None, dict[str, str]] = {None: {}}

    def current(
        self, ns: str, subgraphs: bool, moment: Moment | None = None
    ) -> StateSnapshot | None:
        """A namespace's last checkpoint, with the writes of its finished tasks applied."""
        moment = moment or self.history.moment()
        checkpoint = moment.levels.get(ns) or latest(self.history, ns, moment.line)
        return self._snapshot(checkpoint, moment.line, subgraphs, moment) if checkpoint else None

    def at(self, checkpoint: Checkpoint, subgraphs: bool = False) -> StateSnapshot:
        branch = checkpoint.branch
        if branch not in self._lines:
            self._lines[branch] = self.history.line(branch)
        return self._snapshot(checkpoint, self._lines[branch], subgraphs, None)

    def newest(self, ns: str, before: int, wanted: Mapping[str, Any]) -> Iterator[StateSnapshot]:
        history, self._prefixes = self.history, PrefixDecoder()
        if ns and (last := latest(history, ns, history.line())):
            ns = last.ns
        for page in history.newest(ns, before or LAST_ROW):
            if wanted:
                page = [c for c in page if wanted.items() <= self._metadata(c).items()]
            self._rows = history.rows_by_step(page)
            yield from map(self.at, page[:1])
            history.read_ahead(page[:0:-1], self._prefixes)
            yield from map(self.at, page[1:])

    def _snapshot(
        self, checkpoint: Checkpoint, line: Line, subgraphs: bool, live: Moment | None
    ) -> StateSnapshot:
        history, blueprint = self.history, self._blueprint_of(checkpoint)
        nodes = blueprint.nodes if blueprint else {}
        rows: dict[str, list[Task]] = {}
        if checkpoint.due:
            if checkpoint.opened in self._rows:
                found = list(filter(line.holds, self._rows[checkpoint.opened]))
            else:
                found = history.step_rows(checkpoint, line)
            for row in found if live else positions.own_rows(checkpoint, found):
                rows.setdefault(row.id, []).append(row)
        values = history.values(checkpoint, among=self._prefixes)
        done = {name: own[-1] for name, own in rows.items() if own[-1].status == "done"}
        if live and done and blueprint:
            values = self._with_pending(blueprint, values, checkpoint, done)
        due = list(enumerate(checkpoint.due))
        if len(due) > 1:  # Sends, then nodes as the graph declares them.
            rank = {name: index for index, name in enumerate(nodes)}
            due.sort(key=lambda d: -1 if d[1].payload is not None else rank.get(d[1].node, 0))
        tasks = tuple(
            self._task(index, one, rows.get(one.id, []), live)._replace(
                state=self._inner(nodes.get(one.node), checkpoint, one, line, subgraphs, live)
            )
            for index, one in due
        )
        return StateSnapshot(
            select(values, all_keys(blueprint)) if blueprint else values.get(ROOT_KEY, values),
            tuple(task.name for task in tasks if not (live and task.id in done)),
            self.config(checkpoint, checkpoint.n),
            self._metadata(checkpoint),
            events.timestamp(checkpoint.created),
            self.config(checkpoint, checkpoint.parent) if checkpoint.parent else None,
            tasks,
            tuple(interrupt for task in tasks for interrupt in task.interrupts),
        )

    def _with_pending(
        self, blueprint: Blueprint, values: Values, checkpoint: Checkpoint, done: dict[str, Task]
    ) -> Values:
        jobs = []
        for due in sorted(checkpoint.due, key=lambda due: due.payload is not None):
            if task := done.get(due.id):
                job = Job(None, Node(due.node, blueprint.state), [])  # type: ignore[arg-type]
                job.writes = [(w.key, value_of(self.history, w)) for w in task.writes]
                job.in_place = {w.key: self.history.value(w.value) for w in task.in_place}
                jobs.append(job)
        with contextlib.suppress(Exception):  # Writes that do not fit must not hide the state.
            return reduce.apply(blueprint, reduce.with_changes_in_place(values, jobs), jobs)
        return self.history.values(checkpoint)

    def _task(self, index: int, due: Due, rows: list[Task], live: Moment | None) -> PregelTask:
        path = task_path(due.node, None if due.payload is None else index)
        if not rows:
            return PregelTask(due.id, due.node, path)
        history, last = self.history, rows[-1]
        if live is None:
            pauses = ([q for q in row.questions if q.answer is None] for row in reversed(rows))
            questions = next(filter(None, pauses), [])
        else:
            questions = self._open_under(live, due.id)
        result = None
        if last.status == "done":
            result = events.result_of((w.key, value_of(history, w)) for w in last.writes)
            result = result.get(ROOT_KEY, result)
        error = f"{last.error.type}({last.error.message!r})" if last.error else None
        interrupts = tuple(interrupt_of(history, question) for question in questions)
        return PregelTask(due.id, due.node, path, error, interrupts, None, result)

    def _inner(
        self,
        node: Node | None,
        checkpoint: Checkpoint,
        due: Due,
        line: Line,
        subgraphs: bool,
        live: Moment | None,
    ) -> Any:
        began = live and self._levels_under(live, due.id)
        if not began and (node is None or not node.graphs()):
            return None
        ns = f"{checkpoint.ns}|{due.node}:{due.id}".lstrip("|")
        config = {"configurable": {"thread_id": self.history.thread.id, "checkpoint_ns": ns}}
        if not subgraphs:
            return config
        if live is None and line.branch not in self._moments:
            self._moments[line.branch] = self.history.moment(line)
        return self.current(ns, True, live or self._moments[line.branch]) or empty(config)

    def _levels_under(self, moment: Moment, task_id: str) -> list[Checkpoint]:
        """Where the subgraphs that a task has begun stand."""
        if moment.line.branch not in self._begun:
            begun = self._begun[moment.line.branch] = {}
            for level in moment.levels.values():
                begun.setdefault(level.outer_task, []).append(level)
        return self._begun[moment.line.branch].get(task_id, [])

    def _open_under(self, moment: Moment, task_id: str) -> list[Question]:
        """The open questions of a task and of the subgraphs that it runs."""
        task = moment.tasks.get(task_id)
        if task is None or task.status == "done":
            return []
        questions = moment.asks(task)
        for level in self._levels_under(moment, task_id):
            questions += [q for due in level.due for q in self._open_under(moment, due.id)]
        return questions

    def config(self, checkpoint: Checkpoint, n: int) -> Config:
        thread, parents = self.history.thread, self.parents(checkpoint)
        return {
            "configurable": events.address(
                thread.id, checkpoint.ns, thread.checkpoint_id(n), parents
            )
        }

    def parents(self, checkpoint: Checkpoint) -> dict[str, str]:
        n = checkpoint.outer
        if n is not None and n not in self._parents:
            outer = self.history.checkpoint(n)
            self._parents[n] = self.parents(outer) | {
                outer.ns: self.history.thread.checkpoint_id(n)
            }
        return self._parents[n].copy()

    def _metadata(self, checkpoint: Checkpoint) -> dict[str, Any]:
        if checkpoint.run not in self._settings:
            self._settings[checkpoint.run] = events.run_metadata(self.history, checkpoint.run)
        own = {
            "source": checkpoint.source,
            "step": checkpoint.step,
            "parents": self.parents(checkpoint),
        }
        return own | self._settings[checkpoint.run] | own


def latest(history: History, ns: str, line: Line) -> Checkpoint | None:
    """A `checkpointer=True` subgraph is kept under its nodes' names alone."""
    bare = "|".join(part.partition(":")[0] for part in ns.split("|"))
    return history.latest(ns, line) or (history.latest(bare, line) if bare != ns else None)
