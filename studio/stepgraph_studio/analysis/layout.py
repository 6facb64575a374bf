"""Where Graphviz puts each box and arrow of a picture, in points from the top left."""

import json
from dataclasses import dataclass
from typing import Any

from stepgraph_studio.analysis.drawing import flatten, render, to_dot
from stepgraph_studio.analysis.picture import Arrow, Box, Picture

type Point = tuple[float, float]
type Bounds = tuple[int, int, int, int]
"""Left, top, right and bottom."""


@dataclass(slots=True, frozen=True)
class PlacedBox:
    box: Box
    x: float
    y: float
    width: float
    height: float

    @property
    def bounds(self) -> Bounds:
        return _bounds([(self.x, self.y), (self.x + self.width, self.y + self.height)])


@dataclass(slots=True, frozen=True)
class PlacedArrow:
    arrow: Arrow
    curve: list[Point]
    """A start, and three points for each cubic Bézier segment."""
    label: Point | None

    @property
    def bounds(self) -> Bounds:
        return _bounds(self.curve)


@dataclass(slots=True, frozen=True)
class Layout:
    width: float
    height: float
    boxes: list[PlacedBox]
    """A subgraph comes before what is inside it."""
    arrows: list[PlacedArrow]


def lay_out(picture: Picture) -> Layout:
    result = json.loads(render(to_dot(picture), "json0"))
    _, _, width, height = _numbers(result["bb"])
    placed = {item["id"]: item for item in (*result["objects"], *result.get("edges", ()))}
    return Layout(
        width,
        height,
        [_box(box, placed[f"n{i}"], height) for i, box in enumerate(flatten(picture.boxes))],
        [_arrow(a, placed[f"e{i}"], height) for i, a in enumerate(picture.arrows.values())],
    )


def _bounds(points: list[Point]) -> Bounds:
    xs, ys = zip(*points, strict=True)
    return round(min(xs)), round(min(ys)), round(max(xs)), round(max(ys))


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


def _point(text: str, page_height: float) -> Point:
    x, y = _numbers(text)
    return round(x, 1), round(page_height - y, 1)


def _box(box: Box, item: dict[str, Any], page_height: float) -> PlacedBox:
    if box.inside:
        left, bottom, right, top = _numbers(item["bb"])
        return PlacedBox(box, left, page_height - top, right - left, top - bottom)
    x, y = _point(item["pos"], page_height)
    width, height = round(float(item["width"]) * 72), round(float(item["height"]) * 72)
    return PlacedBox(box, x - width / 2, y - height / 2, width, height)


def _arrow(arrow: Arrow, item: dict[str, Any], page_height: float) -> PlacedArrow:
    # Entries such as `e,x,y` are the tips of arrowheads, which a marker draws.
    curve = [_point(p, page_height) for p in item.get("pos", "").split() if p[0] not in "es"]
    return PlacedArrow(arrow, curve, _point(item["lp"], page_height) if "lp" in item else None)
