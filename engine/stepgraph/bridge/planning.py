"""Which tasks a LangGraph checkpoint makes due, and why. LangGraph itself stores neither."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from stepgraph.bridge import internals
from stepgraph.bridge.internals import JOIN, PULL, PUSH, TO
from stepgraph.bridge.private import Schedule
from stepgraph.bridge.wiring import Route, Wiring
from stepgraph.record.models import END, START, Checkpoint, Due, Waiting, Why


def plan(
    row: Checkpoint,
    schedule: Schedule,
    wiring: Wiring,
    routes: Iterable[Route],
    keys: Collection[str],
) -> None:
    """Fills in a row's `due`, `waiting` and `ended`. `keys` are the state keys that have values."""
    head = schedule.head
    wiring.learn(head["channel_versions"])
    reasons: defaultdict[str, list[Why]] = defaultdict(list)
    sent: defaultdict[str, deque[Why]] = defaultdict(deque)
    for target, by_send, why in routes:
        if by_send:
            sent[target].append(why)
        elif why not in reasons[target]:
            reasons[target].append(why)
    row.ended, row.waiting = reasons.pop(END, []), []

    ready: dict[str, list[Why]] = {}
    for channel, value in _offers(schedule, wiring, keys):
        for node in wiring.listeners.get(channel, ()):
            seen = head["versions_seen"].get(node, {}).get(channel)
            version = head["channel_versions"].get(channel)
            if version is None or (seen is not None and version <= seen):
                continue
            whys, waiting = _signal(wiring, channel, value, node, reasons[node])
            if waiting is None:
                ready.setdefault(node, []).extend(whys)
            elif waiting.seen or not waiting.needs:
                row.waiting.append(waiting)

    row.waiting.sort(key=lambda waiting: not waiting.needs)
    place = (head.get("v", 4), head["id"], row.ns, schedule.step + 1)
    row.due = [
        Due(internals.task_id(*place, node, PULL, *wiring.triggers[node]), node, ready[node])
        for node in sorted(ready)
    ]
    for position, packet in enumerate(schedule.sends or ()):
        if packet is not None:
            whys = [sent[packet.node].popleft()] if sent[packet.node] else []
            task = internals.task_id(*place, packet.node, PUSH, str(position))
            row.due.append(Due(task, packet.node, whys, packet.payload))


def carried(row: Checkpoint, *, due: bool) -> list[Route]:
    """The reasons that outlive a checkpoint: its deferred nodes' and, if asked, all the others."""
    routes = [(w.node, False, why) for w in row.waiting for why in w.why if why.kind != "join"]
    if due:
        routes += [(END, False, why) for why in row.ended]
        routes += [
            (task.node, task.payload is not None, why)
            for task in row.due
            for why in task.why
            if why.kind not in ("join", "input")
        ]
    return routes


def paths(row: Checkpoint, schedule: Schedule) -> dict[str, Due]:
    """A checkpoint's due tasks, by the path under which LangGraph reports their writes."""
    positions = (position for position, packet in enumerate(schedule.sends or ()) if packet)
    return {
        internals.pull_path(due.node)
        if due.payload is None
        else internals.send_path(next(positions)): due
        for due in row.due
    }


def is_held(value: Any) -> bool:
    """Whether a deferred node's signal, a pair of its value and a flag, has yet to be let go."""
    return isinstance(value, list | tuple) and not value[1]


def _offers(schedule: Schedule, wiring: Wiring, keys: Collection[str]) -> Iterator[tuple[str, Any]]:
    if schedule.input is not None:
        yield START, None
    yield from schedule.signals.items()
    if wiring.known and wiring.builder is None:  # In a bare Pregel any channel can be a trigger.
        yield from ((key, None) for key in keys)


def _signal(
    wiring: Wiring, channel: str, value: Any, node: str, reasons: list[Why]
) -> tuple[list[Why], Waiting | None]:
    if channel == START:
        return [Why("input")], None
    if not channel.startswith(JOIN):
        held = channel.startswith(TO) and is_held(value)
        return reasons, Waiting(node, [], [], reasons) if held else None
    needs = wiring.needs(channel)
    arrived = value[0] if isinstance(value, list | tuple) else value
    seen = [name for name in needs if name in arrived]
    why = [Why("join", source) for source in seen]
    complete = len("+".join(arrived)) == len("+".join(needs))
    return why, None if complete and not is_held(value) else Waiting(node, needs, seen, why)
