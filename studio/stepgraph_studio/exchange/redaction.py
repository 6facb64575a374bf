"""A thread's rows without some state keys.

- Rows keep their numbers. A value is copied only if a row that is kept shows it, and is stored
  anew, so that nothing survives as the base of a delta.
- Whatever cannot be searched with certainty goes whole: prompts, replies, output and error texts,
  which quote state in any form, and the runtime's private data. The copy cannot be resumed.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable

import msgspec
from msgspec.structs import replace

from stepgraph.record import codec, values
from stepgraph.record.history import History
from stepgraph.record.models import Checkpoint, Failure, Ref, Run, Task, Why, Write
from stepgraph.record.values import Stored
from stepgraph_studio.analysis.values import fields_of
from stepgraph_studio.exchange import redacted_shape
from stepgraph_studio.exchange.censor import MARK, Censor
from stepgraph_studio.exchange.rows import Rows
from stepgraph_studio.exchange.stored import added_items, joined

_pack = msgspec.msgpack.encode
_BLANK = codec.encode(MARK)


class Redaction:
    def __init__(self, history: History, rows: Rows, keys: Collection[str]) -> None:
        """`history` must read the very thread that `rows` holds."""
        self._history, self._rows, self._censor = history, rows, Censor(keys)
        self._bases: dict[int, int | None] = {row[0]: row[1] for row in rows.tables["sg_values"]}
        self._kept: set[int] = set()
        self._states: dict[int, bytes] = {}
        self._inline: dict[bytes, bytes] = {}
        graphs = [g for shape in rows.shapes.values() for g in redacted_shape.graphs_in(shape)]
        self._labels = {text for g in graphs for e in g.edges for text in (e.label, e.target)}

    def apply(self) -> None:
        """Changes `rows`."""
        history, rows, censor = self._history, self._rows, self._censor
        checkpoints, tasks, runs = history.checkpoints(), history.task_rows(), history.runs()
        states = [history.refs(checkpoint) for checkpoint in checkpoints]
        self._learn(checkpoints, states, tasks, runs)
        for shape in rows.shapes.values():
            redacted_shape.drop_keys(shape, censor)
        rows.thread.title = censor.text(rows.thread.title)
        # No runtime goes by this name, so each refuses to go on with the thread, and says why.
        rows.thread.runtime = f"{rows.thread.runtime.split()[0]} and exported with keys left out"
        rows.tables |= {
            "sg_checkpoints": [
                (c.n, c.branch, c.ns, c.alias, _pack(self._checkpoint(c, refs)))
                for c, refs in zip(checkpoints, states, strict=True)
            ],
            "sg_tasks": [(task.n, task.opened, _pack(self._task(task))) for task in tasks],
            "sg_runs": [(run.n, _pack(self._run(run))) for run in runs],
            "sg_notes": [(n, censor.text(text), at) for n, text, at in rows.tables["sg_notes"]],
        }
        rows.tables["sg_values"] = self._value_rows()

    def _learn(
        self,
        checkpoints: list[Checkpoint],
        states: list[dict[str, Ref]],
        tasks: list[Task],
        runs: list[Run],
    ) -> None:
        history, censor = self._history, self._censor
        writes = [w for task in tasks for w in (*task.writes, *task.in_place)]
        writes += [write for run in runs for write in run.input]
        for key in censor.keys:
            refs = [state[key] for state in states if key in state]
            last = b""
            for ref in dict.fromkeys([*refs, *(w.value for w in writes if w.key == key)]):
                data = history.stored(ref).data
                censor.learn(codec.decode_inert(added_items(last, data) or data))
                last = data
        for payload in {due.payload for row in checkpoints for due in row.due if due.payload}:
            fields = fields_of(history.inert(payload)) or {}
            censor.learn([fields.get(key) for key in censor.keys])
        for shape in self._rows.shapes.values():
            redacted_shape.learn_defaults(shape, censor)

    def _checkpoint(self, row: Checkpoint, refs: dict[str, Ref]) -> Checkpoint:
        keys = self._censor.keys
        state = _pack({key: self._ref(ref) for key, ref in refs.items() if key not in keys})
        if isinstance(row.state, int):
            self._states[row.state] = state
        else:
            row.state = state
        for due in row.due:
            due.why, due.payload = self._whys(due.why), due.payload and self._ref(due.payload)
        for held in row.waiting:
            held.why = self._whys(held.why)
        row.ended, row.private = self._whys(row.ended), b""
        return row

    def _task(self, task: Task) -> Task:
        task.writes, task.in_place = self._writes(task.writes), self._writes(task.in_place)
        for question in task.questions:
            question.value, question.lane = self._ref(question.value), ""
            question.schema = question.schema and self._ref(question.schema)
            question.answer = question.answer and self._ref(question.answer)
        for call in task.calls:
            call.request, call.reply, call.error = (
                _BLANK,
                call.reply and _BLANK,
                call.error and MARK,
            )
        task.output = [replace(output, text=MARK) for output in task.output[:1]]
        task.error, task.private = task.error and Failure(task.error.type, MARK), b""
        return task

    def _run(self, run: Run) -> Run:
        run.config, run.context = self._ref(run.config), run.context and self._ref(run.context)
        run.omitted = [n for n in run.omitted if n.partition(".")[2] not in self._censor.keys]
        run.input, run.error = self._writes(run.input), run.error and Failure(run.error.type, MARK)
        return run

    def _writes(self, writes: Iterable[Write]) -> list[Write]:
        keys = self._censor.keys
        return [Write(w.key, self._ref(w.value), w.overwrite) for w in writes if w.key not in keys]

    def _whys(self, whys: list[Why]) -> list[Why]:
        text: Callable[[str], str] = self._censor.text
        return [w if w.label in self._labels else replace(w, label=text(w.label)) for w in whys]

    def _ref(self, ref: Ref) -> Ref:
        if isinstance(ref, int):
            self._kept.add(ref)
            return ref
        if ref not in self._inline:
            self._inline[ref] = self._clean(ref)
        return self._inline[ref]

    def _clean(self, data: bytes) -> bytes:
        return codec.encode(self._censor.value(codec.decode_inert(data)), known=True)

    def _value_rows(self) -> list[tuple[int, int | None, int, bytes]]:
        numbers = sorted(self._kept | self._states.keys())
        wanted = Counter(self._bases[n] for n in numbers)
        bases: dict[int | None, tuple[bytes, Stored]] = {}
        rows = []
        for n in numbers:
            base, data = self._bases[n], self._history.stored(n).data
            old, near = bases.get(base, (b"", None))
            wanted[base] -= 1
            if not wanted[base]:
                bases.pop(base, None)
            if n in self._states:
                clean = self._states[n]
            elif near is not None and (added := added_items(old, data)) is not None:
                clean = joined(near.data, self._clean(added))
            else:
                clean = self._clean(data)
            rows.append((n, *values.pack(clean, near)))
            if wanted[n]:
                bases[n] = data, Stored(n, clean, rows[-1][2])
        return rows
