"""Why a run went where it did, and why it has not gone elsewhere."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from stepgraph.record.models import END, START, Checkpoint, Ref, Waiting, Why
from stepgraph.record.shape import UNKNOWN, EdgeShape, Shape, Source
from stepgraph_studio.analysis.checks.usage import usage_of
from stepgraph_studio.analysis.picture import node_key, shape_at
from stepgraph_studio.analysis.timeline import Step, Timeline
from stepgraph_studio.analysis.trail import Trail


@dataclass(slots=True, frozen=True)
class Route:
    label: str
    target: str
    sends: int = 0


@dataclass(slots=True, frozen=True)
class Decision:
    """What one router, or one node's `Command`, chose at a checkpoint."""

    node: str
    router: str
    """`""` for a `Command`."""
    source: Source | None
    taken: list[Route]
    passed: list[Route]
    reads: dict[str, Ref | None]
    """The state keys that its source names. A key that was not set has `None`."""
    reads_more: bool
    own_view: bool
    """Whether parallel nodes wrote those keys too, after it had looked."""

    @property
    def lines(self) -> list[int]:
        """The lines of its source that give what it chose, counted from 1."""
        names = {route.label or route.target for route in self.taken}
        spelt = [r"\bEND\b|__end__" if n == END else rf"[\"']{re.escape(n)}[\"']" for n in names]
        lines = self.source.text.splitlines() if self.source and spelt else []
        return [
            number
            for number, line in enumerate(lines, 1)
            if re.search("|".join(spelt), re.sub(r"Literal\[.*?\]|\w\[[\"'].*?\]", "", line))
        ]


@dataclass(slots=True, frozen=True)
class Absence:
    """Why a node is not among those due."""

    node: str
    kind: Literal["join", "deferred", "passed", "behind", "unreachable"]
    position: int = 0
    decision: Decision | None = None
    waiting: Waiting | None = None
    behind: tuple[str, ...] = ()
    """The nodes that lead to it."""


def decisions(timeline: Timeline, step: Step, fallback: Shape) -> list[Decision]:
    """The choices that were made at the end of a step, with the code as it was then."""
    checkpoint = step.checkpoint
    shape = shape_at(timeline.shape(checkpoint) or fallback, step.scope) or Shape("", "", [], [])
    ran = {task.node for task in step.ran}
    chosen: dict[tuple[str, str], Counter[tuple[str, str, bool]]] = {
        (router.node, router.name): Counter() for router in shape.routers if router.node in ran
    }
    for why, target, is_sent in _reasons(checkpoint, ran):
        if why.kind in ("route", "goto") and why.source:
            router = why.router or (_only_router(shape, why.source) if why.kind == "route" else "")
            chosen.setdefault((why.source, router), Counter())[why.label, target, is_sent] += 1
    return [
        _decision(timeline, step, shape, node, router, taken)
        for (node, router), taken in chosen.items()
    ]


def _reasons(checkpoint: Checkpoint, ran: set[str]) -> Iterator[tuple[Why, str, bool]]:
    for due in checkpoint.due:
        yield from ((why, due.node, due.payload is not None) for why in due.why)
    for held in checkpoint.waiting:
        yield from ((why, held.node, False) for why in held.why if why.source in ran)
    yield from ((why, END, False) for why in checkpoint.ended)


def _only_router(shape: Shape, node: str) -> str:
    names = [router.name for router in shape.routers if router.node == node]
    return names[0] if len(names) == 1 else "its router"


def _decision(
    timeline: Timeline,
    step: Step,
    shape: Shape,
    node: str,
    router: str,
    taken: Counter[tuple[str, str, bool]],
) -> Decision:
    if router:
        sources = [r.source for r in shape.routers if (r.node, r.name) == (node, router)]
    else:
        sources = [one.source for one in shape.nodes if one.name == node]
    source = next(iter(sources), None)
    usage = usage_of(source)
    # A router sees its node's update. A Command is made from the state that the node was given.
    refs = timeline.history.refs(step.checkpoint if router else step.parent or step.checkpoint)
    keys = dict.fromkeys([*(key.name for key in shape.keys), *refs, *sorted(usage.optional)])
    reads = {key: refs.get(key) for key in keys if key in usage.reads}
    routes = [Route(label, to, times * is_sent) for (label, to, is_sent), times in taken.items()]
    passed = [
        Route(edge.label, edge.target)
        for edge in shape.edges
        if (edge.source, edge.router, edge.kind) == (node, router, "route" if router else "goto")
        and edge.target != UNKNOWN
        and not any(_is_edge(route, edge) for route in routes)
    ]
    others = {w.key for task in step.ran if task.node != node for w in task.writes}
    own_view = bool(router) and not others.isdisjoint(reads)
    return Decision(node, router, source, routes, passed, reads, usage.reads_more, own_view)


def _is_edge(route: Route, edge: EdgeShape) -> bool:
    same_label = not (route.label and edge.label) or route.label == edge.label
    return route.target == edge.target and same_label


def absence(trail: Trail, position: int, fallback: Shape, node: str) -> Absence:
    """Of a node of the step's own graph, which is not due after that step."""
    step = trail.steps[position]
    for held in step.checkpoint.waiting:
        if held.node == node:
            is_join = not set(held.needs) <= set(held.seen)
            return Absence(node, "join" if is_join else "deferred", position, waiting=held)
    shape = shape_at(trail.timeline.shape(step.checkpoint) or fallback, step.scope)
    edges = [edge for edge in shape.edges if edge.target in (node, UNKNOWN)] if shape else []
    choosers = {edge.source for edge in edges if edge.kind in ("route", "goto")}
    last = (trail.last_visit(node_key(*step.scope, source), position) for source in choosers)
    for at in sorted((at for at in last if at is not None), reverse=True):
        for decision in decisions(trail.timeline, trail.steps[at], fallback):
            if any(route.target == node for route in decision.passed):
                return Absence(node, "passed", at, decision)
    sources = tuple(dict.fromkeys(edge.source for edge in edges if edge.source != START))
    return Absence(node, "behind" if edges else "unreachable", behind=sources)


def not_run(trail: Trail, position: int, fallback: Shape) -> list[str]:
    """The nodes of a step's graph that have not run so far, and are not due. Held ones too."""
    step = trail.steps[position]
    shape = shape_at(trail.timeline.shape(step.checkpoint) or fallback, step.scope)
    due = {due.node for due in step.checkpoint.due}
    idle = [
        node.name
        for node in (shape.nodes if shape else ())
        if trail.last_visit(node_key(*step.scope, node.name), position) is None
    ]
    held = [held.node for held in step.checkpoint.waiting]
    return [node for node in dict.fromkeys([*held, *idle]) if node not in due]
