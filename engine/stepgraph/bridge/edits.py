"""Edits and replays. LangGraph's `update_state` is not used, because it drops pending work.

Task ids derive from the checkpoint's id, so an edit at an open tip keeps that id, and with it the
tasks' results, answers and subgraphs. Everything else takes a new id, and so has new tasks.
"""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from langgraph.checkpoint.base.id import uuid6
from msgspec.structs import replace

from stepgraph.bridge import internals, planning, values
from stepgraph.bridge.internals import JOIN, TO
from stepgraph.bridge.private import RESULT_KEYS, Schedule, Sent, ledger_of
from stepgraph.bridge.scribe import Level, Scribe, Source
from stepgraph.bridge.wiring import Route, Wiring
from stepgraph.record.history import Moment
from stepgraph.record.models import END, Checkpoint, Due, Task, Why

Target = tuple[str, Sent | None, Why]
Ask = Callable[[str], list[Target] | None]
"""What a node's routers choose now, or `None` if their old choice stands."""


class Draft:
    """The successor of a checkpoint that no step leads to, until it is stored."""

    def __init__(
        self, scribe: Scribe, level: Level, wiring: Wiring, source: Source, tip: Moment | None
    ) -> None:
        """`tip` is given if the checkpoint's step is open, and stays so."""
        self._scribe, self._level, self._wiring, self._tip = scribe, level, wiring, tip
        self._source: Source = source
        self._history = scribe.journal.history
        self._changed: dict[str, bytes] = {}
        self.state = {key: self._history.stored(ref).data for key, ref in level.refs.items()}
        self.schedule = _successor(level.schedule, source, same_step=tip is not None)
        self._targets = self._old_targets()

    def replace(self, changed: Mapping[str, bytes]) -> None:
        self._changed = dict(changed)
        self.state |= changed
        channels = {v: k for k, v in RESULT_KEYS.items()} if self.schedule.functional else {}
        for key in changed:
            if (channel := channels.get(key, key)) not in self.schedule.head["channel_versions"]:
                self._touch(channel)

    def reroute(self, sources: Collection[str], ask: Ask) -> None:
        """Puts what routers choose now in place of what they chose."""
        chosen = {node: new for node in sources if (new := ask(node)) is not None}
        if not chosen:
            return
        kept = [t for t in self._targets if t[2].kind != "route" or t[2].source not in chosen]
        targets = kept + [target for new in chosen.values() for target in new]
        order = {node: rank for rank, node in enumerate(sources)}
        targets.sort(key=lambda target: order.get(target[2].source, 0))
        self._signal(targets)
        self._send([target for target in targets if target[1] is not None], targets)
        self._release_deferred()

    def drop_all(self, finished: Sequence[Task]) -> None:
        """Leaves nothing due. What the step's finished tasks wrote is kept."""
        channels = self._wiring.channels
        for write in (write for task in finished for write in task.writes):
            value, key = self._history.stored(write.value).data, write.key
            if key in channels and key in self.state and not write.overwrite:
                channel = channels[key].from_checkpoint(values.decode(self.state[key]))
                channel.update([values.decode(value)])
                value = values.encode(channel.checkpoint(), f"key {key!r}")
            self.replace({**self._changed, key: value})
        self.schedule = self.schedule._replace(signals={}, sends=self.schedule.sends and [])
        self._targets = []

    def _old_targets(self) -> list[Target]:
        row, schedule = self._level.row, self._level.schedule
        routes = planning.carried(row, due=True)
        targets: list[Target] = [(node, None, why) for node, sent, why in routes if not sent]
        packets = filter(None, schedule.sends or ())
        for due, packet in zip((d for d in row.due if d.payload is not None), packets, strict=True):
            targets.append((due.node, packet, due.why[0] if due.why else Why("goto")))
        return [(node, packet, self._sure(node, packet, why)) for node, packet, why in targets]

    def _sure(self, node: str, packet: Sent | None, why: Why) -> Why:
        """A record made without the graph cannot tell a router's choice from an edge."""
        if why.kind not in ("edge", "route") or why.router or self._wiring.builder is None:
            return why
        routes = self._wiring.explain(why.source, [(node, packet is not None)], {})
        return next(reason for target, _, reason in routes if target == node)

    def _signal(self, targets: list[Target]) -> None:
        old, new = (
            {t[0] for t in side if t[1] is None} - {END} for side in (self._targets, targets)
        )
        for node in old - new:
            self.schedule.signals.pop(TO + node, None)
        for node in new - old:
            self.schedule.signals[TO + node] = (
                (None, False) if self._wiring.builder.nodes[node].defer else None
            )
            self._touch(TO + node)

    def _send(self, wanted: list[Target], targets: list[Target]) -> None:
        """Once a Send's task has begun its position is taken, and is never given to another."""
        old = self.schedule.sends or []
        begun = self._tip is not None and (
            bool(self._level.tasks.keys() & self._level.by_id.keys())
            or any(inner.outer_task in self._level.by_id for inner in self._tip.levels.values())
            or None in old
        )
        spare: dict[tuple[str, bytes], list[int]] = {}
        for position, packet in reversed(list(enumerate(old)) if begun else []):
            if packet is not None:
                spare.setdefault(self._identity(packet), []).append(position)
        slots: list[Target | None] = [None] * len(old) if begun else []
        for node, packet, why in wanted:
            if packet is not None and (same := spare.get(self._identity(packet))):
                position = same.pop()
                slots[position] = node, old[position], why
            else:
                slots.append((node, packet, why))
        if slots or old:
            self.schedule = self.schedule._replace(sends=[slot and slot[1] for slot in slots])
            self._touch(internals.TASKS)
        self._targets = [t for t in targets if t[1] is None] + list(filter(None, slots))

    def _identity(self, packet: Sent) -> tuple[str, bytes]:
        return packet.node, self._history.stored(packet.payload).data

    def _release_deferred(self) -> None:
        """Deferred nodes are held for just as long as anything else is due."""
        signals, nodes = self.schedule.signals, self._wiring.builder.nodes
        deferred = [c for c in signals if getattr(nodes.get(c.rpartition(":")[2]), "defer", False)]
        for channel in deferred:
            signals[channel] = signals[channel][0], False
        if not self.row().due:
            for channel in deferred:
                value = signals[channel][0]
                if not channel.startswith(JOIN) or len(value) == len(self._wiring.needs(channel)):
                    signals[channel] = value, True
                    self._touch(channel)

    def _touch(self, channel: str) -> None:
        versions = self.schedule.head["channel_versions"]
        versions[channel] = internals.next_version(max(versions.values(), default=None))

    def row(self) -> Checkpoint:
        level, schedule = self._level, self.schedule
        row = self._scribe.new_row(level.row.ns, level, self._source, schedule.head["id"], 0)
        row.step = level.row.step + 1
        routes: list[Route] = [(node, sent is not None, why) for node, sent, why in self._targets]
        planning.plan(row, schedule, self._wiring, routes, self.state)
        if self._tip is not None:
            row.opened = level.row.opened
            for path, due in planning.paths(row, schedule).items():
                if _is_same(level.by_path.get(path), due):
                    due.id = level.by_path[path].id
        return row

    def store(self) -> Checkpoint:
        scribe, level = self._scribe, self._level
        edit = [scribe.edit_row(level, self._changed).n] if self._source == "update" else []
        self._give_way()
        row = self.row()
        self.schedule = scribe.with_refs(self.schedule, [])
        packets = filter(None, self.schedule.sends or ())
        for due in row.due:
            due.payload = None if due.payload is None else next(packets).payload
        row.ran = edit
        return scribe.add(row, self.schedule, self.state, level).row

    def _give_way(self) -> None:
        """Keeps a finished task's pending write from undoing the edit when its step completes."""
        channels = self._wiring.channels
        plain = {k for k in self._changed if type(channels.get(k)).__name__ == "LastValue"}
        for task in list(self._level.tasks.values()) if self._tip else ():
            ledger = ledger_of(task)
            if ledger and task.status == "done" and any(w.key in plain for w in task.writes):
                ledger.entries = [
                    replace(e, channel="__no_writes__") if e.channel in plain else e
                    for e in ledger.entries
                ]
                writes = [write for write in task.writes if write.key not in plain]
                row = replace(task, n=0, writes=writes, private=msgspec.msgpack.encode(ledger))
                self._level.tasks[task.id] = self._scribe.journal.add(row)


def _is_same(old: Due | None, new: Due) -> bool:
    return old is not None and old.node == new.node


def _successor(schedule: Schedule, source: Source, *, same_step: bool) -> Schedule:
    head: dict[str, Any] = copy.deepcopy(schedule.head)
    head |= {"updated_channels": None, "ts": datetime.now(UTC).isoformat()}
    metadata, parent = {**schedule.metadata, "source": source}, schedule.parent
    if not same_step:
        metadata["step"] = schedule.step + 1
        parent, head["id"] = head["id"], str(uuid6(clock_seq=schedule.step + 1))
    signals = dict(schedule.signals)
    return schedule._replace(head=head, metadata=metadata, parent=parent, signals=signals)
