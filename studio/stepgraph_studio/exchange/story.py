"""A thread's current branch as the steps that `stepgraph.testing.replay` takes, in code."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from stepgraph.errors import UsageError
from stepgraph.graph.describe import RUNTIME
from stepgraph.record.history import History
from stepgraph.record.models import EDIT, END, ROOT_KEY, START, Checkpoint, Due, Run, Task
from stepgraph.record.shape import Shape
from stepgraph.runtime.private import task_notes
from stepgraph.runtime.stand_ins import HANDLER
from stepgraph_studio.analysis.changes import changed_keys
from stepgraph_studio.analysis.values import fields_of
from stepgraph_studio.exchange.literals import Code, Speller, Text, call, listing

NOT_RECORDED = "not recorded"


class Story:
    def __init__(self, history: History, shape: Shape, speller: Speller) -> None:
        self._history, self._spell = history, speller
        line = history.line()
        self._checkpoints = {row.n: row for row in history.checkpoints() if line.holds(row)}
        self._tasks = {task.n: task for task in history.task_rows() if line.holds(task)}
        self._last = {task.id: task for task in self._tasks.values()}
        self._runs = {run.n: run for run in history.runs()}
        self._levels: dict[str, list[Checkpoint]] = defaultdict(list)
        """The root graph's checkpoints, and each subgraph's by the id of its task."""
        for row in self._checkpoints.values():
            self._levels[row.outer_task].append(row)
        if not self._levels[""]:
            raise UsageError(f"Thread {history.thread.id!r} has no step yet.")
        self.tip = self._levels[""][-1]
        self.path: list[str] = []
        self.steps = list(self._level("", shape, ""))

    def _level(self, task: str, shape: Shape, prefix: str) -> Iterator[Code]:
        for row in self._levels[task]:
            parent = self._checkpoints.get(row.parent or 0)
            ran = [self._tasks[n] for n in row.ran]
            if row.source == "update":
                yield self._edit(parent, row, ran, shape)
            elif parent is not None and row.source == "loop":
                yield from self._step(parent, row, ran, shape, prefix)

    def _step(
        self, parent: Checkpoint, row: Checkpoint, ran: list[Task], shape: Shape, prefix: str
    ) -> Iterator[Code]:
        updates = _Updates(self._history, self._spell, shape, parent, row, ran)
        if given := [task for task in ran if task.node == EDIT and task.writes]:
            yield call(self._spell.use("Edit"), updates.of(*given), reduce="True")
        chose: set[str] = set()
        for due in parent.due:
            task = self._last.get(due.id)
            if task is None or (due.node == START and prefix):
                continue
            if due.node == START:
                settings = self._settings(self._runs[row.run])
                yield call(self._spell.use("Input"), updates.of(task), **settings)
                continue
            self.path.append(prefix + due.node)
            handler = _handler_of(task, ran, shape)
            task = handler or task
            outcome = {} if task.node in chose else self._gotos(row, task.node)
            outcome |= {"handled": "True"} if handler else {}
            chose.add(task.node)
            yield self._visit(due, task, updates, outcome, shape, prefix)

    def _visit(
        self,
        due: Due,
        task: Task,
        updates: _Updates,
        outcome: dict[str, Code],
        shape: Shape,
        prefix: str,
    ) -> Code:
        spell, history = self._spell, self._history
        node = next((node for node in shape.nodes if node.name == due.node), None)
        sent = {} if due.payload is None else {"sent": spell.code(history.inert(due.payload))}
        if (
            node
            and node.subgraph
            and node.source is None
            and "handled" not in outcome
            and self._levels[task.id]
        ):
            inside = f"{prefix}{due.node}/"
            steps = list(self._level(task.id, node.subgraph, inside))
            for index, left in enumerate(self._levels[task.id][-1].due):
                # Its last step was cut short by a Command to this graph.
                self.path.append(inside + left.node)
                given = [updates.of(task)] if index == 0 else []
                options = {**outcome, "parent": "True"} if index == 0 else {}
                steps.append(call(spell.use("Node"), Text(left.node), *given, **options))
            return call(spell.use("Subgraph"), Text(due.node), listing(steps), **sent)
        answers = [history.inert(q.answer) for q in task.questions if q.answer is not None]
        options = {**sent, **outcome, **({"answers": spell.code(answers)} if answers else {})}
        given = [updates.of(task)] if task.writes or task.in_place else []
        return call(spell.use("Node"), Text(due.node), *given, **options)

    def _gotos(self, row: Checkpoint, node: str) -> dict[str, Code]:
        """Where the Commands of a node's tasks led. All are put down to its first task."""
        targets: list[Code] = []
        scheduled = [(due.node, due.why, due.payload) for due in row.due]
        scheduled += [(held.node, held.why, None) for held in row.waiting]
        for target, whys, payload in scheduled:
            if target != END and any(why.kind == "goto" and why.source == node for why in whys):
                if payload is None:
                    targets.append(Text(target))
                else:
                    argument = self._spell.code(self._history.inert(payload))
                    targets.append(call(self._spell.use("Send"), Text(target), argument))
        return {"goto": listing(targets)} if targets else {}

    def _edit(
        self, parent: Checkpoint | None, row: Checkpoint, ran: list[Task], shape: Shape
    ) -> Code:
        history = self._history
        changed = changed_keys(history.refs(parent) if parent else {}, history.refs(row))
        values = {key.key: history.inert(key.after) for key in changed if key.after is not None}
        nodes = [task.node for task in ran if task.node != EDIT]
        if parent is not None:  # It stood in for a node if that node's edges lead on from it.
            last = self._last_ran(parent)
            nodes += sorted(_sources(row) - _sources(parent) - last)
            nodes += [] if _sources(row) else _likely_stand_ins(shape, parent, row, last)
        options = {"as_node": Text(nodes[0])} if nodes else {}
        return call(self._spell.use("Edit"), self._spell.code(values), **options)

    def _last_ran(self, row: Checkpoint) -> set[str]:
        while row.source in ("update", "fork") and row.parent in self._checkpoints:
            row = self._checkpoints[row.parent]
        return {self._tasks[n].node for n in row.ran}

    def _settings(self, run: Run) -> dict[str, Code]:
        recorded = self._history.inert(run.config)
        config = {k: recorded[k] for k in ("configurable", "recursion_limit") if k in recorded}
        if type(config.get("recursion_limit", 0)) is not int:  # LangGraph's mark for its default.
            del config["recursion_limit"]
        context = {} if run.context is None else self._history.inert(run.context)
        for section, _, name in (name.partition(".") for name in run.omitted):
            if section == "context":
                context[name] = NOT_RECORDED
            elif section == "configurable":
                config.setdefault(section, {})[name] = NOT_RECORDED
        settings = {"config": config or None, "context": None if run.context is None else context}
        return {name: self._spell.code(v) for name, v in settings.items() if v is not None}


class _Updates:
    """What the tasks of one step returned."""

    def __init__(
        self,
        history: History,
        speller: Speller,
        shape: Shape,
        before: Checkpoint,
        after: Checkpoint,
        ran: list[Task],
    ) -> None:
        self._history, self._spell, self._before, self._after = history, speller, before, after
        self._reducers = {key.name: key.reducer for key in shape.keys}
        self._values = {
            task.id: [history.inert(write.value) for write in task.writes] for task in ran
        }
        for key in {write.key for task in ran for write in task.writes}:
            if self._reducers.get(key) == "add_messages":
                self._give_ids(key, ran)

    def of(self, *tasks: Task) -> Code:
        spell, history = self._spell, self._history
        pairs: list[tuple[str, Code]] = []
        for task in tasks:
            changed = dict.fromkeys(write.key for write in task.in_place)
            for write, value in zip(task.writes, self._values.get(task.id, ()), strict=False):
                if write.key not in changed:
                    pairs.append((write.key, self._written(write.key, value, write.overwrite)))
            state = history.refs(self._after) if changed else {}
            for key in (key for key in changed if key in state):
                pairs.append((key, self._written(key, history.inert(state[key]), True)))
        if [key for key, _ in pairs] == [ROOT_KEY]:
            return pairs[0][1]
        if len(dict(pairs)) < len(pairs):
            return listing(listing([Text(key), value], "()") for key, value in pairs)
        return spell.mapping((Text(key), value) for key, value in pairs)

    def _written(self, key: str, value: Any, overwrite: bool) -> Code:
        code = self._spell.code(value)
        reduced = overwrite and self._reducers.get(key)
        return call(self._spell.use("Overwrite"), code) if reduced else code

    def _give_ids(self, key: str, ran: list[Task]) -> None:
        """The reducer gave messages random ids, which later steps and the final state rely on."""
        places: list[tuple[list[Any], int]] = []
        known: set[Any] = set()
        for task in ran:
            values = self._values[task.id]
            for index in (index for index, write in enumerate(task.writes) if write.key == key):
                if not isinstance(values[index], list):
                    values[index] = [values[index]]
                known.update(map(_id_of, values[index]))
                places += [(values[index], n) for n, m in enumerate(values[index]) if not _id_of(m)]
        if not places:
            return
        history = self._history
        before, after = history.refs(self._before).get(key), history.refs(self._after).get(key)
        known.update(map(_id_of, history.inert(before)) if before else ())
        made = [m for m in (history.inert(after) if after else ()) if _id_of(m) not in known]
        for (items, index), message in zip(places, made, strict=False):
            items[index] = message


def _handler_of(task: Task, ran: list[Task], shape: Shape) -> Task | None:
    """The row that holds what a failed node's error handler returned, if it came to that."""
    if shape.runtime == RUNTIME:
        return task if task_notes(task).handled else None
    handlers = (other for other in ran if other.node == HANDLER + task.node)
    return next(handlers, None) if task.status == "failed" else None


def _sources(row: Checkpoint) -> set[str]:
    whys = [*row.ended, *(why for due in row.due for why in due.why)]
    whys += [why for held in row.waiting for why in held.why]
    return {why.source for why in whys} - {"", EDIT}


def _likely_stand_ins(
    shape: Shape, before: Checkpoint, after: Checkpoint, last: set[str]
) -> list[str]:
    """LangGraph's `update_state` does not tell its saver the node: any that leads there will do."""
    were, are = ([due.node for due in row.due] for row in (before, after))
    leads: dict[str, set[str]] = defaultdict(set)
    for edge in shape.edges:
        leads[edge.source].add(edge.target)
    fitting = [node for node in (*were, *last, *leads) if leads[node].issuperset(are or [END])]
    return [] if were == are else fitting[:1]


def _id_of(message: Any) -> Any:
    return (fields_of(message) or {}).get("id")
