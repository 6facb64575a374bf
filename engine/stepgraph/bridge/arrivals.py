"""What LangGraph hands to a checkpointer, encoded at once so that later changes cannot reach it."""

import copy
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langgraph.types import Send

from stepgraph.bridge import values
from stepgraph.bridge.internals import CONTROL, ERROR, INTERRUPT, PREVIOUS, TASKS, is_refusal
from stepgraph.bridge.private import RESULT_KEYS, Entry, Schedule, Sent
from stepgraph.bridge.wiring import Wiring, is_signal
from stepgraph.record import codec, secrets
from stepgraph.record.failures import failure_of
from stepgraph.record.models import START, Call, Failure, Output, Question, Write


@dataclass(slots=True)
class Snapshot:
    """A checkpoint. Each `Ref` in its schedule is still the whole encoded value."""

    ns: str
    schedule: Schedule
    state: dict[str, bytes]
    appended: dict[str, tuple[int, bytes]]
    """Per transcript: how many of the parent's messages stay, and the list that follows them."""
    wiring: Wiring
    created: float

    def place(self, parent: str | None, metadata: dict[str, Any]) -> None:
        self.schedule = self.schedule._replace(parent=parent, metadata=metadata)

    @property
    def alias(self) -> str:
        return str(self.schedule.head["id"])

    @property
    def outer(self) -> tuple[str, str] | None:
        """The namespace and id of the enclosing graph's checkpoint."""
        parents = self.schedule.metadata.get("parents") or {}
        around = sorted(parents.keys() - {self.ns}, key=len)
        # A node that makes a `@task` call is listed too, with the checkpoint of its graph.
        return next(
            ((ns, parents[ns]) for ns in around if parents[ns] == parents[around[-1]]), None
        )


@dataclass(slots=True)
class Observed:
    """What only a debugger's callbacks see of a task."""

    started: float
    attempts: int = 1
    output: list[Output] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    in_place: list[Write] = field(default_factory=list)
    routers: dict[str, Any] = field(default_factory=dict)
    supplied: bool = False


@dataclass(slots=True)
class Report:
    """A task's writes. Each `Ref` in it is still the whole encoded value."""

    ns: str
    alias: str
    task: str
    path: str
    wiring: Wiring
    entries: list[Entry] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    error: Failure | None = None
    refused: bool = False
    """Whether the node found that an answer does not fit its type."""
    ended: float = field(default_factory=time.time)
    node: str = ""
    cached: bool = False
    observed: Observed | None = None

    @property
    def has_result(self) -> bool:
        return any(entry.channel not in CONTROL for entry in self.entries)


def snapshot(
    ns: str,
    checkpoint: Mapping[str, Any],
    wiring: Wiring,
    encode: Callable[[Any, str], bytes] = values.encode,
) -> Snapshot:
    head = dict(checkpoint)
    channels = dict(head.pop("channel_values"))
    head["channel_versions"] = dict(head["channel_versions"])
    head["versions_seen"] = {node: dict(seen) for node, seen in head["versions_seen"].items()}
    functional = wiring.functional or PREVIOUS in channels
    given = values.encode(channels.pop(START), "the input") if START in channels else None
    sends: list[Sent | None] | None = None
    if TASKS in channels:
        sends = [_sent(packet) for packet in channels.pop(TASKS)]
    signals, state, appended = {}, {}, {}
    for name, value in channels.items():
        kind, where = type(value).__name__, f"key {name!r}"
        if is_signal(name):
            signals[name] = value and copy.deepcopy(value)
        elif kind == "_TranscriptWrite":
            appended[name] = value.base, values.encode([e.value for e in value.entries], where)
        else:
            key = RESULT_KEYS.get(name, name) if functional else name
            state[key] = encode(value.value if kind == "_DeltaSnapshot" else value, where)
    schedule = Schedule(head, {}, None, signals, given, sends, functional)
    return Snapshot(ns, schedule, state, appended, wiring, time.time())


def report(into: Report, writes: Sequence[tuple[str, Any]]) -> Report:
    for channel, value in writes:
        where = f"what {into.node or 'a task'!r} wrote to {channel!r}"
        if channel == TASKS and (packet := _sent(value)):
            timeout = codec.encode(packet.timeout) if packet.timeout else b""
            into.entries.append(Entry(channel, packet.payload, False, packet.node, timeout))
            continue
        if channel == ERROR:
            into.error = _failure(value)
            into.refused = is_refusal(value)
            value = secrets.scrub(repr(value)) if isinstance(value, BaseException) else value
        elif channel == INTERRUPT and isinstance(value, list | tuple):
            value = list(value)
            into.questions = [_question(item, into.ended, where) for item in value]
        overwrite, value = _overwrite(value)
        into.entries.append(Entry(channel, values.encode(value, where), overwrite))
    return into


def _sent(packet: Any) -> Sent | None:
    if isinstance(packet, values.Saved) and packet.type.endswith(":Send"):
        packet = values.send(*packet.value)
    if not isinstance(packet, Send):
        return None
    payload = values.encode(packet.arg, f"the Send to {packet.node!r}")
    return Sent(str.__str__(packet.node), payload, getattr(packet, "timeout", None))


def _question(interrupt: Any, asked: float, where: str) -> Question:
    schema = getattr(interrupt, "response_schema", None)
    return Question(
        getattr(interrupt, "id", ""),
        values.encode(getattr(interrupt, "value", interrupt), where),
        asked,
        codec.encode(schema) if isinstance(schema, dict) else None,
    )


def _failure(error: Any) -> Failure:
    if isinstance(error, BaseException):
        return failure_of(error)
    text = secrets.scrub(str(error))
    name, bracket, rest = text.partition("(")  # Other checkpointers keep only the `repr`.
    if bracket and name.isidentifier():
        return Failure(name, rest.removesuffix(")").strip("'\""))
    return Failure("Error", text)


def _overwrite(value: Any) -> tuple[bool, Any]:
    kind = type(value)
    if kind is dict and len(value) == 1 and "__overwrite__" in value:
        return True, value["__overwrite__"]
    if kind.__name__ == "Overwrite" and kind.__module__ == "langgraph.types":
        return True, value.value
    return False, value
