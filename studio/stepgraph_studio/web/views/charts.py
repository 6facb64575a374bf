"""The geometry of small charts over a branch's steps. `templates/charts.html` draws them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stepgraph_studio.analysis.picture import node_key
from stepgraph_studio.analysis.timeline import Step

WIDTH, HEIGHT = 600, 60
_COLUMNS = 60


class Point(NamedTuple):
    position: int
    value: float
    hue: int = 0
    extra: float = 0
    """Stacked on top of a bar."""
    note: str = ""


@dataclass(slots=True, frozen=True)
class Column:
    x: float
    width: float
    point: Point
    y: float
    top: float


class Chart:
    """A long thread is cut into columns, each of which shows its highest point."""

    def __init__(self, points: Iterable[Point], steps: int, *, from_zero: bool = True) -> None:
        points = [point for point in points if math.isfinite(point.value)]
        self.steps = steps
        self.high = max((point.value + point.extra for point in points), default=0)
        self.low = 0 if from_zero else min((point.value for point in points), default=0)
        count = min(steps, _COLUMNS)
        highest: dict[int, Point] = {}
        for point in points:
            slot = point.position * count // steps
            if slot not in highest or point.value > highest[slot].value:
                highest[slot] = point
        width = WIDTH / count
        self.columns = [
            Column(round(slot * width, 1), round(width, 1), p, *map(self._y, _levels(p)))
            for slot, p in highest.items()
        ]

    def _y(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return round(HEIGHT - 2 - share * (HEIGHT - 6), 1)

    def x(self, position: int) -> float:
        return round((position + 0.5) * WIDTH / self.steps, 1)

    @property
    def line(self) -> str:
        """A path on which each value lasts until the next."""
        first, *rest = self.columns
        return f"M{first.x} {first.y}{''.join(f'H{c.x}V{c.y}' for c in rest)}H{WIDTH}"


def _levels(point: Point) -> tuple[float, float]:
    return point.value, point.value + point.extra


class Span(NamedTuple):
    x: float
    width: float


class Lane(NamedTuple):
    position: int
    node: str
    seconds: float
    span: Span
    calls: list[tuple[str, Span]]


def waterfall(steps: Sequence[Step], first: int) -> tuple[list[Lane], float]:
    """Tasks on one time axis, and its length. Time in which none of them ran is left out."""
    tasks = [
        (position, node_key(*step.scope, task.node), task)
        for position, step in enumerate(steps, first)
        if step.kind == "nodes"
        for task in step.tasks
    ]
    tasks.sort(key=lambda entry: entry[2].started)
    idle, end, offsets = 0.0, 0.0, []
    for _, _, task in tasks:
        idle += max(0.0, task.started - end)
        end = max(end, task.ended)
        offsets.append(idle)
    total = max(end - idle, 1e-6)

    def span(started: float, ended: float, offset: float) -> Span:
        width = max((ended - started) / total * WIDTH, 3)
        return Span(round(min((started - offset) / total * WIDTH, WIDTH - 3), 1), round(width, 1))

    lanes = [
        Lane(
            position,
            node,
            task.ended - task.started,
            span(task.started, task.ended, offset),
            [(c.kind, span(c.started, c.ended or task.ended, offset)) for c in task.calls[:20]],
        )
        for (position, node, task), offset in zip(tasks, offsets, strict=True)
    ]
    return lanes, total
